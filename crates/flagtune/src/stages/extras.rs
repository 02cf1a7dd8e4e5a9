//! Steps of one kind that go on top of any build: each group on the menu is tried on the leader, and
//! what does not pay is taken out again.

use std::collections::HashSet;

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Test};
use crate::history::History;
use crate::recipe::{Kind, Recipe, Step};
use crate::record::{Conclusion, NotTried, Track, Trial};

/// What a link option must gain. Taking it out would ask as much.
const WORTH_AN_OPTION: f64 = 0.01;

/// A program that needs a launcher is harder to ship, so its environment must gain this much.
const WORTH_A_LAUNCHER: f64 = 0.015;

/// What each setting of a group that has won is taken to gain, until a race says otherwise.
const PRESUMED_GAIN: f64 = 0.03;

/// A gain that is likely to be this large is sought for the plain answer too, before any flags.
const LARGE_GAIN: f64 = 0.05;

pub(super) struct Extras<'a> {
    brief: &'a Brief,
    kind: Kind,
    track: Track,
    /// What each trial has added to its parent, and those of them that have won.
    tried: HashSet<Recipe>,
    winners: Vec<Recipe>,
    /// The settings of this kind that led last, and those of its steps that could not go.
    best: Recipe,
    needed: HashSet<Step>,
    /// Whether any trial has had a step of this kind.
    has_measured: bool,
}

impl<'a> Extras<'a> {
    pub fn new(brief: &'a Brief, kind: Kind, track: Track) -> Self {
        let (tried, winners, best, needed, has_measured) = Default::default();
        Self { brief, kind, track, tried, winners, best, needed, has_measured }
    }

    fn own(&self, recipe: &Recipe) -> Recipe {
        recipe.only(|step| step.kind() == self.kind)
    }

    /// Its own steps that no other stage would carry over to a new leader, or take out again.
    fn settings(&self, recipe: &Recipe) -> Recipe {
        self.own(recipe).only(|step| !matches!(step, Step::Option { .. }))
    }

    /// The groups that are yet to be tried on the leader, each with its likely gain.
    fn additions(&self, leader: &Recipe) -> impl Iterator<Item = (Recipe, f64)> {
        // A program has one allocator, so each group of memory settings takes the place of the last.
        let base =
            if self.kind == Kind::Memory { leader.without(self.kind) } else { leader.clone() };
        let extras = self.brief.compiler_of(leader).extras.iter();
        let untried = extras.filter(|extra| {
            let new = extra.steps.only(|step| !leader.contains(step));
            new.has(self.kind)
                // Another form of LTO is worth a trial only where the usual one pays.
                && (self.kind != Kind::Lto || leader.has(Kind::Lto))
                && !self.tried.contains(&new)
                && !self.winners.iter().any(|winner| winner.includes(&extra.steps))
        });
        // A leader that has come by another way lacks what an earlier one had won.
        let lost = (self.settings(leader).is_baseline() && !self.best.is_baseline())
            .then(|| (leader.with(self.best.steps()), LARGE_GAIN));
        let added = untried.map(move |it| (base.with(it.steps.steps()), it.likely_gain));
        // A static link and an allocator rule each other out, so they meet as rivals.
        let rival = if self.kind == Kind::Memory { Kind::Link } else { Kind::Memory };
        lost.into_iter().chain(added).map(move |(recipe, gain)| {
            (if recipe.has_unloadable_allocator() { recipe.without(rival) } else { recipe }, gain)
        })
    }

    /// The leader without each step of its settings, if there are several. Options are shortened with the rest.
    fn removals(&self, leader: &Recipe) -> Vec<Recipe> {
        let own = self.settings(leader);
        let doubted =
            own.steps().filter(|step| own.steps().len() > 1 && !self.needed.contains(step));
        doubted.map(|step| leader.only(|other| other != step)).collect()
    }

    fn next(&self, now: &Situation) -> Option<(ProposedTrial, Estimate)> {
        let (history, leaders, track) = (now.history, now.history.leaders(), self.track);
        let is_option = matches!(self.kind, Kind::Link | Kind::Lto);
        // Each trial changes the leader that the next starts from, so they go one at a time.
        if now.moving > 0 || is_option && !leaders.is_distinct(track) {
            return None;
        }
        let leader = &leaders.of(track).recipe;
        let is_main = track == Track::Whole || leaders.are_joined();
        let additions = self.additions(leader).map(|(recipe, gain)| {
            let least_gain = if is_option { WORTH_AN_OPTION } else { WORTH_A_LAUNCHER };
            let is_due = gain >= if is_main { least_gain } else { LARGE_GAIN };
            let test = Test::Challenge(Challenge::careful(least_gain));
            let worth = if is_due { Worth::First } else { Worth::Gain(gain) };
            (ProposedTrial::new(self.kind.name(), track, recipe, test), worth)
        });
        let removals = self.removals(leader).into_iter().rev().map(|recipe| {
            let test =
                Test::Shorter { steps: 1, lost: leaders.lost(track), presumed: PRESUMED_GAIN };
            (
                ProposedTrial::new(self.kind.name(), track, recipe, test),
                self.brief.worth_of_a_removal(),
            )
        });
        let mut proposals = additions.chain(removals);
        let (proposed, worth) =
            proposals.find(|(it, _)| !history.has_started(track, &it.recipe))?;
        let estimate = self.brief.estimate(worth, &proposed, history);
        Some((proposed, estimate))
    }
}

impl Stage for Extras<'_> {
    fn activity(&self) -> &'static str {
        match self.kind {
            Kind::Link | Kind::Lto => "trying link options",
            Kind::Compiler => "trying another C compiler",
            Kind::Memory => "trying memory settings",
            _ => "trying OpenMP's settings",
        }
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        self.next(now).map(|(_, estimate)| estimate)
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        Ok(self.next(now).map(|(proposed, _)| Proposal::Trial(proposed)))
    }

    fn observe(&mut self, trial: &Trial, leads: [bool; 2]) {
        let (own, has_won) = (self.own(&trial.recipe), leads[self.track as usize]);
        self.has_measured |= !own.is_baseline();
        if has_won && !self.settings(&own).is_baseline() {
            self.best = self.settings(&own);
        }
        if trial.technique != self.kind.name() || trial.track != self.track {
            return;
        }
        let added = own.only(|step| !trial.parent.contains(step));
        if added.is_baseline() && !has_won {
            self.needed
                .extend(trial.parent.steps().filter(|it| !trial.recipe.contains(it)).cloned());
        }
        self.winners.extend(has_won.then_some(own));
        self.tried.insert(added);
    }

    fn conclude(&self, _history: &History, conclusion: &mut Conclusion) {
        let mut extras = self.brief.menu.compilers[0].extras.iter();
        let is_missed =
            extras.any(|it| it.steps.has(self.kind) && it.likely_gain >= WORTH_AN_OPTION);
        if is_missed && !self.has_measured && self.track == Track::Whole {
            let reason = "the budget left no time for it".into();
            conclusion.not_tried.push(NotTried { kind: self.kind, reason });
        }
    }
}
