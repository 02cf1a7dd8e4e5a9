//! Decides whether a tuned program still gives the same output.
//!
//! Comparison is exact unless the baseline itself, or the user, shows that it cannot be. An
//! [`Oracle`] learns from a few baseline runs which fields vary. One that is a timing, rate, date or
//! id is masked; one that is steady in its leading digits is held to the baseline's own spread; any
//! other makes the program [`Unverifiable`]. Neither variation nor a label is enough alone, since
//! either would hide a wrong result.
//!
//! ```
//! use flagtune_check::{Oracle, Output, Rules, Stream};
//!
//! let run = |text: &str| Output::from_iter([Stream { name: "stdout".into(), bytes: text.into() }]);
//! let baseline = [run("sum 42 in 1.02 s\n"), run("sum 42 in 1.05 s\n")];
//! let oracle = Oracle::learn(&baseline, &Rules::default())?;
//!
//! assert!(oracle.check(&run("sum 42 in 640 ms\n")).is_ok());
//! assert!(oracle.check(&run("sum 41 in 640 ms\n")).is_err());
//! # Ok::<(), flagtune_check::Unverifiable>(())
//! ```

mod basis;
mod binary;
mod circumstances;
mod diff;
mod excerpt;
mod explain;
mod field;
mod files;
mod filter;
mod harness;
mod label;
mod layout;
mod learn;
mod line;
mod message;
mod oracle;
mod reading;
mod reference;
mod refusal;
mod suggest;
mod summary;
mod table;
mod timing;
mod token;
mod tolerance;
mod unit;
mod variation;

use regex::bytes::Regex;

pub use circumstances::Circumstances;
pub use excerpt::FindSecrets;
pub use harness::PYTEST_BENCHMARK_TABLE;
pub use message::{Mismatch, Unverifiable, Variations};
pub use oracle::Oracle;
pub use summary::Checked;

/// What one run wrote. The exit status is the caller's to check.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Stdout, stderr, then the files.
    pub streams: Vec<Stream>,
    /// Without these, fields are judged by their text alone.
    pub circumstances: Option<Circumstances>,
}

/// Two runs that wrote the same bytes have the same output, whenever they took place.
impl PartialEq for Output {
    fn eq(&self, other: &Self) -> bool {
        self.streams == other.streams
    }
}

impl FromIterator<Stream> for Output {
    fn from_iter<I: IntoIterator<Item = Stream>>(streams: I) -> Self {
        Output { streams: Vec::from_iter(streams), circumstances: None }
    }
}

/// One stream or file of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    /// `stdout`, `stderr` or the file's path.
    pub name: String,
    /// Its contents.
    pub bytes: Vec<u8>,
}

/// What the user says may differ.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// The relative difference allowed between real numbers.
    pub tolerance: Option<f64>,
    /// The absolute difference allowed. With only a relative tolerance it is at most `1e-14`.
    pub absolute_tolerance: Option<f64>,
    /// What these match is removed from each line. Where groups whose names start with `only`
    /// take part in a match, just those are removed.
    pub ignore: Vec<Regex>,
    /// Finds the program's own measurement in a whole stream: its first group, or else the match.
    /// That is masked whether or not it varies.
    pub metric: Option<Regex>,
    /// The files that are known to be results.
    pub result_files: Vec<String>,
    /// The user's own tests also judge the results, so fields that vary widely are left to them.
    pub has_tests: bool,
    /// Keeps credentials out of messages.
    pub find_secrets: Option<FindSecrets>,
}
