//! Integer polynomials in unknown values and iteration numbers, in which addresses are written.
//!
//! Arithmetic wraps at 64 bits, as the program's does.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Sub};

use crate::graph::ValueId;
use crate::nest::LoopId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symbol {
    /// A value with no simpler form.
    Value(ValueId),
    /// How many iterations of a loop have finished.
    Iteration(LoopId),
}

/// The coefficient, never 0, of each sorted product of symbols.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(BTreeMap<Vec<Symbol>, i64>);

impl Polynomial {
    pub fn terms(&self) -> impl Iterator<Item = (&[Symbol], i64)> {
        self.0.iter().map(|(product, &coefficient)| (product.as_slice(), coefficient))
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.0.keys().flatten().copied()
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn constant(&self) -> Option<i64> {
        self.symbols().next().is_none().then(|| self.0.values().next().copied().unwrap_or(0))
    }

    /// Whether it is no more complex than a subscript can be. Keeping only these bounds the cost
    /// of every operation.
    pub fn is_small(&self) -> bool {
        self.0.len() <= 24 && self.0.keys().all(|product| product.len() <= 4)
    }

    /// `(a, b)` such that it is `a + b * symbol`, unless it has a higher power of `symbol`.
    pub fn linear_in(&self, symbol: Symbol) -> Option<(Self, Self)> {
        let mut by_power = [Self::default(), Self::default()];
        for (product, coefficient) in self.terms() {
            let others: Vec<_> = product.iter().copied().filter(|&it| it != symbol).collect();
            by_power.get_mut(product.len() - others.len())?.add_term(others, coefficient);
        }
        Some(by_power.into())
    }

    /// The result of replacing every symbol, unless that is not [small](Self::is_small).
    pub fn substitute(&self, replace: impl Fn(Symbol) -> Self) -> Option<Self> {
        let small = |it: Self| it.is_small().then_some(it);
        self.terms().try_fold(Self::default(), |sum, (product, coefficient)| {
            let term = product
                .iter()
                .try_fold(Self::from(coefficient), |term, &it| small(&term * &replace(it)))?;
            small(&sum + &term)
        })
    }

    /// The integer `k` such that it is `k * divisor`.
    pub fn multiple_of(&self, divisor: &Self) -> Option<i64> {
        let (product, &coefficient) = divisor.0.first_key_value()?;
        let factor = self.0.get(product)?.checked_div(coefficient)?;
        (&Self::from(factor) * divisor == *self).then_some(factor)
    }

    fn add_term(&mut self, product: Vec<Symbol>, coefficient: i64) {
        let sum = self.0.remove(&product).unwrap_or(0).wrapping_add(coefficient);
        if sum != 0 {
            self.0.insert(product, sum);
        }
    }
}

impl From<i64> for Polynomial {
    fn from(constant: i64) -> Self {
        Self((constant != 0).then(|| (Vec::new(), constant)).into_iter().collect())
    }
}

impl From<Symbol> for Polynomial {
    fn from(symbol: Symbol) -> Self {
        Self([(vec![symbol], 1)].into())
    }
}

impl Add for &Polynomial {
    type Output = Polynomial;

    fn add(self, other: Self) -> Polynomial {
        let mut sum = self.clone();
        other.terms().for_each(|(product, coefficient)| sum.add_term(product.into(), coefficient));
        sum
    }
}

impl Sub for &Polynomial {
    type Output = Polynomial;

    fn sub(self, other: Self) -> Polynomial {
        self + &(other * &Polynomial::from(-1))
    }
}

impl Mul for &Polynomial {
    type Output = Polynomial;

    fn mul(self, other: Self) -> Polynomial {
        let mut result = Polynomial::default();
        for (left, a) in self.terms() {
            for (right, b) in other.terms() {
                let mut product = [left, right].concat();
                product.sort_unstable();
                result.add_term(product, a.wrapping_mul(b));
            }
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn polynomials() -> impl Strategy<Value = Polynomial> {
        let term = (prop::collection::vec(0..2usize, 0..3), any::<i64>());
        prop::collection::vec(term, 0..4).prop_map(|terms| {
            terms.into_iter().fold(Polynomial::default(), |sum, (values, coefficient)| {
                let factors =
                    values.into_iter().map(|value| Polynomial::from(Symbol::Value(value)));
                &sum + &factors.fold(coefficient.into(), |term: Polynomial, factor| &term * &factor)
            })
        })
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn arithmetic_agrees_with_that_of_the_values(a in polynomials(), b in polynomials(), point: [i64; 2]) {
            let at = |polynomial: &Polynomial| {
                let value = |symbol| point[usize::from(symbol == Symbol::Value(1))].into();
                polynomial.substitute(value).unwrap().constant().unwrap()
            };
            prop_assert_eq!(at(&(&a * &b)), at(&a).wrapping_mul(at(&b)));
            prop_assert_eq!(at(&(&a - &b)), at(&a).wrapping_sub(at(&b)));
            prop_assert_eq!(&(&a + &b) - &b, a);
        }
    }
}
