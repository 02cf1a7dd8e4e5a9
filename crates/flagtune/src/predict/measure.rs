//! `--verify`: holding a prediction to the same proof as a search's answer.

use std::time::{Duration, Instant};

use super::{Prediction, PredictionOutcome};
use crate::error::Result;
use crate::lab::{Bench, Cause, Rounds, Stop, blame};
use crate::plan::FEWEST_ROUNDS;
use crate::space::Variant;

/// Choosing and proving each go on this long, if the fewest rounds take less.
const MEASURING_TIME: Duration = Duration::from_secs(3);
const MOST_ROUNDS: usize = 30;

impl Prediction {
    /// Keeps the fastest of `variants`, and proves it on runs that had no part in the choice.
    pub(super) fn measure(&mut self, bench: &mut Bench, variants: Vec<Variant>) -> Result<()> {
        let chosen = fastest(bench, &variants)?;
        self.adopt(bench.rig(), &variants, chosen);
        self.checked = bench.checks();
        let answer = bench.rig().build_for_release(variants[chosen].clone(), None);
        let evidence = answer.and_then(|answer| {
            let evidence = bench.prove(&answer, rounds(2 * FEWEST_ROUNDS))?;
            match evidence.breaks_limits {
                true => Err(answer.reject(Cause::Limit, "it is over a --limit")),
                false => Ok(evidence),
            }
        });
        self.outcome = match evidence {
            Err(Stop::Rejected(rejection, _)) => {
                self.rejection = Some(rejection);
                PredictionOutcome::Rejected
            }
            evidence => {
                let evidence = blame(evidence, "the prediction fails")?;
                self.gain = Some(evidence.proof.gain);
                match evidence.holds {
                    true => PredictionOutcome::Improved,
                    false => PredictionOutcome::NoImprovement,
                }
            }
        };
        if self.outcome != PredictionOutcome::Improved {
            self.adopt(bench.rig(), std::slice::from_ref(&bench.rig().baseline.variant), 0);
            self.functions.clear();
        }
        Ok(())
    }
}

/// The first, if none is fit.
fn fastest(bench: &mut Bench, variants: &[Variant]) -> Result<usize> {
    if variants.len() == 1 {
        return Ok(0);
    }
    let baseline = bench.rig().baseline.clone();
    // Built first, so that building does not use up the time for runs.
    let _cached = bench.rig().build_all(variants.iter().cloned());
    let labelled = variants.iter().cloned().enumerate();
    let compared = bench.compare_variants(&baseline, labelled, rounds(FEWEST_ROUNDS));
    let gains = blame(compared, "the baseline fails")?.into_iter();
    let gains = gains.map(|(index, comparison)| (index, comparison.gain(bench.scorer()).centre));
    Ok(gains.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index))
}

fn rounds(fewest: usize) -> Rounds {
    Rounds { fewest, most: MOST_ROUNDS, until: Some(Instant::now() + MEASURING_TIME) }
}
