//! A remote worker's private folder.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::{env, io};

use rustix::process::getuid;
use tempfile::TempDir;

use crate::config::Config;
use crate::error::{Error, Result};

/// Locked for as long as its folder is in use.
const MARKER: &str = "in-use";

/// Removed when dropped, or by the next worker if this one is killed.
pub(super) struct Scratch {
    folder: TempDir,
    _marker: File,
}

impl Scratch {
    /// On the node's own disk, unless runs span nodes: every rank must then see the program.
    pub fn new(config: &Config) -> Result<Self> {
        let parent = match config.cluster.nodes_per_trial() {
            1 => config
                .cluster
                .scratch
                .as_ref()
                .map_or_else(env::temp_dir, |path| config.root.join(path)),
            _ => config.study_folder(),
        };
        Self::inside(&parent).map_err(Error::io(format!("cannot work in {}", parent.display())))
    }

    fn inside(parent: &Path) -> io::Result<Self> {
        let parent = parent.canonicalize()?;
        for entry in fs::read_dir(&parent)?.flatten() {
            let is_ours = entry.file_name().to_string_lossy().starts_with(&prefix())
                && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == getuid().as_raw());
            let marker = || File::options().write(true).open(entry.path().join(MARKER));
            if is_ours && marker().is_ok_and(|marker| marker.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let private = fs::Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(&prefix()).permissions(private).tempdir_in(parent)?;
        // It gets its name only once it is locked, or another worker could take it for abandoned.
        let marker = tempfile::NamedTempFile::new_in(&folder)?;
        // Where there are no locks, no worker can take one, so none sweeps this folder.
        let _ = marker.as_file().lock();
        Ok(Self { _marker: marker.persist(folder.path().join(MARKER))?, folder })
    }

    /// Canonical.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A lock on a shared file system may hold only on its own machine, so no other's folder is swept.
fn prefix() -> String {
    format!("flagtune-worker@{}@", rustix::system::uname().nodename().to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folders_of_dead_workers_are_swept() {
        let (dead, notes) = (prefix() + "dead/in-use", prefix() + "notes/a");
        let parent = flagtune_testkit::folder(&[(&dead, ""), (&notes, "")]);
        let living = Scratch::inside(parent.path()).unwrap();
        let _another = Scratch::inside(parent.path()).unwrap();
        assert!(living.path().exists() && parent.path().join(notes).exists());
        assert!(!parent.path().join(dead).exists());
    }
}
