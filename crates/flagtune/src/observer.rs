//! Watching a command work.

use std::time::Duration;

/// Receives what a command has to say while it works. `()` ignores everything.
pub trait Observer {
    /// Something that the user should read.
    fn note(&self, _text: &str) {}

    /// Called after every trial, and at least once a second while tuning.
    fn progress(&self, _progress: &Progress) {}
}

impl Observer for () {}

/// How far a study has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done, such as "searching".
    pub stage: &'a str,
    /// The trials finished so far, earlier runs included.
    pub trials: usize,
    /// The limit on trials, if there is one.
    pub most_trials: Option<usize>,
    /// The speedup of the best so far, not yet confirmed.
    pub speedup: f64,
    /// What is left of the budget, if there is one.
    pub time_left: Option<Duration>,
}

impl<'a> Progress<'a> {
    /// A stage that has no trials to count.
    pub(crate) fn at(stage: &'a str) -> Self {
        Self { stage, trials: 0, most_trials: None, speedup: 1.0, time_left: None }
    }
}
