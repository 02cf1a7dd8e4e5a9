//! A whole search in one call, for an objective that is a closure.

use crate::{
    Ask, Kind, Observation, Outcome, Point, Proposal, Report, Settings, SettingsError, Space,
    strategy,
};

/// The best point that [`minimize`] found, and how.
#[derive(Clone, Debug)]
pub struct Minimum {
    /// The point with the lowest cost.
    pub point: Point,
    /// That cost. If the objective is noisy, it is partly luck: measure the point again.
    pub cost: f64,
    /// Every trial, in order, as [`explain`](crate::explain) takes them.
    pub observations: Vec<Observation>,
    /// What the strategy did.
    pub report: Report,
}

/// Why [`minimize`] has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MinimizeError {
    /// A setting is out of its range.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The objective never gave a cost.
    #[error("the objective gave no finite cost in {0} calls")]
    NoCost(usize),
}

/// Searches for the point of `space` with the lowest cost, starting from the defaults.
///
/// `objective` is called at most `trials` times, and fewer if the space runs out. It returns `None`
/// for a point that fails.
///
/// ```
/// use flagtune_search::{Dimension, Domain, Kind, Settings, Space, explain, minimize};
///
/// let tile = Dimension::new("tile", Domain::Integer { low: 1, high: 1024, log: true }, 1.0);
/// let prefetch = Dimension::new("prefetch", Domain::Choice { count: 2 }, 0.0);
/// let space = Space::new(vec![tile, prefetch], Vec::new())?;
///
/// let found = minimize(&space, Kind::Auto, &Settings::default(), 1, 100, |point| {
///     let (tile, prefetch) = (space.value(point, 0), space.value(point, 1));
///     (tile <= 512.0).then(|| 1.0 + (tile / 16.0).ln().abs() - 0.1 * prefetch)
/// })?;
///
/// assert_eq!(found.point.settings(), [(0, 16.0), (1, 1.0)]);
/// assert_eq!(explain(&space, &found.observations, 1).options[0].name, "tile");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn minimize(
    space: &Space,
    kind: Kind,
    settings: &Settings,
    seed: u64,
    trials: usize,
    mut objective: impl FnMut(&Point) -> Option<f64>,
) -> Result<Minimum, MinimizeError> {
    settings.validate()?;
    let mut strategy = strategy(kind, space, settings, seed, trials);
    let mut best: Option<(Point, f64)> = None;
    let (mut observations, mut calls) = (Vec::new(), 0);
    let mut next = Ask::Try(Proposal::new(Point::default(), "baseline"));
    while let Ask::Try(Proposal { point, technique, runs }) = next
        && calls < trials
    {
        let runs = runs.min(trials - calls);
        let run = |_| {
            calls += 1;
            objective(&point).filter(|cost| cost.is_finite())
        };
        let samples: Vec<f64> = (0..runs).map(run).collect::<Option<_>>().unwrap_or_default();
        let cost =
            (!samples.is_empty()).then(|| samples.iter().map(|cost| cost / runs as f64).sum());
        let lower = cost.filter(|&cost| best.as_ref().is_none_or(|best| cost < best.1));
        if let Some(cost) = lower {
            best = Some((point.clone(), cost));
        }
        let outcome = cost.map_or(Outcome::Failed, Outcome::Measured);
        let observation =
            Observation { samples, ..Observation::new(point, technique, outcome, lower.is_some()) };
        strategy.tell(&observation);
        observations.push(observation);
        next = strategy.ask();
    }
    let (point, cost) = best.ok_or(MinimizeError::NoCost(calls))?;
    Ok(Minimum { point, cost, observations, report: strategy.report() })
}
