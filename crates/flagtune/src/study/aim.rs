//! Stored trials as a strategy sees them.

use flagtune_search::{Observation, Outcome};

use crate::objective::Score;
use crate::record::Standing;
use crate::store::{Stage, Trial};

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

    pub fn observe(&mut self, trial: Trial) -> Observation {
        let ratio = |score: f64| score.clamp(-LARGEST_SCORE, LARGEST_SCORE).exp();
        let verdict = trial.verdict;
        let outcome = match verdict.standing {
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
            _ => self.blend == 0.0 && (verdict.win.is_some() || trial.stage == Stage::Baseline),
        };
        let samples = verdict.samples.into_iter().filter(|_| self.blend == 0.0);
        Observation {
            point: trial.point,
            technique: trial.technique,
            outcome,
            samples: samples.map(ratio).collect(),
            fingerprint: verdict.key.map(|key| key.short()),
            leads,
            features: verdict.features,
        }
    }

    /// A broken limit costs more than most flags gain, and more the further it is broken.
    fn cost(&self, score: Score) -> f64 {
        let penalty = if score.excess > 0.0 { 0.7 + 5.0 * score.excess } else { 0.0 };
        (1.0 - self.blend) * score.total + self.blend * score.versus + penalty
    }
}
