//! `flagtune predict`: options from a learned model, with no search.

mod extract;
mod first;
mod measure;
mod result;
mod source;
mod states;
mod walk;

use clap::Args;
use flagtune_measure::Instant;
use flagtune_measure::dynamic::Kind;
use flagtune_predict::{FeatureSet, Learner, Model, ORIGIN, Policy, Score, State};
use flagtune_toolchain::Family;
use flagtune_toolchain::export::Format;

pub(crate) use self::extract::{Extractor, add_dynamic_features};
pub(crate) use self::first::Foresight;
pub use self::result::{PredictedFunction, Prediction, PredictionOutcome};
pub(crate) use self::source::{model_for, read};
pub(crate) use self::states::ModelStates;
pub(crate) use self::walk::Hot;
use self::walk::{Advice, Walker};
use crate::config::Config;
use crate::error::{Error, Result, refuse};
use crate::lab::{Attempt, Baseline, Depth, Lab, Sampled, Stop, blame, hot};
use crate::objective::Quantity;
use crate::observer::{Observer, Progress};
use crate::space::discover;
use crate::variant::Variant;

const PREDICTING: &str = "The prediction";

/// How to predict, besides the [`Options`](crate::Options) that describe the program.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct PredictOptions {
    /// Measure the prediction's speed, and withdraw it if it gains nothing
    #[arg(long, help_heading = PREDICTING)]
    pub verify: bool,
    /// List up to this many predictions; with --verify, measure them and keep the best [default: 1]
    #[arg(long, value_name = "N", help_heading = PREDICTING)]
    pub top: Option<std::num::NonZeroUsize>,
    /// judge, forest, neat, nearest or fixed [default: the one that did best in validation]
    #[arg(long, value_name = "NAME", help_heading = PREDICTING)]
    pub learner: Option<Learner>,
    /// static, dynamic or combined [default: the best that this machine can extract]
    #[arg(long, value_name = "NAME", help_heading = PREDICTING)]
    pub feature_set: Option<FeatureSet>,
    /// Print each hot function's features, at each state that the model looks at
    #[arg(long, help_heading = PREDICTING)]
    pub show_features: bool,
    /// Print it for a build system: flags, make, cmake, meson or wrapper
    #[arg(long, conflicts_with = "json", help_heading = PREDICTING)]
    pub format: Option<Format>,
}

impl Prediction {
    /// Builds and samples the program in a temporary copy, and asks the model about its hot
    /// functions.
    pub fn of(config: &Config, options: &PredictOptions, observer: &dyn Observer) -> Result<Self> {
        let quantity = config.objective.quantity;
        if !matches!(quantity, Quantity::Time | Quantity::Metric) {
            refuse!("the model knows only of speed; for {quantity}, use `flagtune tune`");
        }
        if config.subject.is_none() {
            refuse!("there is no compiler to predict options for; give source files or --build");
        }
        observer.progress(&Progress::at("building the baseline"));
        Lab::with_temporary(config, |lab| {
            let started = Instant::now();
            let model = model_of(&lab)?;
            let loading = started.elapsed().as_secs_f64();
            observer.progress(&Progress::at("finding the hot functions"));
            let Baseline { mut bench, .. } = Baseline::measure(lab, &|note| observer.note(&note))?;
            let sampled = bench.lab().sample(&bench.lab().baseline, Depth::Shares);
            let (mut prediction, variants) =
                predict(bench.lab(), sampled, &model, options, observer)?;
            if options.verify {
                observer.progress(&Progress::at("measuring on fresh runs"));
                prediction.measure(&mut bench, variants)?;
            } else {
                observer.progress(&Progress::at("checking the output"));
                prediction.check(&mut bench, variants)?;
            }
            Ok(prediction.after(loading))
        })
    }

    fn after(self, reading_seconds: f64) -> Self {
        Self { seconds: self.seconds + reading_seconds, reading_seconds, ..self }
    }
}

fn model_of(lab: &Lab) -> Result<Model> {
    let family = lab.facts().and_then(|facts| Some(facts.compiler.as_ref()?.family));
    match family.map(|family| model_for(&lab.config, family)).transpose()?.flatten() {
        Some(model) => Ok(model),
        None if family == Some(Family::Rustc) => {
            refuse!("there are models for GCC and Clang, not for rustc; use `flagtune tune`")
        }
        None if family.is_some() => {
            refuse!("there is no model to predict with; name one with --model")
        }
        None => refuse!("the build uses neither GCC nor Clang, so there is no model for it"),
    }
}

/// The prediction, and the variants of its top few.
fn predict(
    lab: &Lab,
    sampled: Result<Sampled>,
    model: &Model,
    options: &PredictOptions,
    observer: &dyn Observer,
) -> Result<(Prediction, Vec<Variant>)> {
    let mut functions = match sampled {
        // The only I/O that fails here, and not in every other run too, is the sampler's.
        Err(error @ Error::Io { .. }) => {
            observer.note(&format!("The hot functions cannot be found: {error}"));
            Vec::new()
        }
        sampled => hot_functions(lab, &sampled?)?,
    };
    observer.progress(&Progress::at("extracting features"));
    let kind = dynamic_features(lab, &mut functions, model, options, observer)?;
    let started = Instant::now();
    let (score, policy) = choose(model, options, kind)?;
    let preparing = started.elapsed();

    let branches = discover(lab)?;
    lab.note_on_held_files()?.inspect(|note| observer.note(note));
    let model_states = &ModelStates::new(policy.tree(), &branches[0]).with_allowed_classes();
    let wants_features = options.show_features || policy.reads_features();
    let mut walker =
        Walker { policy: &policy, model_states, extractor: Extractor::new(lab), wants_features };
    let (mut advice, variant) =
        advise_what_builds(lab, &mut walker, &functions, options, observer)?;
    advice.thinking += preparing;

    let mut variants = vec![variant];
    let mut prediction = Prediction::new(lab, model, score, advice.thinking);
    let mut others = Vec::new();
    for &state in &advice.shortlist[1..] {
        let files = advice.files.keys().map(|file| (file.clone(), state)).collect();
        others.extend(
            if_fit(model_states.variant(lab, state, &files))?.map(|variant| (state, variant)),
        );
    }
    let builds = lab.build_all(others.iter().map(|(_, variant)| variant.clone()));
    for ((state, _), built) in others.into_iter().zip(builds) {
        if let Some(candidate) = if_fit(built)? {
            variants.push(candidate.variant);
            prediction.other_courses.push((model_states.steps(state), model_states.flags(state)));
        }
    }
    prediction.describe(&functions, &advice.walks, model_states, options.show_features);
    prediction.adopt(lab, &variants, 0);
    Ok((prediction, variants))
}

/// The hot functions among those that the build compiles.
pub(crate) fn hot_functions(lab: &Lab, sampled: &Sampled) -> Result<Vec<Hot>> {
    let mut functions = lab.functions(&lab.baseline, sampled)?;
    functions.retain(|function| Hot::new(function).is_some());
    Ok(hot(functions, lab.config.threshold()).iter().filter_map(Hot::new).collect())
}

/// Extracts them if they are wanted, and gives their kind if every function now has them.
fn dynamic_features(
    lab: &Lab,
    functions: &mut [Hot],
    model: &Model,
    options: &PredictOptions,
    observer: &dyn Observer,
) -> Result<Option<Kind>> {
    let is_usable = |score: &&Score| {
        is_wanted(score, options, score.inputs.kind().filter(|kind| kind.is_available()))
    };
    let needed = model.scores().find(is_usable).and_then(|score| score.inputs.kind());
    let is_shown = options.show_features && options.feature_set != Some(FeatureSet::Static);
    let shown = || is_shown.then(Kind::available).flatten();
    let Some(kind) = needed.or_else(shown) else { return Ok(None) };
    let fault = match add_dynamic_features(lab, functions, kind) {
        Ok(()) if functions.iter().all(|function| function.dynamic.is_some()) => {
            return Ok(Some(kind));
        }
        Ok(()) => "a hot function was not reached in the time allowed".into(),
        Err(Error::Interrupted) => return Err(Error::Interrupted),
        Err(error) => error.to_string(),
    };
    observer.note(&format!("There are no dynamic features: {fault}"));
    Ok(None)
}

/// Whether the user would have this predictor, and dynamic features of `kind` are enough for it.
fn is_wanted(score: &Score, options: &PredictOptions, kind: Option<Kind>) -> bool {
    options.learner.is_none_or(|learner| learner == score.learner)
        && options.feature_set.is_none_or(|set| set == score.inputs.set())
        && score.inputs.kind().is_none_or(|needed| Some(needed) == kind)
}

fn choose<'a>(
    model: &'a Model,
    options: &PredictOptions,
    kind: Option<Kind>,
) -> Result<(&'a Score, Policy<'a>)> {
    if let Some(found) = model.policy(|score| is_wanted(score, options, kind)) {
        return Ok(found);
    }
    let mut trained = model.scores().filter_map(|score| score.inputs.kind());
    match trained.find(|&it| model.scores().any(|score| is_wanted(score, options, Some(it)))) {
        Some(needed) => refuse!(
            "the model's dynamic features are {needed}, and none such could be extracted here \
             (simulated ones need Valgrind, and counted ones hardware counters); use --feature-set static"
        ),
        None => {
            let known: Vec<_> =
                model.scores().map(|it| format!("{} on {}", it.learner, it.inputs.set())).collect();
            refuse!("the model has no such predictor, only: {}", known.join(", "))
        }
    }
}

/// Builds the prediction, so that one that fails to, or would round differently, is never printed.
/// Passes are given up first, and then one fork after another on the way back to the origin.
fn advise_what_builds(
    lab: &Lab,
    walker: &mut Walker,
    functions: &[Hot],
    options: &PredictOptions,
    observer: &dyn Observer,
) -> Result<(Advice, Variant)> {
    let (model_states, tree) = (walker.model_states, walker.model_states.tree);
    let has_only_flags = |state| !model_states.has_passes(state);
    let mut allowed = model_states.open.clone();
    if matches!(options.format, Some(Format::Flags | Format::Meson)) {
        keep_only(&mut allowed, has_only_flags);
    }
    loop {
        let mut advice = walker.advise(functions, &allowed, options.top.map_or(1, usize::from))?;
        if options.format == Some(Format::Flags) {
            advice.files.clear();
        }
        observer.progress(&Progress::at("building the prediction"));
        let variant = model_states.variant(lab, advice.shortlist[0], &advice.files);
        let mut states = advice.files.values().chain(&advice.shortlist[..1]).copied();
        let furthest = states.clone().max_by_key(|&state| tree.path(state).len());
        let rejection = match variant.and_then(|variant| lab.build(variant)) {
            Err(Stop::Rejected(rejection, _)) if furthest != Some(ORIGIN) => rejection,
            built => return Ok((advice, blame(built, "every prediction is unfit")?.variant)),
        };
        observer.note(&format!("A prediction {rejection}"));
        if states.all(has_only_flags) {
            let furthest = furthest.expect("the shortlist has a first state");
            let fork = tree.fork_of(furthest);
            let suspect = if fork == ORIGIN { furthest } else { fork };
            keep_only(&mut allowed, |state| !tree.path(state).contains(&suspect));
        } else {
            keep_only(&mut allowed, has_only_flags);
        }
    }
}

fn keep_only(allowed: &mut [bool], is_kept: impl Fn(State) -> bool) {
    allowed.iter_mut().enumerate().for_each(|(state, is)| *is &= is_kept(state));
}

/// `None` for what is rejected.
pub(crate) fn if_fit<T>(attempt: Attempt<T>) -> Result<Option<T>> {
    match attempt {
        Err(Stop::Rejected(..)) => Ok(None),
        other => blame(other, "unfit").map(Some),
    }
}
