//! Noting the time and the process ids around a run, for the output check.

use std::thread;
use std::time::Duration;

use flagtune_check::Circumstances;
use flagtune_measure::Finished;
use jiff::ZonedDateTime;
use rustix::time::{ClockId, clock_gettime};

/// The moment before a run.
pub(super) struct Outset {
    time: ZonedDateTime,
    uptime: Duration,
    pid: u32,
}

impl Outset {
    pub fn now() -> Self {
        Self { time: ZonedDateTime::now(), uptime: uptime(), pid: next_pid() }
    }

    /// The circumstances of the run that has just `finished`.
    pub fn until(self, finished: &Finished) -> Circumstances {
        Circumstances {
            wall: finished.wall,
            cpu: finished.cpu,
            between: [self.time, ZonedDateTime::now()],
            uptimes: [self.uptime, uptime()],
            pids: [self.pid, next_pid()],
        }
    }
}

fn uptime() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().expect("the clock starts at zero")
}

/// Linux numbers threads and processes from one counter, so a new thread shows where it stands.
fn next_pid() -> u32 {
    let id = thread::spawn(rustix::thread::gettid).join().expect("gettid does not panic");
    id.as_raw_nonzero().get().unsigned_abs()
}
