//! The first trials: with each compiler, the whole stack of moves that usually wins.

use super::{Brief, Entry, Estimate, Proposal, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Test};
use crate::history::History;
use crate::menu::CompilerMenu;
use crate::plan::{TUNED_BUILD, WORTH_OF_THE_WHOLE};
use crate::recipe::{Kind, Recipe};
use crate::record::{Conclusion, Track};
use crate::rejection::Cause;

/// A stored recipe that measured this much better than the leader is put forward again.
const OVERLOOKED: f64 = 0.04;

pub(super) struct Opening<'a> {
    brief: &'a Brief,
    /// The answers from before the program changed.
    earlier: Vec<Recipe>,
    /// For each track, the revision of the history at which its leader was last checked.
    checked: [Option<usize>; 2],
}

impl<'a> Opening<'a> {
    pub fn new(brief: &'a Brief, earlier: Vec<Recipe>) -> Self {
        Self { brief, earlier, checked: [None; 2] }
    }

    /// A track whose best recipe may only have lost to one that has since been rejected or left out.
    fn unchecked(&self, history: &History) -> Option<Track> {
        Track::BOTH.into_iter().find(|it| self.checked[*it as usize] != Some(history.revision()))
    }

    /// The first that there is time for. A smaller stack is better than none.
    fn next(&self, now: &Situation) -> Option<(Entry, Estimate)> {
        let (history, compilers) = (now.history, &self.brief.menu.compilers);
        let earlier = self.earlier.iter().map(|recipe| ("earlier answer", recipe.clone()));
        let whole = compilers.iter().map(|it| (it, it.stack()));
        let plain = whole.clone().map(|(it, stack)| (it, stack.without(Kind::Pgo)));
        let plain = plain.filter(|(_, stack)| history.leaders().admits(Track::Plain, stack));
        let stacks = whole.chain(plain).filter_map(|(it, stack)| untried_form(it, stack, history));

        let recipes = earlier.chain(stacks.map(|recipe| ("opening", recipe)));
        let entries = recipes.map(|(technique, recipe)| {
            let track = history.leaders().track_of(&recipe);
            let least_gain = if track == Track::Whole { WORTH_OF_THE_WHOLE } else { 0.0 };
            Entry::new(technique, track, recipe, Test::Challenge(Challenge::careful(least_gain)))
        });
        entries
            .filter(|entry| !history.has_started(entry.track, &entry.recipe))
            .map(|entry| {
                let mut estimate = self.brief.estimate(Worth::First, &entry, history);
                if entry.recipe.has(Kind::Isa) {
                    // If it wins, it must at least be tried without its instruction set.
                    estimate.aftermath += TUNED_BUILD * self.brief.plan.costs.full_build;
                }
                (entry, estimate)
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
        if self.unchecked(now.history).is_some() {
            return Some(Estimate::new(Worth::First, self.brief.racing()));
        }
        self.next(now).map(|(_, estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        let Some(track) = self.unchecked(now.history) else {
            return Ok(self.next(now).map(|(entry, _)| Proposal::Trial(entry)));
        };
        self.checked[track as usize] = Some(now.history.revision());
        let (best, leader) = (now.history.fallback(track, &[])?, now.history.leader(track));
        let is_own = now.history.leaders().track_of(&best.recipe) == track;
        let entry =
            Entry::new("overlooked", track, best.recipe, Test::Challenge(Challenge::careful(0.0)));
        Ok((is_own && best.score.total < leader.score.total - OVERLOOKED)
            .then_some(Proposal::Trial(entry)))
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
        conclusion.needed_budget = self.next(&now).map(|_| self.brief.budget_for_the_big_moves());
    }
}
