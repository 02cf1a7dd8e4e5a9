//! Indices away from the edges, where no clamp or wrap-around does anything.

use crate::linear::System;
use crate::poly::{Atom, Poly};

/// The value in the interior, and the constraints that say where that is.
pub(super) fn interior(poly: &Poly) -> (Poly, Vec<Poly>) {
    let mut constraints = Vec::new();
    // An edge gives a fixed value, a mirrored one or a remainder. The interior follows the counters.
    let follows = |it: &Poly| {
        let slope: i128 = it.counters().into_iter().map(|counter| it.coefficient(counter)).sum();
        (it.is_regular() && !it.is_fixed(), slope, usize::MAX - it.atoms().count())
    };
    let value = poly.replace(&mut |atom| {
        let Atom::Choice(parts) = atom else { return None };
        let [test, then, otherwise] = &**parts;
        let is_first = follows(then) >= follows(otherwise);
        (!atom.is_fixed()).then(|| {
            constraints.push(if is_first { test.clone() } else { test.negation() });
            if is_first { then } else { otherwise }.clone()
        })
    });
    (value, constraints)
}

/// The value with each choice made that what is known decides.
pub(super) fn decided(poly: &Poly, known: &System) -> Poly {
    poly.replace(&mut |atom| match atom {
        Atom::Choice(parts) if known.implies(&parts[0]) => Some(parts[1].clone()),
        Atom::Choice(parts) if !known.allows(&parts[0]) => Some(parts[2].clone()),
        _ => None,
    })
}
