//! The workers, as the coordinator sees them.

use std::path::Path;
use std::sync::mpsc::{Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use flagtune_measure::Supervisor;

use crate::config::Config;
use crate::error::{Error, Result, refuse};
use crate::observer::{Observer, Progress};
use crate::units::span;
use crate::worker::{self, Mailbox, Reply, Request, Survey};

pub(super) enum Event {
    Reply(usize, Reply),
    Interrupt,
}

/// Dropping it ends the workers, and waits for them to clean up.
pub(super) struct Crew {
    members: Vec<Member>,
    events: Receiver<Event>,
}

struct Member {
    name: String,
    mailbox: Mailbox,
    supervisor: Supervisor,
    thread: JoinHandle<()>,
}

impl Crew {
    /// Starts a worker on this machine.
    pub fn start(
        config: &Config,
        home: &Path,
        sender: Sender<Event>,
        events: Receiver<Event>,
    ) -> Result<Self> {
        let supervisor = config.supervisor()?;
        let (mailbox, inbox) = Mailbox::new();
        let (config, home, theirs) = (config.clone(), home.to_owned(), supervisor.clone());
        let thread = thread::spawn(move || {
            // Only a coordinator that has ended does not listen.
            let reply = |reply| drop(sender.send(Event::Reply(0, reply)));
            worker::serve(config, &theirs, &home, &inbox, &reply);
        });
        Ok(Self {
            members: vec![Member { name: "local".into(), mailbox, supervisor, thread }],
            events,
        })
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn name(&self, worker: usize) -> &str {
        &self.members[worker].name
    }

    pub fn tell(&self, worker: usize, request: Request) {
        self.members[worker].mailbox.send(request);
    }

    pub fn tell_all(&self, request: impl Fn() -> Request) {
        (0..self.len()).for_each(|worker| self.tell(worker, request()));
    }

    pub fn tell_others(&self, except: usize, request: impl Fn() -> Request) {
        (0..self.len())
            .filter(|&worker| worker != except)
            .for_each(|worker| self.tell(worker, request()));
    }

    /// The next reply, or `None` after `patience`.
    pub fn receive(&mut self, patience: Duration) -> Result<Option<(usize, Reply)>> {
        match self.events.recv_timeout(patience) {
            Ok(Event::Interrupt) => Err(Error::Interrupted),
            Ok(Event::Reply(_, Reply::Failed(error))) => Err(error),
            Ok(Event::Reply(worker, reply)) => Ok(Some((worker, reply))),
            Err(_) if self.members.iter().any(|member| member.thread.is_finished()) => {
                Err(Error::Failed("a worker crashed; finished trials are kept".into()))
            }
            Err(_) => Ok(None),
        }
    }

    /// Waits for the baseline, but not past the whole budget.
    pub fn await_survey(
        &mut self,
        config: &Config,
        started: Instant,
        observer: &dyn Observer,
    ) -> Result<Box<Survey>> {
        const PATIENCE: Duration = Duration::from_secs(1);
        let budget = config.options.budget.map(|span| span.0);
        let mut stage = "starting".to_string();
        loop {
            let left = budget.map(|budget| budget.saturating_sub(started.elapsed()));
            if let Some(budget) = budget.filter(|_| left == Some(Duration::ZERO)) {
                refuse!(
                    "a budget of {} is too small: it ended while {stage}; raise --budget",
                    span(budget)
                );
            }
            match self.receive(left.map_or(PATIENCE, |left| left.min(PATIENCE)))? {
                Some((_, Reply::Ready(survey))) => return Ok(survey),
                Some((_, Reply::Note(text))) => observer.note(&text),
                Some((_, Reply::Stage(next))) => stage = next,
                _ => {}
            }
            observer.progress(&Progress::at(&stage));
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        for Member { mailbox, supervisor, thread, .. } in self.members.drain(..) {
            supervisor.cancel();
            drop(mailbox);
            // A panic has been printed, and reported as a crash.
            let _ = thread.join();
        }
    }
}
