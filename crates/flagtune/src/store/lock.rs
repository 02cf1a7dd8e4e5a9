//! The right to write to a study.
//!
//! The kernel's lock settles that at once where there is one. A claim settles it between machines,
//! and on a file system that has no locks.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use rustix::io::Errno;

use super::claim::{Claim, Claimant};
use super::folder;
use crate::error::{Error, Result, refuse};
use crate::own_file::opening;

const FILE_NAME: &str = "study.lock";

/// What the file holds, which shows that the folder is a study's before it has a database.
const SIGNATURE: &[u8] = b"flagtune locks this file while it uses the study in this folder.\n";

/// Held until dropped, or until the process ends in any way.
pub(crate) struct Lock {
    // Withdrawn first, so that whoever gets the file next finds no rival.
    claim: Arc<Claim>,
    _file: File,
    /// Whether the file system has locks.
    pub(super) is_enforced: bool,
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
        let in_use = |whose: &str| {
            Error::Failed(format!(
                "another flagtune{whose} is already using the study in {}; wait for it, watch it \
                 with `flagtune status`, or choose another --study",
                folder.display(),
            ))
        };
        let is_enforced = match lock_patiently(&file) {
            Ok(()) => true,
            Err(TryLockError::WouldBlock) => return Err(in_use("")),
            Err(TryLockError::Error(error)) if means_no_locks(&error) => false,
            Err(TryLockError::Error(error)) => return Err(unusable()(error)),
        };
        let claim = Claim::make(&canonical).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => in_use(""),
            _ => unusable()(error),
        })?;
        if let Some(Claimant { identity, path }) = claim.rival(is_enforced).map_err(unusable())? {
            let error = in_use(&format!(", process {} on {},", identity.pid, identity.host));
            return Err(Error::Failed(format!(
                "{error}. If that machine has gone down, remove {}",
                path.display()
            )));
        }
        Ok(Self { claim, _file: file, is_enforced, folder: canonical })
    }

    pub fn is_held(folder: &Path) -> bool {
        matches!(try_sharing(folder), Err(TryLockError::WouldBlock))
            || Claimant::is_any_active(folder)
    }

    pub(super) fn claim(&self) -> Weak<Claim> {
        Arc::downgrade(&self.claim)
    }

    /// Canonical.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

/// Whether the locks of this machine would hold back whoever writes the study now.
pub(super) fn locks_reach_writer(folder: &Path) -> bool {
    match try_sharing(folder) {
        Err(TryLockError::WouldBlock) => true,
        Err(TryLockError::Error(error)) if means_no_locks(&error) => false,
        _ => !Claimant::is_any_active(folder),
    }
}

/// Takes the lock for an instant. In a study that has lost the file, the folder shows whether there
/// are locks at all.
fn try_sharing(folder: &Path) -> Result<(), TryLockError> {
    let file = File::open(folder.join(FILE_NAME)).or_else(|_| File::open(folder));
    file.map_err(TryLockError::Error)?.try_lock_shared()
}

/// A reader's instant must not turn a tuner away.
fn lock_patiently(file: &File) -> Result<(), TryLockError> {
    for _ in 1..10 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(20)),
            outcome => return outcome,
        }
    }
    file.try_lock()
}

/// Lustre gives the first, and NFS without its lock service the second.
fn means_no_locks(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOSYS | Errno::NOLCK | Errno::OPNOTSUPP))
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
