//! Makes samples of threads that were caught at work, where the kernel's own sampling is forbidden.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rustix::process::RawPid;

use super::mapping::{Mapping, locate};
use super::samples::Samples;
use super::stack::{Snapshot, Stack};

/// A process's mappings are read again this often, since a library may take another's place.
const MAPPINGS_LAST: Duration = Duration::from_millis(50);

/// Where a thread was found.
pub(super) struct Glimpse {
    pub process: RawPid,
    pub address: u64,
    pub snapshot: Option<Snapshot>,
}

pub(super) struct Glimpses {
    pub samples: Samples,
    pub wants_stacks: bool,
    period: Duration,
    /// The CPU time that is too little for a sample yet.
    remainder: Duration,
    /// Each process's mappings, and when they were read.
    spaces: HashMap<RawPid, (Vec<Mapping>, Instant)>,
}

impl Glimpses {
    /// Each `period` of CPU time counts as one sample.
    pub fn new(period: Duration, wants_stacks: bool) -> Self {
        let samples = Samples::every(period);
        Self { samples, wants_stacks, period, remainder: period / 2, spaces: HashMap::new() }
    }

    /// `cpu` is the time that the glimpse stands for. Its process must still have its memory.
    pub fn add(&mut self, glimpse: &Glimpse, cpu: Duration) {
        let &Glimpse { process, address, ref snapshot } = glimpse;
        let is_current = |(mappings, read): &(Vec<Mapping>, Instant)| {
            read.elapsed() < MAPPINGS_LAST
                && mappings.iter().any(|it| it.addresses.contains(&address))
        };
        if !self.spaces.get(&process).is_some_and(is_current) {
            self.spaces.insert(process, (Mapping::all_of(process), Instant::now()));
        }
        let locate = |address| locate(&self.spaces[&process].0, address);
        self.remainder += cpu;
        while self.remainder >= self.period {
            self.remainder -= self.period;
            self.samples.add(locate(address), |at| Stack::new(at, snapshot.as_ref()?, locate));
        }
    }

    /// The process has ended, or has become another program.
    pub fn forget(&mut self, process: RawPid) {
        self.spaces.remove(&process);
    }
}
