//! yaTuner's test run: the sample of the baseline that every flag is compared with.

use flagtune_learn::stats::{normality, quantile};

use crate::sample::bounded;
use crate::{Observation, TestRun, YatunerSettings};

#[derive(Default)]
pub(super) struct Baseline {
    /// The costs of its runs, or else the one cost that was told.
    pub(super) costs: Vec<f64>,
    pub(super) fingerprint: Option<u64>,
}

impl Baseline {
    pub(super) fn new(observation: &Observation, settings: &YatunerSettings) -> Self {
        let mut costs = runs(observation);
        costs.drain(..settings.warmup.min(costs.len().saturating_sub(2)));
        // Disturbances only ever slow a run down, so it is the slow tail that is cut or replaced.
        let slowest_kept = quantile(&costs, 1.0 - settings.trim);
        costs.retain(|&cost| Some(cost) <= slowest_kept);
        if let Some(median) = quantile(&costs, 0.5).filter(|_| settings.symmetrise) {
            costs.retain(|&cost| cost <= median);
            costs.extend(costs.clone().into_iter().map(|cost| 2.0 * median - cost));
        }
        Self { costs, fingerprint: observation.fingerprint }
    }

    pub(super) fn mean(&self) -> Option<f64> {
        (!self.costs.is_empty()).then(|| self.costs.iter().sum::<f64>() / self.costs.len() as f64)
    }

    pub(super) fn summary(&self) -> TestRun {
        TestRun { runs: self.costs.len(), normality: normality(&self.costs).map(|test| test.p) }
    }
}

/// The costs of a finished trial's runs, or its one cost if the caller gave no runs.
pub(super) fn runs(observation: &Observation) -> Vec<f64> {
    let Some(cost) = observation.outcome.measured() else { return Vec::new() };
    let costs = if observation.samples.is_empty() { &[cost] } else { &observation.samples[..] };
    costs.iter().copied().filter(|cost| cost.is_finite()).map(bounded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Outcome, Point};

    fn costs(settings: YatunerSettings) -> Vec<f64> {
        let observation = Observation {
            samples: vec![9.0, 1.0, 2.0, 3.0, 8.0],
            ..Observation::new(Point::default(), "", Outcome::Measured(3.0), false)
        };
        Baseline::new(&observation, &settings).costs
    }

    #[test]
    fn the_sample_can_be_warmed_up_trimmed_and_made_symmetric() {
        let plain = YatunerSettings::default;
        assert_eq!(costs(plain()), [9.0, 1.0, 2.0, 3.0, 8.0]);
        assert_eq!(costs(YatunerSettings { warmup: 2, ..plain() }), [2.0, 3.0, 8.0]);
        assert_eq!(costs(YatunerSettings { trim: 0.4, ..plain() }), [1.0, 2.0, 3.0]);
        assert_eq!(
            costs(YatunerSettings { symmetrise: true, ..plain() }),
            [1.0, 2.0, 3.0, 5.0, 4.0, 3.0]
        );
    }
}
