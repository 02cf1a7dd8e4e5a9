//! Starting the tuned program through a recipe's launcher, and leaving the tools around it alone.

use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use flagtune_measure::Process;
use regex::{Captures, Regex};

use super::setup::candidate;
use super::{Candidate, Lab};
use crate::variant::Variant;

/// Holds the launcher's text, so that no file has to be visible from every sandbox and node.
const SCRIPT: &str = "FLAGTUNE_LAUNCHER";

/// Captures what leads up to a simple command's first word, and that word. It also matches quoted text,
/// so that nothing in there is taken for a command.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"'[^']*'|"(?:\\.|[^"\\])*"|\\."#;
    let word = format!(r#"(?:{quoted}|[^\s;&|()<>'"\\])"#);
    let before = format!(r"if|then|else|while|do|exec|time|!|\{{|\S*flagtune/run|\w+={word}*");
    Regex::new(&format!(r"((?:^|[;&|(\n])\s*(?:(?:{before})\s+)*)({word}+)|{quoted}"))
        .expect("a valid pattern")
});

impl Lab {
    /// The same build, started through another launcher or through none.
    pub fn relaunch(&self, build: &Candidate, launcher: Option<String>) -> Candidate {
        let variant = Variant { launcher, ..build.variant.clone() };
        candidate(variant, build.built.clone(), &self.config.workloads)
    }

    /// Whether every workload starts the program itself, rather than through a script or a tool.
    pub fn names_the_program(&self) -> bool {
        self.config
            .workloads
            .iter()
            .all(|workload| self.with_prefix(workload.program_command()).is_some())
    }

    /// The process that `shell` makes of `command`, with the candidate's launcher before each word that
    /// starts the program. Where there is no such word, the whole command is started through it, unless
    /// it only talks to a server.
    pub(super) fn launched(
        &self,
        candidate: &Candidate,
        command: &str,
        shell: impl FnOnce(&str) -> Process,
    ) -> Process {
        let Some(script) = &candidate.variant.launcher else { return shell(command) };
        if let Some(command) = self.with_prefix(command) {
            return shell(&command).env(SCRIPT, script);
        }
        let mut process = shell(command);
        if self.config.workloads.iter().any(|it| it.clients().any(|client| client == command)) {
            return process;
        }
        let program = std::mem::replace(&mut process.program, "/bin/sh".into());
        process
            .args
            .splice(..0, ["-c", script, "run"].map(OsString::from).into_iter().chain([program]));
        process
    }

    fn with_prefix(&self, command: &str) -> Option<String> {
        let images = Vec::from_iter(self.baseline.built.iter().flat_map(|built| built.files()));
        let is_built =
            |word: &Path| images.iter().any(|(it, _)| it.file_name() == word.file_name());
        let prefix = format!(r#"/bin/sh -c "${SCRIPT}" run "#);
        prefixed(command, &prefix, |word| {
            // A bare name may well be that of a tool on `PATH`.
            word == "{exe}" || word.contains('/') && is_built(Path::new(word))
        })
    }
}

/// `None` unless the program is named, and every word that names it starts a simple command. After
/// `timeout` or `mpirun`, say, it would be started without the prefix.
fn prefixed(command: &str, prefix: &str, is_program: impl Fn(&str) -> bool) -> Option<String> {
    let mut starts = 0;
    let changed = COMMAND.replace_all(command, |found: &Captures| match found.get(2) {
        Some(word) if is_program(&word.as_str().replace(['"', '\''], "")) => {
            starts += 1;
            format!("{}{prefix}{}", &found[1], word.as_str())
        }
        _ => found[0].to_owned(),
    });
    let words = command.split(|c: char| c.is_whitespace() || ";&|()<>'\"=`".contains(c));
    (starts > 0 && starts == words.filter(|word| is_program(word)).count()).then(|| changed.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_start_the_program_get_the_prefix() {
        for expected in [
            "@./app < in | sort && @./app -v",
            "cd b; A='x; y' B= @./app app",
            r#"for i in 1 2; do @"./app" "$i; y"; done"#,
            "echo $(@./app) \\; y\n{ exec @./app; }",
            "flagtune/run @./app",
        ] {
            let command = expected.replace('@', "");
            assert_eq!(prefixed(&command, "@", |word| word == "./app").unwrap(), expected);
        }
        for command in
            ["sh bench.sh ./app", "sh -c 'true; ./app'", "./application", "./app -g; nice ./app"]
        {
            assert_eq!(prefixed(command, "@", |word| word == "./app"), None, "{command}");
        }
    }
}
