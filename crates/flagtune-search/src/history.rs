//! The record of proposals and results that every technique of a search shares.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::{Observation, Point, Share, Space};

/// What has been proposed and measured. It takes a few bytes a trial, however large the points.
pub(crate) struct History {
    space: Space,
    /// By digest. `None` until the result is told; infinite for a failure.
    costs: HashMap<u64, Option<f64>>,
    told: usize,
    best: Point,
    gained: bool,
    shares: BTreeMap<String, (usize, usize)>,
}

impl History {
    pub(crate) fn new(space: &Space) -> Self {
        let (costs, shares) = (HashMap::new(), BTreeMap::new());
        Self { space: space.clone(), costs, told: 0, best: Point::default(), gained: false, shares }
    }

    pub(crate) fn space(&self) -> &Space {
        &self.space
    }

    /// The point that the caller last said leads.
    pub(crate) fn best(&self) -> &Point {
        &self.best
    }

    /// Whether the latest result was a new best, and not just the best's code with fewer options.
    pub(crate) fn has_just_gained(&self) -> bool {
        self.gained
    }

    /// How many results have been told, the baseline's included.
    pub(crate) fn told(&self) -> usize {
        self.told
    }

    /// How many distinct points have been proposed or told.
    pub(crate) fn known(&self) -> usize {
        self.costs.len()
    }

    /// About how many proposals have no result yet.
    pub(crate) fn out(&self) -> usize {
        self.known().saturating_sub(self.told)
    }

    pub(crate) fn is_new(&self, point: &Point) -> bool {
        !self.costs.contains_key(&point.digest())
    }

    /// The first new point among `attempts` draws. A draw of `None` gives up.
    pub(crate) fn first_new(
        &self,
        attempts: usize,
        draw: impl FnMut() -> Option<Point>,
    ) -> Option<Point> {
        std::iter::from_fn(draw).take(attempts).find(|point| self.is_new(point))
    }

    /// What `point` cost, once that has been told. A failure costs infinitely much.
    pub(crate) fn cost(&self, point: &Point) -> Option<f64> {
        self.costs.get(&point.digest()).copied().flatten()
    }

    pub(crate) fn note_proposed(&mut self, point: &Point) {
        self.costs.entry(point.digest()).or_default();
    }

    pub(crate) fn record(&mut self, observation: &Observation) {
        let cost = observation.outcome.cost().unwrap_or(f64::INFINITY);
        self.gained = observation.leads && self.cost(&self.best) != Some(cost);
        self.costs.insert(observation.point.digest(), Some(cost));
        if observation.leads {
            self.best = observation.point.clone();
        }
        // The first result is the baseline's, which no technique proposed.
        if self.told > 0 {
            let technique = Share::technique_of(&observation.technique);
            let (trials, wins) = self.shares.entry(technique.to_owned()).or_default();
            *trials += 1;
            *wins += usize::from(self.gained);
        }
        self.told += 1;
    }

    /// Each technique's trials, most used first.
    pub(crate) fn shares(&self) -> Vec<Share> {
        let mut shares: Vec<Share> = (self.shares.iter())
            .map(|(name, &(trials, wins))| Share { technique: name.clone(), trials, wins })
            .collect();
        shares.sort_by_key(|share| Reverse(share.trials));
        shares
    }
}
