//! Axes: where a value lies, and which values are labelled.

use crate::words::rounded;

/// More labels than this would touch on a phone.
const MOST_TICKS: usize = 6;

/// Keeps the arithmetic of a logarithmic axis finite.
const WIDEST: f64 = 1e100;

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    low: f64,
    high: f64,
    is_logarithmic: bool,
    unit: &'static str,
}

impl Scale {
    pub fn up_to(high: f64, unit: &'static str) -> Self {
        let high = if high > 0.0 { high.clamp(1.0 / WIDEST, WIDEST) } else { 1.0 };
        Self { low: 0.0, high, is_logarithmic: false, unit }
    }

    /// Holds each of `values` that is positive, with a margin.
    pub fn logarithmic(values: impl IntoIterator<Item = f64>, unit: &'static str) -> Self {
        let values = values.into_iter().filter(|value| *value > 0.0);
        let ends = values.map(|value| value.clamp(1.0 / WIDEST, WIDEST)).map(|end| (end, end));
        let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0));
        let margin = (high / low).powf(0.06).max(1.004);
        Self { low: low / margin, high: high * margin, is_logarithmic: true, unit }
    }

    /// For ratios to a reference: 2x and a half are equally far from 1, which is always shown.
    pub fn of_ratios(values: impl IntoIterator<Item = f64>) -> Self {
        Self::logarithmic(values.into_iter().chain([1.0]), "x")
    }

    pub fn ends(self) -> (f64, f64) {
        (self.low, self.high)
    }

    /// From 0 to 100. A value that is off the scale lies at its end.
    pub fn at(self, value: f64) -> f64 {
        let value = value.max(self.low).min(self.high);
        100.0
            * match self.is_logarithmic {
                true => (value / self.low).ln() / (self.high / self.low).ln(),
                false => value / self.high,
            }
    }

    /// Where the reference lies, on a scale of ratios.
    pub fn reference(self) -> Option<f64> {
        (self.unit == "x").then(|| self.at(1.0))
    }

    /// Round values: where each lies, and its label.
    pub fn ticks(self) -> Vec<(f64, String)> {
        let spans_much = self.is_logarithmic && self.high / self.low > 5.0;
        let values = if spans_much { self.by_decades() } else { self.by_steps() };
        let label = |value| format!("{}{}", rounded(value, 6), self.unit);
        values.into_iter().map(|value| (self.at(value), label(value))).collect()
    }

    fn by_steps(self) -> Vec<f64> {
        let least = (self.high - self.low) / MOST_TICKS as f64;
        let decade = 10f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|step| step * decade > least);
        let step = step.unwrap_or(10.0) * decade;
        let multiples = (self.low / step).ceil() as i64..=(self.high / step).floor() as i64;
        multiples.map(|multiple| multiple as f64 * step).collect()
    }

    fn by_decades(self) -> Vec<f64> {
        let decades = self.low.log10().floor() as i32..=self.high.log10().ceil() as i32;
        let pick = |leading: &[f64], stride: i32| -> Vec<f64> {
            let decades = decades.clone().filter(|decade| decade % stride == 0);
            let values =
                decades.flat_map(|power| leading.iter().map(move |n| n * 10f64.powi(power)));
            values.filter(|value| (self.low..=self.high).contains(value)).collect()
        };
        let finest_first = [pick(&[1.0, 2.0, 5.0], 1), pick(&[1.0, 3.0], 1)].into_iter();
        let mut choices = finest_first.chain((1..).map(|stride| pick(&[1.0], stride)));
        choices.find(|ticks| ticks.len() <= MOST_TICKS).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn twice_and_half_are_equally_far_from_the_reference() {
        let scale = Scale::of_ratios([0.4, 2.5]);
        assert!((scale.at(0.5) + scale.at(2.0) - 2.0 * scale.at(1.0)).abs() < 1e-9);
        let labels: Vec<_> = scale.ticks().into_iter().map(|(_, label)| label).collect();
        assert_eq!(labels, ["0.5x", "1x", "2x"]);
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn any_values_give_a_few_distinct_ticks_and_lie_inside(
            values in prop::collection::vec(prop_oneof![prop::num::f64::ANY, 0.1..20.0], 1..4),
        ) {
            for scale in [Scale::of_ratios(values.clone()), Scale::up_to(values[0], "")] {
                let ticks = scale.ticks();
                prop_assert!((2..=MOST_TICKS).contains(&ticks.len()), "{scale:?}: {ticks:?}");
                prop_assert!(ticks.windows(2).all(|two| two[0].0 < two[1].0 && two[0].1 != two[1].1));
                prop_assert!(values.iter().all(|value| (0.0..=100.0).contains(&scale.at(*value))));
            }
        }
    }
}
