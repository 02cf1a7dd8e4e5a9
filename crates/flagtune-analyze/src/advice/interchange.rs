//! An inner loop that would run faster with the loop around it moved inside.

use super::{Advice, Adviser, Change, touches_one_element};
use crate::count::{Access, CACHE_LINE};
use crate::exit::Exits;
use crate::graph::{Operand, Operation, Operator, Phi};
use crate::nest::LoopId;
use crate::polynomial::Symbol;

/// Fewer rows than this are few enough streams for the cache and the prefetcher.
const MIN_ROWS: u64 = 32;
/// How many loops of a nest are considered.
const MAX_DEPTH: usize = 4;

/// How an access moves as one loop advances.
#[derive(Clone, Copy, PartialEq)]
enum Walk {
    Still,
    /// By this many bytes, within a cache line.
    Along(u64),
    Across,
    Irregular,
}

impl Adviser<'_> {
    pub(super) fn interchange(&self, inner: LoopId) -> Option<Advice> {
        let around: Vec<_> = self.evolution.nest.outwards(Some(inner)).take(MAX_DEPTH).collect();
        (1..around.len()).find_map(|last| self.interchange_ends(&around[..=last]))
    }

    /// Advice for a sum of floating-point numbers, which no compiler may split, inside a loop of many such.
    pub(super) fn jam(&self, inner: LoopId) -> Option<Advice> {
        let chain @ [_, outer] = <[LoopId; 2]>::try_from(Vec::from_iter(
            self.evolution.nest.outwards(Some(inner)).take(2),
        ))
        .ok()?;
        let is_long = |&id: &LoopId| {
            let exits = &self.exits[id];
            exits.trips.as_ref().is_some_and(|trips| !trips.varies(self.evolution, outer))
                && exits.constant_trips().is_none_or(|trips| trips >= MIN_ROWS)
        };
        let waits = self.tallies[inner].counts.flops > 0
            && self.evolution.nest.loops[outer].children.len() == 1;
        let writes = self
            .accesses(inner)
            .iter()
            .any(|access| access.writes && self.walk(access, inner) != Walk::Still);
        // One sum that runs through both loops has a single order to keep.
        let carries = self.evolution.function.blocks[self.evolution.nest.loops[outer].header]
            .phis
            .iter()
            .any(|phi| {
                self.evolution
                    .stride(&self.evolution.form(Operand::Value(phi.result)), outer)
                    .is_none()
            });
        (waits
            && !writes
            && !carries
            && chain.iter().all(is_long)
            && self.may_interchange(&chain)?)
        .then_some(())?;
        self.at(inner, None, Change::Jam { outer: self.exits[outer].location.clone()? })
    }

    /// Advice to swap the first loop of `chain`, which is the innermost, with the last.
    fn interchange_ends(&self, chain: &[LoopId]) -> Option<Advice> {
        let &[inner, .., outer] = chain else { return None };
        let outer_location = self.exits[outer].location.clone()?;
        let suits = |&id: &LoopId| {
            let Exits { trips, location, .. } = &self.exits[id];
            self.evolution.nest.loops[id].children.len() <= 1
                && trips.as_ref().is_some_and(|trips| !trips.varies(self.evolution, outer))
                && !location.as_ref().is_some_and(|it| self.remarks.interchanged(it))
        };
        let few_rows = self.exits[inner].constant_trips().is_some_and(|rows| rows < MIN_ROWS);
        if few_rows || !chain.iter().all(suits) {
            return None;
        }
        let accesses = self.accesses(inner);
        let crossing =
            |id| accesses.iter().filter(move |access| self.walk(access, id) == Walk::Across);
        let culprit =
            crossing(inner).find(|access| matches!(self.walk(access, outer), Walk::Along(_)))?;
        // A transposition crosses rows either way round.
        if crossing(outer).next().is_some() {
            return None;
        }
        let sums = self.may_interchange(chain)?;
        let (array, stride) = (self.array_name(culprit), self.constant_stride(culprit, inner));
        self.at(
            inner,
            culprit.location,
            Change::Interchange { array, stride, outer: outer_location, sums },
        )
    }

    fn walk(&self, access: &Access, id: LoopId) -> Walk {
        let evolution = self.evolution;
        // With a table of row pointers, moving along the table crosses rows.
        let row =
            evolution.base(&access.address).and_then(|row| Some((row, evolution.source(row)?)));
        let mut address = access.address.clone();
        if let Some((row, table)) = row {
            match evolution.stride(&table, id) {
                None => return Walk::Irregular,
                Some(stride) if !stride.is_zero() => return Walk::Across,
                Some(_) => address = &address - &Symbol::Value(row).into(),
            }
        }
        match evolution.stride(&address, id).map(|stride| stride.constant().map(i64::unsigned_abs))
        {
            None => Walk::Irregular,
            Some(Some(0)) => Walk::Still,
            Some(Some(bytes @ ..CACHE_LINE)) => Walk::Along(bytes),
            Some(_) => Walk::Across,
        }
    }

    /// Whether the nest keeps a running sum, or `None` if swapping the loops might change more
    /// than that sum's rounding.
    fn may_interchange(&self, chain: &[LoopId]) -> Option<bool> {
        let (function, nest) = (self.evolution.function, self.evolution.nest);
        let &[inner, ref middle @ .., outer] = chain else { return None };
        if self.evolution.is_opaque(outer) {
            return None;
        }
        let accesses: Vec<_> = chain.iter().flat_map(|&id| self.accesses(id)).collect();
        for accesses in
            self.by_array(&accesses)?.values().filter(|all| all.iter().any(|it| it.writes))
        {
            let ends = (self.walk(accesses[0], inner), self.walk(accesses[0], outer));
            let element = match ends {
                (Walk::Across | Walk::Still, Walk::Along(bytes))
                | (Walk::Along(bytes), Walk::Still) => bytes,
                _ => return None,
            };
            // An element's updates keep their order if only one of the loops comes back to it.
            let reorders = middle.iter().any(|&id| match self.walk(accesses[0], id) {
                Walk::Across => false,
                Walk::Still => ends.0 != Walk::Across || middle.len() > 1,
                Walk::Along(_) | Walk::Irregular => true,
            });
            if reorders || !touches_one_element(accesses, element) {
                return None;
            }
        }
        let mut sums = false;
        for &id in chain {
            for phi in &function.blocks[nest.loops[id].header].phis {
                let counts = self
                    .evolution
                    .stride(&self.evolution.form(Operand::Value(phi.result)), id)
                    .is_some();
                if !(counts || (middle.is_empty() && self.only_accumulates(phi, inner, outer))) {
                    return None;
                }
                sums |= !counts;
            }
        }
        Some(sums)
    }

    /// Whether a value is only added to, or handed on to the inner loop to be added to.
    fn only_accumulates(&self, phi: &Phi, inner: LoopId, outer: LoopId) -> bool {
        let (function, nest) = (self.evolution.function, self.evolution.nest);
        let users = |value, id| self.code(id).filter(move |it| it.uses().any(|used| used == value));
        let own = Operand::Value(phi.result);
        let inner_phis = &function.blocks[nest.loops[inner].header].phis;
        if !inner_phis.iter().any(|it| it.result == phi.result) {
            let handed_on =
                inner_phis.iter().any(|it| it.incoming.iter().any(|&(_, from)| from == own));
            return handed_on
                && users(phi.result, outer).chain(users(phi.result, inner)).next().is_none();
        }
        let [update] = users(phi.result, inner).collect::<Vec<_>>()[..] else { return false };
        let adds = match (&update.operation, &update.operands[..]) {
            (Operation::Binary(Operator::Add), [a, b]) => a != b,
            (Operation::Binary(Operator::Subtract), [_, b]) => *b != own,
            (Operation::MultiplyAdd, [a, b, _]) => *a != own && *b != own,
            _ => false,
        };
        adds && update.result.is_some_and(|sum| {
            let fed_back = phi.incoming.iter().any(|&(_, from)| from == Operand::Value(sum));
            // A compiler that cannot rule out aliasing also stores each partial sum.
            fed_back
                && users(sum, inner).all(|user| match &user.operation {
                    Operation::Memory(transfer) => transfer
                        .to
                        .as_ref()
                        .is_some_and(|to| !self.evolution.varies(&self.evolution.sum(to), inner)),
                    _ => false,
                })
        })
    }
}
