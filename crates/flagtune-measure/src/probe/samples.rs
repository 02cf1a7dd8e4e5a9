//! Where a run's CPU time went.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::stack::{Place, Stack};

/// When there are this many stacks, every other one is dropped.
const MOST_STACKS: usize = 4096;

/// Counts of samples, taken at a steady rate of user-space CPU time or of a counter, by file and
/// offset. Paths are as the process saw them, with links resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    total: u64,
    /// The CPU time between samples.
    period: Duration,
    files: BTreeMap<PathBuf, BTreeMap<u64, u64>>,
    stacks: Vec<Stack>,
    /// How many times the stacks have been thinned.
    halvings: u32,
}

impl Samples {
    pub(super) fn every(period: Duration) -> Self {
        Self { period, ..Self::default() }
    }

    /// The CPU time that they stand for.
    pub fn time(&self) -> Duration {
        self.period.mul_f64(self.total as f64)
    }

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

    /// The stacks of evenly spaced samples, if they were asked for.
    pub fn stacks(&self) -> &[Stack] {
        &self.stacks
    }

    /// Adds samples that were taken at the same rate.
    pub(crate) fn merge(&mut self, mut other: Self) {
        while self.halvings != other.halvings {
            if self.halvings < other.halvings { self.thin() } else { other.thin() }
        }
        self.total += other.total;
        self.stacks.append(&mut other.stacks);
        for (file, counts) in other.files {
            let own = self.files.entry(file).or_default();
            counts.into_iter().for_each(|(offset, count)| *own.entry(offset).or_default() += count);
        }
    }

    /// Drops every other stack.
    fn thin(&mut self) {
        self.stacks = self.stacks.drain(..).step_by(2).collect();
        self.halvings += 1;
    }

    /// Counts a sample, at a place if that is known. `stack` is called only if its result is kept.
    pub(super) fn add(&mut self, place: Option<Place>, stack: impl FnOnce(Place) -> Option<Stack>) {
        self.total += 1;
        let Some(place) = place else { return };
        *self
            .files
            .entry(place.file.to_path_buf())
            .or_default()
            .entry(place.offset)
            .or_default() += 1;
        if self.total.trailing_zeros() >= self.halvings {
            self.stacks.extend(stack(place));
        }
        if self.stacks.len() == MOST_STACKS {
            self.thin();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_a_bounded_number_of_stacks_from_all_of_its_length() {
        let mut samples = Samples::default();
        for offset in 0..50_000 {
            let stack = |place| Some(Stack { place, frame: 0, link: None, words: Vec::new() });
            samples.add(Some(Place { file: Path::new("/a").into(), offset }), stack);
        }
        let (all, late) = (samples.stacks().len(), |it: &&Stack| it.place.offset >= 25_000);
        assert!((MOST_STACKS / 2..MOST_STACKS).contains(&all));
        assert!(samples.stacks().iter().filter(late).count().abs_diff(all / 2) < 4);
    }
}
