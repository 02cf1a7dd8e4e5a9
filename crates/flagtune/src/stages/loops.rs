//! Patches that fuse loops. They come last, since a patched program is built whole for every trial.

use std::collections::HashSet;

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Errand, Finding, Test};
use crate::history::History;
use crate::recipe::{Kind, Step};
use crate::record::{Conclusion, NotTried, Purpose, Track, Trial};

/// A change to the source is harder to keep than flags are, so it must gain this much.
const WORTH_A_PATCH: f64 = 0.02;

/// The most of the study's time that is kept for patches.
const SHARE: f64 = 0.3;

/// Clang's syntax tree takes about this many compiles' time to write and to read.
const READING: f64 = 2.0;

pub(super) struct Loops<'a> {
    brief: &'a Brief,
    has_asked: bool,
    patches: Vec<Step>,
    tried: HashSet<Step>,
}

impl<'a> Loops<'a> {
    pub fn new(brief: &'a Brief) -> Self {
        Self { brief, has_asked: !brief.menu.has_loops, patches: Vec::new(), tried: HashSet::new() }
    }

    fn untried(&self, history: &History) -> impl Iterator<Item = (&Step, ProposedTrial, Estimate)> {
        self.patches.iter().filter(|patch| !self.tried.contains(patch)).map(move |patch| {
            let recipe = history.leader(Track::Whole).recipe.with([patch]);
            let test = Test::Challenge(Challenge::careful(WORTH_A_PATCH));
            let proposed = ProposedTrial::new("fusion", Track::Whole, recipe, test);
            let estimate = self.brief.estimate(Worth::Last, &proposed, history);
            (patch, proposed, estimate)
        })
    }
}

impl Stage for Loops<'_> {
    fn activity(&self) -> &'static str {
        "fusing loops"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        if !self.has_asked {
            let costs = &self.brief.plan.costs;
            let gain = if self.brief.menu.is_flat() { 0.002 } else { 0.03 };
            let seconds = READING * costs.trial_build + costs.run;
            return Some(Estimate::new(Worth::Gain(gain), seconds));
        }
        // Each patch goes on top of those that have won.
        self.untried(now.history).next().filter(|_| now.busy == 0).map(|(.., estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        if !std::mem::replace(&mut self.has_asked, true) {
            return Ok(Some(Proposal::Errand(Errand::FindPatches, None)));
        }
        let next =
            self.untried(now.history).next().map(|(patch, proposed, _)| (patch.clone(), proposed));
        Ok(next.map(|(patch, proposed)| {
            self.tried.insert(patch);
            Proposal::Trial(proposed)
        }))
    }

    fn observe(&mut self, trial: &Trial, _leads: [bool; 2]) {
        if trial.purpose == Purpose::Move {
            self.tried.extend(trial.recipe.steps().filter(|it| it.kind() == Kind::Loops).cloned());
        }
    }

    fn hear(&mut self, finding: &Finding) {
        if let Finding::Patches(patches) = finding {
            self.patches.clone_from(patches);
        }
    }

    fn reserve(&self, history: &History) -> f64 {
        let seconds: f64 = self.untried(history).map(|(.., estimate)| estimate.seconds).sum();
        seconds.min(SHARE * self.brief.plan.horizon)
    }

    fn conclude(&self, _history: &History, conclusion: &mut Conclusion) {
        let reason = match self.has_asked {
            false if self.brief.menu.is_flat() => {
                "the time is spread too widely for a few loops to matter"
            }
            true if self.patches.is_empty() || !self.tried.is_empty() => return,
            _ => "the budget left no time for it",
        };
        conclusion.not_tried.push(NotTried { kind: Kind::Loops, reason: reason.into() });
    }
}
