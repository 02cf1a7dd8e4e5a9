//! Taking requests in. A trial's build starts at once, even while the worker is busy with a run.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use flagtune_measure::{Instant, Pause};

use super::{Finalists, Reply, Request};
use crate::evaluate::{Errand, Screening, Task, Test};
use crate::lab::{Attempt, Candidate, Lab};
use crate::menu::Menu;
use crate::predict::Hot;
use crate::recipe::Recipe;
use crate::space::TuningSpace;
use crate::variant::Variant;

/// The builds of this many leaders are kept: two tracks, each with its peak, and a few to fall back on.
const KEPT_BUILDS: usize = 8;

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

/// A trial that this worker has been given.
pub(super) struct Job {
    pub id: usize,
    pub recipe: Recipe,
    pub test: Test,
}

/// Work for the thread that makes the runs.
pub(super) enum Chore {
    /// Run this trial when its turn comes, or report why it did not build.
    Queue(Job, Box<Attempt<Candidate>>),
    Screen(Screening),
    Errand {
        id: usize,
        errand: Errand,
        time: Option<Duration>,
    },
    Confirm(Finalists),
    FindHotFunctions(Sender<Vec<Hot>>),
    End,
}

/// What it takes to turn a recipe into a program, from any thread.
pub(super) struct Builder {
    pub lab: Arc<Lab>,
    pub space: TuningSpace,
    pub menu: Menu,
    /// The files that the search's trials rebuild; empty for all of them.
    pub hot_files: Vec<String>,
    /// The builds of recent leaders, by the steps that made them. The latest used comes first.
    kept: Mutex<VecDeque<(Recipe, Candidate)>>,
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

impl Builder {
    pub fn new(lab: Arc<Lab>, space: TuningSpace, menu: Menu, hot_files: Vec<String>) -> Self {
        Self { lab, space, menu, hot_files, kept: Mutex::default() }
    }

    /// Feeds `work` its chores until it returns, and then ends the builds that are still going.
    pub fn feed<T>(
        &self,
        inbox: Inbox,
        reply: &(dyn Fn(Reply) + Sync),
        work: impl FnOnce(Receiver<Chore>) -> T,
    ) -> T {
        let Inbox { requests, mailbox } = inbox;
        let (chores, queue) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(move || {
                for request in requests.into_iter().map_while(|request| request) {
                    let chores = chores.clone();
                    match request {
                        Request::Start { id, task, time } => {
                            // The search for an order ends itself, since it must save its state.
                            let limit = time
                                .filter(|_| !matches!(task, Task::Errand(Errand::Order { .. })));
                            self.lab.supervisor.set_deadline(limit.map(|it| Instant::now() + it));
                            scope.spawn(move || self.start(id, task, time, &chores, reply));
                        }
                        Request::Screen(screening) => drop(chores.send(Chore::Screen(screening))),
                        Request::Confirm(finalists) => drop(chores.send(Chore::Confirm(finalists))),
                        Request::Begin { .. } | Request::Collect(_) | Request::SetPaused(_) => {
                            unreachable!("these are handled before they get here")
                        }
                    }
                }
                chores.send(Chore::End).is_ok()
            });
            // Declared here so that a panic in `work` closes the inbox too.
            let _closing = mailbox;
            let result = work(queue);
            self.lab.supervisor.cancel();
            result
        })
    }

    /// Does the part of a task that needs no runs.
    fn start(
        &self,
        id: usize,
        task: Task,
        time: Option<Duration>,
        chores: &Sender<Chore>,
        reply: &dyn Fn(Reply),
    ) {
        let chore = match task {
            Task::Trial(recipe, test) => {
                let built = Box::new(self.build(&recipe));
                Chore::Queue(Job { id, recipe, test }, built)
            }
            Task::Errand(Errand::Predict) => {
                return reply(Reply::Found { id, finding: self.predict(chores) });
            }
            Task::Errand(errand) => Chore::Errand { id, errand, time },
        };
        // Only a worker that is ending does not listen.
        let _ = chores.send(chore);
    }

    /// Builds a recipe for a trial, in which only the hot files get the search's options.
    pub fn build(&self, recipe: &Recipe) -> Attempt<Candidate> {
        let steps = recipe.for_the_build();
        let kept = self.kept().iter().find(|(it, _)| *it == steps).map(|(_, build)| build.clone());
        if let Some(build) = kept.as_ref().or(steps.is_baseline().then_some(&self.lab.baseline)) {
            return Ok(self.lab.relaunch(build, recipe.launcher()));
        }
        let confined = self.menu.compiler_of(recipe).map(|it| it.confine(recipe, &self.hot_files));
        self.lab.build(self.space.variant(confined.as_ref().unwrap_or(recipe)))
    }

    /// Saves building a leader again, whether to race it or to start it in another way.
    pub fn keep(&self, recipe: &Recipe, build: &Candidate) {
        let (steps, mut kept) = (recipe.for_the_build(), self.kept());
        kept.retain(|(it, _)| *it != steps);
        kept.push_front((steps, build.clone()));
        kept.truncate(KEPT_BUILDS);
    }

    fn kept(&self) -> MutexGuard<'_, VecDeque<(Recipe, Candidate)>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The recipe on every file, with the guard's restraints on its trial's `build`.
    pub fn variant_in_full(&self, recipe: &Recipe, build: &Candidate) -> Attempt<Variant> {
        let mut variant = self.lab.restrain(self.space.variant(recipe))?;
        variant.delta.hold(&build.variant.delta.held);
        Ok(variant)
    }
}
