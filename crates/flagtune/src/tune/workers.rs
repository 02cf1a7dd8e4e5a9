//! The workers, as the coordinator sees them: who is there, and what they say.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{self, Duration};

use flagtune_measure::Instant;

use super::member::{Member, RESTARTS};
use super::post::{Event, Post};
use crate::cluster::{Launch, News, Site};
use crate::config::Config;
use crate::error::{Error, Result, refuse};
use crate::observer::{Observer, Progress};
use crate::provenance::{changes, describe_changes, differing_files};
use crate::schedule::Phases;
use crate::units::span;
use crate::worker::{Reply, Request, Survey};

/// How often progress is shown, and silent workers are looked for.
pub(super) const TICK: Duration = Duration::from_secs(1);

/// How long workers get to clean up at the end.
const GRACE: Duration = Duration::from_secs(10);

/// What the coordinator must act on.
pub(super) enum Happening {
    Reply(usize, Reply),
    /// A worker that was started again is ready to be told to begin.
    Joined(usize),
    /// Whatever it had been asked will not be answered.
    Lost(usize),
}

/// Dropping it ends the workers, and waits for them to clean up.
pub(super) struct Workers<'a> {
    /// A worker that is started again is a new member, so late news of the old one is harmless.
    members: Vec<Member>,
    /// What every worker must have in common, once the first have reported.
    provenance: BTreeMap<String, String>,
    last_roll_call: Instant,
    post: Post,
    config: &'a Config,
    observer: &'a dyn Observer,
    /// Dropped after the members, which run on it.
    site: Option<Site>,
}

impl<'a> Workers<'a> {
    /// Starts the workers, which may mean waiting in a queue.
    pub fn start(
        config: &'a Config,
        study: &Path,
        mut post: Post,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let site = Site::reach(config, study, &mut |said| {
            said.into_iter().for_each(|line| observer.note(line));
            observer.progress(&Progress::at("waiting for Slurm to give the nodes"));
            post.next(TICK / 20).map_or(Ok(()), |_| Err(Error::Interrupted))
        })?;
        let launches = site.as_ref().map(|site| site.launches.clone());
        let (members, provenance, last_roll_call) = (Vec::new(), BTreeMap::new(), Instant::now());
        let mut workers =
            Self { members, provenance, last_roll_call, post, config, observer, site };
        match launches {
            Some(launches) => {
                launches.into_iter().try_for_each(|launch| workers.launch(launch, RESTARTS))?
            }
            None => workers.members.push(Member::local(config, study, workers.postman())?),
        }
        Ok(workers)
    }

    /// `None` for a study on this machine alone.
    pub fn site(&self) -> Option<&Site> {
        self.site.as_ref()
    }

    /// The workers that can be asked for something.
    pub fn ready(&self) -> impl Iterator<Item = usize> {
        (0..self.members.len()).filter(|&worker| self.members[worker].is_ready)
    }

    pub fn name(&self, worker: usize) -> &str {
        &self.members[worker].name
    }

    pub fn tell(&self, worker: usize, request: Request) {
        self.members[worker].send(request);
    }

    /// Waits for the workers' baselines, but not long after the first. The largest group that
    /// agrees on the program, the compilers and the CPU goes on, and the others are refused.
    pub fn assemble(&mut self, started: Instant, phases: &mut Phases) -> Result<Box<Survey>> {
        let budget = self.config.options.budget.map(|span| span.0);
        let mut groups: Vec<(Box<Survey>, Vec<usize>)> = Vec::new();
        let (mut stage, mut first_ready) = ("starting".to_string(), None::<Duration>);
        while self.members.iter().any(Member::is_starting) {
            let left = budget.map(|budget| budget.saturating_sub(started.elapsed()));
            if let Some(first) = first_ready
                && started.elapsed()
                    > (3 * first + self.config.cluster.patience())
                        .min(budget.map_or(Duration::MAX, |it| it / 4))
                && self.ready().next().is_some()
            {
                let late = self
                    .members
                    .iter()
                    .filter(|member| member.is_starting())
                    .map(|member| member.name.as_str());
                self.observer.note(&format!(
                    "Not waiting for {}, which may join later.",
                    late.take(8).collect::<Vec<_>>().join(", ")
                ));
                break;
            }
            if let Some(budget) = budget.filter(|&budget| started.elapsed() >= budget) {
                refuse!(
                    "a budget of {} is too small: it ended while {stage}; raise --budget",
                    span(budget)
                );
            }
            let happening = self.next(left.map_or(TICK, |left| left.min(TICK)))?;
            phases.charge(&stage, started.elapsed().as_secs_f64());
            match happening {
                Some(Happening::Reply(worker, Reply::Ready(survey))) => {
                    let stale = differing_files(&survey.provenance, &self.config.root);
                    if self.site.is_some() && !stale.is_empty() {
                        self.refuse(worker, "it does not see the same", stale)?;
                        continue;
                    }
                    self.members[worker].is_ready = true;
                    first_ready.get_or_insert(started.elapsed());
                    match groups.iter_mut().find(|(first, _)| {
                        changes(&first.provenance, &survey.provenance).is_empty()
                    }) {
                        Some((_, workers)) => workers.push(worker),
                        None => groups.push((survey, vec![worker])),
                    }
                }
                Some(Happening::Reply(0, Reply::Note(text))) => self.observer.note(&text),
                Some(Happening::Reply(_, Reply::Activity(next))) => stage = next,
                _ => {}
            }
            self.observer.progress(&Progress::at(&stage));
        }

        groups
            .iter_mut()
            .for_each(|(_, workers)| workers.retain(|&worker| self.members[worker].is_ready));
        groups.sort_by_key(|(_, workers)| {
            (usize::MAX - workers.len(), workers.iter().min().copied())
        });
        let (chosen, _) = groups.remove(0);
        self.provenance = chosen.provenance.clone();
        for (survey, workers) in groups {
            workers.into_iter().try_for_each(|worker| self.admit(worker, &survey).map(drop))?;
        }
        Ok(chosen)
    }

    /// The next happening, or `None` after `patience` without one.
    pub fn receive(&mut self, patience: Duration) -> Result<Option<Happening>> {
        Ok(match self.next(patience)? {
            Some(Happening::Reply(worker, Reply::Ready(survey))) => {
                self.admit(worker, &survey)?.then_some(Happening::Joined(worker))
            }
            // What a worker says while it starts, the first ones have said already.
            Some(Happening::Reply(worker, _)) if !self.members[worker].is_ready => None,
            other => other,
        })
    }

    fn next(&mut self, patience: Duration) -> Result<Option<Happening>> {
        if self.last_roll_call.elapsed() >= TICK {
            let limit = self.config.cluster.patience();
            if let Some(worker) = self.members.iter().position(|member| member.silence() > limit) {
                return self.lose(worker, &format!("it was silent for {}", span(limit))).map(Some);
            }
            self.last_roll_call = Instant::now();
        }
        match self.post.next(patience) {
            Some(Event::Interrupt) => Err(Error::Interrupted),
            Some(Event::News(worker, _)) if self.members[worker].is_gone() => Ok(None),
            Some(Event::News(worker, News::Ended(why))) => self.lose(worker, &why).map(Some),
            Some(Event::News(worker, News::Reply(Reply::Failed(failure)))) => {
                match failure.into() {
                    // It was signalled, as when its node is drained.
                    Error::Interrupted => self.lose(worker, "it was told to stop").map(Some),
                    error => self.dismiss(worker, error).map(|()| Some(Happening::Lost(worker))),
                }
            }
            Some(Event::News(worker, News::Reply(reply))) => {
                Ok(Some(Happening::Reply(worker, reply)))
            }
            None => Ok(None),
        }
    }

    fn admit(&mut self, worker: usize, survey: &Survey) -> Result<bool> {
        let differences = changes(&self.provenance, &survey.provenance);
        self.members[worker].is_ready = differences.is_empty();
        if !differences.is_empty() {
            self.refuse(worker, "it differs from the other workers in", differences)?;
        }
        Ok(self.members[worker].is_ready)
    }

    fn refuse(&mut self, worker: usize, fault: &str, differences: Vec<String>) -> Result<()> {
        self.dismiss(worker, Error::Usage(format!("{fault}: {}", describe_changes(differences))))
    }

    /// A worker ended for no reason of its own. If it had been working, its machine gets another try.
    fn lose(&mut self, worker: usize, why: &str) -> Result<Happening> {
        if let Some((launch, restarts)) = self.members[worker].restart() {
            self.launch(launch, restarts)?;
        }
        self.dismiss(worker, Error::Failed(format!("it was lost ({why})")))?;
        Ok(Happening::Lost(worker))
    }

    /// Goes on without a worker, unless it is the last: then its fault is the study's.
    fn dismiss(&mut self, worker: usize, error: Error) -> Result<()> {
        self.members[worker].dismiss();
        let name = self.name(worker);
        if !self.members.iter().all(Member::is_gone) {
            self.observer.note(&format!("Going on without the worker on {name}: {error}"));
            return Ok(());
        }
        let last =
            |why| format!("no worker is left, and finished trials are kept. On {name}: {why}");
        Err(match error {
            error if self.site.is_none() => error,
            Error::Usage(why) => Error::Usage(last(why)),
            error => Error::Failed(last(error.to_string())),
        })
    }

    fn launch(&mut self, launch: Launch, restarts: usize) -> Result<()> {
        self.members.push(Member::remote(launch, restarts, self.config, self.postman())?);
        Ok(())
    }

    /// Delivers the news of the next member.
    fn postman(&self) -> impl Fn(News) + Send + Sync + use<> {
        let (worker, sender) = (self.members.len(), self.post.sender());
        // Only a coordinator that has ended does not listen.
        move |news| drop(sender.send(Event::News(worker, news)))
    }
}

impl Drop for Workers<'_> {
    fn drop(&mut self) {
        let deadline = time::Instant::now() + GRACE;
        let working: Vec<bool> = self.members.iter().map(|member| !member.is_gone()).collect();
        self.members.iter_mut().for_each(Member::dismiss);
        for (member, was_working) in self.members.drain(..).zip(working) {
            member.await_end(if was_working { deadline } else { time::Instant::now() });
        }
    }
}
