//! Measuring a finished study's answer again.

use std::path::Path;
use std::time::SystemTime;
use std::{env, fmt};

use flagtune_measure::cpu_model;
use flagtune_toolchain::export::{Answer, Format};

use super::Study;
use crate::config::{Config, Reach};
use crate::error::{Result, refuse};
use crate::handover::{Claim, Verification, verify};
use crate::lab::{Baseline, Bench, Lab};
use crate::observer::{Observer, Progress};
use crate::provenance::{SPACE, changes, describe_changes, provenance};
use crate::record::Gain;
use crate::space::discover_all;
use crate::store::{Campaign, Lock};
use crate::text::field;

/// The baseline, built and learnt anew for a stored campaign.
pub(super) struct Revisit {
    pub bench: Bench,
    pub changed: Vec<String>,
    _lock: Lock,
}

impl Study {
    /// The study, to be verified and explained on these commands in place of its own, if there are any.
    pub fn with_workloads(self, runs: Vec<String>) -> Self {
        Self { runs, ..self }
    }

    /// Rebuilds the plain answer, or with none the whole one, from its export, in a private copy of `folder`, and measures it against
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
        let Some(proof) =
            conclusion.proof.as_ref().or(conclusion.whole.as_ref().filter(|_| format.is_none()))
        else {
            refuse!("the study found no improvement, so there is no answer to verify");
        };
        if let Some((format, subject)) = format.zip(campaign.setup.subject.as_ref()) {
            format.can_rebuild(subject)?;
        }
        if conclusion.best().is_some_and(|best| best.recipe != proof.recipe) {
            observer.note(
                "This verifies the answer with options alone. For the whole recipe, run \
                 `flagtune export --output flagtune` and `flagtune verify flagtune`.",
            );
        }
        let mut revisit = self.revisit(&campaign, folder, observer)?;
        let claim = Claim {
            variant: proof.variant.clone(),
            gain: proof.gain,
            rounds: proof.rounds,
            code: proof.code,
            baseline_code: proof.baseline_code,
            changed: revisit.changed.clone(),
            knows_every_change: true,
        };
        let as_printed = |answer| Answer { plain: proof.plain.clone(), ..answer };
        verify(&mut revisit.bench, claim, format, &as_printed, observer)
    }

    pub(super) fn revisit(
        &self,
        campaign: &Campaign,
        folder: &Path,
        observer: &dyn Observer,
    ) -> Result<Revisit> {
        let mut config = Config::new(campaign.options.clone().with_runs(&self.runs), folder)?;
        if let Some(proof) = campaign.conclusion.as_ref().and_then(|it| it.best()) {
            config.reversed_patches = proof.variant.delta.patches.clone();
        }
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
        let lab = Lab::new(config.clone(), config.supervisor()?, lock.folder())?;
        observer.progress(&Progress::at("running the baseline"));
        let Baseline { bench, opened, .. } = Baseline::measure(lab, &|note| observer.note(&note))?;

        let now = provenance(&bench, &discover_all(bench.lab())?.0, &opened, started);
        let mut changed = changes(&campaign.provenance, &now);
        // The answer's flags are spelled out, so the options that were searched do not matter.
        changed.retain(|name| name != SPACE);
        Ok(Revisit { bench, changed, _lock: lock })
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
        let how = if self.shared_core { ", from runs that shared a core" } else { "" };
        field(out, "now", was_measured.then(|| format!("{}{how}", self.gain)))?;
        field(out, "when tuned", [self.tuned])?;
        let refresh = self.stale.first().map(|_| "`flagtune refresh` makes these anew".into());
        field(out, "stale", self.stale.iter().map(ToString::to_string).chain(refresh))?;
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
