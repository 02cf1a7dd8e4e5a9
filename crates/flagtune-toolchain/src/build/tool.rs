//! Runs a compiler or a build tool, and decides whom a failure is to be blamed on.

use std::time::Duration;
use std::{env, io};

use flagtune_measure::{Ending, Finished, Limits, Process, Supervisor};

use super::{BuildError, NO_LAYOUT_VARIABLE};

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
    let process = process.env("CCACHE_DISABLE", "1").env(NO_LAYOUT_VARIABLE, "1");
    with_default(process, "SOURCE_DATE_EPOCH", EPOCH)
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
                let message = said.iter().find_map(|it| first_errors(it));
                BuildError::Failed { what, message: message.unwrap_or_else(|| finished.message()) }
            }
        },
    )
}

/// A compiler's output from its first error on. The last of many is only a consequence.
fn first_errors(output: &str) -> Option<String> {
    const LINES: usize = 20;
    let is_error = |line: &str| {
        let place = line.split_once(": error: ").or_else(|| line.split_once(": fatal error: "));
        let number = place.and_then(|(place, _)| place.rsplit_once(':'));
        number.is_some_and(|(_, number)| number.parse::<u32>().is_ok())
    };
    let lines: Vec<_> = output.lines().skip_while(|line| !is_error(line)).take(LINES).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_starts_at_the_first_error_in_a_source() {
        let output =
            format!("In function f:\na.c:3:5: error: first\n{}", "a.c:9:1: error: x\n".repeat(99));
        assert!(first_errors(&output).unwrap().starts_with("a.c:3:5: error: first\n"));
        assert_eq!(
            first_errors("undefined reference to `f'\ncollect2: error: ld returned 1"),
            None
        );
    }
}
