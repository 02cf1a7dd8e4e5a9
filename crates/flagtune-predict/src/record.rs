//! What is measured of one program for training.

use std::collections::{BTreeMap, BTreeSet};

use flagtune_toolchain::Family;
use serde::{Deserialize, Serialize};

use crate::features::{Dynamic, rounded};
use crate::file::{self, FileError};
use crate::statics::static_names;
use crate::tree::{State, Tree};

/// A state that does not build, or changes the output, counts as this speedup.
const FAILURE: f64 = 0.5;

/// One program's hot functions, measured at every state of a tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The program's name in its corpus.
    pub program: String,
    /// The compiler's family.
    pub family: Family,
    /// Its version.
    pub compiler: String,
    /// The processor.
    pub cpu: String,
    /// A digest of each of the program's files and options, by name, to notice a change by.
    pub provenance: BTreeMap<String, String>,
    /// The states.
    pub tree: Tree,
    /// The hot functions.
    pub examples: Vec<Example>,
}

/// One hot function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// Its name.
    pub function: String,
    /// Its static features at each of the tree's forks.
    pub statics: Vec<Vec<f64>>,
    /// Its dynamic features at the origin, where they could be had.
    pub dynamic: Option<Dynamic>,
    /// Its speedup over the origin at each state; `None` where the program was rejected.
    pub speedups: Vec<Option<f64>>,
}

impl Record {
    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: &str) -> Result<Self, FileError> {
        file::read(text, |record: &Self| fit_together(&record.tree, &record.examples))
    }

    /// The text of its file.
    pub fn to_json(&self) -> String {
        let mut record = self.clone();
        let speedups = record.examples.iter_mut().flat_map(|example| &mut example.speedups);
        speedups.flatten().for_each(|speedup| *speedup = rounded(*speedup).max(1e-3));
        file::write(&record)
    }

    /// Whether it has every state of `tree`.
    pub fn covers(&self, tree: &Tree) -> bool {
        tree.states().all(|state| self.tree.find(tree, state).is_some())
    }

    /// The part of `tree` that is still to be measured; `None` if features are missing too, or if
    /// two functions have one name, which is all that new measurements could be matched by.
    pub fn lacks_of(&self, tree: &Tree) -> Option<Tree> {
        self.forks_of(tree)?;
        let names: BTreeSet<_> = self.examples.iter().map(|it| &it.function).collect();
        let is_new = |state| self.tree.find(tree, state).is_none();
        (names.len() == self.examples.len()).then(|| tree.part(is_new))
    }

    /// This record on `tree`, with what it [lacks](Self::lacks_of) from `rest`. A function that
    /// `rest` does not have is left out.
    pub fn completed_by(&self, rest: &Self, tree: &Tree) -> Option<Self> {
        let forks = self.forks_of(tree)?;
        let completed = self.examples.iter().filter_map(|own| {
            let more = rest.examples.iter().find(|it| it.function == own.function)?;
            let speedup = |state| match self.tree.find(tree, state) {
                Some(known) => Some(own.speedups[known]),
                None => Some(more.speedups[rest.tree.find(tree, state)?]),
            };
            Some(own.with(&forks, tree.states().map(speedup).collect::<Option<_>>()?))
        });
        Some(Self { tree: tree.clone(), examples: completed.collect(), ..self.clone() })
    }

    /// Its examples, with the states of a tree that it covers.
    pub(crate) fn examples_on(&self, tree: &Tree) -> Option<Vec<Example>> {
        let own: Vec<State> =
            tree.states().map(|state| self.tree.find(tree, state)).collect::<Option<_>>()?;
        let forks = self.forks_of(tree)?;
        let speedups =
            |example: &Example| own.iter().map(|&state| example.speedups[state]).collect();
        Some(self.examples.iter().map(|example| example.with(&forks, speedups(example))).collect())
    }

    /// The place of each of `tree`'s forks among its own, if it has them all.
    fn forks_of(&self, tree: &Tree) -> Option<Vec<usize>> {
        let own = self.tree.forks();
        let place = |fork| own.binary_search(&self.tree.find(tree, fork)?).ok();
        tree.forks().into_iter().map(place).collect()
    }
}

impl Example {
    fn with(&self, forks: &[usize], speedups: Vec<Option<f64>>) -> Self {
        let statics = forks.iter().map(|&fork| self.statics[fork].clone()).collect();
        Self { statics, speedups, ..self.clone() }
    }

    /// The logarithm of its speedup at each state.
    pub(crate) fn gains(&self) -> Vec<f64> {
        self.speedups.iter().map(|speedup| speedup.unwrap_or(FAILURE).ln()).collect()
    }
}

/// Whether examples that were read from a file can be used with the tree that came with them.
pub(crate) fn fit_together(tree: &Tree, examples: &[Example]) -> bool {
    if !tree.is_sound() {
        return false;
    }
    let (forks, features) = (tree.forks().len(), static_names().len());
    let are_counts = |row: &Vec<f64>| row.len() == features && row.iter().all(|&it| it >= 0.0);
    examples.iter().all(|Example { statics, dynamic, speedups, .. }| {
        statics.len() == forks
            && statics.iter().all(are_counts)
            && dynamic.iter().all(Dynamic::is_sound)
            && speedups.len() == tree.states().len()
            && speedups.iter().flatten().all(|&speedup| speedup > 0.0)
    })
}
