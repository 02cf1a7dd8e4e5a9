//! The profile in a study's folder, with what it is a profile of.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{Profile, examine};
use crate::error::{Error, Result};
use crate::lab::{Depth, Rig};
use crate::plan::Costs;
use crate::store::Campaign;
use crate::worker::{agrees, digest, program_provenance};

const FILE_NAME: &str = "profile.json";

/// Raised only when a field changes its meaning. One that is added needs a default.
const FORMAT: u32 = 1;

/// The share of its budget that `tune` may spend on a profile.
const AFFORDABLE: f64 = 0.02;

/// What a full profile takes besides runs and compiles: more samples, and the machine's peaks.
const FIXED_SECONDS: f64 = 5.0;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Kept {
    format: u32,
    /// A digest of the subject, the workloads and the baseline's parameters.
    program: String,
    /// As in a campaign, without what only a search depends on.
    provenance: BTreeMap<String, String>,
    profile: Profile,
}

impl Kept {
    /// `opened` holds what the workloads read, and `started` is from before anything was run.
    pub(super) fn new(
        profile: Profile,
        rig: &Rig,
        opened: &BTreeSet<PathBuf>,
        started: SystemTime,
    ) -> Self {
        Self {
            format: FORMAT,
            program: digest(&(&rig.config.subject, &rig.config.workloads, &rig.baseline.variant)),
            provenance: program_provenance(rig, opened, started),
            profile,
        }
    }

    /// As much of a profile as a study with these costs will not notice. It never fails the study.
    pub fn in_passing(
        rig: &Rig,
        costs: &Costs,
        opened: &BTreeSet<PathBuf>,
        started: SystemTime,
    ) -> Option<Self> {
        let options = &rig.config.options;
        let by_trials =
            options.trials.map(|trials| trials as f64 * (costs.trial_build + costs.run));
        let by_time = options.budget.map(|budget| budget.0.as_secs_f64());
        let budget = by_time.into_iter().chain(by_trials).reduce(f64::min);
        let spare = AFFORDABLE * budget.unwrap_or(costs.usual_budget().as_secs_f64());
        if rig.facts().is_none() || rig.config.workloads.is_empty() || costs.run > spare {
            return None;
        }
        let profile = if FIXED_SECONDS + 2.0 * costs.run + 3.0 * costs.trial_build <= spare {
            examine::in_full(rig, &rig.sample(&rig.baseline, Depth::Callers).ok()?, &|_| ())
        } else {
            examine::shares(rig, &rig.sample(&rig.baseline, Depth::Shares).ok()?)
        };
        let profile = profile.ok().filter(|profile| !profile.functions.is_empty())?;
        Some(Self::new(profile, rig, opened, started))
    }

    pub(super) fn save(&self, study: &Path) -> Result<()> {
        let file = study.join(FILE_NAME);
        write_json(&file, self).map_err(Error::io(format!("cannot write {}", file.display())))
    }

    /// Saves it, unless the campaign has a profile with loops already.
    pub fn offer(&self, study: &Path, campaign: &Campaign) -> Result<()> {
        match Self::load(study, campaign) {
            Ok(Some(Profile { roofline: Some(_), .. })) => Ok(()),
            _ => self.save(study),
        }
    }

    /// The study's profile, if it is of the program that the campaign measured.
    pub fn load(study: &Path, campaign: &Campaign) -> Result<Option<Profile>> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let file = study.join(FILE_NAME);
        let bytes = match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(Error::io(format!("cannot read {}", file.display())))?,
        };
        let unusable = |why: String| {
            Error::Failed(format!("{} {why}; run `flagtune profile` again", file.display()))
        };
        let damaged = |error| unusable(format!("is damaged ({error})"));
        let Header { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if format > FORMAT {
            return Err(unusable(format!("has format {format}, from a newer flagtune")));
        }
        let kept: Self = serde_json::from_slice(&bytes).map_err(damaged)?;
        let setup = &campaign.setup;
        let is_same = kept.program == digest(&(&setup.subject, &setup.workloads, &setup.baseline))
            && agrees(&kept.provenance, &campaign.provenance);
        Ok(is_same.then_some(kept.profile))
    }
}

/// Replaces a file in one step.
pub(super) fn write_json(file: &Path, value: &impl Serialize) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    let staged = file.with_extension(format!("{}.partial", std::process::id()));
    fs::write(&staged, serde_json::to_vec_pretty(value)?)?;
    fs::rename(staged, file)
}
