//! `auto`: the search for few trials, hundreds of options, and a handful that matter.
//!
//! It tries the levers first. After that a bandit shares the trials between techniques that test
//! many options at once and work out which did what, and the general techniques, which get only
//! the user's own parameters.

mod beliefs;
mod branch;
mod breed;
mod effect;
mod levers;
mod moves;

use std::ops::Range;

use rand::Rng;
use rand::rngs::StdRng;

use self::branch::Branch;
use self::breed::Breeder;
use self::levers::Levers;
use self::moves::Moves;
use crate::bandit::Bandit;
use crate::bayes::Bayes;
use crate::driver::Method;
use crate::history::History;
use crate::protocol::change;
use crate::techniques::{self, Scope, Techniques};
use crate::{AutoPart, Dimension, Observation, Point, Proposal, Setting, Settings, Space};

/// A technique that is `auto`'s own.
#[derive(Clone, Copy)]
enum Own {
    Mutation,
    Recombination,
    Split,
    Leap,
    Bayes,
}

/// Each with its name, and the factor on its score in the bandit. Mutation is favoured because the
/// next two only use what it finds, and get the credit.
const OWN: [(Own, &str, f64); 5] = [
    (Own::Mutation, "group mutation", 4.0),
    (Own::Recombination, "recombination", 2.0),
    (Own::Split, "split", 1.0),
    (Own::Leap, "leap", 4.0),
    (Own::Bayes, "bayes", 24.0),
];
/// A branch leaps once this many trials running have gained nothing.
const STUCK: usize = 20;
const MERGE: &str = "merge";
/// Draws that a technique gets to find a new point, before the next one is asked.
const ATTEMPTS: usize = 3;

/// From this weight on, a dimension is optimised like the user's own parameters.
const HEAVY: f64 = 8.0;
/// In a space of at most this many dimensions, so is every one.
const FEW: usize = 16;
/// The trials in which a Gaussian process has enough to go on, and still takes only milliseconds.
/// Those that are still out count towards the end: hundreds of workers would queue behind it.
const BAYES_TRIALS: Range<usize> = 8..256;
/// The most dimensions that a general technique may change at once.
const REACH: usize = 8;

/// The share of trials for a second branch that is level with the first.
const SECOND_SHARE: f64 = 0.4;
/// The relative gap behind the first branch that divides that share by e.
const SECOND_GAP: f64 = 0.1;

pub(crate) struct Auto {
    moves: Moves,
    levers: Levers,
    selectors: Vec<usize>,
    branches: Vec<Branch>,
    /// The branch that holds the caller's best.
    front: usize,
    bandit: Bandit,
    techniques: Techniques,
    /// Only in a space of few dimensions, where it is both quick and the best technique there is.
    bayes: Option<Bayes>,
    expected_trials: usize,
    without: Vec<AutoPart>,
}

impl Auto {
    pub(crate) fn new(space: &Space, settings: &Settings, expected_trials: usize) -> Self {
        let arms = OWN.map(|own| own.1).into_iter().chain(techniques::NAMES);
        Self {
            moves: Moves::new(space),
            levers: Levers::new(space),
            selectors: levers::selectors(space),
            branches: Vec::new(),
            front: 0,
            bandit: Bandit::new(arms, &settings.bandit),
            techniques: Techniques::new(&settings.bandit),
            bayes: (space.dimensions().len() <= FEW).then(|| Bayes::new(space, &settings.bayes)),
            expected_trials,
            without: settings.auto.without.clone(),
        }
    }

    fn has(&self, part: AutoPart) -> bool {
        !self.without.contains(&part)
    }

    fn key(&self, point: &Point) -> Vec<Setting> {
        self.selectors
            .iter()
            .map(|&index| (index, self.moves.space().value(point, index)))
            .collect()
    }

    /// The next lever that gives a new point, on top of the best of its branch.
    fn pull_lever(&mut self, history: &History) -> Option<Proposal> {
        while self.has(AutoPart::Levers)
            && let Some(pull) = self.levers.next()
        {
            let on = |base| history.space().with(base, pull.settings.iter().copied());
            let key = self.key(&on(history.best()));
            let branch = self.branches.iter().find(|branch| branch.key == key);
            let point = on(branch.map_or(history.best(), |branch| &branch.best.point));
            if history.is_new(&point) {
                return Some(Proposal::new(point, pull.label));
            }
        }
        None
    }

    /// Joins a change that won at the same time as another to the best of its branch.
    fn merge(&mut self, history: &History) -> Option<Proposal> {
        if !self.has(AutoPart::Merge) {
            return None;
        }
        self.branches.iter_mut().find_map(|branch| {
            let joined =
                || Some(history.space().with(&branch.best.point, branch.loose_wins.pop()?));
            history.first_new(usize::MAX, joined).map(|point| Proposal::new(point, MERGE))
        })
    }

    /// The front branch, or now and then the second: the closer it is and the more trials are left
    /// for it to catch up, the more often.
    fn choose_branch(&self, history: &History, rng: &mut StdRng) -> Option<usize> {
        let front = self.branches.get(self.front)?;
        let others = self.branches.iter().enumerate().filter(|(index, _)| *index != self.front);
        let second = others.min_by(|a, b| a.1.best.cost.total_cmp(&b.1.best.cost));
        let second = second.filter(|(_, second)| {
            let gap = change(front.best.cost, second.best.cost).max(0.0);
            let spent = history.told() as f64 / self.expected_trials.max(1) as f64;
            let share = SECOND_SHARE * (-gap / SECOND_GAP).exp() * (1.0 - spent).max(0.25);
            rng.random::<f64>() < share
        });
        Some(second.map_or(self.front, |(index, _)| index))
    }

    /// The dimensions that the general techniques may change, and the factor on their scores.
    fn focus(&self, branch: &Branch) -> (Vec<usize>, f64) {
        let (space, dimensions) = (self.moves.space(), self.moves.space().dimensions());
        let mut focus: Vec<usize> = space.free_at(&branch.best.point).collect();
        focus.retain(|&index| branch.may_change(space, index));
        if focus.len() <= FEW {
            return (focus, 8.0);
        }
        focus.retain(|&index| !dimensions[index].in_code || dimensions[index].weight >= HEAVY);
        let favour = (0.05 + 0.4 * focus.len() as f64).min(1.0);
        (focus, favour)
    }
}

impl Method for Auto {
    fn propose(&mut self, history: &History, rng: &mut StdRng) -> Option<Proposal> {
        if let Some(proposal) = self.pull_lever(history).or_else(|| self.merge(history)) {
            return Some(proposal);
        }
        let chosen = self.choose_branch(history, rng)?;
        let branch = &self.branches[chosen];
        let breeder = Breeder::new(&self.moves, branch);
        let (focus, favour) = self.focus(branch);
        let scope = Scope { history, base: &branch.best.point, dimensions: &focus, reach: REACH };
        let order = self.bandit.order(|arm| OWN.get(arm).map_or(favour, |own| own.2), rng);
        let has = |part| !self.without.contains(&part);
        let proposal = order.into_iter().find_map(|arm| {
            let Some(&(own, name, _)) = OWN.get(arm) else {
                return self.techniques.propose(arm - OWN.len(), &scope, rng);
            };
            let point = match own {
                Own::Mutation => history.first_new(ATTEMPTS, || Some(breeder.mutate(rng))),
                Own::Recombination if has(AutoPart::Recombination) => {
                    history.first_new(ATTEMPTS, || breeder.recombine(rng))
                }
                Own::Split if has(AutoPart::Split) => {
                    history.first_new(ATTEMPTS, || breeder.split(rng))
                }
                Own::Leap
                    if has(AutoPart::Leap) && branch.barren >= STUCK && self.bayes.is_none() =>
                {
                    history.first_new(ATTEMPTS, || Some(breeder.leap(rng)))
                }
                Own::Bayes
                    if BAYES_TRIALS.start <= history.told()
                        && history.known() < BAYES_TRIALS.end =>
                {
                    self.bayes.as_mut()?.suggest(&scope, false, rng)
                }
                _ => None,
            };
            Some(Proposal::new(point?, name))
        })?;
        self.branches[chosen].note_in_flight(&self.moves, &proposal.point);
        Some(proposal)
    }

    fn learn(&mut self, history: &History, observation: &Observation) {
        let unhashed = (!self.has(AutoPart::Hashes))
            .then(|| Observation { fingerprint: None, ..observation.clone() });
        let observation = unhashed.as_ref().unwrap_or(observation);
        self.levers.learn(history.space(), observation);
        self.bandit.reward(&observation.technique, history.has_just_gained());
        self.techniques.learn(observation);
        self.bayes.iter_mut().for_each(|bayes| bayes.observe(observation));
        let key = self.key(&observation.point);
        let found = self.branches.iter().position(|branch| branch.key == key);
        let index = found.unwrap_or(self.branches.len());
        match (found, observation.outcome.cost()) {
            (Some(_), _) => {
                self.branches[index].learn(&self.moves, observation, index == self.front)
            }
            (None, Some(cost)) => {
                self.branches.push(Branch::new(key, &self.moves, observation, cost))
            }
            (None, None) => return,
        }
        if observation.technique == MERGE {
            self.branches[index].strike_off_wins(history.space(), &observation.point);
        }
        if observation.leads {
            self.front = index;
        }
    }

    fn may_vary(&self, dimension: &Dimension) -> bool {
        dimension.weight > 0.0
    }
}
