//! The values that one dimension can take.

use rand::Rng;

/// A real range is enumerated in this many steps: more than any search has trials.
const REAL_STEPS: u64 = 1 << 30;

/// The values that a dimension can take. Every value is held as an `f64`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Domain {
    /// One of several unordered alternatives, by index.
    Choice {
        /// How many alternatives there are.
        count: usize,
    },
    /// A whole number.
    Integer {
        /// The smallest value.
        low: i64,
        /// The largest value.
        high: i64,
        /// Whether ratios matter rather than differences.
        log: bool,
    },
    /// A real number.
    Real {
        /// The smallest value.
        low: f64,
        /// The largest value.
        high: f64,
        /// Whether ratios matter rather than differences. `low` must then be positive.
        log: bool,
    },
}

impl Domain {
    /// The smallest and the largest value.
    pub(crate) fn bounds(self) -> (f64, f64) {
        match self {
            Self::Choice { count } => (0.0, count as f64 - 1.0),
            Self::Integer { low, high, .. } => (low as f64, high as f64),
            Self::Real { low, high, .. } => (low, high),
        }
    }

    /// How many values there are.
    pub(crate) fn count(self) -> u64 {
        match self {
            Self::Choice { count } => count as u64,
            Self::Integer { low, high, .. } => high.abs_diff(low).saturating_add(1),
            Self::Real { low, high, .. } if low == high => 1,
            Self::Real { .. } => REAL_STEPS,
        }
    }

    /// The value of rank `index`, which is below [`Self::count`].
    pub(crate) fn nth(self, index: u64) -> f64 {
        match self {
            Self::Real { .. } => self.value_at(index as f64 / REAL_STEPS as f64),
            _ => self.bounds().0 + index as f64,
        }
    }

    /// The value of the domain that is closest to `value`.
    pub(crate) fn nearest(self, value: f64) -> f64 {
        let (low, high) = self.bounds();
        let rounded = if matches!(self, Self::Real { .. }) { value } else { value.round() };
        // Adding zero turns -0 into 0, so that equal values have equal bits.
        rounded.clamp(low, high) + 0.0
    }

    /// The value at `position` along the domain, from 0 to 1 on its own scale.
    pub(crate) fn value_at(self, position: f64) -> f64 {
        let (start, end) = self.span();
        let position = position.clamp(0.0, 1.0);
        let scaled = start * (1.0 - position) + end * position;
        self.nearest(self.log_origin().map_or(scaled, |origin| scaled.exp() + origin))
    }

    /// Where `value` lies along the domain: the inverse of [`Self::value_at`].
    pub(crate) fn position_of(self, value: f64) -> f64 {
        let (start, end) = self.span();
        // Halves keep the widest ranges from overflowing.
        let length = end / 2.0 - start / 2.0;
        if length > 0.0 { (self.scale(value) / 2.0 - start / 2.0) / length } else { 0.5 }
    }

    /// Whether nearby values are alike, so that a search can follow a slope.
    pub(crate) fn is_ordered(self) -> bool {
        !matches!(self, Self::Choice { .. }) && self.count() > 2
    }

    /// Any value but `current`, if there is another.
    pub(crate) fn sample_other(self, current: f64, rng: &mut impl Rng) -> f64 {
        let drawn = self.sample(rng);
        if drawn != current || self.count() == 1 {
            return drawn;
        }
        let other = self.nth(rng.random_range(0..self.count() - 1));
        if other < current { other } else { self.nearest(other + 1.0) }
    }

    /// A value drawn evenly on the domain's own scale.
    pub(crate) fn sample(self, rng: &mut impl Rng) -> f64 {
        self.value_at(rng.random())
    }

    /// The scaled ends. Whole numbers get half a step beyond each, so that the first and the
    /// last are as likely as their neighbours.
    fn span(self) -> (f64, f64) {
        let (low, high) = self.bounds();
        let margin = if matches!(self, Self::Real { .. }) { 0.0 } else { 0.5 };
        (self.scale(low - margin), self.scale(high + margin))
    }

    fn scale(self, value: f64) -> f64 {
        self.log_origin().map_or(value, |origin| (value - origin).max(f64::MIN_POSITIVE).ln())
    }

    /// Where a logarithmic scale is measured from: below zero for integers that reach down to it.
    fn log_origin(self) -> Option<f64> {
        match self {
            Self::Integer { low, log: true, .. } => Some((low as f64 - 1.0).min(0.0)),
            Self::Real { log: true, .. } => Some(0.0),
            _ => None,
        }
    }
}
