//! What the coordinator and a worker say to each other.
//!
//! Times are durations from when a message arrives, and costs are scores against the worker's own
//! baseline, so that nothing here depends on the two sharing a machine.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use flagtune_measure::CodeHash;
use flagtune_predict::{Example, Tree};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::evaluate::{Finding, Screening, Task};
use crate::menu::Menu;
use crate::plan::{Costs, Plan};
use crate::profile::Kept;
use crate::recipe::Recipe;
use crate::record::{Conclusion, Measurement, Ordering, Setup};
use crate::rejection::Rejection;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Comes once, before any other.
    Begin { hot_files: Vec<String>, plan: Box<Plan> },
    /// Comes instead of all others, from `train`. Answered by [`Reply::Collected`].
    Collect(Box<Assignment>),
    /// The coordinator is about to stop, or has been continued. It may come at any time.
    SetPaused(bool),
    /// Several tasks may be out at once. `time` is when all of them must end.
    Start { id: usize, task: Task, time: Option<Duration> },
    /// The answer to [`Reply::Built`].
    Screen(Screening),
    /// Answered by [`Reply::Concluded`] or [`Reply::Refuted`].
    Confirm(Finalists),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// The first reply: the baseline has been built and measured.
    Ready(Box<Survey>),
    /// Something for the user to read.
    Note(String),
    /// What the worker is doing, for the progress line.
    Activity(String),
    /// The trial is the next to be run, and waits for a [`Request::Screen`].
    Built {
        id: usize,
        key: CodeHash,
    },
    Measured {
        id: usize,
        measurement: Measurement,
        /// The standard deviation of one run's score on this worker.
        noise: f64,
    },
    Found {
        id: usize,
        finding: Finding,
    },
    /// The task's time ran out.
    Dropped {
        id: usize,
    },
    /// A leader failed a later run, or a finalist did not hold up.
    Refuted {
        recipe: Recipe,
        rejection: Rejection,
    },
    /// A state to keep.
    Reordered(Box<Ordering>),
    Concluded(Box<Conclusion>),
    /// Empty if nothing was to be timed.
    Collected(Vec<Example>),
    /// The last reply of a worker that cannot go on.
    Failed(Failure),
}

/// What a worker found out about the program and its machine.
#[derive(Serialize, Deserialize)]
pub(crate) struct Survey {
    pub setup: Setup,
    /// Everything that the measurements depend on, by name, with a digest of each.
    pub provenance: BTreeMap<String, String>,
    pub menu: Menu,
    pub costs: Costs,
    pub baseline: Measurement,
    /// Of the baseline, if that cost next to nothing.
    pub profile: Option<Kept>,
}

/// What is to be proved, all on one machine so that its runs are paired.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Finalists {
    pub plain: Recipe,
    pub whole: Recipe,
    /// The recipes of the trade-off front.
    pub front: Vec<Recipe>,
    /// The rounds of runs that time has been kept for.
    pub rounds: usize,
    /// What is left of the budget, if there is one.
    pub time: Option<Duration>,
}

/// What `train` wants to know of a program.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub tree: Tree,
    /// The functions to time, where their features are known. Otherwise all hot ones are described.
    pub functions: Option<Vec<String>>,
    /// Where features are kept until the program has been timed.
    pub cache: PathBuf,
    /// Otherwise only the caches are filled.
    pub is_timed: bool,
}

/// An [`Error`] that can be sent.
#[derive(Serialize, Deserialize)]
pub(crate) enum Failure {
    Usage(String),
    Failed(String),
    Interrupted,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Usage(message) => Self::Usage(message),
            Error::Interrupted => Self::Interrupted,
            other => Self::Failed(other.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Usage(message) => Self::Usage(message),
            Failure::Failed(message) => Self::Failed(message),
            Failure::Interrupted => Self::Interrupted,
        }
    }
}
