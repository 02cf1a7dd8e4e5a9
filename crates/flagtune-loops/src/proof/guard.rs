//! The conditions that a patch tests before it takes the new path.

use std::collections::BTreeSet;

use super::extent::Extent;
use super::{Facts, Prover};
use crate::formula::Formula;
use crate::linear::{Shadow, System};
use crate::poly::{Atom, LARGEST, Poly};
use crate::refusal::{Proved, refuse};
use crate::syntax::integer;

/// Past this the test is too long to read.
const MOST_TESTS: usize = 40;

#[derive(Clone, Default)]
pub(crate) struct Guards {
    /// What holds of the fixed values, each with its test unless it needs none. A test may read
    /// memory that the ones before it show to be there.
    facts: Vec<(Poly, Option<String>)>,
    /// Further tests, which prove nothing of polynomials.
    pub(super) tests: Vec<String>,
    pub(super) extents: Vec<Extent>,
    /// Pairs of extents that must not overlap.
    pub(super) apart: BTreeSet<(usize, usize)>,
    /// A test reads memory that the sweeps read only if they have an iteration.
    pub(super) needs_an_item: bool,
}

impl Guards {
    pub fn facts(&self) -> impl Iterator<Item = &Poly> {
        self.facts.iter().map(|(fact, _)| fact)
    }

    pub(super) fn require(&mut self, test: String) {
        if !self.tests.contains(&test) {
            self.tests.push(test);
        }
    }
}

impl Facts for Prover<'_, '_> {
    fn known(&self) -> System {
        System::default().and(self.guards.facts())
    }

    fn assume(&mut self, constraint: &Poly) -> bool {
        if !self.region.is_nest() {
            return constraint.value().is_some_and(|it| it >= 0);
        }
        // The test is computed in `long`, which has no room to spare for these.
        let trace = &self.region.trace;
        let is_wide = |atom: &&Atom| integer(trace.type_of(atom)).is_none_or(|it| it.bytes == 8);
        let mut wide = constraint.atoms().filter(is_wide);
        constraint.is_fixed()
            && wide.all(|atom| self.require_modest(&atom.clone().into()))
            && self.add_fact(constraint)
    }
}

impl Prover<'_, '_> {
    fn add_fact(&mut self, fact: &Poly) -> bool {
        if let Some(constant) = fact.constant() {
            return constant >= 0;
        }
        let known = self.known();
        if !known.allows(fact) {
            return false;
        }
        let is_needed = !known.implies(fact) && !self.goes_without_saying(fact);
        let Some(test) =
            is_needed.then(|| self.comparison(fact)).map_or(Some(None), |it| it.map(Some))
        else {
            return false;
        };
        let facts = &mut self.guards.facts;
        match facts.iter_mut().find_map(|it| Some(((it.0.clone() - fact).constant()?, it))) {
            Some((..=0, _)) => {}
            Some((_, weaker)) if is_needed => *weaker = (fact.clone(), test),
            _ => facts.push((fact.clone(), test)),
        }
        true
    }

    /// Whether the type of the fact's one atom ensures it.
    fn goes_without_saying(&self, fact: &Poly) -> bool {
        let [atom] = Vec::from_iter(fact.atoms())[..] else { return false };
        let Some(ty) = integer(self.region.trace.type_of(atom)) else { return false };
        let at =
            |value: i128| fact.replace(&mut |it| (it == atom).then(|| value.into())).constant();
        let reach = 1 << (8 * ty.bytes);
        [if ty.is_signed { -reach } else { 0 }, reach].into_iter().all(|it| at(it) >= Some(0))
    }

    /// Has it tested that every fixed term is within [`LARGEST`], so that no sum of them overflows.
    pub fn require_modest(&mut self, poly: &Poly) -> bool {
        let mut operands = poly.atoms().flat_map(Atom::operands);
        // The test of a long product must not overflow either, so its beginnings come first.
        let products =
            poly.terms().flat_map(|(atoms, _)| (2..=atoms.len()).map(|length| &atoms[..length]));
        let singles = poly.atoms().map(std::slice::from_ref);
        let mut terms = singles.chain(products).filter(|atoms| atoms.iter().all(Atom::is_fixed));
        operands.all(|operand| self.require_modest(operand))
            && terms.all(|atoms| {
                let term = Poly::term(atoms, 1);
                let is_unsigned =
                    |it| integer(self.region.trace.type_of(it)).is_some_and(|it| !it.is_signed);
                let floor = if atoms.iter().all(is_unsigned) { 0 } else { LARGEST };
                self.add_fact(&(term.clone() + floor)) && self.add_fact(&(-&term + LARGEST))
            })
    }

    /// Has it tested that the domain has a point.
    pub fn require_reached(&mut self, domain: &[Poly]) -> bool {
        let Shadow { constraints, is_exact } = Shadow::of(domain, |_| false);
        is_exact && constraints.iter().all(|constraint| self.assume(constraint))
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
        let Guards { tests, extents, apart, .. } = self.guards.clone();
        if apart.len() > MOST_TESTS {
            refuse!("{} pairs of arrays may overlap; `restrict` would rule that out", apart.len());
        }
        let mut overlaps = Vec::new();
        for (a, b) in apart {
            let ([a0, a1], [b0, b1]) = (self.addresses(&extents[a])?, self.addresses(&extents[b])?);
            overlaps.push(format!("({a1} <= {b0}\n    || {b1} <= {a0})"));
        }
        let facts = self.guards.facts.iter().filter_map(|(_, test)| test.clone());
        let mut all = Vec::from_iter(facts.chain(tests).chain(overlaps));
        if self.guards.needs_an_item && !all.is_empty() {
            all.insert(0, self.has_items()?);
        }
        Ok(all)
    }

    /// The test that the sweeps have an iteration.
    pub fn has_items(&mut self) -> Proved<String> {
        let [low, high] = self.range()?;
        Ok(format!("{low} < {high}"))
    }

    /// The sweeps' bounds.
    pub fn range(&mut self) -> Proved<[String; 2]> {
        let region = self.region;
        let [low, high] = &region.trace.counters[region.sweeps[0].header.counter].bounds;
        Ok([self.bound(low)?, self.bound(high)?])
    }
}
