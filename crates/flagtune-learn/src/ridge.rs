//! Least squares with a penalty on the slopes.

use crate::eigen;
use crate::vector::{add_scaled, dot};

/// The `width` slopes that minimise the squared error of `slopes · row`, plus `penalty` times their
/// own squares. There is no intercept. The penalty must be above 0.
pub fn ridge(
    width: usize,
    rows_and_targets: impl IntoIterator<Item = (Vec<f64>, f64)>,
    penalty: f64,
) -> Vec<f64> {
    let (mut products, mut moments) = (vec![vec![0.0; width]; width], vec![0.0; width]);
    for (row, target) in rows_and_targets {
        products.iter_mut().zip(&row).for_each(|(sums, &value)| add_scaled(sums, value, &row));
        add_scaled(&mut moments, target, &row);
    }
    let mut slopes = vec![0.0; width];
    for (eigenvalue, axis) in eigen::symmetric(products) {
        add_scaled(&mut slopes, dot(&axis, &moments) / (eigenvalue + penalty), &axis);
    }
    slopes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        /// Some have fewer rows than columns, where only the penalty makes the answer unique.
        #[test]
        fn the_gradient_is_zero_at_the_answer(
            data in prop::collection::vec((prop::collection::vec(-9.0..9.0, 4), -9.0..9.0), 0..12),
            penalty in 0.1..50.0,
        ) {
            let slopes = ridge(4, data.clone(), penalty);
            for (column, slope) in slopes.iter().enumerate() {
                let pulls = data.iter().map(|(row, target)| row[column] * (target - dot(&slopes, row)));
                prop_assert!((pulls.sum::<f64>() - penalty * slope).abs() < 1e-8);
            }
        }
    }
}
