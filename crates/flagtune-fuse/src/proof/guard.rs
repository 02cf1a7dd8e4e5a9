//! The conditions that a patch tests before it takes the fused path.

use std::collections::BTreeSet;

use super::Prover;
use super::indices::{End, Ranges};
use crate::place::{Place, Root, Step};
use crate::poly::{Atom, Poly};
use crate::refusal::{Proved, refuse};
use crate::walk::Access;

/// Past this the test is too long to read.
const MOST_TESTS: usize = 40;

#[derive(Clone, Default)]
pub(crate) struct Guards {
    on_bounds: Vec<String>,
    extents: Vec<Extent>,
    /// Pairs of extents that must not overlap.
    apart: BTreeSet<(usize, usize)>,
    /// A test reads memory that the loops read only if they have an iteration.
    pub(super) needs_an_item: bool,
}

/// The elements of an array from one index to just below another.
#[derive(Clone)]
struct Extent {
    array: String,
    bounds: [Poly; 2],
}

impl Guards {
    fn require(&mut self, test: String) {
        if !self.on_bounds.contains(&test) {
            self.on_bounds.push(test);
        }
    }

    /// Adds an extent, or widens one that differs only by constants.
    fn add(&mut self, extent: Extent) -> usize {
        for (position, known) in self.extents.iter_mut().enumerate() {
            let shift = |end: usize| (extent.bounds[end].clone() - &known.bounds[end]).constant();
            if let (true, Some(low), Some(high)) = (known.array == extent.array, shift(0), shift(1))
            {
                let [start, end] = known.bounds.clone();
                known.bounds = [start + &low.min(0).into(), end + &high.max(0).into()];
                return position;
            }
        }
        self.extents.push(extent);
        self.extents.len() - 1
    }
}

impl Prover<'_, '_> {
    /// Whether a test that the two do not overlap could be added.
    pub(super) fn guard(&mut self, a: &Access, b: &Access) -> bool {
        let (Some(a), Some(b)) = (self.extent(&a.place), self.extent(&b.place)) else {
            return false;
        };
        let (a, b) = (self.guards.add(a), self.guards.add(b));
        self.guards.apart.insert((a.min(b), a.max(b)));
        true
    }

    pub fn require_equal(&mut self, a: &Poly, b: &Poly) -> Proved<()> {
        let test = format!("{} == {}", self.bound(a)?, self.bound(b)?);
        self.guards.require(test);
        Ok(())
    }

    pub fn require_not_negative(&mut self, bound: &Poly) -> Proved<()> {
        let test = format!("{} >= 0", self.bound(bound)?);
        self.guards.require(test);
        Ok(())
    }

    /// A sweep's bound, as a `long` at the start of the region.
    pub fn bound(&mut self, bound: &Poly) -> Proved<String> {
        self.sum(bound)
            .ok_or_else(|| "a loop's bound cannot be computed before the first loop".into())
    }

    /// Every condition as C, in an order in which they are safe to evaluate.
    pub fn conditions(&mut self) -> Proved<Vec<String>> {
        let Guards { on_bounds, extents, apart, .. } = self.guards.clone();
        if apart.len() > MOST_TESTS {
            refuse!("{} pairs of arrays may overlap; `restrict` would rule that out", apart.len());
        }
        let mut tests = on_bounds;
        for (a, b) in apart {
            let mut address = |extent: usize, end: usize| {
                let Extent { array, bounds } = &extents[extent];
                let moved = self.moved(array, &bounds[end]).expect("an extent can be written");
                format!("(__UINTPTR_TYPE__){moved}")
            };
            let [a0, a1, b0, b1] = [address(a, 0), address(a, 1), address(b, 0), address(b, 1)];
            tests.push(format!("({a1} <= {b0}\n    || {b1} <= {a0})"));
        }
        if self.guards.needs_an_item && !tests.is_empty() {
            tests.insert(0, self.has_items()?);
        }
        Ok(tests)
    }

    /// The test that the sweeps have an iteration.
    pub fn has_items(&mut self) -> Proved<String> {
        let [low, high] = self.range()?;
        Ok(format!("{low} < {high}"))
    }

    /// The sweeps' bounds.
    pub fn range(&mut self) -> Proved<[String; 2]> {
        let region = self.region;
        let [low, high] = &region.trace.counters[region.sweeps[0].header.counter].written;
        Ok([self.bound(low)?, self.bound(high)?])
    }

    /// All that the accesses to a place can touch.
    fn extent(&mut self, place: &Place) -> Option<Extent> {
        let last_index = || place.steps.iter().rposition(|step| matches!(step, Step::Index { .. }));
        let Some(position) = place.first_varying().or_else(last_index) else {
            return self.whole(&place.prefix(0));
        };
        let (array, inside) = (place.prefix(position), &place.steps[position..]);
        if inside.contains(&Step::Elements) {
            return None;
        }
        let bounds = inside[0].at().and_then(|index| {
            let ranges = Ranges::around(&self.region.trace.counters, &[index]);
            let extreme = |end| ranges.extreme(index, end, None, |counter| &counter.written);
            Some([extreme(End::Least)?, extreme(End::Most)? + &1.into()])
        });
        let bounds = match (bounds, array.steps.split_last()) {
            (Some(bounds), _) => bounds,
            (None, Some((Step::Elements, _))) => {
                [0.into(), Atom::Load(place.prefix(position - 1).then(Step::Size)).into()]
            }
            (None, _) if matches!(place.root, Root::Variable(_)) => return self.whole(&array),
            (None, _) => return None,
        };
        bounds.iter().try_for_each(|bound| self.sum(bound).map(drop))?;
        Some(Extent { array: self.array(&array)?, bounds })
    }

    fn whole(&mut self, object: &Place) -> Option<Extent> {
        let array = match object.root {
            Root::This => "this".into(),
            _ => format!("&{}", self.object(object)?),
        };
        Some(Extent { array, bounds: [0.into(), 1.into()] })
    }
}
