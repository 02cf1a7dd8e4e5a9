//! The ways in which a check fails, and what the user can do about each.

use std::fmt;

use crate::excerpt::printable;

/// Where a run's output departs from the baseline's.
#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    /// The stream's name.
    pub stream: String,
    /// The line in the checked output, from 1. None in binary data, or for a whole stream.
    pub line: Option<usize>,
    /// A short, printable excerpt of the baseline's output, in backticks if it is text.
    pub expected: String,
    /// The same of the checked output.
    pub found: String,
    /// Set when the only differences are in fields that read as timings, rates, dates or ids but
    /// did not vary in the baseline: a pattern that removes them and no result.
    pub suggested_ignore: Option<String>,
}

impl Mismatch {
    fn place(&self) -> String {
        let line = self.line.map(|line| format!(" line {line}")).unwrap_or_default();
        printable(self.stream.as_bytes()) + &line
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: expected {}, found {}", self.place(), self.expected, self.found)?;
        if let Some(Ok(quoted)) = self.suggested_ignore.as_deref().map(shlex::try_quote) {
            write!(f, "; if that is not a result, pass --ignore {quoted}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Mismatch {}

/// Why a program's output cannot tell a right build from a wrong one.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unverifiable {
    /// It has no output.
    #[error(
        "the program prints nothing, so a wrong result would go unnoticed. If it needs an input, give one with --run. {WAYS_OUT}"
    )]
    Silent,
    /// Everything that it prints is masked or ignored.
    #[error(
        "nothing is left to compare once timings and ignored text are set aside ({example}), so a \
         wrong result would go unnoticed. {WAYS_OUT}"
    )]
    NothingLeft {
        /// One of its lines.
        example: String,
    },
    /// Its results differ from run to run.
    #[error(
        "the baseline's output varies from run to run: {} is {} in one and {} in another. {}{}, \
         --check CMD with --unchecked to rely on your own tests, or --unchecked alone to tune \
         without comparing",
        between_runs.place(), between_runs.expected, between_runs.found,
        "Make it repeatable (fix any seed), or pass --ignore REGEX if that is not a result",
        if *is_real { ", --tolerance REL if the difference is acceptable" } else { "" }
    )]
    Varies {
        /// The first difference that is neither a timing nor rounding noise.
        between_runs: Box<Mismatch>,
        /// Whether it is between real numbers, so that a tolerance could cover it.
        is_real: bool,
    },
}

const WAYS_OUT: &str = "Have it print a result, or pass --output-file PATH for a file that it \
    writes, --check CMD to run your own tests, or --unchecked to tune without comparing";
