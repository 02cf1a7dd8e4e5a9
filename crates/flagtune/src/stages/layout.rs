//! Reordering the linked code. It comes last, since any other change needs a new layout.

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Test};
use crate::history::History;
use crate::recipe::Kind;
use crate::record::{Conclusion, NotTried, Track, Trial};

/// A program that cannot be stripped is harder to ship, so its layout must gain this much.
const WORTH_A_LAYOUT: f64 = 0.015;

/// The most of the study's time that is kept for it, where the hot code is large and where it is not.
const LARGE_SHARE: f64 = 0.7;
const SMALL_SHARE: f64 = 0.25;

pub(super) struct Layout<'a> {
    brief: &'a Brief,
    /// Whether the latest trial of this stage won; `None` before the first.
    has_won: Option<bool>,
    /// Why that trial could not be measured, if it could not.
    failure: Option<String>,
}

impl<'a> Layout<'a> {
    pub fn new(brief: &'a Brief) -> Self {
        Self { brief, has_won: None, failure: None }
    }

    fn next(&self, history: &History) -> Option<(ProposedTrial, Estimate)> {
        let step = self.brief.menu.layout.as_ref().filter(|_| self.has_won != Some(false))?;
        let leader = &history.leader(Track::Whole).recipe;
        // BOLT cannot instrument glibc's own code, so a layout meets a static link as its rival.
        let base =
            if leader.is_wholly_static() { leader.without(Kind::Link) } else { leader.clone() };
        let recipe = base.with([step]);
        if leader.has(Kind::Layout) || history.has_started(Track::Whole, &recipe) {
            return None;
        }
        let test = Test::Challenge(Challenge::careful(WORTH_A_LAYOUT));
        let proposed = ProposedTrial::new(Kind::Layout.name(), Track::Whole, recipe, test);
        let estimate = self.brief.estimate(Worth::Last, &proposed, history);
        Some((proposed, estimate))
    }
}

impl Stage for Layout<'_> {
    fn activity(&self) -> &'static str {
        "reordering the linked code"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        self.next(now.history).filter(|_| now.busy == 0).map(|(_, estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        Ok(self.next(now.history).map(|(proposed, _)| Proposal::Trial(proposed)))
    }

    fn observe(&mut self, trial: &Trial, _leads: [bool; 2]) {
        if trial.technique == Kind::Layout.name() {
            self.has_won = Some(trial.measurement.win.is_some());
            self.failure = trial.measurement.standing.rejection().map(|rejection| {
                // BOLT's error comes after all of its warnings.
                let text = rejection.to_string();
                let mut lines = text.lines();
                let ends = lines.next().into_iter().chain(lines.last());
                format!("it {}", Vec::from_iter(ends).join(": "))
            });
        }
    }

    /// The estimate is rough, and a reserve that falls just short would be wasted, so it has a margin.
    fn reserve(&self, history: &History) -> f64 {
        let share = if self.brief.menu.has_large_hot_code { LARGE_SHARE } else { SMALL_SHARE };
        let seconds = self.next(history).map_or(0.0, |(_, it)| 1.3 * (it.seconds + it.aftermath));
        self.brief.within(share, seconds)
    }

    fn conclude(&self, history: &History, conclusion: &mut Conclusion) {
        let is_missed = self.brief.menu.layout.is_some()
            && self.has_won.is_none()
            && !history.leader(Track::Whole).recipe.has(Kind::Layout);
        let reason =
            self.failure.clone().or(is_missed.then(|| "the budget left no time for it".into()));
        conclusion.not_tried.extend(reason.map(|reason| NotTried { kind: Kind::Layout, reason }));
    }
}
