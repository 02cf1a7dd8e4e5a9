//! What a recipe's memory settings add to the program's peak.

use flagtune_measure::{Finished, Probes};

use super::run::Conditions;
use super::{Attempt, Candidate, Cause, Lab};
use crate::objective::Quantity;

/// Without a `--limit` on memory, no more than this may be added.
const MOST_EXTRA: f64 = 0.25;

/// How the baseline uses memory on one workload.
#[derive(Clone, Copy)]
pub(crate) struct MemoryUse {
    /// `None` where it cannot be measured.
    pub peak: Option<u64>,
    pub page_faults: u64,
}

impl From<&Finished> for MemoryUse {
    fn from(run: &Finished) -> Self {
        Self { peak: run.peak_memory, page_faults: run.page_faults }
    }
}

impl Lab {
    /// The largest share that the candidate adds to the baseline's peak on any of these workloads. It is
    /// rejected if that is too much.
    pub fn extra_memory(
        &self,
        candidate: &Candidate,
        workloads: impl IntoIterator<Item = usize>,
    ) -> Attempt<Option<f64>> {
        let mut shares = Vec::new();
        for workload in workloads {
            let Some(usual) = self.memory_uses[workload].peak else { continue };
            let probes = Probes { peak_memory: true, ..Probes::default() };
            let conditions =
                Conditions { limits: self.limits[workload], probes, ..Default::default() };
            let peak = self.execute(candidate, workload, conditions)?.finished.peak_memory;
            shares.extend(peak.map(|peak| peak as f64 / usual.max(1) as f64 - 1.0));
        }
        let has_own_limit =
            self.config.objective.limits.iter().any(|limit| limit.quantity == Quantity::Memory);
        match shares.into_iter().reduce(f64::max) {
            Some(extra) if extra > MOST_EXTRA && !has_own_limit => {
                let limit = (10.0 * (1.0 + extra)).ceil() / 10.0 + 0.1;
                let detail = format!(
                    "it needs {:.0}% more memory than the baseline; --limit memory={limit:.1}x accepts that",
                    100.0 * extra
                );
                Err(candidate.reject(Cause::Limit, detail))
            }
            extra => Ok(extra),
        }
    }
}
