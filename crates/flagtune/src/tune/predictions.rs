//! Starting `auto` from the model's predictions.
//!
//! Features take a few compiles, so the first trial does not wait for them. When the predictions
//! come they are put before the levers that are left, and the strategy is made anew.

use flagtune_search::{Kind, Lever, Space};
use flagtune_toolchain::Family;

use super::session::Session;
use crate::error::{Error, Result};
use crate::objective::Quantity;
use crate::predict::FIRST_CANDIDATES;
use crate::worker::Request;

/// A budget for fewer trials than this cannot spare the compiles.
const FEWEST_TRIALS: usize = 2 * FIRST_CANDIDATES;

/// How far a session has come with its predictions.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Predictions {
    Unasked,
    /// This worker is making them.
    Awaited(usize),
    /// They have come, or will not.
    Settled,
}

impl Session<'_> {
    /// Called once `worker` has a trial to build meanwhile.
    pub(super) fn ask_for_predictions(&mut self, worker: usize) {
        if self.predictions != Predictions::Unasked {
            return;
        }
        let setup = &self.campaign.setup;
        let is_predictable = self.config.options.strategy.unwrap_or_default() == Kind::Auto
            && setup.objective == Quantity::Time
            && setup.compiler.as_ref().is_some_and(|compiler| compiler.family != Family::Rustc);
        let has_time = self.clock.left().is_none() || self.fitting_trials() >= FEWEST_TRIALS;
        let has_trials = self.campaign.allowance.trials.is_none_or(|most| most > self.trials + 1);
        self.predictions = if is_predictable && has_time && has_trials {
            self.crew.tell(worker, Request::Predict);
            Predictions::Awaited(worker)
        } else {
            Predictions::Settled
        };
    }

    /// Where trials are counted, none is spent on a lever while better ones are on their way.
    pub(super) fn waits_for_predictions(&self) -> bool {
        let is_coming = matches!(self.predictions, Predictions::Awaited(worker)
            if self.crew.ready().any(|ready| ready == worker));
        is_coming && self.campaign.allowance.trials.is_some()
    }

    /// The stored space keeps the tables' weights, so that a new model does not end a study.
    pub(super) fn adopt_predictions(
        &mut self,
        mut levers: Vec<Lever>,
        prior: &[(usize, f64)],
    ) -> Result<()> {
        self.predictions = Predictions::Settled;
        let mut dimensions = self.space.dimensions().to_vec();
        prior.iter().for_each(|&(dimension, factor)| dimensions[dimension].weight *= factor);
        levers.extend_from_slice(self.space.levers());
        self.space = Space::new(dimensions, levers).map_err(|it| Error::Failed(it.to_string()))?;
        Ok(())
    }
}
