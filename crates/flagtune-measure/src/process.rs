//! What to run, and under which limits.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::fence::Fence;
use crate::probe::{Counter, ExecFilter, Inspector};
use crate::view::View;

/// A program to run. It has no terminal, and dumps no core.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// A path, relative to `cwd`, or a name to find on the process's own `PATH`.
    pub program: OsString,
    /// The arguments after the program's name.
    pub args: Vec<OsString>,
    /// The working folder; by default the caller's.
    pub cwd: Option<PathBuf>,
    /// Changes to the caller's environment, in order; `None` removes a variable.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// Whether `env` applies to an empty environment instead.
    pub clear_env: bool,
    /// Its standard input; by default `/dev/null`.
    pub input: Option<Arc<OwnedFd>>,
    /// Keeps it from writing outside some folders.
    pub fence: Option<Fence>,
    /// Joined before `cwd` and `program` are looked up.
    pub view: Option<View>,
    /// Limits on the process and its descendants together.
    pub limits: Limits,
    /// A measured run, which never waits and is never stopped. If every slot is busy, one
    /// background process is stopped meanwhile.
    pub foreground: bool,
    /// The only core that it and its descendants may use. Measured runs on one core share a slot.
    pub core: Option<usize>,
    /// What to observe besides times and output.
    pub probes: Probes,
}

impl Process {
    /// A background process with no arguments and the default limits.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    /// A command for `/bin/sh`.
    pub fn shell(command: &str) -> Self {
        Self::new("/bin/sh").args(["-c", command])
    }

    /// Adds an argument.
    #[must_use]
    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets the working folder.
    #[must_use]
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// Sets an environment variable.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    /// Sets the limits.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }
}

/// Bounds past which a process and all its descendants are killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Wall time, not counting time spent queued or stopped.
    pub time: Option<Duration>,
    /// Resident bytes, summed over the descendants and checked every 50 ms.
    pub memory: Option<u64>,
    /// Bytes on each of stdout and stderr; 64 MiB by default.
    pub output: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: None, memory: None, output: 64 << 20 }
    }
}

/// Extra observations of a process, its threads and its descendants.
///
/// Only counters need perf events. The rest work without them, and [without ptrace](crate::can_trace).
#[derive(Clone, Debug, Default)]
pub struct Probes {
    /// Find the peak resident memory.
    pub peak_memory: bool,
    /// Events to count.
    pub counters: Vec<Counter>,
    /// Sample where user-space CPU time goes.
    pub sample: bool,
    /// Keep the samples' [stacks](crate::Samples::stacks), and so sample a quarter as often.
    pub stacks: bool,
    /// Sample instead each time that a counter has risen by so much.
    pub sample_every: Option<(Counter, u64)>,
    /// Record the executed programs that pass this filter.
    pub trace_execs: Option<ExecFilter>,
    /// Is asked before each use of a file.
    pub inspector: Option<Arc<dyn Inspector>>,
}
