//! The least and the most that an index can be, in terms of what stays fixed.

use crate::linear::System;
use crate::poly::{Atom, End, Poly};
use crate::syntax::integer;

/// Each counter may have several bounds, so the candidates multiply.
const MOST_CANDIDATES: usize = 24;

/// What is known of the fixed values.
pub(crate) trait Facts {
    fn known(&self) -> System;

    /// Whether a test that the constraint holds could be added.
    fn assume(&mut self, constraint: &Poly) -> bool;
}

impl Facts for System {
    fn known(&self) -> System {
        self.clone()
    }

    fn assume(&mut self, _: &Poly) -> bool {
        false
    }
}

/// Bounds polynomials over the points of a domain.
pub(crate) struct Ranges<'a> {
    pub domain: &'a [Poly],
    /// The counters that count as fixed.
    pub kept: &'a [usize],
    pub facts: &'a mut dyn Facts,
}

impl<'a> Ranges<'a> {
    pub fn over(domain: &'a [Poly], facts: &'a mut dyn Facts) -> Self {
        Self { domain, kept: &[], facts }
    }

    pub fn proves(&self, constraint: &Poly) -> bool {
        constraint.constant().map_or_else(|| self.system().implies(constraint), |it| it >= 0)
    }

    pub fn system(&self) -> System {
        self.facts.known().and(self.domain)
    }

    /// Whether the constraint is proved for all of the domain, or a test for that could be added.
    pub fn ensure(&mut self, constraint: &Poly) -> bool {
        if self.proves(constraint) {
            return true;
        }
        let Some(least) = self.extreme(constraint, End::Least) else { return false };
        self.proves(&least) || self.system().allows(&least) && self.facts.assume(&least)
    }

    /// A bound at this end: the tightest that can be told, or else the simplest.
    pub fn extreme(&mut self, poly: &Poly, end: End) -> Option<Poly> {
        if end == End::Least {
            return Some(-&self.extreme(&-poly, End::Most)?);
        }
        let mut bounds = self.upper_bounds(poly)?;
        bounds.sort_by_key(|it| it.terms().filter(|(atoms, _)| !atoms.is_empty()).count());
        let is_below = |a: &Poly, b: &Poly| self.proves(&(b.clone() - a));
        bounds.into_iter().reduce(|a, b| if is_below(&b, &a) && !is_below(&a, &b) { b } else { a })
    }

    fn innermost(&self, poly: &Poly) -> Option<usize> {
        poly.counters().into_iter().rfind(|counter| !self.kept.contains(counter))
    }

    fn upper_bounds(&mut self, poly: &Poly) -> Option<Vec<Poly>> {
        let Some(counter) = self.innermost(poly) else { return Some(vec![poly.clone()]) };
        let is_compound =
            |atom: &&Atom| atom.operands().iter().any(|it| self.innermost(it).is_some());
        let atom = poly.atoms().find(is_compound).cloned().unwrap_or(Atom::Counter(counter));
        let (slope, rest) = poly.split(&atom).filter(|(slope, _)| slope.is_fixed())?;
        let sign = if slope.leading()?.1 > 0 { 1 } else { -1 };
        let steepness = Poly::from(sign) * &slope;
        self.ensure(&steepness).then_some(())?;
        if atom != Atom::Counter(counter) {
            let bound =
                self.extreme_of_atom(&atom, if sign > 0 { End::Most } else { End::Least })?;
            return self.upper_bounds(&(slope * &bound + &rest));
        }
        // Adding a multiple of a constraint takes the counter out, and cannot lower the value.
        let mut bounds = Vec::new();
        for constraint in self.domain {
            let factor = -sign * constraint.coefficient(counter);
            if factor > 0
                && constraint.is_affine()
                && self.innermost(constraint) == Some(counter)
                && bounds.len() < MOST_CANDIDATES
                && let Some((multiple, remainder)) = steepness.divide(&factor.into())
                && remainder == Poly::default()
            {
                bounds
                    .extend(self.upper_bounds(&(multiple * constraint + poly)).unwrap_or_default());
            }
        }
        Some(bounds)
    }

    fn extreme_of_atom(&mut self, atom: &Atom, end: End) -> Option<Poly> {
        let (operator, ty, [left, right]) = match atom {
            Atom::Choice(parts) => return self.extreme_of_choice(parts, end),
            Atom::Operation { operator, ty, operands } => (operator, ty, operands.as_array()?),
            _ => return None,
        };
        let is_unsigned = integer(ty).is_some_and(|it| !it.is_signed);
        let is_positive = right.is_fixed() && self.ensure(&(right.clone() - 1));
        match (&**operator, end) {
            _ if !is_positive => None,
            ("&", End::Most) => Some(right.clone()),
            ("%", End::Most) => Some(right.clone() - 1),
            ("%" | "&", _) if is_unsigned || operator == "&" || self.ensure(left) => Some(0.into()),
            ("/" | ">>", End::Least) => self.ensure(left).then(Poly::default),
            ("/" | ">>", End::Most) if self.ensure(left) => {
                // Where the domain is empty the bound may be negative, so it must be signed.
                let (operator, ty) = (operator.clone(), "long".into());
                let operands = vec![self.extreme(left, End::Most)?, right.clone()];
                Some(Atom::Operation { operator, ty, operands }.into())
            }
            _ => None,
        }
    }

    /// One bound for both branches.
    fn extreme_of_choice(&mut self, parts: &[Poly; 3], end: End) -> Option<Poly> {
        let choice = Poly::from(Atom::Choice(Box::new(parts.clone())));
        let first = choice.all_atoms().into_iter().find_map(|atom| match atom {
            Atom::Choice(parts) if !atom.is_fixed() => Some(parts[0].clone()),
            _ => None,
        })?;
        let mut bounds = Vec::new();
        for (test, branch) in [(first.clone(), 1), (first.negation(), 2)] {
            let domain = [self.domain, &[test]].concat();
            let mut inner = Ranges { domain: &domain, kept: self.kept, facts: self.facts };
            let value = choice.replace(&mut |atom| match atom {
                Atom::Choice(parts) if parts[0] == first => Some(parts[branch].clone()),
                // A second clamp of a value that the first has set.
                Atom::Choice(parts) if parts[0].is_fixed() => {
                    let is_first = parts[0].leading()?.1 > 0;
                    let test = if is_first { parts[0].clone() } else { parts[0].negation() };
                    (!choice.all_atoms().contains(&atom) && inner.ensure(&test))
                        .then(|| parts[2 - usize::from(is_first)].clone())
                }
                _ => None,
            });
            if inner.system().is_possible() {
                bounds.push(inner.extreme(&value, end)?);
            }
        }
        let (a, b) = (bounds.first()?, bounds.last()?);
        self.outermost(a, b, end)
    }

    /// Whichever of two fixed values lies further towards the end. Sizes are taken to be positive.
    pub fn outermost(&mut self, a: &Poly, b: &Poly, end: End) -> Option<Poly> {
        let lead = if end == End::Most { a.clone() - b } else { b.clone() - a };
        let likely = lead.leading().is_none_or(|it| it.1 > 0);
        let mut claims = [(a, lead.clone()), (b, -&lead)];
        claims.sort_by_key(|(it, claim)| (!self.proves(claim), likely != (*it == a)));
        claims.into_iter().find(|(_, claim)| self.ensure(claim)).map(|(it, _)| it.clone())
    }
}
