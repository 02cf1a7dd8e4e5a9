//! Sparse rows of options, with the target measured for each.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

/// `(column, value)` pairs in ascending order of column. Other columns are at their default.
pub type Row = [(usize, f64)];

/// The values that one option takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Column {
    /// Unordered choices, whose values are their indices.
    Categorical {
        /// How many there are.
        count: usize,
        /// The choice of a row that does not name this column.
        default: usize,
    },
    /// An integer or real.
    Numeric {
        /// The least value.
        low: f64,
        /// The greatest value.
        high: f64,
        /// Whether ratios matter rather than differences.
        log: bool,
        /// The value of a row that does not name this column.
        default: f64,
    },
}

impl Column {
    /// The value of a row that does not name this column.
    pub fn default_value(self) -> f64 {
        match self {
            Column::Categorical { default, .. } => default as f64,
            Column::Numeric { default, .. } => default,
        }
    }
}

/// Rows and their targets.
#[derive(Clone, Debug)]
pub struct Data {
    columns: Vec<Column>,
    rows: Vec<Vec<(usize, f64)>>,
    targets: Vec<f64>,
}

impl Data {
    /// No rows yet.
    pub fn new(columns: Vec<Column>) -> Self {
        Data { columns, rows: Vec::new(), targets: Vec::new() }
    }

    /// Adds a row.
    ///
    /// # Panics
    ///
    /// If a number is not finite, or the row's columns are unknown or out of order.
    pub fn push(&mut self, row: &Row, target: f64) {
        assert!(target.is_finite(), "the target {target} is not finite");
        assert!(row.iter().all(|(_, value)| value.is_finite()), "{row:?} is not finite");
        assert!(row.is_sorted_by(|a, b| a.0 < b.0), "the columns of {row:?} are out of order");
        let changed =
            |&(column, value): &(usize, f64)| value != self.columns[column].default_value();
        self.rows.push(row.iter().copied().filter(changed).collect());
        self.targets.push(target);
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// What the columns are.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The rows, without any values that are defaults.
    pub fn rows(&self) -> &[Vec<(usize, f64)>] {
        &self.rows
    }

    /// Each row's target.
    pub fn targets(&self) -> &[f64] {
        &self.targets
    }

    /// Deals the rows at random into a training set, which gets at least one, and a validation set.
    pub fn split(&self, validation_share: f64, seed: u64) -> (Data, Data) {
        let mut order: Vec<_> = (0..self.len()).collect();
        order.shuffle(&mut StdRng::seed_from_u64(seed));
        let held_out = (self.len() as f64 * validation_share).round() as usize;
        let (validation, training) = order.split_at(held_out.min(self.len().saturating_sub(1)));
        (self.select(training), self.select(validation))
    }

    pub(crate) fn select(&self, indices: &[usize]) -> Data {
        Data {
            columns: self.columns.clone(),
            rows: indices.iter().map(|&index| self.rows[index].clone()).collect(),
            targets: indices.iter().map(|&index| self.targets[index]).collect(),
        }
    }
}
