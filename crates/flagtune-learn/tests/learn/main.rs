//! The models, as their callers see them.

mod agreement;
mod forest;
mod gaussian;
mod linucb;
mod neat;
mod pca;
#[path = "../../../../benchmarks/models/peers.rs"]
mod peers;
mod shapley;
mod stats;

use flagtune_learn::{Column, Data, Forest};
use peers::dense;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

const SWITCH: Column = Column::Categorical { count: 2, default: 0 };
const UNIT: Column = Column::Numeric { low: 0.0, high: 1.0, log: false, default: 0.5 };

fn rng(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

fn normal(rng: &mut StdRng) -> f64 {
    rng.sample(StandardNormal)
}

/// Draws each column afresh with the chance `density`.
fn random_row(columns: &[Column], density: f64, rng: &mut StdRng) -> Vec<(usize, f64)> {
    let draw = |(index, column): (usize, &Column)| {
        let value = match *column {
            Column::Categorical { count, .. } => rng.random_range(0..count) as f64,
            // Exact in single precision, which the shap package compares in.
            Column::Numeric { low, high, .. } => {
                low + (high - low) * f64::from(rng.random_range(0..=1024)) / 1024.0
            }
        };
        rng.random_bool(density).then_some((index, value))
    };
    columns.iter().enumerate().filter_map(draw).collect()
}

fn sample(
    columns: &[Column],
    rows: usize,
    density: f64,
    noise: f64,
    target: impl Fn(&[f64]) -> f64,
) -> Data {
    let (mut data, mut rng) = (Data::new(columns.into()), rng(rows as u64));
    for _ in 0..rows {
        let row = random_row(columns, density, &mut rng);
        data.push(&row, target(&dense(columns, &row)) + noise * normal(&mut rng));
    }
    data
}

#[track_caller]
fn assert_close(found: f64, expected: f64, within: f64) {
    assert!((found - expected).abs() <= within, "{found} is not within {within} of {expected}");
}
