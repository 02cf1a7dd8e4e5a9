//! The right to write to a study.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crate::error::{Error, Result, refuse};

const FILE_NAME: &str = "study.lock";

/// Held until dropped, or until the process ends in any way.
pub(crate) struct Lock {
    _file: File,
    folder: PathBuf,
}

impl Lock {
    /// Makes the study's folder if need be. `root` is the user's folder, canonical.
    pub fn take(folder: &Path, root: &Path) -> Result<Self> {
        let unusable = || Error::io(format!("cannot keep a study in {}", folder.display()));
        if !folder.exists() {
            fs::create_dir_all(folder).map_err(unusable())?;
            fs::write(folder.join(".gitignore"), "*\n").map_err(unusable())?;
        }
        let canonical = folder.canonicalize().map_err(unusable())?;
        if root.starts_with(&canonical) {
            refuse!(
                "--study {} holds the project itself; give it a folder of its own",
                folder.display()
            );
        }
        let file = File::create(canonical.join(FILE_NAME)).map_err(unusable())?;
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
