//! A Gaussian process over mixed options, for Bayesian optimisation.

mod cholesky;
mod fit;
mod kernel;

use self::cholesky::Cholesky;
use self::kernel::{Inputs, Kernel};
use crate::vector::{Scale, dot};
use crate::{Column, Data, Prediction, Row};

/// A prediction costs the square of this. Past it, a quarter of the rows are forgotten.
const MOST_ROWS: usize = 512;
/// Fitting the hyperparameters costs the cube of this.
const MOST_FITTED_ROWS: usize = 192;

/// Models a noisy target, learning how much each column matters and how large the noise is.
#[derive(Clone)]
pub struct GaussianProcess {
    data: Data,
    posterior: Posterior,
    /// How many rows there were at the last fit of the hyperparameters.
    fitted_rows: usize,
}

impl GaussianProcess {
    /// A process that has seen nothing.
    pub fn new(columns: Vec<Column>) -> Self {
        let data = Data::new(columns);
        let posterior = Posterior::new(data.columns(), fit::fit(&data));
        GaussianProcess { data, posterior, fitted_rows: 0 }
    }

    /// Notes a measurement. The work is left to [`posterior`](Self::posterior).
    ///
    /// # Panics
    ///
    /// As [`Data::push`] does.
    pub fn observe(&mut self, row: &Row, target: f64) {
        self.data.push(row, target);
    }

    /// The belief given everything observed.
    ///
    /// Each new row costs time quadratic in the rows held. The hyperparameters are fitted again
    /// when those have grown by a quarter. At most 512 are held: the lowest targets and the latest.
    pub fn posterior(&mut self) -> &Posterior {
        let overflows = self.data.len() > MOST_ROWS;
        if overflows {
            self.data = best_and_latest(&self.data, MOST_ROWS * 3 / 4);
        }
        if overflows || self.data.len() * 4 > self.fitted_rows * 5 {
            let kernel = fit::fit(&evenly_spaced(&self.data, MOST_FITTED_ROWS));
            self.posterior = Posterior::new(self.data.columns(), kernel);
            self.fitted_rows = self.data.len();
        }
        let known = self.posterior.targets.len();
        if known < self.data.len() {
            for (row, &target) in self.data.rows().iter().zip(self.data.targets()).skip(known) {
                self.posterior.push(row, target);
            }
            self.posterior.scale = Scale::of(self.data.targets());
            self.posterior.solve();
        }
        &self.posterior
    }
}

fn best_and_latest(data: &Data, count: usize) -> Data {
    let mut rows: Vec<_> = (0..data.len()).collect();
    let latest = rows.split_off(data.len() - count / 2);
    rows.sort_by(|&a, &b| data.targets()[a].total_cmp(&data.targets()[b]));
    rows.truncate(count / 2);
    data.select(&[rows, latest].concat())
}

fn evenly_spaced(data: &Data, most: usize) -> Data {
    let count = data.len().min(most);
    data.select(&(0..count).map(|index| index * data.len() / count).collect::<Vec<_>>())
}

/// What a [`GaussianProcess`] believes of the noiseless target.
#[derive(Clone)]
pub struct Posterior {
    kernel: Kernel,
    inputs: Inputs,
    factor: Cholesky,
    targets: Vec<f64>,
    scale: Scale,
    /// The standardised targets, times the inverse of their covariance.
    solved: Vec<f64>,
    /// The lowest mean at an observed row. The lowest measurement would be partly luck.
    best: f64,
}

impl Posterior {
    fn new(columns: &[Column], kernel: Kernel) -> Self {
        Posterior {
            inputs: Inputs::new(columns, &kernel.weights),
            kernel,
            factor: Cholesky::default(),
            targets: Vec::new(),
            scale: Scale::of(&[]),
            solved: Vec::new(),
            best: 0.0,
        }
    }

    /// The mean and deviation of a row's noiseless target.
    pub fn predict(&self, row: &Row) -> Prediction {
        let mut covariances = self.covariances(row);
        let mean = dot(&covariances, &self.solved);
        self.factor.forward(&mut covariances);
        let variance = (self.kernel.signal - dot(&covariances, &covariances)).max(0.0);
        Prediction {
            mean: self.scale.centre + mean * self.scale.deviation,
            deviation: variance.sqrt() * self.scale.deviation,
        }
    }

    /// How far a row is expected to fall below the best one observed.
    pub fn expected_improvement(&self, row: &Row) -> f64 {
        self.predict(row).expected_improvement(self.best)
    }

    /// The estimated standard deviation of a measurement.
    pub fn noise(&self) -> f64 {
        self.kernel.noise.sqrt() * self.scale.deviation
    }

    /// Supposes that a trial still in flight comes out as predicted, so that the next goes elsewhere.
    pub fn assume(&mut self, row: &Row) {
        self.push(row, self.predict(row).mean);
        self.solve();
    }

    fn covariances(&self, row: &Row) -> Vec<f64> {
        let distances = self.inputs.squared_distances(row);
        distances.into_iter().map(|distance| self.kernel.covariance(distance)).collect()
    }

    fn push(&mut self, row: &Row, target: f64) {
        let Kernel { signal, noise, .. } = self.kernel;
        self.factor.push(self.covariances(row), signal + noise, noise);
        self.inputs.push(row);
        self.targets.push(target);
    }

    fn solve(&mut self) {
        self.solved = self.factor.solve(self.scale.apply(&self.targets));
        let noise = self.kernel.noise * self.scale.deviation;
        let means = self.targets.iter().zip(&self.solved).map(|(target, x)| target - noise * x);
        self.best = means.fold(f64::INFINITY, f64::min);
    }
}
