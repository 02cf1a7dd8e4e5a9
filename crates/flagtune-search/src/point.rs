//! One configuration of a space.

use std::cmp::Ordering;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A dimension's index and a value for it.
pub type Setting = (usize, f64);

/// A configuration, held as its differences from the baseline. The default point is the baseline.
///
/// Points are made by [`Space::with`](crate::Space::with), which gives every configuration
/// exactly one form. Clones share their memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Point {
    settings: Arc<[Setting]>,
}

impl Point {
    /// `settings` are sorted by dimension and hold no default value.
    pub(crate) fn from_canonical(settings: Vec<Setting>) -> Self {
        Self { settings: settings.into() }
    }

    /// The dimensions that are not at their defaults, in order, with their values.
    pub fn settings(&self) -> &[Setting] {
        &self.settings
    }

    /// Stands for the point where keeping thousands of whole points would take too much memory.
    pub(crate) fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }

    fn bits(&self) -> impl Iterator<Item = (usize, u64)> {
        self.settings.iter().map(|&(dimension, value)| (dimension, value.to_bits()))
    }
}

/// The value that sorted `settings` give to `dimension`, if they name it.
pub(crate) fn lookup(settings: &[Setting], dimension: usize) -> Option<f64> {
    let found = settings.binary_search_by_key(&dimension, |setting| setting.0);
    found.ok().map(|index| settings[index].1)
}

impl PartialEq for Point {
    fn eq(&self, other: &Self) -> bool {
        self.bits().eq(other.bits())
    }
}

impl Eq for Point {}

impl PartialOrd for Point {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Point {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bits().cmp(other.bits())
    }
}

impl Hash for Point {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.settings.len());
        self.bits().for_each(|bits| bits.hash(state));
    }
}
