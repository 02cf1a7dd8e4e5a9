//! Searches of the user's own parameters, with no compiler.

use flagtune_search::{Dimension, Domain, Kind};

use crate::study::{Function, over_seeds, real, search, space};

/// A tilted bowl in five dimensions, with a least cost of 0.
fn bowl() -> Function {
    let cost = |x: &[f64]| {
        let offsets: Vec<f64> =
            x.iter().zip([1.0, -2.0, 0.5, 3.0, -1.0]).map(|(x, at)| x - at).collect();
        Some(offsets.iter().map(|offset| offset * offset).sum::<f64>() + offsets[0] * offsets[1])
    };
    let space = space((0..5).map(|index| real(format!("x{index}"), -5.0, 5.0, 4.0)));
    Function { space, noise: 0.0, cost }
}

/// A tile size, a thread count and an algorithm, as a timing with a least cost of 1.
fn kernel() -> Function {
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

fn mean_best(kind: Kind, problem: &Function, trials: usize) -> f64 {
    over_seeds(|seed| search(kind, problem, seed, trials).best_cost())
}

#[test]
fn auto_descends_a_bowl_far_below_random_search() {
    let (auto, random) =
        (mean_best(Kind::Auto, &bowl(), 200), mean_best(Kind::Random, &bowl(), 200));
    assert!(auto < random / 20.0, "{auto} against {random}");
}

#[test]
fn auto_tunes_a_noisy_kernel_to_within_five_percent() {
    let cost = mean_best(Kind::Auto, &kernel(), 80);
    assert!(cost < 1.05, "{cost}");
}

#[test]
fn costs_may_be_negative() {
    let space = space([real("x", -5.0, 5.0, 4.0), real("y", -5.0, 5.0, 4.0)]);
    let problem = Function { space, noise: 0.0, cost: |x| Some(x[0].abs() + x[1].abs() - 3.0) };
    let cost = mean_best(Kind::Auto, &problem, 100);
    assert!(cost < -2.9, "{cost}");
}
