//! The dynamic features of one function.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::simulated::VALGRIND;
use crate::Counter;

/// Where features came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The CPU's counters.
    Counted,
    /// Valgrind's model of caches and of a branch predictor.
    Simulated,
}

impl Kind {
    /// The best kind that this machine gives, if any.
    pub fn available() -> Option<Self> {
        [Self::Counted, Self::Simulated].into_iter().find(|kind| kind.is_available())
    }

    /// Whether this machine gives it.
    pub fn is_available(self) -> bool {
        match self {
            Self::Counted => Counter::Instructions.is_available(),
            Self::Simulated => which::which(VALGRIND).is_ok(),
        }
    }

    /// The events that [`Features::inputs`] rates, in order. Stored models rely on it.
    pub fn events(self) -> &'static [Event] {
        use Event::*;
        match self {
            Self::Counted => &[
                Cycles,
                Loads,
                Stores,
                L1LoadMisses,
                L1InstructionMisses,
                CacheReferences,
                CacheMisses,
                LastLevelLoadMisses,
                Branches,
                BranchMisses,
                FrontendStalls,
                BackendStalls,
                DataTlbMisses,
                InstructionTlbMisses,
                Vectors,
                SingleVectors,
                DoubleVectors,
            ],
            Self::Simulated => &[
                Loads,
                Stores,
                L1LoadMisses,
                L1StoreMisses,
                L1InstructionMisses,
                LastLevelLoadMisses,
                LastLevelStoreMisses,
                LastLevelInstructionMisses,
                Branches,
                TakenBranches,
                BranchMisses,
                IndirectBranches,
                IndirectBranchMisses,
                Vectors,
                SingleVectors,
                DoubleVectors,
            ],
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Something that happens as code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// An instruction is executed.
    Instructions,
    /// The core's clock ticks.
    Cycles,
    /// Memory is read.
    Loads,
    /// Memory is written.
    Stores,
    /// A read misses the first-level cache.
    L1LoadMisses,
    /// A write misses it.
    L1StoreMisses,
    /// The fetch of an instruction misses it.
    L1InstructionMisses,
    /// An access reaches the CPU's outer cache.
    CacheReferences,
    /// An access misses that cache.
    CacheMisses,
    /// A read misses the last-level cache.
    LastLevelLoadMisses,
    /// A write misses it.
    LastLevelStoreMisses,
    /// The fetch of an instruction misses it.
    LastLevelInstructionMisses,
    /// A branch is executed; in simulation, a conditional one.
    Branches,
    /// A conditional branch is taken.
    TakenBranches,
    /// One of the [`Branches`](Self::Branches) is mispredicted.
    BranchMisses,
    /// A jump or call goes through a pointer.
    IndirectBranches,
    /// Its target is mispredicted.
    IndirectBranchMisses,
    /// A cycle is lost waiting for instructions.
    FrontendStalls,
    /// A cycle is lost waiting for data or an execution unit.
    BackendStalls,
    /// A read misses the TLB.
    DataTlbMisses,
    /// The fetch of an instruction misses the TLB.
    InstructionTlbMisses,
    /// An instruction works on packed numbers.
    Vectors,
    /// Those numbers are single-precision.
    SingleVectors,
    /// They are double-precision.
    DoubleVectors,
}

impl Event {
    /// Found by decoding the executed instructions, since no portable counter has them.
    pub(super) const VECTORS: &[Self] = &[Self::Vectors, Self::SingleVectors, Self::DoubleVectors];
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How often each event happened in one function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Features {
    /// Where the counts came from.
    pub kind: Kind,
    /// An event that could not be observed is absent, not 0.
    pub counts: BTreeMap<Event, u64>,
}

impl Features {
    /// For each of the kind's [events](Kind::events), the logarithm of 1 plus its rate for a
    /// thousand instructions, which does not depend on the length of the run. NaN if it is missing.
    pub fn inputs(&self) -> Vec<f64> {
        let count = |event| self.counts.get(event).map_or(f64::NAN, |&count| count as f64);
        let thousands = count(&Event::Instructions) / 1000.0;
        self.kind.events().iter().map(|event| (count(event) / thousands).ln_1p()).collect()
    }
}
