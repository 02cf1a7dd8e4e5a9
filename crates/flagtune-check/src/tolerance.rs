//! When two printed numbers count as the same.

use crate::Rules;
use crate::token::{Kind, Token};

/// About 45 roundings of a double near 1.
pub const ROUNDING_RESIDUE: f64 = 1e-14;
/// A smaller number is no residue of arithmetic near 1. It is more likely a result in SI units,
/// which a default absolute tolerance would let take any value.
pub const SMALLEST_RESIDUE: f64 = 1e-18;

/// The values of two fields that are numbers in the same unit.
pub fn values(expected: &Token, found: &Token) -> Option<(f64, f64)> {
    (expected.unit == found.unit).then(|| expected.value().zip(found.value())).flatten()
}

/// Whether either is a real: `%g` prints a real that happens to be whole as an integer.
pub fn are_reals(expected: &Token, found: &Token) -> bool {
    expected.kind == Kind::Real || found.kind == Kind::Real
}

#[derive(Clone, Copy)]
pub struct Tolerance {
    relative: f64,
    absolute: Option<f64>,
}

impl Tolerance {
    pub fn relative(relative: f64) -> Self {
        Tolerance { relative, absolute: None }
    }

    pub fn of(rules: &Rules) -> Option<Self> {
        (rules.tolerance.is_some() || rules.absolute_tolerance.is_some()).then(|| Tolerance {
            relative: rules.tolerance.unwrap_or(0.0),
            absolute: rules.absolute_tolerance,
        })
    }

    /// The absolute difference allowed from a baseline value.
    pub fn absolute_at(self, expected: f64) -> f64 {
        let may_be_residue = expected == 0.0 || expected.abs() >= SMALLEST_RESIDUE;
        let default = if may_be_residue { ROUNDING_RESIDUE.min(self.relative) } else { 0.0 };
        self.absolute.unwrap_or(default)
    }

    pub fn admits(self, expected: &Token, found: &Token) -> bool {
        let Some((a, b)) = values(expected, found) else { return false };
        if !are_reals(expected, found) {
            return a == 0.0 && b == 0.0;
        }
        if !(a.is_finite() && b.is_finite()) {
            return a == b || a.is_nan() && b.is_nan();
        }
        (a - b).abs() <= self.absolute_at(a).max(self.relative * a.abs())
    }
}

/// Runs that differ by more than this share of a real differ in more than its last digits.
pub const WIDEST_REAL_SPREAD: f64 = 1e-4;
/// The relative difference that rounding noise can earn any number.
pub const WIDEST_ALLOWANCE: f64 = 1e-3;

/// How many times the observed spread to allow. Few runs can understate it by far: with normal
/// noise and two runs, a third lands beyond 32 times their distance once in 50.
pub fn multiple(runs: usize) -> f64 {
    match runs {
        ..=2 => 32.0,
        3..=4 => 16.0,
        _ => 8.0,
    }
}
