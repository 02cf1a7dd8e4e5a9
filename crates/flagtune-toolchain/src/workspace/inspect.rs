//! Stops a process just before it would change a file of the user's.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use flagtune_measure::{Access, Action, Inspector};
use rustix::fs::access;
use rustix::process::geteuid;

use super::sandbox::{Destination, Sandbox};
use super::writable::{Reason, is_tool_state};

/// Hears of the files that a process uses, just before it does.
pub trait FileObserver: Send + Sync {
    /// Whether it wants to hear of reads too.
    fn follows_reads(&self) -> bool;

    /// Whether the files that the process writes are its results, as a workload's are.
    fn expects_results(&self) -> bool {
        true
    }

    /// `file` is where this process finds it.
    fn observe(&self, file: &Path, place: Place, action: Action);
}

/// Where a file is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// Among the private copies.
    Private,
    /// In a temporary folder.
    Temporary,
    /// In a place that the user has made writable.
    Writable,
    /// Among the user's own files, or the system's. The fence refuses a write there.
    Original,
}

pub(super) struct WriteInspector {
    pub sandbox: Arc<Sandbox>,
    /// The real paths of the writes that were stopped.
    pub stopped: Arc<Mutex<Vec<PathBuf>>>,
    /// The programs whose files could not be followed, as processes see them.
    pub unfollowed: Arc<Mutex<BTreeSet<PathBuf>>>,
    pub observer: Option<Arc<dyn FileObserver>>,
}

impl Inspector for WriteInspector {
    fn follows_reads(&self) -> bool {
        self.observer.as_ref().is_some_and(|observer| observer.follows_reads())
    }

    fn permits_unfollowed(&self, program: &Path) -> bool {
        self.unfollowed.lock().unwrap_or_else(PoisonError::into_inner).insert(program.into());
        !self.sandbox.is_open
    }

    fn permits(&self, Access { path, action }: &Access) -> bool {
        let sandbox = &self.sandbox;
        let seen = match path.parent().zip(path.file_name()) {
            Some((folder, name)) if !action.follows_link() => sandbox.resolve(folder).join(name),
            _ => sandbox.resolve(path),
        };
        let is_from_a_copy = matches!(sandbox.destination(path), Destination::Private(_));
        let (file, place) = match sandbox.destination(&seen) {
            Destination::Study => return true,
            Destination::Private(file) => (file, Place::Private),
            Destination::Real(file) => match self.reason(&file, is_from_a_copy) {
                Some(Reason::Kernel | Reason::Cache) => return true,
                Some(Reason::Temporary) => (file, Place::Temporary),
                Some(Reason::Named) => (file, Place::Writable),
                None if *action == Action::Read => (file, Place::Original),
                None if !would_change(&file, *action) || is_bytecode(&file) => return true,
                None if !is_from_a_copy && self.is_dispensable(&file) => (file, Place::Original),
                None => {
                    self.stopped.lock().unwrap_or_else(PoisonError::into_inner).push(file);
                    return false;
                }
            },
        };
        self.observer.iter().for_each(|observer| observer.observe(&file, place, *action));
        true
    }
}

impl WriteInspector {
    /// A folder that a path reaches from the project, as `../bin` does, is the user's wherever it is.
    fn reason(&self, file: &Path, is_from_a_copy: bool) -> Option<Reason> {
        let writable = &self.sandbox.writable;
        let is_in_a_subfolder = || {
            let folder = file.ancestors().skip(1).find(|it| it.is_dir());
            writable.granted().all(|granted| Some(granted) != folder)
        };
        let is_users =
            |it: &Reason| *it == Reason::Temporary && is_from_a_copy && is_in_a_subfolder();
        writable.reason(file).filter(|reason| !is_users(reason))
    }

    /// Without a view, an absolute path cannot be redirected. Such a write is left to the fence if it
    /// is only a tool's bookkeeping, which the tool can do without.
    fn is_dispensable(&self, file: &Path) -> bool {
        let Sandbox { view, fence, writable, mirror, .. } = &*self.sandbox;
        let is_blocked = fence.is_some() && !writable.is_granted(file);
        // Git refreshes its index whenever it can, even for `git describe`.
        let is_index = file.ends_with("index.lock");
        // A workload's hidden files may be its results, unless they are in the usual cache.
        let is_cache = self.observer.as_ref().is_none_or(|it| !it.expects_results())
            || file.iter().any(|it| it == ".cache" || it == ".ssh");
        let is_state = is_tool_state(file) && is_cache && !mirror.holds(file);
        view.is_none() && is_blocked && (is_index || is_state)
    }
}

fn is_bytecode(file: &Path) -> bool {
    file.iter().any(|part| part == "__pycache__")
}

/// Many calls are bound to fail, such as those of `mkdir -p` for the folders that exist.
fn would_change(file: &Path, action: Action) -> bool {
    let can_write = |path: &Path| access(path, rustix::fs::Access::WRITE_OK).is_ok();
    let is_in_writable_folder = || file.parent().is_some_and(can_write);
    match (file.symlink_metadata().ok(), action) {
        (Some(kind), Action::Write { .. }) => (kind.is_file() || kind.is_dir()) && can_write(file),
        (Some(kind), Action::Alter { .. }) => kind.uid() == geteuid().as_raw() || can_write(file),
        (Some(_), Action::Remove | Action::Replace)
        | (None, Action::Write { creates: true, .. } | Action::Create | Action::Replace) => {
            is_in_writable_folder()
        }
        _ => false,
    }
}
