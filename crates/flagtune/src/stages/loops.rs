//! Restructuring the hot loops. Where a few of them hold the time, that comes right after the stacks.

use flagtune_toolchain::Class;

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Errand, Finding, Test};
use crate::history::History;
use crate::recipe::{Kind, Recipe};
use crate::record::{Conclusion, NotTried, Track, Trial};

const TECHNIQUE: &str = "loops";

/// A change to the source is harder to keep than flags are, so it must gain this much.
pub(super) const WORTH_A_PATCH: f64 = 0.02;

/// Clang's syntax tree takes about this many compiles' time to write and to read.
const READING: f64 = 2.0;

/// The most of the time left that goes on finding the best form of the nests.
const SHARE: f64 = 0.65;

/// Every compiler is tried only if building the program with each is within this share of the study.
const SHARE_OF_THE_BUILDS: f64 = 0.2;

/// Code without floating point or vectors is taken to be a few loops from this concentration on.
const KERNEL: f64 = 0.95;

pub(super) struct Loops<'a> {
    brief: &'a Brief,
    has_asked: bool,
    /// Whether the study has had a restructured recipe, in this run or an earlier one.
    has_tried: bool,
    restructured: Vec<Recipe>,
    /// How many trials have come of those.
    proposed: usize,
    /// Whether there are fusions, none of which has had a trial.
    has_fusions: bool,
    note: Option<String>,
}

impl<'a> Loops<'a> {
    pub fn new(brief: &'a Brief) -> Self {
        let (has_tried, restructured, proposed, has_fusions, note) = Default::default();
        Self {
            brief,
            has_asked: !brief.menu.has_loops,
            has_tried,
            restructured,
            proposed,
            has_fusions,
            note,
        }
    }

    fn worth(&self) -> Worth {
        let menu = &self.brief.menu;
        match menu.concentration {
            _ if menu.is_flat() => Worth::Gain(0.002),
            Some(share) if share >= KERNEL || !menu.is_scalar => Worth::First,
            _ => Worth::Gain(0.03),
        }
    }

    /// The recipes to search under, with no LTO or profile, so that a variant costs one compile.
    fn builds(&self, history: &History) -> Vec<Recipe> {
        // Clang makes the most of unrolled blocks, and it comes after a baseline's GCC.
        let compilers = self.brief.menu.compilers.iter().rev();
        let working = compilers.filter(|it| history.outcome(&it.bare()).is_none_or(Result::is_ok));
        let mut builds = Vec::from_iter(working.map(|it| it.bare().with(it.opening.steps())));
        let all = builds.iter().map(|it| self.brief.building(it, &Recipe::default())).sum();
        if self.brief.within(SHARE_OF_THE_BUILDS, all) < all {
            let leader = history.leader(Track::Whole).recipe.compiler();
            builds.sort_by_key(|it| it.compiler() != leader);
            builds.truncate(1);
        }
        builds
    }

    /// Each restructured recipe as it was found, and then its patches on top of the leader.
    fn next(&self, history: &History) -> Option<(ProposedTrial, Estimate)> {
        let leader = &history.leader(Track::Whole).recipe;
        let alone = self.restructured.iter().map(|it| it.with(leader.for_the_run().steps()));
        let on_top = self.restructured.first().filter(|_| !leader.has(Kind::Loops));
        let on_top = on_top.map(|it| leader.with(it.steps().filter(|it| it.kind() == Kind::Loops)));
        let is_new = |(number, recipe): &(usize, Recipe)| {
            *number >= self.proposed && !history.has_started(Track::Whole, recipe)
        };
        let (_, recipe) = alone.chain(on_top).enumerate().find(is_new)?;
        let test = Test::Challenge(Challenge::careful(WORTH_A_PATCH));
        let proposed = ProposedTrial::new(TECHNIQUE, Track::Whole, recipe, test);
        let estimate = self.brief.estimate(Worth::First, &proposed, history);
        // The search has spent its time on this, and it is likely to be most of the gain.
        let estimate = if self.proposed == 0 {
            Estimate { worth: Worth::FirstOrLast, aftermath: 0.0, ..estimate }
        } else {
            estimate
        };
        Some((proposed, estimate))
    }
}

impl Stage for Loops<'_> {
    fn activity(&self) -> &'static str {
        "restructuring loops"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        if self.has_asked {
            return self.next(now.history).filter(|_| now.busy == 0).map(|(_, estimate)| estimate);
        }
        let costs = &self.brief.plan.costs;
        Some(Estimate::new(self.worth(), READING * costs.trial_build + costs.run))
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        if std::mem::replace(&mut self.has_asked, true) {
            let next = self.next(now.history);
            self.proposed += 1;
            return Ok(next.map(|(proposed, _)| Proposal::Trial(proposed)));
        }
        // The trials may be from before threads were allowed.
        let is_settled = self.has_tried && !self.brief.options.allow.contains(&Class::Threads);
        let builds = if is_settled { Vec::new() } else { self.builds(now.history) };
        let seconds = Some(SHARE * now.seconds).filter(|it| it.is_finite());
        Ok(Some(Proposal::Errand(Errand::FindPatches { builds, seconds }, None)))
    }

    fn observe(&mut self, trial: &Trial, _leads: [bool; 2]) {
        self.has_tried |= trial.technique == TECHNIQUE;
        self.has_fusions &= !trial.recipe.has(Kind::Loops);
    }

    fn hear(&mut self, finding: &Finding) {
        if let Finding::Patches { restructured, fusions, note } = finding {
            (self.restructured, self.note) = (restructured.clone(), note.clone());
            self.has_fusions = !fusions.is_empty();
        }
    }

    fn conclude(&self, _history: &History, conclusion: &mut Conclusion) {
        conclusion.notes.extend(self.note.clone());
        let reason = match self.has_asked {
            false if self.brief.menu.is_flat() => {
                "the time is spread too widely for a few loops to matter"
            }
            true if self.has_tried || self.restructured.is_empty() && !self.has_fusions => return,
            _ => "the budget left no time for it",
        };
        conclusion.not_tried.push(NotTried { kind: Kind::Loops, reason: reason.into() });
    }
}
