//! What kept trials from counting, and what the user can do about it.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::rejection::{Cause, Rejection};
use crate::units::count;

/// A difference this large is another result, and no tolerance is suggested for it.
const LARGEST_ROUNDING: f64 = 0.01;

/// Settings that the search stopped trying, because trials with them kept failing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Obstacle {
    /// The options.
    pub settings: Vec<String>,
    /// How those trials failed.
    pub cause: Cause,
    /// How many there were.
    pub trials: usize,
    /// What would let such trials count, in a sentence.
    pub cure: String,
}

impl Obstacle {
    pub(super) fn new(setting: String, evidence: &Evidence) -> Self {
        let cure = evidence.cure();
        Self { settings: vec![setting], cause: evidence.first.cause, trials: evidence.trials, cure }
    }

    /// For options that the user has allowed to change floating-point results.
    pub(super) fn inexact(settings: Vec<String>, evidence: &Evidence) -> Self {
        let cure = evidence.tolerance_advice().unwrap_or_else(|| {
            "--allow lets them be tried, but the output must still match. --tolerance REL admits \
             real numbers that differ by that share, and nothing else."
                .into()
        });
        Self { settings, cause: Cause::Output, trials: evidence.trials, cure }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { settings, cause, trials, cure } = self;
        write!(out, "{} with {} {cause}. {cure}", count(*trials, "trial"), settings.join(" "))
    }
}

/// Trials that were rejected for one reason.
pub(crate) struct Evidence {
    pub trials: usize,
    pub first: Rejection,
    /// The largest relative difference between real numbers that their messages show.
    difference: Option<f64>,
}

impl Evidence {
    /// It counts no trial until one is added.
    pub fn new(first: &Rejection) -> Self {
        Self { trials: 0, first: first.clone(), difference: relative_difference(&first.detail) }
    }

    pub fn add(&mut self, rejection: &Rejection) {
        self.trials += 1;
        let differences = self.difference.into_iter().chain(relative_difference(&rejection.detail));
        self.difference = differences.reduce(f64::max);
    }

    /// What would let such trials count.
    pub fn cure(&self) -> String {
        let Rejection { cause, detail } = &self.first;
        let cure = match cause {
            Cause::Build if detail.contains("-Werror") => {
                "A warning is an error in this build: fix it, or tune without -Werror."
            }
            Cause::Build => {
                "Fix the error that the first of them shows, or leave its cause out with --exclude or --without."
            }
            Cause::Rounding => "--allow rounding admits such code.",
            Cause::Dropped => "The first of them says what was lost, which the build must keep.",
            Cause::Run => {
                "Look for undefined behaviour with -fsanitize=address,undefined, or raise \
                 --memory-limit if they reached it."
            }
            Cause::Timeout => "Raise --timeout if they are only slow.",
            Cause::Output => match self.tolerance_advice() {
                Some(advice) => return advice,
                None => {
                    "If what differs is no result, --ignore it; otherwise look for undefined \
                     behaviour with -fsanitize=address,undefined."
                }
            },
            Cause::Check => "Find out why --check fails, or --exclude the option that makes it.",
            Cause::Regression => "--max-regression says how much a workload may lose.",
            Cause::Limit => "Relax the --limit.",
        };
        cure.into()
    }

    fn tolerance_advice(&self) -> Option<String> {
        let difference = self.difference?;
        let size =
            format!("The first numbers to differ did so by up to {difference:.1e} of their value");
        Some(match difference < LARGEST_ROUNDING {
            true => format!(
                "{size}; --tolerance 1e{} would admit that.",
                difference.log10().floor() + 1.0
            ),
            false => format!("{size}, which is too much to admit with --tolerance."),
        })
    }
}

/// By what share the first two numbers that differ in a mismatch's excerpts do so, if they are reals.
fn relative_difference(detail: &str) -> Option<f64> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"-?(\d+\.?\d*|\.\d+)([eEdD][-+]?\d+)?").expect("the pattern is valid")
    });
    let (expected, found) = detail.split_once("expected `")?.1.split_once("`, found `")?;
    let excerpts = [expected, found.split('`').next()?];
    let [expected, found] = excerpts.map(|text| NUMBER.find_iter(text).map(|it| it.as_str()));
    let pair = <[&str; 2]>::from(expected.zip(found).find(|(a, b)| a != b)?);
    let is_real = pair.iter().any(|number| number.contains(['.', 'e', 'E', 'd', 'D']));
    // Fortran writes the exponent of a double with a D.
    let [expected, found] = pair.map(|number| number.replace(['d', 'D'], "e").parse::<f64>().ok());
    Some(((found? - expected?) / expected?).abs()).filter(|it| is_real && it.is_normal())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn mismatch(expected: &str, found: &str) -> String {
        format!("stdout line 1: expected `{expected}`, found `{found}`")
    }

    #[test]
    fn only_real_numbers_have_a_difference() {
        let difference = |expected, found| relative_difference(&mismatch(expected, found));
        assert_eq!(difference("step 3: 0.4D+01 J", "step 3: 0.5D+01 J"), Some(0.25));
        assert_eq!(difference("sum 4", "sum 5"), None);
        assert_eq!(difference("0.0", "1e-20"), None);
        assert_eq!(difference("yes", "no"), None);
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn the_suggested_tolerance_admits_the_difference_and_no_more_than_ten_times_it(
            value in 1e-9..1e9f64, exponent in -14.0..-2.1f64,
        ) {
            let found = value * (1.0 + 10f64.powf(exponent));
            let detail = mismatch(&format!("x1 = {value:e}"), &format!("x1 = {found:e}"));
            let advice = Evidence::new(&Rejection::new(Cause::Output, detail)).cure();
            let word = advice.split_once("--tolerance ").unwrap().1.split(' ').next().unwrap();
            let ratio = word.parse::<f64>().unwrap() / ((found - value) / value);
            prop_assert!((1.0..=10.001).contains(&ratio), "{advice}");
        }
    }
}
