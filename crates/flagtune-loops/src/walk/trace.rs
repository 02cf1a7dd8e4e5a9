//! What a walk finds.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use crate::inline::Inlining;
use crate::place::Place;
use crate::poly::{Atom, Poly};
use crate::syntax::{Id, Node, OwnText};

#[derive(Default)]
pub(crate) struct Trace<'u> {
    /// In the order of the source. Ranges elsewhere are into this.
    pub accesses: Vec<Access<'u>>,
    /// The reads whose places were taken to keep their values.
    pub assumed: Vec<usize>,
    /// The reads of pointers to rows, which were taken to keep their values too.
    pub row_pointers: Vec<usize>,
    /// The trace is true only if none of these is negative anywhere in its domain.
    pub signs: Vec<(Poly, Domain)>,
    pub counters: Vec<Counter>,
    /// The type of each atom that is loaded or named.
    pub types: BTreeMap<Atom, String>,
    pub own_text: OwnText,
    /// The expressions that write something, or may set `errno`.
    pub impure: HashSet<Id>,
    /// The value of each expression that chooses between integers, as a clamp does.
    pub choices: HashMap<Id, Poly>,
    /// Whether some variable is an array or a structure, and so may live in memory.
    pub has_aggregates: bool,
    /// How many floating-point operations have been walked. A call counts as several.
    pub operations: usize,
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
    pub domain: Domain,
    /// It happens at every point of its domain.
    pub is_exact: bool,
}

/// What the loops and conditions around some code say of their counters.
pub(crate) type Domain = Rc<[Poly]>;

/// A loop's counter goes up by one, from the first bound to just below the second.
#[derive(Clone)]
pub(crate) struct Counter {
    pub bounds: [Poly; 2],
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
        let region = Block { node: None, accesses: 0..usize::MAX, end: usize::MAX };
        Self { blocks: vec![region], ..Self::default() }
    }

    pub(super) fn forget_accesses_from(&mut self, start: usize) {
        self.accesses.truncate(start);
        self.assumed.retain(|&at| at < start);
        self.row_pointers.retain(|&at| at < start);
    }

    /// A counter's bounds, as constraints.
    pub fn range(&self, counter: usize) -> [Poly; 2] {
        let [low, high] = &self.counters[counter].bounds;
        [Poly::counter(counter) - low, high.clone() - &Poly::counter(counter) - 1]
    }

    /// The type that a fixed atom has when it is written out.
    pub fn type_of<'a>(&'a self, atom: &'a Atom) -> &'a str {
        match atom {
            Atom::Cast(ty, _) | Atom::Operation { ty, .. } => ty,
            Atom::BlockSize(_) => "int",
            _ => self.types.get(atom).map_or("long", String::as_str),
        }
    }
}
