//! What is known about a run apart from its output.
//!
//! A label only suggests that a field is a timing, a date or a process id. Agreeing with the run's
//! own duration, time of day or process ids shows it.

use std::time::Duration;

use jiff::ZonedDateTime;

/// When a run took place, for how long, and as which processes.
#[derive(Clone, Debug, PartialEq)]
pub struct Circumstances {
    /// Its measured time.
    pub wall: Duration,
    /// The processor time of all its threads and processes.
    pub cpu: Duration,
    /// A moment just before it and one just after, in the local time zone.
    pub between: [ZonedDateTime; 2],
    /// A process id that was given out just before it, and one just after.
    pub pids: [u32; 2],
}
