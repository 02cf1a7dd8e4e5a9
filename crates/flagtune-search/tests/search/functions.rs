//! Objectives over the user's own parameters, whose least costs are known.

use flagtune_search::{Dimension, Domain};

use crate::study::{Function, real, space, switch};

/// A tilted bowl in five dimensions, with a least cost of 0.
pub fn bowl() -> Function {
    let cost = |x: &[f64]| {
        let offsets: Vec<f64> =
            x.iter().zip([1.0, -2.0, 0.5, 3.0, -1.0]).map(|(x, at)| x - at).collect();
        Some(offsets.iter().map(|offset| offset * offset).sum::<f64>() + offsets[0] * offsets[1])
    };
    let space = space((0..5).map(|index| real(format!("x{index}"), -5.0, 5.0, 4.0)));
    Function { space, noise: 0.0, cost }
}

/// A tile size, a thread count and an algorithm, as a timing with a least cost of 1.
pub fn kernel() -> Function {
    let space = space([
        Dimension::new("tile", Domain::Integer { low: 1, high: 4096, log: true }, 1.0),
        Dimension::new("threads", Domain::Integer { low: 1, high: 64, log: false }, 1.0),
        Dimension::new("algorithm", Domain::Choice { count: 5 }, 0.0),
    ]);
    let cost = |x: &[f64]| {
        let tile = 1.0 + 0.05 * (x[0] / 96.0).ln().powi(2);
        Some(tile * (12.0 / x[1] + x[1] / 12.0) / 2.0 * [1.3, 1.5, 2.0, 1.0, 1.2][x[2] as usize])
    };
    Function { space, noise: 0.03, cost }
}

/// Thirty switches and six numbers, of which five switches and two numbers matter. Switches 3 and
/// 7 gain more together, and switches 20 to 23 fail if all are on. The least cost is 0.49.
pub fn planted() -> Function {
    let switches = (0..30).map(|index| switch(format!("s{index}")));
    let numbers = (0..6).map(|index| real(format!("n{index}"), 0.0, 1.0, 0.5));
    let cost = |x: &[f64]| {
        let switches = -0.1 * x[3] - 0.06 * x[7] - 0.12 * x[3] * x[7] - 0.08 * x[12]
            + 0.15 * x[15]
            + 0.1 * x[25];
        let numbers = 0.2 * (x[31] - 0.5) - 0.1 * (x[34] - 0.5);
        (x[20] * x[21] * x[22] * x[23] == 0.0).then_some(1.0 + switches + numbers)
    };
    Function { space: space(switches.chain(numbers)), noise: 0.01, cost }
}
