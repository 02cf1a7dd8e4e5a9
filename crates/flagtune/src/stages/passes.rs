//! The order of LLVM's passes, which is searched once the flags are settled.
//!
//! An order is tried on one file and judged by that file's object, so the tries are too many and too
//! small to be trials. A worker makes them as one errand, and the best order then has a trial.

use flagtune_pipeline::Aim;

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Errand, Finding, Test};
use crate::history::History;
use crate::recipe::Kind;
use crate::record::{Conclusion, NotTried, Track};

/// The order is left alone unless its time would fit this many trials.
const FEWEST_TRIES: f64 = 8.0;

pub(super) struct Passes<'a> {
    brief: &'a Brief,
    state: State,
    notes: Vec<String>,
}

#[derive(PartialEq)]
enum State {
    Unasked,
    Searching,
    Found,
    Done,
}

impl<'a> Passes<'a> {
    pub fn new(brief: &'a Brief) -> Self {
        Self { brief, state: State::Unasked, notes: Vec::new() }
    }

    /// The track whose leader can have its passes ordered, and what for.
    fn subject(&self, history: &History) -> Option<(Track, Aim)> {
        Track::BOTH.into_iter().find_map(|track| {
            let recipe = &history.leader(track).recipe;
            let aim = self.brief.compiler_of(recipe).pass_order?;
            // These need Clang's own passes. For size, an order may save more than LTO does.
            let is_ruled_out = recipe.has(Kind::Pgo) || recipe.has(Kind::Lto) && aim == Aim::Speed;
            (!is_ruled_out).then_some((track, aim))
        })
    }

    /// 0 where there is no time for it.
    fn seconds(&self, aim: Aim) -> f64 {
        let Brief { plan, setup, most_trials, .. } = self.brief;
        let available = (plan.horizon - plan.finish(1)).max(0.0);
        if setup.axes.is_empty() {
            return available;
        }
        // A limit on trials is one on the search for flags, if there are any to search.
        let seconds = available * if aim == Aim::Size { 0.6 } else { 0.2 };
        let is_worth_it = most_trials.is_none() && seconds >= FEWEST_TRIES * plan.costs.trial();
        if is_worth_it { seconds } else { 0.0 }
    }
}

impl Stage for Passes<'_> {
    fn activity(&self) -> &'static str {
        "ordering LLVM's passes"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        let (_, aim) = self.subject(now.history)?;
        match self.state {
            State::Unasked if self.seconds(aim) > 0.0 => {
                Some(Estimate::new(Worth::Last, self.brief.plan.costs.trial()))
            }
            // The best order has been built already, and its time must not be lost.
            State::Found => Some(Estimate::new(Worth::Required, self.brief.racing())),
            _ => None,
        }
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        let history = now.history;
        let Some((track, aim)) = self.subject(history) else { return Ok(None) };
        let earlier = history.ordering()?;
        if self.state == State::Found {
            self.state = State::Done;
            // An order is harder to keep than flags are.
            let test = Test::Challenge(Challenge::careful(match aim {
                Aim::Size => 0.005,
                Aim::Speed => 0.02,
            }));
            let recipe = earlier.map(|it| it.recipe()).filter(|it| it.has(Kind::Passes));
            let recipe = recipe.filter(|it| *it != history.leader(track).recipe);
            return Ok(
                recipe.map(|it| Proposal::Trial(ProposedTrial::new("passes", track, it, test)))
            );
        }
        self.state = State::Searching;
        let (leader, most_tries) = (history.leader(track).clone(), self.brief.most_trials);
        let errand = Errand::Order { leader, earlier: earlier.map(Box::new), most_tries };
        // Whatever the search for flags has left over is of more use here.
        let seconds = now.seconds.is_finite().then(|| (now.seconds - self.brief.racing()).max(0.0));
        Ok(Some(Proposal::Errand(errand, seconds)))
    }

    fn hear(&mut self, finding: &Finding) {
        if let Finding::Ordered { notes } = finding {
            (self.state, self.notes) = (State::Found, notes.clone());
        }
    }

    fn reserve(&self, history: &History) -> f64 {
        let subject = self.subject(history).filter(|_| self.state == State::Unasked);
        subject.map_or(0.0, |(_, aim)| self.seconds(aim))
    }

    fn conclude(&self, history: &History, conclusion: &mut Conclusion) {
        conclusion.notes.extend(self.notes.iter().cloned());
        let is_offered = self.brief.menu.compilers.iter().any(|it| it.pass_order.is_some());
        if is_offered && self.state == State::Unasked {
            let reason = match self.subject(history) {
                Some(_) => "it needs a larger --budget, and no --trials",
                None => "it needs an answer with Clang, and with no LTO or profile",
            };
            conclusion.not_tried.push(NotTried { kind: Kind::Passes, reason: reason.into() });
        }
    }
}
