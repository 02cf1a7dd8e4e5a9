//! What a study found, as data.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use flagtune_toolchain::{InstructionSet, Passes, Subject};
use serde::Serialize;

use super::answers::Answers;
use super::export::printed;
use super::struck::strike_out;
use super::{RecipeOutcome, RecipeSummary, ladder};
use crate::axes::Axes;
use crate::blame::{Blame, Evidence, Obstacle};
use crate::config::Value;
use crate::error::Result;
use crate::history::Leaders;
use crate::objective::Quantity;
use crate::recipe::Kind;
use crate::record::{
    Aside, Conclusion, Effort, Footprint, Gain, Purpose, Track, TradeOff, WorkloadGain,
};
use crate::rejection::{Cause, Rejection};
use crate::store::{Campaign, Store};

const TRAINING_INPUT: &str = "The profile was judged on the input that it was trained on, so other inputs \
                              may gain less; --held-out measures that.";

/// How a study stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Fresh runs confirmed an answer.
    Improved,
    /// Nothing measurably beat the baseline.
    NoImprovement,
    /// Tuning is running or was stopped; the best so far is not confirmed.
    #[default]
    Unfinished,
}

/// What `tune` and `status` print. As JSON it is their `--json` output.
///
/// `recipe` is the best answer of all. The other fields describe the plain answer: the best with no
/// patch, no compiler that the user has not named, and no profile unless they have allowed one.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The best recipe of all, step by step.
    pub recipe: RecipeSummary,
    /// How the study stands.
    pub outcome: Outcome,
    /// The answer's speedup over the baseline.
    #[serde(flatten)]
    pub gain: Gain,
    /// The compiler to use.
    pub compiler: Option<String>,
    /// The baseline's compiler.
    pub baseline_compiler: Option<String>,
    /// Flags to append to the baseline's, when compiling and linking.
    pub flags: Vec<String>,
    /// Flags to append after those, for some sources.
    pub files: BTreeMap<String, Vec<String>>,
    /// Sources that get of `flags` only those on which all files must agree.
    pub held: BTreeSet<String>,
    /// What a processor must have to run the answer, if that is more than the baseline needs.
    pub instruction_set: Option<String>,
    /// LLVM pass pipelines for some sources.
    pub passes: BTreeMap<String, String>,
    /// How each of those differs from Clang's own.
    pub pass_edits: BTreeMap<String, Vec<String>>,
    /// How many orders of passes have been tried, each on one source.
    pub pass_trials: usize,
    /// Whether the answer is built with a profile.
    pub pgo: bool,
    /// The value of each of the user's parameters.
    pub parameters: BTreeMap<String, Value>,
    /// The search's trials so far.
    pub trials: usize,
    /// How many of them were kept from before the options changed.
    pub inherited: usize,
    /// The trials of big moves, which are not among those.
    pub moves: usize,
    /// Who ran the search's trials.
    pub workers: Vec<WorkerTrials>,

    /// What was optimised.
    pub objective: Option<Quantity>,
    /// Whether a higher value of it is better.
    pub maximize: bool,
    /// The baseline's flags, when the program is a list of sources.
    pub baseline_flags: Option<Vec<String>>,
    /// How many pairs of runs confirmed the answer.
    pub rounds: usize,
    /// Whether the two runs of each pair went on at once, on one core.
    pub shared_core: bool,
    /// The answer's result on each workload.
    pub workloads: Vec<WorkloadGain>,
    /// The sizes of the baseline and of the answer.
    pub footprints: Option<[Footprint; 2]>,
    /// No candidate keeps the limits, and neither does the baseline.
    pub breaks_limits: bool,
    /// The standard levels against the baseline, but for any that was ever rejected.
    pub levels: Vec<Aside>,
    /// What options that were not allowed would add to the answer, where that is measurable.
    pub probes: Vec<Aside>,
    /// The second objective of the trade-off front.
    pub versus: Option<Quantity>,
    /// The trade-off front.
    pub front: Vec<TradeOff>,
    /// What every run was checked for.
    pub checked: Vec<String>,
    /// Trials that could not win, by cause.
    pub rejections: Vec<Rejections>,
    /// What the search stopped trying because it kept failing.
    pub obstacles: Vec<Obstacle>,
    /// Set where there is no improvement, but the search had no fair chance of finding one.
    pub inconclusive: Option<Inconclusive>,
    /// Anything else that the user should know.
    pub notes: Vec<String>,
    /// Whether a `tune` has the study open now.
    pub running: bool,
    /// The seconds spent so far.
    pub spent: f64,
    /// The budget in seconds.
    pub budget: Option<f64>,
    /// What the search did in the latest run.
    pub search: Effort,
    /// Where `tune` wrote its HTML report, from the folder that was tuned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
}

/// One worker's part in a study.
#[derive(Clone, Debug, Serialize)]
pub struct WorkerTrials {
    /// `local`, or a host's name.
    pub name: String,
    /// How many trials it finished.
    pub trials: usize,
}

/// The trials that were rejected for one cause.
#[derive(Clone, Debug, Serialize)]
pub struct Rejections {
    /// How many there were.
    pub trials: usize,
    /// The first of them.
    #[serde(flatten)]
    pub first: Rejection,
}

/// Why a study without an answer does not show that there is none.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inconclusive {
    /// What most of the candidates that could have gained were rejected for.
    pub cause: Cause,
    /// How many were rejected for it.
    pub rejected: usize,
    /// Whether they were the finalists, and not the search's trials.
    pub were_finalists: bool,
    /// What would let them count, in a sentence.
    pub cure: String,
}

impl Inconclusive {
    fn of(conclusion: &Conclusion, trials: &[Rejections], blames: &[Blame]) -> Option<Self> {
        // A finalist that breaks a limit or slows a workload has been measured, and has fairly lost.
        let finalists = conclusion
            .rejected
            .iter()
            .filter(|it| !matches!(it.cause, Cause::Limit | Cause::Regression));
        let (first, rejected, were_finalists) = match finalists.clone().next() {
            Some(first) => (first, finalists.filter(|it| it.cause == first.cause).count(), true),
            None => {
                let is_overwhelmed = |cause| blames.iter().any(|it| it.is_overwhelmed_by(cause));
                let most = trials.first().filter(|it| is_overwhelmed(it.first.cause))?;
                (&most.first, most.trials, false)
            }
        };
        Some(Self {
            cause: first.cause,
            rejected,
            were_finalists,
            cure: Evidence::new(first).cure(),
        })
    }
}

impl Summary {
    /// The instruction set that the answer's flags ask for.
    pub(super) fn needs(&self) -> Option<InstructionSet> {
        let flags = self.flags.iter().chain(self.files.values().flatten());
        InstructionSet::needed_by(&flags.cloned().collect::<Vec<_>>())
    }

    pub(super) fn of(store: &Store, campaign: &Campaign) -> Result<Self> {
        let (answers, setup) = (Answers::read(store, campaign)?, campaign.setup.clone());
        let plain = answers.best(Track::Plain);
        let mut variant = plain.map_or(setup.baseline, |proof| proof.variant.clone());
        if let Some(answer) = printed(campaign, plain) {
            variant.delta = answer.fitted().delta;
        }
        let workers = store.trials_by_worker(campaign.id)?;
        let rejections = store.rejections(campaign.id)?;
        let blames = if rejections.is_empty() { Vec::new() } else { blames(store, campaign)? };
        let passes = variant.delta.passes.iter();
        let edits = |passes: &Passes| passes.edits.iter().map(ToString::to_string).collect();
        let mut summary = Self {
            passes: passes.clone().map(|(file, it)| (file.clone(), it.pipeline.clone())).collect(),
            pass_edits: passes.map(|(file, it)| (file.clone(), edits(it))).collect(),
            pass_trials: store.ordering(campaign.id)?.map_or(0, |it| it.memory.tries()),
            baseline_compiler: setup.compiler.as_ref().map(|compiler| compiler.command.clone()),
            compiler: variant.delta.compiler.or(setup.compiler).map(|compiler| compiler.command),
            flags: variant.delta.flags,
            files: variant.delta.files,
            held: variant.delta.held,
            pgo: variant.delta.pgo,
            parameters: variant.parameters,
            trials: workers.iter().map(|(_, trials)| trials).sum(),
            workers: workers
                .into_iter()
                .map(|(name, trials)| WorkerTrials { name, trials })
                .collect(),
            objective: Some(setup.objective),
            maximize: setup.maximize,
            baseline_flags: match setup.subject {
                Some(Subject::Sources { flags, .. }) => Some(flags),
                _ => None,
            },
            versus: setup.versus,
            checked: setup.checks,
            notes: setup.notes,
            obstacles: blames.iter().flat_map(Blame::obstacles).collect(),
            moves: answers.trials.iter().filter(|it| it.purpose == Purpose::Move).count(),
            rejections: rejections
                .into_iter()
                .map(|(first, trials)| Rejections { trials, first })
                .collect(),
            spent: campaign.spent.as_secs_f64(),
            budget: campaign.allowance.budget.map(|budget| budget.as_secs_f64()),
            search: campaign.effort.clone().unwrap_or_default(),
            ..Self::default()
        };

        summary.instruction_set = summary.needs().map(|needs| needs.to_string());

        if let Some(proof) = plain {
            (summary.gain, summary.rounds) = (proof.gain, proof.rounds);
            summary.shared_core = proof.shared_core;
            (summary.workloads, summary.footprints) = (proof.workloads.clone(), proof.footprints);
        }
        summary.inherited = summary.trials.saturating_sub(store.own_trial_count(campaign.id)?);
        summary.recipe.is_plain = true;
        if let Some(whole) = answers.best(Track::Whole) {
            summary.recipe = RecipeSummary {
                gain: whole.gain,
                rounds: whole.rounds,
                shared_core: whole.shared_core,
                workloads: whole.workloads.clone(),
                steps: ladder::rungs(whole, &answers.trials),
                is_plain: plain.is_some_and(|plain| plain.recipe == whole.recipe),
                ..summary.recipe
            };
            if whole.recipe.has(Kind::Pgo) && setup.workloads.iter().all(|it| !it.held_out) {
                summary.notes.push(TRAINING_INPUT.into());
            }
        }
        let Some(mut conclusion) = campaign.conclusion.clone() else { return Ok(summary) };

        strike_out(&mut conclusion, store, campaign.id)?;
        if conclusion.best().is_none() && !conclusion.breaks_limits {
            summary.inconclusive = Inconclusive::of(&conclusion, &summary.rejections, &blames);
        }
        let is_open = summary.inconclusive.is_some() || conclusion.needed_budget.is_some();
        (summary.outcome, summary.recipe.outcome) = match (&conclusion.proof, conclusion.best()) {
            _ if conclusion.is_reopened => (Outcome::Unfinished, RecipeOutcome::Unfinished),
            (Some(_), _) => (Outcome::Improved, RecipeOutcome::Improved),
            (None, Some(_)) => (Outcome::NoImprovement, RecipeOutcome::Improved),
            (None, None) if is_open => (Outcome::NoImprovement, RecipeOutcome::Inconclusive),
            (None, None) => (Outcome::NoImprovement, RecipeOutcome::NoImprovement),
        };
        summary.recipe.not_tried = conclusion.not_tried;
        summary.recipe.prospect = conclusion.prospect;
        summary.recipe.needed_budget = conclusion.needed_budget;
        let rejected = conclusion.rejected.iter().map(|it| format!("A finalist {it}"));
        let mut rejected: Vec<_> = rejected.collect();
        rejected.dedup();
        Ok(Self {
            notes: rejected
                .into_iter()
                .take(3)
                .chain(conclusion.notes)
                .chain(summary.notes)
                .collect(),
            breaks_limits: conclusion.breaks_limits,
            levels: conclusion.levels,
            probes: conclusion.probes,
            front: conclusion.front,
            checked: conclusion.checks,
            ..summary
        })
    }
}

/// What the stored trials show of the options of each compiler that the search has used.
fn blames(store: &Store, campaign: &Campaign) -> Result<Vec<Blame>> {
    let (setup, mut leaders) = (&campaign.setup, Leaders::new(&campaign.options));
    let mut blames = BTreeMap::new();
    store.each_trial(campaign.id, |trial| {
        let (compiler, leads) = (trial.recipe.compiler(), leaders.learn(&trial));
        let (axes, blame) = match blames.entry(compiler.map(String::from)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let axes = Axes::of(&setup.axes, compiler)?;
                let blame = Blame::new(axes.all().to_vec(), setup.objective.is_static());
                new.insert((axes, blame))
            }
        };
        blame.learn(&trial, &axes.point(&trial.recipe), leads[trial.track as usize]);
        Ok(())
    })?;
    Ok(blames.into_values().map(|(_, blame)| blame).collect())
}
