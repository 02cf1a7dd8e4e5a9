//! Which dimensions mattered in a search, according to a forest fitted to its trials.

use std::collections::HashSet;

use flagtune_learn::{Data, Forest};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::sample::Sample;
use crate::{Observation, Point, Space};

const MOST_TREES: usize = 48;
/// The rows of all trees together. A tree of many rows is deep, and so dear to explain, but steady.
const GROWN_ROWS: usize = 24_000;
/// The most trials that the forest is fitted to, and the most that it is asked to explain.
const FITTED_ROWS: usize = 2000;
const EXPLAINED_ROWS: usize = 200;
/// Interaction values cost far more a row than SHAP values do.
const INTERACTION_ROWS: usize = 50;
/// The share of the trials that is held out to judge the forest.
const HELD_OUT: f64 = 0.2;
/// With few trials the judgement is repeated, until about this many have been held out in all.
const JUDGED_ROWS: usize = 150;
const MOST_JUDGEMENTS: usize = 8;
const MOST_INTERACTIONS: usize = 50;

/// What a model needs before its importances are more than a guess.
const TRUSTED_FIT: f64 = 0.5;
const TRUSTED_ROWS: usize = 30;

/// What a model of the trials says about the dimensions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    /// The dimensions that the model uses, most important first.
    pub options: Vec<Importance>,
    /// Up to 50 pairs whose joint effect is not the sum of their own, strongest first.
    pub interactions: Vec<Interaction>,
    /// The share of the variance in held-out trials that the model explains, if there was any.
    pub r2: Option<f64>,
    /// How many trials the model was fitted to.
    pub rows: usize,
    /// Whether there were at least 30 trials with distinct code, and `r2` is at least 0.5.
    pub trustworthy: bool,
}

/// How much one dimension moves the cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Importance {
    /// The dimension.
    pub name: String,
    /// The mean size of its SHAP value, in units of cost.
    pub importance: f64,
}

/// How much two dimensions move the cost, beyond what each does alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interaction {
    /// The dimension that comes first in the space.
    pub a: String,
    /// The other.
    pub b: String,
    /// The mean size of their SHAP interaction value, in units of cost.
    pub importance: f64,
}

/// Fits a forest to the `observations` of a search in `space`, and ranks what it has learned.
///
/// Failed and cut-short trials count as poor results. Of more than 2,000 trials, a random 2,000
/// are used.
pub fn explain(space: &Space, observations: &[Observation], seed: u64) -> Explanation {
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut sample = Sample::new(FITTED_ROWS);
    // Trials with the same code share one measurement. Held out from each other, they would make
    // its noise look predictable.
    let (mut distinct, mut seen) = (Sample::new(FITTED_ROWS), HashSet::new());
    let baseline = observations.iter().find(|it| it.point == Point::default());
    let mut chosen: Vec<_> = observations.choose_multiple(rng, FITTED_ROWS).collect();
    if let Some(baseline) = baseline.filter(|it| chosen.iter().all(|other| other.point != it.point))
    {
        chosen[FITTED_ROWS - 1] = baseline;
    }
    for observation in chosen {
        sample.add(observation);
        let cost = observation.outcome.cost().map(f64::to_bits);
        if observation.fingerprint.is_none_or(|code| seen.insert((code, cost))) {
            distinct.add(observation);
        }
    }
    let data = sample.data(space);
    let Some(forest) = fit(&data, seed) else { return Explanation::default() };

    // The rows are in random order.
    let first = |count: usize| &data.rows()[..data.len().min(count)];
    let name = |index: usize| space.dimensions()[index].name.clone();
    let options = ranked(forest.importance(first(EXPLAINED_ROWS)).into_iter().enumerate())
        .map(|(index, importance)| Importance { name: name(index), importance });
    let interactions = ranked(forest.interaction_importance(first(INTERACTION_ROWS)).into_iter())
        .map(|((a, b), importance)| Interaction { a: name(a), b: name(b), importance });
    let r2 = held_out_fit(&distinct.data(space), seed);
    Explanation {
        options: options.collect(),
        interactions: interactions.take(MOST_INTERACTIONS).collect(),
        r2,
        rows: data.len(),
        trustworthy: distinct.added() >= TRUSTED_ROWS && r2.is_some_and(|r2| r2 >= TRUSTED_FIT),
    }
}

fn fit(data: &Data, seed: u64) -> Option<Forest> {
    Forest::fit(data, MOST_TREES.min(GROWN_ROWS / data.len().max(1)), seed)
}

/// The entries above zero, largest first.
fn ranked<T>(entries: impl Iterator<Item = (T, f64)>) -> impl Iterator<Item = (T, f64)> {
    let mut entries: Vec<(T, f64)> = entries.filter(|entry| entry.1 > 0.0).collect();
    entries.sort_by(|a, b| b.1.total_cmp(&a.1));
    entries.into_iter()
}

/// The median R² over several splits, since one split of a few dozen trials is mostly luck.
fn held_out_fit(data: &Data, seed: u64) -> Option<f64> {
    let splits = (JUDGED_ROWS as f64 / (HELD_OUT * data.len() as f64)).ceil() as usize;
    let fits = (0..splits.min(MOST_JUDGEMENTS) as u64).filter_map(|split| {
        let (training, validation) = data.split(HELD_OUT, seed.wrapping_add(split));
        fit(&training, seed)?.r_squared(&validation).filter(|r2| r2.is_finite())
    });
    flagtune_learn::stats::quantile(&fits.collect::<Vec<f64>>(), 0.5)
}
