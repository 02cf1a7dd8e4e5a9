//! Running the workloads under the sampler.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use flagtune_measure::{Counter, Finished, Instant, Probes, Samples};

use super::baseline::narrow;
use super::run::Conditions;
use super::{Attempt, Candidate, Lab, blame};
use crate::error::{Error, Result};

/// With this many samples a share is known to about a point.
const ENOUGH_SAMPLES: u64 = 2000;

/// A short workload is repeated for no longer than this to get them.
const REPEATING_TIME: Duration = Duration::from_secs(3);

/// How much is to be learnt from the samples.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// The functions' shares, from one run of each workload.
    Shares,
    /// Their callers too, from the runs that fit in a moment.
    Glance,
    /// Their callers too, from as many runs as give steady shares.
    Callers,
}

/// Runs of the workloads that steer the search.
#[derive(Default)]
pub(crate) struct Sampled {
    pub runs: Vec<Run>,
    passes: usize,
    /// The files in the user's folder that they read, if they were the lab's first.
    pub opened: BTreeSet<PathBuf>,
}

pub(crate) struct Run {
    pub workload: usize,
    pub samples: Samples,
    /// The workload's share of the weights.
    pub weight: f64,
    pub cpu: Duration,
    /// The part of that in the kernel.
    pub system: Duration,
    pub page_faults: u64,
    pub wall: Duration,
}

impl Sampled {
    pub fn samples(&self) -> u64 {
        self.runs.iter().map(|run| run.samples.total()).sum()
    }

    /// The CPU time of one pass over the workloads.
    pub fn seconds(&self) -> f64 {
        self.each_pass(|run| run.cpu)
    }

    /// The part of that which was sampled.
    pub fn sampled_seconds(&self) -> f64 {
        self.each_pass(|run| run.samples.time())
    }

    /// In one pass over the workloads.
    pub fn page_faults(&self) -> u64 {
        self.runs.iter().map(|run| run.page_faults).sum::<u64>() / self.passes as u64
    }

    pub fn wall_seconds(&self) -> f64 {
        self.each_pass(|run| run.wall)
    }

    fn each_pass(&self, time: impl Fn(&Run) -> Duration) -> f64 {
        self.runs.iter().map(time).sum::<Duration>().as_secs_f64() / self.passes as f64
    }

    /// Each run's samples, with the share of the whole that one of them stands for. A workload
    /// counts by its weight however long it runs, as it does in tuning.
    pub fn weighted(&self) -> impl Iterator<Item = (&Samples, f64)> {
        let total = |workload| {
            let runs = self.runs.iter().filter(|run| run.workload == workload);
            runs.map(|run| run.samples.total()).sum::<u64>().max(1) as f64
        };
        let totals: Vec<f64> =
            (0..=self.runs.iter().map(|run| run.workload).max().unwrap_or(0)).map(total).collect();
        self.runs.iter().map(move |run| (&run.samples, run.weight / totals[run.workload]))
    }
}

impl Depth {
    /// How long a glance repeats a short workload.
    pub const GLANCE: Duration = Duration::from_millis(500);

    fn repeating_time(self) -> Duration {
        match self {
            Self::Shares => Duration::ZERO,
            Self::Glance => Self::GLANCE,
            Self::Callers => REPEATING_TIME,
        }
    }

    fn probes(self) -> Probes {
        Probes { sample: true, stacks: self != Self::Shares, ..Probes::default() }
    }
}

impl Lab {
    /// Without perf events a run is sampled by following it. That may miss a static program, and
    /// would break `sudo` for a user who has made everything writable in order to use that.
    pub fn samples_every_program(&self) -> bool {
        Counter::TaskClock.is_available()
            || self.workspace.inspector(None).is_some()
                && self.workspace.unfollowed_programs().is_empty()
    }

    /// Samples a new lab's first runs, and settles how it builds, as measuring its baseline would.
    pub fn sample_baseline(&mut self, depth: Depth) -> Result<Sampled> {
        let started = Instant::now();
        let (first, opened) = self.explore(depth.probes(), &drop)?;
        let mut sampled = Sampled { passes: 1, ..Sampled::default() };
        for (workload, execution) in first.into_iter().enumerate() {
            if !self.config.workloads[workload].held_out {
                sampled.runs.push(self.sampled_run(workload, execution.finished));
            }
        }
        self.repeat(&self.baseline, depth, started, &mut sampled)?;
        narrow(self, &opened)?;
        Ok(Sampled { opened, ..sampled })
    }

    pub fn sample(&self, candidate: &Candidate, depth: Depth) -> Result<Sampled> {
        let mut sampled = Sampled::default();
        self.repeat(candidate, depth, Instant::now(), &mut sampled)?;
        Ok(sampled)
    }

    /// One sampled run of each workload that steers the search.
    pub(super) fn sample_pass(&self, candidate: &Candidate, depth: Depth) -> Attempt<Vec<Run>> {
        let run = |workload: usize| {
            let conditions = Conditions {
                limits: self.limits[workload],
                probes: depth.probes(),
                ..Default::default()
            };
            Ok(self.sampled_run(workload, self.execute(candidate, workload, conditions)?.finished))
        };
        self.config.tuning_workloads().map(run).collect()
    }

    fn repeat(
        &self,
        candidate: &Candidate,
        depth: Depth,
        started: Instant,
        sampled: &mut Sampled,
    ) -> Result<()> {
        self.refuse_unsampled(candidate)?;
        while sampled.passes == 0
            || sampled.samples() < ENOUGH_SAMPLES && started.elapsed() < depth.repeating_time()
        {
            let runs = blame(self.sample_pass(candidate, depth), "the program fails to run")?;
            sampled.runs.extend(runs);
            sampled.passes += 1;
        }
        Ok(())
    }

    /// Samples that missed the program itself would give all of its time to the shell.
    fn refuse_unsampled(&self, candidate: &Candidate) -> Result<()> {
        let images = || candidate.built.iter().flat_map(|built| built.files());
        let is_built = |name: &String| images().any(|(image, _)| image.ends_with(name));
        if self.samples_every_program()
            || !self.workspace.unfollowed_programs().iter().any(is_built)
        {
            return Ok(());
        }
        Err(Error::Failed(
            "a statically linked or 32-bit program cannot be sampled on a machine that forbids \
             both perf events and ptrace; link it dynamically"
                .into(),
        ))
    }

    pub(super) fn sampled_run(&self, workload: usize, finished: Finished) -> Run {
        let weight_of = |workload: usize| self.config.workloads[workload].weight;
        let weight =
            weight_of(workload) / self.config.tuning_workloads().map(weight_of).sum::<f64>();
        let Finished { samples, cpu, system, page_faults, wall, .. } = finished;
        Run { workload, samples, weight, cpu, system, page_faults, wall }
    }
}
