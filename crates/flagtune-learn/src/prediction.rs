//! A model's guess, with its doubt.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

/// What a model expects of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// The expected target.
    pub mean: f64,
    /// The standard deviation of that.
    pub deviation: f64,
}

impl Prediction {
    /// How far below `best` the target is expected to fall, counting a miss as zero.
    pub fn expected_improvement(self, best: f64) -> f64 {
        let gain = best - self.mean;
        let z = gain / self.deviation;
        if !z.is_finite() {
            return gain.max(0.0);
        }
        let normal = Normal::standard();
        (gain * normal.cdf(z) + self.deviation * normal.pdf(z)).max(0.0)
    }
}
