//! The general-purpose techniques of SWTuner, which `auto` keeps for the user's own parameters.

mod evolution;
pub(crate) mod mutation;
mod simplex;

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::history::History;
use crate::{BanditSettings, Domain, Observation, Point, Proposal};

/// Draws that a technique gets to find a new point, before the next one is asked.
const ATTEMPTS: usize = 6;

/// The techniques' names, in the order that [`Techniques::propose`] indexes them.
pub(crate) const NAMES: [&str; 4] =
    ["uniform mutation", "normal mutation", "differential evolution", NELDER_MEAD];
pub(crate) const NELDER_MEAD: &str = "nelder-mead";

/// The part of a space that a technique or a model may work in.
pub(crate) struct Scope<'a> {
    pub(crate) history: &'a History,
    /// The point to improve on. It also gives the values of all other dimensions.
    pub(crate) base: &'a Point,
    /// The dimensions that may change.
    pub(crate) dimensions: &'a [usize],
    /// The most that one proposal may change.
    pub(crate) reach: usize,
}

impl<'a> Scope<'a> {
    /// The reach of the model-based methods. A change to hundreds of a compiler's options at once
    /// nearly always fails, and teaches a model nothing.
    pub(crate) const REACH: usize = 24;

    pub(crate) fn around_best(history: &'a History, dimensions: &'a [usize]) -> Self {
        Self { history, base: history.best(), dimensions, reach: Self::REACH }
    }

    /// The base with as many dimensions as are within reach drawn afresh.
    pub(crate) fn scatter(&self, rng: &mut StdRng) -> Point {
        self.history.space().sample(self.base, self.pick(1.0, rng), rng)
    }

    fn domain(&self, dimension: usize) -> Domain {
        self.history.space().dimensions()[dimension].domain
    }

    fn position(&self, point: &Point, dimension: usize) -> f64 {
        self.domain(dimension).position_of(self.history.space().value(point, dimension))
    }

    /// One dimension for certain, and each other with probability `rate`.
    pub(crate) fn pick(&self, rate: f64, rng: &mut StdRng) -> Vec<usize> {
        let extra = (1..self.dimensions.len()).filter(|_| rng.random::<f64>() < rate).count();
        self.dimensions.choose_multiple(rng, self.reach.min(1 + extra)).copied().collect()
    }
}

/// The four techniques. None waits for a result: one that cannot go on proposes nothing.
pub(crate) struct Techniques {
    settings: BanditSettings,
    population: evolution::Population,
    simplex: simplex::NelderMead,
}

impl Techniques {
    pub(crate) fn new(settings: &BanditSettings) -> Self {
        let population = evolution::Population::new(settings.population);
        Self { settings: settings.clone(), population, simplex: simplex::NelderMead::default() }
    }

    /// A new point from the technique that has this index in [`NAMES`].
    pub(crate) fn propose(
        &mut self,
        technique: usize,
        scope: &Scope,
        rng: &mut StdRng,
    ) -> Option<Proposal> {
        if scope.dimensions.is_empty() {
            return None;
        }
        let point = scope.history.first_new(ATTEMPTS, || match technique {
            0 => Some(mutation::uniform(scope, self.settings.uniform_rate, rng)),
            1 => Some(mutation::normal(scope, self.settings.normal_rate, rng)),
            2 => Some(self.population.breed(scope, self.settings.crossover_rate, rng)),
            _ => self.simplex.propose(scope, rng),
        })?;
        Some(Proposal::new(point, NAMES[technique]))
    }

    pub(crate) fn learn(&mut self, observation: &Observation) {
        self.population.admit(observation);
    }
}
