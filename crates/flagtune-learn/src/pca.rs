//! Principal components of standardised features.

use serde::{Deserialize, Serialize};

use crate::eigen;
use crate::vector::{Scale, add_scaled, dot};

/// Less of the variance than this is rounding error.
const NEGLIGIBLE_SHARE: f64 = 1e-12;

/// Maps many correlated features to a few uncorrelated scores.
///
/// A value that is not finite is missing, and counts as its feature's mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Parts")]
pub struct Pca(Parts);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Parts {
    means: Vec<f64>,
    /// 0 for a feature that did not vary, which is then ignored.
    deviations: Vec<f64>,
    axes: Vec<Vec<f64>>,
    variances: Vec<f64>,
    explained: f64,
}

impl Pca {
    /// Keeps the fewest components that hold `share` of the variance. `None` if no feature varies.
    ///
    /// # Panics
    ///
    /// If the rows differ in length.
    pub fn fit(rows: &[Vec<f64>], share: f64) -> Option<Self> {
        let features = rows.first()?.len();
        assert!(rows.iter().all(|row| row.len() == features), "the rows differ in length");
        let (means, deviations) = (0..features).map(|feature| spread(rows, feature)).unzip();
        let mut parts =
            Parts { means, deviations, axes: Vec::new(), variances: Vec::new(), explained: 0.0 };
        if parts.deviations.iter().all(|&deviation| deviation == 0.0) {
            return None;
        }

        let mut correlations = vec![vec![0.0; features]; features];
        for row in rows.iter().map(|row| parts.standardise(row)) {
            for (sums, value) in correlations.iter_mut().zip(&row) {
                add_scaled(sums, value / (rows.len() - 1) as f64, &row);
            }
        }
        let components = eigen::symmetric(correlations);
        let total: f64 = components.iter().map(|(variance, _)| variance).sum();
        for (variance, axis) in components {
            parts.axes.push(oriented(axis));
            parts.variances.push(variance);
            parts.explained += variance / total;
            if parts.explained >= share.min(1.0) - NEGLIGIBLE_SHARE {
                break;
            }
        }
        Some(Pca(parts))
    }

    /// The same with each entry of its axes passed through `round`, to store it in less space.
    pub fn with_rounded_axes(mut self, round: impl Fn(f64) -> f64) -> Self {
        self.0.axes.iter_mut().flatten().for_each(|entry| *entry = round(*entry));
        self
    }

    /// How many values a row has.
    pub fn features(&self) -> usize {
        self.0.means.len()
    }

    /// How many scores it becomes.
    pub fn components(&self) -> usize {
        self.0.axes.len()
    }

    /// The variance of each score over the rows that were fitted, largest first.
    pub fn variances(&self) -> &[f64] {
        &self.0.variances
    }

    /// The share of the variance that the components hold.
    pub fn explained(&self) -> f64 {
        self.0.explained
    }

    /// A row's score on each component.
    ///
    /// # Panics
    ///
    /// If the row has the wrong length.
    pub fn project(&self, row: &[f64]) -> Vec<f64> {
        assert_eq!(row.len(), self.features(), "the row's length");
        let row = self.0.standardise(row);
        self.0.axes.iter().map(|axis| dot(axis, &row)).collect()
    }
}

impl Parts {
    fn standardise(&self, row: &[f64]) -> Vec<f64> {
        let scales = self.means.iter().zip(&self.deviations);
        let values = row.iter().zip(scales).map(|(value, (mean, unit))| (value - mean) / unit);
        values.map(|value| if value.is_finite() { value } else { 0.0 }).collect()
    }
}

impl TryFrom<Parts> for Pca {
    type Error = &'static str;

    fn try_from(parts: Parts) -> Result<Self, Self::Error> {
        let fits = parts.axes.iter().all(|axis| axis.len() == parts.means.len())
            && parts.deviations.len() == parts.means.len()
            && parts.variances.len() == parts.axes.len();
        fits.then_some(Pca(parts)).ok_or("the principal components differ in length")
    }
}

/// The mean and sample deviation of the values that are present.
fn spread(rows: &[Vec<f64>], feature: usize) -> (f64, f64) {
    let values: Vec<_> = rows.iter().map(|row| row[feature]).filter(|x| x.is_finite()).collect();
    let Scale { centre, deviation } = Scale::of(&values);
    if values.iter().all(|&value| value == centre) {
        return (centre, 0.0);
    }
    let count = values.len() as f64;
    (centre, deviation * (count / (count - 1.0)).sqrt())
}

/// An eigenvector's sign is arbitrary. This makes its largest entry positive.
fn oriented(axis: Vec<f64>) -> Vec<f64> {
    let largest = axis.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()));
    let sign = largest.map_or(1.0, f64::signum);
    axis.into_iter().map(|entry| entry * sign).collect()
}
