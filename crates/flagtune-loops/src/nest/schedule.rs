//! An order for a nest's statements: each with the loops around it.
//!
//! Neighbours share their loops for as far as their lists agree. So a list in another order is an
//! interchange, and lists that part ways earlier than they did are a distribution.

use std::collections::BTreeSet;
use std::ops::{Deref, Range};

use crate::poly::{Atom, Poly};

/// The variables of the new loops are counters too, with numbers above those of the source's.
const FRONT: usize = 1 << 17;
const ORIGINS: usize = 1 << 18;

/// One loop around a statement.
#[derive(Clone, PartialEq)]
pub(super) struct Level {
    pub kind: Kind,
    pub counter: usize,
    /// What holds inside it, beyond the statement's own domain.
    pub limits: Vec<Poly>,
    /// Loops that differ only in this are written one after the other.
    pub part: usize,
    /// The counter's one value, where the limits leave it no other and so no loop is written.
    pub only_value: Option<Poly>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Over the counter's values. Inside a loop over its blocks, these are the block's lanes.
    Points,
    /// Over the first value of each block of them.
    Blocks,
    /// Over the diagonals of a block, in which each lane lags behind the one before.
    Fronts,
}

/// A statement in its loops. One whose loop is split has a place in each part.
#[derive(Clone)]
pub(super) struct Placed {
    pub statement: usize,
    pub levels: Vec<Level>,
}

pub(super) struct Schedule(pub Vec<Placed>);

/// What a loop's variable is.
pub(super) enum Variable {
    Counter(usize),
    Origin(usize),
    Front,
}

impl Variable {
    pub fn of(variable: usize) -> Self {
        match variable {
            FRONT => Self::Front,
            ORIGINS.. => Self::Origin(variable - ORIGINS),
            _ => Self::Counter(variable),
        }
    }
}

/// The first value of the counter's current block.
pub(super) fn origin(counter: usize) -> Poly {
    Poly::counter(ORIGINS + counter)
}

pub(super) fn block_size(counter: usize) -> Poly {
    Atom::BlockSize(counter).into()
}

/// The counter's position in its block.
pub(super) fn lane(counter: usize) -> Poly {
    Poly::counter(counter) - &origin(counter)
}

pub(super) fn front() -> Poly {
    Poly::counter(FRONT)
}

impl Level {
    pub fn points(counter: usize) -> Self {
        Self { kind: Kind::Points, counter, limits: Vec::new(), part: 0, only_value: None }
    }

    pub fn blocks(counter: usize) -> Self {
        let limits = vec![lane(counter), block_size(counter) - &lane(counter) - 1];
        Self { kind: Kind::Blocks, counter, limits, part: 0, only_value: None }
    }

    pub fn variable(&self) -> usize {
        match self.kind {
            Kind::Points => self.counter,
            Kind::Blocks => ORIGINS + self.counter,
            Kind::Fronts => FRONT,
        }
    }

    pub fn step(&self) -> Poly {
        if self.kind == Kind::Blocks { block_size(self.counter) } else { 1.into() }
    }

    /// The loop over only the points at which the polynomial is 0.
    pub fn points_where(counter: usize, zero: Poly) -> Self {
        let only_value = (zero.coefficient(counter) == 1).then(|| Poly::counter(counter) - &zero);
        Self { limits: vec![-&zero, zero], only_value, ..Self::points(counter) }
    }
}

/// Whether one of these loops is over the counter's blocks.
pub(super) fn is_blocked(levels: &[Level], counter: usize) -> bool {
    levels.iter().any(|level| level.kind == Kind::Blocks && level.counter == counter)
}

/// Whether one of these loops gives the variable its value.
pub(super) fn is_open(levels: &[Level], variable: usize) -> bool {
    levels.iter().any(|level| level.variable() == variable)
}

impl Placed {
    pub fn limits(&self) -> impl Iterator<Item = &Poly> {
        self.levels.iter().flat_map(|level| &level.limits)
    }
}

impl Deref for Schedule {
    type Target = [Placed];

    fn deref(&self) -> &[Placed] {
        &self.0
    }
}

impl Schedule {
    pub fn all(&self) -> Range<usize> {
        0..self.len()
    }

    pub fn places_of(&self, statement: usize) -> impl Iterator<Item = usize> {
        self.all().filter(move |&place| self[place].statement == statement)
    }

    /// How many loops are around both places.
    pub fn shared_depth(&self, a: usize, b: usize) -> usize {
        let agreeing = |other: &Placed| {
            other.levels.iter().zip(&self[a].levels).take_while(|(a, b)| a == b).count()
        };
        self[a.min(b)..=a.max(b)].iter().map(agreeing).min().unwrap_or(0)
    }

    /// The places in each statement and loop of a body, which is inside `depth` loops.
    pub fn items(&self, body: Range<usize>, depth: usize) -> Vec<Range<usize>> {
        let mut items: Vec<Range<usize>> = Vec::new();
        for place in body {
            match items.last_mut() {
                Some(item) if self.shared_depth(place - 1, place) > depth => item.end += 1,
                _ => items.push(place..place + 1),
            }
        }
        items
    }

    /// The places in the item that holds this place, in its body at this depth.
    pub fn item_around(&self, place: usize, depth: usize) -> Range<usize> {
        let is_inside = |other: &usize| *other == place || self.shared_depth(place, *other) > depth;
        let inside = Vec::from_iter(self.all().filter(is_inside));
        inside[0]..inside[inside.len() - 1] + 1
    }

    pub fn blocked(&self) -> BTreeSet<usize> {
        let levels = self.iter().flat_map(|placed| &placed.levels);
        levels.filter(|level| level.kind == Kind::Blocks).map(|level| level.counter).collect()
    }

    /// That no block is empty.
    pub fn facts(&self) -> Vec<Poly> {
        self.blocked().into_iter().map(|counter| block_size(counter) - 1).collect()
    }
}
