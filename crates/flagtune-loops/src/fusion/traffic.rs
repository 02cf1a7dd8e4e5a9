//! The bytes that loops move, and those that fusing them saves.

use std::collections::BTreeMap;

use crate::fusion::Kind;
use crate::place::{Place, Step};
use crate::region::Region;
use crate::walk::Sweep;

/// Bytes for each item, supposing that nothing stays in the cache from one loop to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traffic {
    /// What the loops that sweep all the items move together.
    pub swept: u64,
    /// How much of that an earlier sweep has moved already: the paper's S.
    pub repeated: u64,
}

impl Traffic {
    /// The share of all traffic that is saved, if a middle loop visits this share of the items.
    ///
    /// For N items, N' of them visited, staging saves N·S − (N + N') bytes, or (N + N')(S − 1) if
    /// each is visited once.
    pub fn saving(self, kind: Kind, visited: f64) -> f64 {
        let (swept, size) = (self.swept.max(1) as f64, self.repeated as f64);
        match kind {
            Kind::Adjacent => size / swept,
            Kind::Staged => (size - (1.0 + visited)) / (swept + visited * size),
            Kind::StagedOnce => (1.0 + visited) * (size - 1.0) / (swept + visited * size),
        }
    }

    pub(crate) fn of(region: &Region) -> Self {
        let mut traffic = Self { swept: 0, repeated: 0 };
        let mut seen = BTreeMap::new();
        for (array, bytes) in region.sweeps.iter().flat_map(|sweep| collections(region, sweep)) {
            let earlier = seen.insert(array, bytes).unwrap_or(0);
            traffic.swept = traffic.swept.saturating_add(bytes);
            traffic.repeated = traffic.repeated.saturating_add(earlier.min(bytes));
        }
        traffic
    }
}

/// The arrays that a sweep goes through, with the bytes of an item in each.
pub(crate) fn collections(region: &Region, sweep: &Sweep) -> BTreeMap<Place, u64> {
    let (index, trace, own) = (region.site.index, &region.trace, sweep.header.counter);
    let mut arrays = BTreeMap::new();
    for access in &trace.accesses[sweep.accesses.clone()] {
        let steps = &access.place.steps;
        let follows = |step: &Step| step.at().is_some_and(|at| at.counters().contains(&own));
        let Some(position) = steps.iter().position(follows) else { continue };
        let record = match steps.get(position + 1) {
            Some(Step::Field(field)) => index.owner(*field),
            _ => None,
        };
        let inner = steps.iter().filter_map(Step::at).flat_map(|at| at.counters());
        let trips = inner.filter(|counter| *counter != own).filter_map(|counter| {
            let [low, high] = &trace.counters[counter].bounds;
            u64::try_from((high.clone() - low).constant()?).ok()
        });
        // Memory moves by the line, so touching one field moves the whole item.
        let bytes = match record {
            Some(record) => index.record_bytes(record),
            None => trips.fold(index.bytes(&access.node.ty), u64::saturating_mul),
        };
        let most = arrays.entry(access.place.prefix(position)).or_default();
        *most = bytes.max(*most);
    }
    arrays
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn savings_are_those_of_the_papers_equations() {
        let (items, visited, size) = (1000.0, 400.0, 48.0);
        let before = size * (2.0 * items + visited);
        let saved =
            |kind| before * Traffic { swept: 96, repeated: 48 }.saving(kind, visited / items);
        assert!((saved(Kind::Staged) - (items * size - (items + visited))).abs() < 1e-6);
        assert!((saved(Kind::StagedOnce) - (items + visited) * (size - 1.0)).abs() < 1e-6);
    }

    #[test]
    fn the_papers_nodes_save_its_32_percent_when_all_are_visited() {
        let saving = Traffic { swept: 96, repeated: 48 }.saving(Kind::Staged, 1.0);
        assert_eq!((100.0 * saving).round(), 32.0);
    }
}
