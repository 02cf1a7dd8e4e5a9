//! Temporary folders that other users cannot read.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

/// A new folder in `parent` for this user alone, which is removed on drop.
///
/// # Errors
///
/// If `parent` cannot be written.
pub fn private_folder_in(parent: impl AsRef<Path>) -> io::Result<TempDir> {
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("flagtune-").permissions(private).tempdir_in(parent)
}
