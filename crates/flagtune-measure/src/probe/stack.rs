//! What is kept of a sampled stack, to find the sampled function's caller later.
//!
//! Release builds have no frame pointers, so only a file's unwind tables say which word is the
//! return address. They are not read while the program runs; every word that could be one is kept.

use std::path::Path;
use std::sync::Arc;

/// How much of the stack the kernel copies. A function with a larger frame has no known caller.
pub(super) const COPIED_BYTES: u32 = 8 << 10;

/// The kernel's numbers for the registers that unwind tables refer to.
const REGISTERS: Registers<u32> = if cfg!(target_arch = "x86_64") {
    Registers { frame: Some(6), link: None, stack: Some(7) }
} else if cfg!(target_arch = "aarch64") {
    Registers { frame: Some(29), link: Some(30), stack: Some(31) }
} else {
    Registers { frame: None, link: None, stack: None }
};

/// In the order in which the kernel numbers them.
struct Registers<T> {
    frame: Option<T>,
    link: Option<T>,
    stack: Option<T>,
}

/// The registers to sample; 0 on a processor whose stacks cannot be read.
pub(super) fn register_mask() -> u64 {
    let Registers { frame, link, stack } = REGISTERS;
    [frame, link, stack].into_iter().flatten().map(|number| 1 << number).sum()
}

/// An offset in a file of code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// As the process saw it, with links resolved.
    pub file: Arc<Path>,
    /// From the start of the file.
    pub offset: u64,
}

/// A sample's registers and the top of its stack.
pub(super) struct Snapshot {
    pub registers: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Snapshot {
    /// From the three registers' values. Those that this processor lacks are left out.
    pub fn new(frame: u64, link: u64, stack: u64, bytes: Vec<u8>) -> Self {
        let values = [(REGISTERS.frame, frame), (REGISTERS.link, link), (REGISTERS.stack, stack)];
        let registers = values.into_iter().filter_map(|(number, value)| number.and(Some(value)));
        Self { registers: registers.collect(), bytes }
    }
}

/// A sample from which [`callers`](crate::callers) can find a return address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stack {
    /// Where it was taken.
    pub place: Place,
    /// How far the frame register pointed above the stack pointer.
    pub(crate) frame: u64,
    /// Where the link register pointed, on a processor that has one.
    pub(crate) link: Option<Place>,
    /// The words that point into code, by their distance above the stack pointer.
    pub(crate) words: Vec<(u64, Place)>,
}

impl Stack {
    /// `locate` gives the code at an address.
    pub(super) fn new(
        place: Place,
        snapshot: &Snapshot,
        locate: impl Fn(u64) -> Option<Place>,
    ) -> Option<Self> {
        let mut values = snapshot.registers.iter().copied();
        let Registers { frame, link, stack } = REGISTERS;
        let [frame, link, stack] = [frame, link, stack].map(|it| it.and_then(|_| values.next()));
        let words = (0..).step_by(8).zip(snapshot.bytes.as_chunks().0);
        Some(Self {
            place,
            frame: frame?.wrapping_sub(stack?),
            link: link.and_then(&locate),
            words: words
                .filter_map(|(at, word)| Some((at, locate(u64::from_ne_bytes(*word))?)))
                .collect(),
        })
    }
}
