//! How much a measurement varies.

use std::f64::consts::FRAC_1_SQRT_2;

use flagtune_learn::estimate::mean;

/// The run-to-run standard deviation of a score, pooled over every repeated measurement.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    squares: f64,
    freedom: f64,
}

impl Noise {
    /// Old evidence fades past this many degrees of freedom, since a machine's mood changes.
    const MEMORY: f64 = 40.0;

    /// Scores that were shifted from one leader's to another's differ by up to this.
    const ROUNDING: f64 = 1e-12;

    /// A first guess, which a few measurements outweigh.
    pub fn guess(deviation: f64) -> Self {
        const WEIGHT: f64 = 4.0;
        Self { squares: WEIGHT * deviation.powi(2), freedom: WEIGHT }
    }

    pub fn deviation(self) -> f64 {
        (self.squares / self.freedom).sqrt()
    }

    /// Whether every measurement so far has repeated exactly.
    pub fn is_none(self) -> bool {
        self.squares == 0.0
    }

    /// Learns from the differences between two candidates' scores, each of which has the noise of both.
    pub fn learn_from_pairs(&mut self, differences: &[f64]) {
        self.learn(&Vec::from_iter(differences.iter().map(|it| it * FRAC_1_SQRT_2)));
    }

    /// Learns from scores of one candidate.
    pub fn learn(&mut self, scores: &[f64]) {
        if scores.iter().all(|score| (score - scores[0]).abs() < Self::ROUNDING) {
            return;
        }
        let centre = mean(scores);
        // One stalled run must not make every later decision timid.
        let largest = (3.0 * self.deviation()).max(0.02);
        self.squares += scores.iter().map(|s| (s - centre).abs().min(largest).powi(2)).sum::<f64>();
        self.freedom += (scores.len() - 1) as f64;
        let fade = (Self::MEMORY / self.freedom).min(1.0);
        *self = Self { squares: self.squares * fade, freedom: self.freedom * fade };
    }
}
