//! The first trials: with each compiler, the whole stack of moves that usually wins.

use super::{Brief, Entry, Estimate, Proposal, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Test};
use crate::history::History;
use crate::menu::CompilerMenu;
use crate::plan::{TUNED_BUILD, WORTH_OF_THE_WHOLE};
use crate::recipe::{Kind, Recipe};
use crate::record::Track;

pub(super) struct Opening<'a> {
    brief: &'a Brief,
    /// The answers from before the program changed.
    earlier: Vec<Recipe>,
}

impl<'a> Opening<'a> {
    pub fn new(brief: &'a Brief, earlier: Vec<Recipe>) -> Self {
        Self { brief, earlier }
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
    match (history.score(&stack), history.score(&bare)) {
        (_, Some(None)) => return None,
        (Some(None), None) => return Some(bare),
        (Some(None), _) => {}
        _ => return Some(stack),
    }
    let unfused = compiler.unfused.iter().map(|step| stack.with([step]));
    let smaller = [Kind::Lto, Kind::Isa, Kind::Pgo].map(|kind| stack.without(kind));
    unfused.chain(smaller).find(|form| history.score(form) != Some(None))
}

impl Stage for Opening<'_> {
    fn activity(&self) -> &'static str {
        "trying the big moves"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        self.next(now).map(|(_, estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        Ok(self.next(now).map(|(entry, _)| Proposal::Trial(entry)))
    }
}
