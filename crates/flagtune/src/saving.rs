//! Where an answer gains, and what has changed there. A study stores these.

use serde::{Deserialize, Serialize};

/// A part of the program that costs less with the answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Saving {
    /// A function as the baseline has it, or a few words such as `page faults`.
    pub place: String,
    /// Its part of the baseline's time or size, from 0 to 1.
    pub before: f64,
    /// What is left of that, also as a part of the baseline's whole.
    pub after: f64,
    /// What has changed there, the likeliest cause first.
    pub reasons: Vec<Reason>,
    /// Its hottest lines in the baseline, in their order in the source.
    pub lines: Vec<SourceLine>,
}

/// One difference between the baseline's code or runs and the answer's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reason {
    /// What sort of difference it is.
    pub kind: ReasonKind,
    /// The difference, as a sentence without its full stop.
    pub text: String,
}

/// The sorts of difference that are recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasonKind {
    /// A patch has restructured its loops.
    Patch,
    /// A function is now a part of its caller.
    Inlined,
    /// A function is no longer called, or is gone from the program.
    Removed,
    /// It works on more values at a time, or on fewer.
    Vectors,
    /// It no longer divides.
    Division,
    /// It uses an instruction that the baseline's instruction set lacks.
    Instruction,
    /// It selects a value where it used to branch, or the other way round.
    Branches,
    /// An interpreter's instructions each have a jump to the next.
    Dispatch,
    /// A loop does more in each turn.
    Unrolled,
    /// It keeps more of its values in registers.
    Registers,
    /// Its hot instructions lie closer together.
    Layout,
    /// It takes fewer page faults.
    PageFaults,
    /// Its allocator is another, or has other settings.
    Allocator,
    /// Its code is the same, but its environment is not.
    Environment,
    /// Its code differs in none of these ways.
    Unknown,
}

/// A line of the user's source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceLine {
    /// Relative to the user's folder.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// Its part of the baseline's time.
    pub share: f64,
    /// What it says, without its indentation.
    pub text: String,
}

impl Saving {
    pub(crate) fn new(place: impl Into<String>, before: f64, after: f64) -> Self {
        Self { place: place.into(), before, after, reasons: Vec::new(), lines: Vec::new() }
    }

    pub(crate) fn saved(&self) -> f64 {
        self.before - self.after
    }
}

impl Reason {
    pub(crate) fn new(kind: ReasonKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }
}
