//! Measuring the rungs of the answer's ladder that no trial has measured yet.

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::Test;
use crate::history::History;
use crate::record::Track;

/// A ladder that would take more of the time than this gets only what turns out to be spare.
const SHARE: f64 = 0.06;

pub(super) struct Ladder<'a> {
    brief: &'a Brief,
}

impl<'a> Ladder<'a> {
    pub fn new(brief: &'a Brief) -> Self {
        Self { brief }
    }

    /// The highest first, since it tells the last and often largest step from the rest.
    fn missing(&self, history: &History) -> Vec<(ProposedTrial, Estimate)> {
        let rungs = history.leader(Track::Whole).recipe.rungs().map(|(_, rung)| rung);
        let missing = rungs
            .filter(|it| history.outcome(it).is_none() && !history.has_started(Track::Whole, it));
        let proposals = missing.map(|rung| {
            let proposed = ProposedTrial::new("ladder", Track::Whole, rung, Test::Gauge);
            let estimate = self.brief.estimate(Worth::Last, &proposed, history);
            (proposed, estimate)
        });
        proposals.collect()
    }
}

impl Stage for Ladder<'_> {
    fn activity(&self) -> &'static str {
        "measuring each step of the answer"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        self.missing(now.history).pop().map(|(_, estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        Ok(self.missing(now.history).pop().map(|(proposed, _)| Proposal::Trial(proposed)))
    }

    fn reserve(&self, history: &History) -> f64 {
        self.brief.within(SHARE, self.missing(history).iter().map(|(_, it)| it.seconds).sum())
    }
}
