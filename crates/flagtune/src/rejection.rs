//! Why a recipe cannot win.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::secrets::hide;

/// Long enough for a compiler's first errors, and short enough to keep with every trial.
const LONGEST_DETAIL: usize = 2000;

/// Why a candidate cannot win.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    /// The kind of fault.
    pub cause: Cause,
    /// What happened, in the tool's or the program's own words.
    pub detail: String,
}

impl Rejection {
    pub(crate) fn new(cause: Cause, detail: impl fmt::Display) -> Self {
        let mut detail = hide(&console::strip_ansi_codes(&detail.to_string())).into_owned();
        detail.truncate(detail.floor_char_boundary(LONGEST_DETAIL));
        Self { cause, detail }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.cause, self.detail)
    }
}

/// The kinds of fault that reject a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The compiler or linker failed, or passed its limits.
    Build,
    /// The code would round differently from the baseline's.
    Rounding,
    /// The image lost something that the hardware or loader needs.
    Dropped,
    /// A workload failed, or passed its memory or output limit.
    Run,
    /// A workload passed its time limit.
    Timeout,
    /// A workload's output differs from the baseline's.
    Output,
    /// The `--check` command failed.
    Check,
    /// A workload got worse by more than is allowed.
    Regression,
    /// A `--limit` is broken.
    Limit,
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Build => "did not build",
            Self::Rounding => "would round differently",
            Self::Dropped => "lost required code or data",
            Self::Run => "failed to run",
            Self::Timeout => "ran too long",
            Self::Output => "changed the output",
            Self::Check => "failed the check",
            Self::Regression => "made a workload worse",
            Self::Limit => "broke a limit",
        })
    }
}
