//! Whose turn it is.

use super::{Phase, Schedule};
use crate::evaluate::Evaluator;
use crate::record::Track;
use crate::stages::{Estimate, Worth};

/// A stage's offer of a proposal.
pub(super) struct Turn {
    pub stage: usize,
    pub estimate: Estimate,
    /// The seconds that it was told it could have.
    pub seconds: f64,
}

impl Turn {
    fn fits(&self) -> bool {
        self.estimate.fits(self.seconds)
    }
}

impl Schedule<'_> {
    pub(super) fn next_turn(&self, phase: Phase, evaluator: &dyn Evaluator) -> Option<Turn> {
        let workers = evaluator.workers().max(1);
        let estimates = self.jobs.estimates();
        let running = estimates.clone().map(|it| it.seconds).sum::<f64>() / workers as f64;
        let aftermath = estimates.map(|it| it.aftermath).fold(0.0, f64::max);
        let free = self.seconds_left(evaluator) - running;
        let left = free - aftermath - self.brief.against_noise(self.history.leaders());
        let reserves: Vec<f64> = self.stages.iter().map(|it| it.reserve(&self.history)).collect();
        match phase {
            Phase::Search(reserve) => self.first_move(free, &reserves, workers).or_else(|| {
                self.best_gain(left - reserve.unwrap_or_else(|| reserves.iter().sum()), workers)
            }),
            Phase::Tidy => self
                .first_move(free, &reserves, workers)
                .or_else(|| self.last_step(left, &reserves, workers)),
            Phase::Finish => self.last_step(left, &reserves, workers),
        }
    }

    /// The big moves may have the time that was kept for tidying, unless that is required. They are
    /// rivals, so each needs time only for its own aftermath.
    fn first_move(&self, left: f64, reserves: &[f64], workers: usize) -> Option<Turn> {
        let required = self.offers(left, workers).filter(|it| it.estimate.worth == Worth::Required);
        let left = left - required.map(|it| reserves[it.stage]).sum::<f64>();
        self.offers(left, workers).find(|it| it.estimate.worth.is_first() && it.fits())
    }

    fn best_gain(&self, spare: f64, workers: usize) -> Option<Turn> {
        // On one machine it would slow the big moves, and start from a leader that is about to go.
        if workers == 1 && self.jobs.estimates().any(|it| it.worth.is_first()) {
            return None;
        }
        // However short the budget, something is tried.
        let is_first_trial = self.history.is_blank() && self.first_trial.is_none();
        let rated = self.offers(spare, workers).filter_map(|turn| {
            let Worth::Gain(gain) = turn.estimate.worth else { return None };
            (turn.fits() || is_first_trial).then(|| (gain / turn.estimate.seconds.max(1e-9), turn))
        });
        rated.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, turn)| turn)
    }

    /// Each stage works on what the earlier ones have made of the same leader, so it waits for them,
    /// and leaves the later ones their time.
    fn last_step(&self, left: f64, reserves: &[f64], workers: usize) -> Option<Turn> {
        let is_shared = self.history.leaders().are_joined();
        let mut taken: Vec<Option<Track>> = Vec::new();
        (0..self.stages.len()).find_map(|stage| {
            let track = self.stages[stage].track().filter(|_| !is_shared);
            let must_wait = taken.iter().any(|it| it.zip(track).is_none_or(|(a, b)| a == b));
            taken.extend((self.jobs.of_stage(stage) > 0).then_some(track));
            let seconds = left - reserves[stage + 1..].iter().sum::<f64>();
            self.offer(stage, seconds, workers).filter(|turn| match turn.estimate.worth {
                _ if must_wait => false,
                Worth::Required => true,
                Worth::Last | Worth::FirstOrLast => turn.fits(),
                Worth::First | Worth::Gain(_) => false,
            })
        })
    }

    fn offers(&self, seconds: f64, workers: usize) -> impl Iterator<Item = Turn> {
        (0..self.stages.len()).filter_map(move |stage| self.offer(stage, seconds, workers))
    }

    fn offer(&self, stage: usize, seconds: f64, workers: usize) -> Option<Turn> {
        let now = self.jobs.situation(&self.history, stage, seconds, workers);
        Some(Turn { stage, estimate: self.stages[stage].estimate(&now)?, seconds })
    }
}
