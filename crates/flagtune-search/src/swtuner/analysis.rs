//! The forest and its SHAP values, worked out on a thread beside the search.

use std::collections::BTreeSet;
use std::thread::JoinHandle;

use flagtune_learn::estimate::mean;
use flagtune_learn::{Data, Forest};

use super::prune;
use crate::sample::Sample;
use crate::{Point, Space, SwtunerSettings};

/// How many results the search goes on for before it takes up an analysis. Counting results rather
/// than asking whether the thread has finished keeps the search the same for a seed.
const LAG: usize = 4;

/// A smaller validation set has not seen most options set at all, so all trials are explained.
const FEWEST_EXPLAINED: usize = 40;

/// The least R² that the execution threshold divides by.
const LEAST_FIT: f64 = 0.1;

/// What the trials up to some moment showed.
pub(super) struct Analysis {
    pub(super) gate: Option<Gate>,
    pub(super) pruning: Option<Pruning>,
}

/// Tells which candidates are not worth a trial.
pub(super) struct Gate {
    forest: Forest,
    threshold: f64,
}

impl Gate {
    /// The predicted cost of `point`, if that is above the execution threshold.
    pub(super) fn rejects(&self, point: &Point) -> Option<f64> {
        Some(self.forest.predict(point.settings()).mean).filter(|&cost| cost > self.threshold)
    }
}

pub(super) struct Pruning {
    pub(super) kept: BTreeSet<usize>,
    pub(super) r2: Option<f64>,
}

/// All that an analysis needs, owned so that it can go to another thread.
pub(super) struct Request {
    pub(super) space: Space,
    pub(super) sample: Sample,
    pub(super) settings: SwtunerSettings,
    pub(super) seed: u64,
    /// The options in play, if they are to be pruned.
    pub(super) prune: Option<Vec<usize>>,
}

impl Request {
    /// Starts the analysis, when `asked` trials are done or under way. It is due only after later
    /// ones, so however many workers there are, it has at least the time of a whole trial.
    pub(super) fn start(self, asked: usize) -> Running {
        Running { due: asked + LAG, thread: std::thread::spawn(|| self.analyse()) }
    }

    fn analyse(self) -> Analysis {
        let gate = if self.settings.skip { self.gate() } else { None };
        Analysis { gate, pruning: self.prune.as_ref().and_then(|options| self.pruning(options)) }
    }

    /// The gate has a forest of its own: the threshold is a cost, which capped targets never reach.
    fn gate(&self) -> Option<Gate> {
        let data = self.sample.costs(&self.space);
        let (forest, _, r2) = self.fit(&data)?;
        Some(Gate { forest, threshold: execution_threshold(data.targets(), r2)? })
    }

    fn pruning(&self, options: &[usize]) -> Option<Pruning> {
        let data = self.sample.data(&self.space);
        let (forest, validation, r2) = self.fit(&data)?;
        let rows = if validation.len() < FEWEST_EXPLAINED { &data } else { &validation }.rows();
        let (importance, interactions) =
            (forest.importance(rows), forest.interaction_importance(rows));
        Some(Pruning {
            kept: prune::survivors(options, &importance, &interactions, &self.settings),
            r2,
        })
    }

    /// A forest, the rows that were held out from it, and its R² on those.
    fn fit(&self, data: &Data) -> Option<(Forest, Data, Option<f64>)> {
        let (training, validation) = data.split(self.settings.validation_share, self.seed);
        let forest = Forest::fit(&training, self.settings.trees, self.seed)?;
        let r2 = forest.r_squared(&validation).filter(|r2| r2.is_finite());
        Some((forest, validation, r2))
    }
}

pub(super) struct Running {
    /// The number of results at which the analysis takes effect.
    pub(super) due: usize,
    thread: JoinHandle<Analysis>,
}

impl Running {
    pub(super) fn finish(self) -> Analysis {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// The mean cost over the model's fit, so that a poor model skips next to nothing.
fn execution_threshold(costs: &[f64], r2: Option<f64>) -> Option<f64> {
    costs.iter().all(|&cost| cost > 0.0).then_some(mean(costs) / r2?.max(LEAST_FIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threshold_is_the_mean_over_the_fit_and_needs_positive_costs() {
        assert_eq!(execution_threshold(&[1.0, 3.0], Some(0.8)), Some(2.5));
        assert_eq!(execution_threshold(&[1.0, 3.0], Some(-4.0)), Some(20.0));
        assert_eq!(execution_threshold(&[1.0, 3.0], None), None);
        assert_eq!(execution_threshold(&[-1.0, 3.0], Some(0.8)), None);
    }
}
