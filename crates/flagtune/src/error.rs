//! The ways a command can fail.

use std::io;

use flagtune_toolchain::BuildError;

use crate::secrets::hide;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command did not finish. Each message names the cause and, where there is one, the fix.
/// It shows no secrets.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options or the project's set-up must change.
    #[error("{}", hide(.0))]
    Usage(String),
    /// The user's build or workload failed, or the study cannot be used.
    #[error("{}", hide(.0))]
    Failed(String),
    /// The machine failed, such as by filling its disk.
    #[error("{}: {source}", hide(what))]
    Io {
        /// What was being done.
        what: String,
        /// What the system said.
        source: io::Error,
    },
    /// [`Stopper::stop`](crate::Stopper::stop) was called before there was anything to report.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// For `map_err`: says what was being done when an I/O error came.
    pub(crate) fn io(what: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { what: what.into(), source }
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Cancelled => Self::Interrupted,
            BuildError::Refused(message) => Self::Usage(message),
            BuildError::Io { what, source } => Self::Io { what, source },
            failed @ BuildError::Failed { .. } => Self::Failed(failed.to_string()),
        }
    }
}

/// Returns an [`Error::Usage`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::Error::Usage(format!($($message)+)).into())
    };
}
pub(crate) use refuse;
