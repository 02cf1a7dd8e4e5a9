//! Bayesian optimisation: a Gaussian process, and the candidate with the highest expected
//! improvement.

use flagtune_learn::{GaussianProcess, Posterior};
use rand::Rng;
use rand::rngs::StdRng;

use crate::driver::Method;
use crate::history::History;
use crate::sample::{Sample, columns};
use crate::techniques::{Scope, mutation};
use crate::{BayesSettings, Observation, Point, Proposal, Space};

/// The most trials that wait to be shown to the process, which holds no more itself.
const SAMPLE: usize = 512;
/// The most trials in flight that a proposal steers clear of. Older ones are taken to be lost.
const IN_FLIGHT: usize = 16;
/// How many times the candidates are drawn afresh around the best one so far.
const CLIMBS: usize = 4;
const ATTEMPTS: usize = 8;

pub(crate) struct Bayes {
    settings: BayesSettings,
    sample: Sample,
    process: GaussianProcess,
    /// How many trials of the sample have been shown to the process.
    shown: usize,
    in_flight: Vec<Point>,
}

impl Bayes {
    pub(crate) fn new(space: &Space, settings: &BayesSettings) -> Self {
        let (sample, process) = (Sample::new(SAMPLE), GaussianProcess::new(columns(space)));
        Self { settings: settings.clone(), sample, process, shown: 0, in_flight: Vec::new() }
    }

    pub(crate) fn observe(&mut self, observation: &Observation) {
        self.sample.add(observation);
        self.in_flight.retain(|point| *point != observation.point);
    }

    /// A point of `scope`: a random one while `exploring`, and the most promising one after that.
    pub(crate) fn suggest(
        &mut self,
        scope: &Scope,
        exploring: bool,
        rng: &mut StdRng,
    ) -> Option<Point> {
        if scope.dimensions.is_empty() {
            return None;
        }
        let point = if exploring {
            scope.history.first_new(ATTEMPTS, || Some(scope.scatter(rng)))
        } else {
            climb(&self.posterior(), scope, self.settings.candidates, rng)
        }?;
        self.in_flight.insert(0, point.clone());
        self.in_flight.truncate(IN_FLIGHT);
        Some(point)
    }

    fn posterior(&mut self) -> Posterior {
        for (point, target) in self.sample.rows_from(self.shown) {
            self.process.observe(point.settings(), target);
            self.shown = self.sample.added();
        }
        let mut posterior = self.process.posterior().clone();
        self.in_flight.iter().for_each(|point| posterior.assume(point.settings()));
        posterior
    }
}

/// Searches for the new point with the highest expected improvement, starting from the base.
fn climb(
    posterior: &Posterior,
    scope: &Scope,
    candidates: usize,
    rng: &mut StdRng,
) -> Option<Point> {
    let mut best: Option<(f64, Point)> = None;
    for _ in 0..CLIMBS {
        let start = best.as_ref().map_or(scope.base, |best| &best.1).clone();
        let near = Scope { base: &start, ..*scope };
        for index in 0..candidates.div_ceil(CLIMBS) {
            let rate = rng.random::<f64>() * 3.0 / scope.dimensions.len() as f64;
            let point = match index % 4 {
                0 => scope.scatter(rng),
                1 => mutation::uniform(&near, rate, rng),
                _ => mutation::normal(&near, rate, rng),
            };
            if scope.history.is_new(&point) {
                let promise = posterior.expected_improvement(point.settings());
                if best.as_ref().is_none_or(|best| promise > best.0) {
                    best = Some((promise, point));
                }
            }
        }
    }
    best.map(|best| best.1)
}

impl Method for Bayes {
    fn propose(&mut self, history: &History, rng: &mut StdRng) -> Option<Proposal> {
        let dimensions: Vec<usize> = history.space().free_at(history.best()).collect();
        let exploring = history.told() == 1 || history.known() <= self.settings.samples;
        let point = self.suggest(&Scope::around_best(history, &dimensions), exploring, rng)?;
        Some(Proposal::new(point, if exploring { "random" } else { "bayes" }))
    }

    fn learn(&mut self, _history: &History, observation: &Observation) {
        self.observe(observation);
    }
}
