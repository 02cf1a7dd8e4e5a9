//! Turns a method into a [`Strategy`], and keeps the promises that every strategy makes.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::enumerate::Enumerator;
use crate::history::History;
use crate::{Ask, Dimension, Observation, Point, Proposal, Report, Space, Strategy};

/// Random draws that may all be repeats before the space is enumerated instead.
const ATTEMPTS: usize = 32;

/// The part of a strategy that is its own.
pub(crate) trait Method: Send {
    /// A point worth trying, or `None` if the method has no new one just now.
    fn propose(&mut self, history: &History, rng: &mut StdRng) -> Option<Proposal>;

    /// Takes in a result that `history` already holds. All that a resumed search knows comes
    /// through here, so progress is counted in results, not in proposals.
    fn learn(&mut self, _history: &History, _observation: &Observation) {}

    /// Whether the driver may change `dimension` when the method has nothing to propose.
    fn may_vary(&self, _dimension: &Dimension) -> bool {
        true
    }

    fn wants_features(&self) -> bool {
        false
    }

    /// Adds what only this method knows to the report.
    fn describe(&self, _report: &mut Report) {}
}

/// Sees to it that no point comes twice, and that the search ends only when none is left.
pub(crate) struct Driver<M> {
    method: M,
    history: History,
    seed: u64,
    variable: Vec<usize>,
    rest: Enumerator,
}

impl<M: Method> Driver<M> {
    pub(crate) fn new(method: M, space: &Space, seed: u64) -> Self {
        let mut variable = space.parents_first().to_vec();
        variable.retain(|&index| method.may_vary(&space.dimensions()[index]));
        let rest = Enumerator::new(space, Point::default(), variable.clone());
        Self { method, history: History::new(space), seed, variable, rest }
    }

    /// A generator that depends on how far the search has come, so that a resumed search does not
    /// draw its first points all over again.
    fn rng(&self) -> StdRng {
        let words = [self.seed, self.history.known() as u64, self.history.told() as u64, 0];
        let bytes = words.map(u64::to_le_bytes);
        StdRng::from_seed(std::array::from_fn(|index| bytes.as_flattened()[index]))
    }

    /// A new point as near to the best as chance finds one, or else the next in order.
    fn any_new_point(&mut self, rng: &mut StdRng) -> Option<Proposal> {
        let (history, space, best) = (&self.history, self.history.space(), self.history.best());
        let mut reach = 0;
        let nearby = history.first_new(ATTEMPTS, || {
            reach += 1;
            let changed: Vec<usize> = self.variable.choose_multiple(rng, reach).copied().collect();
            Some(space.sample(best, changed, rng))
        });
        if let Some(point) = nearby {
            return Some(Proposal::new(point, "nearby"));
        }
        self.rest.start_from(best);
        self.rest.find(|point| history.is_new(point)).map(|point| Proposal::new(point, "in order"))
    }
}

impl<M: Method> Strategy for Driver<M> {
    fn ask(&mut self) -> Ask {
        if self.history.told() == 0 {
            return Ask::Wait;
        }
        let rng = &mut self.rng();
        let proposal = (self.method.propose(&self.history, rng))
            .filter(|proposal| proposal.runs > 1 || self.history.is_new(&proposal.point))
            .or_else(|| self.any_new_point(rng));
        let Some(proposal) = proposal else { return Ask::Exhausted };
        self.history.note_proposed(&proposal.point);
        Ask::Try(proposal)
    }

    fn tell(&mut self, observation: &Observation) {
        self.history.record(observation);
        self.method.learn(&self.history, observation);
    }

    fn wants_features(&self) -> bool {
        self.method.wants_features()
    }

    fn report(&self) -> Report {
        let mut report = Report { techniques: self.history.shares(), ..Report::default() };
        self.method.describe(&mut report);
        report
    }
}
