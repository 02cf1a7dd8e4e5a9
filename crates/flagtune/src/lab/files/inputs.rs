//! The user's files that workloads read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flagtune_toolchain::{Place, Workspace, is_tool_state};

use super::Journal;

/// These hold the system's libraries and settings, which differ between the nodes of a cluster.
const SYSTEM_FOLDERS: [&str; 12] = [
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix",
    "/run",
    "/sbin",
    "/snap",
    "/usr",
    "/var/cache",
    "/var/lib",
];

/// A file's length, and when it was last changed.
type Stamp = Option<(u64, SystemTime)>;

/// Each input by its real path. It has a stamp if runs read it in place and not from a copy.
#[derive(Default)]
pub(crate) struct Inputs(BTreeMap<PathBuf, Option<Stamp>>);

impl Inputs {
    /// Adds what an explored run has read. `root` is the user's folder.
    pub(in crate::lab) fn add_read(
        &mut self,
        journal: &Journal,
        workspace: &Workspace,
        root: &Path,
    ) {
        for (file, place) in journal.read() {
            let original = workspace.original_of(&file).unwrap_or_else(|| file.clone());
            let is_systems = !original.starts_with(root)
                && (is_tool_state(&original)
                    || SYSTEM_FOLDERS.iter().any(|it| original.starts_with(it)));
            // Entries come and go in these folders for reasons that are no change of input.
            let is_busy_folder = root.starts_with(&original)
                || matches!(place, Place::Temporary | Place::Writable) && original.is_dir();
            match place {
                _ if is_systems || is_busy_folder => {}
                Place::Private if is_as_copied(&file, &original) => {
                    self.0.insert(original, None);
                }
                Place::Private => {}
                Place::Temporary | Place::Writable | Place::Original => self.add_in_place(original),
            }
        }
    }

    pub(in crate::lab) fn add_in_place(&mut self, file: PathBuf) {
        let stamp = file.is_file().then(|| stamp(&file));
        self.0.insert(file, stamp);
    }

    /// Files, and folders that were listed.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    /// One that is read in place, and has been edited since the baseline first read it.
    pub(in crate::lab) fn edited(&self) -> Option<&Path> {
        let is_edited =
            |(file, then): &(&PathBuf, &Option<Stamp>)| then.is_some_and(|it| it != stamp(file));
        self.0.iter().find(is_edited).map(|(file, _)| &**file)
    }
}

/// Whether the build has left a copy alone. A copy gets its original's time.
fn is_as_copied(copy: &Path, original: &Path) -> bool {
    if copy.is_dir() {
        let count = |folder: &Path| folder.read_dir().ok().map(Iterator::count);
        return count(copy) == count(original);
    }
    stamp(copy) == stamp(original)
}

fn stamp(file: &Path) -> Stamp {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
