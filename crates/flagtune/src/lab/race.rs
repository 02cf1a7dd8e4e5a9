//! Deciding between two candidates with as few runs as the noise allows.
//!
//! These decisions only steer, so they stop as soon as the answer is likely. The figure that the
//! user sees comes from [`compare`](super::compare), on fresh runs.

use super::series::Series;
use super::{Attempt, Bench, Candidate};
use crate::objective::Score;

/// A challenger must gain this much, or twice the noise if that is less. Shortening would drop what
/// gains less, and a close race is a long one.
const SMALLEST_GAIN: f64 = 0.007;

/// A machine can be slow for two runs running, but seldom by this much.
const UNMISTAKABLE_GAIN: f64 = 0.15;

/// An even race ends once the wrong choice would be unlikely to lose more than this.
const SMALL_REGRET: f64 = 0.015;

/// How far what a step gains is, as a rule, from what it is presumed to gain.
const SPREAD_OF_GAINS: f64 = 0.05;

#[derive(Clone, Copy)]
pub(crate) struct Race {
    pub passed: bool,
    /// The challenger's scores less the leader's, but with the challenger's own excess.
    pub difference: Score,
    /// Half the width of a 95% interval around `difference.total`.
    pub margin: f64,
}

impl Race {
    /// The challenger's score, given the leader's.
    pub fn score(&self, leader: Score) -> Score {
        let Score { total, versus, excess } = self.difference;
        Score { total: leader.total + total, versus: leader.versus + versus, excess }
    }

    /// The same, with only as much of a gain as is beyond doubt. Races that are passed are the
    /// lucky ones, so a chain of them would drift upwards.
    pub fn cautious_score(&self, leader: Score) -> Score {
        let doubt = (-self.difference.total).clamp(0.0, self.margin);
        let score = self.score(leader);
        Score { total: score.total + doubt, ..score }
    }
}

/// What the runs so far say.
#[derive(Clone, Copy)]
struct Standoff {
    /// The challenger's score less the leader's.
    difference: f64,
    /// Its standard error.
    error: f64,
    /// Of each.
    runs: usize,
    is_last: bool,
}

impl Standoff {
    /// Whether the challenger is better. Most are not, so one that lags is dismissed at once.
    /// A small lead must last for `fewest` runs.
    fn is_better(self, least_gain: f64, fewest: usize) -> Option<bool> {
        let clears = |errors: f64| self.difference + errors * self.error < -least_gain;
        match self.runs {
            _ if self.is_last => Some(clears(1.5)),
            // However clear one pair is, the leader's run may have stalled.
            1 => (!clears(-0.5)).then_some(false),
            runs if clears(2.3) => {
                (runs >= fewest || self.difference < -UNMISTAKABLE_GAIN).then_some(true)
            }
            _ => (!clears(0.3)).then_some(false),
        }
    }

    /// Whether the challenger is ahead, with no favour to the leader.
    fn is_ahead(self) -> Option<bool> {
        let is_settled = self.runs > 1 && self.difference.abs() + SMALL_REGRET > 2.0 * self.error;
        (self.is_last || is_settled).then_some(self.difference < 0.0)
    }

    /// Whether the challenger loses no more than `loss`. A false no costs only more tests, and a
    /// false yes costs speed, and one stalled run of the leader would make that.
    ///
    /// The less the runs say, the more it counts that the challenger is `presumed` to lose some other amount.
    fn is_within(self, loss: f64, presumed: f64) -> Option<bool> {
        let loss = loss - (presumed - loss).max(0.0) * (self.error / SPREAD_OF_GAINS).powi(2);
        let clears = |errors: f64| self.difference + errors * self.error <= loss;
        match self.runs {
            _ if self.is_last => Some(clears(0.0)),
            1 => (!clears(-6.0)).then_some(false),
            _ if clears(0.8) => Some(true),
            _ => (!clears(-1.8)).then_some(false),
        }
    }
}

impl Bench {
    /// Whether `challenger` is better than `leader`.
    pub fn race(
        &mut self,
        challenger: &Candidate,
        leader: &Candidate,
        most_pairs: usize,
    ) -> Attempt<Race> {
        let least_gain = self.least_gain();
        self.alternate(challenger, leader, most_pairs, |standoff| {
            standoff.is_better(least_gain, most_pairs / 3)
        })
    }

    /// The same where either would do as well as the other, and only the speed decides.
    pub fn race_evenly(
        &mut self,
        challenger: &Candidate,
        leader: &Candidate,
        most_pairs: usize,
    ) -> Attempt<Race> {
        self.alternate(challenger, leader, most_pairs, Standoff::is_ahead)
    }

    /// What a challenger must gain to be worth a change of leader.
    pub fn least_gain(&self) -> f64 {
        SMALLEST_GAIN.min(2.0 * self.paired_deviation())
    }

    /// Whether `challenger` loses at most `loss` to `leader`, where it is `presumed` to lose that much.
    pub fn tolerate(
        &mut self,
        challenger: &Candidate,
        leader: &Candidate,
        loss: f64,
        presumed: f64,
        most_pairs: usize,
    ) -> Attempt<Race> {
        let most_pairs = if self.noise.is_none() { 1 } else { most_pairs };
        self.alternate(challenger, leader, most_pairs, |standoff| {
            standoff.is_within(loss, presumed)
        })
    }

    /// No earlier run counts, since the machine may have changed its pace. Keeping the limits comes
    /// before the objective.
    fn alternate(
        &mut self,
        challenger: &Candidate,
        leader: &Candidate,
        most_pairs: usize,
        decide: impl Fn(Standoff) -> Option<bool>,
    ) -> Attempt<Race> {
        let mut series = Series::new(self, [challenger, leader])?;
        loop {
            series.run_pair(self)?;
            let (runs, difference) = (series.pairs(), series.difference(self));
            let standoff = Standoff {
                difference: difference.centre,
                error: difference.margin / 2.0,
                runs,
                is_last: runs >= most_pairs || self.scorer().objective().is_static(),
            };
            let [our_mean, their_mean] = series.scores.each_ref().map(|it| Score::mean(it));
            let verdict = match our_mean.excess - their_mean.excess {
                0.0 => decide(standoff),
                excess => (standoff.is_last || runs > 1).then_some(excess < 0.0),
            };
            if let Some(passed) = verdict {
                series.teach(self);
                let versus = our_mean.versus - their_mean.versus;
                // Races are passed partly by luck, which would add up over a chain of leaders.
                let luck = if passed {
                    standoff.error.min(-standoff.difference / 2.0).max(0.0)
                } else {
                    0.0
                };
                let difference = Score { total: standoff.difference + luck, versus, ..our_mean };
                return Ok(Race { passed, difference, margin: 2.0 * standoff.error });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;
    use rand_distr::{Distribution, Normal};

    use super::super::series::usual;
    use super::*;

    const DEVIATION: f64 = 0.03;

    /// The share of simulated races that pass, and the mean number of pairs that they take.
    fn simulate(truth: f64, decide: impl Fn(Standoff) -> Option<bool>) -> (f64, f64) {
        const RACES: usize = 2000;
        let mut random = SmallRng::seed_from_u64(1);
        let noise = Normal::new(0.0, DEVIATION).unwrap();
        let (mut passes, mut pairs) = (0, 0);
        for _ in 0..RACES {
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            let passed = (1..).find_map(|runs| {
                ours.push(truth + noise.sample(&mut random));
                theirs.push(noise.sample(&mut random));
                let (difference, error) =
                    (usual(&ours) - usual(&theirs), DEVIATION * (2.0 / runs as f64).sqrt());
                decide(Standoff { difference, error, runs, is_last: runs == 10 })
            });
            passes += usize::from(passed == Some(true));
            pairs += ours.len();
        }
        (passes as f64 / RACES as f64, pairs as f64 / RACES as f64)
    }

    #[test]
    fn a_clear_gain_takes_the_lead_quickly_and_an_equal_seldom_does() {
        let (passes, pairs) = simulate(-0.10, |standoff| standoff.is_better(SMALLEST_GAIN, 2));
        assert!(passes > 0.98 && pairs < 3.0, "{passes} in {pairs} pairs");
        let (passes, pairs) = simulate(-0.25, |standoff| standoff.is_better(SMALLEST_GAIN, 3));
        assert!(passes > 0.98 && pairs < 3.0, "{passes} in {pairs} pairs");
        let (passes, pairs) = simulate(0.0, |standoff| standoff.is_better(SMALLEST_GAIN, 3));
        assert!(passes < 0.07 && pairs < 4.0, "{passes} in {pairs} pairs");
    }

    #[test]
    fn an_even_race_finds_a_small_gain_that_an_ordinary_one_often_misses() {
        let passes = |truth| simulate(truth, Standoff::is_ahead).0;
        assert!(passes(-0.03) > 0.93 && passes(0.03) < 0.07, "{} {}", passes(-0.03), passes(0.03));
        assert!(simulate(-0.03, |standoff| standoff.is_better(SMALLEST_GAIN, 3)).0 < 0.6);
    }

    #[test]
    fn one_stalled_run_of_the_leader_does_not_crown_an_equal() {
        let (ours, theirs) = ([0.0, 0.0], [0.5, 0.0]);
        let after = |runs: usize| {
            let difference = usual(&ours[..runs]) - usual(&theirs[..runs]);
            Standoff { difference, error: DEVIATION, runs, is_last: false }
                .is_better(SMALLEST_GAIN, 3)
        };
        assert_eq!([after(1), after(2)], [None, Some(false)]);
    }

    #[test]
    fn a_small_lead_must_last() {
        let after = |runs| {
            Standoff { difference: -0.05, error: 0.005, runs, is_last: false }
                .is_better(SMALLEST_GAIN, 3)
        };
        assert_eq!([after(2), after(3)], [None, Some(true)]);
    }

    #[test]
    fn a_flag_is_dropped_only_if_it_does_not_matter() {
        assert!(simulate(0.0, |standoff| standoff.is_within(0.01, 0.0)).0 > 0.75);
        assert!(simulate(0.08, |standoff| standoff.is_within(0.01, 0.0)).0 < 0.02);
    }

    #[test]
    fn a_step_that_usually_pays_is_dropped_only_on_clear_runs() {
        let drops = |error| {
            Standoff { difference: 0.0, error, runs: 6, is_last: true }.is_within(0.01, 0.1)
        };
        assert_eq!([0.01, 0.04].map(drops), [Some(true), Some(false)]);
    }

    #[test]
    fn without_noise_any_difference_decides() {
        let exact = |difference| Standoff { difference, error: 0.0, runs: 1, is_last: true };
        assert_eq!([-1e-9, 0.0].map(|d| exact(d).is_better(0.0, 3)), [Some(true), Some(false)]);
        assert_eq!([0.0, 1e-9].map(|d| exact(d).is_within(0.0, 0.1)), [Some(true), Some(false)]);
    }
}
