//! A proved way to restructure a nest, which any sizes of its blocks turn into a change.

use std::collections::BTreeSet;
use std::fmt;

use crate::patch::{Change, Edit};

/// The most that a patch puts on the stack.
const STACK_BYTES: u64 = 16 << 10;

/// Where the list of sizes goes in the text. No source that can be patched has this character.
pub(super) const SIZES: &str = "\0";

/// One of the things that a [`Rewrite`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Transformation {
    /// Loops change places.
    Interchange,
    /// Several iterations of an outer loop share one run of the loops inside it.
    UnrollAndJam,
    /// A loop is cut into blocks that fit a cache.
    Tiling,
    /// Several iterations of an outer loop advance together, each behind the one before.
    Skewing,
    /// The statements of one loop get loops of their own.
    Distribution,
    /// A variable becomes a small array, with an element for each iteration in a block.
    ScalarExpansion,
    /// A sum in memory is kept in a variable while its loop runs.
    ScalarReplacement,
    /// An operand is copied into the order in which it is read.
    Packing,
    /// Tests for the edges are left out of the iterations that are far from them.
    Peeling,
    /// The compiler is shown that arrays do not overlap, as `restrict` would show it.
    Restrict,
    /// Independent iterations run on OpenMP's threads.
    Threads,
}

/// The length of one loop's blocks.
#[derive(Clone, Debug, PartialEq)]
pub struct Size {
    /// What the patch calls it.
    pub name: String,
    /// Any number above 0 is right.
    pub value: u64,
    /// Those that are worth trying, in order.
    pub choices: Vec<u64>,
}

/// A way to run a nest that gives the same bits.
#[derive(Clone, Debug, PartialEq)]
pub struct Rewrite {
    /// Rewrites of one nest with the same number differ only in details.
    pub family: usize,
    /// The line of the outermost loop that it changes.
    pub line: usize,
    /// What it does.
    pub transformations: BTreeSet<Transformation>,
    /// The speedup that the cost model expects of it.
    pub predicted: f64,
    /// Whether it tests something at run time, and runs the original loops if that fails.
    pub is_guarded: bool,
    /// They start as the cost model would have them.
    pub sizes: Vec<Size>,
    pub(super) edit: Edit,
    /// The bytes of an element of each array on the stack, and the sizes that are its dimensions.
    pub(super) arrays: Vec<(u64, Vec<usize>)>,
}

impl Rewrite {
    /// What it does to the file, with its sizes as they are.
    pub fn change(&self) -> Change {
        let sizes = Vec::from_iter(self.sizes.iter().map(Size::to_string));
        let text = self.edit.text.replace(SIZES, &sizes.join(", "));
        Change { span: self.edit.span.clone(), edits: vec![Edit { text, ..self.edit.clone() }] }
    }

    /// How many lines it writes.
    pub fn length(&self) -> usize {
        self.edit.text.lines().count()
    }

    /// The same with one of its sizes at the next choice up or down, in each way that there is.
    pub fn neighbours(&self) -> Vec<Self> {
        let changes = self.sizes.iter().enumerate().flat_map(|(position, size)| {
            let larger = size.choices.iter().find(|it| **it > size.value);
            let smaller = size.choices.iter().rfind(|it| **it < size.value);
            larger.into_iter().chain(smaller).map(move |value| (position, *value))
        });
        let neighbours = changes.map(|(position, value)| {
            let mut neighbour = self.clone();
            neighbour.sizes[position].value = value;
            neighbour
        });
        neighbours.filter(Self::fits_the_stack).collect()
    }

    /// Whether its arrays are small enough for the stack of any thread.
    pub fn fits_the_stack(&self) -> bool {
        let bytes = |(element, sizes): &(u64, Vec<usize>)| {
            element * sizes.iter().map(|it| self.sizes[*it].value).product::<u64>()
        };
        self.arrays.iter().map(bytes).sum::<u64>() <= STACK_BYTES
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} = {}", self.name, self.value)
    }
}

impl fmt::Display for Transformation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Interchange => "interchange",
            Self::UnrollAndJam => "unroll-and-jam",
            Self::Tiling => "tiling",
            Self::Skewing => "skewing",
            Self::Distribution => "distribution",
            Self::ScalarExpansion => "scalar expansion",
            Self::ScalarReplacement => "scalar replacement",
            Self::Packing => "packing",
            Self::Peeling => "peeling",
            Self::Restrict => "restrict",
            Self::Threads => "threads",
        })
    }
}
