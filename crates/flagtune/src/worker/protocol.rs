//! What the coordinator and a worker say to each other.
//!
//! Times are durations from when a message arrives, and costs are scores against the worker's own
//! baseline, so that nothing here depends on the two sharing a machine.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use flagtune_measure::CodeHash;
use flagtune_predict::{Example, Tree};
use flagtune_search::{Lever, Point};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::lab::Rejection;
use crate::plan::{Costs, Plan};
use crate::profile::Kept;
use crate::record::{Conclusion, Leader, Ordering, Setup, Standing, Verdict};

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Comes once, before any other.
    Begin { hot_files: Vec<String>, plan: Box<Plan> },
    /// Comes instead of all others, from `train`. Answered by [`Reply::Collected`].
    Collect(Box<Assignment>),
    /// Answered by [`Reply::Predicted`], while trials go on.
    Predict,
    /// The coordinator is about to stop, or has been continued. It may come at any time.
    SetPaused(bool),
    /// Race contenders against this from now on.
    Lead(Leader),
    /// Answered by [`Reply::Judged`] or [`Reply::Dropped`]. Several may be out at once.
    Try(Job),
    /// The answer to [`Reply::Built`]: what any worker has found of that code.
    Screen { job: usize, known: Option<Standing> },
    /// Drop the leader's needless settings. Answered by [`Reply::Tested`]s and [`Reply::Shortened`].
    Shorten {
        /// By dimension, how far behind is the best trial that lacks the leader's setting.
        gaps: BTreeMap<usize, f64>,
        time: Option<Duration>,
    },
    /// Search for an order of passes to go with `point`, carrying on from an `earlier` search.
    /// Answered by [`Reply::Reordered`]s and [`Reply::Ordered`].
    Order {
        point: Point,
        earlier: Option<Box<Ordering>>,
        time: Option<Duration>,
        most_tries: Option<usize>,
    },
    /// Prove the `ordering`, or else the first of `finalists` that holds up. Answered by
    /// [`Reply::Concluded`].
    Conclude {
        ordering: Option<Box<Ordering>>,
        finalists: Vec<Point>,
        front: Vec<Point>,
        time: Option<Duration>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// The first reply: the baseline has been built and measured.
    Ready(Box<Survey>),
    /// Something for the user to read.
    Note(String),
    /// What the worker is doing, for the progress line.
    Stage(String),
    /// The job waits for a [`Request::Screen`].
    Built {
        job: usize,
        key: CodeHash,
    },
    Judged {
        job: usize,
        verdict: Verdict,
    },
    /// The job's time ran out, through no fault of its flags.
    Dropped {
        job: usize,
    },
    /// The leader failed a later run. The worker has fallen back to the baseline.
    LeaderFailed {
        leader: Point,
        rejection: Rejection,
    },
    Tested {
        point: Point,
        verdict: Verdict,
    },
    Shortened {
        is_complete: bool,
    },
    /// A state to keep.
    Reordered(Box<Ordering>),
    Ordered {
        /// Whether there was nothing to try, so that the time is still to be had.
        was_skipped: bool,
        notes: Vec<String>,
    },
    Concluded(Box<Conclusion>),
    /// The model's candidates, and a factor on the weight of some dimensions.
    Predicted {
        levers: Vec<Lever>,
        prior: Vec<(usize, f64)>,
    },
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
    pub levers: Vec<Lever>,
    pub costs: Costs,
    /// The baseline as a trial.
    pub verdict: Verdict,
    /// Of the baseline, if that cost next to nothing.
    pub profile: Option<Kept>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub id: usize,
    pub point: Point,
    /// More than one asks for that many fresh runs, even of known code.
    pub runs: usize,
    pub features: bool,
    /// Let a slow candidate finish, because more than its speed is of interest.
    pub patient: bool,
    /// No other trial will make up for this one, so one stalled run must not condemn it.
    pub careful: bool,
    /// When every job that is out must end.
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
