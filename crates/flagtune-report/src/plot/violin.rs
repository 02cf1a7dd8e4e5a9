//! The outline of a sample's density.

use flagtune_learn::estimate::robust_deviation;

/// Fewer runs than this have no shape to speak of.
const FEWEST: usize = 5;
const STEPS: usize = 120;

/// A closed shape around the height 50, for `positions` from 0 to 100.
pub fn outline(positions: &[f64]) -> Option<Vec<(f64, f64)>> {
    let low = positions.iter().copied().reduce(f64::min)?;
    let high = positions.iter().copied().reduce(f64::max)?;
    if positions.len() < FEWEST || low == high {
        return None;
    }
    // Silverman's rule, but never so narrow that the shape falls between two steps.
    let silverman = 0.9 * robust_deviation(positions) * (positions.len() as f64).powf(-0.2);
    let bandwidth = silverman.max((high - low) / STEPS as f64).max(0.4);
    let (low, high) = ((low - 2.5 * bandwidth).max(0.0), (high + 2.5 * bandwidth).min(100.0));
    let density = |x: f64| -> f64 {
        positions.iter().map(|position| (-0.5 * ((x - position) / bandwidth).powi(2)).exp()).sum()
    };
    let steps = (0..=STEPS).map(|step| low + (high - low) * step as f64 / STEPS as f64);
    let curve: Vec<_> = steps.map(|x| (x, density(x))).collect();
    let peak = curve.iter().map(|(_, density)| *density).fold(0.0, f64::max);
    let side =
        |reach: f64| curve.iter().map(move |(x, density)| (*x, 50.0 + reach * density / peak));
    Some(side(-42.0).chain(side(42.0).rev()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_violin_is_widest_where_the_runs_are_and_thin_at_an_outlier() {
        let shape = outline(&[29.0, 30.0, 30.0, 30.0, 31.0, 30.5, 29.5, 80.0]).unwrap();
        let widest = shape.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        assert!((widest.0 - 30.0).abs() < 0.5, "{widest:?}");
        assert!(shape.iter().filter(|(x, _)| *x > 40.0).all(|(_, y)| (y - 50.0).abs() < 12.0));
    }

    #[test]
    fn a_few_runs_or_equal_ones_get_no_violin() {
        assert_eq!((outline(&[1.0, 2.0, 3.0]), outline(&[5.0; 9])), (None, None));
    }
}
