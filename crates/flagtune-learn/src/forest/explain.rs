//! A forest's Shapley values, as the `shap` package's path-dependent `TreeExplainer` defines them.

use std::collections::{BTreeMap, HashMap};

use super::Forest;
use super::shap::{self, BLOCK, Credit, Frame, PerRow, Walker};
use crate::Row;

type Pair = (usize, usize);

struct Columns(Vec<PerRow<f64>>);

impl Credit for Columns {
    fn add(&mut self, node: &Frame, _: &[Frame]) {
        node.add_value(&mut self.0[node.column()]);
    }
}

/// Only pairs that share a path take up room.
#[derive(Default)]
struct Pairs {
    slots: HashMap<Pair, usize>,
    totals: Vec<PerRow<f64>>,
}

impl Credit for Pairs {
    fn add(&mut self, node: &Frame, ancestors: &[Frame]) {
        for ancestor in ancestors.iter().filter(|it| it.column() != node.column()) {
            let (a, b) = (node.column(), ancestor.column());
            let slot = *self.slots.entry((a.min(b), a.max(b))).or_insert_with(|| {
                self.totals.push([0.0; BLOCK]);
                self.totals.len() - 1
            });
            node.add_interaction(ancestor, &mut self.totals[slot]);
        }
    }
}

impl Forest {
    /// The prediction when no column is known. A row's Shapley values sum to its difference from it.
    pub fn expected_value(&self) -> f64 {
        self.trees.iter().map(|tree| tree[0].value / self.trees.len() as f64).sum()
    }

    /// The Shapley value of each column, for each row.
    pub fn shap_values(&self, rows: &[impl AsRef<Row>]) -> Vec<Vec<f64>> {
        let blocks = self.blocks(rows, 1.0, || Columns(vec![[0.0; BLOCK]; self.defaults.len()]));
        let by_row = |(count, Columns(totals))| {
            (0..count)
                .map(move |row| totals.iter().map(|totals: &PerRow<f64>| totals[row]).collect())
        };
        blocks.flat_map(by_row).collect()
    }

    /// The mean absolute Shapley value of each column.
    pub fn importance(&self, rows: &[impl AsRef<Row>]) -> Vec<f64> {
        let values = self.shap_values(rows);
        let mean = |column| {
            values
                .iter()
                .fold(0.0, |sum, row: &Vec<f64>| sum + f64::abs(row[column]) / rows.len() as f64)
        };
        (0..self.defaults.len()).map(mean).collect()
    }

    /// For each row, the interaction values of the pairs `i < j` that share a path, in order.
    /// Each is one off-diagonal entry of the symmetric matrix, so half the pair's joint effect.
    pub fn interaction_values(
        &self,
        rows: &[impl AsRef<Row>],
    ) -> impl Iterator<Item = Vec<((usize, usize), f64)>> {
        self.blocks(rows, 0.5, Pairs::default).flat_map(|(count, Pairs { slots, totals })| {
            let mut slots: Vec<_> = slots.into_iter().collect();
            slots.sort_unstable();
            (0..count).map(move |row| {
                slots.iter().map(|&(pair, slot)| (pair, totals[slot][row])).collect()
            })
        })
    }

    /// The mean absolute interaction value of each pair `i < j`. Pairs left out have none.
    pub fn interaction_importance(
        &self,
        rows: &[impl AsRef<Row>],
    ) -> BTreeMap<(usize, usize), f64> {
        let mut means = BTreeMap::new();
        for (count, Pairs { slots, totals }) in self.blocks(rows, 0.5, Pairs::default) {
            for (pair, slot) in slots {
                let sum: f64 = totals[slot][..count].iter().map(|value| value.abs()).sum();
                *means.entry(pair).or_default() += sum / rows.len() as f64;
            }
        }
        means
    }

    /// For each block of rows, their number and the trees' mean credit times `scale`.
    fn blocks<C: Credit>(
        &self,
        rows: &[impl AsRef<Row>],
        scale: f64,
        new_credit: impl Fn() -> C,
    ) -> impl Iterator<Item = (usize, C)> {
        let share = scale / self.trees.len() as f64;
        let quadratures: Vec<_> = self.trees.iter().map(|it| shap::quadrature(it, share)).collect();
        let mut walker = Walker::default();
        rows.chunks(BLOCK).map(move |block| {
            let mut values: Vec<_> = self.defaults.iter().map(|&value| [value; BLOCK]).collect();
            for (index, row) in block.iter().enumerate() {
                row.as_ref().iter().for_each(|&(column, value)| values[column][index] = value);
            }
            let mut credit = new_credit();
            for (tree, quadrature) in self.trees.iter().zip(&quadratures) {
                walker.walk(tree, quadrature, &values, &mut credit);
            }
            (block.len(), credit)
        })
    }
}
