//! Trials as training data for the models.

use flagtune_learn::stats::quantile;
use flagtune_learn::{Column, Data};

use crate::{Domain, Observation, Outcome, Point, Space};

/// Costs are clamped to this size, so that the models can square them.
const LARGEST_COST: f64 = 1e100;

/// The trials that a model learns from: all of them, until there are too many to fit quickly.
#[derive(Clone)]
pub(crate) struct Sample {
    /// Oldest first.
    trials: Vec<Trial>,
    capacity: usize,
    added: usize,
    baseline: Option<f64>,
}

#[derive(Clone)]
struct Trial {
    /// How many trials were added before it.
    serial: usize,
    point: Point,
    outcome: Outcome,
}

impl Sample {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { trials: Vec::new(), capacity, added: 0, baseline: None }
    }

    /// How many trials have ever been added.
    pub(crate) fn added(&self) -> usize {
        self.added
    }

    /// Adds a trial. A full sample first drops the costlier half of its older half.
    pub(crate) fn add(&mut self, observation: &Observation) {
        if self.trials.len() >= self.capacity {
            let latest = self.trials.split_off(self.capacity / 2);
            let cost = |trial: &Trial| trial.outcome.measured().unwrap_or(f64::INFINITY);
            self.trials.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
            self.trials.truncate(self.capacity / 4);
            self.trials.sort_by_key(|trial| trial.serial);
            self.trials.extend(latest);
        }
        let (point, outcome) = (observation.point.clone(), observation.outcome);
        if point == Point::default() {
            self.baseline = self.baseline.or(outcome.measured().map(bounded));
        }
        self.trials.push(Trial { serial: self.added, point, outcome });
        self.added += 1;
    }

    /// The costs of the trials that finished.
    fn measured(&self) -> Vec<f64> {
        self.trials.iter().filter_map(|trial| trial.outcome.measured()).map(bounded).collect()
    }

    /// The points added from the `first` on, each with its target. Empty until one has finished.
    pub(crate) fn rows_from(&self, first: usize) -> impl Iterator<Item = (&Point, f64)> {
        let targets = Targets::new(&self.measured(), self.baseline);
        let trials = &self.trials[self.trials.partition_point(|trial| trial.serial < first)..];
        trials.iter().filter_map(move |trial| Some((&trial.point, targets?.of(trial.outcome))))
    }

    /// Every trial, with its target.
    pub(crate) fn data(&self, space: &Space) -> Data {
        let mut data = Data::new(columns(space));
        self.rows_from(0).for_each(|(point, target)| data.push(point.settings(), target));
        data
    }

    /// The trials that have a cost, or a bound on it, at face value.
    pub(crate) fn costs(&self, space: &Space) -> Data {
        let mut data = Data::new(columns(space));
        for Trial { point, outcome, .. } in &self.trials {
            outcome.cost().into_iter().for_each(|cost| data.push(point.settings(), bounded(cost)));
        }
        data
    }
}

/// Turns outcomes into targets. A failure or a tenfold slowdown should teach a model to stay away,
/// but taken at face value it would leave the model no attention for a gain of 5%. So each counts
/// as a poor result, not far beyond the ordinary ones.
#[derive(Clone, Copy)]
struct Targets {
    worst: f64,
}

impl Targets {
    fn new(measured: &[f64], baseline: Option<f64>) -> Option<Self> {
        let (least, most) = (quantile(measured, 0.0)?, quantile(measured, 1.0)?);
        let ordinary = quantile(measured, 0.75)?;
        let worst = if ordinary > least {
            most.min(ordinary + 2.0 * (ordinary - least))
        } else if most > least {
            most
        } else {
            // Every cost is the same, and a failure must still be worse.
            least + if least == 0.0 { 1.0 } else { 0.1 * least.abs() }
        };
        // However far the search has left the baseline behind, that gain is no outlier.
        Some(Self { worst: baseline.map_or(worst, |cost| cost.max(worst)) })
    }

    fn of(self, outcome: Outcome) -> f64 {
        outcome.measured().map_or(self.worst, |cost| bounded(cost).min(self.worst))
    }
}

pub(crate) fn bounded(cost: f64) -> f64 {
    cost.clamp(-LARGEST_COST, LARGEST_COST)
}

pub(crate) fn columns(space: &Space) -> Vec<Column> {
    let columns = space.dimensions().iter().map(|dimension| {
        let ((low, high), default) = (dimension.domain.bounds(), dimension.default);
        match dimension.domain {
            Domain::Choice { count } => Column::Categorical { count, default: default as usize },
            Domain::Integer { log, .. } | Domain::Real { log, .. } => {
                Column::Numeric { low, high, log, default }
            }
        }
    });
    columns.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(capacity: usize, outcomes: impl IntoIterator<Item = Outcome>) -> Vec<f64> {
        let mut sample = Sample::new(capacity);
        for outcome in outcomes {
            sample.add(&Observation::new(Point::default(), "", outcome, false));
        }
        sample.rows_from(0).map(|row| row.1).collect()
    }

    #[test]
    fn failures_and_outliers_count_as_poor_but_not_as_absurd() {
        let measured = [1.0, 1.25, 1.5, 1.5, 900.0].map(Outcome::Measured);
        let outcomes = measured.into_iter().chain([Outcome::Failed, Outcome::AtLeast(2.0)]);
        assert_eq!(targets(10, outcomes), [1.0, 1.25, 1.5, 1.5, 2.5, 2.5, 2.5]);
        assert_eq!(targets(10, [Outcome::Measured(1.0), Outcome::Failed]), [1.0, 1.1]);
        assert!(targets(10, [Outcome::Failed]).is_empty());
    }

    #[test]
    fn the_baseline_is_never_capped() {
        let costs = [1.0, 0.5, 0.51, 0.52, 0.5, 0.49, 0.5, 0.5];
        assert_eq!(targets(10, costs.map(Outcome::Measured)), costs);
    }

    #[test]
    fn a_full_sample_keeps_the_cheapest_and_the_latest() {
        let kept = targets(8, (0..1000).map(|cost| Outcome::Measured(cost.into())));
        assert_eq!(kept, [0.0, 1.0, 994.0, 995.0, 996.0, 997.0, 998.0, 999.0]);
    }
}
