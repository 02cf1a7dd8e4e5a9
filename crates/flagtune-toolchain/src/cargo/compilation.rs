//! Turns a rustc command from Cargo's log into one that can be run again by itself.

use std::fs;
use std::path::Path;

use flagtune_measure::Process;

use super::messages::{Artifact, Invocation};
use crate::{Compilation, Compiler, Context, Language};

/// Options that name outputs, or that put the optimising off until the link.
const DROPPED: [&str; 8] = [
    "--emit",
    "--error-format",
    "--json",
    "--out-dir",
    "--diagnostic-width",
    "incremental",
    "linker-plugin-lto",
    "lto",
];

/// Cargo compiles the members of a workspace from its root.
pub(super) fn compilation(
    run: &Invocation,
    artifact: &Artifact,
    compiler: &Compiler,
    workspace_root: &Path,
    context: &Context,
) -> Option<Compilation> {
    let package_root = artifact.manifest_path.parent()?;
    let mut words = run.arguments().iter().peekable();
    let (mut flags, mut source) = (Vec::new(), None);
    while let Some(word) = words.next() {
        let value = words.next_if(|_| word == "-C" || DROPPED.contains(&word.as_str()));
        let option = value.filter(|_| word == "-C").unwrap_or(word).trim_start_matches("-C");
        if artifact.has_root(word) {
            source = Some(Path::new(word));
        } else if !DROPPED.contains(&option.split('=').next()?) {
            flags.extend([word].into_iter().chain(value).map(Into::into));
        }
    }
    let source = source?;
    // Macros may read these without saying so.
    let mut driver = Process::new(&compiler.command)
        .env("CARGO_MANIFEST_DIR", package_root)
        .env("CARGO_PKG_NAME", artifact.package())
        .env("CARGO_CRATE_NAME", &run.crate_name);
    let dep_info = fs::read_to_string(run.dep_info()).unwrap_or_default();
    for (name, value) in variables_read(&dep_info) {
        driver = driver.env(name, value);
    }
    Some(Compilation {
        compiler: compiler.clone(),
        language: Language::Rust,
        source: source.into(),
        cwd: if source.is_relative() { workspace_root } else { package_root }.into(),
        flags,
        driver,
        context: context.clone(),
    })
}

/// The variables that a crate's `env!` found set.
fn variables_read(dep_info: &str) -> impl Iterator<Item = (&str, String)> {
    let unescape = |part: &str| part.replace(r"\n", "\n").replace(r"\r", "\r");
    let lines =
        dep_info.lines().filter_map(|line| line.strip_prefix("# env-dep:")?.split_once('='));
    lines.map(move |(name, value)| {
        (name, value.split(r"\\").map(unescape).collect::<Vec<_>>().join(r"\"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_read_back_with_its_line_breaks_and_backslashes() {
        let dep_info = "a.d: a.rs\n\n# env-dep:UNSET\n# env-dep:A=x=1\\ny\\\\n\n";
        assert_eq!(variables_read(dep_info).collect::<Vec<_>>(), [("A", "x=1\ny\\n".into())]);
    }
}
