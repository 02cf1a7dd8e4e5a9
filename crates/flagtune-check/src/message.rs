//! The ways in which a check fails, and what the user can do about each.

use std::fmt;

use crate::excerpt::printable;

/// Where a run's output departs from the baseline's.
#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    /// The stream's name.
    pub stream: String,
    /// The line in the checked output, from 1. None in binary data, in a stream whose
    /// lines come and go, or for a whole stream.
    pub line: Option<usize>,
    /// A short, printable excerpt of the baseline's output, in backticks if it is text.
    pub expected: String,
    /// The same of the checked output.
    pub found: String,
    /// Set when the only differences are in fields that read as timings, rates, dates or ids but
    /// were steady in the baseline: a pattern that removes them and no result.
    pub suggested_ignore: Option<String>,
}

impl Mismatch {
    pub(crate) fn new(stream: &str, expected: String, found: String) -> Self {
        Self { stream: stream.into(), line: None, expected, found, suggested_ignore: None }
    }
}

fn place(stream: &str, line: Option<usize>) -> String {
    printable(stream.as_bytes()) + &line.map(|line| format!(" line {line}")).unwrap_or_default()
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = place(&self.stream, self.line);
        write!(f, "{place}: expected {}, found {}", self.expected, self.found)?;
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
    #[error("{variations}")]
    Varies {
        /// Each way in which they do.
        variations: Variations,
    },
}

/// The differences between the baseline's runs that nothing explains. Displays as advice.
#[derive(Clone, Debug, Default)]
pub struct Variations {
    pub(crate) listed: Vec<Listed>,
    /// How many more lines and files vary.
    pub(crate) unlisted: usize,
    /// Patterns that remove what varies, and nothing else.
    pub(crate) ignores: Vec<String>,
    /// Globs for the files that vary.
    pub(crate) files: Vec<String>,
    /// Whether some are between real numbers, so that a tolerance could cover them.
    pub(crate) has_reals: bool,
}

/// One line or file that varies.
#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub stream: String,
    pub line: Option<usize>,
    pub how: String,
}

impl fmt::Display for Variations {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "the baseline's output varies from run to run:")?;
        for Listed { stream, line, how } in &self.listed {
            writeln!(f, "  {}: {how}", place(stream, *line))?;
        }
        if self.unlisted > 0 {
            writeln!(f, "  and {} more", self.unlisted)?;
        }
        let offers = [
            ("If what varies there is not a result", "--ignore", &self.ignores),
            ("If a file holds no result at all", "--ignore-file", &self.files),
        ];
        for (condition, option, values) in offers.into_iter().filter(|it| !it.2.is_empty()) {
            let quoted = values.iter().flat_map(|value| shlex::try_quote(value));
            let options: Vec<_> = quoted.map(|value| format!("{option} {value}")).collect();
            writeln!(f, "{condition}, pass:\n  {}", options.join(" "))?;
        }
        let tolerance = "--tolerance REL if the difference is acceptable, ";
        write!(
            f,
            "Otherwise make it repeatable (fix any seed), or pass {}--check CMD to leave what \
             varies to your own tests, or --unchecked to tune without comparing",
            if self.has_reals { tolerance } else { "" }
        )
    }
}

const WAYS_OUT: &str = "Have it print a result, or pass --output-file PATH for a file that it \
    writes, --check CMD to run your own tests, or --unchecked to tune without comparing";
