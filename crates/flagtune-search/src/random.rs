//! Random search.

use std::collections::{BTreeMap, HashSet};

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::enumerate::Enumerator;
use crate::{Ask, Observation, Point, Proposal, Report, Share, Space, Strategy};

/// Draws that may all be repeats before the space is enumerated instead.
const ATTEMPTS: usize = 32;

pub(crate) struct Random {
    space: Space,
    rng: StdRng,
    seen: HashSet<Point>,
    rest: Enumerator,
    shares: BTreeMap<String, Share>,
}

impl Random {
    pub(crate) fn new(space: &Space, seed: u64) -> Self {
        let (rng, rest) = (StdRng::seed_from_u64(seed), Enumerator::new(space));
        Self { space: space.clone(), rng, seen: HashSet::new(), rest, shares: BTreeMap::new() }
    }
}

impl Strategy for Random {
    fn ask(&mut self) -> Ask {
        let all = 0..self.space.dimensions().len();
        let draw = |_| self.space.sample(&Point::default(), all.clone(), &mut self.rng);
        let mut candidates = (0..ATTEMPTS + self.seen.len()).map(draw).chain(&mut self.rest);
        match candidates.find(|point| self.seen.insert(point.clone())) {
            Some(point) => Ask::Try(Proposal { point, technique: "random".into(), runs: 1 }),
            None => Ask::Exhausted,
        }
    }

    fn tell(&mut self, observation: &Observation) {
        self.seen.insert(observation.point.clone());
        let share = self.shares.entry(observation.technique.clone()).or_default();
        share.technique.clone_from(&observation.technique);
        share.trials += 1;
        share.wins += usize::from(observation.leads);
    }

    fn report(&self) -> Report {
        Report { techniques: self.shares.values().cloned().collect(), ..Report::default() }
    }
}
