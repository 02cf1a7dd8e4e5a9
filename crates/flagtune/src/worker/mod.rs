//! A worker: one machine's part of a study.
//!
//! It builds the baseline, reports what it found, and then serves [`Request`]s. Builds go on in
//! threads of their own; every run is made by the serving thread, so no two overlap. A worker
//! knows nothing of strategies or of the store.

mod arena;
mod asides;
mod collect;
mod conclude;
mod discover;
mod foresee;
mod health;
mod instruction_set;
mod intake;
mod order;
mod polish;
mod protocol;
mod provenance;
mod shorten;
mod survey;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use flagtune_measure::{Instant, Supervisor};

use self::arena::Arena;
pub(crate) use self::discover::discover;
pub(crate) use self::intake::{Inbox, Mailbox};
use self::intake::{Intake, Task};
pub(crate) use self::protocol::{Assignment, Job, Reply, Request, Survey};
pub(crate) use self::provenance::{
    SPACE, agrees, changes, describe_changes, differing_files, digest, files_only,
    has_the_same_files, program_provenance, provenance,
};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::lab::{Attempt, Bench, Contestant, Stop};
use crate::plan::Plan;
use crate::record::{Standing, Verdict};
use crate::space::{Candidate, TuningSpace};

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
        reply(Reply::Ready(Box::new(survey)));
        let (hot_files, plan) = match inbox.receive() {
            Some(Request::Begin { hot_files, plan }) => (hot_files, plan),
            Some(Request::Collect(assignment)) => {
                let examples = collect::collect(&mut bench, &space.branches[0], &assignment)?;
                reply(Reply::Collected(examples));
                return Ok(());
            }
            _ => return Ok(()),
        };
        let (space, hot_files, arena) = (&space, &hot_files[..], Arena::new(&bench));
        let intake = Intake { rig: Arc::clone(bench.rig()), space, hot_files, reply };
        let mut worker =
            Worker { bench, space, hot_files, plan: *plan, arena, built: HashMap::new(), reply };
        intake.feed(inbox, |tasks| worker.serve(tasks))
    };
    if let Err(error) = session() {
        reply(Reply::Failed(error.into()));
    }
}

struct Worker<'a> {
    bench: Bench,
    space: &'a TuningSpace,
    /// The files that trials rebuild; empty for all of them.
    hot_files: &'a [String],
    plan: Plan,
    arena: Arena,
    /// Jobs that wait to be screened, by id.
    built: HashMap<usize, (Job, Contestant)>,
    reply: &'a dyn Fn(Reply),
}

/// A candidate with its build.
#[derive(Clone)]
struct Entry {
    candidate: Candidate,
    contestant: Contestant,
}

impl Worker<'_> {
    fn serve(&mut self, tasks: Receiver<Task>) -> Result<()> {
        tasks.iter().try_for_each(|task| match task {
            Task::Answer(request) => self.answer(request),
            Task::Keep(job, built) => match *built {
                Ok(contestant) => {
                    self.built.insert(job.id, (job, contestant));
                    Ok(())
                }
                Err(stop) => self.report(&job, Err(self.examine(stop))),
            },
            Task::FindHotFunctions(asker) => {
                // Only a worker that is ending does not listen.
                let _ = asker.send(self.hot_functions());
                Ok(())
            }
            Task::End => Err(Error::Interrupted),
        })
    }

    fn answer(&mut self, request: Request) -> Result<()> {
        match request {
            Request::Screen { job, known } => {
                if let Some((job, contestant)) = self.built.remove(&job) {
                    self.arena.known.extend(known.map(|standing| (contestant.key, standing)));
                    let verdict = self.judge(&job, &contestant);
                    self.report(&job, verdict)?;
                }
            }
            Request::Lead(leader) => drop(self.arena.appoint(leader)),
            Request::Shorten { gaps, time } => {
                self.end_after(time);
                let is_complete = self.shorten_leader(&gaps)?;
                self.fail_if_stopped()?;
                (self.reply)(Reply::Shortened { is_complete });
            }
            Request::Order { point, earlier, time, most_tries } => {
                let ended = self.order(point, earlier.map(|it| *it), time, most_tries)?;
                self.fail_if_stopped()?;
                (self.reply)(ended);
            }
            Request::Conclude { ordering, finalists, front, time } => {
                let conclusion =
                    self.conclude(ordering.map(|it| it.candidate()), &finalists, &front, time)?;
                (self.reply)(Reply::Concluded(Box::new(conclusion)));
            }
            Request::Begin { .. }
            | Request::Collect(_)
            | Request::Try(_)
            | Request::Predict
            | Request::SetPaused(_) => {
                unreachable!("handled by the callers")
            }
        }
        Ok(())
    }

    fn report(&mut self, job: &Job, verdict: Attempt<Verdict>) -> Result<()> {
        self.fail_if_stopped()?;
        (self.reply)(match verdict {
            Ok(verdict) => Reply::Judged { job: job.id, verdict },
            Err(Stop::Rejected(rejection, key)) => {
                let standing = Standing::Rejected(rejection);
                self.arena.known.extend(key.map(|key| (key, standing.clone())));
                Reply::Judged { job: job.id, verdict: Verdict::new(key, standing) }
            }
            Err(Stop::Cancelled) => Reply::Dropped { job: job.id },
            Err(Stop::Fatal(error)) => return Err(error),
        });
        Ok(())
    }

    /// What ended because the worker is being stopped says nothing of its flags, and is left for
    /// another worker to do.
    fn fail_if_stopped(&self) -> Result<()> {
        if self.bench.rig().supervisor.is_cancelled() { Err(Error::Interrupted) } else { Ok(()) }
    }

    fn enter(&self, candidate: Candidate) -> Attempt<Entry> {
        let variant = self.space.variant(&candidate);
        // Only replays are cached, so any other build of the leader would be made again.
        let contestant = match self.arena.champion.as_ref().filter(|it| it.variant == variant) {
            Some(champion) => champion.clone(),
            None => self.bench.rig().build(variant)?,
        };
        Ok(Entry { candidate, contestant })
    }

    fn stage(&self, stage: &str) {
        (self.reply)(Reply::Stage(stage.into()));
    }

    fn end_after(&self, time: Option<Duration>) {
        self.bench.rig().supervisor.set_deadline(time.map(|time| Instant::now() + time));
    }
}
