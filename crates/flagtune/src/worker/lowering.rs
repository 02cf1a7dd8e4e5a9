//! Whether a lower instruction set keeps the leader's gain, and which ones there are.

use flagtune_learn::estimate::Estimate;
use flagtune_toolchain::{CatalogueError, standard_levels};

use super::judge::{Rival, measured};
use super::{Reply, Worker};
use crate::error::Error;
use crate::evaluate::Substitute;
use crate::lab::{Attempt, Candidate, Rounds, Stop, Workloads};
use crate::objective::Score;
use crate::plan::FEWEST_ROUNDS;
use crate::recipe::{Kind, Recipe, Step};
use crate::record::{Gain, Measurement};

/// An instruction set that gains less than this is not worth the machines that it rules out.
const WORTH: f64 = 0.01;

/// A lower level may lose a tenth of the instruction set's gain, but never more than this.
const LARGEST_LOSS: f64 = 0.03;

/// A gain this large is worth many more runs, if the machine is too noisy to prove it in a few.
const LARGE_GAIN: f64 = 0.1;

impl Worker<'_> {
    /// See [`Test::Lower`](crate::evaluate::Test::Lower).
    pub(super) fn lower(
        &mut self,
        recipe: &Recipe,
        build: &Candidate,
        rival: &Rival,
        gain: Option<f64>,
    ) -> Attempt<Measurement> {
        let (loss, excess) = self.measure_loss(build, rival, gain.map_or(WORTH, tolerance))?;
        let will_do = excess <= rival.score.excess
            && gain.map_or(!is_measurable(loss, WORTH), |gain| keeps(gain, loss));
        if will_do && gain.is_none() {
            let gain = Gain::from(loss);
            let rest =
                if recipe.is_baseline() { "the baseline".into() } else { format!("`{recipe}`") };
            let note = format!("The instruction set is left out of {rest}: it adds {gain}.");
            (self.reply)(Reply::Note(note));
        }
        // A lower level that seems to gain has most likely been lucky.
        let total = rival.score.total + loss.centre.max(loss.high().min(0.0));
        let total = if build.key == self.bench.lab().baseline.key { 0.0 } else { total };
        Ok(measured(build, Score { total, excess, ..rival.score }, will_do.then_some(loss.margin)))
    }

    /// The instruction sets below the recipe's, in order of what they ask of a processor. Naming a
    /// processor also schedules the code for it, which may be where the gain is, so each level comes
    /// again with `-mtune`.
    pub(super) fn substitutes(&self, recipe: &Recipe) -> Attempt<Vec<Substitute>> {
        let (lab, space) = (self.bench.lab(), &self.builder.space);
        let (Some(branch), Some(own @ Step::Option { name, .. })) =
            (space.branch(recipe), recipe.step(Kind::Isa))
        else {
            return Ok(Vec::new());
        };
        let chosen = Vec::from_iter(own.to_string().split(' ').map(String::from));
        let units = lab.facts().into_iter().flat_map(|facts| &facts.units);
        let baseline: Vec<_> = units.flat_map(|unit| unit.flags.clone()).collect();
        let levels = match standard_levels(&branch.compiler, &baseline, &chosen, &lab.supervisor) {
            Err(CatalogueError::Cancelled) => return Err(Stop::Cancelled),
            levels => levels.map_err(|error| Error::Failed(error.to_string()))?,
        };
        let tuning =
            chosen.iter().find_map(|it| Some(format!("-mtune={}", it.strip_prefix("-march=")?)));
        let is_offered = |flag: &String| space.axes.iter().any(|axis| axis.labels.contains(flag));
        let tuning =
            tuning.filter(|flag| is_offered(flag) && !recipe.to_string().contains("-mtune="));
        let substitute = |flags: &[String], is_optional| Substitute {
            step: Step::option(name, &flags.join(" ")),
            is_optional,
        };
        let (mut substitutes, highest) = (Vec::new(), levels.len());
        for (rank, level) in [Vec::new()].into_iter().chain(levels).enumerate() {
            substitutes.extend((rank > 0).then(|| substitute(&level, false)));
            let tuned = tuning.clone().map(|tuning| [level, vec![tuning]].concat());
            substitutes.extend(tuned.map(|flags| substitute(&flags, rank < highest)));
        }
        Ok(substitutes.into_iter().take_while(|it| it.step != *own).collect())
    }

    /// How much worse `lower` is than the rival, and how far it breaks the limits. It is measured until
    /// the loss is clearly on one side of `threshold`, or the rounds are used up.
    fn measure_loss(
        &mut self,
        lower: &Candidate,
        rival: &Rival,
        threshold: f64,
    ) -> Attempt<(Estimate, f64)> {
        let leader = &rival.build;
        let planned = self.plan.lowering_rounds();
        if planned < FEWEST_ROUNDS {
            // So few runs give no interval of their own, but a race knows the usual noise.
            let race = self.bench.tolerate(lower, leader, threshold, 0.0, planned)?;
            let loss = Estimate { centre: race.difference.total, margin: race.margin };
            return Ok((loss, race.difference.excess));
        }
        let batch = Rounds::exactly(FEWEST_ROUNDS);
        let mut comparison = self.bench.compare(lower, leader, Workloads::Tuning, batch)?;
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
                return Ok((loss, comparison.excesses(self.bench.scorer()).0));
            }
            comparison.extend(self.bench.compare(lower, leader, Workloads::Tuning, batch)?);
        }
    }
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
    fn a_level_may_lose_a_little_or_what_noise_explains_but_not_much_of_the_gain() {
        let keeps = |gain, centre, margin| keeps(gain, Estimate { centre, margin });
        assert!(keeps(0.7, 0.02, 0.0) && !keeps(0.7, 0.05, 0.01));
        assert!(keeps(0.7, 0.05, 0.08) && !keeps(0.7, 0.4, 0.5));
        assert!(!keeps(0.012, 0.009, 0.0));
    }
}
