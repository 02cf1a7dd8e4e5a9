//! Which options matter: what a model of the trials says, beside what was measured.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use flagtune_measure::Instant;
use flagtune_search::Observation;
use serde::Serialize;

use super::Study;
use crate::axes::Axes;
use crate::error::{Error, Result};
use crate::history::{Aim, Leaders};
use crate::lab::{Rounds, blame};
use crate::observer::{Observer, Progress};
use crate::plan::FEWEST_ROUNDS;
use crate::provenance::describe_changes;
use crate::recipe::Recipe;
use crate::record::{Aside, Conclusion, Proof, Standing, Track, Trial};
use crate::store::Campaign;
use crate::text::field;
use crate::units::count;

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
    /// What a random forest fitted to the trials says.
    #[serde(flatten)]
    pub model: flagtune_search::Explanation,
    /// The answer's speedup over itself without each of its settings, from fresh runs.
    pub effects: Vec<Aside>,
    /// Why effects are missing.
    pub notes: Vec<String>,
}

impl Study {
    /// Models the trials. The first time after a study ends, also measures what each of the answer's
    /// settings is worth, in a private copy of `folder`: a model shares the credit for settings that
    /// do the same thing as it likes.
    pub fn explain(&self, folder: &Path, observer: &dyn Observer) -> Result<Explanation> {
        let mut campaign = self.campaign()?;
        let model = self.model(&campaign, |_, _| {})?;
        let mut notes = Vec::new();
        let effects = match self.effects(&mut campaign, folder, observer) {
            Err(Error::Usage(why) | Error::Failed(why)) => {
                notes.push(format!("No effects were measured: {why}"));
                Vec::new()
            }
            effects => effects?,
        };
        let settings =
            campaign.conclusion.iter().filter_map(Conclusion::best).flat_map(|it| &it.ablations);
        let needed = settings
            .filter(|(name, _)| !effects.is_empty() && effects.iter().all(|it| it.name != *name));
        notes.extend(
            needed.map(|(name, _)| {
                format!("Without {name} the program does not build or run rightly.")
            }),
        );
        Ok(Explanation { model, effects, notes })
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

    fn effects(
        &self,
        campaign: &mut Campaign,
        folder: &Path,
        observer: &dyn Observer,
    ) -> Result<Vec<Aside>> {
        let impossible = |why: &str| Err(Error::Failed(why.into()));
        let Some(conclusion) = &campaign.conclusion else {
            return impossible("the study is unfinished");
        };
        let Some(Proof { variant, ablations, .. }) = conclusion.best().cloned() else {
            return impossible("there is no improvement to explain");
        };
        // What is measured on another workload is not the study's to keep.
        let is_own = self.runs.is_empty();
        if is_own && !conclusion.effects.is_empty() {
            return Ok(conclusion.effects.clone());
        }
        if ablations.len() > MOST_EFFECTS {
            return impossible(&format!(
                "the answer has over {MOST_EFFECTS} settings; raise --budget to shorten it"
            ));
        }
        let mut revisit = self.revisit(campaign, folder, observer)?;
        if is_own && !revisit.changed.is_empty() {
            return impossible(&format!(
                "since the study, this changed: {}",
                describe_changes(revisit.changed.clone())
            ));
        }

        observer.progress(&Progress::at("measuring the answer without each of its settings"));
        let bench = &mut revisit.bench;
        let answer = blame(bench.lab().build(variant), "the answer no longer builds")?;
        let most = if bench.noise.is_none() { FEWEST_ROUNDS } else { MOST_ROUNDS };
        let rounds = || Rounds::between(FEWEST_ROUNDS, most, Some(Instant::now() + MEASURING_TIME));
        let compared =
            blame(bench.compare_variants(&answer, ablations, rounds), "the answer fails")?;
        let effects = compared
            .into_iter()
            .map(|(name, without)| without.reversed().aside(name, bench.scorer()));
        let mut effects: Vec<Aside> = effects.collect();
        effects.sort_by(|a, b| b.gain.speedup.total_cmp(&a.gain.speedup));

        // Another `tune` may have come and gone before the lock was taken.
        if is_own && self.campaign()?.spent == campaign.spent {
            campaign
                .conclusion
                .iter_mut()
                .for_each(|conclusion| conclusion.effects = effects.clone());
            self.store.save(campaign)?;
        }
        Ok(effects)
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
        let model = &self.model;
        let fit = model.r2.map_or("too few or too alike to judge it by".into(), |r2| {
            format!("held-out R² {r2:.2}")
        });
        writeln!(
            out,
            "Modelled: mean absolute SHAP values, as shares of the baseline's cost, from {} ({fit})",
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
