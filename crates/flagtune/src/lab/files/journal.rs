//! What an inspected run was seen to open, for the files that no snapshot covers.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flagtune_measure::Action;
use flagtune_toolchain::{FileObserver, Place};

use super::snapshot::Snapshot;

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
    /// A log that it adds to, or a file that was there before and that it updates. Such a file may
    /// be shared with other programs, so it is neither compared nor undone.
    Shared,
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
            let role = match action {
                Action::Write { appends: true, .. } | Action::Alter { .. } => Role::Shared,
                _ if file.symlink_metadata().is_err() => Role::New,
                _ if notes.read.contains_key(file) => Role::Shared,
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
    shared: BTreeSet<PathBuf>,
    are_used: bool,
}

impl TemporaryFiles {
    /// Whether a run has left a result there, so that every run must have a journal.
    pub fn are_used(&self) -> bool {
        self.are_used
    }

    /// Takes in a run's journal, and gives the files that it left as results.
    pub fn update(&mut self, journal: &Journal) -> Vec<PathBuf> {
        let mut results = Vec::new();
        for (path, role) in &journal.notes().temporary {
            let Ok(left) = path.symlink_metadata() else { continue };
            if *role == Role::Shared {
                self.shared.insert(path.clone());
            } else if !self.shared.contains(path) {
                self.made.extend((*role == Role::New).then(|| path.clone()));
                results.extend(left.is_file().then(|| path.clone()));
            }
        }
        self.are_used |= !results.is_empty() || !self.made.is_empty();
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
