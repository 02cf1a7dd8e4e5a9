//! Sharing the budget among the stages.
//!
//! The big moves come first. After them, each free worker gets the proposal that is expected to gain
//! the most for each second. When only the time that the stages have asked to keep is left, the leaders
//! are tidied: shortened, lowered, and given the steps that come last.

mod phases;
#[cfg(test)]
mod simulated;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::time::Duration;

pub(crate) use self::phases::Phases;
use crate::error::Result;
use crate::evaluate::{Evaluator, Event, Screening, Task, Test};
use crate::history::History;
use crate::observer::{Observer, Progress};
use crate::recipe::Recipe;
use crate::record::{Conclusion, Effort, Purpose, Track, Trial};
use crate::rejection::Cause;
use crate::stages::{self, Brief, Entry, Estimate, Proposal, Situation, Stage, Worth};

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
    Tidy,
    /// Only those that no answer may go without.
    Settle,
}

/// A task that has not ended.
struct Job {
    stage: usize,
    estimate: Estimate,
    /// For a trial, what it is and the leader that it sets out to replace.
    trial: Option<(Entry, Recipe)>,
}

pub(crate) struct Schedule<'a> {
    pub history: History<'a>,
    pub phases: Phases,
    brief: &'a Brief,
    /// When the finish must have ended, in seconds into the campaign; infinite with no budget.
    end: f64,
    stages: Vec<Box<dyn Stage + 'a>>,
    observer: &'a dyn Observer,
    jobs: HashMap<usize, Job>,
    last_id: usize,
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
            jobs: HashMap::new(),
            last_id: 0,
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
            let spare = self.seconds_left(evaluator) / 2.0;
            let is_over = reserve.is_some() && !has_searched;
            if is_over || spare < WORTH_GOING_ON * self.brief.plan.costs.trial() {
                return Ok(());
            }
            reserve = Some(if spare.is_finite() { spare } else { 0.0 });
        }
    }

    /// Does only what is required for leaders that have been appointed.
    pub fn settle(&mut self, evaluator: &mut dyn Evaluator) -> Result<()> {
        self.work(Phase::Settle, evaluator).map(drop)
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
        let leaders = self.history.leaders();
        let is_answer = |track: &Track| !leaders.of(*track).recipe.is_baseline();
        let answers = if leaders.are_joined() {
            1
        } else {
            Track::BOTH.into_iter().filter(is_answer).count()
        };
        self.end - evaluator.spent() - self.brief.plan.finish(answers)
    }

    /// Keeps the workers busy until no stage has a proposal for this phase. Says whether any had.
    fn work(&mut self, phase: Phase, evaluator: &mut dyn Evaluator) -> Result<bool> {
        let before = self.last_id;
        loop {
            let mut is_idle = false;
            while !is_idle && evaluator.has_room() {
                is_idle = !self.start_next(phase, evaluator)?;
            }
            if is_idle && self.jobs.is_empty() {
                return Ok(self.last_id > before);
            }
            if let Some(event) = self.await_event(evaluator)? {
                self.handle(event, evaluator)?;
            }
        }
    }

    /// Starts the proposal whose turn it is, and says whether there was one.
    fn start_next(&mut self, phase: Phase, evaluator: &mut dyn Evaluator) -> Result<bool> {
        loop {
            let Some((index, estimate, seconds)) = self.choose(phase, evaluator) else {
                return Ok(false);
            };
            let now = situation(&self.history, &self.jobs, index, seconds, evaluator.workers());
            // A stage that has nothing after all knows so from now on.
            let Some(proposal) = self.stages[index].propose(&now)? else { continue };
            let (task, trial, time) = match proposal {
                Proposal::Trial(entry) => {
                    self.first_trial.get_or_insert(evaluator.spent());
                    self.history.note_started(entry.track, &entry.recipe);
                    let parent = self.history.leader(entry.track).recipe.clone();
                    (Task::Trial(entry.recipe.clone(), entry.test), Some((entry, parent)), None)
                }
                Proposal::Errand(errand, time) => (Task::Errand(errand), None, time),
            };
            self.last_id += 1;
            self.activity = self.stages[index].activity();
            self.jobs.insert(self.last_id, Job { stage: index, estimate, trial });
            let time = time.unwrap_or_else(|| self.time_limit(estimate.worth, evaluator));
            evaluator.start(self.last_id, task, Duration::try_from_secs_f64(time.max(0.0)).ok());
            return Ok(true);
        }
    }

    /// The seconds after which a task is dropped.
    fn time_limit(&self, worth: Worth, evaluator: &dyn Evaluator) -> f64 {
        let plan = &self.brief.plan;
        match worth {
            // A worker's tasks share one deadline, so none is set while tidying.
            Worth::Required | Worth::Last => f64::INFINITY,
            // The first trial often holds most of the gain, so it may have the finish's time.
            _ if self.history.is_blank() => {
                self.end - evaluator.spent() - plan.costs.rounds(1, plan.confirm_rounds)
            }
            _ => self.seconds_left(evaluator),
        }
    }

    /// The stage whose turn it is, its estimate, and the seconds that it could have.
    fn choose(&self, phase: Phase, evaluator: &dyn Evaluator) -> Option<(usize, Estimate, f64)> {
        let workers = evaluator.workers().max(1);
        let aftermaths = self.jobs.values().map(|job| job.estimate.aftermath);
        let running: f64 = self.jobs.values().map(|job| job.estimate.seconds).sum();
        let left = self.seconds_left(evaluator)
            - running / workers as f64
            - aftermaths.fold(0.0, f64::max);
        let reserves: Vec<f64> = self.stages.iter().map(|it| it.reserve(&self.history)).collect();
        let ask = |index: usize, seconds: f64| {
            let now = situation(&self.history, &self.jobs, index, seconds, workers);
            Some((index, self.stages[index].estimate(&now)?, seconds))
        };
        let indices = 0..self.stages.len();

        if let Phase::Search(reserve) = phase {
            let spare = left - reserve.unwrap_or_else(|| reserves.iter().sum());
            // The big moves may have the time that was kept for tidying, unless that is required.
            let is_required = |index: &usize| {
                ask(*index, left).is_some_and(|(_, it, _)| it.worth == Worth::Required)
            };
            let left =
                left - indices.clone().filter(is_required).map(|it| reserves[it]).sum::<f64>();
            let first = indices.clone().filter_map(|index| ask(index, left));
            let first = first.filter(|(_, it, _)| it.worth == Worth::First && it.fits(left));
            let is_first_trial = self.history.is_blank() && self.last_id == 0;
            // On one machine they would slow the big moves, and start from a leader that is about to go.
            let must_wait =
                workers == 1 && self.jobs.values().any(|it| it.estimate.worth == Worth::First);
            let rates = indices.filter_map(|index| {
                let (_, estimate, _) = ask(index, spare)?;
                let Worth::Gain(gain) = estimate.worth else { return None };
                let fits = !must_wait && (estimate.fits(spare) || is_first_trial);
                fits.then_some((gain / estimate.seconds.max(1e-9), (index, estimate, spare)))
            });
            let best = || rates.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice);
            return first.into_iter().next().or_else(best);
        }

        // Each stage works on what the earlier ones have made of the same leader.
        let mut is_taken = [false; 2];
        indices.into_iter().find_map(|index| {
            let track = self.stages[index].track();
            let is_shared = self.history.leaders().are_joined();
            let must_wait =
                is_taken[track as usize] || is_shared && is_taken[track.other() as usize];
            is_taken[track as usize] |= self.jobs.values().any(|job| job.stage == index);
            let choice = ask(index, left - reserves[index + 1..].iter().sum::<f64>());
            choice.filter(|(_, estimate, seconds)| {
                let is_due = phase == Phase::Tidy && estimate.fits(*seconds);
                !must_wait
                    && (estimate.worth == Worth::Required
                        || estimate.worth == Worth::Last && is_due)
            })
        })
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
        match event {
            Event::Built { id, key } => {
                let trial = self.jobs.get_mut(&id).and_then(|job| job.trial.as_mut());
                let Some((entry, parent)) = trial else { return Ok(()) };
                let leaders = self.history.leaders();
                let rival = match entry.test {
                    Test::Shorter { .. } => leaders.peak(entry.track).clone(),
                    _ => leaders.of(entry.track).clone(),
                };
                if matches!(entry.test, Test::Challenge(_)) {
                    *parent = rival.recipe.clone();
                }
                evaluator.screen(id, Screening { rival, known: self.history.known(key).cloned() });
            }
            Event::Measured { id, worker, measurement } => {
                let Some((entry, parent)) = self.finish(id, evaluator) else { return Ok(()) };
                let Entry { purpose, track, technique, recipe, .. } = entry;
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
    fn finish(&mut self, id: usize, evaluator: &dyn Evaluator) -> Option<(Entry, Recipe)> {
        let job = self.jobs.remove(&id)?;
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

fn situation<'a>(
    history: &'a History<'a>,
    jobs: &HashMap<usize, Job>,
    stage: usize,
    seconds: f64,
    workers: usize,
) -> Situation<'a> {
    let trials = jobs.values().filter_map(|job| job.trial.as_ref());
    let searching = trials.clone().filter(|(entry, _)| entry.purpose == Purpose::Search).count();
    let busy = jobs.values().filter(|job| job.stage == stage).count();
    Situation { history, seconds, busy, searching, moving: trials.count() - searching, workers }
}
