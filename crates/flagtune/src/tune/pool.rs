//! The workers as one evaluator: which has which task, and what becomes of those of one that is lost.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use flagtune_measure::Instant;

use super::clock::Clock;
use super::workers::{Happening, Workers};
use crate::error::Result;
use crate::evaluate::{Evaluator, Event, Screening, Task};
use crate::observer::Observer;
use crate::plan::Plan;
use crate::worker::{Reply, Request};

/// A task that was out on this many lost workers may be what kills them, and is given up.
const MOST_LOSSES: usize = 3;

/// A task that has not ended.
struct Ticket {
    task: Task,
    end: Option<Instant>,
    /// `None` while it waits for a worker to take over from one that was lost.
    worker: Option<usize>,
    losses: usize,
}

pub(super) struct Pool<'a> {
    pub workers: Workers<'a>,
    pub clock: Clock,
    observer: &'a dyn Observer,
    hot_files: Vec<String>,
    plan: Plan,
    /// A worker is here once for each task that it has room for.
    vacancies: VecDeque<usize>,
    tickets: HashMap<usize, Ticket>,
    /// The tickets that have no worker.
    orphans: Vec<usize>,
    given_up: Vec<usize>,
}

impl<'a> Pool<'a> {
    pub fn new(
        workers: Workers<'a>,
        clock: Clock,
        hot_files: Vec<String>,
        plan: Plan,
        observer: &'a dyn Observer,
    ) -> Self {
        // Every worker gets one task before any gets two.
        let vacancies = workers.ready().collect::<Vec<_>>().repeat(plan.jobs_at_once).into();
        let (tickets, orphans, given_up) = Default::default();
        let pool = Self {
            workers,
            clock,
            observer,
            hot_files,
            plan,
            vacancies,
            tickets,
            orphans,
            given_up,
        };
        pool.workers.ready().for_each(|worker| pool.brief(worker));
        pool
    }

    /// The next happening, after doing what it calls for at any time in a study.
    pub fn receive(&mut self, patience: Duration) -> Result<Option<Happening>> {
        let happening = self.workers.receive(patience)?;
        match &happening {
            Some(Happening::Joined(worker)) => {
                self.brief(*worker);
                self.vacancies.extend(vec![*worker; self.plan.jobs_at_once]);
            }
            Some(Happening::Lost(worker)) => self.lose(*worker),
            Some(Happening::Reply(_, Reply::Note(text))) => self.observer.note(text),
            _ => {}
        }
        Ok(happening)
    }

    fn brief(&self, worker: usize) {
        let (hot_files, plan) = (self.hot_files.clone(), Box::new(self.plan));
        self.workers.tell(worker, Request::Begin { hot_files, plan });
    }

    fn lose(&mut self, lost: usize) {
        self.vacancies.retain(|&worker| worker != lost);
        for (id, ticket) in self.tickets.iter_mut().filter(|(_, it)| it.worker == Some(lost)) {
            (ticket.worker, ticket.losses) = (None, ticket.losses + 1);
            let list =
                if ticket.losses < MOST_LOSSES { &mut self.orphans } else { &mut self.given_up };
            list.push(*id);
        }
    }

    /// Gives tickets without a worker to those who have room.
    fn hand_out(&mut self) {
        while let Some(&worker) = self.vacancies.front()
            && let Some(id) = self.orphans.pop()
            && let Some(ticket) = self.tickets.get_mut(&id)
        {
            self.vacancies.pop_front();
            ticket.worker = Some(worker);
            let time = ticket.end.map(|end| end.saturating_duration_since(Instant::now()));
            self.workers.tell(worker, Request::Start { id, task: ticket.task.clone(), time });
        }
    }

    fn close(&mut self, id: usize) {
        self.vacancies.extend(self.tickets.remove(&id).and_then(|ticket| ticket.worker));
    }
}

impl Evaluator for Pool<'_> {
    fn spent(&self) -> f64 {
        self.clock.spent().as_secs_f64()
    }

    fn workers(&self) -> usize {
        (self.vacancies.len() + self.tickets.len() - self.orphans.len()) / self.plan.jobs_at_once
    }

    fn has_room(&self) -> bool {
        !self.vacancies.is_empty()
    }

    fn start(&mut self, id: usize, task: Task, time: Option<Duration>) {
        let end = time.and_then(|time| Instant::now().checked_add(time));
        self.tickets.insert(id, Ticket { task, end, worker: None, losses: 0 });
        self.orphans.push(id);
        self.hand_out();
    }

    fn screen(&mut self, id: usize, screening: Screening) {
        if let Some(worker) = self.tickets.get(&id).and_then(|ticket| ticket.worker) {
            self.workers.tell(worker, Request::Screen(screening));
        }
    }

    fn next(&mut self, patience: Duration) -> Result<Option<Event>> {
        let event = match self.given_up.pop() {
            Some(id) => Some(Event::Dropped { id }),
            None => match self.receive(patience)? {
                Some(Happening::Reply(worker, reply)) => event(reply, self.workers.name(worker)),
                _ => None,
            },
        };
        if let Some(Event::Measured { id, .. } | Event::Found { id, .. } | Event::Dropped { id }) =
            event
        {
            self.close(id);
        }
        self.hand_out();
        Ok(event)
    }
}

fn event(reply: Reply, worker: &str) -> Option<Event> {
    Some(match reply {
        Reply::Built { id, key } => Event::Built { id, key },
        Reply::Measured { id, measurement, noise } => {
            Event::Measured { id, worker: worker.into(), measurement, noise }
        }
        Reply::Found { id, finding } => Event::Found { id, finding },
        Reply::Dropped { id } => Event::Dropped { id },
        Reply::Refuted { recipe, rejection } => Event::LeaderFailed { recipe, rejection },
        Reply::Reordered(ordering) => Event::Reordered(ordering),
        _ => return None,
    })
}
