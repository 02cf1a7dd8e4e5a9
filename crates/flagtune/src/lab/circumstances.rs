//! Noting the time and the process ids around a run, for the output check.

use std::thread;

use flagtune_check::Circumstances;
use flagtune_measure::Finished;
use jiff::ZonedDateTime;

/// The moment before a run.
pub(super) struct Outset {
    time: ZonedDateTime,
    pid: u32,
}

impl Outset {
    pub fn now() -> Self {
        Self { time: ZonedDateTime::now(), pid: next_pid() }
    }

    /// The circumstances of the run that has just `finished`.
    pub fn until(self, finished: &Finished) -> Circumstances {
        Circumstances {
            wall: finished.wall,
            cpu: finished.cpu,
            between: [self.time, ZonedDateTime::now()],
            pids: [self.pid, next_pid()],
        }
    }
}

/// Linux numbers threads and processes from one counter, so a new thread shows where it stands.
fn next_pid() -> u32 {
    let id = thread::spawn(rustix::thread::gettid).join().expect("gettid does not panic");
    id.as_raw_nonzero().get().unsigned_abs()
}
