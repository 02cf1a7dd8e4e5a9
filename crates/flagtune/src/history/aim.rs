//! Stored trials as a strategy sees them.

use flagtune_search::{Observation, Outcome, Point};

use crate::objective::Score;
use crate::record::{Standing, Trial};

/// Beyond this a score's ratio, or its square, would overflow in a model.
const LARGEST_SCORE: f64 = 100.0;

/// Turns scores into one cost: a ratio to the baseline's.
pub(crate) struct Aim {
    blend: f64,
    lowest: f64,
}

impl Aim {
    /// `blend` is the weight of the `--versus` objective, from 0 to 1.
    pub fn new(blend: f64) -> Self {
        Self { blend, lowest: f64::INFINITY }
    }

    /// `point` is the search's view of the trial's recipe, and `leads` says whether it took the lead.
    pub fn observe(&mut self, trial: &Trial, point: Point, leads: bool) -> Observation {
        let ratio = |score: f64| score.clamp(-LARGEST_SCORE, LARGEST_SCORE).exp();
        let measurement = &trial.measurement;
        let outcome = match measurement.standing {
            Standing::Measured(score) => Outcome::Measured(ratio(self.cost(score))),
            Standing::CutShort(score) => Outcome::AtLeast(ratio(score)),
            Standing::Rejected(_) => Outcome::Failed,
        };
        let leads = match outcome {
            // Only the objective itself is raced, so for a blend a single run must do.
            Outcome::Measured(cost) if self.blend > 0.0 => {
                let is_lowest = cost < self.lowest;
                self.lowest = self.lowest.min(cost);
                is_lowest
            }
            _ => self.blend == 0.0 && leads,
        };
        let samples = measurement.samples.iter().copied().filter(|_| self.blend == 0.0);
        Observation {
            point,
            technique: trial.technique.clone(),
            outcome,
            samples: samples.map(ratio).collect(),
            fingerprint: measurement.key.map(|key| key.short()),
            leads,
            features: measurement.features.clone(),
        }
    }

    /// A broken limit costs more than most flags gain, and more the further it is broken.
    fn cost(&self, score: Score) -> f64 {
        let penalty = if score.excess > 0.0 { 0.7 + 5.0 * score.excess } else { 0.0 };
        (1.0 - self.blend) * score.total + self.blend * score.versus + penalty
    }
}
