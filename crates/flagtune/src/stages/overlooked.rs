//! A second chance for recipes that have measured well, but do not lead.
//!
//! One may have lost to a leader that has since been rejected or left out. Another was only measured for
//! the ladder, or lost on the whole track and would win on the plain one.

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Leader, Test};
use crate::record::{Purpose, Track, Trial};

const TECHNIQUE: &str = "overlooked";

/// A recipe must have measured this much better than the leader.
const LEAD: f64 = 0.04;

pub(super) struct Overlooked<'a> {
    brief: &'a Brief,
    /// The revision of the history in which the search's best trials were last looked up.
    revision: Option<usize>,
    losers: Vec<Leader>,
}

impl<'a> Overlooked<'a> {
    pub fn new(brief: &'a Brief) -> Self {
        Self { brief, revision: None, losers: Vec::new() }
    }

    fn next(&self, now: &Situation) -> Option<(ProposedTrial, Estimate)> {
        let history = now.history;
        let proposals = self.losers.iter().filter_map(|Leader { recipe, score }| {
            let track = history.leaders().track_of(recipe);
            let leader = history.leader(track);
            let is_ahead = score.excess <= leader.score.excess
                && score.total < leader.score.total - LEAD
                && *recipe != leader.recipe;
            (is_ahead && history.outcome(recipe)?.is_ok()).then_some(())?;
            let test = Test::Challenge(Challenge::careful(0.0));
            let proposed = ProposedTrial::new(TECHNIQUE, track, recipe.clone(), test);
            // Its objects are still in the cache.
            let seconds = self.brief.racing();
            let estimate =
                Estimate { seconds, ..self.brief.estimate(Worth::First, &proposed, history) };
            estimate.fits(now.seconds).then_some((score.total, proposed, estimate))
        });
        let best = proposals.filter(|_| now.busy == 0).min_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, proposed, estimate)| (proposed, estimate))
    }
}

impl Stage for Overlooked<'_> {
    fn activity(&self) -> &'static str {
        "racing a recipe that measured well"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        if self.revision != Some(now.history.revision()) {
            return Some(Estimate::new(Worth::First, 0.0));
        }
        self.next(now).map(|(_, estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        let revision = now.history.revision();
        if self.revision.replace(revision) != Some(revision) {
            for track in Track::BOTH {
                self.losers.push(now.history.fallback(track, &[])?);
            }
        }
        let Some((proposed, _)) = self.next(now) else { return Ok(None) };
        self.losers.retain(|it| it.recipe != proposed.recipe);
        Ok(Some(Proposal::Trial(proposed)))
    }

    fn observe(&mut self, trial: &Trial, leads: [bool; 2]) {
        // The search's trials are many, and most have had a single run.
        if trial.purpose == Purpose::Search {
            return;
        }
        self.losers.retain(|it| it.recipe != trial.recipe);
        let has_lost = leads == [false; 2] && trial.technique != TECHNIQUE;
        let score = trial.measurement.standing.score().filter(|_| has_lost);
        self.losers.extend(score.map(|score| Leader { recipe: trial.recipe.clone(), score }));
    }
}
