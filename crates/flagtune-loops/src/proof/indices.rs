//! When two indices into one array are equal.
//!
//! `i * n + j` is not linear, but if `j` varies by less than `n` it is equal to another such index
//! only where both rows and both columns are, and that is linear again.

use super::{Facts, Ranges};
use crate::linear::System;
use crate::place::Step;
use crate::poly::{End, Poly};
use crate::walk::Access;

/// A constant factor below this is more likely a step than the length of a row.
const SHORTEST_ROW: i128 = 32;

/// The executions of `a`, and the [later](Poly::later) ones of `b`, that may touch the same part of
/// their one object. `None` if they are in different fields.
pub(crate) fn meeting(a: &Access, b: &Access, facts: &mut dyn Facts) -> Option<System> {
    let pairs = a.place.steps.iter().zip(&b.place.steps);
    let is_member = |step: &Step| matches!(step, Step::Field(_) | Step::Base(_));
    if pairs.clone().any(|(a, b)| is_member(a) && is_member(b) && a != b) {
        return None;
    }
    let domain = Vec::from_iter(a.domain.iter().cloned().chain(b.domain.iter().map(Poly::later)));
    let mut ranges = Ranges::over(&domain, facts);
    let differences = pairs.filter_map(|(a, b)| Some(a.at()?.clone() - &b.at()?.later()));
    let zeros = Vec::from_iter(differences.flat_map(|it| dimensions(it, &mut ranges)));
    Some(ranges.system().and_zero(&zeros))
}

/// Polynomials that are all 0 where this one is.
fn dimensions(difference: Poly, ranges: &mut Ranges) -> Vec<Poly> {
    let varying = difference.atoms().filter(|atom| !atom.is_fixed());
    let slopes = varying.filter_map(|atom| {
        let (slope, _) = difference.split(atom).filter(|(slope, _)| slope.is_fixed())?;
        let (leading, factor) = slope.leading()?;
        let is_long = !leading.is_empty() || factor.abs() >= SHORTEST_ROW;
        is_long.then(|| ((leading.len(), atom), Poly::from(factor.signum()) * &slope))
    });
    let mut strides = Vec::from_iter(slopes);
    strides.sort();
    let mut strides = Vec::from_iter(strides.into_iter().map(|(_, stride)| stride));
    strides.dedup();

    let mut ways = Vec::new();
    for stride in &strides {
        let Some((rows, columns)) = difference.divide(stride) else { continue };
        let extremes = [End::Least, End::Most].map(|end| ranges.extreme(&columns, end));
        let [Some(least), Some(most)] = extremes else { continue };
        // `n - 1 - j` is a column, although it holds a whole stride.
        for carry in [0, 1, -1] {
            let carried = Poly::from(carry) * stride;
            let needs =
                [least.clone() + &carried, -&(most.clone() + &carried)].map(|it| it + stride - 1);
            let is_proved = needs.iter().all(|it| ranges.proves(it));
            if is_proved || carry == 0 {
                ways.push((is_proved, needs, [rows.clone() - carry, columns.clone() + &carried]));
            }
        }
    }
    ways.sort_by_key(|(is_proved, ..)| !is_proved);
    let holds = |needs: &[Poly; 2], ranges: &mut Ranges| {
        ranges.system().and(needs).is_possible() && needs.iter().all(|it| ranges.ensure(it))
    };
    match ways.into_iter().find(|(is_proved, needs, _)| *is_proved || holds(needs, ranges)) {
        Some((.., parts)) => parts.into_iter().flat_map(|it| dimensions(it, ranges)).collect(),
        None => vec![difference],
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::poly::Atom;

    /// Tests every assumption against one value of the only fixed atom.
    struct Width(i128);

    const WIDTH: Atom = Atom::BlockSize(0);

    fn value(poly: &Poly, width: i128, counters: [i128; 4]) -> i128 {
        let numeric = poly.replace(&mut |atom| match atom {
            Atom::Counter(counter) => Some(counters[*counter].into()),
            _ => Some(width.into()),
        });
        numeric.constant().unwrap()
    }

    impl Facts for Width {
        fn known(&self) -> System {
            System::default()
        }

        fn assume(&mut self, constraint: &Poly) -> bool {
            value(constraint, self.0, [0; 4]) >= 0
        }
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn equal_indices_are_equal_in_every_dimension(
            width in 1..5i128,
            [pad, overhang] in prop::array::uniform2(-1..3i128),
            [rows, offset] in prop::array::uniform2(-2..3i128),
            is_mirrored: bool,
        ) {
            let [i, j, k, l] = [0, 1, 2, 3].map(Poly::counter);
            let (stride, columns) = (Poly::from(WIDTH) + pad, Poly::from(WIDTH) + overhang);
            let column = if is_mirrored { stride.clone() - &l - 1 } else { l.clone() };
            let difference = (i.clone() - &k + rows) * &stride + &j - &column + offset;
            let ends = [(i, 3.into()), (j, columns.clone()), (k, 3.into()), (l, columns)];
            let domain = ends.into_iter().flat_map(|(it, end): (Poly, Poly)| [end - &it - 1, it]);
            let (domain, mut facts) = (Vec::from_iter(domain), Width(width));
            let zeros = dimensions(difference.clone(), &mut Ranges::over(&domain, &mut facts));
            for point in (0..3 * 6 * 3 * 6).map(|it| [it % 3, it / 3 % 6, it / 18 % 3, it / 54]) {
                let is_inside = point[1].max(point[3]) < width + overhang;
                if is_inside && value(&difference, width, point) == 0 {
                    prop_assert!(zeros.iter().all(|zero| value(zero, width, point) == 0));
                }
            }
        }
    }
}
