//! A clock that stands still while this program is paused.

use std::ops::{Add, Sub};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{self, Duration};

use super::signals;

/// The clock is read several times a second, so a gap this long means that the program was frozen,
/// as a paused container is, without any signal.
const LONGEST_GAP: Duration = Duration::from_secs(2);

static CLOCK: Mutex<Clock> = Mutex::new(Clock::new());

/// Like [`std::time::Instant`], but time spent [paused](crate::Pause) does not pass.
///
/// Use it for every budget, deadline and time limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(time::Instant);

impl Instant {
    /// The present.
    pub fn now() -> Self {
        Self(read().1)
    }

    /// The time since then, less any pauses.
    pub fn elapsed(self) -> Duration {
        Self::now() - self
    }

    /// The time since `earlier`, or zero if that is later.
    pub fn saturating_duration_since(self, earlier: Self) -> Duration {
        self - earlier
    }

    /// `None` if the result cannot be represented.
    pub fn checked_add(self, time: Duration) -> Option<Self> {
        self.0.checked_add(time).map(Self)
    }

    /// `None` if the result cannot be represented.
    pub fn checked_sub(self, time: Duration) -> Option<Self> {
        self.0.checked_sub(time).map(Self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self(self.0 + time)
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_duration_since(earlier.0)
    }
}

/// The pauses up to some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pauses {
    count: u64,
    length: Duration,
}

impl Pauses {
    pub fn so_far() -> Self {
        read().0.pauses
    }

    /// Converts a reading of the system's clock that was taken after these pauses.
    pub fn convert(self, reading: time::Instant) -> Instant {
        Instant(reading - self.length)
    }
}

/// From now on, a stop that could not be foreseen is found afterwards. The caller must read the
/// clock several times a second.
pub(super) fn watch_for_stops() {
    read().0.is_watched = true;
}

pub(super) fn set_running(is_running: bool) {
    let (mut clock, _) = read();
    clock.is_running = is_running;
    clock.pauses.count += 1;
}

fn read() -> (MutexGuard<'static, Clock>, time::Instant) {
    let mut clock = CLOCK.lock().unwrap_or_else(PoisonError::into_inner);
    let mut now = time::Instant::now();
    let was_stopped = clock.is_watched && signals::take_sigcont();
    if was_stopped {
        // The stop may have come after the reading above.
        now = time::Instant::now();
    }
    let shown = clock.advance(now, was_stopped);
    (clock, shown)
}

struct Clock {
    is_running: bool,
    is_watched: bool,
    last_read: Option<time::Instant>,
    pauses: Pauses,
}

impl Clock {
    const fn new() -> Self {
        let pauses = Pauses { count: 0, length: Duration::ZERO };
        Self { is_running: true, is_watched: false, last_read: None, pauses }
    }

    /// Takes in the system's time, and gives this clock's.
    fn advance(&mut self, now: time::Instant, was_stopped: bool) -> time::Instant {
        let gap = now - self.last_read.replace(now).unwrap_or(now);
        if !self.is_running || was_stopped || self.is_watched && gap > LONGEST_GAP {
            self.pauses = Pauses { count: self.pauses.count + 1, length: self.pauses.length + gap };
        }
        now - self.pauses.length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the clock shows after each step: the milliseconds that pass, and whether they end in
    /// a SIGCONT.
    fn shown(is_watched: bool, steps: &[(u64, bool)]) -> Vec<u128> {
        let (mut clock, start) = (Clock { is_watched, ..Clock::new() }, time::Instant::now());
        let mut now = clock.advance(start, false);
        let step = |&(milliseconds, was_stopped)| {
            now += Duration::from_millis(milliseconds);
            (clock.advance(now, was_stopped) - start).as_millis()
        };
        steps.iter().map(step).collect()
    }

    #[test]
    fn a_stop_of_any_length_is_left_out() {
        let steps = [(100, false), (30, true), (100, false), (60_000, true), (5, false)];
        assert_eq!(shown(true, &steps), [100, 100, 200, 200, 205]);
    }

    #[test]
    fn a_long_gap_is_a_freeze_only_while_the_clock_is_read_regularly() {
        let steps = [(500, false), (60_000, false)];
        assert_eq!(shown(true, &steps), [500, 500]);
        assert_eq!(shown(false, &steps), [500, 60_500]);
    }
}
