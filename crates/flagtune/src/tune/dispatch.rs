//! Which worker has which trial, and what becomes of the trials of one that is lost.

use std::collections::{HashMap, VecDeque};
use std::iter;

use flagtune_search::Proposal;

/// A trial that was out on this many lost workers may be what kills them, and is given up.
const MOST_LOSSES: usize = 3;

/// A proposal, and how many workers were lost while they had it.
pub(super) type Ticket = (Proposal, usize);

pub(super) struct Dispatch {
    jobs_at_once: usize,
    /// A worker is here once for each job that it has room for.
    vacancies: VecDeque<usize>,
    out: HashMap<usize, (usize, Ticket)>,
    retries: Vec<Ticket>,
    last_id: usize,
    /// The jobs up to this id came from an earlier strategy.
    last_inherited: usize,
}

impl Dispatch {
    pub fn new(workers: &[usize], jobs_at_once: usize) -> Self {
        // Every worker gets one job before any gets two.
        let vacancies = workers.repeat(jobs_at_once).into();
        Self {
            jobs_at_once,
            vacancies,
            out: HashMap::new(),
            retries: Vec::new(),
            last_id: 0,
            last_inherited: 0,
        }
    }

    /// How many jobs are out.
    pub fn out(&self) -> usize {
        self.out.len()
    }

    /// Gives a free worker a lost trial, or else a new one; says who, under which id, and what.
    pub fn assign(
        &mut self,
        propose: impl FnMut() -> Option<Proposal>,
    ) -> Option<(usize, usize, Proposal)> {
        let worker = *self.vacancies.front()?;
        let is_new = |new: &Proposal| {
            let mut out = self.out.iter();
            !out.any(|(id, (_, (old, _)))| *id <= self.last_inherited && old.point == new.point)
        };
        let ticket =
            self.retries.pop().or_else(|| Some((iter::from_fn(propose).find(is_new)?, 0)))?;
        let proposal = ticket.0.clone();
        self.vacancies.pop_front();
        self.last_id += 1;
        self.out.insert(self.last_id, (worker, ticket));
        Some((worker, self.last_id, proposal))
    }

    /// A new strategy does not know of the jobs that are out. If it proposes one of them, it is
    /// left to hear that job's result.
    pub fn change_proposer(&mut self) {
        self.last_inherited = self.last_id;
    }

    /// The proposal of a job that has ended; `None` if it was taken from its worker before.
    pub fn finish(&mut self, id: usize) -> Option<Proposal> {
        let (worker, (proposal, _)) = self.out.remove(&id)?;
        self.vacancies.push_back(worker);
        Some(proposal)
    }

    pub fn join(&mut self, worker: usize) {
        self.vacancies.extend(vec![worker; self.jobs_at_once]);
    }

    pub fn lose(&mut self, lost: usize) {
        self.vacancies.retain(|&worker| worker != lost);
        let theirs = self.out.extract_if(|_, (worker, _)| *worker == lost);
        let tickets = theirs.map(|(_, (_, (proposal, losses)))| (proposal, losses + 1));
        self.retries.extend(tickets.filter(|(_, losses)| *losses < MOST_LOSSES));
    }
}

#[cfg(test)]
mod tests {
    use flagtune_search::Point;

    use super::*;

    fn proposal(technique: &str) -> Option<Proposal> {
        Some(Proposal { point: Point::default(), technique: technique.into(), runs: 1 })
    }

    #[test]
    fn a_lost_workers_trial_is_retried_first_and_counted_once() {
        let mut dispatch = Dispatch::new(&[0, 1], 1);
        let (_, first_id, _) = dispatch.assign(|| proposal("a")).unwrap();
        dispatch.lose(0);
        let (worker, id, retried) = dispatch.assign(|| proposal("b")).unwrap();
        assert_eq!((worker, Some(retried)), (1, proposal("a")));
        assert_eq!(dispatch.assign(|| proposal("b")), None);
        assert_eq!((dispatch.finish(first_id), dispatch.finish(id)), (None, proposal("a")));
    }

    #[test]
    fn a_new_strategy_does_not_repeat_a_trial_that_is_out() {
        let mut dispatch = Dispatch::new(&[0], 3);
        dispatch.assign(|| proposal("a")).unwrap();
        dispatch.change_proposer();
        let mut again = proposal("b");
        assert_eq!((dispatch.assign(|| again.take()), dispatch.out()), (None, 1));
    }

    #[test]
    fn a_trial_that_outlives_three_workers_is_given_up() {
        let mut dispatch = Dispatch::new(&[0, 1, 2, 3], 1);
        for (lost, new) in ["a", "b", "c"].into_iter().enumerate() {
            assert_eq!(dispatch.assign(|| proposal(new)).unwrap().2.technique, "a");
            dispatch.lose(lost);
        }
        assert_eq!(dispatch.assign(|| proposal("d")).unwrap().2.technique, "d");
    }
}
