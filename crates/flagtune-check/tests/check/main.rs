//! The oracle, as its callers see it.

mod exact;
mod harnesses;
mod ignoring;
mod masking;
mod numbers;

use flagtune_check::{Oracle, Output, Rules, Stream};
use regex::bytes::Regex;

fn stdout(bytes: impl AsRef<[u8]>) -> Output {
    Output::from_iter([Stream { name: "stdout".into(), bytes: bytes.as_ref().into() }])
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
