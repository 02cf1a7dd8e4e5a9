//! Chooses the kernel's hyperparameters, by climbing the marginal likelihood under log-normal priors.

use super::cholesky::Cholesky;
use super::kernel::{Inputs, Kernel, coordinate, gap};
use crate::Data;
use crate::vector::{Scale, dot};

const STEPS: usize = 30;
const FIRST_STEP_SIZE: f64 = 0.4;
/// The priors' deviations, in natural logarithms. Few of many options matter, so weights vary widely.
const WEIGHT_DOUBT: f64 = 2.0;
const SIGNAL_DOUBT: f64 = 1.0;
const NOISE_DOUBT: f64 = 3.0;
const LIKELY_NOISE: f64 = 0.03;
/// Keeps the covariance matrix well conditioned when rows repeat.
const LEAST_NOISE: f64 = 1e-6;
/// The squared distance expected between two rows. Tying the weights to it, rather than to the
/// number of columns, keeps rows correlated however wide or sparse they are.
const LIKELY_DISTANCE: f64 = 0.25;

pub fn fit(data: &Data) -> Kernel {
    let width = data.columns().len();
    let targets = Scale::of(data.targets()).apply(data.targets());
    let mut priors = vec![((LIKELY_DISTANCE / typical_distance(data)).ln(), WEIGHT_DOUBT); width];
    priors.extend([(0.0, SIGNAL_DOUBT), (LIKELY_NOISE.ln(), NOISE_DOUBT)]);
    let mut logs: Vec<_> = priors.iter().map(|&(centre, _)| centre).collect();
    if targets.iter().all(|&target| target == 0.0) {
        return from_logs(&logs);
    }

    // Resilient propagation: it uses only the gradient's signs, so it needs no line search.
    let mut steps = vec![(FIRST_STEP_SIZE, 0.0); logs.len()];
    for _ in 0..STEPS {
        let gradient = likelihood_gradient(data, &targets, &from_logs(&logs));
        for (index, (log, (size, last_slope))) in logs.iter_mut().zip(&mut steps).enumerate() {
            let (centre, doubt) = priors[index];
            let slope = gradient[index] - (*log - centre) / (doubt * doubt);
            if slope * *last_slope < 0.0 {
                (*size, *last_slope) = (*size / 2.0, 0.0);
            } else if slope != 0.0 {
                *log += size.copysign(slope);
                (*size, *last_slope) = (f64::min(*size * 1.2, 1.0), slope);
            }
        }
    }
    from_logs(&logs)
}

/// From the logarithms of the weights, the signal and the noise.
fn from_logs(logs: &[f64]) -> Kernel {
    let (weights, rest) = logs.split_at(logs.len() - 2);
    Kernel {
        weights: weights.iter().map(|log| log.exp()).collect(),
        signal: rest[0].exp(),
        noise: rest[1].exp().max(LEAST_NOISE),
    }
}

/// The mean unweighted squared distance between two rows, or 1 if they are all the same.
fn typical_distance(data: &Data) -> f64 {
    let mut inputs = Inputs::new(data.columns(), &vec![1.0; data.columns().len()]);
    let mut sum = 0.0;
    for row in data.rows() {
        sum += inputs.squared_distances(row).iter().sum::<f64>();
        inputs.push(row);
    }
    if sum > 1e-12 { sum / (data.len() * (data.len() - 1) / 2) as f64 } else { 1.0 }
}

/// The inputs, the lower triangle of their squared distances, and their covariance's factor.
fn factorise(data: &Data, kernel: &Kernel) -> (Inputs, Vec<Vec<f64>>, Cholesky) {
    let mut inputs = Inputs::new(data.columns(), &kernel.weights);
    let (mut triangle, mut factor) = (Vec::new(), Cholesky::default());
    for row in data.rows() {
        let distances = inputs.squared_distances(row);
        let covariances = distances.iter().map(|&distance| kernel.covariance(distance)).collect();
        factor.push(covariances, kernel.signal + kernel.noise, kernel.noise);
        triangle.push(distances);
        inputs.push(row);
    }
    (inputs, triangle, factor)
}

/// The derivatives of the log marginal likelihood by the logarithm of each hyperparameter.
fn likelihood_gradient(data: &Data, targets: &[f64], kernel: &Kernel) -> Vec<f64> {
    let count = data.len();
    let (inputs, distances, factor) = factorise(data, kernel);
    let (solved, inverse) = (factor.solve(targets.into()), factor.inverse());
    // Twice the derivative by one entry of the covariance matrix.
    let by_entry = |i: usize, j: usize| solved[i] * solved[j] - inverse[i][j];

    let mut by_distance = vec![vec![0.0; count]; count];
    for (i, distances) in distances.iter().enumerate() {
        for (j, &distance) in distances.iter().enumerate() {
            by_distance[i][j] = by_entry(i, j) * kernel.slope(distance);
            by_distance[j][i] = by_distance[i][j];
        }
    }
    let mut gradient = vec![0.0; kernel.weights.len()];
    let mut gaps = vec![0.0; count];
    for (row, by_distance) in data.rows().iter().zip(&by_distance) {
        for &(index, value) in row {
            let column = data.columns()[index];
            let own = coordinate(column, value);
            for (gap_to, &other) in gaps.iter_mut().zip(inputs.coordinates(index)) {
                // Two rows that both name the column meet twice.
                *gap_to = gap(column, own, other) * if other == 0.0 { 1.0 } else { 0.5 };
            }
            gradient[index] += kernel.weights[index] * dot(&gaps, by_distance);
        }
    }
    let by_noise = kernel.noise * (0..count).map(|i| by_entry(i, i)).sum::<f64>() / 2.0;
    let by_scale = (dot(&solved, targets) - count as f64) / 2.0;
    gradient.extend([by_scale - by_noise, by_noise]);
    gradient
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Column;

    #[test]
    fn the_gradient_agrees_with_finite_differences() {
        let mut data = Data::new(vec![
            Column::Categorical { count: 3, default: 1 },
            Column::Numeric { low: 0.0, high: 16.0, log: true, default: 4.0 },
        ]);
        for row in 0..20 {
            let values = [(0, f64::from(row % 3)), (1, f64::from(row % 7))];
            data.push(&values, f64::from(row).sin());
        }
        let likelihood = |logs: &[f64]| {
            let factor = factorise(&data, &from_logs(logs)).2;
            let misfit = dot(&factor.solve(data.targets().into()), data.targets());
            -(misfit + factor.log_determinant()) / 2.0
        };
        let logs = [-0.5, 0.7, 0.2, -2.0];
        let gradient = likelihood_gradient(&data, data.targets(), &from_logs(&logs));
        for (index, slope) in gradient.iter().enumerate() {
            let mut moved = logs;
            moved[index] += 1e-6;
            let measured = (likelihood(&moved) - likelihood(&logs)) / 1e-6;
            assert!((measured - slope).abs() < 1e-4, "{index}: {measured} against {slope}");
        }
    }
}
