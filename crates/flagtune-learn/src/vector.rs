//! Arithmetic on slices that several models share.

/// Keeps eight running sums, so that the compiler may vectorise it.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let length = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..length].as_chunks::<8>(), b[..length].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// `sum += factor * values`, as far as both reach.
pub fn add_scaled(sum: &mut [f64], factor: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// Maps values to a mean of 0 and, if they vary, a deviation of 1.
#[derive(Clone, Copy)]
pub struct Scale {
    pub centre: f64,
    pub deviation: f64,
}

impl Scale {
    /// Never squares a raw value, which could overflow or vanish.
    pub fn of(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let first = values.first().copied().unwrap_or(0.0);
        let centre = first + values.iter().map(|value| (value - first) / count).sum::<f64>();
        let widest = values.iter().map(|value| (value - centre).abs()).fold(0.0, f64::max);
        if widest == 0.0 {
            return Scale { centre, deviation: 1.0 };
        }
        let squares: f64 = values.iter().map(|value| ((value - centre) / widest).powi(2)).sum();
        Scale { centre, deviation: widest * (squares / count).sqrt() }
    }

    pub fn apply(self, values: &[f64]) -> Vec<f64> {
        values.iter().map(|value| (value - self.centre) / self.deviation).collect()
    }
}
