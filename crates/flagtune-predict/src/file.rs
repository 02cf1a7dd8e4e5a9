//! Models and records as versioned JSON.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::ser::{Formatter, Serializer};

/// The format of both kinds of file. It also fixes which features there are, and their order.
/// Format 2 only added the judge, so format 1 reads as it is.
const FORMAT: u32 = 2;

/// Why a text is not a model or a record.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// Another release wrote it.
    #[error("it has format {0}, and this flagtune reads formats 1 to {FORMAT}")]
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
    let mut writer = Serializer::with_formatter(Vec::new(), ShortNumbers);
    Versioned { format: FORMAT, content }.serialize(&mut writer).expect("plain data");
    String::from_utf8(writer.into_inner()).expect("JSON is text") + "\n"
}

/// Writes `12` for `12.0`. Most of a model is counts, so this saves a quarter of it.
struct ShortNumbers;

impl Formatter for ShortNumbers {
    fn write_f64<W: ?Sized + io::Write>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        write!(writer, "{value}")
    }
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
            return Err(match format {
                1..=FORMAT => error.into(),
                other => FileError::Format(other),
            });
        }
    };
    match format {
        1..=FORMAT if is_sound(&content) => Ok(content),
        1..=FORMAT => Err(FileError::Unsound),
        other => Err(FileError::Format(other)),
    }
}
