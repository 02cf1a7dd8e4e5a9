//! Changes that would speed up a particular loop.
//!
//! Each rule stays silent unless it can see that its change applies. One thing cannot be seen and
//! is left to the user: whether two pointers lead to arrays that overlap.

mod fusion;
mod interchange;
mod reload;
mod streaming;

use std::collections::HashMap;
use std::fmt;

use crate::count::{Access, Tally, accesses};
use crate::evolution::{Array, Evolution};
use crate::exit::Exits;
use crate::graph::{Instruction, Location};
use crate::nest::LoopId;
use crate::remarks::Remarks;
use crate::roofline::Machine;

const PATCH: &str = " For C and C++, `flagtune loops` writes and times the patch.";

/// A change, and the line that calls for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advice {
    /// The statement at fault, or the loop.
    pub location: Location,
    /// What to do.
    pub change: Change,
}

/// What to do to a loop. An array is named where the dump has the source's name for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Swap it with a loop around it.
    Interchange {
        /// The array that it walks across.
        array: Option<String>,
        /// In bytes, if constant.
        stride: Option<u64>,
        /// That loop.
        outer: Location,
        /// Whether it keeps a running sum, which would have to be kept differently.
        sums: bool,
    },
    /// Run it for several iterations of the loop around it at once, each with a sum of its own.
    Jam {
        /// That loop.
        outer: Location,
    },
    /// Merge it with the loop after it.
    Fuse {
        /// An array that both sweep.
        array: Option<String>,
        /// The loop after it.
        next: Location,
        /// The bytes of each iteration that would no longer be read again.
        saved_bytes: u64,
    },
    /// Compute its bound once, before it starts.
    HoistBound {
        /// The function called for the bound, if it is not simply loaded.
        callee: Option<String>,
    },
    /// Write with non-temporal stores.
    StreamStores {
        /// The array that it overwrites.
        array: Option<String>,
        /// The size of the last cache level, unless the array is known to be larger.
        if_larger_than: Option<u64>,
    },
    /// Remove what stops the compiler from vectorising it.
    Vectorize {
        /// In the compiler's words.
        reason: String,
    },
}

impl Change {
    /// A name for the kind of change, for machines to read.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Interchange { .. } => "interchange",
            Self::Jam { .. } => "jam",
            Self::Fuse { .. } => "fuse",
            Self::HoistBound { .. } => "hoist_bound",
            Self::StreamStores { .. } => "stream_stores",
            Self::Vectorize { .. } => "vectorize",
        }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = |array: &Option<String>| {
            array.as_ref().map_or("an array".into(), |name| format!("`{name}`"))
        };
        match &self.change {
            Change::Interchange { array, stride, outer, sums } => {
                let step = stride.map_or("a whole row".into(), |bytes| format!("{bytes} bytes"));
                write!(f, "Each iteration jumps {step} in {}, where the loop at line {} moves one element. ", named(array), outer.line)?;
                f.write_str("If the arrays do not overlap, interchange the two loops")?;
                f.write_str(if *sums { ", with an array that holds a sum for each outer iteration; each sum then keeps its order." } else { "." })?;
                f.write_str(PATCH)
            }
            Change::Jam { outer } => write!(
                f,
                "Each addition waits for the one before. If the arrays do not overlap, take 8 or more iterations of the loop at line {} at once, with an array of their sums and a loop over that inside this one; each sum then keeps its order.{PATCH}",
                outer.line
            ),
            Change::Fuse { array, next, saved_bytes } => write!(
                f,
                "The loop at line {} sweeps {} again over the same range. If the arrays do not overlap, fuse the two loops to read {saved_bytes} bytes fewer in each iteration. For C and C++, `flagtune fuse` writes and times the patch.",
                next.line,
                named(array)
            ),
            Change::HoistBound { callee: None } => f.write_str(
                "The bound is loaded again in each iteration, because a store in the loop might change it. If none does, copy it to a local variable before the loop.",
            ),
            Change::HoistBound { callee: Some(callee) } => write!(
                f,
                "The bound calls {callee} in each iteration. If the loop does not change its result, call it once before the loop."
            ),
            Change::StreamStores { array, if_larger_than } => {
                write!(f, "The loop overwrites {} in order without reading it", named(array))?;
                match if_larger_than {
                    Some(bytes) => write!(f, ". If it is larger than the cache ({} MiB),", bytes.div_ceil(1 << 20))?,
                    None => f.write_str(", and it is larger than the cache, so")?,
                }
                f.write_str(" non-temporal stores would save fetching each line before it is written.")
            }
            Change::Vectorize { reason } => write!(f, "The compiler did not vectorise the loop: {reason}."),
        }
    }
}

/// What the rules look at.
pub struct Adviser<'a> {
    pub evolution: &'a Evolution<'a>,
    pub exits: &'a [Exits],
    pub tallies: &'a [Tally<'a>],
    pub machine: &'a Machine,
    pub remarks: &'a Remarks,
}

impl<'a> Adviser<'a> {
    /// The advice for a loop whose own code is on `lines`. Only innermost loops get any.
    pub fn advise(&self, id: LoopId, lines: &[Location]) -> Vec<Advice> {
        if !self.evolution.nest.loops[id].children.is_empty() {
            return Vec::new();
        }
        let fusion = self.fusion(id);
        // Streaming would evict what the next loop is about to read.
        let streaming = if fusion.is_none() { self.streaming(id) } else { None };
        [
            self.interchange(id).or_else(|| self.jam(id)),
            self.reloaded_bound(id),
            self.vectorization(id, lines),
            fusion,
            streaming,
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn vectorization(&self, id: LoopId, lines: &[Location]) -> Option<Advice> {
        // That a parser's or an interpreter's loop is not vectorised goes without saying.
        let counts = self.tallies[id].counts;
        if counts.flops == 0 && (self.exits[id].trips.is_none() || counts.bytes() == 0) {
            return None;
        }
        let (reason, location) =
            self.remarks.why_scalar(self.exits[id].location.as_ref()?, lines)?;
        Some(Advice {
            location: location.clone(),
            change: Change::Vectorize { reason: reason.into() },
        })
    }

    /// A loop's own instructions.
    fn code(&self, id: LoopId) -> impl Iterator<Item = &'a Instruction> {
        let Evolution { function, nest, .. } = *self.evolution;
        nest.loops[id].blocks.iter().flat_map(|&block| &function.blocks[block].instructions)
    }

    /// A loop's own accesses.
    fn accesses(&self, id: LoopId) -> Vec<Access<'a>> {
        self.evolution.nest.loops[id]
            .blocks
            .iter()
            .flat_map(|&block| accesses(self.evolution, block))
            .collect()
    }

    /// Accesses grouped by array, or `None` if one is volatile or in no known array.
    fn by_array<'b>(
        &self,
        accesses: &'b [Access<'a>],
    ) -> Option<HashMap<Array, Vec<&'b Access<'a>>>> {
        let mut arrays: HashMap<_, Vec<_>> = HashMap::new();
        for access in accesses {
            let array = self.evolution.array(&access.address).filter(|_| !access.volatile)?;
            arrays.entry(array).or_default().push(access);
        }
        Some(arrays)
    }

    fn array_name(&self, access: &Access) -> Option<String> {
        self.evolution.function.values[self.evolution.array(&access.address)?.0].name.clone()
    }

    /// The size of an access's stride in a loop, if that is a constant.
    fn constant_stride(&self, access: &Access, id: LoopId) -> Option<u64> {
        Some(self.evolution.stride(&access.address, id)?.constant()?.unsigned_abs())
    }

    /// Advice at an access, or at the loop if the access was inlined from another file.
    fn at(&self, id: LoopId, place: Option<&Location>, change: Change) -> Option<Advice> {
        let start = self.exits[id].location.as_ref()?;
        Some(Advice {
            location: place.filter(|it| it.file == start.file).unwrap_or(start).clone(),
            change,
        })
    }
}

/// Whether iterations that touch different elements of one array are independent: it is only read,
/// or every access is to the same element. Fields of an element, `element_bytes` wide, count as it.
fn touches_one_element(accesses: &[&Access], element_bytes: u64) -> bool {
    let offsets = accesses.iter().map(|access| {
        let offset = (&access.address - &accesses[0].address).constant()?;
        Some((i128::from(offset), i128::from(offset) + i128::from(access.ty.bytes.unwrap_or(1))))
    });
    let extent = offsets
        .into_iter()
        .try_fold((0, 0), |(low, high), it| it.map(|(start, end)| (start.min(low), end.max(high))));
    accesses.iter().all(|access| !access.writes)
        || extent.is_some_and(|(low, high)| high - low <= element_bytes.into())
}
