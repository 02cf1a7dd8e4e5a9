//! A forest that says which training functions respond to options as a new one is likely to.
//!
//! Unlike [`flagtune_learn::Forest`], a split is judged on the gains at all states at once, and a
//! leaf holds no value: it weighs the functions that fall in it (Meinshausen, 2006). One small
//! forest then serves every state, and can also say which few states complement each other.
//! Thresholds are drawn at random, as in Geurts's extremely randomised trees.

use std::mem;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::features::rounded;
use crate::learner::Rows;

const TREES: usize = 100;

/// The random splits that each node chooses from.
const CANDIDATES: usize = 24;

/// With fewer functions than this, a leaf's gains are mostly noise.
const SMALLEST_LEAF: usize = 4;

/// A larger corpus makes leaves steadier rather than more numerous, which also bounds a model's size.
const MOST_LEAVES: usize = 48;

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
    pub fn fit(rows: &Rows, gains: &[Vec<f64>], seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let clip = |gain: &f64| gain.clamp(-LARGEST_GAIN, LARGEST_GAIN);
        let gains: Vec<Vec<f64>> =
            gains.iter().map(|gains| gains.iter().map(clip).collect()).collect();
        let smallest = SMALLEST_LEAF.max(gains.len() / MOST_LEAVES);
        // The forks take turns, since a tree is asked at all of them.
        let trees = rows.iter().cycle().take(TREES).map(|rows| {
            let mut grower = Grower { rows, gains: &gains, smallest, random: &mut random };
            grower.grow((0..rows.len()).collect(), 0)
        });
        Self(trees.collect())
    }

    /// How much each function is like `query`, given their rows as [`columns`]. The weights sum to 1.
    pub fn weights(&self, columns: &[Vec<f64>], query: &[f64]) -> Vec<f64> {
        let count = columns[0].len();
        let (mut weights, mut alike, mut same) = (vec![0.0; count], Vec::new(), Vec::new());
        for mut node in &self.0 {
            alike.clear();
            alike.extend(0..count);
            while let Some(Split(column, threshold, below, rest)) = node.as_deref()
                && let Some((values, own)) = columns.get(*column).zip(query.get(*column))
            {
                // Without a branch, which would go either way at random.
                let (side, mut kept) = (own < threshold, 0);
                same.resize(alike.len(), 0);
                for &index in &alike {
                    same[kept] = index;
                    kept += usize::from((values[index] < *threshold) == side);
                }
                if kept < SMALLEST_LEAF {
                    break;
                }
                same.truncate(kept);
                mem::swap(&mut alike, &mut same);
                node = if side { below } else { rest };
            }
            let each = 1.0 / (alike.len() * self.0.len()) as f64;
            alike.iter().for_each(|&index| weights[index] += each);
        }
        weights
    }
}

/// The `count` rows turned on their side, since a split reads one column of them all.
pub(crate) fn columns(rows: impl Iterator<Item = Vec<f64>>, count: usize) -> Vec<Vec<f64>> {
    let mut columns = Vec::new();
    for row in rows {
        columns.resize_with(row.len(), || Vec::with_capacity(count));
        columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
    }
    columns
}

struct Grower<'a> {
    rows: &'a [Vec<f64>],
    gains: &'a [Vec<f64>],
    /// The fewest members of a leaf.
    smallest: usize,
    random: &'a mut StdRng,
}

impl Grower<'_> {
    fn grow(&mut self, members: Vec<usize>, depth: usize) -> Node {
        if members.len() < 2 * self.smallest || depth == DEEPEST {
            return None;
        }
        let drawn: Vec<_> = (0..CANDIDATES).filter_map(|_| self.draw(&members)).collect();
        let judged = drawn.into_iter().filter_map(|(column, threshold)| {
            let sides: (Vec<usize>, Vec<usize>) =
                members.iter().partition(|&&index| self.rows[index][column] < threshold);
            let is_large_enough = sides.0.len().min(sides.1.len()) >= self.smallest;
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
