//! Tying a leader's score to the baseline.
//!
//! A new leader's score is the old one's plus the result of a race. The races that are won are the
//! lucky ones, so over a chain of leaders the sum drifts upwards. Runs that decide nothing are not
//! lucky, so each new leader is also run against the baseline itself.

use flagtune_learn::estimate::Estimate;

use super::pair::Pairing;
use super::series::Series;
use super::{Attempt, Bench, Candidate};
use crate::objective::Score;

/// More pairs are run until the standard error is about this, or there is no time for more.
const WANTED_ERROR: f64 = 0.02;

impl Bench {
    /// The `chained` score of `leader` as corrected by up to `most_pairs` fresh pairs of runs, and
    /// half the width of a rough interval around it.
    pub fn anchor(
        &mut self,
        leader: &Candidate,
        chained: Score,
        most_pairs: usize,
    ) -> Attempt<(Score, f64)> {
        let baseline = self.lab().baseline.clone();
        if leader.key == baseline.key {
            return Ok((Score { total: 0.0, ..chained }, 0.0));
        }
        if self.scorer().objective().is_static() {
            return Ok((chained, 0.0));
        }
        let mut series = Series::new(self, [leader, &baseline])?;
        for _ in
            0..pairs_for(self.deviation_in(series.pairing), series.pairing).min(most_pairs).max(1)
        {
            series.run_pair(self)?;
        }
        series.teach(self);
        let measured = series.difference(self);
        Ok((Score { total: corrected(chained.total, measured), ..chained }, measured.margin))
    }
}

/// Runs in turn need a third pair, so that one which stalls can be left out.
fn pairs_for(deviation: f64, pairing: Pairing) -> usize {
    let fewest = if pairing == Pairing::Duet { 2 } else { 3 };
    match deviation {
        0.0 => 1,
        _ => ((2.0 * (deviation / WANTED_ERROR).powi(2)).ceil() as usize).max(fewest),
    }
}

/// The chained score stands while it is within a standard error of the measured one, since the
/// search compares it with the scores of earlier trials.
fn corrected(chained: f64, measured: Estimate) -> f64 {
    let slack = (measured.margin / 2.0).min(WANTED_ERROR);
    chained.clamp(measured.centre - slack, measured.centre + slack)
}

#[cfg(test)]
mod tests {
    use flagtune_learn::estimate::median;
    use rand::SeedableRng;
    use rand::rngs::SmallRng;
    use rand_distr::{Distribution, Normal};

    use super::super::series::usual;
    use super::*;

    #[test]
    fn a_chain_of_lucky_wins_among_equals_stays_at_the_true_score() {
        const TRUTH: f64 = -1.6;
        const DEVIATION: f64 = 0.1;
        const CHAINS: usize = 200;
        let (mut random, noise) =
            (SmallRng::seed_from_u64(0), Normal::new(0.0, DEVIATION).unwrap());
        let mut runs = |truth| usual(&[(); 6].map(|()| truth + noise.sample(&mut random)));
        let mut lucky_win = |score: f64, _| {
            let measured = Estimate { centre: runs(TRUTH) - runs(0.0), margin: DEVIATION };
            corrected(score - DEVIATION / 2.0, measured)
        };
        // Left alone, thirty such wins would add 1.5 to the gain.
        let errors: Vec<_> =
            (0..CHAINS).map(|_| (0..30).fold(TRUTH, &mut lucky_win) - TRUTH).collect();
        assert!(median(&errors).abs() < 0.03, "{}", median(&errors));
        assert!(errors.iter().all(|error| error.abs() < 0.25));
    }
}
