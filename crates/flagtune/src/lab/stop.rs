//! The ways a build or a measurement ends without a figure.

use flagtune_measure::CodeHash;
use flagtune_toolchain::BuildError;

use crate::error::Error;
use crate::rejection::{Cause, Rejection};

/// The result of building or measuring a candidate.
pub(crate) type Attempt<T> = Result<T, Stop>;

#[derive(Debug)]
pub(crate) enum Stop {
    /// A candidate is unfit, and the study goes on. The key says which, if it was built.
    Rejected(Rejection, Option<CodeHash>),
    /// The time for this stage is over, or the user interrupted it.
    Cancelled,
    /// The study cannot go on.
    Fatal(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<BuildError> for Stop {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Cancelled => Self::Cancelled,
            BuildError::Io { .. } => Self::Fatal(error.into()),
            BuildError::Failed { .. } | BuildError::Refused(_) => {
                Self::Rejected(Rejection::new(Cause::Build, error), None)
            }
        }
    }
}
