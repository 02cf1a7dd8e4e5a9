//! Runs a kernel on several cores at once, and times it.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use rustix::thread::{CpuSet, sched_setaffinity};

use super::kernels::{Block, Kernels};
use crate::machine::thread_time;

/// The best of this many laps is the peak. The first also fills the caches.
const LAPS: usize = 5;

/// A lap takes a few milliseconds: this many rounds of arithmetic, or this many bytes for a core.
const LAP_ROUNDS: u64 = 1 << 21;
const LAP_BYTES: u64 = 192 << 20;

/// A lap in which the threads ran for less than this share of the time shows no peak.
const LEAST_BUSY: f64 = 0.85;

#[derive(Clone, Copy)]
pub(super) enum Task {
    Compute,
    /// Passes over this many blocks on each core.
    Stream {
        blocks: usize,
        writes: bool,
    },
}

/// A thread on each of some CPUs.
pub(super) struct Team<'a> {
    kernels: Kernels,
    cpus: &'a [usize],
    /// Each is filled by its own thread, so that its pages are near that thread's CPU.
    buffers: Vec<Vec<Block>>,
    blocks_each: usize,
    /// Whether the best lap of any task lost time to other programs.
    pub was_disturbed: bool,
}

/// One thread's part of a lap.
struct Lap {
    started: Instant,
    ended: Instant,
    busy: Duration,
    /// Flops or bytes.
    work: u64,
}

impl<'a> Team<'a> {
    /// The cores have `memory` bytes between them.
    pub fn new(kernels: Kernels, cpus: &'a [usize], memory: u64) -> Self {
        let (buffers, blocks_each) = (vec![Vec::new(); cpus.len()], blocks_each(memory, cpus));
        Self { kernels, cpus, buffers, blocks_each, was_disturbed: false }
    }

    /// On `bytes` between the cores: the better of reading, and of reading and writing back.
    pub fn bandwidth(&mut self, bytes: u64) -> f64 {
        let blocks = blocks_each(bytes, self.cpus).min(self.blocks_each);
        let [reading, writing] =
            [false, true].map(|writes| self.peak(Task::Stream { blocks, writes }));
        reading.max(writing)
    }

    /// The most work that the cores did in a second.
    pub fn peak(&mut self, task: Task) -> f64 {
        let (kernels, blocks_each) = (self.kernels, self.blocks_each);
        let start = &Barrier::new(self.cpus.len());
        let member = |cpu: usize, buffer: &mut Vec<Block>| -> [Lap; LAPS] {
            let mut own = CpuSet::new();
            own.set(cpu);
            // Where that is forbidden, the scheduler spreads the threads nearly as well.
            let _ = sched_setaffinity(None, &own);
            buffer.resize(blocks_each, Block::FILLED);
            std::array::from_fn(|_| {
                start.wait();
                lap(kernels, task, buffer)
            })
        };
        let members: Vec<_> = thread::scope(|scope| {
            let seats = self.cpus.iter().zip(&mut self.buffers);
            let threads: Vec<_> =
                seats.map(|(&cpu, buffer)| scope.spawn(move || member(cpu, buffer))).collect();
            threads.into_iter().map(|it| it.join().expect("a kernel does not panic")).collect()
        });
        let laps = (0..LAPS).filter_map(|index| {
            let parts = || members.iter().map(move |laps| &laps[index]);
            let wall = parts().map(|it| it.ended).max()? - parts().map(|it| it.started).min()?;
            let least_busy = parts().map(|it| it.busy.div_duration_f64(it.ended - it.started));
            let latest_start = parts().map(|it| it.started).max()?;
            let together = parts().map(|it| it.ended).max()? - latest_start;
            let rate = parts().map(|it| it.work).sum::<u64>() as f64 / wall.as_secs_f64();
            Some((rate, least_busy.fold(together.div_duration_f64(wall), f64::min)))
        });
        let (rate, busy) = laps.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        self.was_disturbed |= busy < LEAST_BUSY;
        rate
    }
}

fn blocks_each(bytes: u64, cpus: &[usize]) -> usize {
    (bytes as usize / cpus.len() / size_of::<Block>()).max(1)
}

fn lap(kernels: Kernels, task: Task, buffer: &mut [Block]) -> Lap {
    let (started, busy) = (Instant::now(), thread_time());
    let work = match task {
        Task::Compute => {
            kernels.compute(LAP_ROUNDS);
            LAP_ROUNDS * kernels.flops
        }
        Task::Stream { blocks, writes } => {
            let bytes = size_of_val(&buffer[..blocks]) as u64;
            let passes = (LAP_BYTES / bytes).max(1);
            kernels.stream(&mut buffer[..blocks], writes, passes);
            bytes * passes * (1 + u64::from(writes))
        }
    };
    Lap { started, busy: thread_time() - busy, ended: Instant::now(), work }
}
