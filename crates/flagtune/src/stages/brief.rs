//! What every stage knows from the start, and what a trial is expected to cost.

use super::{Entry, Estimate, Worth};
use crate::config::Options;
use crate::evaluate::Test;
use crate::history::History;
use crate::menu::{CompilerMenu, Menu};
use crate::plan::{FEWEST_ROUNDS, Plan, TUNED_BUILD, rounded_up};
use crate::recipe::{Kind, Recipe, Step};
use crate::record::{Setup, Track};

/// An instrumented program runs about this many times as long as the baseline.
const TRAINING_RUN: f64 = 2.0;

pub(crate) struct Brief {
    pub options: Options,
    pub setup: Setup,
    pub menu: Menu,
    pub plan: Plan,
    /// The limit on the search's trials, if there is one.
    pub most_trials: Option<usize>,
}

impl Brief {
    pub(super) fn compiler_of(&self, recipe: &Recipe) -> &CompilerMenu {
        self.menu.compiler_of(recipe).unwrap_or(&self.menu.compilers[0])
    }

    pub fn hot_files(&self) -> Vec<String> {
        self.setup.hot_files.iter().map(|(file, _)| file.clone()).collect()
    }

    /// The seconds to build `recipe`, once `built` has been.
    pub fn building(&self, recipe: &Recipe, built: &Recipe) -> f64 {
        let (costs, compiler) = (&self.plan.costs, self.compiler_of(recipe));
        let is_everywhere = |step: &Step| {
            let is_local = compiler.is_per_file(step) && !compiler.opening.contains(step);
            !is_local && !matches!(step, Step::Parameter { .. })
        };
        let everything = TUNED_BUILD * costs.full_build;
        let build = if recipe.has(Kind::Loops) {
            costs.release.max(everything)
        } else if recipe.has(Kind::Lto) || recipe.only(is_everywhere) != built.only(is_everywhere) {
            everything
        } else {
            TUNED_BUILD * costs.trial_build / costs.parallel_builds as f64
        };
        let has_profile = built.has(Kind::Pgo) && built.compiler() == recipe.compiler();
        let trains = recipe.has(Kind::Pgo) && !has_profile;
        build + if trains { everything + TRAINING_RUN * costs.run } else { 0.0 }
    }

    /// The seconds of a race that ends as soon as most do.
    pub fn racing(&self) -> f64 {
        (1 + 2 * self.plan.race_pairs.clamp(1, FEWEST_ROUNDS)) as f64 * self.plan.costs.run
    }

    /// The estimate for a trial of anything but the search.
    pub(super) fn estimate(&self, worth: Worth, entry: &Entry, history: &History) -> Estimate {
        let leader = &history.leader(entry.track).recipe;
        let seconds = self.building(&entry.recipe, leader) + self.racing();
        let may_part = matches!(entry.test, Test::Challenge(_));
        let aftermath = if may_part { self.second_proof(entry.track, history) } else { 0.0 };
        Estimate { worth, seconds, aftermath }
    }

    /// What a win on this track would add to the finish, by making two answers of one.
    pub(super) fn second_proof(&self, track: Track, history: &History) -> f64 {
        let leaders = history.leaders();
        let is_first = leaders.of(track).recipe.is_baseline() || leaders.are_joined();
        let has_other = !leaders.of(track.other()).recipe.is_baseline();
        let splits = is_first && has_other && (track == Track::Whole || !leaders.are_joined());
        if splits { self.plan.finish(2) - self.plan.finish(1) } else { 0.0 }
    }

    /// The budget that has been had, and on top of it the time for every compiler's stack and two proofs.
    pub(super) fn budget_for_the_big_moves(&self) -> f64 {
        let stacks = self.menu.compilers.iter().map(|compiler| {
            2.0 * self.building(&compiler.stack(), &Recipe::default()) + self.racing()
        });
        let (plan, start) = (&self.plan, 2.0 * self.plan.costs.least());
        let had = self.options.budget.map_or(plan.horizon, |budget| budget.0.as_secs_f64());
        rounded_up(had + start + stacks.sum::<f64>() + plan.finish(2)).as_secs_f64()
    }

    /// All of `seconds` if they are within this share of the study's time or only trials are counted, or
    /// else none.
    pub(super) fn within(&self, share: f64, seconds: f64) -> f64 {
        let is_untimed = self.most_trials.is_some() && self.options.budget.is_none();
        if is_untimed || seconds <= share * self.plan.horizon { seconds } else { 0.0 }
    }
}
