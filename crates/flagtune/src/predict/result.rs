//! What `flagtune predict` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use flagtune_predict::{FeatureSet, Learner, Model, Score, static_names};
use flagtune_toolchain::InstructionSet;
use flagtune_toolchain::export::{self, Answer, Format};
use serde::Serialize;

use super::walk::Walk;
use super::{Hot, ModelStates};
use crate::error::Result;
use crate::lab::{Lab, Rejection};
use crate::record::Gain;
use crate::text::field;
use crate::units::{count, seconds, shell_words};
use crate::variant::Variant;

/// Options for a program, from a model.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    /// What is known of them.
    pub outcome: PredictionOutcome,
    /// Their speedup, if they were measured.
    #[serde(flatten)]
    pub gain: Option<Gain>,
    /// Why they were withdrawn.
    pub rejection: Option<Rejection>,
    /// What was checked.
    pub checked: Vec<String>,
    /// The baseline's compiler.
    pub compiler: String,
    /// Flags for the whole program, after the baseline's.
    pub flags: Vec<String>,
    /// Flags after those, for hot files that differ.
    pub files: BTreeMap<String, Vec<String>>,
    /// The files that keep the baseline's options.
    pub held: BTreeSet<String>,
    /// An LLVM pipeline for each file that has its own.
    pub passes: BTreeMap<String, String>,
    /// The hot functions, hottest first.
    pub functions: Vec<PredictedFunction>,
    /// The other predictions of `--top`: the flags of each, and any edits of the pipeline.
    pub alternatives: Vec<Vec<String>>,
    /// The learner that was asked.
    pub learner: Learner,
    /// The features that it was given.
    pub feature_set: FeatureSet,
    /// How many hot functions it was trained on.
    pub trained_functions: usize,
    /// The time that it took to read the model and to ask it, without extracting features.
    pub seconds: f64,
    /// The part of that which went to reading the model, before any feature was extracted.
    pub reading_seconds: f64,
    #[serde(skip)]
    pub(super) answer: Option<Answer>,
    /// The steps and flags of each prediction after the first.
    #[serde(skip)]
    pub(super) other_courses: Vec<(Vec<String>, Vec<String>)>,
}

/// What is known of a [`Prediction`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PredictionOutcome {
    /// It gives the same output, and has not been timed.
    Unmeasured,
    /// It gives the same output, measurably faster.
    Improved,
    /// It gives the same output and no measurable gain, and is withdrawn.
    NoImprovement,
    /// It failed, or changed the output, and is withdrawn.
    Rejected,
}

/// What the model would do with one function.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PredictedFunction {
    /// Its name.
    pub name: String,
    /// The source file that it is compiled in.
    pub file: String,
    /// Its share of the time, from 0 to 1.
    pub share: f64,
    /// The actions that were chosen, in order.
    pub steps: Vec<String>,
    /// Their flags, after the baseline's.
    pub flags: Vec<String>,
    /// With `--show-features`: the steps to each state that the model looked at.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub features_after: Vec<Vec<String>>,
    /// With `--show-features`: each static feature's value at each of those states, and each
    /// dynamic feature's one value.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_map")]
    pub features: Vec<(String, Vec<f64>)>,
}

fn as_map<S: serde::Serializer>(pairs: &[(String, Vec<f64>)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(pairs.iter().map(|(name, values)| (name, values)))
}

impl Prediction {
    /// The prediction in a form that a build system takes.
    pub fn export(&self, format: Format) -> Result<String> {
        let answer = self.answer.as_ref().expect("a prediction is for something that is built");
        Ok(export::render(format, answer)?)
    }

    pub(super) fn new(lab: &Lab, model: &Model, score: &Score, thinking: Duration) -> Self {
        let compiler = lab.facts().and_then(|facts| facts.compiler.as_ref());
        Self {
            outcome: PredictionOutcome::Unmeasured,
            gain: None,
            rejection: None,
            checked: Vec::new(),
            compiler: compiler.map(|compiler| compiler.command.clone()).unwrap_or_default(),
            flags: Vec::new(),
            files: BTreeMap::new(),
            held: BTreeSet::new(),
            passes: BTreeMap::new(),
            functions: Vec::new(),
            alternatives: Vec::new(),
            learner: score.learner,
            feature_set: score.inputs.set(),
            trained_functions: model.functions(),
            seconds: thinking.as_secs_f64(),
            reading_seconds: 0.0,
            answer: None,
            other_courses: Vec::new(),
        }
    }

    pub(super) fn describe(
        &mut self,
        hot: &[Hot],
        walks: &[Walk],
        model_states: &ModelStates,
        in_full: bool,
    ) {
        let functions = hot.iter().zip(walks).map(|(function, walk)| PredictedFunction {
            name: function.name.clone(),
            file: function.unit.clone(),
            share: function.share,
            steps: model_states.steps(walk.opinion.end),
            flags: model_states.flags(walk.opinion.end),
            features_after: walk
                .seen
                .iter()
                .filter(|_| in_full)
                .map(|(at, _)| model_states.steps(*at))
                .collect(),
            features: if in_full { named_features(function, walk) } else { Vec::new() },
        });
        self.functions = functions.collect();
    }

    /// Gives every function the steps of one of the top predictions, unless that is the first.
    pub(super) fn follow_course(&mut self, chosen: usize) {
        if let Some(model_states) = chosen.checked_sub(1).map(|other| &self.other_courses[other]) {
            self.functions.iter_mut().for_each(|it| (it.steps, it.flags) = model_states.clone());
        }
    }

    /// Makes one of `variants` the answer, and the others its alternatives.
    pub(super) fn adopt(&mut self, lab: &Lab, variants: &[Variant], chosen: usize) {
        let (config, delta) = (&lab.config, &variants[chosen].delta);
        (self.flags, self.files) = (delta.flags.clone(), delta.files.clone());
        self.held.clone_from(&delta.held);
        let passes = delta.passes.iter();
        self.passes = passes.map(|(file, own)| (file.clone(), own.pipeline.clone())).collect();
        let others = variants.iter().enumerate().filter(|(index, _)| *index != chosen);
        self.alternatives = others.map(|(_, other)| summary(other)).collect();
        let compiler = lab.facts().and_then(|facts| facts.compiler.clone());
        self.answer = config.subject.clone().map(|subject| {
            variants[chosen].answer(subject, compiler, &lab.baseline.variant, &config.workloads)
        });
    }

    /// What is known of the prediction, as a sentence.
    pub fn headline(&self) -> String {
        match (&self.rejection, self.gain) {
            (Some(rejection), _) => format!("Keep the baseline: the prediction {rejection}"),
            (None, None) => "Predicted, but unmeasured: the output is the same, and --verify \
                             measures the speed"
                .into(),
            (None, Some(gain)) if self.outcome == PredictionOutcome::Improved => {
                format!("Predicted and measured: the same output, at a speedup of {gain}")
            }
            (None, Some(gain)) => {
                format!(
                    "No measurable improvement: keep the baseline. The prediction measured {gain}"
                )
            }
        }
    }
}

fn named_features(function: &Hot, walk: &Walk) -> Vec<(String, Vec<f64>)> {
    let statics = static_names().into_iter().enumerate().map(|(index, name)| {
        (name.to_string(), walk.seen.iter().map(|(_, values)| values[index]).collect())
    });
    let dynamic = function.dynamic.iter().flat_map(|dynamic| {
        let rates = dynamic.kind.events().iter().zip(&dynamic.rates);
        rates.filter_map(|(event, rate)| {
            Some((format!("{event}_per_1000"), vec![rate.as_ref()?.exp_m1()]))
        })
    });
    statics.chain(dynamic).collect()
}

/// The flags of every file, and the edits of any pipeline, in one list.
fn summary(Variant { delta, .. }: &Variant) -> Vec<String> {
    let own = delta.files.iter().map(|(file, flags)| format!("{file}: {}", flags.join(" ")));
    let edits = delta.passes.values().take(1).flat_map(|passes| &passes.edits);
    delta.flags.iter().cloned().chain(own).chain(edits.map(ToString::to_string)).collect()
}

fn route(steps: &[String]) -> String {
    if steps.is_empty() { "no step".into() } else { steps.join(" > ") }
}

impl Display for Prediction {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}\n", self.headline())?;
        field(out, "compiler", [&self.compiler])?;
        let flags = if self.flags.is_empty() { "none".into() } else { shell_words(&self.flags) };
        field(out, "add flags", [flags])?;
        let files = self.files.iter().map(|(file, own)| format!("{file}: {}", shell_words(own)));
        field(out, "then, on", files)?;
        field(out, "but not on", &self.held)?;
        let reordered = |file| format!("{file} has its own; --format wrapper applies them");
        field(out, "passes", self.passes.keys().map(reordered))?;
        field(out, "runs on", InstructionSet::needed_by(&self.flags).map(|it| it.warning()))?;
        field(out, "or else", self.alternatives.iter().map(shell_words))?;
        let functions = self.functions.iter().map(|function| {
            let PredictedFunction { name, file, share, steps, .. } = function;
            format!("{:3.0}% {name} in {file}: {}", 100.0 * share, route(steps))
        });
        let is_general = self.functions.is_empty() && !self.flags.is_empty();
        let general = "no hot one was traced to a source file, so this is what helps most programs";
        let none = is_general.then(|| general.into());
        field(out, "functions", functions.chain(none))?;
        let predictor = match self.learner {
            Learner::Fixed => "the fixed recipe".into(),
            learner => format!("{learner} on {} features", self.feature_set),
        };
        let model = format!(
            "{predictor}, trained on {}; it took {}",
            count(self.trained_functions, "function"),
            seconds(self.seconds),
        );
        field(out, "model", [model])?;
        field(out, "checked", &self.checked)?;

        for function in self.functions.iter().filter(|function| !function.features.is_empty()) {
            writeln!(out, "\nFeatures of {}\n", function.name)?;
            for (column, steps) in (1..).zip(&function.features_after) {
                writeln!(out, "  column {column}: {}", route(steps))?;
            }
            for (name, values) in &function.features {
                let rounded =
                    values.iter().map(|it| format!(" {:>9}", (it * 100.0).round() / 100.0));
                writeln!(out, "  {name:44}{}", rounded.collect::<String>())?;
            }
        }
        Ok(())
    }
}
