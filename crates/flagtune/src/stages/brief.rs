//! What every stage knows from the start, and what a trial is expected to cost.

use std::cell::Cell;

use super::{Estimate, ProposedTrial, Worth};
use crate::config::Options;
use crate::evaluate::Test;
use crate::history::{History, Leaders};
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
    /// The standard deviation of one run's score, as the latest trial found it.
    pub noise: Cell<f64>,
    /// The seconds that builds with LTO have taken, and those that the baseline's build suggested.
    lto_seconds: Cell<(f64, f64)>,
}

impl Brief {
    pub fn new(
        options: Options,
        setup: Setup,
        menu: Menu,
        plan: Plan,
        most_trials: Option<usize>,
    ) -> Self {
        Self {
            options,
            setup,
            menu,
            plan,
            most_trials,
            noise: Cell::default(),
            lto_seconds: Cell::default(),
        }
    }

    pub(super) fn compiler_of(&self, recipe: &Recipe) -> &CompilerMenu {
        self.menu.compiler_of(recipe).unwrap_or(&self.menu.compilers[0])
    }

    pub fn hot_files(&self) -> Vec<String> {
        self.setup.hot_files.iter().map(|(file, _)| file.clone()).collect()
    }

    /// The seconds to build `recipe`, once `built` has been.
    pub fn building(&self, recipe: &Recipe, built: &Recipe) -> f64 {
        self.slowdown(recipe) * self.building_at_baselines_pace(recipe, built)
    }

    /// Takes in how long that really took.
    pub fn learn_cost(&self, recipe: &Recipe, built: &Recipe, seconds: f64) {
        let (taken, expected) = self.lto_seconds.get();
        if recipe.has(Kind::Lto) && recipe.for_the_build() != built.for_the_build() {
            self.lto_seconds
                .set((taken + seconds, expected + self.building_at_baselines_pace(recipe, built)));
        }
    }

    /// A link that optimises may use one core where the baseline's build used them all, so only a
    /// measurement can say what it costs.
    fn slowdown(&self, recipe: &Recipe) -> f64 {
        let (taken, expected) = self.lto_seconds.get();
        if recipe.has(Kind::Lto) && expected > 0.0 { (taken / expected).max(1.0) } else { 1.0 }
    }

    fn building_at_baselines_pace(&self, recipe: &Recipe, built: &Recipe) -> f64 {
        let (costs, compiler) = (&self.plan.costs, self.compiler_of(recipe));
        if recipe != built && recipe.for_the_build() == built.for_the_build() {
            return 0.0;
        }
        let is_everywhere = |step: &Step| {
            let is_local = compiler.is_per_file(step) && !compiler.opening.contains(step);
            !is_local
                && !matches!(
                    step,
                    Step::Parameter { .. }
                        | Step::Patch { .. }
                        | Step::Environment(_)
                        | Step::Linkage(_)
                )
        };
        let everything = TUNED_BUILD * costs.full_build;
        let build = if recipe.has(Kind::Loops) && recipe.has(Kind::Pgo) {
            costs.release.max(everything)
        } else if recipe.has(Kind::Lto) || recipe.only(is_everywhere) != built.only(is_everywhere) {
            everything
        } else {
            TUNED_BUILD * costs.trial_build / costs.parallel_builds as f64
        };
        let has_profile = built.has(Kind::Pgo) && built.compiler() == recipe.compiler();
        let trains = recipe.has(Kind::Pgo) && !has_profile;
        build
            + self.laying_out(recipe)
            + if trains { everything + TRAINING_RUN * costs.run } else { 0.0 }
    }

    /// BOLT runs once to instrument the program, and once to reorder it.
    fn laying_out(&self, recipe: &Recipe) -> f64 {
        let costs = &self.plan.costs;
        if recipe.has(Kind::Layout) {
            2.0 * (costs.reordering + TRAINING_RUN * costs.run)
        } else {
            0.0
        }
    }

    /// The seconds of a race that ends as soon as most do.
    pub fn racing(&self) -> f64 {
        (1 + 2 * self.plan.race_pairs.clamp(1, FEWEST_ROUNDS)) as f64 * self.plan.costs.run
    }

    /// The seconds to try a leader with one lower instruction set.
    pub(super) fn lowering_once(&self, leader: &Recipe) -> f64 {
        let runs = 2 * self.plan.lowering_rounds().min(2 * FEWEST_ROUNDS);
        self.building(&leader.without(Kind::Isa), leader) + runs as f64 * self.plan.costs.run
    }

    /// Whether the instruction set is left out of the stacks, and tried after them. Scalar code seldom
    /// gains from one, and a leader that has one must be built again without it.
    pub(super) fn defers_instruction_set(&self) -> bool {
        const DEAR_SHARE: f64 = 0.05;
        let rebuilding = 2.0 * TUNED_BUILD * self.plan.costs.full_build;
        self.menu.is_scalar && self.within(DEAR_SHARE, rebuilding) < rebuilding
    }

    /// The seconds to find its lowest. Flat code seldom gains from an instruction set. Loops do, and
    /// two lower ones usually lose.
    pub(super) fn lowering(&self, leader: &Recipe) -> f64 {
        self.lowering_once(leader) * if self.menu.is_flat() { 1.5 } else { 3.0 }
    }

    /// The estimate for a trial of anything but the search.
    pub(super) fn estimate(
        &self,
        worth: Worth,
        proposed: &ProposedTrial,
        history: &History,
    ) -> Estimate {
        let leader = &history.leader(proposed.track).recipe;
        let seconds = self.building(&proposed.recipe, leader) + self.racing();
        let Test::Challenge(_) = proposed.test else { return Estimate::new(worth, seconds) };
        let lowering = if !proposed.recipe.has(Kind::Isa) || leader.has(Kind::Isa) {
            0.0
        } else if history.leader(Track::Whole).recipe.is_baseline() {
            // Nothing has won yet, so it is enough that it could be tried without its instruction set.
            TUNED_BUILD * self.plan.costs.full_build
        } else {
            self.lowering(&proposed.recipe)
        };
        let aftermath =
            lowering + self.added_proof(proposed.track, &proposed.recipe, history.leaders());
        Estimate { aftermath, ..Estimate::new(worth, seconds) }
    }

    /// The time to keep for proving the leaders.
    pub fn finish(&self, leaders: &Leaders) -> f64 {
        let distinct = Track::BOTH.into_iter().filter(|track| leaders.is_distinct(*track));
        let recipes = distinct.map(|track| &leaders.of(track).recipe);
        self.proving(&Vec::from_iter(recipes.filter(|it| !it.is_baseline())))
    }

    /// The rounds that the proof of the whole leader should have.
    pub fn rounds(&self, leaders: &Leaders) -> usize {
        match leaders.of(Track::Whole) {
            leader if leader.recipe.is_baseline() => self.plan.confirm_rounds,
            leader => self.plan.rounds_to_prove(leader.score.total, self.noise.get()),
        }
    }

    /// The seconds that this adds to the [`finish`](Self::finish). Only the big moves may have them.
    pub fn against_noise(&self, leaders: &Leaders) -> f64 {
        self.plan.costs.rounds(1, self.rounds(leaders) - self.plan.confirm_rounds)
    }

    /// When to try a leader without a step that has won. If the step does not pay, every later trial
    /// is quicker without it, but a noisy race could seldom show that.
    pub(super) fn worth_of_a_removal(&self) -> Worth {
        if self.plan.is_noisy(self.noise.get()) { Worth::Last } else { Worth::FirstOrLast }
    }

    /// What a win on this track by a recipe like this one would add to that time.
    pub(super) fn added_proof(&self, track: Track, recipe: &Recipe, leaders: &Leaders) -> f64 {
        let other = &leaders.of(track.other()).recipe;
        let stays = !other.is_baseline() && (track == Track::Whole || !leaders.are_joined());
        let answers = Vec::from_iter([recipe].into_iter().chain(stays.then_some(other)));
        (self.proving(&answers) - self.finish(leaders)).max(0.0)
    }

    fn proving(&self, answers: &[&Recipe]) -> f64 {
        let costs = &self.plan.costs;
        let with_lto = answers.iter().filter(|it| it.has(Kind::Lto));
        let more = |recipe: &&Recipe| {
            costs.fat_objects + (self.slowdown(recipe) - 1.0) * TUNED_BUILD * costs.full_build
        };
        let layouts = answers.iter().map(|recipe| self.laying_out(recipe));
        self.plan.finish(answers.len().max(1)) + with_lto.map(more).chain(layouts).sum::<f64>()
    }

    /// The budget that has been had, and on top of it the time for every compiler's stack and two proofs.
    pub(super) fn budget_for_the_big_moves(&self) -> f64 {
        let stacks = self.menu.compilers.iter().map(|compiler| {
            2.0 * self.building(&compiler.stack(), &Recipe::default()) + self.racing()
        });
        let (plan, start) = (&self.plan, 2.0 * self.plan.costs.least());
        let had = self.options.budget.map_or(plan.horizon, |budget| budget.0.as_secs_f64());
        let proofs = self.proving(&[&self.menu.compilers[0].stack(); 2]);
        rounded_up(had + start + stacks.sum::<f64>() + proofs).as_secs_f64()
    }

    /// All of `seconds` if they are within this share of the study's time or only trials are counted, or
    /// else none.
    pub(super) fn within(&self, share: f64, seconds: f64) -> f64 {
        let is_untimed = self.most_trials.is_some() && self.options.budget.is_none();
        if is_untimed || seconds <= share * self.plan.horizon { seconds } else { 0.0 }
    }
}
