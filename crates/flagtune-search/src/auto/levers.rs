//! The known strong moves, each tried once.

use std::collections::VecDeque;

use crate::{Observation, Setting, Space};

/// A lever that has not been tried.
pub(super) struct Pull {
    /// Its technique, by which a resumed search knows that it has been tried.
    pub(super) label: String,
    /// Its own settings, and those without which they would have no effect.
    pub(super) settings: Vec<Setting>,
}

/// The levers that are left, in order.
pub(super) struct Levers(VecDeque<Pull>);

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
        Self(pulls.collect())
    }

    pub(super) fn next(&mut self) -> Option<Pull> {
        self.0.pop_front()
    }

    /// Forgets the lever behind `observation`, which an earlier run of the search proposed.
    pub(super) fn strike_off(&mut self, space: &Space, observation: &Observation) {
        let point = &observation.point;
        // The levers of two compilers may share a name.
        self.0.retain(|pull| {
            pull.label != observation.technique
                || space.with(point, pull.settings.iter().copied()) != *point
        });
    }
}

/// The dimensions that a lever sets and that others require: those that choose a branch.
pub(super) fn selectors(space: &Space) -> Vec<usize> {
    let required = |index: usize| {
        let mut parents = space.dimensions().iter().filter_map(|dimension| dimension.requires);
        parents.any(|parent| parent.0 == index)
    };
    let pulls = Levers::new(space).0;
    let mut selectors: Vec<usize> =
        pulls.iter().flat_map(|pull| &pull.settings).map(|setting| setting.0).collect();
    selectors.sort_unstable();
    selectors.dedup();
    selectors.retain(|&index| required(index));
    selectors
}
