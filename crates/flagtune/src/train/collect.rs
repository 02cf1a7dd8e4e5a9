//! Handing programs to workers, and keeping the rows that come back.
//!
//! Each program gets a worker of its own on whichever machine is free, so all of its speedups are
//! measured on one machine.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use flagtune_predict::{Record, Tree};
use flagtune_toolchain::Family;

use crate::cluster::{Launch, News, Site};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::observer::{Observer, Progress};
use crate::provenance::files_only;
use crate::tune::Member;
use crate::units::span;
use crate::worker::{Assignment, Reply, Request, Survey};

/// How often silent workers are looked for.
const TICK: Duration = Duration::from_secs(1);

/// How long a worker gets to clean up.
const GRACE: Duration = Duration::from_secs(10);

/// A program that was on this many lost workers may be what kills them, and is left out.
const MOST_LOSSES: usize = 3;

/// A program to measure.
pub(super) struct Task {
    pub name: String,
    pub config: Config,
    /// Its rows from before some of the tree's actions were added.
    pub earlier: Option<Record>,
    pub losses: usize,
}

pub(super) struct Collection<'a> {
    pub family: Family,
    pub assignment: &'a Assignment,
    /// Where a worker on this machine keeps its files.
    pub home: &'a Path,
    pub observer: &'a dyn Observer,
}

/// A worker at its task.
struct Shift {
    task: Task,
    /// `None` for this machine.
    machine: Option<Launch>,
    member: Member,
    /// What the worker found, and the states that it was given.
    survey: Option<(Box<Survey>, Tree)>,
}

enum Ending {
    Collected(Box<Record>),
    /// The program cannot be measured.
    Unfit(String),
    /// The machine is gone.
    Lost(String),
}

impl Collection<'_> {
    /// Calls `keep` with each program's record as soon as there is one.
    pub fn run(&self, tasks: Vec<Task>, mut keep: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let Some(first) = tasks.first() else { return Ok(()) };
        let patience = first.config.cluster.patience();
        let site = Site::reach(&first.config, self.home, &mut |said| {
            said.into_iter().for_each(|line| self.observer.note(line));
            self.observer.progress(&Progress::at("waiting for Slurm to give the nodes"));
            std::thread::sleep(TICK / 20);
            Ok(())
        })?;
        let mut free: Vec<Option<Launch>> = match &site {
            Some(site) => site.launches.iter().cloned().map(Some).collect(),
            None => vec![None],
        };
        let (total, mut tasks) = (tasks.len(), VecDeque::from(tasks));
        let (sender, news) = mpsc::channel();
        let (mut shifts, mut ids) = (HashMap::<usize, Shift>::new(), 0..);
        loop {
            while !free.is_empty()
                && let Some((task, id)) = tasks.pop_front().zip(ids.next())
            {
                let stage = format!("at {}, program {} of {total}", task.name, total - tasks.len());
                self.observer.progress(&Progress::at(&stage));
                shifts.insert(id, self.start(task, free.remove(0), id, sender.clone())?);
            }
            if shifts.is_empty() {
                break;
            }
            let heard = news.recv_timeout(TICK).ok();
            let ended =
                heard.and_then(|(id, news)| Some((id, self.hear(shifts.get_mut(&id)?, news)?)));
            let silent = || {
                let (id, _) = shifts.iter().find(|(_, shift)| shift.member.silence() > patience)?;
                Some((*id, Ending::Lost(format!("it was silent for {}", span(patience)))))
            };
            let Some((id, ending)) = ended.or_else(silent) else { continue };

            let Shift { task, machine, mut member, .. } =
                shifts.remove(&id).expect("it is at work");
            let (place, is_lost) = (member.name.clone(), matches!(ending, Ending::Lost(_)));
            member.dismiss();
            member.await_end(Instant::now() + if is_lost { Duration::ZERO } else { GRACE });
            free.extend((!is_lost).then_some(machine));
            match ending {
                Ending::Collected(record) if self.assignment.is_timed => {
                    if record.examples.is_empty() {
                        self.observer.note(&format!(
                            "{} teaches nothing: none of its own functions runs long enough to \
                             be timed. Give it more work.",
                            task.name
                        ));
                    }
                    keep(*record)?
                }
                Ending::Collected(_) => {}
                Ending::Unfit(why) => {
                    self.observer.note(&format!("Leaving out {}: {why}", task.name))
                }
                Ending::Lost(why) => {
                    self.observer
                        .note(&format!("Lost {} with the worker on {place}: {why}", task.name));
                    tasks.extend(
                        (task.losses + 1 < MOST_LOSSES)
                            .then(|| Task { losses: task.losses + 1, ..task }),
                    );
                }
            }
        }
        match tasks.is_empty() {
            true => Ok(()),
            false => Err(Error::Failed("no worker is left; the same command carries on".into())),
        }
    }

    fn start(
        &self,
        task: Task,
        machine: Option<Launch>,
        id: usize,
        sender: Sender<(usize, News)>,
    ) -> Result<Shift> {
        // Only a collection that has ended does not listen.
        let deliver = move |news| drop(sender.send((id, news)));
        let member = match machine.clone() {
            Some(launch) => Member::remote(launch, 0, &task.config, deliver)?,
            None => Member::local(&task.config, self.home, deliver)?,
        };
        Ok(Shift { task, machine, member, survey: None })
    }

    fn hear(&self, shift: &mut Shift, news: News) -> Option<Ending> {
        match news {
            News::Ended(why) => Some(Ending::Lost(why)),
            News::Reply(Reply::Failed(failure)) => Some(match failure.into() {
                Error::Interrupted => Ending::Lost("it was told to stop".into()),
                error => Ending::Unfit(error.to_string()),
            }),
            News::Reply(Reply::Ready(survey)) => {
                if survey.setup.compiler.as_ref().is_none_or(|it| it.family != self.family) {
                    return Some(Ending::Unfit(format!("it is not built by {}", self.family)));
                }
                let (earlier, mut assignment) = (&mut shift.task.earlier, self.assignment.clone());
                earlier.take_if(|record| record.cpu != survey.setup.cpu);
                if let Some(Record { examples, .. }) = earlier.as_ref() {
                    assignment.functions =
                        Some(examples.iter().map(|it| it.function.clone()).collect());
                }
                let rest = earlier.as_ref().and_then(|record| record.lacks_of(&assignment.tree));
                assignment.tree = rest.unwrap_or(assignment.tree);
                shift.survey = Some((survey, assignment.tree.clone()));
                shift.member.send(Request::Collect(Box::new(assignment)));
                None
            }
            News::Reply(Reply::Collected(examples)) => {
                let (survey, tree) = shift.survey.take()?;
                let Survey { setup, provenance, .. } = *survey;
                let record = Record {
                    program: shift.task.name.clone(),
                    family: self.family,
                    compiler: format!("{} {}", self.family, setup.compiler?.version),
                    cpu: setup.cpu,
                    provenance: files_only(provenance),
                    tree,
                    examples,
                };
                let whole = |it: &Record| it.completed_by(&record, &self.assignment.tree);
                let completed = shift.task.earlier.as_ref().and_then(whole);
                Some(Ending::Collected(Box::new(completed.unwrap_or(record))))
            }
            News::Reply(_) => None,
        }
    }
}
