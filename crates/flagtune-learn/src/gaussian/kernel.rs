//! How alike two rows are: a Matérn 5/2 kernel over a weighted distance.
//!
//! A categorical column adds its weight to the squared distance if the choices differ. A numeric
//! one, scaled to a range of 1, adds its weight times the squared difference.

use crate::{Column, Row};

/// The hyperparameters, for targets with a variance of 1.
#[derive(Clone)]
pub struct Kernel {
    pub weights: Vec<f64>,
    /// The variance of the noiseless function.
    pub signal: f64,
    /// The variance of one measurement about it.
    pub noise: f64,
}

impl Kernel {
    pub fn covariance(&self, squared_distance: f64) -> f64 {
        let r = (5.0 * squared_distance.max(0.0)).sqrt();
        self.signal * (1.0 + r + r * r / 3.0) * (-r).exp()
    }

    /// The covariance's derivative by the squared distance.
    pub fn slope(&self, squared_distance: f64) -> f64 {
        let r = (5.0 * squared_distance.max(0.0)).sqrt();
        -self.signal * 5.0 / 6.0 * (1.0 + r) * (-r).exp()
    }
}

/// A value as the kernel sees it, with the default at 0.
pub fn coordinate(column: Column, value: f64) -> f64 {
    let Column::Numeric { low, high, log, default } = column else {
        return value - column.default_value();
    };
    // A log scale that reaches 0 or below is shifted to start at 1.
    let least = low.min(default);
    let shift = if least > 0.0 { 0.0 } else { 1.0 - least };
    let warp = |x: f64| if log { (x.max(least) + shift).ln() } else { x / 2.0 };
    let range = warp(high.max(default)) - warp(least);
    if range > 0.0 { (warp(value) - warp(default)) / range } else { 0.0 }
}

/// One column's unweighted part of the squared distance between two coordinates.
pub fn gap(column: Column, a: f64, b: f64) -> f64 {
    match column {
        Column::Categorical { .. } => f64::from(a != b),
        Column::Numeric { .. } => (a - b) * (a - b),
    }
}

/// Rows stored by column, so that the distances from a sparse row to all of them cost one pass for
/// each column that it names.
#[derive(Clone)]
pub struct Inputs {
    columns: Vec<Column>,
    weights: Vec<f64>,
    coordinates: Vec<Vec<f64>>,
    /// Each row's squared distance from the defaults.
    from_defaults: Vec<f64>,
}

impl Inputs {
    pub fn new(columns: &[Column], weights: &[f64]) -> Self {
        Inputs {
            columns: columns.into(),
            weights: weights.into(),
            coordinates: vec![Vec::new(); columns.len()],
            from_defaults: Vec::new(),
        }
    }

    pub fn push(&mut self, row: &Row) {
        let index = self.from_defaults.len();
        self.coordinates.iter_mut().for_each(|column| column.push(0.0));
        let mut distance = 0.0;
        for &(column, value) in row {
            let own = coordinate(self.columns[column], value);
            self.coordinates[column][index] = own;
            distance += self.weights[column] * gap(self.columns[column], own, 0.0);
        }
        self.from_defaults.push(distance);
    }

    /// Every row's coordinate in a column.
    pub fn coordinates(&self, column: usize) -> &[f64] {
        &self.coordinates[column]
    }

    pub fn squared_distances(&self, row: &Row) -> Vec<f64> {
        let mut distances = self.from_defaults.clone();
        for &(index, value) in row {
            let (column, weight) = (self.columns[index], self.weights[index]);
            let own = coordinate(column, value);
            for (distance, &other) in distances.iter_mut().zip(&self.coordinates[index]) {
                *distance += weight * (gap(column, own, other) - gap(column, 0.0, other));
            }
        }
        distances
    }
}
