//! Taking requests in. A trial's build starts at once, even while the worker is busy with a run.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use flagtune_measure::{Instant, Pause};

use super::{Job, Reply, Request};
use crate::lab::{Attempt, Contestant, Rig};
use crate::predict::Hot;
use crate::space::{Candidate, TuningSpace};

/// The way to send a worker its requests. Dropping it ends the worker.
pub(crate) struct Mailbox {
    requests: Sender<Option<Request>>,
    /// Held while the coordinator is stopped.
    pause: RefCell<Option<Pause>>,
}

/// The receiving end of a [`Mailbox`].
pub(crate) struct Inbox {
    /// `None` comes last.
    requests: Receiver<Option<Request>>,
    /// Lets the worker close its own inbox.
    mailbox: Mailbox,
}

/// Work for the thread that makes the runs.
pub(super) enum Task {
    Answer(Request),
    Keep(Job, Box<Attempt<Contestant>>),
    FindHotFunctions(Sender<Vec<Hot>>),
    End,
}

/// What it takes to turn a job into a program.
pub(super) struct Intake<'a> {
    pub rig: Arc<Rig>,
    pub space: &'a TuningSpace,
    pub hot_files: &'a [String],
    pub reply: &'a (dyn Fn(Reply) + Sync),
}

impl Mailbox {
    pub fn new() -> (Self, Inbox) {
        let (sender, requests) = mpsc::channel();
        let mailbox = || Self { requests: sender.clone(), pause: RefCell::default() };
        (mailbox(), Inbox { requests, mailbox: mailbox() })
    }

    /// A worker that has ended has said why, so a request that it misses is of no account.
    pub fn send(&self, request: Request) {
        match request {
            // The worker may be too busy to read its inbox.
            Request::SetPaused(is_paused) => drop(self.pause.replace(is_paused.then(Pause::begin))),
            request => drop(self.requests.send(Some(request))),
        }
    }

    /// Whether the coordinator has stopped, so that silence is to be expected of it.
    pub fn is_paused(&self) -> bool {
        self.pause.borrow().is_some()
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        let _ = self.requests.send(None);
    }
}

impl Inbox {
    /// `None` once it is closed.
    pub(super) fn receive(&self) -> Option<Request> {
        self.requests.recv().ok().flatten()
    }
}

impl Intake<'_> {
    /// Feeds `work` its tasks until it returns, and then ends the builds that are still going.
    pub fn feed<T>(&self, inbox: Inbox, work: impl FnOnce(Receiver<Task>) -> T) -> T {
        let Inbox { requests, mailbox } = inbox;
        let (tasks, queue) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(move || {
                for request in requests.into_iter().map_while(|request| request) {
                    let tasks = tasks.clone();
                    match request {
                        Request::Try(job) => drop(scope.spawn(move || self.build(job, &tasks))),
                        Request::Predict => drop(scope.spawn(move || self.foresee(&tasks))),
                        request => drop(tasks.send(Task::Answer(request))),
                    }
                }
                tasks.send(Task::End).is_ok()
            });
            // Declared here so that a panic in `work` closes the inbox too.
            let _closing = mailbox;
            let result = work(queue);
            self.rig.supervisor.cancel();
            result
        })
    }

    fn build(&self, job: Job, tasks: &Sender<Task>) {
        self.rig.supervisor.set_deadline(job.time.map(|time| Instant::now() + time));
        let candidate = Candidate::within(self.hot_files, job.point.clone());
        let built = self.rig.build(self.space.variant(&candidate));
        let news = built.as_ref().ok().map(|built| Reply::Built { job: job.id, key: built.key });
        // The task goes first, so that it is kept before the answer to the news can arrive.
        if tasks.send(Task::Keep(job, Box::new(built))).is_ok() {
            news.into_iter().for_each(self.reply);
        }
    }
}
