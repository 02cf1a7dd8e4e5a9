//! Gauss-Legendre quadrature on the unit interval.

use std::f64::consts::PI;

/// The `(point, weight)` pairs that integrate any polynomial of degree below `2 * count` exactly.
pub fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    let point = |index: usize| {
        let mut root = (PI * (index as f64 + 0.75) / (count as f64 + 0.5)).cos();
        // From this close a start, Newton's method doubles the digits at each step.
        for _ in 0..5 {
            let (value, slope) = legendre(count, root);
            root -= value / slope;
        }
        let slope = legendre(count, root).1;
        ((1.0 + root) / 2.0, 1.0 / ((1.0 - root * root) * slope * slope))
    };
    (0..count).map(point).collect()
}

/// A Legendre polynomial's value and slope.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut value, mut previous) = (1.0, 0.0);
    for n in (0..degree).map(|n| n as f64) {
        (value, previous) = (((2.0 * n + 1.0) * x * value - n * previous) / (n + 1.0), value);
    }
    (value, degree as f64 * (x * value - previous) / (x * x - 1.0))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_highest_power_in_reach_is_integrated_exactly() {
        for count in [1, 4, 12, 100, 400] {
            let power = 2 * count as i32 - 1;
            let sum: f64 =
                super::gauss_legendre(count).iter().map(|(t, w)| w * t.powi(power)).sum();
            assert!((sum * f64::from(power + 1) - 1.0).abs() < 1e-11, "{count} points");
        }
    }
}
