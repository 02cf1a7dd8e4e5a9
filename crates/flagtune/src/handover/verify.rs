//! Building an answer from its export, and measuring it again.

use flagtune_measure::CodeHash;
use flagtune_toolchain::export::{Answer, Format};
use flagtune_toolchain::links_statically;
use serde::Serialize;

use super::Stale;
use crate::error::Result;
use crate::lab::{Bench, Cause, Rounds, Stop, blame};
use crate::observer::{Observer, Progress};
use crate::plan::FEWEST_ROUNDS;
use crate::record::{Gain, WorkloadGain};
use crate::variant::Variant;

/// What `verify` found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Whether the answer still holds.
    pub verified: bool,
    /// Why it does not.
    pub failure: Option<String>,
    /// Whether the export builds the very code that was tuned.
    pub same_code: Option<bool>,
    /// The speedup now.
    #[serde(flatten)]
    pub gain: Gain,
    /// Whether the two runs of each pair that measured it went on at once, on one core.
    pub shared_core: bool,
    /// The speedup when it was tuned.
    pub tuned: Gain,
    /// The result on each workload.
    pub workloads: Vec<WorkloadGain>,
    /// What has changed since it was tuned.
    pub changed: Vec<String>,
    /// What an export folder holds that was made for other sources.
    pub stale: Vec<Stale>,
}

impl Verification {
    /// One that has failed before anything was measured.
    pub(super) fn failed(why: String, tuned: Gain) -> Self {
        Self { failure: Some(why), tuned, ..Self::default() }
    }
}

/// The rounds for checking a `gain` that so many first confirmed. One that they only just proved gets
/// more, or as many again would miss it about half of the time.
pub(super) fn rounds_to_check(gain: Gain, confirming: usize) -> Rounds {
    const WANTED_MARGINS: f64 = 3.0;
    let margins = gain.speedup.ln() / (gain.speedup / gain.interval[0]).ln();
    let factor = (WANTED_MARGINS / margins).powi(2).clamp(1.0, 5.0);
    Rounds::exactly(((factor * confirming as f64) as usize).clamp(2 * FEWEST_ROUNDS, 60))
}

/// An answer, and what was measured when it was tuned.
pub(crate) struct Claim {
    pub variant: Variant,
    pub gain: Gain,
    pub rounds: usize,
    pub code: Option<CodeHash>,
    pub baseline_code: Option<CodeHash>,
    /// What has changed since.
    pub changed: Vec<String>,
    /// Whether nothing else can have changed, so that other code would be the export's fault.
    pub knows_every_change: bool,
}

/// The variant without the flags that cannot loosen anything: those that keep another compiler's
/// warnings from being errors, and those that the guard gives a held file.
fn without_leniency(variant: &Variant) -> Variant {
    let mut variant = variant.clone();
    let delta = &mut variant.delta;
    for flags in delta.files.values_mut().chain([&mut delta.flags]) {
        flags.retain(|flag| !flag.starts_with("-Wno-error"));
    }
    // The guard puts these last.
    delta.flags.sort_by_key(|flag| links_statically(flag));
    delta.files.retain(|file, flags| !flags.is_empty() && !delta.held.contains(file));
    variant
}

/// Tests a claim. `as_exported` adds to an answer what its export was made with.
pub(crate) fn verify(
    bench: &mut Bench,
    claim: Claim,
    format: Option<Format>,
    as_exported: &dyn Fn(Answer) -> Answer,
    observer: &dyn Observer,
) -> Result<Verification> {
    let Claim { variant, gain: tuned, rounds, code, baseline_code, mut changed, .. } = claim;
    let code_now = bench.lab().baseline.image().map(|image| image.code);
    if changed.is_empty() && baseline_code.is_some() && baseline_code != code_now {
        changed.push("the baseline's code".into());
    }
    // A profile, and so the code, can differ from one training to the next.
    let must_repeat = claim.knows_every_change
        && changed.is_empty()
        && !variant.delta.pgo
        && variant.delta.layout.is_none();
    let mut verification = Verification { tuned, changed, ..Verification::default() };

    observer.progress(&Progress::at("building the export"));
    let built = bench.lab().build_as_exported(variant.clone(), format, as_exported);
    let evidence = built.and_then(|answer| {
        // The build leaves out whatever would break a promise, but the export would not.
        if without_leniency(&answer.variant) != without_leniency(&variant) {
            let why = "it could round differently from the baseline or lose a buffer check; \
                           tune again";
            return Err(answer.reject(Cause::Rounding, why));
        }
        verification.same_code = code.zip(answer.image()).map(|(code, image)| code == image.code);
        observer.progress(&Progress::at("measuring on fresh runs"));
        bench.prove(&answer, rounds_to_check(tuned, rounds))
    });
    verification.failure = match evidence {
        Err(Stop::Rejected(rejection, _)) => Some(format!("the answer {rejection}")),
        other => {
            let evidence = blame(other, "the answer fails")?;
            verification.shared_core = evidence.proof.shared_core;
            (verification.gain, verification.workloads) =
                (evidence.proof.gain, evidence.proof.workloads);
            match evidence.holds {
                _ if must_repeat && verification.same_code == Some(false) => Some(
                    "nothing has changed, yet the export builds other code than was tuned".into(),
                ),
                true => None,
                false if evidence.breaks_limits => Some("the answer breaks a limit".into()),
                false => Some("the answer no longer measurably beats the baseline".into()),
            }
        }
    };
    verification.verified = verification.failure.is_none();
    Ok(verification)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gain_that_was_only_just_proved_is_checked_on_more_rounds() {
        let rounds =
            |speedup, low| rounds_to_check(Gain { speedup, interval: [low, 9.0] }, 10).most;
        assert_eq!([rounds(2.0, 1.9), rounds(2.0, 2.0), rounds(1.25, 1.01)], [10, 10, 50]);
        assert!(rounds(1.0, 1.0) >= FEWEST_ROUNDS);
    }
}
