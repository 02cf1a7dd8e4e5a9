//! Integer expressions as polynomials, so that indices and bounds can be compared.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Sub};

use crate::place::Place;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Atom {
    /// The counter of a loop. Inner loops have higher numbers.
    Counter(usize),
    /// The value that a place holds throughout the region.
    Load(Place),
    /// A conversion to the named type, which may change the value.
    Cast(String, Poly),
    /// The result of any other operation on values that do not change.
    Operation(String, Vec<Poly>),
    /// An operand as the user wrote it. Only for writing guards, never for proofs.
    Text(String),
}

/// Sorted products of atoms, each with a coefficient that is not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Poly(BTreeMap<Vec<Atom>, i128>);

impl Poly {
    pub fn terms(&self) -> impl DoubleEndedIterator<Item = (&[Atom], i128)> {
        self.0.iter().map(|(atoms, coefficient)| (&**atoms, *coefficient))
    }

    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.0.keys().flatten()
    }

    pub fn counters(&self) -> impl Iterator<Item = usize> {
        self.atoms().filter_map(|atom| match atom {
            Atom::Counter(counter) => Some(*counter),
            _ => None,
        })
    }

    /// Whether it has one value throughout the region.
    pub fn is_fixed(&self) -> bool {
        self.counters().next().is_none()
    }

    pub fn constant(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.0.values().sum())
    }

    /// Whether it is small enough to work with, and too small to be meant to wrap around.
    pub fn is_modest(&self) -> bool {
        let is_modest =
            |(atoms, factor): (&[Atom], i128)| atoms.len() <= 4 && factor.abs() < 1 << 31;
        self.0.len() <= 16 && self.terms().all(is_modest)
    }

    /// `(slope, rest)` such that this is `slope * counter + rest`, if it is linear in the counter.
    pub fn split(&self, counter: usize) -> Option<(Self, Self)> {
        let (mut slope, mut rest) = (Self::default(), Self::default());
        for (atoms, coefficient) in self.terms() {
            let others: Vec<Atom> =
                atoms.iter().filter(|atom| **atom != Atom::Counter(counter)).cloned().collect();
            match atoms.len() - others.len() {
                0 => rest.add_term(others, coefficient),
                1 => slope.add_term(others, coefficient),
                _ => return None,
            }
        }
        Some((slope, rest))
    }

    /// Visits every place whose value this depends on.
    pub fn loads<'a>(&'a self, visit: &mut impl FnMut(&'a Place)) {
        for atom in self.atoms() {
            match atom {
                Atom::Load(place) => {
                    visit(place);
                    place.loads(visit);
                }
                Atom::Cast(_, operand) => operand.loads(visit),
                Atom::Operation(_, operands) => operands.iter().for_each(|it| it.loads(visit)),
                Atom::Counter(_) | Atom::Text(_) => {}
            }
        }
    }

    fn add_term(&mut self, atoms: Vec<Atom>, coefficient: i128) {
        let sum = self.0.remove(&atoms).unwrap_or(0).saturating_add(coefficient);
        if sum != 0 {
            self.0.insert(atoms, sum);
        }
    }
}

impl From<i128> for Poly {
    fn from(constant: i128) -> Self {
        Self((constant != 0).then_some((Vec::new(), constant)).into_iter().collect())
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Self {
        Self(BTreeMap::from([(vec![atom], 1)]))
    }
}

impl Add<&Poly> for Poly {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        other.terms().for_each(|(atoms, coefficient)| self.add_term(atoms.into(), coefficient));
        self
    }
}

impl Sub<&Poly> for Poly {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        self + &(Self::from(-1) * other)
    }
}

impl Mul<&Poly> for Poly {
    type Output = Self;

    fn mul(self, other: &Self) -> Self {
        let mut product = Self::default();
        for (left, a) in self.terms() {
            for (right, b) in other.terms() {
                let mut atoms = [left, right].concat();
                atoms.sort();
                product.add_term(atoms, a.saturating_mul(b));
            }
        }
        product
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value(poly: &Poly, counters: &[i128]) -> i128 {
        let of = |atom: &Atom| -> i128 {
            Poly::from(atom.clone()).counters().map(|it| counters[it]).sum()
        };
        let product = |atoms: &[Atom]| atoms.iter().map(of).product::<i128>();
        poly.terms().map(|(atoms, factor)| factor * product(atoms)).sum()
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn polynomials_compute_what_their_expressions_do(
            steps in prop::collection::vec((0..3, 0..3usize, -4..5i128), 0..8),
            counters in prop::array::uniform3(-9..9i128),
        ) {
            let (mut poly, mut expected) = (Poly::from(1), 1);
            for (operator, counter, offset) in steps {
                let operand = Poly::from(Atom::Counter(counter)) + &offset.into();
                let number = counters[counter] + offset;
                (poly, expected) = match operator {
                    0 => (poly + &operand, expected + number),
                    1 => (poly - &operand, expected - number),
                    _ => (poly * &operand, expected * number),
                };
            }
            prop_assert_eq!(value(&poly, &counters), expected);
            if let Some((slope, rest)) = poly.split(0) {
                prop_assert_eq!(slope * &Atom::Counter(0).into() + &rest, poly);
            }
        }
    }
}
