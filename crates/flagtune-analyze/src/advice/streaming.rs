//! Stores that fill whole cache lines which nothing reads first.

use super::{Advice, Adviser, Change};
use crate::count::{Access, accesses};
use crate::graph::Kind;
use crate::nest::LoopId;
use crate::roofline::Bound;

/// A shorter run of stores spends too much of itself on partial lines.
const MIN_RUN_BYTES: u64 = 1024;

impl Adviser<'_> {
    pub(super) fn streaming(&self, id: LoopId) -> Option<Advice> {
        let (nest, tally) = (self.evolution.nest, &self.tallies[id]);
        self.exits[id].trips.as_ref()?;
        if tally.counts.bound(self.machine) != Bound::Memory || !tally.uncounted.is_empty() {
            return None;
        }
        // A store on one side of a branch leaves gaps.
        let certain = [nest.loops[id].header, *nest.loops[id].latches.first()?];
        let stores = certain.into_iter().flat_map(|block| accesses(self.evolution, block));
        let all = self.accesses(id);
        let arrays = self.by_array(&all)?;
        stores.filter(|access| access.writes && access.ty.kind != Kind::Other).find_map(|store| {
            let bytes =
                store.ty.bytes.filter(|&bytes| self.constant_stride(&store, id) == Some(bytes))?;
            let array = self.evolution.array(&store.address)?;
            let on_stack = self.evolution.function.values[array.0].stack_bytes.is_some();
            let short = self.exits[id]
                .constant_trips()
                .is_some_and(|trips| trips.saturating_mul(bytes) < MIN_RUN_BYTES);
            if on_stack || short || arrays.get(&array)?.iter().any(|access| !access.writes) {
                return None;
            }
            let cache = self.machine.cache_bytes;
            let if_larger_than = match self.elements_written(&store, id) {
                Some(elements) if elements.saturating_mul(bytes) <= cache => return None,
                Some(_) => None,
                None => Some(cache),
            };
            self.at(
                id,
                store.location,
                Change::StreamStores { array: self.array_name(&store), if_larger_than },
            )
        })
    }

    /// How many elements a store covers in its whole nest, if that is a constant.
    fn elements_written(&self, store: &Access, id: LoopId) -> Option<u64> {
        let around = self.evolution.nest.outwards(Some(id));
        let mut moving = around.filter(|&id| self.constant_stride(store, id) != Some(0));
        moving.try_fold(1u64, |elements, id| {
            Some(elements.saturating_mul(self.exits[id].constant_trips()?))
        })
    }
}
