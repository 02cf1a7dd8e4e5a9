//! Patches that fuse loops. They come last, since each gains little and goes on top of any recipe.

use std::collections::HashSet;

use super::loops::WORTH_A_PATCH;
use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Finding, Test};
use crate::history::History;
use crate::recipe::{Kind, Step};
use crate::record::{Purpose, Track, Trial};

/// The most of the study's time that is kept for them.
const SHARE: f64 = 0.3;

pub(super) struct Fusions<'a> {
    brief: &'a Brief,
    patches: Vec<Step>,
    tried: HashSet<Step>,
}

impl<'a> Fusions<'a> {
    pub fn new(brief: &'a Brief) -> Self {
        Self { brief, patches: Vec::new(), tried: HashSet::new() }
    }

    fn untried(&self, history: &History) -> impl Iterator<Item = (&Step, ProposedTrial, Estimate)> {
        // A recipe has one patch for each file, and a fusion would take the place of a nest's.
        let leader = &history.leader(Track::Whole).recipe;
        let is_taken = |patch: &Step| {
            leader.steps().any(|it| {
                it.kind() == Kind::Loops && it.file() == patch.file() && !self.patches.contains(it)
            })
        };
        let untried = Vec::from_iter(
            self.patches.iter().filter(|it| !self.tried.contains(it) && !is_taken(it)),
        );
        untried.into_iter().map(move |patch| {
            let recipe = history.leader(Track::Whole).recipe.with([patch]);
            let test = Test::Challenge(Challenge::careful(WORTH_A_PATCH));
            let proposed = ProposedTrial::new("fusion", Track::Whole, recipe, test);
            let estimate = self.brief.estimate(Worth::Last, &proposed, history);
            (patch, proposed, estimate)
        })
    }
}

impl Stage for Fusions<'_> {
    fn activity(&self) -> &'static str {
        "fusing loops"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        // Each patch goes on top of those that have won.
        self.untried(now.history).next().filter(|_| now.busy == 0).map(|(.., estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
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
        if let Finding::Patches { fusions, .. } = finding {
            self.patches.clone_from(fusions);
        }
    }

    fn reserve(&self, history: &History) -> f64 {
        let seconds: f64 = self.untried(history).map(|(.., estimate)| estimate.seconds).sum();
        seconds.min(SHARE * self.brief.plan.horizon)
    }
}
