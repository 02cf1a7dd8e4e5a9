//! The oracle, as its callers see it.

mod binary;
mod dates;
mod exact;
mod files;
mod harnesses;
mod ids;
mod ignoring;
mod masking;
mod numbers;
mod refusals;
mod timings;

use std::time::Duration;

use flagtune_check::{Circumstances, Oracle, Output, Rules, Stream};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use regex::bytes::Regex;

fn stdout(bytes: impl AsRef<[u8]>) -> Output {
    Output::from_iter([Stream { name: "stdout".into(), bytes: bytes.as_ref().into() }])
}

/// A run that printed `text` and wrote `files`.
fn with_files<T: AsRef<[u8]>>(text: &str, files: &[(&str, T)]) -> Output {
    let files =
        files.iter().map(|(name, it)| Stream { name: (*name).into(), bytes: it.as_ref().into() });
    stdout(text).streams.into_iter().chain(files).collect()
}

/// 2031-12-31 at 23:59:30 in UTC, which is 01:59:30 in the local zone.
const NEW_YEARS_EVE: i64 = 1_956_527_970;

/// Gives a run its circumstances.
trait Timed: Sized {
    /// As the `number`th run: it starts that many seconds after [`NEW_YEARS_EVE`], a day after the
    /// machine did, and has the process ids from 5,000 plus ten times that many.
    fn in_run(self, number: u32, seconds: f64) -> Output;
}

impl Timed for Output {
    fn in_run(self, number: u32, seconds: f64) -> Output {
        let start = Timestamp::from_second(NEW_YEARS_EVE + i64::from(number)).unwrap();
        let (wall, zone) = (Duration::from_secs_f64(seconds), TimeZone::fixed(Offset::constant(2)));
        let circumstances = Circumstances {
            wall,
            cpu: Duration::ZERO,
            between: [start, start + wall].map(|moment| ZonedDateTime::new(moment, zone.clone())),
            uptimes: [Duration::ZERO, wall]
                .map(|it| it + Duration::from_secs(86_400 + u64::from(number))),
            pids: [5000 + 10 * number, 5010 + 10 * number],
        };
        Output { circumstances: Some(circumstances), ..self }
    }
}

/// Learns from consecutive runs that each took `seconds`.
#[track_caller]
fn learn_runs(outputs: impl IntoIterator<Item = Output>, seconds: f64) -> Oracle {
    let runs = (0..).zip(outputs).map(|(number, output)| output.in_run(number, seconds));
    Oracle::learn(&runs.collect::<Vec<_>>(), &Rules::default()).unwrap()
}

fn with_tests() -> Rules {
    Rules { has_tests: true, ..Rules::default() }
}

fn learn_with(runs: &[&str], rules: &Rules) -> Oracle {
    let outputs: Vec<_> = runs.iter().map(stdout).collect();
    Oracle::learn(&outputs, rules).unwrap_or_else(|error| panic!("{runs:?}: {error}"))
}

fn learn(runs: &[&str]) -> Oracle {
    learn_with(runs, &Rules::default())
}

fn refusal(runs: &[&str]) -> String {
    let outputs: Vec<_> = runs.iter().map(stdout).collect();
    match Oracle::learn(&outputs, &Rules::default()) {
        Ok(oracle) => panic!("{runs:?} gave: {}", oracle.summary()),
        Err(error) => error.to_string(),
    }
}

fn ignoring(pattern: &str) -> Rules {
    Rules { ignore: vec![Regex::new(pattern).unwrap()], ..Rules::default() }
}

fn tolerating(relative: f64) -> Rules {
    Rules { tolerance: Some(relative), ..Rules::default() }
}

#[track_caller]
fn accepts(oracle: &Oracle, text: &str) {
    if let Err(mismatch) = oracle.check(&stdout(text)) {
        panic!("{mismatch}");
    }
}

#[track_caller]
fn rejects(oracle: &Oracle, text: &str) {
    assert!(oracle.check(&stdout(text)).is_err(), "accepted {text:?}: {}", oracle.summary());
}
