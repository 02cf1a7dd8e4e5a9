//! The budget, across runs of `tune`.

use std::time::Duration;

use flagtune_measure::Instant;

use crate::error::{Result, refuse};
use crate::plan::Costs;
use crate::units::span;

pub(super) struct Clock {
    started: Instant,
    spent_before: Duration,
    budget: Option<Duration>,
}

impl Clock {
    pub fn new(started: Instant, spent_before: Duration, budget: Option<Duration>) -> Self {
        Self { started, spent_before, budget }
    }

    /// Refuses a budget that cannot fit one trial and its proof. A study that is being `resumed`
    /// is given the time instead: it spent some on getting ready again, and must still end.
    pub fn make_room(&mut self, costs: &Costs, resumed: bool) -> Result<()> {
        let least = self.spent() + Duration::from_secs_f64(costs.least());
        match self.budget {
            Some(budget) if budget >= least => {}
            Some(_) if resumed => self.budget = Some(least),
            Some(budget) => refuse!(
                "a budget of {} is too small: the baseline, one trial and its proof need {}; try \
                 --budget {}",
                span(budget),
                span(least.max(budget + Duration::from_secs(1))),
                span(costs.usual_budget()),
            ),
            None => {}
        }
        Ok(())
    }

    /// The budget in seconds, which is infinite if there is none.
    pub fn end(&self) -> f64 {
        self.budget.map_or(f64::INFINITY, |budget| budget.as_secs_f64())
    }

    pub fn spent(&self) -> Duration {
        self.spent_before + self.started.elapsed()
    }

    /// `None` if there is no budget.
    pub fn left(&self) -> Option<Duration> {
        self.left_before(0.0)
    }

    /// The time until only `reserve` seconds are left.
    pub fn left_before(&self, reserve: f64) -> Option<Duration> {
        self.budget
            .map(|budget| budget.saturating_sub(self.spent() + Duration::from_secs_f64(reserve)))
    }
}
