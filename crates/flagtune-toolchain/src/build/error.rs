//! Why a build gave no result, and whose fault that is.

use std::io;
use std::path::Path;

use crate::CompilerError;

/// Why a build gave no result.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    /// Time ran out, or the user interrupted.
    #[error("the build was interrupted")]
    Cancelled,
    /// A tool rejected the code or the flags, or overran a limit.
    #[error("{what}\n{message}")]
    Failed {
        /// Which step ended how.
        what: String,
        /// The tool's own words.
        message: String,
    },
    /// The user must change something; the text says what.
    #[error("{0}")]
    Refused(String),
    /// The machine's fault, such as a full disk, and never that of the flags.
    #[error("cannot {what}: {source}")]
    Io {
        /// What was being done.
        what: String,
        /// The system's reason.
        source: io::Error,
    },
}

impl From<CompilerError> for BuildError {
    fn from(error: CompilerError) -> Self {
        match error {
            CompilerError::Cancelled => Self::Cancelled,
            other => Self::Refused(other.to_string()),
        }
    }
}

/// Names the action and the file in an I/O error.
pub(crate) trait Doing<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T, BuildError>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T, BuildError> {
        self.map_err(|source| BuildError::Io { what: format!("{verb} {}", path.display()), source })
    }
}
