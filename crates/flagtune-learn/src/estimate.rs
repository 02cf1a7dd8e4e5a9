//! Estimates that survive the outliers of a busy machine.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The share of values dropped from each end by [`Estimate::of`].
const TRIM: f64 = 0.2;

/// Below this many values, trimming would leave too few degrees of freedom to be worth it.
const FEWEST_TO_TRIM: usize = 8;

/// Makes the median absolute deviation equal the standard deviation of normal data.
const MAD_TO_DEVIATION: f64 = 1.4826;

/// A central value with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The trimmed mean.
    pub centre: f64,
    /// Half the width of the interval.
    pub margin: f64,
}

impl Estimate {
    /// The 20% trimmed mean with the interval of Tukey and McLaughlin (1963), which takes its
    /// standard error from the winsorised variance. `None` for fewer than two values.
    pub fn of(values: &[f64]) -> Option<Self> {
        let count = values.len();
        if count < 2 {
            return None;
        }
        let sorted = sorted(values);
        let cut = if count < FEWEST_TO_TRIM { 0 } else { (count as f64 * TRIM) as usize };
        let kept = &sorted[cut..count - cut];
        let (lowest, highest) = (kept[0], kept[kept.len() - 1]);
        if lowest == highest {
            return Some(Self::exact(lowest));
        }

        let winsorised: Vec<f64> = sorted.iter().map(|v| v.clamp(lowest, highest)).collect();
        let winsorised_mean = mean(&winsorised);
        let squares: f64 = winsorised.iter().map(|v| (v - winsorised_mean).powi(2)).sum();
        let freedom = (kept.len() - 1) as f64;
        let error = (squares / (kept.len() as f64 * freedom)).sqrt();
        let student = StudentsT::new(0.0, 1.0, freedom).ok()?;
        Some(Self { centre: mean(kept), margin: student.inverse_cdf(0.975) * error })
    }

    /// A value known without error.
    pub fn exact(centre: f64) -> Self {
        Self { centre, margin: 0.0 }
    }

    /// The lower end of the interval.
    pub fn low(self) -> f64 {
        self.centre - self.margin
    }

    /// The upper end of the interval.
    pub fn high(self) -> f64 {
        self.centre + self.margin
    }
}

/// The arithmetic mean; NaN for no values.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The median; NaN for no values.
pub fn median(values: &[f64]) -> f64 {
    let sorted = sorted(values);
    match sorted.len() {
        0 => f64::NAN,
        count => sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
    }
}

/// A standard deviation that outliers do not inflate, from the median absolute deviation.
pub fn robust_deviation(values: &[f64]) -> f64 {
    let centre = median(values);
    let distances: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();
    MAD_TO_DEVIATION * median(&distances)
}

pub(crate) fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_values_get_students_interval() {
        let estimate = Estimate::of(&[1.0, 2.0, 3.0]).unwrap();
        assert_eq!(estimate.centre, 2.0);
        // t(0.975, 2 degrees of freedom) = 4.3027, over the square root of 3.
        assert!((estimate.margin - 2.4841).abs() < 1e-3, "{estimate:?}");
    }

    #[test]
    fn an_outlier_moves_neither_centre_nor_interval() {
        let mut values: Vec<f64> = (0..10).map(f64::from).collect();
        let clean = Estimate::of(&values);
        values[9] = 1e6;
        assert_eq!(Estimate::of(&values), clean);
        assert_eq!(median(&values), 4.5);
        assert_eq!(robust_deviation(&values), 2.5 * MAD_TO_DEVIATION);
    }

    #[test]
    fn equal_values_are_exact_and_one_value_says_nothing() {
        assert_eq!(Estimate::of(&[0.1; 7]), Some(Estimate::exact(0.1)));
        assert_eq!(Estimate::of(&[0.1]), None);
    }
}
