//! Carrying what one track has found over to the other.

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::axes::Axes;
use crate::error::Result;
use crate::evaluate::{Challenge, Test};
use crate::recipe::{Kind, Recipe, Step};
use crate::record::{Purpose, Track, Trial};

/// A plain leader that is this close to the whole one is run against it.
const CLOSE: f64 = 0.02;

/// What a profile, another compiler or memory settings usually add to the plain answer.
const USUAL_LEAD: f64 = 0.06;

/// The share of a gain from flags that is expected to hold under other big moves.
const HOLDS: f64 = 0.5;

pub(super) struct Carry<'a> {
    brief: &'a Brief,
    /// For each track, its leader's score, and what its search has gained since the last carry.
    scores: [f64; 2],
    gains: [f64; 2],
}

impl<'a> Carry<'a> {
    pub fn new(brief: &'a Brief) -> Self {
        Self { brief, scores: [0.0; 2], gains: [0.0; 2] }
    }

    fn next(&self, now: &Situation) -> Option<(ProposedTrial, Estimate)> {
        let history = now.history;
        if history.leaders().are_joined() || now.moving > 0 {
            return None;
        }
        let [plain, whole] = Track::BOTH.map(|track| history.leader(track));
        // One answer is easier to keep than two, and the search then has one leader to improve.
        let is_close = (plain.score.excess, plain.score.total - CLOSE)
            < (whole.score.excess, whole.score.total);
        let joining = is_close.then(|| {
            let test = Test::Shorter { steps: 3, lost: 0.0, presumed: USUAL_LEAD };
            (ProposedTrial::new("plain", Track::Whole, plain.recipe.clone(), test), Worth::First)
        });
        let sources = Track::BOTH.into_iter().filter(|from| self.gains[*from as usize] > 0.0);
        let carried = sources.filter_map(|from| {
            let to = from.other();
            let recipe = self.merged(&history.leader(from).recipe, &history.leader(to).recipe)?;
            let test = Test::Challenge(Challenge::careful(0.0));
            let worth = Worth::Gain(HOLDS * self.gains[from as usize]);
            Some((ProposedTrial::new("carry", to, recipe, test), worth))
        });
        let mut proposals = joining.into_iter().chain(carried);
        let (proposed, worth) =
            proposals.find(|(it, _)| !history.has_started(it.track, &it.recipe))?;
        let estimate = self.brief.estimate(worth, &proposed, history);
        Some((proposed, estimate))
    }

    /// `to` with the settings of `from` that its compiler has too; `None` if that changes nothing.
    fn merged(&self, from: &Recipe, to: &Recipe) -> Option<Recipe> {
        let axes = Axes::of(&self.brief.setup.axes, to.compiler()).ok()?;
        let is_portable = |step: &&Step| {
            let is_new = step.is_flag() || !to.has(Kind::Isa);
            step.is_setting() && is_new && axes.setting(step).is_some()
        };
        Some(to.with(from.steps().filter(is_portable))).filter(|merged| merged != to)
    }
}

impl Stage for Carry<'_> {
    fn activity(&self) -> &'static str {
        "comparing the plain answer with the whole"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        self.next(now).map(|(_, estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        let proposed = self.next(now).map(|(proposed, _)| proposed);
        if let Some(proposed) =
            proposed.as_ref().filter(|proposed| proposed.purpose == Purpose::Move)
        {
            self.gains[proposed.track.other() as usize] = 0.0;
        }
        Ok(proposed.map(Proposal::Trial))
    }

    fn observe(&mut self, trial: &Trial, leads: [bool; 2]) {
        let Some(score) = trial.measurement.standing.score() else { return };
        for track in (0..2).filter(|&track| leads[track]) {
            let before = std::mem::replace(&mut self.scores[track], score.total);
            if trial.purpose == Purpose::Search && !leads[1 - track] {
                // A win that only mends a broken limit is worth carrying too.
                self.gains[track] += (before - score.total).max(f64::EPSILON);
            }
        }
    }
}
