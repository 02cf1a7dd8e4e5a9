//! Writing a file without ever replacing one that flagtune did not make.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Result, refuse};

/// Who may read a new file.
#[derive(Clone, Copy)]
pub(crate) enum Readers {
    /// Only the user, as for all that is in a study's folder.
    User,
    /// Whoever the user's umask lets.
    Usual,
    /// The same, and they may run it.
    Executable,
}

/// Where to keep the file that is usually `usual`: there, if nothing is there or `is_own` says that
/// flagtune wrote it, and otherwise under the next such name, as in `report-2.html`.
pub(crate) fn place(usual: &Path, is_own: impl Fn(&Path) -> bool) -> PathBuf {
    let name = usual.file_name().unwrap_or_default().to_string_lossy();
    let (stem, ending) = name.split_at(name.find('.').unwrap_or(name.len()));
    let others = (2..).map(|number| usual.with_file_name(format!("{stem}-{number}{ending}")));
    // A link is the user's, wherever it leads. A folder is in no danger: writing there fails.
    let is_fit = |path: &PathBuf| {
        path.symlink_metadata().map_or(true, |it| it.is_dir() || it.is_file() && is_own(path))
    };
    [usual.into()].into_iter().chain(others).find(is_fit).expect("the names never end")
}

/// Refuses an `--output` that holds anything but what `is_own` knows as a `kind`.
pub(crate) fn check_named(path: &Path, kind: &str, is_own: impl Fn(&Path) -> bool) -> Result<()> {
    if fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0) && !is_own(path) {
        refuse!(
            "--output would replace {}, which is not a {kind} of flagtune's; move it away, or give \
             another name",
            path.display()
        );
    }
    Ok(())
}

/// Replaces the file in one step, so that being killed never leaves half of one.
pub(crate) fn replace(path: &Path, bytes: &[u8], readers: Readers) -> io::Result<()> {
    let mode = match readers {
        Readers::User => 0o600,
        Readers::Usual => 0o666,
        Readers::Executable => 0o777,
    };
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut staged = (tempfile::Builder::new().prefix(".flagtune-"))
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    staged.write_all(bytes)?;
    staged.persist(path)?;
    Ok(())
}

/// Up to the first `length` bytes of a file; none if it cannot be read.
pub(crate) fn opening(path: &Path, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes));
    bytes
}
