//! Running two candidates at once on one core, as a *duet*.
//!
//! A shared machine changes its pace from one moment to the next. The two programs of a duet take turns
//! every few milliseconds, so they meet the same changes, and the ratio of their processor times hardly
//! varies. That ratio is their speedup only if each keeps exactly one core busy when it runs alone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use flagtune_learn::estimate::Estimate;
use flagtune_measure::{CodeHash, Process, total_memory, without_pause};
use flagtune_toolchain::Installer;

use super::files::{RunFiles, Scrutiny};
use super::run::{Conditions, Execution, Observation, Site};
use super::{Attempt, Candidate, Lab, Noise};
use crate::error::Result;
use crate::objective::Quantity;

/// A shorter run gets too few turns for the machine's changes to even out.
const SHORTEST_RUN: Duration = Duration::from_millis(30);

/// A run may wait for this share of its time, and have this many cores busy on average.
pub(super) const MOST_WAITING: f64 = 0.1;
const MOST_CORES: f64 = 1.02;

/// A larger project is not copied a second time.
const LARGEST_COPY: u64 = 1 << 30;

/// A run in a duet takes twice as long, and somewhat more since it shares the caches.
const PATIENCE: u32 = 3;

/// The first guess at the noise that a run does not share with its partner.
const USUAL_NOISE: f64 = 0.012;

/// What the runs of one candidate on one workload have shown when it had a core to itself.
#[derive(Clone)]
pub(super) struct Solos {
    pub least_cpu: Duration,
    most_cores: f64,
    /// The seconds for which each run waited.
    waits: Vec<f64>,
}

/// Those of a candidate that has not run alone yet.
pub(super) static NO_SOLOS: Solos =
    Solos { least_cpu: Duration::MAX, most_cores: 0.0, waits: Vec::new() };

impl Default for Solos {
    fn default() -> Self {
        NO_SOLOS.clone()
    }
}

impl Solos {
    pub fn add(&mut self, wall: Duration, cpu: Duration, waiting: Duration) {
        self.least_cpu = self.least_cpu.min(cpu);
        self.most_cores = self.most_cores.max(cpu.div_duration_f64(wall));
        self.waits.push(waiting.as_secs_f64());
    }

    /// The seconds that every one of its runs has waited.
    pub fn least_waiting(&self) -> f64 {
        self.waits.iter().copied().reduce(f64::min).unwrap_or(0.0)
    }

    /// Whether the processor time stands for the wall time, and is long enough to share.
    pub fn suit_a_duet(&self) -> bool {
        self.most_cores >= 1.0 - MOST_WAITING && !self.rule_out_a_duet()
    }

    /// Whether no further run could show that it suits one.
    pub fn rule_out_a_duet(&self) -> bool {
        self.most_cores > MOST_CORES || self.least_cpu < SHORTEST_RUN
    }
}

/// What a bench needs for duets, for as long as they work.
pub(super) struct Duets {
    /// The noise that a run does not share with its partner.
    pub noise: Noise,
    /// By candidate and workload.
    pub solos: HashMap<(CodeHash, usize), Solos>,
    /// It is made when the first duet is due.
    pub second_copy: Option<Arc<SecondCopy>>,
    turn: usize,
}

impl Duets {
    /// `None` if the study cannot have any. `baseline` has the solos of each workload.
    pub fn new(lab: &Lab, baseline: Vec<Solos>) -> Option<Self> {
        let objective = &lab.config.objective;
        // A limit on the time is one on a run alone.
        let only_time_varies = objective.quantity == Quantity::Time
            && !objective.maximize
            && objective.quantities().skip(1).all(Quantity::is_static);
        let two_fit = (lab.memory_uses.iter())
            .all(|usual| usual.peak.is_some_and(|peak| peak < total_memory() / 4));
        // Only a mount gives the second copy the same paths as the first.
        let are_apart = lab.workspace.is_mounted() && lab.files().stay_private();
        // A parameter can change what a program waits for, and which files it writes.
        let only_builds_vary = lab.program.is_some() && lab.config.parameters.is_empty();
        let is_possible = only_builds_vary
            && only_time_varies
            && two_fit
            && are_apart
            && lab.supervisor.slots() > 1
            && !lab.runs_alone
            && baseline.iter().all(|solos| solos.suit_a_duet());
        let keys = (0..).map(|workload| (lab.baseline.key, workload));
        is_possible.then(|| Self {
            noise: Noise::guess(USUAL_NOISE),
            solos: keys.zip(baseline).collect(),
            second_copy: None,
            turn: 0,
        })
    }

    /// The seconds that a run of this workload usually waits. A program may wait only now and then, so
    /// the runs of every candidate count, and they are averaged as a proof's runs are.
    pub fn usual_waiting(&self, workload: usize) -> f64 {
        let own = self.solos.iter().filter(|((_, it), _)| *it == workload);
        let waits = Vec::from_iter(own.flat_map(|(_, solos)| solos.waits.iter().copied()));
        Estimate::of(&waits).map_or_else(|| waits.iter().sum(), |it| it.centre)
    }

    /// 1 and 0 by turns.
    pub fn next_turn(&mut self) -> usize {
        self.turn = 1 - self.turn;
        self.turn
    }
}

/// Where the second program of a duet runs, so that each has files of its own.
pub(super) struct SecondCopy {
    installer: Installer,
    files: Mutex<RunFiles>,
}

impl SecondCopy {
    fn site(&self) -> Site<'_> {
        let Self { installer, files } = self;
        Site { workspace: installer.workspace(), installer: Some(installer), files }
    }
}

impl Lab {
    /// `None` if the project is too large, or the disk too full.
    pub(super) fn make_second_copy(&self) -> Result<Option<SecondCopy>> {
        let _unchanging = self.site().reset_for(&self.baseline)?;
        let first = self.site().installer.filter(|_| self.workspace.size() <= LARGEST_COPY);
        let Some(installer) = first.and_then(|it| it.duplicate().ok()) else { return Ok(None) };
        let files = Mutex::new(RunFiles::new(installer.workspace().clone())?);
        Ok(Some(SecondCopy { installer, files }))
    }

    /// Runs a workload with both candidates at once. Each must exit as the baseline does.
    pub(super) fn execute_duet(
        &self,
        second_copy: &SecondCopy,
        pair: [&Candidate; 2],
        workload: usize,
        (fresh, scrutiny): (bool, Scrutiny),
    ) -> Attempt<[Execution; 2]> {
        let mut limits = self.limits[workload];
        limits.time = limits.time.map(|time| time * PATIENCE);
        // Each has been inspected in a run alone.
        let conditions =
            Conditions { limits, fresh, scrutiny, is_trusted: true, ..Conditions::default() };
        let [first, second] =
            without_pause(|| self.observe_duet(second_copy, pair, workload, &conditions))?;
        Ok([self.accept(pair[0], workload, first)?, self.accept(pair[1], workload, second)?])
    }

    fn observe_duet(
        &self,
        second_copy: &SecondCopy,
        pair: [&Candidate; 2],
        workload: usize,
        conditions: &Conditions,
    ) -> Attempt<[Observation; 2]> {
        let core = Some(rustix::thread::sched_getcpu());
        let occupy = |site, candidate| -> Attempt<_> {
            let (occupancy, process) = self.occupy(site, candidate, workload, conditions)?;
            Ok((occupancy, Process { core, input: self.open_standard_input()?, ..process }))
        };
        // Both are installed before either starts, which would hold the other's new file open.
        let (first, second) = (occupy(self.site(), pair[0])?, occupy(second_copy.site(), pair[1])?);
        let run =
            |process| self.run(&self.config.workloads[workload].run, process, conditions.clone());
        let finished = thread::scope(|scope| {
            let partner = scope.spawn(|| run(second.1));
            (run(first.1), partner.join().expect("running a process does not panic"))
        });
        let observed = (self.gather(first.0, finished.0), self.gather(second.0, finished.1));
        Ok([observed.0?, observed.1?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run is its wall time and its processor time, in milliseconds.
    fn suit_a_duet(runs: &[(u64, u64)]) -> bool {
        let mut solos = Solos::default();
        for &(wall, cpu) in runs {
            solos.add(Duration::from_millis(wall), Duration::from_millis(cpu), Duration::ZERO);
        }
        solos.suit_a_duet()
    }

    #[test]
    fn only_a_program_that_keeps_one_core_busy_for_long_enough_suits_a_duet() {
        assert!(suit_a_duet(&[(200, 198)]));
        assert!(suit_a_duet(&[(400, 200), (200, 198)]), "one run has stalled");
        assert!(!suit_a_duet(&[(200, 150), (210, 150)]), "it waits");
        assert!(!suit_a_duet(&[(200, 200), (150, 200)]), "it can use two cores");
        assert!(!suit_a_duet(&[(10, 10)]) && !suit_a_duet(&[]));
    }
}
