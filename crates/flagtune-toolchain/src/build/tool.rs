//! Runs a compiler or a build tool, and decides whom a failure is to be blamed on.

use std::time::Duration;
use std::{env, io};

use flagtune_measure::{Ending, Finished, Limits, Process, Supervisor};

use super::BuildError;

/// What `__DATE__` and `__TIME__` say, so that equal builds have equal code.
const EPOCH: &str = "1700000000";

/// What tools print when the machine, not the code, is at fault.
const MACHINE_FAULTS: [(&str, io::ErrorKind); 3] = [
    ("No space left on device", io::ErrorKind::StorageFull),
    ("Disk quota exceeded", io::ErrorKind::QuotaExceeded),
    ("File size limit exceeded", io::ErrorKind::FileTooLarge),
];

/// The limits for a candidate's step, given how long the like took for the baseline.
pub(crate) fn limits(baseline: Duration, memory: Option<u64>) -> Limits {
    Limits { time: Some(baseline * 10 + Duration::from_secs(4)), memory, ..Limits::default() }
}

/// Makes a build's result depend on nothing but its inputs.
pub(crate) fn reproducible(process: Process) -> Process {
    with_default(process.env("CCACHE_DISABLE", "1"), "SOURCE_DATE_EPOCH", EPOCH)
}

/// Has glibc give a tool its heap in huge pages, which saves a large link a third of its time.
pub(crate) fn with_huge_pages(process: Process) -> Process {
    with_default(process, "GLIBC_TUNABLES", "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=4194304")
}

fn with_default(process: Process, name: &str, value: &str) -> Process {
    let is_set = env::var_os(name).is_some() || process.env.iter().any(|(set, _)| set == name);
    if is_set { process } else { process.env(name, value) }
}

/// Runs a process that must succeed. `what` names it, as in "compiling a.c".
pub(crate) fn run(
    supervisor: &Supervisor,
    process: &Process,
    what: &str,
) -> Result<Finished, BuildError> {
    let finished = supervisor.run(process).map_err(|source| BuildError::Io {
        what: format!("start {}", process.program.display()),
        source,
    })?;
    if finished.succeeded() {
        return Ok(finished);
    }
    if finished.ending == Ending::Cancelled {
        return Err(BuildError::Cancelled);
    }
    // Ninja passes its compilers' errors on to stdout.
    let said = [&finished.stderr, &finished.stdout].map(|stream| String::from_utf8_lossy(stream));
    Err(
        match MACHINE_FAULTS.into_iter().find(|(text, _)| said.iter().any(|it| it.contains(text))) {
            Some((text, kind)) => BuildError::Io {
                what: format!("finish {what}"),
                source: io::Error::new(kind, text),
            },
            None => {
                let what = format!("{what} {}", finished.ending);
                BuildError::Failed { what, message: finished.message() }
            }
        },
    )
}
