//! What a walk finds.

use std::ops::Range;

use crate::inline::Inlining;
use crate::place::Place;
use crate::poly::Poly;
use crate::syntax::Node;

pub(crate) struct Trace<'u> {
    /// In the order of the source. Ranges elsewhere are into this.
    pub accesses: Vec<Access<'u>>,
    /// The reads whose places were taken to keep their values.
    pub assumed: Vec<usize>,
    pub counters: Vec<Counter>,
    pub subscripts: Vec<Subscript>,
    pub anchors: Vec<Anchor<'u>>,
    /// The first is the region itself.
    pub blocks: Vec<Block<'u>>,
    pub expansions: Vec<Expansion<'u>>,
    /// The accesses of one round of each loop inside the region; inner loops come first.
    pub rounds: Vec<Range<usize>>,
    /// The first floating-point multiplication.
    pub product: Option<&'u Node>,
    /// The first floating-point arithmetic of any kind.
    pub arithmetic: Option<&'u Node>,
    /// The calls that may set `errno`, in the order of the source.
    pub failures: Vec<Failure<'u>>,
}

/// One way in which a call of the maths library can fail.
pub(crate) struct Failure<'u> {
    pub call: &'u Node,
    /// What it leaves in `errno`.
    pub code: &'static str,
}

#[derive(Clone)]
pub(crate) struct Access<'u> {
    pub place: Place,
    pub node: &'u Node,
    pub is_write: bool,
    /// It happens if the swept loops run at all.
    pub is_certain: bool,
}

/// A loop's counter goes up by one, from the first bound to just below the second.
#[derive(Clone)]
pub(crate) struct Counter {
    pub bounds: [Poly; 2],
    /// The same in the user's words where possible, so that a guard says `SIZE` and not 1000.
    pub written: [Poly; 2],
}

/// An index that a patch can compute ahead of the statement that uses it.
pub(crate) struct Subscript {
    pub anchor: usize,
    pub text: String,
    /// What computing it reads.
    pub reads: Vec<usize>,
}

/// A statement before which a patch can put code.
pub(crate) struct Anchor<'u> {
    pub statement: &'u Node,
    pub block: usize,
    /// The call whose function it is in.
    pub expansion: Option<usize>,
    /// What it does before any statement inside it, without an assignment that ends it.
    pub accesses: Range<usize>,
    pub(super) doubt: usize,
}

/// Statements that run in order.
pub(crate) struct Block<'u> {
    /// `None` for the region. It is not a compound statement if it is a branch without braces.
    pub node: Option<&'u Node>,
    pub accesses: Range<usize>,
    /// The blocks inside it have the numbers from its own up to this.
    pub end: usize,
}

/// A call that a patch can replace with its function's body.
pub(crate) struct Expansion<'u> {
    pub inlining: Inlining<'u>,
    pub anchor: usize,
    /// The reads of arguments that the body would name directly, which must then not change.
    pub steady: Vec<usize>,
}

impl Trace<'_> {
    pub(super) fn new() -> Self {
        Self {
            accesses: Vec::new(),
            assumed: Vec::new(),
            counters: Vec::new(),
            subscripts: Vec::new(),
            anchors: Vec::new(),
            blocks: vec![Block { node: None, accesses: 0..usize::MAX, end: usize::MAX }],
            expansions: Vec::new(),
            rounds: Vec::new(),
            product: None,
            arithmetic: None,
            failures: Vec::new(),
        }
    }
}
