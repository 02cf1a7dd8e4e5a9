//! What a study keeps. These types are stored as JSON, so a change to one must still read every
//! released study: add fields with defaults, or migrate.

use std::collections::BTreeMap;
use std::fmt;

use flagtune_learn::estimate::Estimate;
use flagtune_measure::CodeHash;
use flagtune_pipeline::Memory;
use flagtune_search::Report;
use flagtune_toolchain::export::{Answer, Plain};
use flagtune_toolchain::{Class, Compiler, Profile, Subject};
use serde::{Deserialize, Serialize};

use crate::axes::Axis;
use crate::config::Workload;
use crate::objective::{Quantity, Score};
use crate::recipe::{Kind, Recipe};
use crate::rejection::{Cause, Rejection};
use crate::saving::Saving;
use crate::variant::Variant;

/// What is being tuned, and how it is judged.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub subject: Option<Subject>,
    pub compiler: Option<Compiler>,
    pub baseline: Variant,
    pub workloads: Vec<Workload>,
    pub objective: Quantity,
    pub maximize: bool,
    pub versus: Option<Quantity>,
    pub axes: Vec<Axis>,
    /// The files that trials rebuild, with their shares of the time; empty for all of them.
    pub hot_files: Vec<(String, f64)>,
    /// The digest of each source and header in the user's folder, by its path below that.
    #[serde(default)]
    pub sources: BTreeMap<String, String>,
    /// What is checked on every run, a line each.
    pub checks: Vec<String>,
    pub cpu: String,
    /// What memory settings rely on: glibc's version, and when the kernel gives huge pages.
    #[serde(default)]
    pub glibc: Option<String>,
    #[serde(default)]
    pub huge_pages: Option<String>,
    /// What the search leaves alone or cannot reach, a sentence each.
    #[serde(default)]
    pub notes: Vec<String>,
}

impl Setup {
    /// What the exports are made from; `None` if nothing is built.
    pub fn answer(&self, variant: &Variant) -> Option<Answer> {
        Some(variant.answer(
            self.subject.clone()?,
            self.compiler.clone(),
            &self.baseline,
            &self.workloads,
        ))
    }

    /// The same for a proved answer, whose exports take the form that was proved.
    pub fn printed_answer(&self, proof: &Proof) -> Option<Answer> {
        Some(Answer { plain: proof.plain.clone(), ..self.answer(&proof.variant)? })
    }
}

/// How a trial came out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    Measured(Score),
    /// Stopped once its score was known to be at least this.
    CutShort(f64),
    Rejected(Rejection),
}

impl Standing {
    pub fn score(&self) -> Option<Score> {
        match self {
            Self::Measured(score) => Some(*score),
            Self::CutShort(_) | Self::Rejected(_) => None,
        }
    }

    pub fn rejection(&self) -> Option<&Rejection> {
        match self {
            Self::Rejected(rejection) => Some(rejection),
            Self::Measured(_) | Self::CutShort(_) => None,
        }
    }
}

/// What a worker found of one recipe.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Measurement {
    /// Names the code and run commands; `None` if the build failed.
    pub key: Option<CodeHash>,
    pub standing: Standing,
    /// The score of each screening run. There are none for code that was already known.
    pub samples: Vec<f64>,
    pub features: Vec<f64>,
    /// Set if it passed its test against the leader: half the width of a rough interval around its
    /// score.
    pub win: Option<f64>,
    /// How to build it, unless it is one of the search's many losers.
    pub variant: Option<Box<Variant>>,
}

impl Measurement {
    pub fn new(key: Option<CodeHash>, standing: Standing) -> Self {
        Self { key, standing, samples: Vec::new(), features: Vec::new(), win: None, variant: None }
    }

    /// What it implies for the program with this `key`, whose scores are all higher by `change`.
    pub fn shifted(mut self, key: CodeHash, change: f64) -> Self {
        let total = match &mut self.standing {
            Standing::Measured(Score { total, .. }) | Standing::CutShort(total) => Some(total),
            Standing::Rejected(_) => None,
        };
        total.into_iter().chain(&mut self.samples).for_each(|score| *score += change);
        Self { key: Some(key), ..self }
    }
}

/// The two answers that a study seeks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Track {
    /// The best recipe for a user who can take only options.
    Plain,
    /// The best recipe of all.
    Whole,
}

impl Track {
    pub const BOTH: [Self; 2] = [Self::Plain, Self::Whole];

    pub fn name(self) -> &'static str {
        ["plain", "whole"][self as usize]
    }

    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// Why a trial was made.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    Baseline,
    /// To try a big move, or several at once.
    Move,
    /// To try a strategy's proposal. Only these count towards `--trials`.
    Search,
    /// To see whether the leader can do with less.
    Shorten,
    /// To measure a part of the answer.
    Ladder,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Move => "move",
            Self::Search => "search",
            Self::Shorten => "shorten",
            Self::Ladder => "ladder",
        }
    }
}

/// One recipe, measured.
#[derive(Clone)]
pub(crate) struct Trial {
    pub purpose: Purpose,
    pub track: Track,
    /// What proposed it.
    pub technique: String,
    pub worker: String,
    /// Seconds into the campaign.
    pub ended: f64,
    pub recipe: Recipe,
    /// The leader that it set out to replace.
    pub parent: Recipe,
    pub measurement: Measurement,
}

impl Trial {
    pub fn of_baseline(worker: String, measurement: Measurement) -> Self {
        let (purpose, track) = (Purpose::Baseline, Track::Plain);
        let (technique, recipe, parent) =
            (purpose.name().into(), Recipe::default(), Recipe::default());
        Self { purpose, track, technique, worker, ended: 0.0, recipe, parent, measurement }
    }
}

/// How far the search for an order of passes has got.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ordering {
    /// The recipe that the order is for.
    #[serde(default)]
    pub base: Recipe,
    /// That recipe with the best order so far, which has been linked and run.
    pub variant: Variant,
    /// Its score less that of the base.
    pub difference: f64,
    pub memory: Memory,
}

impl Ordering {
    pub fn recipe(&self) -> Recipe {
        self.base.with(&Vec::from_iter(self.variant.pass_orders()))
    }
}

/// A kind of step that a study did not get to measure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotTried {
    /// The kind.
    pub kind: Kind,
    /// Why not, as a phrase.
    pub reason: String,
}

impl NotTried {
    /// The reason for a kind that the user has left out.
    pub(crate) const UNWANTED: &str = "--only or --without leaves it out";
}

/// A measured speedup; above 1 is better, for any objective.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gain {
    /// The best estimate.
    pub speedup: f64,
    /// Its 95% confidence interval.
    pub interval: [f64; 2],
}

impl Default for Gain {
    fn default() -> Self {
        Estimate::exact(0.0).into()
    }
}

impl fmt::Display for Gain {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (speedup, [low, high]) = (self.speedup, self.interval);
        if low == high {
            return write!(formatter, "{speedup:.3}x");
        }
        write!(formatter, "{speedup:.3}x ({low:.3} to {high:.3})")
    }
}

impl From<Estimate> for Gain {
    /// From the logarithm of a speedup.
    fn from(log: Estimate) -> Self {
        // JSON has no infinity.
        let ratio = |log: f64| log.exp().min(f64::MAX);
        Self { speedup: ratio(log.centre), interval: [ratio(log.low()), ratio(log.high())] }
    }
}

/// Something measured beside the answer: a standard level, a probe, or one flag's effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Aside {
    /// What was measured.
    pub name: String,
    /// Its speedup.
    #[serde(flatten)]
    pub gain: Gain,
    /// Whether its output differed from the baseline's.
    pub changes_output: bool,
    /// The speedup of each of its runs, over the median run of what it was measured against.
    #[serde(default)]
    pub runs: Vec<f64>,
    /// Names its build, for finding trials of the same one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<CodeHash>,
}

/// A step that the user has not allowed, measured on top of the whole recipe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prospect {
    /// The class that `--allow` must name.
    pub allow: Class,
    /// Its speedup over the whole recipe.
    #[serde(flatten)]
    pub gain: Gain,
    /// What it gives up.
    pub price: String,
}

/// The note for a standard level that was rejected.
pub(crate) fn why_unlisted(level: &str, cause: Cause) -> String {
    format!("{level} is not listed: it {cause}.")
}

/// The answer's result on one workload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkloadGain {
    /// The command.
    pub run: String,
    /// Whether the search never saw it.
    pub held_out: bool,
    /// The objective's value for each of the baseline's confirming runs.
    pub baseline: Vec<f64>,
    /// The same for the answer.
    pub tuned: Vec<f64>,
    /// The speedup on this workload alone.
    #[serde(flatten)]
    pub gain: Gain,
}

/// The sizes of a linked program, in bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Footprint {
    /// Code and initialised data.
    pub flash: u64,
    /// Initialised and zeroed data.
    pub ram: u64,
}

/// A candidate that no other beats on both the objective and the `--versus` objective.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TradeOff {
    /// The flags after the baseline's, and any parameters.
    pub settings: Vec<String>,
    /// Its speedup on the objective.
    #[serde(flatten)]
    pub gain: Gain,
    /// Its value of the second objective, as a multiple of the baseline's.
    pub versus: f64,
    /// Names its build, for finding trials of the same one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<CodeHash>,
}

/// An answer, and the evidence for it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Proof {
    #[serde(default)]
    pub recipe: Recipe,
    pub variant: Variant,
    /// The profile that it was built with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// The script that reordered its code, with that script's profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<Profile>,
    /// The plain export that it was built from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain: Option<Plain>,
    pub code: Option<CodeHash>,
    /// The code that it was measured against.
    #[serde(default)]
    pub baseline_code: Option<CodeHash>,
    pub gain: Gain,
    pub rounds: usize,
    /// Whether the two runs of each round were a duet.
    #[serde(default)]
    pub shared_core: bool,
    /// The speedup of each of the baseline's runs, then the answer's, over the baseline's median.
    #[serde(default)]
    pub runs: [Vec<f64>; 2],
    pub workloads: Vec<WorkloadGain>,
    /// The baseline's, then the answer's.
    pub footprints: Option<[Footprint; 2]>,
    /// The share that it adds to the baseline's peak memory, if it has memory settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra_memory: Option<f64>,
    /// The answer without each of its settings in turn, for `explain` to measure.
    pub ablations: Vec<(String, Variant)>,
}

impl Proof {
    /// An answer that only trials have measured, and so has no rounds.
    pub fn estimated(recipe: Recipe, variant: Variant, gain: Gain) -> Self {
        Self { recipe, variant, gain, ..Self::default() }
    }

    /// Its patches as one unified diff.
    pub fn patch(&self) -> String {
        self.variant.delta.patches.values().cloned().collect()
    }
}

/// How a study ended.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Conclusion {
    /// The plain answer; `None` when no plain recipe measurably beat the baseline.
    pub proof: Option<Proof>,
    /// The best recipe of all, if it gains more than the plain answer.
    pub whole: Option<Proof>,
    pub not_tried: Vec<NotTried>,
    /// The seconds that would have been enough, if the budget left a big move untried.
    pub needed_budget: Option<f64>,
    /// The study has been given more since, and has not ended again.
    pub is_reopened: bool,
    /// No finalist kept the limits, and neither does the baseline.
    pub breaks_limits: bool,
    pub levels: Vec<Aside>,
    pub probes: Vec<Aside>,
    /// What a class would add to the best recipe of all.
    pub prospect: Option<Prospect>,
    pub front: Vec<TradeOff>,
    /// The measured worth of each of the answer's settings, once `explain` has run.
    pub effects: Vec<Aside>,
    /// Where the best recipe gains and why, once that has been looked into.
    pub savings: Option<Vec<Saving>>,
    /// The finalists that were rejected, or that showed no gain on fresh runs.
    pub disproved: Vec<Recipe>,
    /// Why each finalist that did not hold up was rejected.
    pub rejected: Vec<Rejection>,
    pub notes: Vec<String>,
    pub checks: Vec<String>,
}

impl Conclusion {
    /// The best recipe that was confirmed.
    pub fn best(&self) -> Option<&Proof> {
        self.whole.as_ref().or(self.proof.as_ref())
    }

    /// The confirmed answer of a track.
    pub fn of(&self, track: Track) -> Option<&Proof> {
        if track == Track::Plain { self.proof.as_ref() } else { self.best() }
    }
}

/// What the search did, and what flagtune itself cost, in the latest run of `tune`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Effort {
    /// The strategy's own account.
    #[serde(flatten)]
    pub report: Report,
    /// An estimate of the seconds that trials skipped by a model would have taken.
    pub estimated_seconds_saved: f64,
    /// The energy that the processors used, where it can be read.
    pub joules: Option<f64>,
    /// An estimate of the energy that skipped trials would have used.
    pub estimated_joules_saved: Option<f64>,
    /// The seconds that each phase took, in the order that they began.
    pub phases: Vec<(String, f64)>,
    /// Seconds from the start of the command to the first trial.
    pub first_trial_after: Option<f64>,
    /// flagtune's own CPU seconds, without its builds and runs.
    pub own_cpu_seconds: f64,
    /// flagtune's own peak memory in bytes.
    pub own_peak_memory: u64,
}
