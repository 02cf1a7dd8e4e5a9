//! Hardware and software event counters.

use std::fmt;
use std::hint::black_box;
use std::str::FromStr;

use perf_event::events::{Cache, CacheId, CacheOp, CacheResult, Hardware, Software};
use perf_event::{Builder, ReadFormat};

macro_rules! counters {
    ($($variant:ident $name:literal $event:expr;)*) => {
        /// An event that the kernel can count, named as `perf` names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Counter {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Counter {
            /// Every counter.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub(super) fn event(self) -> Builder<'static> {
                match self { $(Self::$variant => Builder::new($event)),* }
            }
        }
    };
}

counters! {
    Instructions "instructions" Hardware::INSTRUCTIONS;
    Cycles "cycles" Hardware::CPU_CYCLES;
    Branches "branches" Hardware::BRANCH_INSTRUCTIONS;
    BranchMisses "branch-misses" Hardware::BRANCH_MISSES;
    CacheReferences "cache-references" Hardware::CACHE_REFERENCES;
    CacheMisses "cache-misses" Hardware::CACHE_MISSES;
    StalledCyclesFrontend "stalled-cycles-frontend" Hardware::STALLED_CYCLES_FRONTEND;
    StalledCyclesBackend "stalled-cycles-backend" Hardware::STALLED_CYCLES_BACKEND;
    L1DataLoads "L1-dcache-loads" loads(CacheId::L1D, CacheResult::ACCESS);
    L1DataStores "L1-dcache-stores" Cache { operation: CacheOp::WRITE, ..loads(CacheId::L1D, CacheResult::ACCESS) };
    L1DataLoadMisses "L1-dcache-load-misses" loads(CacheId::L1D, CacheResult::MISS);
    L1InstructionMisses "L1-icache-load-misses" loads(CacheId::L1I, CacheResult::MISS);
    LastLevelLoadMisses "LLC-load-misses" loads(CacheId::LL, CacheResult::MISS);
    DataTlbLoadMisses "dTLB-load-misses" loads(CacheId::DTLB, CacheResult::MISS);
    InstructionTlbMisses "iTLB-load-misses" loads(CacheId::ITLB, CacheResult::MISS);
    TaskClock "task-clock" Software::TASK_CLOCK;
    PageFaults "page-faults" Software::PAGE_FAULTS;
    MajorFaults "major-faults" Software::PAGE_FAULTS_MAJ;
}

fn loads(which: CacheId, result: CacheResult) -> Cache {
    Cache { which, operation: CacheOp::READ, result }
}

impl Counter {
    /// Whether the CPU counts it, rather than the kernel.
    pub fn is_hardware(self) -> bool {
        !matches!(self, Self::TaskClock | Self::PageFaults | Self::MajorFaults)
    }

    /// Whether this user can count it on this machine.
    pub fn is_available(self) -> bool {
        // A rare event may truly read 0 here, so the proof that the CPU counts is a common one.
        self.event().build().is_ok() && (!self.is_hardware() || instructions_are_counted())
    }
}

fn instructions_are_counted() -> bool {
    Counter::Instructions.event().enabled(true).build().is_ok_and(|mut counter| {
        black_box((0..1000u64).map(black_box).sum::<u64>());
        counter.read().is_ok_and(|count| count > 0)
    })
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is not a [`Counter`]'s.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no counter called `{0}`; choose from {names}", names = all_names())]
pub struct UnknownCounter(String);

fn all_names() -> String {
    Counter::ALL.iter().map(|counter| counter.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Counter {
    type Err = UnknownCounter;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.iter().find(|counter| counter.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| UnknownCounter(name.to_owned()))
    }
}

/// Aims an event at the next child of this thread, with its threads and descendants. The child
/// inherits the event switched off and its exec switches it on, so no set-up is counted. Only user
/// space is observed, which needs no privilege.
pub(super) fn follow_next_child(event: &mut Builder<'_>) {
    event.observe_self().enabled(false).inherit(true).enable_on_exec(true).exclude_kernel(true);
}

/// One counter on one run.
pub(super) struct Tally {
    counter: Counter,
    event: Option<perf_event::Counter>,
}

impl Tally {
    pub fn open(counter: Counter) -> Self {
        let mut event = counter.event();
        follow_next_child(&mut event);
        event.read_format(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
        Self { counter, event: event.build().ok() }
    }

    pub fn read(self) -> Option<u64> {
        let read = self.event?.read_count_and_time().ok()?;
        estimate(self.counter, read.count, read.time_enabled, read.time_running)
    }
}

/// The CPU has few counters, so events may take turns; each is then scaled up to the whole run.
fn estimate(counter: Counter, count: u64, enabled: u64, running: u64) -> Option<u64> {
    if counter.is_hardware() && count == 0 {
        return None;
    }
    (u128::from(count) * u128::from(enabled)).checked_div(running.into())?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hardware_counter_that_reads_zero_is_missing() {
        assert_eq!(estimate(Counter::Cycles, 0, 100, 100), None);
        assert_eq!(estimate(Counter::MajorFaults, 0, 100, 100), Some(0));
    }

    #[test]
    fn a_multiplexed_counter_is_scaled_to_the_whole_run() {
        assert_eq!(estimate(Counter::Cycles, 1 << 50, 1 << 42, 1 << 40), Some(1 << 52));
        assert_eq!(estimate(Counter::PageFaults, 0, 100, 0), None);
    }

    #[test]
    fn names_parse_back_and_a_wrong_one_lists_them() {
        for &counter in Counter::ALL {
            assert_eq!(counter.to_string().parse(), Ok(counter));
        }
        let message = "cylces".parse::<Counter>().unwrap_err().to_string();
        assert!(message.contains("`cylces`") && message.contains("instructions, cycles"));
    }
}
