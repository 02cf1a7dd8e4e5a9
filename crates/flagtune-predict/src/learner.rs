//! The ways to learn a policy.

use std::fmt;
use std::str::FromStr;

use flagtune_learn::Pca;
use flagtune_learn::neat::Network;
use serde::{Deserialize, Serialize};

use crate::features::Inputs;
use crate::forest::Forest;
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
    /// What did best on the most similar training function.
    Nearest,
    /// A network evolved by NEAT.
    Neat,
    /// What did best on the training functions that a forest finds alike.
    Forest,
}

impl Learner {
    pub(crate) const ALL: [Self; 4] = [Self::Fixed, Self::Nearest, Self::Neat, Self::Forest];
}

impl fmt::Display for Learner {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Fixed => "fixed",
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
        found.ok_or("expected forest, neat, nearest or fixed")
    }
}

/// The examples that have one kind of inputs, as numbers.
pub(crate) struct Table {
    /// By fork, then by example.
    pub rows: Vec<Vec<Vec<f64>>>,
    /// By example, then by state.
    pub gains: Vec<Vec<f64>>,
}

impl Table {
    pub fn new<'a>(
        tree: &Tree,
        examples: impl IntoIterator<Item = &'a Example>,
        inputs: Inputs,
    ) -> Self {
        let mut table = Self { rows: vec![Vec::new(); tree.forks().len()], gains: Vec::new() };
        for example in examples {
            let row = |statics: &Vec<f64>| inputs.row(statics, example.dynamic.as_ref());
            if let Some(rows) = example.statics.iter().map(row).collect::<Option<Vec<_>>>() {
                table.rows.iter_mut().zip(rows).for_each(|(at_fork, row)| at_fork.push(row));
                table.gains.push(example.gains());
            }
        }
        table
    }
}

/// What a learner keeps, besides the examples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Fitted {
    Fixed,
    Nearest(Pca),
    Neat(Pca, Network),
    Forest(Forest),
}

impl Fitted {
    /// `None` if the table is too poor for this learner.
    pub fn new(learner: Learner, tree: &Tree, table: &Table, seed: u64) -> Option<Self> {
        let pca = || Pca::fit(&table.rows.concat(), KEPT_VARIANCE);
        Some(match learner {
            _ if table.gains.is_empty() => return None,
            Learner::Fixed => Self::Fixed,
            Learner::Nearest => Self::Nearest(pca()?),
            Learner::Neat => {
                let pca = pca()?;
                let network = network::fit(tree, table, &pca, seed);
                Self::Neat(pca, network)
            }
            Learner::Forest => Self::Forest(Forest::fit(table, seed)),
        })
    }

    /// Whether one that was read from a file takes rows of this width, and scores this tree.
    pub fn fits(&self, width: usize, tree: &Tree) -> bool {
        match self {
            Self::Fixed | Self::Forest(_) => true,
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
