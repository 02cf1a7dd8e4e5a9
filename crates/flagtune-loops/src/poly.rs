//! Integer expressions as polynomials, so that indices and bounds can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Mul, Neg, Sub};
use std::slice;

use crate::place::Place;

/// The most that a size or an offset in a nest may be. Thirty of them still add up in an `int`.
pub(crate) const LARGEST: i128 = 1 << 26;

/// What is added to a counter's number to name it in the later of two executions.
const LATER: usize = 1 << 24;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Atom {
    /// The counter of a loop, which goes up by one. Inner loops have higher numbers.
    Counter(usize),
    /// The value that a place holds throughout the region.
    Load(Place),
    /// A conversion to the named type, which may change the value.
    Cast(String, Poly),
    /// The result of any other operator, in the named type.
    Operation { operator: String, ty: String, operands: Vec<Poly> },
    /// The second of these if the first is not negative, and otherwise the third.
    Choice(Box<[Poly; 3]>),
    /// A number that has a name in the source, so that a patch says `SIZE` and not 1000.
    Constant(String, i128),
    /// The number of values in each block of this counter. Proofs hold for any number above 0.
    BlockSize(usize),
}

impl Atom {
    pub fn operands(&self) -> &[Poly] {
        match self {
            Self::Cast(_, operand) => slice::from_ref(operand),
            Self::Operation { operands, .. } => operands,
            Self::Choice(parts) => &**parts,
            _ => &[],
        }
    }

    /// Whether it has one value throughout the region.
    pub fn is_fixed(&self) -> bool {
        !matches!(self, Self::Counter(_)) && self.operands().iter().all(Poly::is_fixed)
    }

    fn with_operands(&self, mut change: impl FnMut(&Poly) -> Poly) -> Self {
        match self {
            Self::Cast(ty, operand) => Self::Cast(ty.clone(), change(operand)),
            Self::Operation { operator, ty, operands } => Self::Operation {
                operator: operator.clone(),
                ty: ty.clone(),
                operands: operands.iter().map(change).collect(),
            },
            Self::Choice(parts) => Self::Choice(Box::new(parts.each_ref().map(change))),
            _ => self.clone(),
        }
    }
}

/// One end of a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum End {
    Least,
    Most,
}

/// Sorted products of atoms, each with a coefficient that is not 0.
///
/// Where a polynomial stands for a constraint, that says that it is not negative.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Poly(BTreeMap<Vec<Atom>, i128>);

impl Poly {
    pub fn counter(counter: usize) -> Self {
        Atom::Counter(counter).into()
    }

    pub fn term(atoms: &[Atom], coefficient: i128) -> Self {
        let mut term = Self::default();
        term.add_term(atoms.into(), coefficient);
        term
    }

    pub fn terms(&self) -> impl DoubleEndedIterator<Item = (&[Atom], i128)> {
        self.0.iter().map(|(atoms, coefficient)| (&**atoms, *coefficient))
    }

    /// The term of the highest degree, which decides the sign for large values.
    pub fn leading(&self) -> Option<(&[Atom], i128)> {
        self.terms().max_by_key(|(atoms, _)| atoms.len())
    }

    /// The sum of the terms that are wanted.
    pub fn only(&self, is_wanted: impl Fn(&[Atom], i128) -> bool) -> Self {
        let wanted = self.terms().filter(|(atoms, coefficient)| is_wanted(atoms, *coefficient));
        Self(wanted.map(|(atoms, coefficient)| (atoms.into(), coefficient)).collect())
    }

    /// The terms that change within the region.
    pub fn varying(&self) -> Self {
        self.only(|atoms, _| !atoms.iter().all(Atom::is_fixed))
    }

    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.0.keys().flatten()
    }

    /// Its atoms and those in their operands, the inner ones first.
    pub fn all_atoms(&self) -> Vec<&Atom> {
        let with_inner = |atom| Atom::operands(atom).iter().flat_map(Self::all_atoms).chain([atom]);
        self.atoms().flat_map(with_inner).collect()
    }

    pub fn counters(&self) -> BTreeSet<usize> {
        let counters = self.all_atoms().into_iter().filter_map(|atom| match atom {
            Atom::Counter(counter) => Some(*counter),
            _ => None,
        });
        counters.collect()
    }

    /// Whether it has one value throughout the region.
    pub fn is_fixed(&self) -> bool {
        self.atoms().all(Atom::is_fixed)
    }

    /// Whether it is a fixed value plus whole multiples of counters.
    pub fn is_affine(&self) -> bool {
        self.0.keys().all(|it| matches!(**it, [Atom::Counter(_)]) || it.iter().all(Atom::is_fixed))
    }

    /// Whether it has no counters but inside sums and products.
    pub fn is_regular(&self) -> bool {
        self.atoms().all(|atom| matches!(atom, Atom::Counter(_)) || atom.is_fixed())
    }

    /// The number that multiplies the counter alone.
    pub fn coefficient(&self, counter: usize) -> i128 {
        self.0.get(&[Atom::Counter(counter)][..]).copied().unwrap_or(0)
    }

    pub fn constant(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.0.values().sum())
    }

    /// Its value in this build, where named numbers count as numbers.
    pub fn value(&self) -> Option<i128> {
        self.evaluated().constant()
    }

    /// With the numbers in place of their names.
    pub fn evaluated(&self) -> Self {
        self.replace(&mut |atom| match atom {
            Atom::Constant(_, value) => Some((*value).into()),
            Atom::Operation { operator, operands, .. } if operator == "/" => {
                match (operands[0].constant()?, operands[1].constant()?) {
                    (left @ 0.., right @ 1..) => Some((left / right).into()),
                    _ => None,
                }
            }
            _ => None,
        })
    }

    /// Whether it is small enough to work with, and too small to be meant to wrap around.
    pub fn is_modest(&self) -> bool {
        let is_modest =
            |(atoms, factor): (&[Atom], i128)| atoms.len() <= 5 && factor.abs() < 1 << 31;
        self.0.len() <= 24
            && self.all_atoms().len() <= 200
            && self.evaluated().terms().all(is_modest)
    }

    /// `(slope, rest)` such that this is `slope * atom + rest`, if it is linear in the atom.
    pub fn split(&self, atom: &Atom) -> Option<(Self, Self)> {
        let (mut slope, mut rest) = (Self::default(), Self::default());
        for (atoms, coefficient) in self.terms() {
            let others: Vec<Atom> = atoms.iter().filter(|it| *it != atom).cloned().collect();
            match atoms.len() - others.len() {
                0 => rest.add_term(others, coefficient),
                1 => slope.add_term(others, coefficient),
                _ => return None,
            }
        }
        Some((slope, rest))
    }

    /// `(quotient, remainder)`. No term of the remainder is a multiple of the divisor's highest.
    pub fn divide(&self, divisor: &Self) -> Option<(Self, Self)> {
        let (leading, factor) = divisor.leading()?;
        let part_of_quotient = |(atoms, coefficient): (&[Atom], i128)| {
            let mut rest = atoms.to_vec();
            for atom in leading {
                rest.remove(rest.iter().position(|it| it == atom)?);
            }
            (coefficient % factor == 0).then(|| Self::term(&rest, coefficient / factor))
        };
        let (mut quotient, mut remainder) = (Self::default(), self.clone());
        // A divisor with two terms of one degree could go round in circles.
        for _ in 0..64 {
            let Some(part) = remainder.terms().find_map(part_of_quotient) else {
                return Some((quotient, remainder));
            };
            remainder = remainder - &(part.clone() * divisor);
            quotient = quotient + &part;
        }
        None
    }

    /// With each atom for which `replacement` has one replaced, the inner ones first.
    pub fn replace(&self, replacement: &mut dyn FnMut(&Atom) -> Option<Self>) -> Self {
        let mut sum = Self::default();
        for (atoms, coefficient) in self.terms() {
            let (mut kept, mut factors) = (Vec::new(), Vec::new());
            for atom in atoms {
                let atom = atom.with_operands(|operand| operand.replace(replacement));
                match replacement(&atom) {
                    Some(factor) => factors.push(factor),
                    None => kept.push(atom),
                }
            }
            kept.sort();
            match factors.is_empty() {
                true => sum.add_term(kept, coefficient),
                false => sum = sum + &factors.iter().fold(Self::term(&kept, coefficient), Mul::mul),
            }
        }
        sum
    }

    /// With a value in place of a counter.
    pub fn at(&self, counter: usize, value: &Self) -> Self {
        self.replace(&mut |atom| (*atom == Atom::Counter(counter)).then(|| value.clone()))
    }

    /// The same expression in another execution, which has counters of its own.
    pub fn later(&self) -> Self {
        self.replace(&mut |atom| match atom {
            Atom::Counter(counter) => Some(Self::counter(counter + LATER)),
            _ => None,
        })
    }

    /// How much greater the counter is in that other execution.
    pub fn advance(counter: usize) -> Self {
        Self::counter(counter + LATER) - &Self::counter(counter)
    }

    /// The constraint that holds exactly where this one does not.
    pub fn negation(&self) -> Self {
        -self - 1
    }

    /// Visits every place whose value this depends on.
    pub fn loads<'a>(&'a self, visit: &mut impl FnMut(&'a Place)) {
        for atom in self.all_atoms() {
            if let Atom::Load(place) = atom {
                visit(place);
                place.loads(visit);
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

impl Add<i128> for Poly {
    type Output = Self;

    fn add(mut self, number: i128) -> Self {
        self.add_term(Vec::new(), number);
        self
    }
}

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        Poly::from(-1) * self
    }
}

impl Sub<&Poly> for Poly {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        self + &-other
    }
}

impl Sub<i128> for Poly {
    type Output = Self;

    fn sub(self, number: i128) -> Self {
        self + -number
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
            Poly::from(atom.clone()).counters().into_iter().map(|it| counters[it]).sum()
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
            if let Some((slope, rest)) = poly.split(&Atom::Counter(0)) {
                prop_assert_eq!(slope * &Poly::counter(0) + &rest, poly.clone());
            }
            let divisor = Poly::counter(1) + 2;
            let (quotient, remainder) = poly.divide(&divisor).unwrap_or_default();
            prop_assert!(!remainder.counters().contains(&1));
            prop_assert_eq!(quotient * &divisor + &remainder, poly.clone());
            let number = Poly::from(counters[2]);
            prop_assert_eq!(value(&poly.at(2, &number), &counters), expected);
        }
    }
}
