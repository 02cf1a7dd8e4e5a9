//! Why the answer gains: each setting's measured worth, the places that cost less, and a model of the trials.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use flagtune_measure::Instant;
use flagtune_search::Observation;
use serde::Serialize;

use super::Study;
use super::remeasure::Revisit;
use crate::axes::Axes;
use crate::error::{Error, Result};
use crate::history::{Aim, Leaders};
use crate::lab::{Bench, Depth, Rounds, blame};
use crate::observer::{Observer, Progress};
use crate::plan::FEWEST_ROUNDS;
use crate::provenance::describe_changes;
use crate::recipe::Recipe;
use crate::record::{Aside, Conclusion, Proof, Standing, Track, Trial};
use crate::saving::Saving;
use crate::store::Campaign;
use crate::text::field;
use crate::units::count;
use crate::why;

/// Effects are measured for about this long, within the two counts of rounds.
const MEASURING_TIME: Duration = Duration::from_secs(10);
const MOST_ROUNDS: usize = 30;

/// Each effect costs a full build. An answer longer than this was not shortened.
const MOST_EFFECTS: usize = 24;

/// How many options, and how many pairs, the text shows.
const SHOWN: usize = 10;

/// A smaller importance would print as nothing.
const SMALLEST_SHOWN: f64 = 0.001;

/// What `flagtune explain` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The answer's speedup over itself without each of its settings, from fresh runs.
    pub effects: Vec<Aside>,
    /// The parts of the program that cost less, each with what has changed there; the largest first.
    pub savings: Vec<Saving>,
    /// The answer's patches, as one unified diff.
    pub patch: String,
    /// What a random forest fitted to the trials says.
    #[serde(flatten)]
    pub model: flagtune_search::Explanation,
    /// Why effects or savings are missing.
    pub notes: Vec<String>,
}

impl Study {
    /// Says what each of the answer's settings is worth, where it gains, and what a model of the trials
    /// makes of the options. The first two are measured once, in a private copy of `folder`.
    pub fn explain(&self, folder: &Path, observer: &dyn Observer) -> Result<Explanation> {
        let mut campaign = self.campaign()?;
        let model = self.model(&campaign, |_, _| {})?;
        if !self.runs.is_empty() {
            campaign
                .conclusion
                .iter_mut()
                .for_each(|it| (it.effects, it.savings) = Default::default());
        }
        let mut notes = Vec::new();
        match self.measure_causes(&mut campaign, folder, &mut notes, observer) {
            Err(Error::Usage(why) | Error::Failed(why)) => {
                notes.push(format!("No effects were measured: {why}"));
            }
            measured => measured?,
        }
        let conclusion = campaign.conclusion.unwrap_or_default();
        let (answer, effects) = (conclusion.best(), &conclusion.effects);
        let settings = answer.into_iter().flat_map(|it| &it.ablations);
        let needed = settings
            .filter(|(name, _)| !effects.is_empty() && effects.iter().all(|it| it.name != *name));
        notes.extend(
            needed.map(|(name, _)| {
                format!("Without {name} the program does not build or run rightly.")
            }),
        );
        let patch = answer.map(Proof::patch).unwrap_or_default();
        let Conclusion { effects, savings, .. } = conclusion;
        Ok(Explanation { effects, savings: savings.unwrap_or_default(), patch, model, notes })
    }

    /// Fits a forest to the trials, showing each to `visit` on the way, with whether it took the lead of
    /// the whole track. Options act differently under other big moves, so only the trials under the
    /// most searched ones are modelled.
    pub(super) fn model(
        &self,
        campaign: &Campaign,
        mut visit: impl FnMut(&Trial, bool),
    ) -> Result<flagtune_search::Explanation> {
        let (mut leaders, mut aim) = (Leaders::new(&campaign.options), Aim::new(0.0));
        let mut searches = HashMap::<Recipe, (Axes, Vec<Observation>)>::new();
        self.store.each_trial(campaign.id, |mut trial| {
            let leads = leaders.learn(&trial);
            visit(&trial, leads[Track::Whole as usize]);
            // What is explained is the objective, and not the penalties that steered the search.
            match &mut trial.measurement.standing {
                Standing::Rejected(_) => return Ok(()),
                Standing::Measured(score) => score.excess = 0.0,
                Standing::CutShort(_) => {}
            }
            let (axes, observations) = match searches.entry(trial.recipe.context()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new
                    .insert((Axes::of(&campaign.setup.axes, trial.recipe.compiler())?, Vec::new())),
            };
            observations.push(aim.observe(
                &trial,
                axes.point(&trial.recipe),
                leads.contains(&true),
            ));
            Ok(())
        })?;
        let searched = |(context, (_, it)): &(Recipe, (Axes, Vec<_>))| (it.len(), context.digest());
        let (axes, observations) = match searches.into_iter().max_by_key(searched) {
            Some((_, search)) => search,
            None => (Axes::of(&campaign.setup.axes, None)?, Vec::new()),
        };
        Ok(flagtune_search::explain(
            axes.space(),
            &observations,
            campaign.options.seed.unwrap_or(0),
        ))
    }

    /// Adds to the campaign's conclusion the effects and the savings that it lacks.
    fn measure_causes(
        &self,
        campaign: &mut Campaign,
        folder: &Path,
        notes: &mut Vec<String>,
        observer: &dyn Observer,
    ) -> Result<()> {
        let impossible = |why: &str| Err(Error::Failed(why.into()));
        let Some(mut conclusion) = campaign.conclusion.clone() else {
            return impossible("the study is unfinished");
        };
        let Some(answer) = conclusion.best().cloned() else {
            return impossible("there is no improvement to explain");
        };
        let is_too_long = answer.ablations.len() > MOST_EFFECTS;
        notes.extend(is_too_long.then(|| {
            format!("No effects were measured: the answer has over {MOST_EFFECTS} settings; raise --budget to shorten it")
        }));
        let lacks_effects = conclusion.effects.is_empty() && !is_too_long;
        if !lacks_effects && conclusion.savings.is_some() {
            return Ok(());
        }
        // What is measured on another workload is not the study's to keep.
        let is_own = self.runs.is_empty();
        let Revisit { bench, changed, .. } = &mut self.revisit(campaign, folder, observer)?;
        if is_own && !changed.is_empty() {
            let changed = describe_changes(changed.clone());
            return impossible(&format!("since the study, this changed: {changed}"));
        }
        if lacks_effects {
            observer.progress(&Progress::at("measuring the answer without each of its settings"));
            conclusion.effects = effects(bench, &answer)?;
        }
        // `tune` has had time for no more than a glance.
        observer.progress(&Progress::at("finding where the answer gains"));
        match why::savings(bench.lab(), &answer, is_own, Depth::Callers) {
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => notes.push(format!("Where it gains is not known: {error}")),
            Ok(savings) => conclusion.savings = Some(savings),
        }
        campaign.conclusion = Some(conclusion);
        // Another `tune` may have come and gone before the lock was taken.
        if is_own && Self::open(self.folder())?.campaign()?.spent == campaign.spent {
            self.store.save(campaign)?;
        }
        Ok(())
    }
}

/// A model shares the credit for settings that do the same thing as it likes, so each is measured.
fn effects(bench: &mut Bench, answer: &Proof) -> Result<Vec<Aside>> {
    let built = blame(bench.lab().build(answer.variant.clone()), "the answer no longer builds")?;
    let most = if bench.noise.is_none() { FEWEST_ROUNDS } else { MOST_ROUNDS };
    let rounds = || Rounds::between(FEWEST_ROUNDS, most, Some(Instant::now() + MEASURING_TIME));
    let compared = bench.compare_variants(&built, answer.ablations.clone(), rounds);
    let compared = blame(compared, "the answer fails")?.into_iter();
    let effects = compared.map(|(name, without)| without.reversed().aside(name, bench.scorer()));
    let mut effects = Vec::from_iter(effects);
    effects.sort_by(|a, b| b.gain.speedup.total_cmp(&a.gain.speedup));
    Ok(effects)
}

impl fmt::Display for Saving {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { place, before, after, reasons, lines } = self;
        writeln!(out, "  {:5.1}% -> {:4.1}%  {place}", 100.0 * before, 100.0 * after)?;
        reasons.iter().try_for_each(|reason| writeln!(out, "      {}", reason.text))?;
        lines
            .iter()
            .try_for_each(|it| writeln!(out, "        {}:{}:  {}", it.file, it.line, it.text))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.effects.is_empty() {
            writeln!(
                out,
                "Measured: the answer's speedup over itself without each setting (95% interval)\n"
            )?;
            self.effects.iter().try_for_each(|effect| {
                writeln!(out, "  {:24}  {}", effect.gain.to_string(), effect.name)
            })?;
            writeln!(out)?;
        }
        if !self.savings.is_empty() {
            writeln!(
                out,
                "Where it gains, as shares of the baseline's whole cost, and what has changed there\n"
            )?;
            self.savings.iter().try_for_each(|saving| writeln!(out, "{saving}"))?;
        }
        if !self.patch.is_empty() {
            writeln!(out, "The patch\n\n{}", self.patch)?;
        }
        let model = &self.model;
        let fit = model.r2.map_or("too few or too alike to judge it by".into(), |r2| {
            format!("held-out R² {r2:.2}")
        });
        writeln!(
            out,
            "The search, modelled: mean absolute SHAP values, as shares of the baseline's cost, from {} ({fit})",
            count(model.rows, "trial")
        )?;
        if !model.trustworthy {
            writeln!(
                out,
                "The model is too poor to trust: take these as hints, or run more trials."
            )?;
        }
        writeln!(out)?;
        let options =
            model.options.iter().filter(|option| option.importance >= SMALLEST_SHOWN).take(SHOWN);
        field(
            out,
            "options",
            options.map(|option| format!("{:5.1}%  {}", 100.0 * option.importance, option.name)),
        )?;
        let pairs =
            model.interactions.iter().filter(|pair| pair.importance >= SMALLEST_SHOWN).take(SHOWN);
        field(
            out,
            "interactions",
            pairs.map(|pair| {
                format!("{:5.1}%  {} with {}", 100.0 * pair.importance, pair.a, pair.b)
            }),
        )?;
        self.notes.iter().try_for_each(|note| write!(out, "\n{note}\n"))
    }
}
