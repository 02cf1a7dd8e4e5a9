//! LinUCB: a contextual bandit for each dimension, all rewarded by the same trial.

use std::collections::HashMap;

use flagtune_learn::LinUcb;
use rand::rngs::StdRng;

use crate::driver::Method;
use crate::history::History;
use crate::protocol::change;
use crate::sample::bounded;
use crate::techniques::Scope;
use crate::{Dimension, LinucbSettings, Observation, Point, Proposal};

/// Features past this many are ignored: each arm holds a matrix of their square.
const MOST_FEATURES: usize = 24;
/// The most that a feature can count for, in multiples of its first value.
const LARGEST_RATIO: f64 = 4.0;
const ATTEMPTS: usize = 8;

pub(crate) struct Linucb {
    settings: LinucbSettings,
    /// By dimension, each made when it first plays.
    bandits: HashMap<usize, Arms>,
    /// The first features that were told, which later ones are measured against.
    reference: Vec<f64>,
    /// A constant, then the last run's features.
    context: Vec<f64>,
    /// The context under which each point that is out was chosen, by its digest.
    chosen_under: HashMap<u64, Vec<f64>>,
    /// What rewards are measured from: the first cost, drawn towards each later one. Otherwise, once
    /// every trial beats the first, the arms played so far would never lose their lead.
    baseline: Option<f64>,
}

struct Arms {
    values: Vec<f64>,
    bandit: LinUcb,
}

impl Linucb {
    pub(crate) fn new(settings: &LinucbSettings) -> Self {
        let (settings, bandits) = (settings.clone(), HashMap::new());
        Self {
            settings,
            bandits,
            reference: Vec::new(),
            context: vec![1.0],
            chosen_under: HashMap::new(),
            baseline: None,
        }
    }

    /// The base of `scope`, with the choice of each bandit in it.
    pub(crate) fn suggest(&mut self, scope: &Scope, rng: &mut StdRng) -> Option<Point> {
        let (space, context) = (scope.history.space(), self.context.clone());
        let among_best = self.settings.among_best;
        let point = scope.history.first_new(ATTEMPTS, || {
            let choices = scope.pick(1.0, rng).into_iter().map(|index| {
                let Arms { values, bandit } = self.arms(index, &space.dimensions()[index]);
                // Picking among the best four of two arms would be no choice at all.
                (
                    index,
                    values[bandit.choose(&context, among_best.min(values.len().div_ceil(3)), rng)],
                )
            });
            Some(space.with(scope.base, choices))
        })?;
        self.chosen_under.insert(point.digest(), context);
        Some(point)
    }

    /// Rewards the arms that `observation` played among `players`, and moves on to its context.
    pub(crate) fn observe(
        &mut self,
        history: &History,
        observation: &Observation,
        players: &[usize],
    ) {
        let (space, cost) = (history.space(), observation.outcome.cost());
        if let Some(baseline) = self.baseline {
            let reward = cost.map_or(-1.0, |cost| -change(baseline, cost).clamp(-1.0, 1.0));
            let then = self.chosen_under.remove(&observation.point.digest());
            let context = then
                .filter(|it| it.len() == self.context.len())
                .unwrap_or_else(|| self.context.clone());
            for &index in players {
                let dimension = &space.dimensions()[index];
                let position = |value| dimension.domain.position_of(value);
                let played = position(space.value(&observation.point, index));
                let Arms { values, bandit } = self.arms(index, dimension);
                let distance = |arm: usize| (position(values[arm]) - played).abs();
                let nearest =
                    (0..values.len()).min_by(|&a, &b| distance(a).total_cmp(&distance(b)));
                bandit.update(nearest.unwrap_or_default(), &context, reward);
            }
        }
        if let Some(cost) = cost.map(bounded) {
            let baseline = self.baseline.get_or_insert(cost);
            *baseline += self.settings.recentre * (cost - *baseline);
        }
        self.set_context(&observation.features[..observation.features.len().min(MOST_FEATURES)]);
    }

    fn set_context(&mut self, features: &[f64]) {
        if self.reference.is_empty() && !features.is_empty() {
            self.reference = features.to_vec();
            self.bandits.clear();
        }
        if features.len() == self.reference.len() {
            let scale = (features.len() as f64).sqrt();
            let relative = features.iter().zip(&self.reference).map(|(feature, first)| {
                let ratio = (feature - first) / if *first == 0.0 { 1.0 } else { first.abs() };
                if ratio.is_finite() {
                    ratio.clamp(-LARGEST_RATIO, LARGEST_RATIO) / scale
                } else {
                    0.0
                }
            });
            self.context = std::iter::once(1.0).chain(relative).collect();
        }
    }

    fn arms(&mut self, index: usize, dimension: &Dimension) -> &mut Arms {
        self.bandits.entry(index).or_insert_with(|| {
            let domain = dimension.domain;
            let count = domain.count().min(self.settings.arms as u64);
            let value = |arm: u64| match count == domain.count() {
                true => domain.nth(arm),
                false => domain.value_at(arm as f64 / (count - 1) as f64),
            };
            let mut values: Vec<f64> = (0..count).map(value).collect();
            values.dedup();
            let bandit = LinUcb::new(values.len(), self.context.len(), self.settings.alpha);
            Arms { values, bandit }
        })
    }
}

impl Method for Linucb {
    fn propose(&mut self, history: &History, rng: &mut StdRng) -> Option<Proposal> {
        let dimensions: Vec<usize> = history.space().free_at(history.best()).collect();
        let point = self.suggest(&Scope::around_best(history, &dimensions), rng)?;
        Some(Proposal::new(point, "linucb"))
    }

    fn learn(&mut self, history: &History, observation: &Observation) {
        let players: Vec<usize> = history.space().free_at(&observation.point).collect();
        self.observe(history, observation, &players);
    }

    fn wants_features(&self) -> bool {
        true
    }
}
