//! Recipe in, measurement out: what the scheduler asks of whoever builds and runs.

mod work;

use std::time::Duration;

use flagtune_measure::CodeHash;

pub(crate) use self::work::{
    Challenge, Errand, Finding, Leader, Screening, Substitute, Task, Test,
};
use crate::error::Result;
use crate::recipe::Recipe;
use crate::record::{Measurement, Ordering};
use crate::rejection::Rejection;

/// Does tasks, several at a time. The workers are one evaluator, and the tests have a simulated one.
pub(crate) trait Evaluator {
    /// The seconds that the campaign has had so far.
    fn spent(&self) -> f64;

    /// How many machines share the tasks.
    fn workers(&self) -> usize;

    /// Whether another task could start now.
    fn has_room(&self) -> bool;

    /// Starts a task that must end within `time`. Its events carry `id`.
    fn start(&mut self, id: usize, task: Task, time: Option<Duration>);

    /// Answers [`Event::Built`].
    fn screen(&mut self, id: usize, screening: Screening);

    /// The next event, or `None` after `patience` without one.
    fn next(&mut self, patience: Duration) -> Result<Option<Event>>;
}

/// What becomes of tasks.
pub(crate) enum Event {
    /// A trial has been built, and waits to be told what to run against.
    Built { id: usize, key: CodeHash },
    /// A trial has ended, on a machine where the scores of single runs have this standard deviation.
    Measured { id: usize, worker: String, measurement: Measurement, noise: f64 },
    /// An errand has ended.
    Found { id: usize, finding: Finding },
    /// A task has ended with no result, through no fault of its recipe.
    Dropped { id: usize },
    /// A leader has failed on a later run.
    LeaderFailed { recipe: Recipe, rejection: Rejection },
    /// The search for an order of passes has a state to keep.
    Reordered(Box<Ordering>),
}
