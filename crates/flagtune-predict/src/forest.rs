//! A forest that says which training functions respond to options as a new one is likely to.
//!
//! Unlike [`flagtune_learn::Forest`], a split is judged on the gains at all states at once, and a
//! leaf holds no value: it weighs the functions that fall in it (Meinshausen, 2006). One small
//! forest then serves every state, and can also say which few states complement each other.
//! Thresholds are drawn at random, as in Geurts's extremely randomised trees.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::features::rounded;
use crate::learner::Table;

const TREES: usize = 100;

/// The random splits that each node chooses from.
const CANDIDATES: usize = 24;

/// With fewer functions than this, a leaf's gains are mostly noise.
const SMALLEST_LEAF: usize = 4;

const DEEPEST: usize = 12;

/// One function that became four times faster must not decide every split.
const LARGEST_GAIN: f64 = 0.4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Forest(Vec<Node>);

/// `None` for a leaf.
type Node = Option<Box<Split>>;

/// A column and a threshold, with the node for values below it and the node for the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Split(usize, f64, Node, Node);

impl Forest {
    pub fn fit(table: &Table, seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let clip = |gain: &f64| gain.clamp(-LARGEST_GAIN, LARGEST_GAIN);
        let gains: Vec<Vec<f64>> =
            table.gains.iter().map(|gains| gains.iter().map(clip).collect()).collect();
        // The forks take turns, since a tree is asked at all of them.
        let trees = table.rows.iter().cycle().take(TREES).map(|rows| {
            Grower { rows, gains: &gains, random: &mut random }.grow((0..rows.len()).collect(), 0)
        });
        Self(trees.collect())
    }

    /// How much each of `rows` is like `query`. The weights sum to 1.
    pub fn weights(&self, rows: &[Vec<f64>], query: &[f64]) -> Vec<f64> {
        let mut weights = vec![0.0; rows.len()];
        for mut node in &self.0 {
            let mut alike: Vec<usize> = (0..rows.len()).collect();
            while let Some(Split(column, threshold, below, rest)) = node.as_deref() {
                let is_below = |row: &[f64]| row.get(*column).is_some_and(|it| it < threshold);
                let side = is_below(query);
                let same = alike.iter().filter(|&&index| is_below(&rows[index]) == side);
                let same: Vec<usize> = same.copied().collect();
                if same.len() < SMALLEST_LEAF {
                    break;
                }
                (alike, node) = (same, if side { below } else { rest });
            }
            let each = 1.0 / (alike.len() * self.0.len()) as f64;
            alike.into_iter().for_each(|index| weights[index] += each);
        }
        weights
    }
}

struct Grower<'a> {
    rows: &'a [Vec<f64>],
    gains: &'a [Vec<f64>],
    random: &'a mut StdRng,
}

impl Grower<'_> {
    fn grow(&mut self, members: Vec<usize>, depth: usize) -> Node {
        if members.len() < 2 * SMALLEST_LEAF || depth == DEEPEST {
            return None;
        }
        let drawn: Vec<_> = (0..CANDIDATES).filter_map(|_| self.draw(&members)).collect();
        let judged = drawn.into_iter().filter_map(|(column, threshold)| {
            let sides: (Vec<usize>, Vec<usize>) =
                members.iter().partition(|&&index| self.rows[index][column] < threshold);
            let is_large_enough = sides.0.len().min(sides.1.len()) >= SMALLEST_LEAF;
            let merit = self.explained(&sides.0) + self.explained(&sides.1);
            is_large_enough.then_some((merit, column, threshold, sides))
        });
        let (_, column, threshold, (below, rest)) = judged.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let [below, rest] = [below, rest].map(|side| self.grow(side, depth + 1));
        Some(Box::new(Split(column, threshold, below, rest)))
    }

    /// A column, and a threshold between the values of two members.
    fn draw(&mut self, members: &[usize]) -> Option<(usize, f64)> {
        let column = self.random.random_range(0..self.rows[0].len());
        let pair = members.choose_multiple(self.random, 2);
        let threshold = rounded(pair.map(|&index| self.rows[index][column]).sum::<f64>() / 2.0);
        threshold.is_finite().then_some((column, threshold))
    }

    /// The part of the members' sum of squared gains that their mean accounts for.
    fn explained(&self, members: &[usize]) -> f64 {
        let mut sums = vec![0.0; self.gains[0].len()];
        for &index in members {
            sums.iter_mut().zip(&self.gains[index]).for_each(|(sum, gain)| *sum += gain);
        }
        sums.iter().map(|sum| sum * sum).sum::<f64>() / members.len() as f64
    }
}
