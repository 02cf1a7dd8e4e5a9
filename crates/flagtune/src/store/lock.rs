//! The right to write to a study.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::folder;
use crate::error::{Error, Result, refuse};
use crate::own_file::opening;

const FILE_NAME: &str = "study.lock";

/// What the file holds, which shows that the folder is a study's before it has a database.
const SIGNATURE: &[u8] = b"flagtune locks this file while it uses the study in this folder.\n";

/// Held until dropped, or until the process ends in any way.
pub(crate) struct Lock {
    _file: File,
    folder: PathBuf,
}

impl Lock {
    /// Makes the study's folder if need be. `root` is the user's folder, canonical.
    pub fn take(named: &Path, root: &Path) -> Result<Self> {
        let folder = &folder::resolve(named);
        let unusable = || Error::io(format!("cannot keep a study in {}", folder.display()));
        if named.canonicalize().is_ok_and(|named| root.starts_with(named)) {
            refuse!(
                "--study {} holds the project itself; give it a folder of its own",
                named.display()
            );
        }
        folder::create(folder).map_err(unusable())?;
        let canonical = folder.canonicalize().map_err(unusable())?;
        let file = open(&canonical.join(FILE_NAME)).map_err(unusable())?;
        // `is_held` takes the lock for an instant, which must not turn a tuner away.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: file, folder: canonical }),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => return Err(unusable()(error)),
            }
        }
        Err(Error::Failed(format!(
            "another flagtune is already using the study in {}; wait for it, watch it with \
             `flagtune status`, or choose another --study",
            folder.display(),
        )))
    }

    pub fn is_held(folder: &Path) -> bool {
        File::open(folder.join(FILE_NAME))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Canonical.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

/// Opens the file for writing, as a lock on NFS needs, and changes none that exists.
fn open(path: &Path) -> io::Result<File> {
    match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Ok(mut file) => file.write_all(SIGNATURE).map(|()| file),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            File::options().write(true).open(path)
        }
        Err(error) => Err(error),
    }
}

/// Whether flagtune made the lock in `folder`.
pub(super) fn is_signed(folder: &Path) -> bool {
    let path = folder.join(FILE_NAME);
    path.is_file() && opening(&path, 100) == SIGNATURE
}

/// Whether the name of the lock is free in `folder`, or that of an empty file, as older locks are.
pub(super) fn is_usable(folder: &Path) -> bool {
    folder.join(FILE_NAME).symlink_metadata().map_or(true, |it| it.is_file() && it.len() == 0)
}
