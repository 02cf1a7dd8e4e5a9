//! A Cholesky factor that grows a row at a time.

use crate::vector::{add_scaled, dot};

/// The lower triangle `L` of a positive definite matrix `L Lᵀ`.
#[derive(Clone, Default)]
pub struct Cholesky {
    rows: Vec<Vec<f64>>,
}

impl Cholesky {
    /// Extends the matrix by a row: its entries left of the diagonal, and the one on it.
    /// `least_pivot` is a known lower bound, which keeps rounding from making the matrix indefinite.
    pub fn push(&mut self, mut row: Vec<f64>, diagonal: f64, least_pivot: f64) {
        self.forward(&mut row);
        row.push((diagonal - dot(&row, &row)).max(least_pivot).sqrt());
        self.rows.push(row);
    }

    /// Multiplies by `L⁻¹`.
    pub fn forward(&self, values: &mut [f64]) {
        for (index, row) in self.rows.iter().enumerate() {
            values[index] = (values[index] - dot(&row[..index], values)) / row[index];
        }
    }

    /// Multiplies by the inverse of the matrix.
    pub fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        self.forward(&mut values);
        for (index, row) in self.rows.iter().enumerate().rev() {
            values[index] /= row[index];
            let solved = values[index];
            add_scaled(&mut values, -solved, &row[..index]);
        }
        values
    }

    /// The lower triangle of the matrix's inverse.
    pub fn inverse(&self) -> Vec<Vec<f64>> {
        let mut factor_inverse: Vec<Vec<f64>> = Vec::new();
        let mut inverse: Vec<Vec<f64>> = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            let mut next = vec![0.0; index + 1];
            next[index] = 1.0 / row[index];
            for (earlier, entry) in factor_inverse.iter().zip(row) {
                add_scaled(&mut next, -entry / row[index], earlier);
            }
            inverse.push(vec![0.0; index + 1]);
            for (sum, &entry) in inverse.iter_mut().zip(&next) {
                add_scaled(sum, entry, &next);
            }
            factor_inverse.push(next);
        }
        inverse
    }

    #[cfg(test)]
    pub fn log_determinant(&self) -> f64 {
        self.rows.iter().enumerate().map(|(index, row)| 2.0 * row[index].ln()).sum()
    }
}
