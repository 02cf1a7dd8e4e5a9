//! Putting a build where the workloads find it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use super::built::Placed;
use super::{BuildError, Built, Doing};
use crate::Workspace;

/// The copies that builds make are numbered from 1, and never get this far.
const SECOND_COPY: u32 = u32::MAX;

/// Lets one build at a time stand at the paths that workloads use.
pub struct Installer {
    workspace: Arc<Workspace>,
    exe: Option<PathBuf>,
    turn: Mutex<()>,
}

/// Keeps a build installed.
pub struct Installed<'a> {
    exe: Option<&'a Path>,
    _turn: MutexGuard<'a, ()>,
}

impl Installed<'_> {
    /// The program that `{exe}` stands for, where flagtune chooses its path.
    pub fn exe(&self) -> Option<&Path> {
        self.exe
    }
}

impl Installer {
    pub(crate) fn new(workspace: Arc<Workspace>, exe: Option<PathBuf>) -> Self {
        Self { workspace, exe, turn: Mutex::new(()) }
    }

    /// An installer into a second copy, which starts with this one's files as they are now. Only one
    /// may exist at a time.
    pub fn duplicate(&self) -> Result<Self, BuildError> {
        let workspace = Arc::new(self.workspace.duplicate(SECOND_COPY)?);
        let exe = self.exe.as_deref().map(|exe| workspace.counterpart(exe));
        Ok(Self::new(workspace, exe))
    }

    /// The copy that it installs into.
    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.workspace
    }

    /// Where this process finds the images of `built` once they are installed.
    pub fn places(&self, built: &Built) -> Vec<PathBuf> {
        built.images().iter().map(|image| self.place_of(image)).collect()
    }

    fn place_of(&self, image: &Placed) -> PathBuf {
        self.workspace.locate(&self.workspace.counterpart(&image.path))
    }

    /// Puts the images where the run command finds them, once no other guard lives.
    ///
    /// With `fresh` they are new copies, on other pages of memory, rather than links. Use it only
    /// while no other process starts, as a child forked meanwhile keeps the copy from executing.
    pub fn install(&self, built: &Built, fresh: bool) -> Result<Installed<'_>, BuildError> {
        let turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let inode = |file: &Path| file.metadata().ok().map(|file| file.ino());
        let is_there = |it: &Placed| inode(&self.place_of(it)) == inode(&it.entry.file);
        if fresh || !built.images().iter().all(is_there) {
            // One time, and a new one, so that a `make bench` finds nothing to relink.
            let now = SystemTime::now();
            for image in built.images() {
                let path = self.place_of(image);
                place(&image.entry.file, &path, fresh, now).doing("install", &image.path)?;
            }
        }
        Ok(Installed { exe: self.exe.as_deref(), _turn: turn })
    }
}

/// Replaces `path` in one step, since a concurrent link may be reading the library there.
fn place(file: &Path, path: &Path, fresh: bool, time: SystemTime) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    if fresh {
        // Nothing else runs meanwhile, and renaming a new file over an old one forces it to disk.
        if path.symlink_metadata().is_ok() {
            fs::remove_file(path)?;
        }
        fs::copy(file, path)?;
        return File::open(path)?.set_modified(time);
    }
    let staged = path.with_file_name(".flagtune-staged");
    fs::hard_link(file, &staged)?;
    File::open(&staged)?.set_modified(time)?;
    fs::rename(&staged, path)?;
    // Renaming one link to a file over another leaves both.
    if staged.exists() { fs::remove_file(staged) } else { Ok(()) }
}
