//! A simulated caller. Like flagtune it keeps several trials going, measures each code once, cuts
//! slow runs short and races contenders against the best.

use std::collections::HashMap;

use flagtune_search::{
    Ask, Dimension, Domain, Kind, Observation, Outcome, Point, Proposal, Report, Settings, Space,
    Strategy, strategy,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

/// The runs of each side in a race.
const RACE: usize = 12;

pub struct Truth {
    /// `None` for a failure.
    pub cost: Option<f64>,
    pub fingerprint: Option<u64>,
}

pub trait Problem {
    fn space(&self) -> &Space;
    /// The relative standard deviation of one run.
    fn noise(&self) -> f64;
    fn truth(&self, point: &Point) -> Truth;
}

/// A problem without built code, given by a function of the dimensions' values.
pub struct Function {
    pub space: Space,
    pub noise: f64,
    pub cost: fn(&[f64]) -> Option<f64>,
}

impl Problem for Function {
    fn space(&self) -> &Space {
        &self.space
    }

    fn noise(&self) -> f64 {
        self.noise
    }

    fn truth(&self, point: &Point) -> Truth {
        let dimensions = 0..self.space.dimensions().len();
        let values: Vec<f64> = dimensions.map(|index| self.space.value(point, index)).collect();
        Truth { cost: (self.cost)(&values), fingerprint: None }
    }
}

/// The code, and the parameters that act outside it.
type Key = (u64, Point);

pub struct Study<'a> {
    problem: &'a dyn Problem,
    rng: StdRng,
    screened: HashMap<Key, Outcome>,
    pub best: Point,
    pub log: Vec<Observation>,
}

impl<'a> Study<'a> {
    /// Tells `strategy` the baseline.
    pub fn start(problem: &'a dyn Problem, strategy: &mut dyn Strategy, seed: u64) -> Self {
        let (best, rng) = (Point::default(), StdRng::seed_from_u64(!seed));
        let mut study = Self { problem, rng, screened: HashMap::new(), best, log: Vec::new() };
        let (truth, outcome) = (problem.truth(&study.best), Outcome::Measured(study.best_cost()));
        study.screened.extend(study.key(&study.best).map(|key| (key, outcome)));
        let samples = study.sample(study.best_cost(), 10);
        study.log.push(Observation {
            fingerprint: truth.fingerprint,
            samples,
            ..Observation::new(Point::default(), "baseline", outcome, true)
        });
        strategy.tell(&study.log[0]);
        study
    }

    /// Runs up to `trials` more, `workers` at a time and finishing in any order.
    pub fn run(&mut self, strategy: &mut dyn Strategy, trials: usize, workers: usize) {
        let mut running = Vec::new();
        for finished in 0..trials {
            while running.len() < workers.min(trials - finished) {
                let Ask::Try(proposal) = strategy.ask() else { break };
                running.push(proposal);
            }
            if running.is_empty() {
                break;
            }
            let proposal = running.remove(self.rng.random_range(0..running.len()));
            self.finish(strategy, proposal);
        }
    }

    /// The true cost of the best point.
    pub fn best_cost(&self) -> f64 {
        self.problem.truth(&self.best).cost.unwrap()
    }

    /// Measures a proposal and tells the result.
    pub fn finish(&mut self, strategy: &mut dyn Strategy, proposal: Proposal) {
        let Truth { cost, fingerprint } = self.problem.truth(&proposal.point);
        let mut observation = Observation {
            fingerprint,
            ..Observation::new(proposal.point, proposal.technique, Outcome::Failed, false)
        };
        let key = self.key(&observation.point);
        let known = key.as_ref().and_then(|key| self.screened.get(key));
        match (known.filter(|_| proposal.runs == 1), cost) {
            (Some(&outcome), _) => observation.outcome = outcome,
            (None, Some(cost)) => self.measure(&mut observation, cost, proposal.runs),
            (None, None) => {}
        }
        observation.leads |= key.is_some()
            && key == self.key(&self.best)
            && observation.point.settings().len() < self.best.settings().len();
        if observation.leads {
            self.best = observation.point.clone();
        }
        self.screened.extend(key.map(|key| (key, observation.outcome)));
        strategy.tell(&observation);
        self.log.push(observation);
    }

    fn key(&self, point: &Point) -> Option<Key> {
        let space = self.problem.space();
        let outside =
            point.settings().iter().filter(|setting| !space.dimensions()[setting.0].in_code);
        Some((
            self.problem.truth(point).fingerprint?,
            space.with(&Point::default(), outside.copied()),
        ))
    }

    fn measure(&mut self, observation: &mut Observation, cost: f64, runs: usize) {
        let best = self.best_cost();
        observation.samples = self.sample(cost, runs);
        if runs == 1 && observation.samples[0] < best {
            observation.samples.extend(self.sample(cost, 1));
        }
        let mut estimate = mean(&observation.samples);
        observation.features = vec![estimate, self.rng.random()];
        if estimate < best - 0.6 * self.problem.noise() * best.abs() {
            estimate = mean(&self.sample(cost, RACE));
            let error = self.problem.noise() * best.abs() * (2.0 / RACE as f64).sqrt();
            observation.leads = estimate < mean(&self.sample(best, RACE)) - 1.3 * error;
        }
        let cut_short = observation.fingerprint.is_some() && runs == 1 && estimate > 1.5 * best;
        observation.outcome =
            if cut_short { Outcome::AtLeast(1.5 * best) } else { Outcome::Measured(estimate) };
    }

    fn sample(&mut self, cost: f64, runs: usize) -> Vec<f64> {
        let mut run = || self.problem.noise() * self.rng.sample::<f64, _>(StandardNormal);
        (0..runs).map(|_| cost * run().exp()).collect()
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// A strategy for a test of its conduct rather than its gains, which can do with less thought.
pub fn start(kind: Kind, problem: &dyn Problem, seed: u64, trials: usize) -> Box<dyn Strategy> {
    let mut settings = Settings::default();
    settings.bayes.candidates = 12;
    strategy(kind, problem.space(), &settings, seed, trials)
}

/// A whole search with three workers.
pub fn search(kind: Kind, problem: &dyn Problem, seed: u64, trials: usize) -> Study<'_> {
    search_with(kind, &Settings::default(), problem, seed, trials).0
}

pub fn search_with<'a>(
    kind: Kind,
    settings: &Settings,
    problem: &'a dyn Problem,
    seed: u64,
    trials: usize,
) -> (Study<'a>, Report) {
    let strategy = &mut *strategy(kind, problem.space(), settings, seed, trials);
    let mut study = Study::start(problem, strategy, seed);
    study.run(strategy, trials, 3);
    (study, strategy.report())
}

/// Makes `swtuner` the bandit over the general techniques and nothing more.
pub fn plain_bandit() -> Settings {
    let mut settings = Settings::default();
    (settings.swtuner.rounds, settings.swtuner.skip) = (0, false);
    settings
}

/// The mean of a figure over 20 seeds.
pub fn over_seeds(figure: impl FnMut(u64) -> f64) -> f64 {
    mean(&(0..20).map(figure).collect::<Vec<f64>>())
}

pub fn switch(name: impl Into<String>) -> Dimension {
    Dimension::new(name, Domain::Choice { count: 2 }, 0.0)
}

pub fn real(name: impl Into<String>, low: f64, high: f64, default: f64) -> Dimension {
    Dimension::new(name, Domain::Real { low, high, log: false }, default)
}

pub fn space(dimensions: impl IntoIterator<Item = Dimension>) -> Space {
    Space::new(dimensions.into_iter().collect(), Vec::new()).unwrap()
}
