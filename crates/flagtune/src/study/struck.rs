//! Striking out what was measured beside the answer but cannot be had.
//!
//! A build that fails now and then may pass the few runs that measure it, so the trials are asked
//! whether it has ever been rejected.

use std::collections::HashMap;

use crate::error::Result;
use crate::record::{Conclusion, Standing, why_unlisted};
use crate::store::Store;

/// Leaves only the levels and trade-offs that no trial has rejected, and the probes that gain.
pub(super) fn strike_out(conclusion: &mut Conclusion, store: &Store, campaign: i64) -> Result<()> {
    let Conclusion { levels, front, probes, notes, .. } = conclusion;
    probes.retain(|probe| probe.gain.interval[0] > 1.0);
    if levels.is_empty() && front.is_empty() {
        return Ok(());
    }
    let (mut by_code, mut by_flag) = (HashMap::new(), HashMap::new());
    store.each_trial(campaign, |trial| {
        if let Standing::Rejected(rejection) = trial.measurement.standing {
            by_code.extend(trial.measurement.key.map(|key| (key, rejection.cause)));
            // A trial may have rebuilt only the hot files, and so have other code than its level.
            if trial.recipe.steps().len() == 1 {
                let words = trial.recipe.to_string();
                by_flag.extend(words.split(' ').next().map(|it| (it.to_owned(), rejection.cause)));
            }
        }
        Ok(())
    })?;
    levels.retain_mut(|level| {
        let of_code = level.key.take().and_then(|key| by_code.get(&key));
        let cause = of_code.or(by_flag.get(&level.name));
        notes.extend(cause.map(|cause| why_unlisted(&level.name, *cause)));
        cause.is_none()
    });
    front.retain_mut(|point| point.key.take().is_none_or(|key| !by_code.contains_key(&key)));
    Ok(())
}
