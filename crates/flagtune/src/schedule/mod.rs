//! Sharing the budget among the stages.
//!
//! The big moves come first. After them, each free worker gets the proposal that is expected to gain
//! the most for each second. When only the time that the stages have asked to keep is left, the leaders
//! are tidied: shortened, lowered, and given the steps that come last.

mod jobs;
mod phases;
#[cfg(test)]
mod simulated;
#[cfg(test)]
mod tests;
mod turn;

use std::time::Duration;

use self::jobs::{Job, Jobs};
pub(crate) use self::phases::Phases;
use self::turn::Turn;
use crate::error::Result;
use crate::evaluate::{Evaluator, Event, Screening, Task, Test};
use crate::history::History;
use crate::observer::{Observer, Progress};
use crate::recipe::Recipe;
use crate::record::{Conclusion, Effort, Track, Trial};
use crate::rejection::Cause;
use crate::stages::{self, Brief, Proposal, ProposedTrial, Stage};

/// Time left after tidying goes back to the search if half of it fits this many trials.
const WORTH_GOING_ON: f64 = 3.0;

/// How long a burst of results may put off writing them, in seconds.
const LONGEST_UNWRITTEN: f64 = 0.1;

/// How often progress is shown while nothing happens.
const TICK: Duration = Duration::from_secs(1);

/// Which proposals may have a turn.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Those that may gain. The seconds to leave are these, or else what the stages ask to keep.
    Search(Option<f64>),
    /// Those that come last, and any big move for which they turn out to leave the time.
    Tidy,
    /// Only those that come last.
    Finish,
}

pub(crate) struct Schedule<'a> {
    pub history: History<'a>,
    pub phases: Phases,
    brief: &'a Brief,
    /// When the finish must have ended, in seconds into the campaign; infinite with no budget.
    end: f64,
    stages: Vec<Box<dyn Stage + 'a>>,
    observer: &'a dyn Observer,
    jobs: Jobs,
    activity: &'static str,
    /// When the first trial began, and when trials were last written.
    first_trial: Option<f64>,
    last_commit: f64,
    /// For the progress line: the orders of passes tried, and what the best adds to the score.
    ordered: (usize, f64),
    has_shown_mismatch: bool,
    has_dropped_a_trial: bool,
}

impl<'a> Schedule<'a> {
    /// `earlier` holds the answers from before the program changed.
    pub fn new(
        brief: &'a Brief,
        history: History<'a>,
        earlier: Vec<Recipe>,
        end: f64,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let mut stages = stages::all(brief, earlier);
        history.replay(|trial, leads| stages.iter_mut().for_each(|it| it.observe(trial, leads)))?;
        Ok(Self {
            history,
            phases: Phases::default(),
            brief,
            end,
            stages,
            observer,
            jobs: Jobs::default(),
            activity: "",
            first_trial: None,
            last_commit: 0.0,
            ordered: (0, 0.0),
            has_shown_mismatch: false,
            has_dropped_a_trial: false,
        })
    }

    /// Improves the leaders until only the time to confirm them is left, or nothing is left to try.
    pub fn run(&mut self, evaluator: &mut dyn Evaluator) -> Result<()> {
        let mut reserve = None;
        loop {
            let has_searched = self.work(Phase::Search(reserve), evaluator)?;
            self.work(Phase::Tidy, evaluator)?;
            // Half of what is left stays, in case the search finds a new leader to tidy.
            let spare = (self.seconds_left(evaluator)
                - self.brief.against_noise(self.history.leaders()))
                / 2.0;
            let is_over = reserve.is_some() && !has_searched;
            if is_over || spare < WORTH_GOING_ON * self.brief.plan.costs.trial() {
                return Ok(());
            }
            reserve = Some(if spare.is_finite() { spare } else { 0.0 });
        }
    }

    /// Takes the last steps alone, for leaders that have been appointed.
    pub fn tidy(&mut self, evaluator: &mut dyn Evaluator) -> Result<()> {
        self.work(Phase::Finish, evaluator).map(drop)
    }

    /// Adds the stages' accounts of their work.
    pub fn account(&self, effort: &mut Effort) {
        self.stages.iter().for_each(|stage| stage.account(effort));
    }

    /// Adds what the stages have to tell the user.
    pub fn conclude(&self, conclusion: &mut Conclusion) {
        self.stages.iter().for_each(|stage| stage.conclude(&self.history, conclusion));
    }

    /// When the first trial began, in seconds into the campaign.
    pub fn first_trial(&self) -> Option<f64> {
        self.first_trial
    }

    /// Whether time has run out for any trial.
    pub fn has_dropped_a_trial(&self) -> bool {
        self.has_dropped_a_trial
    }

    /// The seconds until the leaders must be confirmed.
    fn seconds_left(&self, evaluator: &dyn Evaluator) -> f64 {
        self.end - evaluator.spent() - self.brief.finish(self.history.leaders())
    }

    /// Keeps the workers busy until no stage has a proposal for this phase. Says whether any had.
    fn work(&mut self, phase: Phase, evaluator: &mut dyn Evaluator) -> Result<bool> {
        let before = self.jobs.started;
        loop {
            let mut is_idle = false;
            while !is_idle && evaluator.has_room() {
                is_idle = !self.start_next(phase, evaluator)?;
            }
            if is_idle && self.jobs.estimates().len() == 0 {
                return Ok(self.jobs.started > before);
            }
            if let Some(event) = self.await_event(evaluator)? {
                self.handle(event, evaluator)?;
            }
        }
    }

    /// Starts the proposal whose turn it is, and says whether there was one.
    fn start_next(&mut self, phase: Phase, evaluator: &mut dyn Evaluator) -> Result<bool> {
        loop {
            let Some(Turn { stage, estimate, seconds }) = self.next_turn(phase, evaluator) else {
                return Ok(false);
            };
            let now = self.jobs.situation(&self.history, stage, seconds, evaluator.workers());
            // A stage that has nothing after all knows so from now on.
            let Some(proposal) = self.stages[stage].propose(&now)? else { continue };
            let (task, trial, time) = match proposal {
                Proposal::Trial(proposed) => {
                    self.first_trial.get_or_insert(evaluator.spent());
                    self.history.note_started(proposed.track, &proposed.recipe);
                    let parent = self.history.leader(proposed.track).recipe.clone();
                    (
                        Task::Trial(proposed.recipe.clone(), proposed.test),
                        Some((proposed, parent)),
                        None,
                    )
                }
                Proposal::Errand(errand, time) => (Task::Errand(errand), None, time),
            };
            self.activity = self.stages[stage].activity();
            let began = self.jobs.share(evaluator.spent(), evaluator.workers());
            let id = self.jobs.add(Job { stage, estimate, trial, began });
            let time = time.unwrap_or_else(|| self.time_limit(evaluator));
            evaluator.start(id, task, Duration::try_from_secs_f64(time.max(0.0)).ok());
            return Ok(true);
        }
    }

    /// The seconds after which a task is dropped.
    fn time_limit(&self, evaluator: &dyn Evaluator) -> f64 {
        let plan = &self.brief.plan;
        if self.jobs.estimates().any(|it| it.is_required()) {
            // A worker's tasks share one deadline.
            f64::INFINITY
        } else if self.history.is_blank() {
            // The first trial often holds most of the gain, so it may have the finish's time.
            self.end - evaluator.spent() - plan.costs.rounds(1, plan.confirm_rounds)
        } else {
            self.seconds_left(evaluator)
        }
    }

    /// Trials are written whenever nothing else waits, so that a burst of them shares one sync.
    fn await_event(&mut self, evaluator: &mut dyn Evaluator) -> Result<Option<Event>> {
        let left = self.end - evaluator.spent();
        self.observer.progress(&Progress {
            stage: self.activity,
            trials: self.history.searched() + self.ordered.0,
            most_trials: self.brief.most_trials,
            speedup: self.history.leader(Track::Whole).score.speedup() / self.ordered.1.exp(),
            time_left: Duration::try_from_secs_f64(left.max(0.0)).ok(),
        });
        if evaluator.spent() - self.last_commit < LONGEST_UNWRITTEN
            && let Some(event) = evaluator.next(Duration::ZERO)?
        {
            return Ok(Some(event));
        }
        self.history.commit()?;
        self.last_commit = evaluator.spent();
        evaluator.next(TICK)
    }

    fn handle(&mut self, event: Event, evaluator: &mut dyn Evaluator) -> Result<()> {
        let share = self.jobs.share(evaluator.spent(), evaluator.workers());
        match event {
            Event::Built { id, key } => {
                let Some(Job { trial: Some((proposed, parent)), began, .. }) = self.jobs.get(id)
                else {
                    return Ok(());
                };
                // Code that is known may well have come from the cache.
                if self.history.known(key).is_none() {
                    self.brief.learn_cost(&proposed.recipe, parent, share - *began);
                }
                let leaders = self.history.leaders();
                let rival = match proposed.test {
                    Test::Shorter { .. } => leaders.peak(proposed.track).clone(),
                    _ => leaders.of(proposed.track).clone(),
                };
                if matches!(proposed.test, Test::Challenge(_)) {
                    *parent = rival.recipe.clone();
                }
                evaluator.screen(id, Screening { rival, known: self.history.known(key).cloned() });
            }
            Event::Measured { id, worker, measurement, noise } => {
                self.brief.noise.set(noise);
                let Some((proposed, parent)) = self.finish(id, evaluator) else { return Ok(()) };
                let ProposedTrial { purpose, track, technique, recipe, .. } = proposed;
                let ended = evaluator.spent();
                self.record(Trial {
                    purpose,
                    track,
                    technique,
                    worker,
                    ended,
                    recipe,
                    parent,
                    measurement,
                })?;
            }
            Event::Found { id, finding } => {
                self.finish(id, evaluator);
                self.ordered.1 = 0.0;
                self.stages.iter_mut().for_each(|stage| stage.hear(&finding));
            }
            Event::Dropped { id } => {
                self.has_dropped_a_trial |= self.finish(id, evaluator).is_some()
            }
            Event::LeaderFailed { recipe, rejection } => {
                self.observer.note(&format!("On a later run the best so far {rejection}"));
                self.history.reject(&recipe, &rejection)?;
            }
            Event::Reordered(ordering) => {
                self.ordered = (ordering.memory.tries(), ordering.difference);
                self.history.keep_ordering(&ordering, evaluator.spent())?;
            }
        }
        Ok(())
    }

    /// Ends a job, and gives its trial if it has one.
    fn finish(&mut self, id: usize, evaluator: &dyn Evaluator) -> Option<(ProposedTrial, Recipe)> {
        let job = self.jobs.remove(id)?;
        self.phases.charge(self.stages[job.stage].activity(), evaluator.spent());
        job.trial
    }

    fn record(&mut self, trial: Trial) -> Result<()> {
        let rejection = trial.measurement.standing.rejection();
        if let Some(rejection) = rejection.filter(|rejection| rejection.cause == Cause::Output)
            && !std::mem::replace(&mut self.has_shown_mismatch, true)
        {
            self.observer.note(&format!("A candidate {rejection}"));
        }
        let leads = self.history.record(&trial)?;
        self.stages.iter_mut().for_each(|stage| stage.observe(&trial, leads));
        Ok(())
    }
}
