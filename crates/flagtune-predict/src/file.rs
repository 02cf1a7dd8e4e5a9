//! Models and records as versioned JSON.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The format of both kinds of file. It also fixes which features there are, and their order.
const FORMAT: u32 = 1;

/// Why a text is not a model or a record.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// Another release wrote it.
    #[error("it has format {0}, and this flagtune reads format {FORMAT}")]
    Format(u32),
    /// It is some other file, or cut short.
    #[error("it is not such a file, or is damaged ({0})")]
    Syntax(#[from] serde_json::Error),
    /// Its parts do not fit together.
    #[error("it is damaged: its parts do not fit together")]
    Unsound,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

pub(crate) fn write(content: &impl Serialize) -> String {
    serde_json::to_string(&Versioned { format: FORMAT, content }).expect("plain data") + "\n"
}

pub(crate) fn read<T: DeserializeOwned>(
    text: &str,
    is_sound: impl Fn(&T) -> bool,
) -> Result<T, FileError> {
    let Versioned { format, content } = match serde_json::from_str(text) {
        Ok(versioned) => versioned,
        Err(error) => {
            // The version is the better explanation, where there is one.
            let Version { format } = serde_json::from_str(text)?;
            return Err(if format == FORMAT { error.into() } else { FileError::Format(format) });
        }
    };
    match format {
        FORMAT if is_sound(&content) => Ok(content),
        FORMAT => Err(FileError::Unsound),
        other => Err(FileError::Format(other)),
    }
}
