//! `flagtune compare`: the user's own recipes, checked and measured as an answer is.

mod text;

use std::time::Duration;

use flagtune_measure::Instant;
use flagtune_toolchain::Class;
use serde::Serialize;

use crate::config::{Config, OwnRecipe};
use crate::error::{Result, refuse};
use crate::handover::ExportFolder;
use crate::lab::{
    Attempt, Baseline, Bench, Candidate, Evidence, Lab, Rounds, Stop, Workloads, blame,
};
use crate::observer::{Observer, Progress};
use crate::plan::{FEWEST_ROUNDS, MOST_PLANNED_ROUNDS};
use crate::record::{Gain, WorkloadGain};
use crate::rejection::Rejection;
use crate::variant::Variant;

/// Without a `--budget`, the runs go on for about this long for each recipe.
const USUAL_TIME: Duration = Duration::from_secs(10);

/// The share of the runs' time that is kept for measuring the best two against each other.
const SHARE_OF_THE_LEAD: f64 = 0.3;

/// What `flagtune compare` found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ranking {
    /// The recipes that passed every check, the best first.
    pub measured: Vec<MeasuredRecipe>,
    /// The first one's speedup over the second, from runs of their own.
    pub lead: Option<Gain>,
    /// The recipes that did not.
    pub rejected: Vec<RejectedRecipe>,
    /// What every run was checked for.
    pub checks: Vec<String>,
}

/// A recipe whose output is the baseline's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MeasuredRecipe {
    /// As it was given.
    pub recipe: String,
    /// Its speedup over the baseline.
    #[serde(flatten)]
    pub gain: Gain,
    /// How many pairs of runs measured that.
    pub rounds: usize,
    /// Whether the two runs of each pair went on at once, on one core.
    pub shared_core: bool,
    /// Its result on each workload.
    pub workloads: Vec<WorkloadGain>,
    /// Whether it builds the very code that the baseline has.
    pub same_code: bool,
    /// Whether it is over a `--limit`.
    pub breaks_limits: bool,
    /// The classes that `tune` would need an `--allow` for, in order to try its flags.
    pub gives_up: Vec<Class>,
    /// Whether its code may round otherwise on other inputs, or lacks some of the baseline's hardening
    /// or exported symbols.
    pub fails_inspection: bool,
}

/// A recipe that failed to build or to run, or changed the output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RejectedRecipe {
    /// As it was given.
    pub recipe: String,
    /// Why.
    #[serde(flatten)]
    pub rejection: Rejection,
}

/// One of the recipes, once it has been built.
struct Build<'a> {
    name: &'a String,
    candidate: Candidate,
    keeps_promises: bool,
}

impl Ranking {
    /// Builds each recipe of `--try` in a private copy, and measures all in the same rounds.
    pub fn of(config: &Config, observer: &dyn Observer) -> Result<Self> {
        if config.own_recipes.is_empty() {
            refuse!("there is nothing to compare; give each recipe with --try, such as --try -O2");
        }
        let deadline = config.options.budget.and_then(|it| Instant::now().checked_add(it.0));
        let variants = config.own_recipes.iter().map(|recipe| variant_of(recipe, config));
        let variants = variants.collect::<Result<Vec<_>>>()?;
        let patches = variants.iter().flat_map(|variant| variant.delta.patches.clone());
        let config = Config { reversed_patches: patches.collect(), ..config.clone() };

        observer.progress(&Progress::at("building the baseline"));
        Lab::with_temporary(&config, |lab| {
            observer.progress(&Progress::at("running the baseline"));
            let Baseline { mut bench, .. } = Baseline::measure(lab, &|note| observer.note(&note))?;
            let recipes = config.options.own_recipes.iter().zip(variants);
            blame(Self::measure(&mut bench, recipes, deadline, observer), "the baseline fails")
        })
    }

    fn measure<'a>(
        bench: &mut Bench,
        recipes: impl Iterator<Item = (&'a String, Variant)>,
        deadline: Option<Instant>,
        observer: &dyn Observer,
    ) -> Attempt<Self> {
        let lab = bench.lab().clone();
        let mut rejected = Vec::new();
        let mut reject = |name: &String, Rejection { cause, detail }: &Rejection| {
            let rejection = Rejection::new(*cause, lab.as_the_user_sees(detail));
            rejected.push(RejectedRecipe { recipe: name.clone(), rejection });
        };
        let mut builds = Vec::new();
        for (name, variant) in recipes {
            observer.progress(&Progress::at(&format!("building {name}")));
            match lab.build_as_given(variant) {
                Ok((candidate, keeps_promises)) => {
                    builds.push(Build { name, candidate, keeps_promises });
                }
                Err(Stop::Rejected(rejection, _)) => reject(name, &rejection),
                Err(stop) => return Err(stop),
            }
        }

        observer.progress(&Progress::at("measuring on fresh runs"));
        let left = deadline.map(|it| it.saturating_duration_since(Instant::now()));
        let time = left.unwrap_or(USUAL_TIME * builds.len() as u32);
        let most = if bench.noise.is_none() { FEWEST_ROUNDS } else { MOST_PLANNED_ROUNDS };
        let rounds = |share: f64| {
            let until = Instant::now() + time.mul_f64(share);
            Rounds::between(most.min(2 * FEWEST_ROUNDS), most, Some(until))
        };
        let compared = bench.compare_built(
            &lab.baseline,
            builds.iter().map(|build| (build, build.candidate.clone())).collect(),
            Workloads::All,
            || rounds(1.0 - SHARE_OF_THE_LEAD),
            |build, rejection, _| reject(build.name, rejection),
        )?;
        let mut measured = Vec::new();
        for (build, comparison) in compared {
            match bench.evidence(&build.candidate, comparison) {
                Err(Stop::Rejected(rejection, _)) => reject(build.name, &rejection),
                evidence => measured.push((build, MeasuredRecipe::new(build, evidence?, &lab))),
            }
        }
        measured.sort_by(|(_, a), (_, b)| {
            a.breaks_limits.cmp(&b.breaks_limits).then(b.gain.speedup.total_cmp(&a.gain.speedup))
        });

        // The best may owe its place to luck, so its lead is measured on other runs.
        let mut lead = None;
        if let [(best, _), (second, _), ..] = measured[..] {
            let compared = bench.compare_built(
                &second.candidate,
                vec![(best.name, best.candidate.clone())],
                Workloads::Tuning,
                || rounds(SHARE_OF_THE_LEAD),
                |name, rejection, _| reject(name, rejection),
            )?;
            lead = compared.first().map(|(_, it)| it.gain(bench.scorer()).into());
            measured.drain(..usize::from(lead.is_none()));
        }
        let measured = measured.into_iter().map(|(_, recipe)| recipe).collect();
        Ok(Self { measured, lead, rejected, checks: bench.checks() })
    }
}

impl MeasuredRecipe {
    fn new(build: &Build, evidence: Evidence, lab: &Lab) -> Self {
        let Evidence { proof, breaks_limits, .. } = evidence;
        Self {
            recipe: build.name.clone(),
            gain: proof.gain,
            rounds: proof.rounds,
            shared_core: proof.shared_core,
            workloads: proof.workloads,
            same_code: build.candidate.key == lab.baseline.key,
            breaks_limits,
            gives_up: lab.forbidden_classes(&proof.variant),
            fails_inspection: !build.keeps_promises,
        }
    }
}

fn variant_of(recipe: &OwnRecipe, config: &Config) -> Result<Variant> {
    let supervisor = config.supervisor()?;
    match recipe {
        OwnRecipe::Exported(path) => {
            ExportFolder::of_recipe(&config.root, path)?.variant(&supervisor)
        }
        OwnRecipe::Typed(typed) => {
            let mut variant = Variant::baseline(&config.parameters);
            variant.delta.compiler = typed.find_compiler(&supervisor)?;
            variant.delta.flags.extend(typed.flags.iter().cloned());
            Ok(variant)
        }
    }
}
