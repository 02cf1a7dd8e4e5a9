//! Programs that a traced process executed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Chooses which executed programs to record, by their [`Exec::program`].
pub type ExecFilter = fn(&Path) -> bool;

/// One execution of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exec {
    /// The path given to exec, made absolute, with no links resolved. For a script it is the
    /// script's, not the interpreter's.
    pub program: PathBuf,
    /// The arguments after the program's name, with `@file` ones expanded as they were then.
    pub args: Vec<OsString>,
    /// The working folder, as the process saw it.
    pub cwd: PathBuf,
    /// The whole environment.
    pub env: Vec<(OsString, OsString)>,
    /// The index of the nearest recorded ancestor, or of what this process was before the exec.
    pub parent: Option<usize>,
    /// Whether the process went on to exit with status 0.
    pub succeeded: bool,
    /// From the exec to the end of the process.
    pub wall: Duration,
}
