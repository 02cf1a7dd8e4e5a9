//! Samples a run with the kernel's software CPU clock, which needs no hardware, or with a counter.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use perf_event::data::Record;
use perf_event::events::Software;
use perf_event::{Builder, Clock, SampleFlag};

use super::counter::{Counter, follow_next_child};
use super::mapping::{Mapping, locate};
use super::samples::Samples;
use super::stack::{COPIED_BYTES, Snapshot, Stack, register_mask};
use crate::error::failed;
use crate::listener::Listen;

/// About 4 kHz, and out of step with anything that repeats at a round interval.
const PERIOD_NANOSECONDS: u64 = 251_003;
/// A second of samples, and a quarter of what a user may lock for each CPU by default.
const BUFFER_BYTES: usize = 128 << 10;
/// About 1 kHz, since copying a stack makes a sample dearer.
const STACK_PERIOD_NANOSECONDS: u64 = 1_003_003;
/// 60 ms of samples with stacks, and all that a user may lock for each CPU by default.
const STACK_BUFFER_BYTES: usize = 512 << 10;
/// In a record's header: the process has a new name because it exec'd.
const MISC_COMM_EXEC: u16 = 1 << 13;

/// Gathers samples of the next child of the thread that opens it.
pub(super) struct Sampler {
    /// One for each CPU: the kernel allows no shared buffer for an event that children inherit.
    buffers: Vec<perf_event::Sampler>,
    /// Happenings that may yet be preceded by some in another CPU's buffer.
    pending: Vec<Happening>,
    /// The mappings of each process, oldest first.
    spaces: HashMap<u32, Vec<Mapping>>,
    samples: Samples,
}

struct Happening {
    time: u64,
    pid: u32,
    what: What,
}

enum What {
    Sampled { address: u64, snapshot: Option<Snapshot> },
    Mapped(Mapping),
    Forked { parent: u32 },
    Executed,
}

impl Sampler {
    pub fn open(stacks: bool, every: Option<(Counter, u64)>) -> io::Result<Self> {
        let stacks = stacks && register_mask() != 0;
        let (period, buffer_bytes) = match stacks {
            true => (STACK_PERIOD_NANOSECONDS, STACK_BUFFER_BYTES),
            false => (PERIOD_NANOSECONDS, BUFFER_BYTES),
        };
        let (mut event, period) = match every {
            Some((counter, period)) => (counter.event(), period),
            None => (Builder::new(Software::CPU_CLOCK), period),
        };
        follow_next_child(&mut event);
        event
            .sample_period(period)
            .sample(SampleFlag::IP | SampleFlag::TID | SampleFlag::TIME)
            .sample_id_all(true)
            .clockid(Clock::MONOTONIC)
            .mmap(true)
            .task(true)
            .comm(true)
            .comm_exec(true)
            .wakeup_watermark(buffer_bytes / 4);
        if stacks {
            event
                .sample(SampleFlag::REGS_USER | SampleFlag::STACK_USER)
                .sample_regs_user(register_mask())
                .sample_stack_user(COPIED_BYTES);
        }
        // SAFETY: `sysconf` has no preconditions.
        let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) };
        let mut buffers = Vec::new();
        for cpu in 0..cpus as usize {
            let clock = event.one_cpu(cpu).build().map_err(|error| {
                let needs = "kernel.perf_event_paranoid at 2 or less, and a sandbox that allows it";
                failed(format!("cannot sample: perf_event_open needs {needs}"), error)
            })?;
            buffers.push(clock.sampled(buffer_bytes).map_err(|error| {
                failed(
                    "cannot sample: no room for a buffer (raise kernel.perf_event_mlock_kb)",
                    error,
                )
            })?);
        }
        Ok(Self {
            buffers,
            pending: Vec::new(),
            spaces: HashMap::new(),
            samples: Samples::every(Duration::from_nanos(period)),
        })
    }

    pub fn into_samples(mut self) -> Samples {
        self.settle(u64::MAX);
        self.samples
    }

    /// Applies, in order, what happened up to a time.
    fn settle(&mut self, until: u64) {
        self.pending.sort_by_key(|happening| happening.time);
        let count = self.pending.partition_point(|happening| happening.time <= until);
        for Happening { pid, what, .. } in self.pending.drain(..count) {
            let space = self.spaces.entry(pid).or_default();
            match what {
                What::Sampled { address, snapshot } => {
                    let locate = |address| locate(space, address);
                    self.samples.add(locate(address), |at| Stack::new(at, &snapshot?, locate));
                }
                What::Mapped(mapping) => {
                    space.retain(|older| older.addresses != mapping.addresses);
                    space.push(mapping);
                }
                What::Executed => space.clear(),
                What::Forked { parent } => {
                    let inherited = self.spaces.get(&parent).cloned().unwrap_or_default();
                    self.spaces.insert(pid, inherited);
                }
            }
        }
    }
}

impl Listen for Sampler {
    fn sources(&self) -> Vec<BorrowedFd<'_>> {
        // SAFETY: the descriptors stay open for as long as `self` is borrowed.
        let borrow =
            |buffer: &perf_event::Sampler| unsafe { BorrowedFd::borrow_raw(buffer.as_raw_fd()) };
        self.buffers.iter().map(borrow).collect()
    }

    fn drain(&mut self) -> io::Result<()> {
        // Whatever came before the last round's latest happening is in a buffer by now.
        let complete_until = self.pending.last().map_or(0, |happening| happening.time);
        for buffer in &mut self.buffers {
            while let Some(record) = buffer.next_record() {
                let parsed = record.parse_record().map_err(io::Error::other)?;
                self.pending.extend(Happening::of(&parsed, record.misc(), &record.to_contiguous()));
            }
        }
        self.settle(complete_until);
        Ok(())
    }
}

impl Happening {
    fn of(record: &Record<'_>, misc: u16, bytes: &[u8]) -> Option<Self> {
        let (pid, what) = match record {
            Record::Sample(sample) => {
                let snapshot = sample.regs_user().zip(sample.stack_user()).map(|(it, bytes)| {
                    Snapshot { registers: it.regs.to_vec(), bytes: bytes.into() }
                });
                let what = What::Sampled { address: sample.ip()?, snapshot };
                return Some(Self { time: sample.time()?, pid: sample.pid()?, what });
            }
            Record::Mmap(map) => {
                // The parser leaves the record's trailing fields on the end of the name.
                let name = map.filename.split(|&byte| byte == 0).next()?;
                let addresses = map.addr..map.addr.saturating_add(map.len);
                (map.pid, What::Mapped(Mapping::new(addresses, map.pgoff, name)))
            }
            Record::Fork(fork) if fork.pid != fork.ppid => {
                (fork.pid, What::Forked { parent: fork.ppid })
            }
            Record::Comm(comm) if misc & MISC_COMM_EXEC != 0 => (comm.pid, What::Executed),
            _ => return None,
        };
        // With the fields that were asked for, every other kind of record ends with its time.
        Some(Self { time: u64::from_ne_bytes(*bytes.last_chunk()?), pid, what })
    }
}
