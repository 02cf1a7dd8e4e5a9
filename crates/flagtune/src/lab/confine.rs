//! Leading a command's absolute paths into the copy, where that is not mounted over the original.

use std::env::home_dir;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use flagtune_toolchain::Workspace;
use regex::{Captures, Regex};

use crate::config::{Config, scripts};
use crate::error::{Result, refuse};

/// Captures what comes before a path that starts with the home folder.
static HOME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(^|[\s<>="])(?:~|\$HOME|\$\{HOME\})/"#).expect("a valid pattern")
});

/// `command` with each mention of a folder that has a private copy turned to that copy.
pub(super) fn confined(command: &str, workspace: &Workspace) -> String {
    if workspace.is_mounted() {
        return command.into();
    }
    let (mirror, mut folders) = (workspace.mirror().display(), workspace.private_folders());
    folders.retain(|(folder, copy)| can_stand_in(copy, folder));
    let home = home_dir().and_then(|home| home.canonicalize().ok());
    let is_home =
        |(folder, _): &(PathBuf, _)| home.as_ref().is_some_and(|it| folder.starts_with(it));
    let has_private_home = folders.iter().skip(1).any(is_home);

    let mut command = command.to_owned();
    folders.retain(|(folder, _)| command.contains(&*folder.to_string_lossy()));
    if !folders.is_empty() {
        let turn = |found: &Captures| format!("{}{mirror}{}{}", &found[1], &found[2], &found[3]);
        let mention = mention(folders.iter().map(|(folder, _)| &**folder));
        command = mention.replace_all(&command, turn).into();
    }
    // The mirror has links to all that is not private, so any path in the home folder works there.
    if has_private_home {
        let turn = |found: &Captures| format!("{}{mirror}${{HOME}}/", &found[1]);
        command = HOME.replace_all(&command, turn).into();
    }
    command
}

/// Refuses a command that would run the user's own build of the program, not the candidate.
pub(super) fn refuse_escape(command: &str, workspace: &Workspace, config: &Config) -> Result<()> {
    if workspace.is_mounted() {
        return Ok(());
    }
    let (root, mention) = (config.root.display(), mention([&*config.root]));
    if scripts(command, &config.root).any(|script| mention.is_match(&script)) {
        refuse!(
            "a script of `{command}` names {root}, where a run would use your own files; have it use relative paths"
        );
    }
    if mention.is_match(command) && !can_stand_in(workspace.copy(), &config.root) {
        refuse!(
            "`{command}` names {root}, where a run would use your own files; use relative paths"
        );
    }
    Ok(())
}

/// Captures what comes before one of the `folders`, the folder, and what comes after it.
fn mention<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Regex {
    let folders: Vec<_> =
        folders.into_iter().map(|it| regex::escape(&it.to_string_lossy())).collect();
    Regex::new(&format!(r"(^|[^\w./-])({})($|[^\w.-])", folders.join("|"))).expect("it is escaped")
}

/// The copy's path ends with the folder's, so any quotes that suit the one suit the other, as long
/// as the rest needs none.
fn can_stand_in(copy: &Path, folder: &Path) -> bool {
    let (copy, folder) = (copy.to_string_lossy(), folder.to_string_lossy());
    copy.trim_end_matches(&*folder).chars().all(|c| c.is_alphanumeric() || "/._-".contains(c))
}
