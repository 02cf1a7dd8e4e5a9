//! The final measurement of an answer against the baseline.

use flagtune_learn::estimate::Estimate;
use flagtune_toolchain::Built;

use super::{Attempt, Bench, Candidate, Cause, Comparison, Rounds, Workloads};
use crate::objective::{Sample, Scorer};
use crate::record::{Gain, Proof, WorkloadGain};

/// Without `--max-regression`, a held-out workload may lose no more than this.
const HELD_OUT_LOSS: f64 = 0.01;

/// What fresh runs say of an answer.
pub(crate) struct Evidence {
    pub proof: Proof,
    /// It is measurably better than the baseline, or keeps limits that the baseline breaks.
    pub holds: bool,
    pub breaks_limits: bool,
}

impl Bench {
    /// Measures `answer` on every workload, and rejects it if one of them loses too much.
    pub fn prove(&mut self, answer: &Candidate, rounds: Rounds) -> Attempt<Evidence> {
        Ok(self.prove_all(&[answer], rounds)?.remove(0))
    }

    /// The same for several answers, in the same rounds.
    pub fn prove_all(&mut self, answers: &[&Candidate], rounds: Rounds) -> Attempt<Vec<Evidence>> {
        let baseline = self.lab().baseline.clone();
        let comparisons = self.compare_all(&baseline, answers, Workloads::All, rounds)?;
        answers.iter().zip(comparisons).map(|(answer, it)| self.evidence(answer, it)).collect()
    }

    /// What a comparison with the baseline, on every workload, says of `answer`.
    pub fn evidence(&self, answer: &Candidate, comparison: Comparison) -> Attempt<Evidence> {
        let baseline = &self.lab().baseline;
        self.refuse_regression(answer, &comparison, false)?;

        // Limits are judged against the baseline as it runs now, not as it ran before the search.
        let scorer = self.scorer().rebased(&comparison.reference);
        let (baseline_excess, excess) = comparison.excesses(&scorer);
        let proof = Proof {
            recipe: Default::default(),
            variant: answer.variant.clone(),
            profile: answer.built.as_ref().and_then(Built::profile).cloned(),
            layout: answer.built.as_ref().and_then(Built::layout).cloned(),
            plain: answer.built.as_ref().and_then(Built::plain).cloned(),
            code: answer.image().map(|image| image.code),
            baseline_code: baseline.image().map(|image| image.code),
            gain: comparison.gain(&scorer).into(),
            rounds: comparison.reference.len(),
            shared_core: comparison.shared_core,
            runs: comparison.runs(&scorer),
            workloads: self.by_workload(&comparison, &scorer),
            footprints: self
                .lab()
                .footprint(baseline)
                .zip(self.lab().footprint(answer))
                .map(Into::into),
            ablations: Vec::new(),
            extra_memory: None,
        };
        let holds =
            excess == 0.0 && (baseline_excess > 0.0 || comparison.shows_improvement(&scorer));
        Ok(Evidence { proof, holds, breaks_limits: excess > 0.0 })
    }

    /// Rejects `candidate` if a workload loses more than it may. A loss counts only if it is
    /// `beyond_doubt`, or else if the user set the cap.
    pub fn refuse_regression(
        &self,
        candidate: &Candidate,
        comparison: &Comparison,
        beyond_doubt: bool,
    ) -> Attempt<()> {
        let config = &self.lab().config;
        let users_cap = config.options.max_regression.map(|share| share.0);
        for (index, workload) in config.workloads.iter().enumerate() {
            let cap = users_cap.or(workload.held_out.then_some(HELD_OUT_LOSS));
            let Some((cap, gain)) = cap.zip(gain_on(index, comparison, self.scorer())) else {
                continue;
            };
            let is_credible = gain.high() < 0.0 || users_cap.is_some() && !beyond_doubt;
            if gain.centre < -cap.ln_1p() && is_credible {
                let detail = format!("`{}` measured {}", workload.run, Gain::from(gain));
                return Err(candidate.reject(Cause::Regression, detail));
            }
        }
        Ok(())
    }

    fn by_workload(&self, comparison: &Comparison, scorer: &Scorer) -> Vec<WorkloadGain> {
        let workloads = self.lab().config.workloads.iter().enumerate();
        let gains = workloads.filter_map(|(index, workload)| {
            let values = |samples: &[Sample]| {
                samples
                    .iter()
                    .filter_map(|sample| Some(scorer.values_on(index, sample)?.0))
                    .collect()
            };
            Some(WorkloadGain {
                run: workload.run.clone(),
                held_out: workload.held_out,
                baseline: values(&comparison.reference),
                tuned: values(&comparison.candidate),
                gain: gain_on(index, comparison, scorer)?.into(),
            })
        });
        gains.collect()
    }
}

fn gain_on(workload: usize, comparison: &Comparison, scorer: &Scorer) -> Option<Estimate> {
    comparison.gain_in(|sample| scorer.score_on(workload, sample))
}
