//! Lowering the answer's instruction set as far as its gain allows.
//!
//! The search uses all of this processor's instructions, which would crash on an older one. So the
//! answer is built again with none of them, and then with each standard level in turn, until one
//! keeps the gain. No deadline cuts this short.

use std::time::Duration;

use flagtune_learn::estimate::Estimate;
use flagtune_measure::Instant;
use flagtune_toolchain::{CatalogueError, standard_levels};

use super::{Reply, Worker};
use crate::error::Error;
use crate::lab::{Attempt, Contestant, Rounds, Stop, Workloads};
use crate::plan::FEWEST_ROUNDS;
use crate::record::Gain;
use crate::space::Candidate;

/// An instruction set that gains less than this is not worth the machines that it rules out.
const WORTH: f64 = 0.01;

/// A lower level may lose a tenth of the instruction set's gain, but never more than this.
const LARGEST_LOSS: f64 = 0.03;

/// A gain this large is worth many more runs, if the machine is too noisy to prove it in a few.
const LARGE_GAIN: f64 = 0.1;

/// Flags to try in place of the instruction set.
struct Substitute {
    flags: Vec<String>,
    /// It adds `-mtune` to one that was already tried, and is left out when time is short.
    is_optional: bool,
}

impl Worker<'_> {
    /// `candidate` with the lowest instruction set that keeps its gain. What is not needed to choose
    /// a level is tried only if the rest can still end by `until`. A rejection is of `candidate`.
    pub(super) fn lower_instruction_set(
        &mut self,
        candidate: Candidate,
        until: Option<Instant>,
    ) -> Attempt<Candidate> {
        let Some(chosen) = self.space.instruction_set(&candidate) else { return Ok(candidate) };
        self.stage("finding the lowest instruction set that keeps the gain");
        let with = |flags| Candidate { instruction_set: Some(flags), ..candidate.clone() };
        let holder = self.enter(candidate.clone())?.contestant;

        let started = Instant::now();
        let gain = self.loss_of(with(Vec::new()), &holder, WORTH)?;
        // That build may have been cached.
        let each = started.elapsed().max(Duration::from_secs_f64(self.plan.costs.trial_build));
        if let Some(gain) = gain.filter(|gain| !is_measurable(*gain, WORTH)) {
            let gain = Gain::from(gain);
            (self.reply)(Reply::Note(format!("The instruction set is left out: it adds {gain}.")));
            return Ok(with(Vec::new()));
        }
        let gain = gain.map_or(f64::INFINITY, |gain| gain.centre);
        let substitutes = self.substitutes(&candidate, &chosen)?;
        for (index, Substitute { flags, .. }) in substitutes.iter().enumerate() {
            let time = until.map(|until| until.saturating_duration_since(Instant::now()));
            if time.is_some_and(|time| !is_first_due(&substitutes[index..], each, time)) {
                continue;
            }
            let loss = self.loss_of(with(flags.clone()), &holder, tolerance(gain))?;
            if loss.is_some_and(|loss| keeps(gain, loss)) {
                return Ok(with(flags.clone()));
            }
        }
        Ok(with(chosen))
    }

    /// In order of what they ask of a processor. Naming a processor also schedules the code for it,
    /// which may be where the gain is, so each level comes again with `-mtune`.
    fn substitutes(&self, candidate: &Candidate, chosen: &[String]) -> Attempt<Vec<Substitute>> {
        let rig = self.bench.rig();
        let Some(branch) = self.space.branch(&candidate.point) else { return Ok(Vec::new()) };
        let units = rig.facts().into_iter().flat_map(|facts| &facts.units);
        let baseline: Vec<_> = units.flat_map(|unit| unit.flags.clone()).collect();
        let levels = match standard_levels(&branch.compiler, &baseline, chosen, &rig.supervisor) {
            Err(CatalogueError::Cancelled) => return Err(Stop::Cancelled),
            levels => levels.map_err(|error| Error::Failed(error.to_string()))?,
        };
        let (tuning, highest) = (self.space.tuning_for(&candidate.point, chosen), levels.len());
        let mut substitutes = Vec::new();
        for (rank, level) in [Vec::new()].into_iter().chain(levels).enumerate() {
            let tuned = tuning.clone().map(|tuning| Substitute {
                flags: [level.clone(), vec![tuning]].concat(),
                is_optional: rank < highest,
            });
            substitutes
                .extend((rank > 0).then_some(Substitute { flags: level, is_optional: false }));
            substitutes.extend(tuned);
        }
        Ok(substitutes)
    }

    /// How much worse `lower` is than `holder`; `None` if it is unfit.
    fn loss_of(
        &mut self,
        lower: Candidate,
        holder: &Contestant,
        threshold: f64,
    ) -> Attempt<Option<Estimate>> {
        let loss = self.enter(lower).and_then(|entry| match entry.contestant {
            same if same.key == holder.key => Ok(Some(Estimate::exact(0.0))),
            lower => self.measure_loss(&lower, holder, threshold),
        });
        match loss {
            Err(Stop::Rejected(_, key)) if key != Some(holder.key) => Ok(None),
            loss => loss,
        }
    }

    /// Measures until the loss is clearly on one side of `threshold`, or the rounds are used up.
    fn measure_loss(
        &mut self,
        lower: &Contestant,
        holder: &Contestant,
        threshold: f64,
    ) -> Attempt<Option<Estimate>> {
        let planned = self.plan.lowering_rounds();
        if planned < FEWEST_ROUNDS {
            // So few runs give no interval of their own, but a duel knows the usual noise.
            let duel = self.bench.tolerate(lower, holder, threshold, planned)?;
            let loss = Estimate { centre: duel.difference.total, margin: duel.margin };
            return Ok((duel.passed || duel.difference.excess == 0.0).then_some(loss));
        }
        let batch = Rounds::exactly(FEWEST_ROUNDS);
        let mut comparison = self.bench.compare(lower, holder, Workloads::Tuning, batch)?;
        loop {
            let loss = comparison.gain(self.bench.scorer());
            let is_clear = loss.low() >= threshold || loss.high() < threshold;
            // A gain that is likely but not yet proved gets more runs before it is given up.
            let most = match loss.centre {
                LARGE_GAIN.. => 6 * planned,
                centre if centre >= threshold => 2 * planned,
                _ => planned,
            };
            if is_clear || comparison.reference.len() >= most {
                return Ok(
                    (!comparison.reversed().breaks_limits(self.bench.scorer())).then_some(loss)
                );
            }
            comparison.extend(self.bench.compare(lower, holder, Workloads::Tuning, batch)?);
        }
    }
}

/// Whether to try the first of the substitutes that are `left`, with `time` for them all.
fn is_first_due(left: &[Substitute], each: Duration, time: Duration) -> bool {
    let needed = left.iter().filter(|it| !it.is_optional).count() as u32;
    !left[0].is_optional || each * (needed + 1) <= time
}

fn is_measurable(difference: Estimate, least: f64) -> bool {
    difference.low() > 0.0 && difference.centre >= least
}

fn tolerance(gain: f64) -> f64 {
    (gain / 10.0).clamp(WORTH, LARGEST_LOSS).min(gain / 3.0)
}

/// Whether a level with this `loss` keeps the `gain` of the whole instruction set. Doubt favours the
/// lower level, unless much of the gain is at stake.
fn keeps(gain: f64, loss: Estimate) -> bool {
    !is_measurable(loss, tolerance(gain)) && loss.centre <= gain / 3.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_optional_substitute_leaves_time_for_those_that_are_needed() {
        let left =
            [true, false, true, false].map(|it| Substitute { flags: vec![], is_optional: it });
        let is_due = |first: usize, seconds| {
            is_first_due(&left[first..], Duration::from_secs(1), Duration::from_secs(seconds))
        };
        assert!(is_due(0, 3) && !is_due(0, 2));
        assert!(is_due(1, 0) && is_due(2, 2));
    }

    #[test]
    fn a_level_may_lose_a_little_or_what_noise_explains_but_not_much_of_the_gain() {
        let keeps = |gain, centre, margin| keeps(gain, Estimate { centre, margin });
        assert!(keeps(0.7, 0.02, 0.0) && !keeps(0.7, 0.05, 0.01));
        assert!(keeps(0.7, 0.05, 0.08) && !keeps(0.7, 0.4, 0.5));
        assert!(!keeps(0.012, 0.009, 0.0));
    }
}
