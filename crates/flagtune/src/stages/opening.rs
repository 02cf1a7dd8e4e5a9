//! The first trials: the user's own recipes, and with each compiler the stack of moves that usually wins.

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Test};
use crate::history::History;
use crate::menu::CompilerMenu;
use crate::plan::WORTH_OF_THE_WHOLE;
use crate::recipe::{Kind, Recipe};
use crate::record::{Conclusion, Track};
use crate::rejection::Cause;

pub(super) struct Opening<'a> {
    brief: &'a Brief,
    /// On the plain track the stacks have no profile.
    track: Track,
    /// The answers from before the program changed.
    earlier: Vec<Recipe>,
}

impl<'a> Opening<'a> {
    pub fn new(brief: &'a Brief, track: Track, earlier: Vec<Recipe>) -> Self {
        Self { brief, track, earlier }
    }

    /// `None` if the compiler has no stack for this track, or needs none.
    fn stack(&self, compiler: &CompilerMenu, history: &History) -> Option<Recipe> {
        let (leaders, stack) = (history.leaders(), compiler.stack());
        let stack =
            if self.brief.defers_instruction_set() { stack.without(Kind::Isa) } else { stack };
        if self.track == Track::Whole {
            // It could not beat an earlier answer without that one's environment.
            let is_sound = |it: &&Recipe| history.outcome(it).is_none_or(Result::is_ok);
            let earlier = self.earlier.first().filter(is_sound);
            let earlier = earlier.filter(|_| history.outcome(&stack).is_none());
            return Some(stack.with(earlier.map(Recipe::for_the_run).unwrap_or_default().steps()));
        }
        let [plain, whole] = Track::BOTH.map(|track| &leaders.of(track).recipe);
        let leads = !plain.is_baseline() && plain.compiler() == compiler.command.as_deref();
        // What the instruction set does not gain with a profile, it seldom gains without.
        let wants_isa = whole.for_the_build().is_baseline() || whole.has(Kind::Isa);
        let stack = stack.without(Kind::Pgo).only(|it| wants_isa || it.kind() != Kind::Isa);
        (!leads && leaders.admits(Track::Plain, &stack)).then_some(stack)
    }

    /// The first that there is time for. A smaller stack is better than none.
    fn next(&self, now: &Situation) -> Option<(ProposedTrial, Estimate)> {
        let (history, leaders) = (now.history, now.history.leaders());
        let earlier = self.earlier.iter().map(|recipe| ("earlier answer", recipe.clone()));
        let compilers = self.brief.menu.compilers.iter();
        let own = compilers.clone().flat_map(CompilerMenu::starts).map(|recipe| ("yours", recipe));
        let stacks = compilers.filter_map(|it| untried_form(it, self.stack(it, history)?, history));
        // LTO is most of what a second answer costs.
        let stacks = stacks.flat_map(|stack| {
            let may_shrink =
                self.track == Track::Plain && !history.has_started(Track::Plain, &stack);
            let smaller = may_shrink.then(|| stack.without(Kind::Lto));
            [stack].into_iter().chain(smaller)
        });

        let recipes = own.chain(earlier).chain(stacks.map(|recipe| ("opening", recipe)));
        let proposals = recipes.map(|(technique, recipe)| {
            let track = leaders.track_of(&recipe);
            let least_gain = if track == Track::Whole { WORTH_OF_THE_WHOLE } else { 0.0 };
            let challenge = Challenge { is_even: true, ..Challenge::careful(least_gain) };
            ProposedTrial::new(technique, track, recipe, Test::Challenge(challenge))
        });
        proposals
            .filter(|proposed| !history.has_started(proposed.track, &proposed.recipe))
            .map(|proposed| {
                let estimate = self.brief.estimate(Worth::First, &proposed, history);
                (proposed, estimate)
            })
            .find(|(_, estimate)| estimate.fits(now.seconds))
    }
}

/// The stack itself or, if that was rejected, the next of its smaller forms; `None` once one of them
/// has passed, or the compiler has failed alone.
fn untried_form(compiler: &CompilerMenu, stack: Recipe, history: &History) -> Option<Recipe> {
    let bare = compiler.bare();
    let rejection = match (history.outcome(&stack), history.outcome(&bare)) {
        (_, Some(Err(_))) => return None,
        (Some(Err(_)), None) => return Some(bare),
        (Some(Err(rejection)), _) => rejection,
        _ => return Some(stack),
    };
    let rounds = matches!(rejection.cause, Cause::Rounding | Cause::Output);
    let suspects = match rounds {
        _ if rejection.detail.starts_with("training") => [Kind::Pgo, Kind::Isa, Kind::Lto],
        true => [Kind::Isa, Kind::Lto, Kind::Pgo],
        false => [Kind::Lto, Kind::Pgo, Kind::Isa],
    };
    let unfused = compiler.unfused.iter().filter(|_| rounds).map(|step| stack.with([step]));
    let mut forms = unfused.chain(suspects.map(|kind| stack.without(kind)));
    forms.find(|form| history.outcome(form).is_none_or(Result::is_ok))
}

impl Stage for Opening<'_> {
    fn activity(&self) -> &'static str {
        "trying the big moves"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        // On one machine the plain stack can wait to see what the others show.
        let must_wait = self.track == Track::Plain && now.workers == 1 && now.moving > 0;
        self.next(now).filter(|_| !must_wait).map(|(_, estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        Ok(self.next(now).map(|(proposed, _)| Proposal::Trial(proposed)))
    }

    fn conclude(&self, history: &History, conclusion: &mut Conclusion) {
        let now = Situation {
            history,
            seconds: f64::INFINITY,
            busy: 0,
            searching: 0,
            moving: 0,
            workers: 1,
        };
        if self.next(&now).is_some() {
            conclusion.needed_budget = Some(self.brief.budget_for_the_big_moves());
        }
    }
}
