//! Measuring a finished study's answer again.

use std::path::Path;
use std::time::SystemTime;
use std::{env, fmt};

use flagtune_measure::cpu_model;
use flagtune_toolchain::export::Format;
use serde::Serialize;

use super::Study;
use super::text::field;
use crate::config::{Config, Reach};
use crate::error::{Result, refuse};
use crate::lab::{Baseline, Bench, Cause, Rig, Rounds, Stop, blame};
use crate::observer::{Observer, Progress};
use crate::plan::FEWEST_ROUNDS;
use crate::record::{Gain, Proof, WorkloadGain};
use crate::store::{Campaign, Lock};
use crate::worker::{SPACE, changes, describe_changes, discover, provenance};

/// What `verify` found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Whether the answer still holds.
    pub verified: bool,
    /// Why it does not.
    pub failure: Option<String>,
    /// Whether the export builds the very code that was tuned.
    pub same_code: Option<bool>,
    /// The speedup now.
    #[serde(flatten)]
    pub gain: Gain,
    /// The speedup when it was tuned.
    pub tuned: Gain,
    /// The result on each workload.
    pub workloads: Vec<WorkloadGain>,
    /// What has changed since it was tuned.
    pub changed: Vec<String>,
}

/// The baseline, built and learnt anew for a stored campaign.
pub(super) struct Revisit {
    pub bench: Bench,
    pub changed: Vec<String>,
    lock: Lock,
}

impl Drop for Revisit {
    fn drop(&mut self) {
        Rig::forget_objects(self.lock.folder());
    }
}

impl Study {
    /// Rebuilds the answer from its export, in a private copy of `folder`, and measures it against
    /// the baseline as that builds now. Without a `format`, the project's own is used.
    pub fn verify(
        &self,
        folder: &Path,
        format: Option<Format>,
        observer: &dyn Observer,
    ) -> Result<Verification> {
        let campaign = self.campaign()?;
        let Some(conclusion) = &campaign.conclusion else {
            refuse!(
                "the study is unfinished, so there is no answer to verify; run `flagtune tune`"
            );
        };
        let Some(Proof { variant, code, baseline_code, gain: tuned, rounds, .. }) =
            conclusion.proof.clone()
        else {
            refuse!("the study found no improvement, so there is no answer to verify");
        };
        if let Some((format, subject)) = format.zip(campaign.setup.subject.as_ref()) {
            format.can_rebuild(subject)?;
        }
        let mut revisit = self.revisit(&campaign, folder, observer)?;
        let Revisit { bench, changed, .. } = &mut revisit;
        let code_now = bench.rig().baseline.image().map(|image| image.code);
        if changed.is_empty() && baseline_code.is_some() && baseline_code != code_now {
            changed.push("the baseline's code".into());
        }
        // A profile, and so the code, can differ from one training to the next.
        let must_repeat = changed.is_empty() && !variant.recipe.pgo;
        let mut verification = Verification {
            verified: false,
            failure: None,
            same_code: None,
            gain: Gain::default(),
            tuned,
            workloads: Vec::new(),
            changed: changed.clone(),
        };

        observer.progress(&Progress::at("building the export"));
        let evidence = bench.rig().build_for_release(variant.clone(), format).and_then(|answer| {
            // The build leaves out whatever would break a promise, but the export would not.
            if answer.variant != variant {
                let why = "it could round differently from the baseline or lose a buffer check; \
                           tune again";
                return Err(answer.reject(Cause::Rounding, why));
            }
            verification.same_code =
                code.zip(answer.image()).map(|(code, image)| code == image.code);
            observer.progress(&Progress::at("measuring on fresh runs"));
            bench.prove(&answer, Rounds::exactly(rounds.clamp(2 * FEWEST_ROUNDS, 60)))
        });
        verification.failure = match evidence {
            Err(Stop::Rejected(rejection, _)) => Some(format!("the answer {rejection}")),
            other => {
                let evidence = blame(other, "the answer fails")?;
                (verification.gain, verification.workloads) =
                    (evidence.proof.gain, evidence.proof.workloads);
                match evidence.holds {
                    _ if must_repeat && verification.same_code == Some(false) => Some(
                        "nothing has changed, yet the export builds other code than was tuned"
                            .into(),
                    ),
                    true => None,
                    false if evidence.breaks_limits => Some("the answer breaks a limit".into()),
                    false => Some("the answer no longer measurably beats the baseline".into()),
                }
            }
        };
        verification.verified = verification.failure.is_none();
        Ok(verification)
    }

    pub(super) fn revisit(
        &self,
        campaign: &Campaign,
        folder: &Path,
        observer: &dyn Observer,
    ) -> Result<Revisit> {
        let config = Config::new(campaign.options.clone(), folder)?;
        let options = &config.options;
        let ran_elsewhere =
            options.slurm.is_some() || !options.ssh.is_empty() || config.cluster.launcher.is_some();
        let needs_a_job = options.slurm.is_some()
            && config.reach > Reach::Descendants
            && env::var_os("SLURM_JOB_ID").is_none();
        if needs_a_job || ran_elsewhere && campaign.setup.cpu != cpu_model() {
            refuse!(
                "the study ran on other machines; run this on one of them, such as through `sbatch --nodes={} --wrap` or ssh",
                config.cluster.nodes_per_trial()
            );
        }
        let lock = Lock::take(self.store.folder(), &config.root)?;
        let started = SystemTime::now();
        observer.progress(&Progress::at("building the baseline"));
        let rig = Rig::new(config.clone(), config.supervisor()?, lock.folder())?;
        observer.progress(&Progress::at("running the baseline"));
        let Baseline { bench, opened, .. } = Baseline::measure(rig, &|note| observer.note(&note))?;

        let now = provenance(&bench, &discover(bench.rig())?, &opened, started);
        let mut changed = changes(&campaign.provenance, &now);
        // The answer's flags are spelled out, so the options that were searched do not matter.
        changed.retain(|name| name != SPACE);
        Ok(Revisit { bench, changed, lock })
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.failure {
            None => {
                writeln!(out, "Verified: the export gives the same output, and the gain holds\n")?
            }
            Some(failure) => writeln!(out, "Not verified: {failure}\n")?,
        }
        let was_measured = self.gain != Gain::default();
        field(out, "now", was_measured.then_some(self.gain))?;
        field(out, "when tuned", [self.tuned])?;
        let code =
            |same| if same { "the same as was tuned" } else { "differs from what was tuned" };
        field(out, "code", self.same_code.map(code))?;
        field(
            out,
            "changed",
            (!self.changed.is_empty()).then(|| describe_changes(self.changed.clone())),
        )
    }
}
