//! What an inspected run was seen to open, for the files that no snapshot covers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flagtune_measure::Action;
use flagtune_toolchain::{FileObserver, Place};

use super::real::{Role, copy_missing};
use super::snapshot::Snapshot;

pub(in crate::lab) struct Journal {
    /// Set for a run that is explored, whose private files are kept before they change.
    start: Option<Arc<Snapshot>>,
    /// Gets a copy of each real file before the run removes it.
    backups: PathBuf,
    follows_reads: bool,
    notes: Mutex<Notes>,
}

#[derive(Default)]
pub(super) struct Notes {
    /// What it tried to read before it wrote there, where this process finds it.
    pub read: BTreeMap<PathBuf, Place>,
    pub written: BTreeSet<PathBuf>,
    /// The real files that it wrote, each with the length that it had before.
    pub real: BTreeMap<PathBuf, (Role, u64)>,
    /// It has removed or moved a real file that has no backup, so a new one may be the only copy.
    pub has_moved_an_original: bool,
    /// What the fence kept it from writing.
    pub refused: BTreeSet<PathBuf>,
}

impl Journal {
    pub(super) fn new(start: Option<Arc<Snapshot>>, backups: PathBuf, follows_reads: bool) -> Self {
        Self { start, backups, follows_reads, notes: Mutex::default() }
    }

    /// The files and folders that the run read, but not its own scratch files.
    pub(super) fn read(&self) -> Vec<(PathBuf, Place)> {
        let notes = self.notes();
        let is_input = |file: &PathBuf| !notes.real.contains_key(file) && file.exists();
        let read = notes.read.iter().filter(|(file, _)| is_input(file));
        read.map(|(file, place)| (file.clone(), *place)).collect()
    }

    /// The first write that the fence refused.
    pub fn refused_write(&self) -> Option<PathBuf> {
        self.notes().refused.first().cloned()
    }

    pub(super) fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FileObserver for Journal {
    fn follows_reads(&self) -> bool {
        self.follows_reads
    }

    fn observe(&self, file: &Path, place: Place, action: Action) {
        let mut notes = self.notes();
        let reads = matches!(action, Action::Read | Action::Write { reads: true, .. });
        if reads && !notes.written.contains(file) {
            notes.read.insert(file.into(), place);
        }
        let is_futile = action == Action::Create && file.exists();
        if action == Action::Read || is_futile || !notes.written.insert(file.into()) {
            return;
        }
        match place {
            // On a full disk the original serves instead, or the run fails too.
            Place::Private => self.start.iter().for_each(|start| drop(start.keep(file))),
            Place::Original => notes.refused.extend([file.into()]),
            Place::Temporary | Place::Writable => {
                let old = file.symlink_metadata().ok();
                let role = Role::of(place, action, old.is_some(), notes.read.contains_key(file));
                notes.has_moved_an_original |= match role {
                    Role::Removed => {
                        copy_missing(file, &super::below(&self.backups, file)).is_err()
                    }
                    _ => action == Action::Remove && old.is_some(),
                };
                notes.real.insert(file.into(), (role, old.map_or(0, |it| it.len())));
            }
        }
    }
}
