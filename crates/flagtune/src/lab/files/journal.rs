//! What an inspected run was seen to open, for the files that no snapshot covers.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flagtune_measure::Action;
use flagtune_toolchain::{FileObserver, Place};

use super::snapshot::{Change, Snapshot};

pub(in crate::lab) struct Journal {
    /// Set for a run that is explored, whose reads are noted and whose files are kept.
    start: Option<Arc<Snapshot>>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    /// What was read before it was written, where this process finds it.
    read: BTreeMap<PathBuf, Place>,
    written: BTreeSet<PathBuf>,
    temporary: BTreeMap<PathBuf, Role>,
}

/// What a path in a temporary folder is to the run that writes there.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The run made it.
    New,
    /// It was there before, and is written anew.
    Overwritten,
    /// The run adds to its end, which was here. Other programs may too, so it is not undone.
    Appended(u64),
    /// It was there before, and the run reads and changes it. What it holds depends on all earlier
    /// runs, so it is neither compared nor undone.
    Updated,
}

impl Journal {
    pub(super) fn new(start: Option<Arc<Snapshot>>) -> Self {
        Self { start, notes: Mutex::default() }
    }

    /// The files and folders that the run read, but not its own scratch files.
    pub(super) fn read(&self) -> Vec<(PathBuf, Place)> {
        let notes = self.notes();
        let read = notes.read.iter().filter(|(file, _)| !notes.temporary.contains_key(*file));
        read.map(|(file, place)| (file.clone(), *place)).collect()
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FileObserver for Journal {
    fn follows_reads(&self) -> bool {
        self.start.is_some()
    }

    fn observe(&self, file: &Path, place: Place, action: Action) {
        let mut notes = self.notes();
        let reads = matches!(action, Action::Read | Action::Write { reads: true, .. });
        if reads && !notes.written.contains(file) && file.exists() {
            notes.read.insert(file.into(), place);
        }
        let is_futile = action == Action::Create && file.exists();
        if action == Action::Read || is_futile || !notes.written.insert(file.into()) {
            return;
        }
        if let (Place::Private, Some(start)) = (place, &self.start) {
            // On a full disk the original serves instead, or the run fails too.
            let _ = start.keep(file);
        }
        if place == Place::Temporary {
            let role = match (action, file.symlink_metadata().ok()) {
                (Action::Write { appends: true, reads: false, .. }, old) => {
                    Role::Appended(old.map_or(0, |it| it.len()))
                }
                (_, None) => Role::New,
                (Action::Alter { .. }, _) => Role::Updated,
                _ if notes.read.contains_key(file) => Role::Updated,
                _ => Role::Overwritten,
            };
            notes.temporary.insert(file.into(), role);
        }
    }
}

/// The files that runs leave in temporary folders, where writes are real.
#[derive(Default)]
pub(super) struct TemporaryFiles {
    /// What the last run made.
    made: Vec<PathBuf>,
    /// Only an explored run shows which files are read, so this is remembered for the others.
    pub updated: BTreeSet<PathBuf>,
}

impl TemporaryFiles {
    /// Whether the last run has left anything to remove.
    pub fn need_undoing(&self) -> bool {
        !self.made.is_empty()
    }

    /// Takes in a run's journal, and gives the files that it left as results.
    pub fn update(&mut self, journal: &Journal) -> Vec<(PathBuf, Change)> {
        let mut results = Vec::new();
        for (path, role) in &journal.notes().temporary {
            let Ok(left) = path.symlink_metadata() else { continue };
            self.made.extend((*role == Role::New).then(|| path.clone()));
            match *role {
                _ if !left.is_file() || self.updated.contains(path) => {}
                Role::Updated => self.updated.extend([path.clone()]),
                Role::Appended(from) => results.push((path.clone(), Change::Appended { from })),
                Role::New | Role::Overwritten => results.push((path.clone(), Change::Written)),
            }
        }
        results
    }

    /// Removes what the last run made. A folder that holds something else by now stays.
    pub fn undo(&mut self) -> io::Result<()> {
        for path in self.made.drain(..).rev() {
            if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                let _ = std::fs::remove_dir(path);
            } else {
                flagtune_toolchain::remove(&path)?;
            }
        }
        Ok(())
    }
}
