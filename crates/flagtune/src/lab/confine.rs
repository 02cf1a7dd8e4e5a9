//! Keeping runs away from the user's own files where the copy cannot be mounted over them.

use flagtune_toolchain::Workspace;
use regex::{Captures, Regex};

use crate::config::{Config, scripts};
use crate::error::{Result, refuse};

/// Without a mount, the user's folder is not covered by its copy. So a command's paths into it
/// are turned to the copy, and a script that has one is refused.
pub(super) fn confined(command: &str, workspace: &Workspace, config: &Config) -> Result<String> {
    if workspace.is_mounted() {
        return Ok(command.into());
    }
    let root = config.root.to_string_lossy();
    let mention = Regex::new(&format!(r"(^|[^\w./-]){}($|[^\w.-])", regex::escape(&root)))
        .expect("it is escaped");
    if scripts(command, &config.root).any(|script| mention.is_match(&script)) {
        refuse!(
            "a script of `{command}` names {root}, where a run would use and change your own files; have it use relative paths"
        );
    }
    let copy = workspace.copy().to_string_lossy().into_owned();
    // The copy's path ends with the user's, so whatever quotes suit the one suit the other.
    if mention.is_match(command)
        && !copy.trim_end_matches(&*root).chars().all(|c| c.is_alphanumeric() || "/._-".contains(c))
    {
        refuse!(
            "`{command}` names {root}, where a run would use and change your own files; use relative paths"
        );
    }
    Ok(mention
        .replace_all(command, |found: &Captures| format!("{}{copy}{}", &found[1], &found[2]))
        .into())
}
