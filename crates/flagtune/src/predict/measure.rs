//! Running a prediction: to check its output, or with `--verify` to prove it as a search's answer is.

use std::time::Duration;

use flagtune_measure::Instant;

use super::{Prediction, PredictionOutcome};
use crate::error::Result;
use crate::lab::{Attempt, Bench, Cause, Pass, Rounds, Stop, Workloads, blame};
use crate::plan::FEWEST_ROUNDS;
use crate::variant::Variant;

/// Choosing and proving each go on this long, if the fewest rounds take less.
const MEASURING_TIME: Duration = Duration::from_secs(3);
const MOST_ROUNDS: usize = 30;

impl Prediction {
    /// Keeps those of `variants` that give the baseline's output. The first of them is the answer.
    pub(super) fn check(&mut self, bench: &mut Bench, variants: Vec<Variant>) -> Result<()> {
        self.checked = bench.checks();
        let (mut kept, mut chosen) = (Vec::new(), None);
        for (index, variant) in variants.iter().enumerate() {
            match run_once(bench, variant) {
                Err(Stop::Rejected(rejection, _)) => drop(self.rejection.get_or_insert(rejection)),
                ran => {
                    blame(ran, "the prediction fails")?;
                    chosen.get_or_insert(index);
                    kept.push(variant.clone());
                }
            }
        }
        match chosen {
            Some(chosen) => {
                self.rejection = None;
                self.follow_course(chosen);
                self.adopt(bench.lab(), &kept, 0);
            }
            None => {
                self.outcome = PredictionOutcome::Rejected;
                self.withdraw(bench);
            }
        }
        Ok(())
    }

    /// Keeps the fastest of `variants`, and proves it on runs that had no part in the choice.
    pub(super) fn measure(&mut self, bench: &mut Bench, variants: Vec<Variant>) -> Result<()> {
        let chosen = fastest(bench, &variants)?;
        self.follow_course(chosen);
        self.adopt(bench.lab(), &variants, chosen);
        self.checked = bench.checks();
        let answer = bench.lab().build_for_release(variants[chosen].clone(), None);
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
            self.withdraw(bench);
        }
        Ok(())
    }

    fn withdraw(&mut self, bench: &Bench) {
        self.adopt(bench.lab(), std::slice::from_ref(&bench.lab().baseline.variant), 0);
        self.functions.clear();
    }
}

/// Runs every workload, and the project's tests if it has any.
fn run_once(bench: &mut Bench, variant: &Variant) -> Attempt<()> {
    let lab = bench.lab();
    let candidate = match lab.config.options.check {
        Some(_) => lab.build_for_release(variant.clone(), None)?,
        None => lab.build(variant.clone())?,
    };
    bench.sample(&candidate, Pass { workloads: Workloads::All, ..Pass::default() }).map(drop)
}

/// The first, if none is fit.
fn fastest(bench: &mut Bench, variants: &[Variant]) -> Result<usize> {
    if variants.len() == 1 {
        return Ok(0);
    }
    let baseline = bench.lab().baseline.clone();
    // Built first, so that building does not use up the time for runs.
    let _cached = bench.lab().build_all(variants.iter().cloned());
    let labelled = variants.iter().cloned().enumerate();
    let compared = bench.compare_variants(&baseline, labelled, || rounds(FEWEST_ROUNDS));
    let gains = blame(compared, "the baseline fails")?.into_iter();
    let gains = gains.map(|(index, comparison)| (index, comparison.gain(bench.scorer()).centre));
    Ok(gains.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index))
}

fn rounds(fewest: usize) -> Rounds {
    Rounds::between(fewest, MOST_ROUNDS, Some(Instant::now() + MEASURING_TIME))
}
