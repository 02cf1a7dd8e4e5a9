//! Proving that two accesses never touch the same memory.

mod extent;
mod extremes;
mod guard;
mod indices;
mod objects;
mod spell;

use std::collections::BTreeSet;
use std::ops::Range;

pub(crate) use self::extremes::{Facts, Ranges};
pub(crate) use self::guard::Guards;
pub(crate) use self::indices::meeting;
use crate::linear::System;
use crate::place::Root;
use crate::poly::Poly;
use crate::refusal::{Proved, refuse};
use crate::region::Region;
use crate::walk::{Access, Sweep};

/// Which executions of two accesses are compared.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    Any,
    /// Those in which the first's counter is greater than the second's.
    Ahead(usize, usize),
}

#[derive(Clone)]
pub(crate) struct Prover<'r, 'u> {
    pub region: &'r Region<'r, 'u>,
    pub guards: Guards,
}

impl<'r, 'u> Prover<'r, 'u> {
    pub fn new(region: &'r Region<'r, 'u>) -> Self {
        Self { region, guards: region.guards.clone() }
    }

    /// The different accesses among these that another iteration could notice.
    pub fn shared(&self, accesses: impl IntoIterator<Item = usize>) -> Vec<&'r Access<'u>> {
        let mut seen = BTreeSet::new();
        let accesses = accesses.into_iter().map(|at| &self.region.trace.accesses[at]);
        let accesses = accesses.filter(|access| !access.place.is_private());
        let key = |it: &'r Access| (&it.place, &it.domain, it.is_write, it.node.ty.full());
        accesses.filter(|it| seen.insert(key(it))).collect()
    }

    pub fn writes(&self) -> Vec<&'r Access<'u>> {
        let mut all = self.shared(0..self.region.trace.accesses.len());
        all.retain(|access| access.is_write);
        all
    }

    /// The pairs from the two ranges in which at least one writes.
    pub fn pairs(&self, a: Range<usize>, b: Range<usize>) -> Vec<(&'r Access<'u>, &'r Access<'u>)> {
        let (a, b) = (self.shared(a), self.shared(b));
        let pairs = a.iter().flat_map(|a| b.iter().map(|b| (*a, *b)));
        pairs.filter(|(a, b)| a.is_write || b.is_write).collect()
    }

    /// Lets an iteration of `first` run after the iterations of `second` on all earlier items.
    pub fn let_pass(&mut self, first: &Sweep, second: &Sweep) -> Proved<()> {
        let order = Order::Ahead(first.header.counter, second.header.counter);
        let pairs = self.pairs(first.accesses.clone(), second.accesses.clone());
        pairs.into_iter().try_for_each(|(a, b)| self.keep_apart(a, b, order))
    }

    /// Makes sure that nothing in the region changes what these accesses read.
    pub fn keep_steady(&mut self, reads: impl IntoIterator<Item = usize>) -> Proved<()> {
        let writes = self.writes();
        for read in self.shared(reads) {
            // A declaration between the loops comes before every use of its variable.
            let mut writes = writes.iter().filter(|write| !write.node.kind.ends_with("VarDecl"));
            writes.try_for_each(|write| self.keep_apart(write, read, Order::Any))?;
        }
        Ok(())
    }

    /// Proves that two accesses never meet, or adds a guard under which they do not.
    pub fn keep_apart(&mut self, a: &Access, b: &Access, order: Order) -> Proved<()> {
        let is_one_object = a.place.root == b.place.root && a.place.root != Root::Unknown;
        if self.never_meet(a, b, order)
            || !is_one_object && (self.guard(a, b) || self.differ_in_type(a, b))
        {
            return Ok(());
        }
        let why = match order {
            _ if !is_one_object => {
                ", which cannot be tested beforehand; `restrict` would rule that out"
            }
            Order::Ahead(..) => " for different items",
            Order::Any => "",
        };
        refuse!("{} and {} may touch the same memory{why}", self.describe(a), self.describe(b))
    }

    /// Names an access for the user.
    pub fn describe(&self, access: &Access) -> String {
        let kind = if access.is_write { "write" } else { "read" };
        format!("the {kind} of {}", self.region.site.index.quote(access.node))
    }

    /// As [`never_meet`](Self::never_meet), for a write and a read within a few statements, where
    /// memory does not change its type.
    pub fn never_meet_in_one_pass(&self, write: &Access, read: &Access) -> bool {
        self.never_meet(write, read, Order::Any) || self.differ_in_type(write, read)
    }

    /// Whether it can be proved, with no guard, that two accesses never meet.
    pub fn never_meet(&self, a: &Access, b: &Access, order: Order) -> bool {
        if a.place.root != b.place.root || a.place.root == Root::Unknown {
            // Allocated memory may be used again as another type, so two arrays are rather tested.
            let is_scalar = |it: &Access| {
                it.place.is_fixed() || it.place.last_field().is_some() || it.node.ty.is_pointer()
            };
            return self.are_different_objects(&a.place, &b.place)
                || (is_scalar(a) || is_scalar(b)) && self.differ_in_type(a, b);
        }
        let Some(meeting) = meeting(a, b, &mut System::default()) else { return true };
        match order {
            Order::Any => !meeting.is_possible(),
            Order::Ahead(ahead, behind) => {
                !meeting.allows(&(Poly::counter(ahead) - &Poly::counter(behind).later() - 1))
            }
        }
    }
}
