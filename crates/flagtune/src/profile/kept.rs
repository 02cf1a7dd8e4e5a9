//! The profile in a study's folder, with what it is a profile of.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Profile, examine};
use crate::error::{Error, Result};
use crate::lab::{Depth, Lab};
use crate::own_file::{self, Readers};
use crate::plan::Costs;
use crate::provenance::{agrees, program_provenance};
use crate::secrets::hide_in_json;
use crate::store::Campaign;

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
        lab: &Lab,
        opened: &BTreeSet<PathBuf>,
        started: SystemTime,
    ) -> Self {
        Self {
            format: FORMAT,
            program: name_of(&(&lab.config.subject, &lab.config.workloads, &lab.baseline.variant)),
            provenance: program_provenance(lab, opened, started),
            profile,
        }
    }

    /// As much of a profile as a study with these costs will not notice. It never fails the study.
    pub fn in_passing(
        lab: &Lab,
        costs: &Costs,
        opened: &BTreeSet<PathBuf>,
        started: SystemTime,
    ) -> Option<Self> {
        let options = &lab.config.options;
        let by_trials =
            options.trials.map(|trials| trials as f64 * (costs.trial_build + costs.run));
        let by_time = options.budget.map(|budget| budget.0.as_secs_f64());
        let budget = by_time.into_iter().chain(by_trials).reduce(f64::min);
        let spare = AFFORDABLE * budget.unwrap_or(costs.usual_budget().as_secs_f64());
        if lab.facts().is_none() || lab.config.workloads.is_empty() || costs.run > spare {
            return None;
        }
        let profile = if FIXED_SECONDS + 2.0 * costs.run + 3.0 * costs.trial_build <= spare {
            examine::in_full(lab, &lab.sample(&lab.baseline, Depth::Callers).ok()?, &|_| ())
        } else {
            examine::shares(lab, &lab.sample(&lab.baseline, Depth::Shares).ok()?)
        };
        let profile = profile.ok().filter(|profile| !profile.functions.is_empty())?;
        Some(Self::new(profile, lab, opened, started))
    }

    pub(super) fn save(&self, study: &Path) -> Result<()> {
        let file = file_in(study);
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
        // A newer release's profile may not look like ours, but it has the usual name and a format.
        let (own, usual) = (file_in(study), study.join(FILE_NAME));
        let Some(file) = [&own, &usual].into_iter().find(|file| file.is_file()) else {
            return Ok(None);
        };
        let bytes = fs::read(file).map_err(Error::io(format!("cannot read {}", file.display())))?;
        let unusable = |why: String| {
            Error::Failed(format!("{} {why}; run `flagtune profile` again", file.display()))
        };
        let damaged = |error| unusable(format!("is damaged ({error})"));
        if let Ok(Header { format }) = serde_json::from_slice(&bytes)
            && format > FORMAT
        {
            return Err(unusable(format!("has format {format}, from a newer flagtune")));
        }
        if *file != own {
            return Ok(None);
        }
        let kept: Self = serde_json::from_slice(&bytes).map_err(damaged)?;
        let setup = &campaign.setup;
        let is_same = kept.program == name_of(&(&setup.subject, &setup.workloads, &setup.baseline))
            && agrees(&kept.provenance, &campaign.provenance);
        Ok(is_same.then_some(kept.profile))
    }
}

/// A digest that leaves out secrets, since a stored campaign has none.
fn name_of(program: &impl Serialize) -> String {
    let json = serde_json::to_string(program).expect("plain data");
    blake3::hash(hide_in_json(&json).as_bytes()).to_hex()[..32].into()
}

fn file_in(study: &Path) -> PathBuf {
    own_file::place(&study.join(FILE_NAME), is_profile)
}

/// Whether flagtune wrote the file, in any format. One that was cut short still opens as ours do.
fn is_profile(file: &Path) -> bool {
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "only that the fields are there matters")]
    struct Outline {
        format: u32,
        program: String,
        provenance: IgnoredAny,
    }
    let start = format!("{{\n  \"format\": {FORMAT},\n  \"program\": \"");
    let opening = own_file::opening(file, start.len() as u64);
    let parse = |file| serde_json::from_reader::<_, Outline>(BufReader::new(file)).is_ok();
    !opening.is_empty() && start.as_bytes().starts_with(&opening)
        || File::open(file).is_ok_and(parse)
}

pub(super) fn write_json(file: &Path, value: &impl Serialize) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    let json = serde_json::to_string_pretty(value)?;
    own_file::replace(file, hide_in_json(&json).as_bytes(), Readers::User)
}
