//! Exact inference for one trial, whose result is the sum of the effects of what it changed.
//!
//! Effects and their sums lie on a grid whose step is a fraction of the noise, so the distribution
//! of a sum is a short convolution. A normal approximation would not do: an effect is nearly always
//! nothing and now and then huge, and it is just this that lets one clean trial clear forty options.

use std::array::from_fn;

/// The effects that a move can have, in steps. Below zero is a gain.
pub(super) const LEVELS: [i32; 11] = [-12, -7, -4, -2, -1, 0, 1, 2, 4, 7, 12];

/// The standard deviation of the noise, in steps.
pub(super) const NOISE: f64 = 1.25;

/// Changes beyond this many steps are only known to be that large.
pub(super) const LIMIT: f64 = 10.0;

/// Sums run from -16 to 15 steps, and stop at those ends.
const SUMS: usize = 32;
const ZERO: usize = SUMS / 2;
const PADDED: usize = 2 * SUMS;

/// The likelihood left to any explanation: effects do not always add up, and runs get disturbed.
const SURPRISE: f32 = 0.002;
/// The likelihood of winning a race without a gain.
const FALSE_WIN: f64 = 0.02;

/// A weight for each of [`LEVELS`].
pub(super) type Weights = [f32; LEVELS.len()];
type Sums = [f32; SUMS];

/// What a trial showed about its sum of effects, in steps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub(super) change: f64,
    /// The run was cut short, so the change may be larger.
    pub(super) at_least: bool,
    /// The trial won a race, so the sum is a gain however small the change looks.
    pub(super) gains: bool,
    pub(super) deviation: f64,
}

impl Reading {
    fn likelihood(self) -> Sums {
        let change = self.change.clamp(-LIMIT, LIMIT);
        // The levels thin out as they grow, so a large change is matched more loosely.
        let deviation = self.deviation.hypot(0.2 * change);
        from_fn(|index| {
            let miss = index as f64 - ZERO as f64 - change;
            let open = if miss > 0.0 { self.at_least || change == LIMIT } else { change == -LIMIT };
            let fit = if open { 1.0 } else { (-0.5 * (miss / deviation).powi(2)).exp() };
            let doubt = if self.gains && index >= ZERO { FALSE_WIN } else { 1.0 };
            (fit * doubt) as f32 + SURPRISE
        })
    }
}

/// How well each level of each effect explains `reading`, given the `priors` of all the others.
pub(super) fn explain(reading: Reading, priors: &[Weights]) -> Vec<Weights> {
    let mut before = Vec::with_capacity(priors.len());
    let mut sums: Sums = from_fn(|index| f32::from(index == ZERO));
    for prior in priors {
        before.push(sums);
        sums = add_effect(&sums, prior);
    }

    let mut after = reading.likelihood();
    let mut fits = vec![Weights::default(); priors.len()];
    for ((fit, prior), before) in fits.iter_mut().zip(priors).zip(&before).rev() {
        let padded: [f32; PADDED] =
            from_fn(|index| after[index.clamp(ZERO, ZERO + SUMS - 1) - ZERO]);
        after = [0.0; SUMS];
        for (level, (fit, chance)) in LEVELS.into_iter().zip(fit.iter_mut().zip(prior)) {
            let shifted = &padded[offset(level)..][..SUMS];
            *fit = dot(before, shifted);
            after.iter_mut().zip(shifted).for_each(|(after, fit)| *after += chance * fit);
        }
    }
    fits
}

/// Where a window of sums starts in a padded array, once shifted by `level`.
fn offset(level: i32) -> usize {
    (ZERO as i32 + level) as usize
}

fn add_effect(sums: &Sums, effect: &Weights) -> Sums {
    let mut padded = [0.0; PADDED];
    for (level, chance) in LEVELS.into_iter().zip(effect) {
        let shifted = &mut padded[offset(level)..][..SUMS];
        shifted.iter_mut().zip(sums).for_each(|(total, sum)| *total += chance * sum);
    }
    // The floor keeps products clear of subnormal numbers, which are many times slower.
    let mut result: Sums = from_fn(|index| padded[ZERO + index].max(1e-20));
    result[0] += padded[..ZERO].iter().sum::<f32>();
    result[SUMS - 1] += padded[ZERO + SUMS..].iter().sum::<f32>();
    result
}

/// Sums in four lanes, an order that the compiler may vectorise.
fn dot(a: &Sums, b: &[f32]) -> f32 {
    let mut lanes = [0.0; 4];
    for (a, b) in a.as_chunks::<4>().0.iter().zip(b.as_chunks::<4>().0) {
        lanes = from_fn(|lane| lanes[lane] + a[lane] * b[lane]);
    }
    lanes.iter().sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn fits_equal_a_sum_over_every_combination_of_levels(
            weights in prop::array::uniform3(prop::array::uniform11(0.01f32..1.0)),
            change in -15.0..15.0,
            at_least: bool,
        ) {
            let priors = weights.map(|prior| prior.map(|weight| weight / prior.iter().sum::<f32>()));
            let reading = Reading { change, at_least, gains: !at_least, deviation: NOISE };
            let likelihood = reading.likelihood();
            let add = |sum: i32, level: usize| (sum + LEVELS[level]).clamp(0, SUMS as i32 - 1);
            for (middle, fit) in explain(reading, &priors)[1].into_iter().enumerate() {
                let mut expected = 0.0;
                for (first, last) in (0..11).flat_map(|first| (0..11).map(move |last| (first, last))) {
                    let sum = [first, middle, last].into_iter().fold(ZERO as i32, add);
                    expected += priors[0][first] * priors[2][last] * likelihood[sum as usize];
                }
                prop_assert!((fit / expected - 1.0).abs() < 1e-4, "{fit} is not {expected}");
            }
        }
    }
}
