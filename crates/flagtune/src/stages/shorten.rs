//! Dropping every option that does not matter.
//!
//! This is group testing. Options are dropped in sets that are about as likely to matter as not, and a
//! set that cannot go is halved, so the builds needed grow only with the logarithm of the options that
//! came along for the ride. Many sets leave the code unchanged, and cost no run.

use std::collections::HashMap;

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::axes::Axes;
use crate::error::Result;
use crate::evaluate::{Leader, Test};
use crate::history::History;
use crate::recipe::{Kind, Recipe, Step};
use crate::record::{Track, Trial};

/// An option that a trial was this far behind without is as likely to matter as any.
const TELLING_GAP: f64 = 0.04;

/// How many options, besides levers and parameters, a leader is expected to need.
const EXPECTED_NEEDED: f64 = 2.5;

/// A first set is filled until this many of its options are expected to matter.
const SET_DOUBT: f64 = 0.7;

/// An option that was needed is in doubt again once the leader has gained this much.
const OUTDATED: f64 = 0.05;

/// What a higher level usually gains. The search's options mostly gain nothing.
const GAIN_OF_A_LEVEL: f64 = 0.025;

/// Steps to drop together, each with the chance that it matters.
type Set = Vec<(Step, f64)>;

pub(super) struct Shorten<'a> {
    brief: &'a Brief,
    track: Track,
    /// The leader that the sets were made from. A later one has only some of its steps.
    covered: Leader,
    sets: Vec<Set>,
    /// The sets that are being tried, by the recipe without them.
    out: HashMap<Recipe, Set>,
    /// The steps that could not go, each with the score that the leader had then.
    needed: HashMap<Step, f64>,
}

impl<'a> Shorten<'a> {
    pub fn new(brief: &'a Brief, track: Track) -> Self {
        let (covered, sets, out, needed) = Default::default();
        Self { brief, track, covered, sets, out, needed }
    }

    /// The leader's steps that may be needless.
    fn doubted<'h>(&self, history: &'h History) -> Vec<&'h Step> {
        let Leader { recipe, score } = history.leader(self.track);
        let is_needed = |step| self.needed.get(step).is_some_and(|it| it - score.total < OUTDATED);
        // An order of passes was found for these very flags.
        let is_open = history.leaders().is_distinct(self.track) && !recipe.has(Kind::Passes);
        recipe.steps().filter(|it| is_open && it.is_flag() && !is_needed(*it)).collect()
    }

    fn has_new_steps(&self, history: &History) -> bool {
        self.doubted(history).iter().any(|step| !self.covered.recipe.contains(step))
    }

    fn each(&self, leader: &Recipe) -> f64 {
        self.brief.building(leader, leader) + self.brief.racing() / 2.0
    }

    fn first_sets(&self, history: &History) -> Result<Vec<Set>> {
        let (leader, steps) = (history.leader(self.track), self.doubted(history));
        // How far behind the leader the best trial without each step is.
        let mut gaps = vec![f64::MAX; steps.len()];
        let context = leader.recipe.context();
        history.replay(|trial, _| {
            let Some(score) = trial.measurement.standing.score() else { return };
            let gap = score.total + score.excess - leader.score.total;
            if gap < TELLING_GAP && trial.recipe.context() == context {
                let lacking = gaps.iter_mut().zip(&steps).filter(|it| !trial.recipe.contains(it.1));
                lacking.for_each(|(least, _)| *least = least.min(gap));
            }
        })?;
        let compiler = self.brief.compiler_of(&leader.recipe);
        let axes = Axes::of(&self.brief.setup.axes, leader.recipe.compiler())?;
        let is_lever = |step: &Step| {
            let mut moved = compiler.levers.iter().flat_map(|lever| &lever.settings);
            matches!(step, Step::Parameter { .. })
                || moved.any(|(axis, _)| Some(*axis) == axes.index_of(step))
        };
        let evidence = gaps.iter().map(|gap| (gap / TELLING_GAP).clamp(0.05, 1.0));
        let weighed: Vec<(&Step, f64)> = steps.into_iter().zip(evidence).collect();
        let others = weighed.iter().filter(|(step, _)| !is_lever(step));
        let scale = (EXPECTED_NEEDED / others.map(|(_, it)| it).sum::<f64>()).min(0.3);
        let doubted = weighed.into_iter().map(|(step, evidence)| match is_lever(step) {
            // It is dropped alone, since that rebuilds every file.
            _ if !compiler.is_per_file(step) => (step.clone(), SET_DOUBT),
            true => (step.clone(), 0.4 * evidence),
            false => (step.clone(), scale * evidence),
        });
        Ok(grouped(doubted.collect()))
    }
}

impl Stage for Shorten<'_> {
    fn activity(&self) -> &'static str {
        "dropping flags that do not matter"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        let has_work = match self.has_new_steps(now.history) {
            true => now.busy == 0,
            false => !self.sets.is_empty(),
        };
        let seconds = self.each(&now.history.leader(self.track).recipe);
        has_work.then_some(Estimate::new(Worth::Last, seconds))
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        let (leader, leaders) = (now.history.leader(self.track), now.history.leaders());
        if self.has_new_steps(now.history) {
            (self.sets, self.covered) = (self.first_sets(now.history)?, leader.clone());
        }
        let doubted = self.doubted(now.history);
        self.sets.iter_mut().for_each(|set| set.retain(|(step, _)| doubted.contains(&step)));
        self.sets.retain(|set| !set.is_empty());
        // Large sets first, in case time runs out; last of all, those that rebuild every file.
        let compiler = self.brief.compiler_of(&leader.recipe);
        self.sets.sort_by_key(|set| (set.len(), compiler.is_per_file(&set[0].0)));
        let Some(set) = self.sets.pop() else { return Ok(None) };

        let recipe = leader.recipe.only(|step| set.iter().all(|(dropped, _)| dropped != step));
        let is_of_opening = set.iter().any(|(step, _)| compiler.opening.contains(step));
        let presumed = if is_of_opening { GAIN_OF_A_LEVEL } else { 0.0 };
        let test = Test::Shorter { steps: set.len(), lost: leaders.lost(self.track), presumed };
        self.out.insert(recipe.clone(), set);
        Ok(Some(Proposal::Trial(ProposedTrial::new("shorten", self.track, recipe, test))))
    }

    fn observe(&mut self, trial: &Trial, leads: [bool; 2]) {
        if trial.track != self.track {
            return;
        }
        let Some(set) = self.out.remove(&trial.recipe) else { return };
        match &set[..] {
            _ if leads[self.track as usize] => {}
            // Another set has gone meanwhile, and each may be needless only while the other is there.
            _ if trial.measurement.win.is_some() => self.sets.push(set),
            [(step, _)] => drop(self.needed.insert(step.clone(), self.covered.score.total)),
            _ => self.sets.extend(halves(set)),
        }
    }

    /// It allows for a few more options than the leader has, since the search may end on a new one.
    fn reserve(&self, history: &History) -> f64 {
        let (plan, leaders) = (&self.brief.plan, history.leaders());
        if !leaders.is_distinct(self.track) || self.brief.setup.axes.is_empty() {
            return 0.0;
        }
        let steps = self.doubted(history).len() as f64;
        let tests = (7.0 * (steps + 6.0).log2()).min(2.0 * steps + 0.1 * plan.trials() as f64);
        let share =
            if steps > 12.0 { 0.45 } else { 0.25 } / if leaders.are_joined() { 1.0 } else { 2.0 };
        let available = (plan.horizon - plan.finish(1)).max(0.0);
        (tests * self.each(&leaders.of(self.track).recipe)).min(share * available)
    }

    fn track(&self) -> Option<Track> {
        Some(self.track)
    }
}

fn total_doubt(set: &[(Step, f64)]) -> f64 {
    set.iter().map(|(_, doubt)| doubt).sum()
}

fn grouped(mut steps: Set) -> Vec<Set> {
    steps.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    let mut sets: Vec<Set> = Vec::new();
    for step in steps {
        match sets.last_mut() {
            Some(set) if total_doubt(set) + step.1 <= SET_DOUBT => set.push(step),
            _ => sets.push(vec![step]),
        }
    }
    sets
}

/// Two parts of a set of several, which are about equally in doubt.
fn halves(mut set: Set) -> [Set; 2] {
    let half = total_doubt(&set) / 2.0;
    let count = (2..set.len()).rev().find(|&count| total_doubt(&set[..count]) <= half).unwrap_or(1);
    [set.split_off(count), set]
}
