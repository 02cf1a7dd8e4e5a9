//! Telling a candidate's fault from the machine's.

use flagtune_toolchain::Method;

use super::Worker;
use crate::error::Error;
use crate::lab::{Cause, Stop};

impl Worker<'_> {
    /// Makes a failed build the worker's own end if the baseline no longer builds either. A sick node
    /// fails quickly, and would otherwise take most of the trials and blame them all.
    pub(super) fn examine(&self, stop: Stop) -> Stop {
        let lab = self.bench.lab();
        let is_replayed = lab.facts().is_some_and(|facts| facts.method == Method::Replay);
        if !matches!(&stop, Stop::Rejected(rejection, _) if rejection.cause == Cause::Build)
            || !is_replayed
        {
            return stop;
        }
        let Some(unit) =
            lab.facts().and_then(|facts| facts.units.iter().min_by_key(|unit| unit.build_time))
        else {
            return stop;
        };
        // The flag changes no code, but keeps the object cache from answering.
        let mut variant = lab.baseline.variant.clone();
        variant
            .delta
            .files
            .insert(unit.source.clone(), vec![format!("-frandom-seed={}", rand::random::<u32>())]);
        match lab.build_unguarded(variant) {
            Ok(_) => stop,
            Err(Stop::Rejected(rejection, _)) => {
                Error::Failed(format!("the baseline no longer builds: {}", rejection.detail)).into()
            }
            Err(other) => other,
        }
    }
}
