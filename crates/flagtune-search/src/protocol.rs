//! The ask/tell conversation between a caller and a strategy.

use crate::point::Point;
use crate::report::Report;

/// What a trial cost. Lower is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// The trial finished with this cost.
    Measured(f64),
    /// The trial was cut short once it had cost this much.
    AtLeast(f64),
    /// The trial did not build, did not run, or gave a wrong result.
    Failed,
}

impl Outcome {
    /// The cost, or the bound on it. A cost that is not finite counts as a failure.
    pub(crate) fn cost(self) -> Option<f64> {
        match self {
            Self::Measured(cost) | Self::AtLeast(cost) => cost.is_finite().then_some(cost),
            Self::Failed => None,
        }
    }

    /// The cost, if the trial finished.
    pub(crate) fn measured(self) -> Option<f64> {
        self.cost().filter(|_| matches!(self, Self::Measured(_)))
    }
}

/// The relative change from one cost to another. It is close to the logarithm of their ratio, but
/// holds for costs of any sign.
pub(crate) fn change(from: f64, to: f64) -> f64 {
    let size = from.abs().midpoint(to.abs());
    if size > 0.0 { to / size - from / size } else { 0.0 }
}

/// A point that a strategy wants measured.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    /// What to measure.
    pub point: Point,
    /// What suggested it. The caller hands this back in the [`Observation`].
    pub technique: String,
    /// Usually 1. More asks for that many fresh runs, even of code that has been measured.
    pub runs: usize,
}

impl Proposal {
    /// A proposal of one run.
    pub(crate) fn new(point: Point, technique: impl Into<String>) -> Self {
        Self { point, technique: technique.into(), runs: 1 }
    }
}

/// A strategy's answer to [`Strategy::ask`].
#[derive(Clone, Debug, PartialEq)]
pub enum Ask {
    /// Measure this.
    Try(Proposal),
    /// Nothing can be proposed until the baseline has been told.
    Wait,
    /// Every point has been proposed.
    Exhausted,
}

/// A finished trial.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// What was measured.
    pub point: Point,
    /// The proposal's technique.
    pub technique: String,
    /// What it cost.
    pub outcome: Outcome,
    /// The cost of each fresh run. It may be empty.
    pub samples: Vec<f64>,
    /// A hash of the built code, if there is any.
    pub fingerprint: Option<u64>,
    /// Whether the caller, who can measure contenders again, made this point the new best.
    pub leads: bool,
    /// Counters of the run, if the strategy [wants them](Strategy::wants_features).
    pub features: Vec<f64>,
}

impl Observation {
    /// The result of a trial that has no samples, fingerprint or features.
    pub fn new(point: Point, technique: impl Into<String>, outcome: Outcome, leads: bool) -> Self {
        let (technique, samples, features) = (technique.into(), Vec::new(), Vec::new());
        Self { point, technique, outcome, samples, fingerprint: None, leads, features }
    }
}

/// A search that proposes points and learns from their results.
///
/// The caller first tells the baseline, with `leads` set. After that any number of proposals may
/// be out at once, results may come in any order, and some may never come. A search is resumed by
/// telling a fresh strategy the stored observations in their order.
pub trait Strategy: Send {
    /// The next point to measure. No point comes twice, unless several runs are asked for.
    fn ask(&mut self) -> Ask;

    /// Takes in a result, whether or not this strategy proposed it.
    fn tell(&mut self, observation: &Observation);

    /// Whether [`Observation::features`] should be filled in.
    fn wants_features(&self) -> bool {
        false
    }

    /// What the search has done so far.
    fn report(&self) -> Report;
}
