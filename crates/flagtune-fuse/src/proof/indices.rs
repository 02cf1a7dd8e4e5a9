//! Proving that two indices into one array differ.

use super::Order;
use crate::poly::{Atom, Poly};
use crate::walk::Counter;

/// What follows from the loops around some indices being in progress.
pub(super) struct Ranges<'a> {
    counters: &'a [Counter],
    /// The atoms that are at least 1, because a loop up to them has an iteration.
    positive: Vec<&'a Atom>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Least,
    Most,
}

impl<'a> Ranges<'a> {
    pub fn around(counters: &'a [Counter], indices: &[&Poly]) -> Self {
        let running = indices.iter().flat_map(|index| index.counters());
        let positive = running.filter_map(|counter| {
            let [low, high] = &counters[counter].bounds;
            let atom = high.atoms().next()?;
            let excess = (high.clone() - &atom.clone().into()).constant()?;
            (low.constant()? >= excess).then_some(atom)
        });
        Self { counters, positive: positive.collect() }
    }

    fn is_never_negative(&self, poly: &Poly) -> bool {
        let grows = |(atoms, factor): (&[Atom], i128)| {
            atoms.is_empty() || factor > 0 && atoms.iter().all(|atom| self.positive.contains(&atom))
        };
        poly.terms().all(grows) && poly.terms().map(|(_, factor)| factor).sum::<i128>() >= 0
    }

    /// The extreme of an index over all counters but the `kept`, between the `bounds` of each.
    pub fn extreme(
        &self,
        index: &Poly,
        end: End,
        kept: Option<usize>,
        bounds: fn(&Counter) -> &[Poly; 2],
    ) -> Option<Poly> {
        let Some(counter) = index.counters().filter(|counter| Some(*counter) != kept).max() else {
            return Some(index.clone());
        };
        let (slope, rest) = index.split(counter)?;
        let rises = self.is_never_negative(&slope);
        if !rises && !self.is_never_negative(&(Poly::default() - &slope)) {
            return None;
        }
        let [low, high] = bounds(&self.counters[counter]).clone();
        let at = if rises == (end == End::Most) { high - &1.into() } else { low };
        self.extreme(&(slope * &at + &rest), end, kept, bounds)
    }

    /// Whether `a` is greater than `b` in all the executions that are compared.
    fn exceeds(&self, a: &Poly, b: &Poly, order: Order) -> Option<bool> {
        let kept = match order {
            Order::Any => None,
            Order::Ahead(ahead, behind) => Some((ahead, behind)),
        };
        let least = self.extreme(a, End::Least, kept.map(|it| it.0), |it| &it.bounds)?;
        let most = self.extreme(b, End::Most, kept.map(|it| it.1), |it| &it.bounds)?;
        let gap = match kept {
            None => least - &most,
            Some((ahead, behind)) => {
                let ((slope, least), (other, most)) = (least.split(ahead)?, most.split(behind)?);
                // With equal slopes the gap is smallest for neighbouring items.
                (slope == other && self.is_never_negative(&slope))
                    .then(|| slope + &least - &most)?
            }
        };
        Some(self.is_never_negative(&(gap - &1.into())))
    }
}

pub(super) fn differ(counters: &[Counter], a: &Poly, b: &Poly, order: Order) -> bool {
    let ranges = Ranges::around(counters, &[a, b]);
    let mirrored = [a, b].map(|index| Poly::default() - index);
    [order, Order::Any].into_iter().any(|order| {
        ranges.exceeds(a, b, order) == Some(true)
            || ranges.exceeds(&mirrored[0], &mirrored[1], order) == Some(true)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..flagtune_testkit::seeded() })]

        #[test]
        fn indices_that_are_proved_to_differ_never_coincide(
            slope in -4..5i128,
            skew in prop_oneof![4 => Just(0i128), 1 => -1..2i128],
            [a_inner, b_inner, a_offset, b_offset] in prop::array::uniform4(-3..4i128),
            width in 1..4i128,
        ) {
            let counter = |high: i128| {
                let bounds = [0.into(), high.into()];
                Counter { written: bounds.clone(), bounds }
            };
            let counters = [counter(5), counter(width), counter(5), counter(width)];
            let index = |outer, slope: i128, inner: i128, offset: i128| {
                Poly::from(slope) * &Atom::Counter(outer).into()
                    + &(Poly::from(inner) * &Atom::Counter(outer + 1).into())
                    + &offset.into()
            };
            let (a, b) = (index(0, slope, a_inner, a_offset), index(2, slope + skew, b_inner, b_offset));
            let coincide = (0..5).any(|i| (0..i).any(|j| (0..width).any(|k| (0..width).any(|l| {
                slope * i + a_inner * k + a_offset == (slope + skew) * j + b_inner * l + b_offset
            }))));
            prop_assert!(!(coincide && differ(&counters, &a, &b, Order::Ahead(0, 2))));
        }
    }
}
