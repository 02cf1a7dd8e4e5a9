//! A worker: one machine's part of a study.
//!
//! It builds the baseline, reports what it found, and then measures the recipes that it is given. It
//! proposes none, and keeps no leader. Builds go on in threads of their own; every timed run is made by
//! the serving thread, so only the two of a duet overlap.

mod asides;
mod collect;
mod confirm;
mod errands;
mod extras;
mod health;
mod intake;
mod judge;
mod lowering;
mod menu;
mod order;
mod protocol;
mod survey;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use flagtune_measure::Supervisor;

use self::confirm::Finish;
use self::intake::{Builder, Chore, Job};
pub(crate) use self::intake::{Inbox, Mailbox};
use self::judge::Knowledge;
pub(crate) use self::protocol::{Assignment, Finalists, Reply, Request, Survey};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::evaluate::Screening;
use crate::lab::{Attempt, Bench, Candidate, Stop};
use crate::plan::Plan;
use crate::record::{Measurement, Standing};

/// Serves `inbox` until it closes. Private files go in `home`, and are removed at the end.
pub(crate) fn serve(
    config: Config,
    supervisor: &Supervisor,
    home: &Path,
    inbox: Inbox,
    reply: &(dyn Fn(Reply) + Sync),
) {
    let session = || {
        let (mut bench, space, survey) = survey::survey(config, supervisor, home, reply)?;
        let menu = survey.menu.clone();
        reply(Reply::Ready(Box::new(survey)));
        let (hot_files, plan) = match inbox.receive() {
            Some(Request::Begin { hot_files, plan }) => (hot_files, *plan),
            Some(Request::Collect(assignment)) => {
                let examples = collect::collect(&mut bench, &space.branches[0], &assignment)?;
                reply(Reply::Collected(examples));
                return Ok(());
            }
            _ => return Ok(()),
        };
        let builder = &Builder::new(Arc::clone(bench.lab()), space, menu, hot_files);
        let (knowledge, finish, waiting) =
            (Knowledge::new(&bench), Finish::default(), VecDeque::new());
        let mut worker = Worker { bench, builder, plan, knowledge, finish, waiting, reply };
        builder.feed(inbox, reply, |chores| worker.serve(chores))
    };
    if let Err(error) = session() {
        reply(Reply::Failed(error.into()));
    }
}

struct Worker<'a> {
    bench: Bench,
    builder: &'a Builder,
    plan: Plan,
    knowledge: Knowledge,
    finish: Finish,
    /// Trials that have been built. The coordinator has been asked what the first is to run against.
    waiting: VecDeque<(Job, Candidate)>,
    reply: &'a dyn Fn(Reply),
}

impl Worker<'_> {
    fn serve(&mut self, chores: Receiver<Chore>) -> Result<()> {
        chores.iter().try_for_each(|chore| match chore {
            Chore::Queue(job, built) => match *built {
                Ok(candidate) => {
                    self.waiting.push_back((job, candidate));
                    if self.waiting.len() == 1 {
                        self.ask_for_rival();
                    }
                    Ok(())
                }
                Err(stop) => self.report(job.id, Err(self.examine(stop))),
            },
            Chore::Screen(screening) => self.screen_next(screening),
            Chore::Errand { id, errand, time } => {
                let found = self.run_errand(errand, time);
                self.report(id, found.map(|finding| Reply::Found { id, finding }))
            }
            Chore::Confirm(finalists) => self.confirm(&finalists).map(self.reply),
            Chore::FindHotFunctions(asker) => {
                // Only a worker that is ending does not listen.
                let _ = asker.send(self.hot_functions());
                Ok(())
            }
            Chore::End => Err(Error::Interrupted),
        })
    }

    /// It asks only once the trial before has been reported, since that may have changed the leader.
    fn ask_for_rival(&self) {
        if let Some((job, candidate)) = self.waiting.front() {
            (self.reply)(Reply::Built { id: job.id, key: candidate.key });
        }
    }

    fn screen_next(&mut self, screening: Screening) -> Result<()> {
        let Some((job, candidate)) = self.waiting.pop_front() else { return Ok(()) };
        match self.judge(&job, &candidate, screening).transpose() {
            Some(measured) => {
                self.report(job.id, measured.map(|it| self.measured(job.id, it)))?;
            }
            // Its rival has failed, so it needs another.
            None => self.waiting.push_front((job, candidate)),
        }
        self.ask_for_rival();
        Ok(())
    }

    fn measured(&self, id: usize, measurement: Measurement) -> Reply {
        Reply::Measured { id, measurement, noise: self.bench.paired_deviation() }
    }

    fn report(&mut self, id: usize, outcome: Attempt<Reply>) -> Result<()> {
        self.fail_if_stopped()?;
        (self.reply)(match outcome {
            Ok(reply) => reply,
            Err(Stop::Rejected(rejection, key)) => {
                self.note_failure(key, rejection.clone());
                self.measured(id, Measurement::new(key, Standing::Rejected(rejection)))
            }
            Err(Stop::Cancelled) => Reply::Dropped { id },
            Err(Stop::Fatal(error)) => return Err(error),
        });
        Ok(())
    }

    /// What ended because the worker is being stopped says nothing of its recipe, and is left for
    /// another worker to do.
    fn fail_if_stopped(&self) -> Result<()> {
        if self.bench.lab().supervisor.is_cancelled() { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn announce(&self, activity: &str) {
        (self.reply)(Reply::Activity(activity.into()));
    }
}
