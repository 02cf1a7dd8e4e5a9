//! Greedy mutation: change a few dimensions of the best point.

use rand::Rng;
use rand::rngs::StdRng;
use rand_distr::StandardNormal;

use super::Scope;
use crate::Point;

/// Gives the chosen dimensions any other value.
pub(crate) fn uniform(scope: &Scope, rate: f64, rng: &mut StdRng) -> Point {
    let space = scope.history.space();
    let chosen = scope.pick(rate, rng).into_iter();
    let redraw =
        |index| (index, scope.domain(index).sample_other(space.value(scope.base, index), rng));
    space.with(scope.base, chosen.map(redraw))
}

/// Moves the chosen dimensions by a normal step. Unordered ones get any other value.
pub(crate) fn normal(scope: &Scope, rate: f64, rng: &mut StdRng) -> Point {
    let space = scope.history.space();
    // From 1% to 30% of the range: the right size of step is not known, and shrinks near the end.
    let deviation = 10f64.powf(rng.random_range(-2.0..-0.5));
    let chosen = scope.pick(rate, rng).into_iter();
    let nudge = |index| {
        let (domain, current) = (scope.domain(index), space.value(scope.base, index));
        if !domain.is_ordered() {
            return (index, domain.sample_other(current, rng));
        }
        let step = deviation * rng.sample::<f64, _>(StandardNormal);
        let value = domain.value_at(reflect(domain.position_of(current) + step));
        // A step too short to reach the next whole number goes there anyway.
        (index, if value == current { current + step.signum() } else { value })
    };
    space.with(scope.base, chosen.map(nudge))
}

/// Folds a position back between 0 and 1, so that the ends do not collect every long step.
fn reflect(position: f64) -> f64 {
    1.0 - (1.0 - position.abs()).abs()
}
