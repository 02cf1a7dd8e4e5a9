//! The search under one compiler: its best point, and what its trials have shown.

use std::collections::VecDeque;

use super::beliefs::{Beliefs, Finding, Term};
use super::moves::Moves;
use crate::protocol::change;
use crate::{Observation, Outcome, Point, Setting, Space};

/// How many former bests are kept, since trials that were made from them may still come in.
const ANCESTORS: usize = 8;
/// How many wins may wait to be joined to the best.
const LOOSE_WINS: usize = 3;
/// The gain after which the code is new enough for retired moves to deserve another try.
const NEW_CONTEXT: f64 = 0.1;
/// How many moves the first mutation makes, and the bounds on later ones.
const FIRST_WIDTH: f64 = 32.0;
const MIN_WIDTH: f64 = 2.0;
const MAX_WIDTH: f64 = 48.0;

/// A point that was, at some time, the best of its branch.
#[derive(Clone)]
pub(super) struct Best {
    pub(super) point: Point,
    pub(super) cost: f64,
    fingerprint: Option<u64>,
}

/// What is on record about one move.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    /// It left the code unchanged, and the code has not changed much since.
    pub(super) retired: bool,
    /// It is part of a trial whose result has not come.
    pub(super) in_flight: bool,
    /// The lowest change of any trial that made it, and its value there.
    pub(super) best_case: Option<(f64, f64)>,
}

pub(super) struct Branch {
    /// The values of the selectors.
    pub(super) key: Vec<Setting>,
    pub(super) best: Best,
    pub(super) beliefs: Beliefs,
    pub(super) records: Vec<Record>,
    /// How many moves the next mutation makes.
    pub(super) width: f64,
    /// Changes that won at the same time as another, and so are not part of the best.
    pub(super) loose_wins: Vec<Vec<Setting>>,
    /// The trials since the best last gained.
    pub(super) barren: usize,
    /// Newest first.
    ancestors: VecDeque<Best>,
    /// The best's cost when moves were last revived.
    context_cost: f64,
}

impl Branch {
    /// Starts a branch at its first result that has a cost.
    pub(super) fn new(key: Vec<Setting>, moves: &Moves, first: &Observation, cost: f64) -> Self {
        Self {
            key,
            best: Best { point: first.point.clone(), cost, fingerprint: first.fingerprint },
            beliefs: Beliefs::new(moves.all().iter().map(|one| one.weight)),
            records: vec![Record::default(); moves.all().len()],
            width: FIRST_WIDTH,
            loose_wins: Vec::new(),
            barren: 0,
            ancestors: VecDeque::new(),
            context_cost: cost,
        }
    }

    /// `in_front` says that the caller's best is in this branch, so only `leads` may replace it.
    pub(super) fn learn(&mut self, moves: &Moves, observation: &Observation, in_front: bool) {
        let space = moves.space();
        let parent = self.parent_of(space, observation).clone();
        let changes = space.difference(&parent.point, &observation.point);
        let same_code = same_code(&parent, observation);
        let (inert, active): (Vec<Setting>, Vec<Setting>) =
            changes.iter().partition(|change| same_code && space.dimensions()[change.0].in_code);
        let finding =
            if active.is_empty() { Finding::Inert } else { finding(&parent, observation) };
        self.weigh(moves, &parent.point, &inert, Finding::Inert);
        self.weigh(moves, &parent.point, &active, finding);
        self.adapt_width(changes.len(), finding);
        self.barren += 1;

        let Some(cost) = observation.outcome.measured() else { return };
        let point = observation.point.clone();
        // Nobody races the trials of a trailing branch, and a lucky mutation brings many passengers.
        let margin = self.beliefs.noise() * if changes.len() > 8 { 2.5 } else { 0.8 };
        let beats = |other: &Best| change(other.cost, cost) < -margin;
        let meanwhile = space.difference(&parent.point, &self.best.point);
        let lighter = active.is_empty()
            && meanwhile.is_empty()
            && point.settings().len() < parent.point.settings().len();
        if observation.leads || lighter || (!in_front && beats(&self.best)) {
            self.note_loose_win(meanwhile, &changes);
            self.crown(Best { point, cost, fingerprint: observation.fingerprint });
        } else if beats(&parent) && !meanwhile.is_empty() {
            self.note_loose_win(active, &meanwhile);
        }
    }

    /// Whether a technique may change `dimension` on the best.
    pub(super) fn may_change(&self, space: &Space, dimension: usize) -> bool {
        space.dimensions()[dimension].weight > 0.0
            && space.is_active(&self.best.point, dimension)
            && self.key.iter().all(|selector| selector.0 != dimension)
    }

    /// Forgets the loose wins that `point` has joined, in an earlier run of the search.
    pub(super) fn strike_off_wins(&mut self, space: &Space, point: &Point) {
        self.loose_wins.retain(|win| space.with(point, win.iter().copied()) != *point);
    }

    /// Marks the moves of a proposal, so that the next proposals try others.
    pub(super) fn note_in_flight(&mut self, moves: &Moves, point: &Point) {
        let changes = moves.space().difference(&self.best.point, point);
        for index in changes.into_iter().filter_map(|setting| moves.of(setting)) {
            self.records[index].in_flight = true;
        }
    }

    /// The best, present or former, that a trial is compared with: one with the same code, or else
    /// the nearest. Working this out, rather than remembering it, serves a resumed search too.
    fn parent_of(&self, space: &Space, observation: &Observation) -> &Best {
        let distance = |best: &&Best| {
            (!same_code(best, observation), space.difference(&best.point, &observation.point).len())
        };
        std::iter::once(&self.best)
            .chain(&self.ancestors)
            .min_by_key(distance)
            .unwrap_or(&self.best)
    }

    fn weigh(&mut self, moves: &Moves, parent: &Point, changes: &[Setting], finding: Finding) {
        let mut terms = Vec::new();
        for &(dimension, value) in changes {
            let undone = moves.of((dimension, moves.space().value(parent, dimension)));
            let made = moves.of((dimension, value));
            if made == undone {
                continue;
            }
            terms.extend(undone.map(|index| Term { index, undone: true }));
            terms.extend(made.map(|index| Term { index, undone: false }));
            let Some(record) = made.map(|index| &mut self.records[index]) else { continue };
            record.in_flight = false;
            match finding {
                Finding::Inert => record.retired = true,
                Finding::Changed { by, .. } if record.best_case.is_none_or(|case| by < case.0) => {
                    record.best_case = Some((by, value));
                }
                _ => {}
            }
        }
        if !terms.is_empty() {
            self.beliefs.observe(terms, finding);
        }
    }

    /// Widens mutations while they do little, and narrows them when they do so much harm that a
    /// gain among them would go unseen.
    fn adapt_width(&mut self, changes: usize, finding: Finding) {
        // Neither a few moves nor a leap say what a mutation would do.
        if !(self.width / 2.0..1.5 * MAX_WIDTH).contains(&(changes as f64)) {
            return;
        }
        let factor = match finding {
            Finding::Inert => 1.3,
            Finding::Changed { by, .. } if by < 3.0 * self.beliefs.noise() => 1.12,
            _ => 0.8,
        };
        self.width = (self.width * factor).clamp(MIN_WIDTH, MAX_WIDTH);
    }

    /// Keeps `win` for joining to the best, unless it merely revises the `rival` change.
    fn note_loose_win(&mut self, win: Vec<Setting>, rival: &[Setting]) {
        let disputed = |change: &&Setting| rival.iter().any(|other| other.0 == change.0);
        if 2 * win.iter().filter(disputed).count() < win.len() {
            self.loose_wins.insert(0, win);
            self.loose_wins.truncate(LOOSE_WINS);
        }
    }

    fn crown(&mut self, best: Best) {
        if best.cost < self.best.cost {
            self.barren = 0;
        }
        if change(self.context_cost, best.cost) < -NEW_CONTEXT {
            self.context_cost = best.cost;
            self.records.iter_mut().for_each(|record| record.retired = false);
        }
        self.ancestors.push_front(std::mem::replace(&mut self.best, best));
        self.ancestors.truncate(ANCESTORS);
    }
}

fn finding(parent: &Best, observation: &Observation) -> Finding {
    let (runs, leads) = (observation.samples.len(), observation.leads);
    match (observation.outcome, observation.outcome.cost().map(|cost| change(parent.cost, cost))) {
        (_, None) => Finding::Failed,
        (Outcome::AtLeast(_), Some(by)) => Finding::AtLeast(by),
        (_, Some(by)) => Finding::Changed { by, runs, leads },
    }
}

fn same_code(best: &Best, observation: &Observation) -> bool {
    best.fingerprint.is_some() && best.fingerprint == observation.fingerprint
}
