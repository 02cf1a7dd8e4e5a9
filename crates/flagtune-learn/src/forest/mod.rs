//! A regression forest, and the Shapley values of its predictions.

mod bins;
mod explain;
mod grow;
mod quadrature;
mod shap;

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::vector::{Scale, dot};
use crate::{Data, Prediction, Row};

/// Full-depth regression trees, each grown on a bootstrap sample by the largest fall in variance.
#[derive(Clone, Debug)]
pub struct Forest {
    defaults: Vec<f64>,
    trees: Vec<Vec<Node>>,
}

/// A node of a tree. The root comes first.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// The mean target of the training rows that reach it.
    pub value: f64,
    /// How many those are, counting repeats in the bootstrap sample.
    pub cover: f64,
    /// None for a leaf.
    pub split: Option<Split>,
}

/// Asks whether a column lies in a closed interval: one category, or one side of a threshold.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    /// The column.
    pub column: usize,
    /// Where the interval starts.
    pub low: f64,
    /// Where it ends.
    pub high: f64,
    /// The node for values outside it. That for values inside is the next.
    pub outside: usize,
}

impl Split {
    fn contains(&self, value: f64) -> bool {
        (self.low <= value) & (value <= self.high)
    }

    /// The index of the node that a value goes on to.
    pub fn child(&self, value: f64) -> usize {
        self.outside + usize::from(self.contains(value))
    }
}

/// Rows that go down a tree together, so that their loads overlap.
const ABREAST: usize = 8;

impl Forest {
    /// Grows a forest. None without rows or trees.
    pub fn fit(data: &Data, trees: usize, seed: u64) -> Option<Forest> {
        if data.is_empty() || trees == 0 {
            return None;
        }
        let bins = bins::Bins::new(data);
        let mut grower = grow::Grower::new(&bins, data.targets());
        let mut rng = StdRng::seed_from_u64(seed);
        Some(Forest {
            defaults: data.columns().iter().map(|column| column.default_value()).collect(),
            trees: (0..trees).map(|_| grower.grow(&mut rng)).collect(),
        })
    }

    /// The nodes of each tree.
    pub fn trees(&self) -> &[Vec<Node>] {
        &self.trees
    }

    /// The mean of the trees' predictions, and the deviation between them.
    pub fn predict(&self, row: &Row) -> Prediction {
        self.predict_all([row])[0]
    }

    /// Like [`predict`](Self::predict), and faster for many rows.
    pub fn predict_all<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) -> Vec<Prediction> {
        let rows: Vec<_> = rows.into_iter().collect();
        let mut values: Vec<_> = self.defaults.iter().map(|&value| [value; ABREAST]).collect();
        let mut votes = vec![vec![0.0; self.trees.len()]; ABREAST];
        let mut predictions = Vec::with_capacity(rows.len());
        for group in rows.chunks(ABREAST) {
            for (lane, row) in group.iter().enumerate() {
                row.iter().for_each(|&(column, value)| values[column][lane] = value);
            }
            for (index, tree) in self.trees.iter().enumerate() {
                for (votes, leaf) in votes.iter_mut().zip(leaves(tree, &values)) {
                    votes[index] = tree[leaf].value;
                }
            }
            predictions.extend(votes[..group.len()].iter().map(|votes| summarise(votes)));
            for &(column, _) in group.iter().copied().flatten() {
                values[column] = [self.defaults[column]; ABREAST];
            }
        }
        predictions
    }

    /// The share of the variance in held-out targets that it explains. None if they do not vary.
    pub fn r_squared(&self, validation: &Data) -> Option<f64> {
        let scale = Scale::of(validation.targets());
        let predictions = self.predict_all(validation.rows().iter().map(Vec::as_slice));
        let predicted = scale.apply(&predictions.iter().map(|it| it.mean).collect::<Vec<_>>());
        let measured = scale.apply(validation.targets());
        let residual: f64 = measured.iter().zip(predicted).map(|(a, b)| (a - b).powi(2)).sum();
        let total = dot(&measured, &measured);
        (total > 0.0).then(|| 1.0 - residual / total)
    }
}

fn leaves(tree: &[Node], values: &[[f64; ABREAST]]) -> [usize; ABREAST] {
    let mut nodes = [0; ABREAST];
    let mut moved = true;
    while std::mem::take(&mut moved) {
        for (lane, node) in nodes.iter_mut().enumerate() {
            if let Some(split) = &tree[*node].split {
                *node = split.child(values[split.column][lane]);
                moved = true;
            }
        }
    }
    nodes
}

fn summarise(votes: &[f64]) -> Prediction {
    let Scale { centre, deviation } = Scale::of(votes);
    let agree = votes.iter().all(|&vote| vote == centre);
    Prediction { mean: centre, deviation: if agree { 0.0 } else { deviation } }
}
