//! The technique in which a forest scores thousands of candidates for the one that is built.
//!
//! The beliefs take effects to add up. A forest does not, so it can see that two options gain only
//! together. On the simulated compiler that is worth no more than the trials it takes, so it is
//! asked seldom.

use flagtune_learn::Forest;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::branch::Branch;
use crate::history::History;
use crate::sample::Sample;
use crate::{Observation, Point, Setting};

const TREES: usize = 16;
const CANDIDATES: usize = 2000;
/// The fewest and the most trials that a forest is fitted to.
const FEWEST_ROWS: usize = 40;
const MOST_ROWS: usize = 256;
/// The cheapest trials, whose differences from the best are what candidates are made of.
const DONORS: usize = 24;
/// The most changes in one candidate.
const MOST_CHANGES: usize = 8;
/// The fewest trials from one forest to the next, which bounds the tuner's own CPU time.
const SPACING: usize = 25;

pub(super) struct Scorer {
    sample: Sample,
    /// How many points must be known before the next forest.
    next_at: usize,
}

impl Scorer {
    pub(super) fn new() -> Self {
        Self { sample: Sample::new(MOST_ROWS), next_at: 0 }
    }

    pub(super) fn learn(&mut self, observation: &Observation) {
        self.sample.add(observation);
    }

    /// The most promising of many crosses between the best of `branch` and other good trials.
    pub(super) fn propose(
        &mut self,
        history: &History,
        branch: &Branch,
        rng: &mut StdRng,
    ) -> Option<Point> {
        if self.sample.added() < FEWEST_ROWS || history.known() < self.next_at {
            return None;
        }
        self.next_at = history.known() + SPACING;
        let (space, best) = (history.space(), &branch.best.point);
        let mut rows: Vec<(&Point, f64)> = self.sample.rows_from(0).collect();
        rows.sort_by(|a, b| a.1.total_cmp(&b.1));
        let donors = rows.iter().take(DONORS);
        let mut changes: Vec<Setting> =
            donors.flat_map(|row| space.difference(best, row.0)).collect();
        changes.retain(|change| branch.may_change(space, change.0));

        let cross = |_| {
            let count = rng.random_range(1..=MOST_CHANGES);
            space.with(best, changes.choose_multiple(rng, count).copied())
        };
        let candidates: Vec<Point> = (0..CANDIDATES).map(cross).collect();
        let forest = Forest::fit(&self.sample.data(space), TREES, rng.random())?;
        let incumbent = forest.predict(best.settings()).mean;
        let predictions = forest.predict_all(candidates.iter().map(Point::settings));
        let promises = predictions.into_iter().map(|one| one.expected_improvement(incumbent));
        let mut ranked: Vec<(f64, Point)> = promises.zip(candidates).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|candidate| candidate.1).find(|point| history.is_new(point))
    }
}
