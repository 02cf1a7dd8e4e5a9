//! What is known about a run apart from its output.
//!
//! A label only suggests that a field is a timing, a date or a process id. Agreeing with the run's
//! own duration, time of day or process ids shows it.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use crate::token::Token;

/// The most moments of a run that a date is compared with.
const MOST_MOMENTS: usize = 100;

/// A shorter run is mostly the start of its process, so its time says nothing of a printed one.
pub const SHORTEST_TELLING: f64 = 0.01;

/// A time with no unit may be in any of these, in seconds.
pub const USUAL_UNITS: [f64; 4] = [1.0, 1e-3, 1e-6, 1e-9];

/// The most that a timer around a whole program misses of its run, in seconds and as a share.
const START_UP: (f64, f64) = (0.03, 0.1);

/// When a run took place, for how long, and as which processes.
#[derive(Clone, Debug, PartialEq)]
pub struct Circumstances {
    /// Its measured time.
    pub wall: Duration,
    /// The processor time of all its threads and processes.
    pub cpu: Duration,
    /// A moment just before it and one just after, in the local time zone.
    pub between: [ZonedDateTime; 2],
    /// The same two on the monotonic clock, which counts from the machine's start.
    pub uptimes: [Duration; 2],
    /// A process id that was given out just before it, and one just after.
    pub pids: [u32; 2],
}

impl Circumstances {
    /// Whether a number in `text` is the id of one of the run's processes or threads.
    pub(crate) fn has_pid_in(&self, text: &[u8]) -> bool {
        let [before, after] = self.pids;
        numerals(text).filter_map(|numeral| numeral.parse::<u32>().ok()).any(|id| {
            // The ids start again from the bottom when they run out, which is at a power of two.
            let has_wrapped = after < before;
            let top = if has_wrapped { before.next_power_of_two() } else { after };
            (before < id && id < top) || (has_wrapped && id < after)
        })
    }

    /// Whether the run took place at this many seconds since 1970.
    pub(crate) fn includes(&self, second: i64) -> bool {
        let [start, end] = self.seconds();
        // The kernel's coarse clock, which `time` reads, lags by a tick.
        (start - 1..=end).contains(&second)
    }

    /// Whether `text` gives a moment of the run, in UTC or local time and to any precision. Unless
    /// it is known by its form to be a date, it must hold at least six digits in a row.
    pub(crate) fn is_now(&self, text: &[u8], is_date: bool) -> bool {
        let text = if is_date { text } else { without_fraction(text) };
        let is_count_since_1970 = |numeral: &str| {
            matches!(numeral.len(), 10 | 13 | 16 | 19)
                && numeral[..10].parse().is_ok_and(|second| self.includes(second))
        };
        if numerals(text).any(is_count_since_1970) {
            return true;
        }
        let zones = [self.between[0].time_zone(), &TimeZone::UTC];
        let in_zones = |second| {
            let moment = Timestamp::from_second(second).unwrap_or_default();
            zones.map(|zone| ZonedDateTime::new(moment, zone.clone()))
        };
        let [start, end] = self.seconds();
        let may_be_date = |numeral: &str| {
            numeral.len() >= 6
                && [start - 1, end].into_iter().flat_map(in_zones).any(|it| opens(&it, numeral))
        };
        let seconds = (start - 1..end).step_by(1 + (end - start).max(0) as usize / MOST_MOMENTS);
        (is_date || numerals(text).any(may_be_date))
            && seconds.chain([end]).flat_map(in_zones).any(|moment| spells(&moment, text))
    }

    /// Whether a number is a reading of the monotonic clock during the run, as a log's stamp may be.
    pub(crate) fn is_uptime(&self, token: &Token) -> bool {
        let [start, end] = self.uptimes.map(|uptime| uptime.as_secs_f64());
        let is_within = |value: f64, unit: f64| {
            let step = token.step() * unit;
            step <= 1.0 && (start - step..=end + step).contains(&(value * unit))
        };
        token.value().is_some_and(|value| USUAL_UNITS.iter().any(|&unit| is_within(value, unit)))
    }

    /// Whether a timer inside the run could have shown `seconds`.
    pub(crate) fn has_room_for(&self, seconds: f64) -> bool {
        (0.0..=self.wall.max(self.cpu).as_secs_f64() * 1.01).contains(&seconds)
    }

    /// Whether `seconds`, printed in steps of `step`, is the time of the whole run.
    pub(crate) fn took(&self, seconds: f64, step: f64) -> bool {
        [self.wall, self.cpu].iter().map(Duration::as_secs_f64).any(|total| {
            let missed = START_UP.0.min(START_UP.1 * total);
            (total - missed - step..=total + step).contains(&seconds)
        })
    }

    fn seconds(&self) -> [i64; 2] {
        self.between.each_ref().map(|moment| moment.timestamp().as_second())
    }
}

/// Whether a long `numeral` starts as a date or time of day written without marks would. This glance
/// spares almost every large number the search through a run's moments.
fn opens(moment: &ZonedDateTime, numeral: &str) -> bool {
    let [month, day, hour] = [moment.month(), moment.day(), moment.hour()].map(i16::from);
    let year = moment.year();
    let dates = [year, year % 100 * 100 + month, month * 100 + day, day * 100 + month];
    numeral[..4].parse().is_ok_and(|first: i16| dates.contains(&first) || first / 100 == hour)
}

/// Whether each number in `text` is a part of `moment`. The parts may come in any order, as they do
/// from one country to the next.
fn spells(moment: &ZonedDateTime, text: &[u8]) -> bool {
    let parts = moment.strftime("%Y %y %m %d %H %I %M %S %z %:z").to_string();
    let joined = moment.strftime("%Y%m%d%H%M%S").to_string();
    numerals(text).all(|numeral| {
        let is_equal = |part: &str| part.trim_start_matches('0') == numeral.trim_start_matches('0');
        numerals(parts.as_bytes()).any(is_equal) || numeral.len() >= 4 && joined.contains(numeral)
    })
}

/// `174911` of `174911.25`. A fraction is no part of a date, however many digits it has.
fn without_fraction(text: &[u8]) -> &[u8] {
    let point = text.windows(3).position(|it| matches!(it, [b'0'..=b'9', b'.', b'0'..=b'9']));
    point.map_or(text, |before| &text[..=before])
}

/// The runs of digits in `text`.
fn numerals(text: &[u8]) -> impl Iterator<Item = &str> {
    let runs = text.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty());
    runs.flat_map(str::from_utf8)
}
