//! Why an answer gains: the parts of the program whose cost fell, and what has changed in each.
//!
//! The baseline and the answer are both built with line tables and sampled. Each sample is charged to a
//! function as the baseline has it, wherever its code has been inlined since. The reasons are then read
//! from the instructions that had the samples, so they hold for any compiler and under LTO.

mod code;
mod ledger;
mod reasons;
mod size;
#[cfg(test)]
mod tests;

use self::ledger::{Ledger, Scale};
use crate::error::Result;
use crate::lab::{Depth, Lab, blame};
use crate::objective::Quantity;
use crate::plan::TUNED_BUILD;
use crate::profile::with_line_tables;
use crate::record::Proof;
use crate::saving::Saving;

/// A place is listed if it has this share of all that is saved.
const LEAST_SHARE: f64 = 0.08;
const MOST_PLACES: usize = 5;

/// In a shorter run, most of the time goes on starting a process.
pub(crate) const SHORTEST_TELLING_RUN: f64 = 0.02;

/// About how many seconds [`savings`] takes at a glance, given those of a build and a run. It is 0 where
/// there would be none.
pub(crate) fn cost(objective: Quantity, build: f64, run: f64) -> f64 {
    match objective {
        Quantity::Size => TUNED_BUILD * build,
        _ if !objective.follows_time() || run < SHORTEST_TELLING_RUN => 0.0,
        _ => (1.0 + TUNED_BUILD) * build + 2.0 * run.max(Depth::GLANCE.as_secs_f64()),
    }
}

/// The places where `answer` saves the most, largest first. There are none if nothing is built, or if
/// its gain is in neither time nor size. It `was_confirmed` if that was on the lab's own workloads.
pub(crate) fn savings(
    lab: &Lab,
    answer: &Proof,
    was_confirmed: bool,
    depth: Depth,
) -> Result<Vec<Saving>> {
    let objective = lab.config.objective.quantity;
    let fault = "the program no longer builds";
    match &lab.baseline.built {
        Some(baseline) if objective == Quantity::Size => {
            let tuned = blame(lab.build_unguarded(answer.variant.clone()), fault)?;
            let savings = tuned.built.iter().flat_map(|it| size::savings(baseline, it));
            Ok(largest(savings.collect(), 1.0 - 1.0 / answer.gain.speedup))
        }
        Some(_) if objective.follows_time() => {
            let sample = |variant| {
                let lined = blame(lab.build_unguarded(with_line_tables(lab, variant)), fault)?;
                let sampled = lab.sample(&lined, depth)?;
                Ok::<_, crate::Error>((lined, sampled))
            };
            let (before, after) = (sample(&lab.baseline.variant)?, sample(&answer.variant)?);
            let confirmed =
                (was_confirmed && objective == Quantity::Time).then_some(answer.gain.speedup);
            let scale = Scale::new(lab, answer, [&before.1, &after.1], confirmed);
            let ledger = Ledger::new(lab, [&before, &after], scale)?;
            Ok(reasons::savings(lab, &ledger, &answer.recipe))
        }
        _ => Ok(Vec::new()),
    }
}

/// Those that matter, out of a `total` that is saved.
fn largest(mut savings: Vec<Saving>, total: f64) -> Vec<Saving> {
    savings.retain(|saving| total > 0.0 && saving.saved() >= LEAST_SHARE * total);
    savings.sort_by(|a, b| b.saved().total_cmp(&a.saved()));
    savings.truncate(MOST_PLACES);
    savings
}
