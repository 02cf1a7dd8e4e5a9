//! Hypothesis tests and quantiles, with SciPy's conventions.
//!
//! A test is `None` if a sample has fewer than two values or one that is not finite. Samples that
//! do not vary, such as code sizes, give a p of 0 or 1 where SciPy might give NaN.

mod kolmogorov;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::estimate::{median, sorted};
use crate::vector::Scale;

/// The result of a test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Test {
    /// The test's statistic.
    pub statistic: f64,
    /// The chance of one at least as extreme, under the null hypothesis.
    pub p: f64,
}

/// What a t-test looks for in the mean of its first sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alternative {
    /// That it is lower.
    Less,
    /// That it is higher.
    Greater,
    /// That it is either.
    TwoSided,
}

struct Moments {
    count: f64,
    mean: f64,
    variance: f64,
}

impl Moments {
    fn of(sample: &[f64]) -> Option<Self> {
        let (count, mean) = (sample.len() as f64, Scale::of(sample).centre);
        let variance = sample.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0);
        (sample.len() > 1 && variance.is_finite()).then_some(Moments { count, mean, variance })
    }

    fn variance_of_mean(&self) -> f64 {
        self.variance / self.count
    }
}

/// Whether a sample's mean differs from a known one.
pub fn one_sample_t(sample: &[f64], mean: f64, alternative: Alternative) -> Option<Test> {
    let sample = Moments::of(sample)?;
    t_test(sample.mean - mean, sample.variance_of_mean(), sample.count - 1.0, alternative)
}

/// Whether two samples with the same variance differ in mean.
pub fn student_t(a: &[f64], b: &[f64], alternative: Alternative) -> Option<Test> {
    let (a, b) = (Moments::of(a)?, Moments::of(b)?);
    let freedom = a.count + b.count - 2.0;
    let pooled = ((a.count - 1.0) * a.variance + (b.count - 1.0) * b.variance) / freedom;
    t_test(a.mean - b.mean, pooled / a.count + pooled / b.count, freedom, alternative)
}

/// Whether two samples differ in mean, whatever their variances.
pub fn welch_t(a: &[f64], b: &[f64], alternative: Alternative) -> Option<Test> {
    let (a, b) = (Moments::of(a)?, Moments::of(b)?);
    let variance = a.variance_of_mean() + b.variance_of_mean();
    let part = |it: &Moments| (it.variance_of_mean() / variance).powi(2) / (it.count - 1.0);
    t_test(a.mean - b.mean, variance, 1.0 / (part(&a) + part(&b)), alternative)
}

fn t_test(difference: f64, variance: f64, freedom: f64, alternative: Alternative) -> Option<Test> {
    if !difference.is_finite() {
        return None;
    }
    if variance == 0.0 && difference == 0.0 {
        return Some(Test { statistic: 0.0, p: 1.0 });
    }
    let statistic = difference / variance.sqrt();
    let below = |t: f64| match t.is_finite() {
        true => StudentsT::new(0.0, 1.0, freedom).ok().map(|it| it.cdf(t)),
        false => Some(f64::from(t > 0.0)),
    };
    let p = match alternative {
        Alternative::Less => below(statistic)?,
        Alternative::Greater => below(-statistic)?,
        Alternative::TwoSided => 2.0 * below(-statistic.abs())?,
    };
    Some(Test { statistic, p })
}

/// Whether two samples differ in variance: Levene's test, about the medians. A small p says they do.
pub fn levene(a: &[f64], b: &[f64]) -> Option<Test> {
    let distances = |sample: &[f64]| {
        let centre = Moments::of(sample).map(|_| median(sample))?;
        Some(sample.iter().map(|value| (value - centre).abs()).collect::<Vec<_>>())
    };
    // With two groups, the F statistic is the square of Student's.
    let Test { statistic, p } = student_t(&distances(a)?, &distances(b)?, Alternative::TwoSided)?;
    Some(Test { statistic: statistic * statistic, p })
}

/// Whether a sample departs from the normal distribution with its own mean and variance, by the
/// Kolmogorov-Smirnov test. Fitting those first makes it lenient. None if the sample does not vary.
pub fn normality(sample: &[f64]) -> Option<Test> {
    let Moments { count, mean, variance } = Moments::of(sample)?;
    let normal = Normal::new(mean, variance.sqrt()).ok()?;
    let gaps = sorted(sample).into_iter().enumerate().map(|(rank, value)| {
        let above_step = normal.cdf(value) - rank as f64 / count;
        above_step.max(1.0 / count - above_step)
    });
    let statistic = gaps.fold(0.0, f64::max);
    Some(Test { statistic, p: kolmogorov::tail(sample.len(), statistic) })
}

/// The value below which `share` of them lie, interpolated linearly. None if there are none.
pub fn quantile(values: &[f64], share: f64) -> Option<f64> {
    let position = share.clamp(0.0, 1.0) * values.len().checked_sub(1)? as f64;
    let values = sorted(values);
    let (below, above) = (values[position as usize], values[position.ceil() as usize]);
    Some(if below == above { below } else { below + (above - below) * position.fract() })
}
