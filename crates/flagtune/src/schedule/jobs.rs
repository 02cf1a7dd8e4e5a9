//! The tasks that have not ended.

use std::collections::HashMap;

use crate::history::History;
use crate::recipe::Recipe;
use crate::record::Purpose;
use crate::stages::{Estimate, ProposedTrial, Situation};

pub(super) struct Job {
    pub stage: usize,
    pub estimate: Estimate,
    /// For a trial, what it is and the leader that it sets out to replace.
    pub trial: Option<(ProposedTrial, Recipe)>,
    /// [`Jobs::share`] when it began.
    pub began: f64,
}

/// A cluster has thousands at once, so what the stages ask of them is counted as they come and go.
#[derive(Default)]
pub(super) struct Jobs {
    by_id: HashMap<usize, Job>,
    by_stage: HashMap<usize, usize>,
    /// The trials of the search, and the others.
    trials: [usize; 2],
    /// How many there have been.
    pub started: usize,
    /// The seconds of a worker that a job would have had, had it run from the start.
    share: f64,
    /// The time up to which that has been counted.
    shared_until: f64,
}

impl Jobs {
    /// Brings the share up to date, as must be done before a job comes or goes.
    pub fn share(&mut self, now: f64, workers: usize) -> f64 {
        let seconds = now - std::mem::replace(&mut self.shared_until, now);
        self.share += seconds * (workers as f64 / self.by_id.len().max(1) as f64).min(1.0);
        self.share
    }

    /// Gives its id.
    pub fn add(&mut self, job: Job) -> usize {
        self.count(&job, 1);
        self.started += 1;
        self.by_id.insert(self.started, job);
        self.started
    }

    pub fn remove(&mut self, id: usize) -> Option<Job> {
        self.by_id.remove(&id).inspect(|job| self.count(job, -1))
    }

    pub fn get(&mut self, id: usize) -> Option<&mut Job> {
        self.by_id.get_mut(&id)
    }

    pub fn estimates(&self) -> impl ExactSizeIterator<Item = Estimate> + Clone {
        self.by_id.values().map(|job| job.estimate)
    }

    pub fn of_stage(&self, stage: usize) -> usize {
        self.by_stage.get(&stage).copied().unwrap_or(0)
    }

    pub fn situation<'a>(
        &self,
        history: &'a History<'a>,
        stage: usize,
        seconds: f64,
        workers: usize,
    ) -> Situation<'a> {
        let [searching, moving] = self.trials;
        Situation { history, seconds, busy: self.of_stage(stage), searching, moving, workers }
    }

    fn count(&mut self, job: &Job, change: isize) {
        let trials = job
            .trial
            .as_ref()
            .map(|(proposed, _)| usize::from(proposed.purpose != Purpose::Search));
        let own = self.by_stage.entry(job.stage).or_default();
        for count in trials.map(|index| &mut self.trials[index]).into_iter().chain([own]) {
            *count = count.wrapping_add_signed(change);
        }
    }
}
