//! Stops a process just before it would change a file of the user's.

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
    /// Among the user's own files, or the system's. It is only read.
    Original,
}

pub(super) struct WriteInspector {
    pub sandbox: Arc<Sandbox>,
    /// The real paths of the writes that were stopped.
    pub stopped: Arc<Mutex<Vec<PathBuf>>>,
    pub observer: Option<Arc<dyn FileObserver>>,
}

impl Inspector for WriteInspector {
    fn follows_reads(&self) -> bool {
        self.observer.as_ref().is_some_and(|observer| observer.follows_reads())
    }

    fn permits(&self, Access { path, action }: &Access) -> bool {
        let sandbox = &self.sandbox;
        let seen = match path.parent().zip(path.file_name()) {
            Some((folder, name)) if !action.follows_link() => sandbox.resolve(folder).join(name),
            _ => sandbox.resolve(path),
        };
        let (file, place) = match sandbox.destination(&seen) {
            Destination::Study => return true,
            Destination::Private(file) => (file, Place::Private),
            Destination::Real(file) => match sandbox.writable.reason(&file) {
                Some(Reason::Temporary) => (file, Place::Temporary),
                Some(Reason::Kernel | Reason::Cache | Reason::Named) => return true,
                None if *action == Action::Read => (file, Place::Original),
                None if !would_change(&file, *action) || self.is_dispensable(&file) => return true,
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
    /// Whether a write is only a tool's bookkeeping, which it does without if the fence refuses it.
    fn is_dispensable(&self, file: &Path) -> bool {
        let Sandbox { view, fence, writable, mirror, .. } = &*self.sandbox;
        let is_blocked = fence.is_some() && !writable.is_granted(file);
        let is_bytecode = file.iter().any(|part| part == "__pycache__");
        // Git refreshes its index whenever it can, even for `git describe`.
        let is_index = file.ends_with("index.lock");
        // Without a view, a path that starts with the home folder cannot be redirected.
        let is_stranded_cache = view.is_none() && is_tool_state(file) && !mirror.holds(file);
        is_bytecode || is_blocked && (is_index || is_stranded_cache)
    }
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
