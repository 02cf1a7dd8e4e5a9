//! Differential evolution, bred from the best points that any technique has found.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::Scope;
use crate::{Observation, Point};

/// Until it has this many members, the population is filled with random points.
const FOUNDERS: usize = 10;

/// The cheapest points so far. Results replace members one by one, so no generation is waited for.
pub(super) struct Population {
    members: Vec<(f64, Point)>,
    capacity: usize,
}

impl Population {
    pub(super) fn new(capacity: usize) -> Self {
        Self { members: Vec::new(), capacity }
    }

    pub(super) fn admit(&mut self, observation: &Observation) {
        if let Some(cost) = observation.outcome.measured() {
            let rank = self.members.partition_point(|member| member.0 < cost);
            self.members.insert(rank, (cost, observation.point.clone()));
            self.members.truncate(self.capacity);
        }
    }

    /// Crosses one member with the base moved by the difference between two others.
    pub(super) fn breed(&self, scope: &Scope, rate: f64, rng: &mut StdRng) -> Point {
        let space = scope.history.space();
        let parents = self.members.choose_multiple_array(rng);
        let Some([(_, target), (_, plus), (_, minus)]) =
            parents.filter(|_| self.members.len() >= FOUNDERS.min(self.capacity))
        else {
            return scope.scatter(rng);
        };

        let inherited = scope.pick(1.0, rng).into_iter();
        let mut settings: Vec<_> =
            inherited.map(|index| (index, space.value(&target, index))).collect();
        let crossed = scope.pick(rate, rng).len();
        let factor = rng.random_range(0.5..1.0);
        for (index, value) in &mut settings[..crossed] {
            let domain = scope.domain(*index);
            let difference = scope.position(&plus, *index) - scope.position(&minus, *index);
            *value = if domain.is_ordered() {
                domain.value_at(scope.position(scope.base, *index) + factor * difference)
            } else if difference == 0.0 {
                space.value(scope.base, *index)
            } else {
                domain.sample(rng)
            };
        }
        space.with(scope.base, settings)
    }
}
