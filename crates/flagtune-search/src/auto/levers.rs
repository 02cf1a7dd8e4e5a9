//! The known strong moves, each tried once.

use std::collections::VecDeque;

use crate::{Observation, Outcome, Setting, Space};

/// A lever, ready to be tried.
#[derive(Clone)]
pub(super) struct Pull {
    /// Its technique, by which a resumed search knows that it has been tried.
    pub(super) label: String,
    /// Its own settings, and those without which they would have no effect.
    pub(super) settings: Vec<Setting>,
}

impl Pull {
    fn dimensions(&self) -> impl Iterator<Item = usize> {
        self.settings.iter().map(|setting| setting.0)
    }
}

pub(super) struct Levers {
    all: Vec<Pull>,
    /// In order.
    left: VecDeque<Pull>,
}

impl Levers {
    pub(super) fn new(space: &Space) -> Self {
        let pulls = space.levers().iter().map(|lever| {
            let required = lever.settings.iter().flat_map(|setting| space.requirements(setting.0));
            let in_range = |&(index, value): &Setting| {
                (index, space.dimensions()[index].domain.nearest(value))
            };
            let settings = required.chain(lever.settings.iter().map(in_range)).collect();
            Pull { label: format!("lever: {}", lever.name), settings }
        });
        Self { all: pulls.clone().collect(), left: pulls.collect() }
    }

    pub(super) fn next(&mut self) -> Option<Pull> {
        self.left.pop_front()
    }

    /// Forgets the lever behind `observation`, which an earlier run of the search may have proposed.
    /// If it failed, one that sets the same options in another way comes next.
    pub(super) fn learn(&mut self, space: &Space, observation: &Observation) {
        let Observation { point, technique, outcome, .. } = observation;
        // The levers of two compilers may share a name.
        let is_behind = |pull: &Pull| {
            pull.label == *technique && space.with(point, pull.settings.iter().copied()) == *point
        };
        self.left.retain(|pull| !is_behind(pull));
        if *outcome == Outcome::Failed
            && let Some(failed) = self.all.iter().find(|pull| is_behind(pull))
            && let Some(at) =
                self.left.iter().position(|it| it.dimensions().eq(failed.dimensions()))
        {
            self.left.make_contiguous()[..=at].rotate_right(1);
        }
    }
}

/// The dimensions that a lever sets and that others require: those that choose a branch.
pub(super) fn selectors(space: &Space) -> Vec<usize> {
    let required = |index: usize| {
        let mut parents = space.dimensions().iter().filter_map(|dimension| dimension.requires);
        parents.any(|parent| parent.0 == index)
    };
    let pulls = Levers::new(space).all;
    let mut selectors: Vec<usize> =
        pulls.iter().flat_map(|pull| &pull.settings).map(|setting| setting.0).collect();
    selectors.sort_unstable();
    selectors.dedup();
    selectors.retain(|&index| required(index));
    selectors
}
