//! Two loops or nests in a row that sweep the same array.

use std::collections::HashSet;
use std::iter::successors;

use super::{Advice, Adviser, Change, touches_one_element};
use crate::count::Access;
use crate::evolution::is_opaque;
use crate::graph::{BlockId, Operation, Transfer, ValueId};
use crate::nest::LoopId;
use crate::polynomial::Symbol;
use crate::roofline::Bound;

/// A sweep of less than this is still in the first cache level when the next loop starts.
const MIN_SWEEP_BYTES: u64 = 32 << 10;
/// How many blocks of set-up and tests for an empty range may lie between the loops.
const MAX_BLOCKS_BETWEEN: usize = 8;

impl Adviser<'_> {
    /// For an innermost loop, or else for the nest that holds nothing but it.
    pub(super) fn fusion(&self, innermost: LoopId) -> Option<Advice> {
        let loops = &self.evolution.nest.loops;
        let around = |id: &LoopId| {
            let parent = loops[*id].parent.filter(|&it| loops[it].children.len() == 1)?;
            self.accesses(parent).iter().all(|access| !access.writes).then_some(parent)
        };
        successors(Some(innermost), around).find_map(|outermost| self.fusion_of_nest(outermost))
    }

    /// A loop, then its only child, and so on; `None` if one has several.
    fn nest_from(&self, outermost: LoopId) -> Option<Vec<LoopId>> {
        let children = |id: &LoopId| &self.evolution.nest.loops[*id].children;
        let nest: Vec<_> =
            successors(Some(outermost), |id| children(id).first().copied()).collect();
        nest.iter().all(|id| children(id).len() < 2).then_some(nest)
    }

    fn fusion_of_nest(&self, outermost: LoopId) -> Option<Advice> {
        let (following, between) = self.next_loop(outermost)?;
        let (firsts, seconds) = (self.nest_from(outermost)?, self.nest_from(following)?);
        let (first, second) = (*firsts.last()?, *seconds.last()?);
        let next = self.exits[following]
            .location
            .clone()
            .filter(|it| Some(it) != self.exits[outermost].location.as_ref())?;
        let trips = |id: &LoopId| self.exits[*id].trips.as_ref();
        let are_as_long = |(a, b)| trips(a).zip(trips(b)).is_some_and(|(a, b)| a.equals(b));
        let swept_bytes =
            firsts.iter().try_fold(self.tallies[first].counts.bytes(), |bytes, id| {
                Some(bytes.saturating_mul(trips(id)?.constant()?))
            });
        if firsts.len() != seconds.len()
            || !firsts.iter().zip(&seconds).all(are_as_long)
            || swept_bytes.is_some_and(|bytes| bytes < MIN_SWEEP_BYTES)
            || [first, second]
                .iter()
                .all(|&id| self.tallies[id].counts.bound(self.machine) == Bound::Compute)
            || [outermost, following].iter().any(|&id| self.evolution.is_opaque(id))
            || self.needs_result(&firsts, &between, &seconds)
        {
            return None;
        }

        // Write the second loop's addresses as if it were the first.
        let earlier = self.accesses(first);
        let mut later = self.accesses(second);
        let rename = |symbol| {
            let depth = seconds.iter().position(|&id| symbol == Symbol::Iteration(id));
            depth.map_or(symbol, |depth| Symbol::Iteration(firsts[depth]))
        };
        for access in &mut later {
            access.address = access.address.substitute(|symbol| rename(symbol).into())?;
        }
        let read_between: Vec<_> = between
            .iter()
            .flat_map(|&block| crate::count::accesses(self.evolution, block))
            .collect();
        let (arrays, read_between) = (self.by_array(&earlier)?, self.by_array(&read_between)?);
        if arrays
            .iter()
            .any(|(array, all)| read_between.contains_key(array) && all.iter().any(|it| it.writes))
        {
            return None;
        }
        for (array, later) in self.by_array(&later)? {
            let Some(earlier) = arrays.get(&array) else { continue };
            let element = self.constant_stride(earlier[0], first).unwrap_or(0);
            let all = [&earlier[..], &later].concat();
            // What an outer loop comes back to is not finished until that loop ends.
            let is_revisited = |it: &&Access| {
                let stays = |&id: &LoopId| self.constant_stride(it, id) == Some(0);
                it.writes && firsts.iter().any(stays)
            };
            if !touches_one_element(&all, element) || all.iter().any(is_revisited) {
                return None;
            }
        }

        let mut swept: HashSet<_> = earlier.iter().map(|access| &access.address).collect();
        let moves = |access: &&Access| self.constant_stride(access, first).is_some_and(|it| it > 0);
        let again: Vec<_> = later
            .iter()
            .filter(|it| !it.writes)
            .filter(moves)
            .filter(|it| swept.remove(&it.address))
            .collect();
        let saved_bytes =
            again.iter().filter_map(|access| access.ty.bytes).fold(0, u64::saturating_add);
        self.at(
            outermost,
            None,
            Change::Fuse { array: self.array_name(again.first()?), next, saved_bytes },
        )
    }

    /// The loop that follows this one with nothing but set-up between, and those blocks.
    fn next_loop(&self, first: LoopId) -> Option<(LoopId, Vec<BlockId>)> {
        let (function, nest) = (self.evolution.function, self.evolution.nest);
        let parent = nest.loops[first].parent;
        let mut block = self.exits[first].edges.first()?.1.to;
        let mut between = Vec::new();
        while between.len() <= MAX_BLOCKS_BETWEEN {
            if nest.loop_of[block] != parent {
                let second = nest.loop_of[block]?;
                let sibling = nest.loops[second].parent == parent;
                return (sibling && second > first).then_some((second, between));
            }
            let current = &function.blocks[block];
            let writes = |operation: &Operation| {
                matches!(operation, Operation::Memory(Transfer { to: Some(_), .. }))
            };
            if current.instructions.iter().any(|it| is_opaque(it) || writes(&it.operation)) {
                return None;
            }
            between.push(block);
            let next =
                current.edges.iter().map(|edge| edge.to).min_by_key(|&to| nest.position[to])?;
            if nest.position[next] <= nest.position[block]
                || (current.edges.len() > 1 && !self.tests_range(block, first))
            {
                return None;
            }
            block = next;
        }
        None
    }

    /// Whether a block branches only on what decides the length of a loop.
    fn tests_range(&self, block: BlockId, id: LoopId) -> bool {
        let symbols = |block| {
            let operands = crate::exit::test(self.evolution, block)?.1;
            Some(operands.map(|it| self.evolution.form(it).symbols().collect::<Vec<_>>()).concat())
        };
        let range = self.exits[id].edges.first().and_then(|&(exit, _)| symbols(exit));
        symbols(block)
            .zip(range)
            .is_some_and(|(tested, range)| tested.iter().all(|it| range.contains(it)))
    }

    /// Whether the second loop uses a value from the first, as a normalisation uses a sum.
    fn needs_result(&self, firsts: &[LoopId], between: &[BlockId], seconds: &[LoopId]) -> bool {
        let (function, nest) = (self.evolution.function, self.evolution.nest);
        let (first, second) = (firsts[0], seconds[0]);
        let blocks = |id: &LoopId| &nest.loops[*id].blocks;
        let mut results: HashSet<ValueId> = HashSet::new();
        let earlier = firsts.iter().flat_map(blocks).chain(between);
        for &id in earlier.chain(seconds.iter().flat_map(blocks)) {
            let block = &function.blocks[id];
            let phis = block.phis.iter().map(|phi| {
                (Some(phi.result), phi.incoming.iter().filter_map(|it| it.1.value()).collect())
            });
            let code =
                block.instructions.iter().map(|it| (it.result, it.uses().collect::<Vec<_>>()));
            for (result, uses) in phis.chain(code) {
                let depends = uses.iter().any(|used| results.contains(used));
                if depends && nest.contains(second, id) {
                    return true;
                }
                results.extend(result.filter(|_| depends || nest.contains(first, id)));
            }
        }
        false
    }
}
