//! Builds a Python extension by the project's own command, in which pip and maturin run Cargo.
//!
//! They choose Cargo's features and flags, and the names in a profile depend on those. So Cargo is
//! not run directly, but given its configuration by a script on `PATH`, as it is in the export.

use std::fs;
use std::path::{Path, PathBuf};

use flagtune_measure::{Finished, Image, Process};

use super::instructions::take_profile;
use crate::build::Doing;
use crate::build::substitute::quote;
use crate::export::InForce;
use crate::python::FOLDER;
use crate::workspace::files_below;
use crate::{BuildError, Workspace};

/// Runs the real Cargo, and keeps its arguments and what it reports of a build. maturin hides both.
const RECORDER: &str = r#"case " $* " in *" rustc "* | *" build "*) ;; *) exec "$FLAGTUNE_CARGO" "$@" ;; esac
log=${0%/*}
printf '%s\n' "$@" > "$log/arguments"
CARGO_TERM_VERBOSE=true CARGO_TERM_COLOR=never "$FLAGTUNE_CARGO" "$@" > "$log/stdout" 2> "$log/stderr"
status=$?
cat "$log/stdout"
cat "$log/stderr" >&2
exit $status
"#;

/// One run of the project's command in a copy.
pub(super) struct Recording {
    log: PathBuf,
    in_force: InForce,
}

impl Recording {
    /// `shim` makes the script that stands in for Cargo, from a word of shell for the real one.
    pub fn new(
        copy: &Workspace,
        cargo: &Path,
        shim: impl Fn(&str) -> String,
    ) -> Result<Self, BuildError> {
        let log = copy.folder("cargo-log")?;
        let recorder = log.join("recorder");
        fs::write(&recorder, RECORDER).doing("write", &recorder)?;
        let script = shim(&format!("sh {}", quote(&recorder.to_string_lossy())));
        let mut in_force = InForce::shim("cargo", &script, copy)?.with("FLAGTUNE_CARGO", cargo);
        // What pip leaves there then goes with the copy.
        let temporary = in_force.plain_path(&copy.folder("tmp")?)?;
        in_force.env.extend([("TMPDIR".into(), Some(temporary.into())), ("CARGO".into(), None)]);
        Ok(Self { log, in_force })
    }

    pub fn process(&self, copy: &Workspace, command: &str) -> Process {
        self.in_force.shell(copy, command)
    }

    /// The finished command, with Cargo's own output in place of pip's.
    pub fn as_cargos(&self, finished: Finished) -> Finished {
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|it| fs::read(self.log.join(it)).unwrap_or_default());
        Finished { stdout, stderr, ..finished }
    }

    /// The profile that Cargo was asked for.
    pub fn profile(&self) -> String {
        let arguments = fs::read_to_string(self.log.join("arguments")).unwrap_or_default();
        take_profile(arguments.lines().map(String::from).collect(), "dev").0
    }
}

/// Where pip has installed the library that Cargo `built`, below the top of the copy.
pub(super) fn installed(built: &Path, copy: &Workspace) -> Result<PathBuf, BuildError> {
    let code = |file: &Path| Image::read(file).ok().map(|image| image.code);
    let wanted = code(built);
    let mut libraries =
        files_below(&copy.copy().join(FOLDER)).filter(|it| it.extension() == Some("so".as_ref()));
    let found = libraries.find(|file| wanted.is_some() && code(file) == wanted);
    found.map(|file| copy.way_to(&file)).ok_or_else(|| {
        BuildError::Refused(format!(
            "the build does not install its extension below {FOLDER}: give pip a --target there"
        ))
    })
}
