//! What the coordinator and a worker say to each other.
//!
//! Times are durations from when a message arrives, and costs are scores against the worker's own
//! baseline, so that nothing here depends on the two sharing a machine.

use std::collections::BTreeMap;
use std::time::Duration;

use flagtune_measure::CodeHash;
use flagtune_search::{Lever, Point};

use crate::error::Error;
use crate::lab::Rejection;
use crate::plan::{Costs, Plan};
use crate::record::{Conclusion, Leader, Setup, Standing, Verdict};

pub(crate) enum Request {
    /// Comes once, before any other.
    Begin { hot_files: Vec<String>, plan: Plan },
    /// These need no screening run.
    Know(Vec<(CodeHash, Standing)>),
    /// Race contenders against this from now on.
    Lead(Leader),
    /// Answered by [`Reply::Judged`] or [`Reply::Dropped`]. Several may be out at once.
    Try(Job),
    /// Drop the leader's needless settings. Answered by [`Reply::Tested`]s and [`Reply::Shortened`].
    Shorten {
        /// By dimension, how far behind is the best trial that lacks the leader's setting.
        gaps: BTreeMap<usize, f64>,
        time: Option<Duration>,
    },
    /// Prove the first of `finalists` that holds up. Answered by [`Reply::Concluded`].
    Conclude { finalists: Vec<Point>, front: Vec<Point>, time: Option<Duration> },
}

pub(crate) enum Reply {
    /// The first reply: the baseline has been built and measured.
    Ready(Box<Survey>),
    /// Something for the user to read.
    Note(String),
    /// What the worker is doing, for the progress line.
    Stage(String),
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
    Concluded(Box<Conclusion>),
    /// The last reply of a worker that cannot go on.
    Failed(Error),
}

/// What a worker found out about the program and its machine.
pub(crate) struct Survey {
    pub setup: Setup,
    /// Everything that the measurements depend on, by name, with a digest of each.
    pub provenance: BTreeMap<String, String>,
    pub levers: Vec<Lever>,
    pub costs: Costs,
    /// The baseline as a trial.
    pub verdict: Verdict,
}

pub(crate) struct Job {
    pub id: usize,
    pub point: Point,
    /// More than one asks for that many fresh runs, even of known code.
    pub runs: usize,
    pub features: bool,
    /// Let a slow candidate finish, because more than its speed is of interest.
    pub patient: bool,
    /// When every job that is out must end.
    pub time: Option<Duration>,
}
