//! The files that runs really write: in temporary folders, and where `--writable` lets them.
//!
//! Other programs use those folders too, so they cannot be searched for a run's files. A journal
//! shows them instead. That slows a run down, so it is dropped once two runs have used the same names.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use flagtune_measure::Action;
use flagtune_toolchain::{Place, copy_file, remove};
use walkdir::WalkDir;

use super::snapshot::Change;
use super::{Journal, below};

/// A file's time comes from a clock that may be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// What a run does to a real file. All but an updated one are compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// It makes the file, which is removed again.
    New,
    /// The same for a file or a whole folder that it moves here.
    MovedIn,
    /// It removes or renames a file that was there before, which is put back.
    Removed,
    /// It writes the file anew, which then stays as it is.
    Overwritten,
    /// It adds to the file's end. Other programs may too, so the file stays.
    Appended,
    /// It reads and changes a file that was there before, which then depends on all earlier runs.
    Updated,
}

impl Role {
    pub fn of(place: Place, action: Action, existed: bool, was_read: bool) -> Self {
        let is_undone = place == Place::Temporary;
        match action {
            // A file that is looked for and then filled is a cache, however it is opened.
            Action::Write { appends: true, .. } if !was_read || existed => Self::Appended,
            Action::Replace if is_undone && !existed => Self::MovedIn,
            _ if is_undone && !existed => Self::New,
            Action::Remove if is_undone => Self::Removed,
            Action::Alter { .. } => Self::Updated,
            _ if was_read && existed => Self::Updated,
            _ => Self::Overwritten,
        }
    }
}

type Roles = BTreeMap<PathBuf, Role>;

/// The real files of a workload's last run with a journal.
#[derive(Default)]
struct Habit {
    roles: Roles,
    /// Another run had the same, or there are none.
    is_settled: bool,
}

pub(super) struct RealFiles {
    backups: PathBuf,
    habits: BTreeMap<usize, Habit>,
    /// When the current run began, and the length then of each file that it may append to.
    outset: (SystemTime, BTreeMap<PathBuf, u64>),
    /// What the last run did.
    to_undo: Roles,
    /// The files that cannot be compared: the updated ones, and those that could not be written.
    pub uncompared: BTreeSet<PathBuf>,
    /// Whether a run has been seen to write one, if only for a moment.
    pub are_written: bool,
}

impl RealFiles {
    pub fn new(backups: PathBuf) -> Self {
        let outset = (SystemTime::now(), BTreeMap::new());
        let (habits, to_undo, uncompared) = Default::default();
        Self { backups, habits, outset, to_undo, uncompared, are_written: false }
    }

    pub fn backups(&self) -> PathBuf {
        self.backups.clone()
    }

    /// Says whether the run that is about to start needs a journal.
    pub fn begin(&mut self, workload: usize) -> bool {
        let habit = self.habits.entry(workload).or_default();
        let appended = habit.roles.iter().filter(|(_, role)| **role == Role::Appended);
        let length = |(file, _): (&PathBuf, _)| Some((file.clone(), file.metadata().ok()?.len()));
        self.outset = (SystemTime::now(), appended.filter_map(length).collect());
        !habit.is_settled
    }

    /// Gives the results that the run left in real files.
    pub fn end(
        &mut self,
        workload: usize,
        journal: Option<&Journal>,
        is_typical: bool,
    ) -> Vec<(PathBuf, Change)> {
        let mut habit = self.habits.remove(&workload).unwrap_or_default();
        if let Some(journal) = journal {
            self.are_written |= !journal.notes().real.is_empty();
            let roles = self.take_in(journal, &habit.roles);
            let is_repeated = roles == habit.roles && !roles.keys().any(|it| may_be_dated(it));
            // A run that fails early has no files, which says nothing of the others.
            habit = Habit { is_settled: is_repeated && is_typical, roles };
        }
        self.to_undo = habit.roles.clone();
        let results = habit.roles.iter().filter_map(|(file, role)| self.result(file, *role));
        let results = results.collect();
        self.habits.insert(workload, habit);
        results
    }

    /// Undoes what a command that is no workload has done.
    pub fn undo_journal(&mut self, journal: &Journal) -> io::Result<()> {
        let uncompared = self.uncompared.clone();
        self.to_undo = self.take_in(journal, &Roles::new());
        self.uncompared = uncompared;
        self.undo()
    }

    /// Nothing is removed until all is put back, since a new file may have been made of an old one.
    pub fn undo(&mut self) -> io::Result<()> {
        let roles = std::mem::take(&mut self.to_undo);
        for (path, _) in roles.iter().filter(|(_, role)| **role == Role::Removed) {
            let backup = below(&self.backups, path);
            if backup.is_file() {
                remove(path)?;
            }
            copy_missing(&backup, path)?;
        }
        for (path, role) in roles.iter().rev() {
            match role {
                // One that holds another program's files by now stays.
                Role::New if is_folder(path) => drop(fs::remove_dir(path)),
                Role::New | Role::MovedIn => remove(path)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// The roles in a journal, without the scratch files that the run has removed itself.
    fn take_in(&mut self, journal: &Journal, earlier: &Roles) -> Roles {
        let notes = journal.notes();
        let mut roles = Roles::new();
        for (path, &(role, length)) in &notes.real {
            let role = match role {
                Role::New | Role::MovedIn if notes.has_moved_an_original => Role::Overwritten,
                // Only a run whose reads were followed could tell these apart.
                Role::Appended | Role::Overwritten => *earlier.get(path).unwrap_or(&role),
                role => role,
            };
            if role == Role::Removed || path.symlink_metadata().is_ok() {
                roles.insert(path.clone(), role);
                self.outset.1.insert(path.clone(), length);
            }
            if role == Role::MovedIn {
                let inner = WalkDir::new(path).min_depth(1).follow_root_links(false);
                roles.extend(inner.into_iter().flatten().map(|it| (it.into_path(), Role::New)));
            }
        }
        let updated = roles.iter().filter(|(path, role)| **role == Role::Updated && path.is_file());
        self.uncompared.extend(updated.map(|(path, _)| path).chain(&notes.refused).cloned());
        roles
    }

    fn result(&self, file: &Path, role: Role) -> Option<(PathBuf, Change)> {
        let (started, lengths) = &self.outset;
        let is_stale = || {
            file.metadata().and_then(|it| it.modified()).is_ok_and(|it| it + CLOCK_TICK < *started)
        };
        let change = match role {
            Role::Updated => return None,
            // Programs such as MPI share a folder, and whichever ends last removes it.
            Role::Removed if is_folder(&below(&self.backups, file)) => return None,
            Role::Removed if file.symlink_metadata().is_err() => Change::Removed,
            Role::Removed | Role::Overwritten if is_stale() => return None,
            _ if !file.is_file() => return None,
            Role::Appended => Change::Appended { from: lengths.get(file).copied().unwrap_or(0) },
            _ => Change::Written,
        };
        Some((file.into(), change))
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

/// Such a name may repeat for a minute or a day, and then change.
fn may_be_dated(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.iter().filter(|byte| byte.is_ascii_digit()).count() >= 4
}

/// Copies a file, a link or a whole folder, but for what is at `to` already.
pub(super) fn copy_missing(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    for entry in WalkDir::new(from).follow_root_links(false).into_iter().flatten() {
        let inner = entry.path().strip_prefix(from).unwrap_or(Path::new(""));
        let copy: PathBuf = to.components().chain(inner.components()).collect();
        match entry.metadata()? {
            _ if copy.symlink_metadata().is_ok() => {}
            kind if kind.is_dir() => {
                fs::create_dir(&copy)
                    .and_then(|()| fs::set_permissions(&copy, kind.permissions()))?;
            }
            kind if kind.is_symlink() => symlink(fs::read_link(entry.path())?, copy)?,
            kind if kind.is_file() => {
                // A file that cannot be read has no backup, which must not pass unnoticed.
                fs::File::open(entry.path())?;
                copy_file(entry.path(), &copy, &kind)?;
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use flagtune_toolchain::FileObserver;

    use super::*;

    #[test]
    fn a_removed_file_is_a_result_and_a_removed_folder_is_not() {
        let temporary = flagtune_testkit::folder(&[("shared/theirs", ""), ("input", "")]);
        let [shared, input, backups] =
            ["shared", "input", "backups"].map(|it| temporary.path().join(it));
        let mut files = RealFiles::new(backups.clone());
        let journal = Journal::new(None, backups, false);
        files.begin(0);
        for path in [&shared, &input] {
            journal.observe(path, Place::Temporary, Action::Remove);
            remove(path).unwrap();
        }
        assert_eq!(files.end(0, Some(&journal), true), [(input, Change::Removed)]);
    }
}
