//! The files that workloads use.
//!
//! What a run writes is a result, to be compared like its output. It is also state, to be undone, so
//! that every run starts from the same files and none can pass on the last one's work.

mod inputs;
mod journal;
mod real;
mod results;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flagtune_check::Stream;
use flagtune_toolchain::{Workspace, below};

pub(crate) use self::inputs::Inputs;
pub(super) use self::journal::Journal;
use self::real::RealFiles;
use self::snapshot::{Change, Snapshot};
use crate::config::Config;
use crate::error::Result;

/// The summary names no more of the files that are not compared.
const MOST_LISTED: usize = 8;

/// How closely a run's files are followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) enum Scrutiny {
    /// Only the folders in which earlier runs wrote are searched, however large the project is.
    #[default]
    Usual,
    /// Every private folder is searched.
    Thorough,
    /// Every file that the run opens is noted too, which slows it down.
    Exploring,
}

pub(super) struct RunFiles {
    workspace: Arc<Workspace>,
    /// The private files as each run must find them.
    start: Arc<Snapshot>,
    /// The folders in which runs have written.
    active: BTreeSet<PathBuf>,
    /// Whether a journal has added those in which a run tidies up after itself. That needs ptrace.
    knows_scratch_folders: bool,
    real: RealFiles,
    scrutiny: Scrutiny,
    /// The names of the files that were written and are not compared.
    pub uncompared: BTreeSet<String>,
}

impl RunFiles {
    pub fn new(workspace: Arc<Workspace>) -> Result<Self> {
        let start = Snapshot::empty(workspace.mirror(), workspace.folder("kept")?);
        Ok(Self {
            real: RealFiles::new(workspace.folder("backups")?),
            workspace,
            start: Arc::new(start),
            active: BTreeSet::new(),
            knows_scratch_folders: false,
            scrutiny: Scrutiny::Usual,
            uncompared: BTreeSet::new(),
        })
    }

    /// Whether runs are known to write nowhere but in their copy, so that two could not collide.
    pub fn stay_private(&self) -> bool {
        self.knows_scratch_folders && !self.real.are_written
    }

    /// Undoes the last run. The `images` are put in place by others, and are left alone.
    pub fn undo(&mut self, images: &[PathBuf]) -> io::Result<()> {
        self.real.undo()?;
        let changes = self.start.changes(&self.active, images);
        if !changes.is_empty() {
            Arc::make_mut(&mut self.start).restore(changes.keys())?;
        }
        Ok(())
    }

    /// Makes the private files, as they are now, those that every run starts from.
    pub fn accept_present_files(&mut self) {
        self.start = Arc::new(self.start.retaken());
    }

    /// Comes between [`undo`](Self::undo) and a run. Gives the journal that must observe the run,
    /// if it needs one.
    pub fn begin(&mut self, workload: usize, scrutiny: Scrutiny) -> Option<Arc<Journal>> {
        self.scrutiny = scrutiny;
        if scrutiny >= Scrutiny::Thorough {
            // Builds may have added files since the last look.
            self.accept_present_files();
        }
        let explores = scrutiny == Scrutiny::Exploring;
        let needs_journal = self.real.begin(workload) || explores;
        let start = explores.then(|| self.start.clone());
        needs_journal.then(|| Arc::new(Journal::new(start, self.real.backups(), explores)))
    }

    /// A journal for a command that is no workload, to give to [`undo_journal`](Self::undo_journal).
    pub fn new_journal(&self) -> Arc<Journal> {
        Arc::new(Journal::new(None, self.real.backups(), false))
    }

    /// Undoes what such a command has done in temporary folders.
    pub fn undo_journal(&mut self, journal: &Journal) -> io::Result<()> {
        self.real.undo_journal(journal)
    }

    /// Finds what the run changed, whether or not it succeeded. One that `has_failed` may have left
    /// files that it would otherwise have removed.
    pub fn end(
        &mut self,
        workload: usize,
        journal: Option<&Journal>,
        images: &[PathBuf],
        has_failed: bool,
    ) -> BTreeMap<PathBuf, Change> {
        if let Some(notes) = journal.map(Journal::notes) {
            self.knows_scratch_folders |= !notes.read.is_empty();
            let holder = |file: &PathBuf| {
                file.ancestors().skip(1).find(|it| self.start.has_folder(it)).map(Path::to_owned)
            };
            self.active.extend(notes.written.iter().filter_map(holder));
        }
        let mut changes = match self.scrutiny {
            Scrutiny::Usual if self.knows_scratch_folders || !has_failed => {
                self.start.changes(&self.active, images)
            }
            _ => self.start.changes(self.start.folders(), images),
        };
        let folders = changes.keys().filter_map(|path| path.parent());
        self.active.extend(folders.filter(|it| self.start.has_folder(it)).map(Into::into));
        changes.extend(self.real.end(workload, journal, self.scrutiny > Scrutiny::Usual));
        changes
    }

    /// The results among a run's `changes`, in the order of their names.
    pub fn read(
        &mut self,
        changes: &BTreeMap<PathBuf, Change>,
        images: &[PathBuf],
        config: &Config,
    ) -> io::Result<Vec<Stream>> {
        let named =
            changes.iter().map(|(file, change)| (self.name(file, config), (&**file, *change)));
        let (compared, uncompared) = results::sort(named.collect(), images, config);
        let real = self.real.uncompared.iter().map(|file| file.display().to_string());
        let room = MOST_LISTED.saturating_sub(self.uncompared.len());
        self.uncompared.extend(uncompared.into_iter().chain(real).take(room));
        results::read(compared)
    }

    /// What the user calls a file that this process finds at `file`.
    fn name(&self, file: &Path, config: &Config) -> String {
        let original = self.workspace.original_of(file).unwrap_or_else(|| file.into());
        original.strip_prefix(&config.root).unwrap_or(&original).display().to_string()
    }
}

impl Drop for RunFiles {
    /// A cache that was left in a temporary folder would mislead the next command's baseline.
    fn drop(&mut self) {
        let _ = self.real.undo();
    }
}
