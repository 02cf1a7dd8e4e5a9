//! The files that the cached objects were compiled from.
//!
//! Objects are keyed by command alone, which keeps a lookup free of I/O. That is sound because
//! every file that any of them read is listed here with its digest, before the object is stored,
//! and the cache is emptied when one differs. A header that only `-march=native` includes is thus
//! covered too.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::store::{Digest, digest_of};
use super::{BuildError, Doing};
use crate::Workspace;
use crate::workspace::wipe;

/// Headers here belong to the compiler or the system, not to the user.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/include", "/usr/lib", "/usr/lib64"];

/// The extension of the file whose presence vouches for a ledger.
const SEAL: &str = "sealed";

/// A line of the ledger: a path as processes see it, its digest, and whether the baseline read it.
type Line = (OsString, String, bool);

#[derive(Default)]
struct State {
    /// Whether the baseline read each file.
    files: BTreeMap<PathBuf, bool>,
    /// Paths as compilers spelled them, to resolve each only once.
    spellings: HashSet<(PathBuf, bool)>,
}

pub(super) struct Ledger {
    workspace: Arc<Workspace>,
    path: PathBuf,
    state: Mutex<State>,
}

impl Ledger {
    /// Opens the ledger in `cache`, which is emptied unless it is for this graph and these files.
    pub fn open(
        workspace: Arc<Workspace>,
        cache: &Path,
        graph: Digest,
    ) -> Result<Self, BuildError> {
        let path = cache.join(format!("{graph}.ledger"));
        let files = match still_true(&workspace, &path) {
            Some(files) => files,
            None => {
                wipe(cache).and_then(|()| fs::create_dir_all(cache)).doing("empty", cache)?;
                File::create(&path).doing("create", &path)?;
                BTreeMap::new()
            }
        };
        Ok(Self { workspace, path, state: Mutex::new(State { files, ..State::default() }) })
    }

    /// Notes files that a step read, by absolute paths as it saw them.
    pub fn note(
        &self,
        files: impl IntoIterator<Item = PathBuf>,
        by_baseline: bool,
    ) -> Result<(), BuildError> {
        let mut state = self.lock();
        for spelling in files {
            if !state.spellings.insert((spelling.clone(), by_baseline)) {
                continue;
            }
            let file = self.workspace.resolve(&spelling);
            let is_system = SYSTEM_FOLDERS.iter().any(|folder| file.starts_with(folder))
                && self.workspace.relative(&file).is_none();
            if !is_system && state.files.get(&file).is_none_or(|read| by_baseline && !read) {
                let line = (file.clone().into(), contents(&self.workspace, &file), by_baseline);
                self.append(&line).doing("write", &self.path)?;
                state.files.insert(file, by_baseline);
            }
        }
        Ok(())
    }

    /// Says that all of the baseline's files are noted. Until then a later run trusts nothing.
    pub fn seal(&self) -> Result<(), BuildError> {
        let seal = self.path.with_extension(SEAL);
        fs::write(&seal, "").doing("write", &seal)
    }

    pub fn read_by_baseline(&self) -> Vec<PathBuf> {
        let state = self.lock();
        let read = state.files.iter().filter(|(_, by_baseline)| **by_baseline);
        read.map(|(file, _)| file.clone()).collect()
    }

    fn append(&self, line: &Line) -> std::io::Result<()> {
        let text = serde_json::to_string(line)? + "\n";
        File::options().append(true).open(&self.path)?.write_all(text.as_bytes())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The files in a ledger, if it is whole and none of them has changed.
fn still_true(workspace: &Workspace, ledger: &Path) -> Option<BTreeMap<PathBuf, bool>> {
    let check = |line: &str| {
        let (file, digest, by_baseline): Line = serde_json::from_str(line).ok()?;
        (contents(workspace, file.as_ref()) == digest).then(|| (file.into(), by_baseline))
    };
    ledger.with_extension(SEAL).metadata().ok()?;
    fs::read_to_string(ledger).ok()?.lines().map(check).collect()
}

/// The digest of what processes read at a path; empty if there is nothing.
fn contents(workspace: &Workspace, seen: &Path) -> String {
    digest_of(&workspace.readable(seen)).map(|digest| digest.to_string()).unwrap_or_default()
}
