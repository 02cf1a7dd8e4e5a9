//! Where a run's CPU time went.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Counts of samples, taken at a steady rate of user-space CPU time, by file and offset. Paths are
/// as the process saw them, with links resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    total: u64,
    files: BTreeMap<PathBuf, BTreeMap<u64, u64>>,
}

impl Samples {
    /// All samples, including those in code that belongs to no file.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Each sampled offset in the file and its count, by offset.
    pub fn in_file<'a>(&'a self, path: &Path) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        self.files.get(path).into_iter().flatten().map(|(&offset, &count)| (offset, count))
    }

    /// The files that have samples.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// Counts a sample, at an offset in a file if that is known.
    pub(super) fn add(&mut self, place: Option<(&Path, u64)>) {
        self.total += 1;
        if let Some((file, offset)) = place {
            *self.files.entry(file.to_owned()).or_default().entry(offset).or_default() += 1;
        }
    }
}
