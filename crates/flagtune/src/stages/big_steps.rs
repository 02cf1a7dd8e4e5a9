//! Link-time optimisation and the profile: taking each out of a leader that has it, and adding it to
//! one that lacks it. Flat code is first tried without its instruction set, and a stack that had none
//! is tried with one.

use std::collections::HashMap;

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Leader, Test};
use crate::history::History;
use crate::recipe::{Kind, Recipe, Step};
use crate::record::{Conclusion, Track, Trial};

/// A step is judged again once the leader has gained this much without it, or with it.
const OUTDATED: f64 = 0.1;

/// What a step must gain to be added, unless sizes are compared. Taking it out would ask as much.
const WORTH_ADDING: f64 = 0.01;

/// A step that parts the answer from the plain one must gain this much.
const WORTH_PARTING: f64 = 0.015;

pub(super) struct BigSteps<'a> {
    brief: &'a Brief,
    /// For each kind and the other big moves beside it, how it was last judged.
    judged: HashMap<(Kind, Recipe), Judgement>,
    /// The score of each track's leader.
    scores: [f64; 2],
    has_weighed_instruction_set: bool,
    has_tried_instruction_set: bool,
    has_tried_profile: bool,
}

struct Judgement {
    pays: bool,
    /// The leader's score at the time.
    score: f64,
}

impl<'a> BigSteps<'a> {
    pub fn new(brief: &'a Brief) -> Self {
        Self {
            brief,
            judged: HashMap::new(),
            scores: [0.0; 2],
            has_weighed_instruction_set: false,
            has_tried_instruction_set: false,
            has_tried_profile: false,
        }
    }

    fn next(&self, now: &Situation) -> Option<(ProposedTrial, Estimate)> {
        let (history, leaders) = (now.history, now.history.leaders());
        let tracks = [Track::Whole, Track::Plain].into_iter().filter(|it| leaders.is_distinct(*it));
        let toggles = tracks.flat_map(|track| {
            let steps = self.brief.compiler_of(&leaders.of(track).recipe).big_steps.iter();
            steps.filter_map(move |step| self.toggle(track, step, now))
        });
        let toggles = self
            .with_instruction_set(history)
            .map(|it| (it, Worth::First))
            .into_iter()
            .chain(toggles);
        let estimated = self.without_instruction_set(history).into_iter().chain(toggles.map(
            |(proposed, worth)| {
                let estimate = self.brief.estimate(worth, &proposed, history);
                (proposed, estimate)
            },
        ));
        // Each changes the leader that the next starts from, so they go one at a time.
        let fitting = estimated.filter(|(_, it)| now.moving == 0 && it.fits(now.seconds));
        fitting.min_by_key(|(_, estimate)| !estimate.worth.is_first())
    }

    /// Flat code seldom gains from one. Once it has gone, the trials that follow are of recipes that
    /// could be exported as they are, and so also serve the ladder and the plain answer.
    fn without_instruction_set(&self, history: &History) -> Option<(ProposedTrial, Estimate)> {
        let leaders = history.leaders();
        let track = if leaders.are_joined() { Track::Plain } else { Track::Whole };
        let leader = &leaders.of(track).recipe;
        if !self.brief.menu.is_flat() || !leader.has(Kind::Isa) || self.has_weighed_instruction_set
        {
            return None;
        }
        let proposed = ProposedTrial::new(
            "without isa",
            track,
            leader.without(Kind::Isa),
            Test::Lower { gain: None },
        );
        let estimate = self.brief.estimate(Worth::First, &proposed, history).standing_in();
        (!history.has_started(track, &proposed.recipe)).then_some((proposed, estimate))
    }

    /// The leader with the instruction set that the stacks went without, unless that has been tried.
    fn with_instruction_set(&self, history: &History) -> Option<ProposedTrial> {
        let leader = &history.leader(Track::Whole).recipe;
        let opening = &self.brief.compiler_of(leader).opening;
        let is_due = self.brief.defers_instruction_set() && !self.has_tried_instruction_set;
        // It vectorises little without the opening's level.
        let recipe =
            Some(leader.with(opening.steps())).filter(|_| is_due && opening.has(Kind::Isa))?;
        let (track, test) =
            (history.leaders().track_of(&recipe), Challenge::careful(WORTH_PARTING));
        (!history.has_started(track, &recipe))
            .then(|| ProposedTrial::new(Kind::Isa.name(), track, recipe, Test::Challenge(test)))
    }

    /// The track's leader without `step` if it has it, or else with it.
    fn toggle(&self, track: Track, step: &Step, now: &Situation) -> Option<(ProposedTrial, Worth)> {
        let (leaders, kind) = (now.history.leaders(), step.kind());
        let Leader { recipe, score } = leaders.of(track);
        let judged = self.judged.get(&key(kind, recipe));
        let stands =
            |it: &Judgement| it.pays == recipe.has(kind) && it.score - score.total < OUTDATED;
        if judged.is_some_and(stands) || recipe.has(Kind::Passes) {
            return None;
        }
        let (proposed, worth) = if recipe.has(kind) {
            let (lost, presumed) = (leaders.lost(track), self.likely_gain(kind));
            let (technique, test) =
                (format!("without {kind}"), Test::Shorter { steps: 1, lost, presumed });
            (
                ProposedTrial::new(&technique, track, recipe.without(kind), test),
                self.brief.worth_of_a_removal(),
            )
        } else {
            let added = recipe.with([step]);
            let (track, least_gain) = match leaders.admits(track, &added) {
                true if self.brief.setup.objective.is_static() => (track, 0.0),
                true => (track, WORTH_ADDING),
                false if leaders.are_joined() => (Track::Whole, WORTH_PARTING),
                false => return None,
            };
            let test = Test::Challenge(Challenge::careful(least_gain));
            // Where a stack has lost as a whole, each of its big steps may still win alone.
            let is_due = judged.is_none() && (track == Track::Whole || leaders.are_joined());
            let worth = if is_due { Worth::First } else { Worth::Gain(self.likely_gain(kind)) };
            (ProposedTrial::new(kind.name(), track, added, test), worth)
        };
        (!now.history.has_started(proposed.track, &proposed.recipe)).then_some((proposed, worth))
    }

    fn likely_gain(&self, kind: Kind) -> f64 {
        match (kind, self.brief.menu.is_flat()) {
            (Kind::Pgo, true) => 0.1,
            (Kind::Pgo, false) | (_, true) => 0.03,
            (_, false) => 0.01,
        }
    }
}

fn key(kind: Kind, recipe: &Recipe) -> (Kind, Recipe) {
    (kind, recipe.big_moves().without(kind))
}

impl Stage for BigSteps<'_> {
    fn activity(&self) -> &'static str {
        "weighing each big move"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        self.next(now).map(|(_, estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        Ok(self.next(now).map(|(proposed, _)| Proposal::Trial(proposed)))
    }

    fn conclude(&self, history: &History, conclusion: &mut Conclusion) {
        let own = &self.brief.menu.compilers[0];
        let owes_profile =
            own.defers_profile && own.big_steps.contains(&Step::Profile) && !self.has_tried_profile;
        let owes_a_move = owes_profile || self.with_instruction_set(history).is_some();
        if conclusion.best().is_none() && owes_a_move {
            conclusion.needed_budget = Some(self.brief.budget_for_the_big_moves());
        }
    }

    fn observe(&mut self, trial: &Trial, leads: [bool; 2]) {
        let Trial { recipe, parent, track, measurement, .. } = trial;
        for (own, _) in self.scores.iter_mut().zip(leads).filter(|(_, leads)| *leads) {
            *own = measurement.standing.score().map_or(*own, |score| score.total);
        }
        self.has_tried_profile |= recipe.has(Kind::Pgo);
        self.has_tried_instruction_set |= recipe.has(Kind::Isa);
        self.has_weighed_instruction_set |= trial.technique == Kind::Isa.name();
        self.has_weighed_instruction_set |=
            parent.has(Kind::Isa) && *recipe == parent.without(Kind::Isa);
        for kind in [Kind::Lto, Kind::Pgo] {
            if recipe.has(kind) != parent.has(kind) && recipe.without(kind) == parent.without(kind)
            {
                let pays = measurement.win.is_some() == recipe.has(kind);
                let score = self.scores[*track as usize];
                self.judged.insert(key(kind, recipe), Judgement { pays, score });
            }
        }
    }
}
