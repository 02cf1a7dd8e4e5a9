//! Reading `flagtune.toml`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::{Options, Share};
use crate::error::{Error, Result, refuse};

/// The name of the configuration file.
pub const FILE_NAME: &str = "flagtune.toml";

const LARGEST_FILE: u64 = 1 << 20;

impl Options {
    /// The options in `folder`'s `flagtune.toml`; none are set if there is no such file.
    pub fn read(folder: &Path) -> Result<Self> {
        let unreadable = |error| Error::Usage(format!("cannot read {FILE_NAME}: {error}"));
        let file = match File::open(folder.join(FILE_NAME)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            file => file.map_err(unreadable)?,
        };
        let mut bytes = Vec::new();
        file.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() as u64 > LARGEST_FILE {
            refuse!("{FILE_NAME} is over the limit of 1 MiB; name many sources with a glob");
        }
        match str::from_utf8(&bytes) {
            Ok(text) => Self::from_toml(text),
            Err(error) => refuse!("{FILE_NAME} must be saved as UTF-8: {error}"),
        }
    }

    /// The options in the text of a `flagtune.toml`.
    pub fn from_toml(text: &str) -> Result<Self> {
        let invalid = |error: toml::de::Error| {
            Error::Usage(format!("{FILE_NAME}: {}", error.to_string().trim_end()))
        };
        let options = toml::from_str(text).map_err(invalid)?;
        // A study keeps 500% as 5, so this is asked only of what the user has typed.
        let table: toml::Table = toml::from_str(text).map_err(invalid)?;
        for key in ["tolerance", "max-regression", "max_regression"] {
            let Some(value) = table.get(key) else { continue };
            if let Err(doubt) = Share::unambiguous(value.to_string().trim_matches(['"', '\''])) {
                refuse!("{FILE_NAME}: `{key}` of {doubt}");
            }
        }
        Ok(options)
    }
}
