//! Finding the model for a program.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use flagtune_predict::{FileError, Model};
use flagtune_toolchain::Family;

use crate::config::Config;
use crate::error::{Error, Result, refuse};

/// A model of 50,000 functions is smaller than this.
const LARGEST_FILE: u64 = 128 << 20;

/// What `--model` is set to for doing without one.
const NONE: &str = "none";

/// The user's `--model`, or else the shipped one, if the family has one.
pub(crate) fn model_for(config: &Config, family: Family) -> Result<Option<Model>> {
    let Some(path) = &config.options.model else { return Ok(Model::shipped(family)) };
    if path == Path::new(NONE) {
        return Ok(None);
    }
    let model = read(&config.root.join(path), Model::from_json).map_err(|fault| {
        Error::Usage(format!("--model {}: {fault}; `flagtune train` writes one", path.display()))
    })?;
    if model.family != family {
        refuse!(
            "--model {} was trained for {}, and this program is built by {family}; train one with \
             that --compiler",
            path.display(),
            model.family,
        );
    }
    Ok(Some(model))
}

/// A model or a record from its file, or else what is wrong with it.
pub(crate) fn read<T>(path: &Path, parse: fn(&str) -> Result<T, FileError>) -> Result<T, String> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text))
        .map_err(|error| format!("it cannot be read ({error})"))?;
    if text.len() as u64 > LARGEST_FILE {
        return Err("it is over the limit of 128 MiB".into());
    }
    parse(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())
}
