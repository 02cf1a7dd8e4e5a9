//! Turning readings into scores.
//!
//! A score is the logarithm of a cost relative to the baseline's: 0 is the baseline, lower is
//! better, and the difference of two scores is the logarithm of a speedup. Machine noise is
//! multiplicative, so on this scale it is the same for fast and slow candidates.

use flagtune_learn::estimate::{mean, median};
use serde::{Deserialize, Serialize};

use super::{Objective, Quantity};

/// A ratio below this is not one of two positive measurements, but a metric passing through zero.
const SMALLEST_RATIO: f64 = 1e-9;

/// What one run of one workload, or one built program, measured.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reading(pub Vec<(Quantity, f64)>);

impl Reading {
    pub fn get(&self, quantity: Quantity) -> Option<f64> {
        self.0.iter().find(|(read, _)| *read == quantity).map(|(_, value)| *value)
    }
}

/// One pass over some of the workloads.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sample {
    /// The sizes of the built program.
    pub program: Reading,
    /// Each run, with its workload's index.
    pub runs: Vec<(usize, Reading)>,
    /// Numbers that describe the last run, if they were asked for.
    pub features: Vec<f64>,
}

impl Sample {
    /// The median of each reading of `samples`, which ran every workload.
    pub fn typical(samples: &[Self]) -> Self {
        let latest = &samples[samples.len() - 1];
        let runs = latest.runs.iter().map(|(workload, Reading(quantities))| {
            let medians = quantities.iter().map(|&(quantity, _)| {
                let values =
                    samples.iter().filter_map(|sample| sample.runs[*workload].1.get(quantity));
                (quantity, median(&values.collect::<Vec<_>>()))
            });
            (*workload, Reading(medians.collect()))
        });
        Self { runs: runs.collect(), ..latest.clone() }
    }
}

/// How a sample stands against the baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Score {
    /// The objective's score.
    pub total: f64,
    /// The score of the `--versus` objective, or 0.
    pub versus: f64,
    /// How far the limits are broken, on the same scale; 0 when they are kept.
    pub excess: f64,
}

impl Score {
    pub fn mean(scores: &[Self]) -> Self {
        let of = |part: fn(&Self) -> f64| scores.iter().map(part).collect::<Vec<_>>();
        Self {
            total: mean(&of(|score| score.total)),
            versus: mean(&of(|score| score.versus)),
            excess: median(&of(|score| score.excess)),
        }
    }

    /// Above 1 is better than the baseline.
    pub fn speedup(self) -> f64 {
        (-self.total).exp()
    }
}

/// Scores samples against the baseline's typical readings.
#[derive(Clone, Debug)]
pub(crate) struct Scorer {
    objective: Objective,
    weights: Vec<f64>,
    /// Its runs are in workload order, with none missing.
    baseline: Sample,
}

impl Scorer {
    pub fn new(objective: Objective, weights: Vec<f64>, baseline: Sample) -> Self {
        Self { objective, weights, baseline }
    }

    /// The same scorer, against newer `samples` of the baseline on every workload.
    pub fn rebased(&self, samples: &[Sample]) -> Self {
        Self { baseline: Sample::typical(samples), ..self.clone() }
    }

    pub fn objective(&self) -> &Objective {
        &self.objective
    }

    pub fn baseline(&self) -> &Sample {
        &self.baseline
    }

    pub fn score(&self, sample: &Sample) -> Score {
        let excess = self.objective.limits.iter().flat_map(|limit| {
            let pairs = self.pairs(limit.quantity, sample);
            pairs.map(|(_, value, baseline)| log_ratio(value, limit.ceiling(baseline)).max(0.0))
        });
        Score {
            total: self.sign() * self.weighted(self.objective.quantity, sample),
            versus: self.objective.versus.map_or(0.0, |versus| self.weighted(versus, sample)),
            excess: excess.sum(),
        }
    }

    /// The objective's score on one workload alone; `None` if it was not run, or is not run for.
    pub fn score_on(&self, workload: usize, sample: &Sample) -> Option<f64> {
        let (value, baseline) = self.values_on(workload, sample)?;
        Some(self.sign() * log_ratio(value, baseline))
    }

    /// The objective's value on one workload, and the baseline's.
    pub fn values_on(&self, workload: usize, sample: &Sample) -> Option<(f64, f64)> {
        let (_, reading) = sample.runs.iter().find(|(index, _)| *index == workload)?;
        let quantity = self.objective.quantity;
        reading.get(quantity).zip(self.baseline.runs[workload].1.get(quantity))
    }

    fn sign(&self) -> f64 {
        if self.objective.maximize { -1.0 } else { 1.0 }
    }

    fn weighted(&self, quantity: Quantity, sample: &Sample) -> f64 {
        let (mut sum, mut weights) = (0.0, 0.0);
        for (weight, value, baseline) in self.pairs(quantity, sample) {
            sum += weight * log_ratio(value, baseline);
            weights += weight;
        }
        if weights > 0.0 { sum / weights } else { 0.0 }
    }

    /// Each (weight, value, baseline's value) of `quantity` in the sample.
    fn pairs(&self, quantity: Quantity, sample: &Sample) -> impl Iterator<Item = (f64, f64, f64)> {
        let runs = (sample.runs.iter())
            .map(|(index, reading)| (self.weights[*index], reading, &self.baseline.runs[*index].1));
        runs.chain([(1.0, &sample.program, &self.baseline.program)]).filter_map(
            move |(weight, reading, baseline)| {
                Some((weight, reading.get(quantity)?, baseline.get(quantity)?))
            },
        )
    }
}

/// `ln(value / reference)`, continued so that it still rises with `value` where either is zero or
/// negative, as a program's own metric may be.
fn log_ratio(value: f64, reference: f64) -> f64 {
    let beyond = |distance: f64| distance.abs().ln_1p().copysign(distance);
    if reference <= 0.0 {
        let scale = if reference == 0.0 { 1.0 } else { -reference };
        return beyond((value - reference) / scale);
    }
    let ratio = value / reference;
    if ratio >= SMALLEST_RATIO {
        ratio.ln()
    } else {
        SMALLEST_RATIO.ln() + beyond(ratio - SMALLEST_RATIO)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sample(size: f64, times: &[f64]) -> Sample {
        let runs = times.iter().map(|&time| Reading(vec![(Quantity::Time, time)]));
        Sample {
            program: Reading(vec![(Quantity::Size, size)]),
            runs: runs.enumerate().collect(),
            features: vec![],
        }
    }

    #[test]
    fn workloads_count_by_weight_and_limits_by_how_far_they_are_broken() {
        let objective = Objective {
            quantity: Quantity::Time,
            maximize: false,
            limits: vec!["size=1.5x".parse().unwrap()],
            versus: Some(Quantity::Size),
            metric: None,
        };
        let scorer = Scorer::new(objective, vec![3.0, 1.0], sample(100.0, &[16.0, 1.0]));

        let score = scorer.score(&sample(150.0, &[1.0, 1.0]));
        assert!((score.speedup() - 8.0).abs() < 1e-12);
        assert_eq!((score.versus, score.excess), (1.5f64.ln(), 0.0));
        assert_eq!(scorer.score(&sample(300.0, &[16.0, 1.0])).excess, 2f64.ln());
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn scores_keep_the_order_of_values_of_any_sign(
            value in -1000..1000, step in 1..100, reference in -1000..1000,
        ) {
            let score = |value| log_ratio(f64::from(value), f64::from(reference));
            prop_assert!(score(value) < score(value + step));
            prop_assert_eq!(score(reference), 0.0);
        }
    }
}
