//! The ways to learn a policy.

use std::fmt;
use std::str::FromStr;

use flagtune_learn::Pca;
use flagtune_learn::neat::Network;
use serde::{Deserialize, Serialize};

use crate::features::{Inputs, rounded};
use crate::forest::Forest;
use crate::judge::Judge;
use crate::network;
use crate::record::Example;
use crate::tree::Tree;

/// The share of the features' variance that the principal components keep.
const KEPT_VARIANCE: f64 = 0.9;

/// A way to learn a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Learner {
    /// The one recipe that did best on average, whatever the function.
    Fixed,
    /// The best recipe on average, unless the function's code looks clearly faster with a rival.
    Judge,
    /// What did best on the most similar training function.
    Nearest,
    /// A network evolved by NEAT.
    Neat,
    /// What did best on the training functions that a forest finds alike.
    Forest,
}

impl Learner {
    pub(crate) const ALL: [Self; 5] =
        [Self::Fixed, Self::Judge, Self::Nearest, Self::Neat, Self::Forest];

    pub(crate) fn can_use(self, inputs: Inputs) -> bool {
        inputs == Inputs::Static || !matches!(self, Self::Fixed | Self::Judge)
    }
}

impl fmt::Display for Learner {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Fixed => "fixed",
            Self::Judge => "judge",
            Self::Nearest => "nearest",
            Self::Neat => "neat",
            Self::Forest => "forest",
        })
    }
}

impl FromStr for Learner {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|learner| learner.to_string() == text);
        found.ok_or("expected judge, forest, neat, nearest or fixed")
    }
}

/// The examples that have one kind of inputs.
pub(crate) struct Table<'a> {
    pub examples: Vec<&'a Example>,
    /// By example, then by state.
    pub gains: Vec<Vec<f64>>,
    pub inputs: Inputs,
}

/// Examples as a learner takes them: by fork, then by example.
pub(crate) type Rows = Vec<Vec<Vec<f64>>>;

impl<'a> Table<'a> {
    pub fn new(examples: impl IntoIterator<Item = &'a Example>, inputs: Inputs) -> Self {
        let examples: Vec<_> =
            examples.into_iter().filter(|it| inputs.are_met_by(it.dynamic.as_ref())).collect();
        Self { gains: examples.iter().map(|it| it.gains()).collect(), examples, inputs }
    }

    pub fn rows(&self, tree: &Tree) -> Rows {
        (0..tree.forks().len()).map(|fork| self.rows_at(fork).collect()).collect()
    }

    /// `fork` counts among the tree's forks.
    pub fn rows_at(&self, fork: usize) -> impl Iterator<Item = Vec<f64>> {
        let row = move |it: &&Example| self.inputs.row(&it.statics[fork], it.dynamic.as_ref());
        self.examples.iter().filter_map(row)
    }
}

/// What a learner keeps, besides the examples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Fitted {
    Fixed,
    Judge(Judge),
    Nearest(Pca),
    Neat(Pca, Network),
    Forest(Forest),
}

impl Fitted {
    /// `None` if the table is too poor for this learner.
    pub fn new(learner: Learner, tree: &Tree, table: &Table, seed: u64) -> Option<Self> {
        let pca = || {
            Pca::fit(&table.rows(tree).concat(), KEPT_VARIANCE)
                .map(|it| it.with_rounded_axes(rounded))
        };
        Some(match learner {
            _ if table.gains.is_empty() => return None,
            Learner::Fixed => Self::Fixed,
            Learner::Judge => Self::Judge(Judge::fit(tree, table)?),
            Learner::Nearest => Self::Nearest(pca()?),
            Learner::Neat => {
                let pca = pca()?;
                let network = network::fit(tree, table, &pca, seed);
                Self::Neat(pca, network)
            }
            Learner::Forest => Self::Forest(Forest::fit(&table.rows(tree), &table.gains, seed)),
        })
    }

    /// Whether one that was read from a file takes rows of this width, and scores this tree.
    pub fn fits(&self, width: usize, tree: &Tree) -> bool {
        match self {
            Self::Fixed | Self::Forest(_) => true,
            Self::Judge(judge) => judge.fits(tree),
            Self::Nearest(pca) => pca.features() == width,
            Self::Neat(pca, network) => {
                pca.features() == width
                    && network.inputs() == pca.components() + tree.forks().len()
                    && network.outputs() == tree.actions().len()
            }
        }
    }
}

/// A row's principal components, each with a variance of 1.
pub(crate) fn whitened(pca: &Pca, row: &[f64]) -> Vec<f64> {
    let scores = pca.project(row).into_iter().zip(pca.variances());
    scores.map(|(score, variance)| score / variance.sqrt()).collect()
}
