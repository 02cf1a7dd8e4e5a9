//! The distribution of the two-sided Kolmogorov-Smirnov statistic.

use std::f64::consts::E;

use crate::vector::dot;

/// Above this the limiting distribution is close, and the exact one gets slow.
const MOST_EXACT: usize = 2000;
/// Terms divided by a larger factorial are lost in rounding.
const BAND: usize = 24;

/// The chance that `count` values lie at least `distance` from their true distribution.
pub fn tail(count: usize, distance: f64) -> f64 {
    let root = (count as f64).sqrt();
    let scaled = root * distance;
    let tail = if count > MOST_EXACT || scaled > 3.5 {
        // The limiting series, with its first correction for a finite count.
        let x = scaled + 1.0 / (6.0 * root) + (scaled - 1.0) / (4.0 * count as f64);
        let term = |k: i32| 2.0 * (-1f64).powi(k - 1) * (-2.0 * (f64::from(k) * x).powi(2)).exp();
        if x < 0.1 { 1.0 } else { (1..=100).map(term).sum() }
    } else {
        1.0 - durbin(count, distance)
    };
    tail.clamp(0.0, 1.0)
}

/// The chance of staying within `distance`: `n! / n^n` times the middle entry of the `n`th power of
/// Durbin's matrix.
fn durbin(count: usize, distance: f64) -> f64 {
    let steps = count as f64 * distance;
    let (middle, excess) = (steps as usize, steps.floor() + 1.0 - steps);
    let size = 2 * middle + 1;
    let first_column = |row: usize| row.saturating_sub(BAND);
    let entry = |row: usize, column: usize| {
        let power = (row + 1 - column) as i32;
        let (is_first, is_last) = (f64::from(column == 0), f64::from(row + 1 == size));
        let corner = is_first * is_last * (2.0 * excess - 1.0).max(0.0).powi(power);
        let factorial: f64 = (1..=power).map(f64::from).product();
        (1.0 - (is_first + is_last) * excess.powi(power) + corner) / factorial
    };
    let band =
        |row| (first_column(row)..size.min(row + 2)).map(|column| entry(row, column)).collect();
    let matrix: Vec<Vec<f64>> = (0..size).map(band).collect();

    let mut state = vec![0.0; size];
    state[middle] = 1.0;
    // The state grows by about e a step, which is taken out now and made good at the end.
    let mut log_scale = 0.0;
    for step in 1..=count {
        let next = |(row, band): (usize, &Vec<f64>)| dot(band, &state[first_column(row)..]) / E;
        state = matrix.iter().enumerate().map(next).collect();
        log_scale += 1.0 + (step as f64 / count as f64).ln();
    }
    state[middle] * log_scale.exp()
}
