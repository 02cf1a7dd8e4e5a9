//! Paths for the places that cannot hold every character.
//!
//! `PATH` is split at colons. Make gives a meaning to spaces, `#`, `$`, `%` and more, and GCC hands
//! its link-time optimisation to make, with the paths of its temporary files unquoted.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{BuildError, Doing};

/// A path to a folder in which no character is special. It holds for as long as this lives.
pub(crate) struct PlainPath {
    pub path: PathBuf,
    /// The folder of the link, where the folder's own path will not do.
    _parent: Option<TempDir>,
}

impl PlainPath {
    pub fn to(folder: &Path) -> Result<Self, BuildError> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
        if folder.as_os_str().as_encoded_bytes().iter().all(is_plain) {
            return Ok(Self { path: folder.into(), _parent: None });
        }
        let parent = tempfile::tempdir().doing("make a link to", folder)?;
        let path = parent.path().join("link");
        symlink(folder, &path).doing("make a link to", folder)?;
        Ok(Self { path, _parent: Some(parent) })
    }
}
