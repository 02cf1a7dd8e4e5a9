//! Finding where the code between two sweeps touches their items.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::place::Step;
use crate::poly::Poly;
use crate::proof::{Order, Prover};
use crate::refusal::{Proved, refuse};
use crate::region::Region;
use crate::walk::{Access, Anchor, Subscript, Sweep};

pub(super) struct Visit {
    subscript: usize,
    /// The guards hold only for an index in the sweeps' range. Any other ends the putting off.
    pub must_be_in_range: bool,
}

impl Visit {
    pub fn subscript<'r>(&self, region: &'r Region) -> &'r Subscript {
        &region.trace.subscripts[self.subscript]
    }

    pub fn anchor<'r, 'u>(&self, region: &'r Region<'_, 'u>) -> &'r Anchor<'u> {
        &region.trace.anchors[self.subscript(region).anchor]
    }

    /// Whether the loop right around it may stay with one item, as a loop over its fields does.
    pub fn may_linger(&self, region: &Region) -> bool {
        let (accesses, start) = (&region.trace.accesses, self.anchor(region).accesses.start);
        let moves_on = |write: &Access| {
            let mut reads = self.subscript(region).reads.iter();
            write.is_write && reads.any(|&at| accesses[at].place == write.place)
        };
        let round = region.trace.rounds.iter().find(|round| round.contains(&start));
        round.is_some_and(|round| !accesses[round.clone()].iter().any(moves_on))
    }
}

/// Every conflict between the `moved` sweeps and the code between is behind one of these, in order.
pub(super) fn find(region: &Region, prover: &mut Prover, moved: &[&Sweep]) -> Proved<Vec<Visit>> {
    let between = region.sweeps[0].accesses.end..region.sweeps[1].steady.start;
    let mut found: BTreeMap<usize, bool> = BTreeMap::new();
    for sweep in moved {
        let item = Poly::counter(sweep.header.counter);
        for (swept, other) in prover.pairs(sweep.accesses.clone(), between.clone()) {
            let Err(reason) = prover.keep_apart(swept, other, Order::Any) else { continue };
            let is_one_array = swept.place.root == other.place.root;
            let position = match is_one_array {
                true => swept.place.steps.iter().position(|step| step.at() == Some(&item)),
                false => other.place.first_varying(),
            };
            let Some((position, step)) =
                position.and_then(|it| Some((it, other.place.steps.get(it)?)))
            else {
                return Err(reason);
            };
            if !is_one_array {
                let mut in_range = other.clone();
                in_range.place.steps[position] = Step::index(item.clone());
                let range = region.trace.range(sweep.header.counter);
                in_range.domain = other.domain.iter().cloned().chain(range).collect();
                prover.keep_apart(swept, &in_range, Order::Any)?;
            } else if !swept.place.prefix(0).is_fixed() {
                return Err(reason);
            }
            let Step::Index { subscript: Some(subscript), .. } = step else {
                return unknown_item(region, other);
            };
            *found.entry(*subscript).or_default() |= !is_one_array;
            let visit = Visit { subscript: *subscript, must_be_in_range: false };
            if !keeps_its_value(region, prover, &visit, visit.anchor(region).accesses.clone()) {
                return unknown_item(region, other);
            }
        }
    }

    let mut visits: Vec<Visit> = Vec::new();
    for (subscript, must_be_in_range) in found {
        let visit = Visit { subscript, must_be_in_range };
        match visits.iter_mut().find(|earlier| covers(region, prover, earlier, &visit)) {
            Some(earlier) => earlier.must_be_in_range |= must_be_in_range,
            None => visits.push(visit),
        }
    }
    Ok(visits)
}

fn unknown_item<T>(region: &Region, access: &Access) -> Proved<T> {
    let access = region.site.index.quote(access.node);
    refuse!(
        "which item {access} belongs to cannot be computed ahead of it; name its index in a statement of its own"
    )
}

/// Whether none of the accesses changes the visit's index.
fn keeps_its_value(region: &Region, prover: &Prover, visit: &Visit, during: Range<usize>) -> bool {
    let accesses = &region.trace.accesses;
    let mut writes = accesses[during].iter().filter(|access| access.is_write);
    writes.all(|write| {
        let mut reads = visit.subscript(region).reads.iter().map(|&at| &accesses[at]);
        reads.all(|read| prover.never_meet_in_one_pass(write, read))
    })
}

/// Whether the `later` visit is always to the item that the `earlier` has just been to.
fn covers(region: &Region, prover: &Prover, earlier: &Visit, later: &Visit) -> bool {
    let trace = &region.trace;
    let [first, second] = [earlier, later].map(|visit| visit.anchor(region));
    let block = &trace.blocks[first.block];
    let index = |visit: &Visit| {
        let Subscript { text, reads, .. } = visit.subscript(region);
        (text, reads.iter().map(|&at| trace.accesses[at].place.plain()).collect::<Vec<_>>())
    };
    // In an inner block the later one may run again, after whatever follows it.
    let end = if first.block == second.block { second.accesses.start } else { block.accesses.end };
    (first.block..block.end).contains(&second.block)
        && index(earlier) == index(later)
        && keeps_its_value(
            region,
            prover,
            earlier,
            first.accesses.start..end.min(trace.accesses.len()),
        )
}
