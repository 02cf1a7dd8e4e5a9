//! The most that a machine can compute and move in a second.

mod kernels;
mod team;
mod topology;

use std::io;
use std::num::NonZero;
use std::thread;

use serde::{Deserialize, Serialize};

use self::team::{Task, Team};
pub use self::topology::cache_sizes;
use crate::machine::{cpu_model, total_memory};

/// Memory's bandwidth is measured on this many times what the caches hold.
const BEYOND_CACHES: u64 = 8;

/// And on no less than this, since a virtual machine may hide its caches.
const LEAST_MEMORY: u64 = 256 << 20;

/// The peaks of a machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Roofline {
    /// Which machine, and with which instructions.
    pub machine: String,
    /// With the other cores idle.
    pub one_core: Peaks,
    /// With every core that this process may use.
    pub all_cores: Peaks,
    /// Whether other programs took cores away, so that the peaks may be too low.
    pub disturbed: bool,
}

/// What some cores reach together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peaks {
    /// How many, counting each hardware thread.
    pub cores: usize,
    /// Operations on doubles a second. A fused multiply-add is two.
    pub flops: f64,
    /// The data caches, smallest first.
    pub caches: Vec<Cache>,
    /// Bytes a second, read and written, on data that no cache holds.
    pub memory: f64,
}

/// A level of cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cache {
    /// From 1.
    pub level: u8,
    /// How much of it the cores have between them.
    pub bytes: u64,
    /// Bytes a second, read and written, on data that fits it and no smaller one.
    pub bandwidth: f64,
}

impl Peaks {
    /// The flops for each byte of memory traffic above which arithmetic is the limit.
    pub fn balance(&self) -> f64 {
        self.flops / self.memory
    }
}

impl Roofline {
    /// Measures this machine, in about a second.
    ///
    /// # Errors
    ///
    /// `Unsupported` on a processor other than x86-64 and AArch64.
    pub fn measure() -> io::Result<Self> {
        let kernels = kernels::widest().ok_or_else(|| {
            io::Error::new(io::ErrorKind::Unsupported, "there are no kernels for this processor")
        })?;
        let cpus = usable_cpus()?;
        let mut disturbed = false;
        let mut peaks = |cpus| {
            let levels = topology::levels(cpus);
            let cached = levels.iter().map(|level| level.bytes).sum::<u64>();
            let memory = (BEYOND_CACHES * cached).max(LEAST_MEMORY).min(total_memory() / 4);
            let mut team = Team::new(kernels, cpus, memory);
            let mut smaller = 0;
            let caches = levels.iter().map(|&topology::Level { level, bytes }| {
                // Well above the smaller cache, and well within this one, which others may share.
                let most = if smaller == 0 { u64::MAX } else { BEYOND_CACHES * smaller };
                let used = (smaller + bytes / 2).min(most);
                smaller = bytes;
                Cache { level, bytes, bandwidth: team.bandwidth(used) }
            });
            let peaks = Peaks {
                cores: cpus.len(),
                caches: caches.collect(),
                memory: team.bandwidth(memory),
                flops: team.peak(Task::Compute),
            };
            disturbed |= team.was_disturbed;
            peaks
        };
        let one_core = peaks(&cpus[..1]);
        let all_cores = if cpus.len() > 1 { peaks(&cpus) } else { one_core.clone() };
        let machine = format!("{} ({})", cpu_model(), kernels.name);
        Ok(Self { machine, one_core, all_cores, disturbed })
    }

    /// Text that differs wherever [`measure`](Self::measure) is expected to, for naming a cache.
    pub fn identity() -> String {
        let cpus = usable_cpus().unwrap_or_default();
        let kernels = kernels::widest().map(|kernels| kernels.name);
        let caches: Vec<u64> = topology::levels(&cpus).iter().map(|level| level.bytes).collect();
        format!("{} {kernels:?} {} {caches:?} {}", cpu_model(), cpus.len(), total_memory() >> 30)
    }
}

/// Those that this process may run on, but no more than its quota keeps busy.
fn usable_cpus() -> io::Result<Vec<usize>> {
    let allowed = rustix::thread::sched_getaffinity(None)?;
    let all = (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    Ok(all.take(thread::available_parallelism().map_or(1, NonZero::get)).collect())
}
