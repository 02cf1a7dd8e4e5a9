//! Keeping every core compiling the orders that the climb proposes.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use flagtune_measure::Instant;
use flagtune_pipeline::{Aim, Proposal, Step};
use flagtune_toolchain::{BuildError, Compiled, Orderable};

use super::judge::{OrderJudge, Units};
use crate::lab::{Attempt, Lab, Stop};
use crate::space::unordered;

/// At most this share of the time is kept for dropping edits that do not matter.
const SHORTENING: f64 = 0.1;

/// The state is checked and kept at most this often, and in at most this share of the time.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const SAVING: f64 = 0.03;

/// When the search ends.
pub(super) struct Allowance {
    end: Option<Instant>,
    /// The most seconds to keep for shortening.
    shortening: f64,
    /// Shortening goes on after these.
    most_tries: Option<usize>,
}

impl Allowance {
    pub fn new(end: Option<Instant>, most_tries: Option<usize>) -> Self {
        let allowance = Self { end, shortening: 0.0, most_tries };
        Self { shortening: SHORTENING * allowance.seconds_left(), ..allowance }
    }

    fn seconds_left(&self) -> f64 {
        let left = |end: Instant| end.saturating_duration_since(Instant::now()).as_secs_f64();
        self.end.map_or(f64::MAX, left)
    }
}

/// What a thread brings back.
enum Done<'a> {
    Opened(String, Result<Box<Orderable<'a>>, BuildError>),
    Compiled(Box<Proposal>, Result<Compiled, BuildError>, Duration),
}

pub(super) struct Search<'a, 'w> {
    lab: &'a Lab,
    judge: OrderJudge<'a, 'w>,
    files: Vec<String>,
    allowance: Allowance,
    units: Units<'a>,
    /// The files that keep Clang's own order, and why.
    refused: BTreeMap<String, String>,
    next_save: Instant,
}

impl<'a, 'w> Search<'a, 'w> {
    pub fn new(
        lab: &'a Lab,
        judge: OrderJudge<'a, 'w>,
        files: Vec<String>,
        allowance: Allowance,
    ) -> Self {
        let (units, refused) = Default::default();
        Self { lab, judge, files, allowance, units, refused, next_save: Instant::now() }
    }

    /// Gives what the user should know.
    pub fn run(mut self) -> Attempt<Vec<String>> {
        self.keep_busy()?;
        self.judge.save(&self.units)?;

        let note = self.refused.first_key_value().map(|(file, why)| match self.refused.len() {
            _ if self.units.is_empty() => unordered(&format!("for {file}, {why}")),
            1 => format!("{file} keeps Clang's own order of passes: {why}."),
            all => format!("{all} files keep Clang's own order of passes. For {file}, {why}."),
        });
        Ok(note.into_iter().collect())
    }

    fn keep_busy(&mut self) -> Attempt<()> {
        let (lab, variant) = (self.lab, self.judge.variant());
        let (sender, finished) = mpsc::channel();
        thread::scope(|scope| {
            let mut out = 0;
            loop {
                while out < lab.config.jobs
                    && let Some(step) = self.next_step(out)
                {
                    let (sender, variant) = (sender.clone(), &variant);
                    match step {
                        Step::Open(file) => scope.spawn(move || {
                            let unit = lab.orderable(variant, &file).map(Box::new);
                            drop(sender.send(Done::Opened(file, unit)));
                        }),
                        Step::Try(proposal) => {
                            let unit = Arc::clone(&self.units[&proposal.file]);
                            scope.spawn(move || {
                                let started = Instant::now();
                                let compiled = unit.compile(&proposal.edits);
                                let done =
                                    Done::Compiled(proposal.into(), compiled, started.elapsed());
                                drop(sender.send(done));
                            })
                        }
                    };
                    out += 1;
                }
                if out == 0 {
                    return Ok(());
                }
                out -= 1;
                self.take(finished.recv().expect("this thread holds a sender"))?;
            }
        })
    }

    fn next_step(&mut self, out: usize) -> Option<Step> {
        let (climb, allowance) = (&mut self.judge.climb, &self.allowance);
        let left = allowance.seconds_left();
        if left == 0.0 {
            return None;
        }
        let shortening = climb.seconds_to_shorten() / self.lab.config.jobs as f64;
        let has_tries = allowance.most_tries.is_none_or(|most| climb.memory().tries() + out < most);
        let is_searching = has_tries && left > shortening.min(allowance.shortening);
        match is_searching.then(|| climb.ask()) {
            Some(None) if out > 0 => None,
            asked => asked.flatten().or_else(|| climb.ask_to_shorten()),
        }
    }

    fn take(&mut self, done: Done<'a>) -> Attempt<()> {
        match done {
            Done::Opened(file, Ok(unit)) => {
                let rank = self.files.iter().take_while(|other| **other != file).count();
                let weight = match self.judge.aim {
                    Aim::Size => unit.plain().text as f64,
                    Aim::Speed => 1.0 / (1 + rank) as f64,
                };
                self.judge.climb.open(&file, unit.start().clone(), weight);
                self.units.insert(file, unit.into());
            }
            Done::Opened(file, Err(error)) => {
                self.judge.climb.close(&file);
                self.refused.insert(file, failure(error)?);
            }
            Done::Compiled(proposal, compiled, took) => {
                let compiled = match compiled {
                    Ok(compiled) => Some(compiled),
                    Err(error) => failure(error).map(|_| None)?,
                };
                self.judge.judge(&self.units, *proposal, compiled, took)?;
                self.save_now_and_then()?;
            }
        }
        Ok(())
    }

    fn save_now_and_then(&mut self) -> Attempt<()> {
        let started = Instant::now();
        if started >= self.next_save {
            self.judge.save(&self.units)?;
            self.next_save = Instant::now() + SAVE_EVERY.max(started.elapsed().div_f64(SAVING));
        }
        Ok(())
    }
}

/// The first line of an error that is the file's or the order's own; any other stops the search.
fn failure(error: BuildError) -> Attempt<String> {
    match Stop::from(error) {
        Stop::Rejected(why, _) => Ok(why.detail.lines().next().unwrap_or_default().into()),
        stop => Err(stop),
    }
}
