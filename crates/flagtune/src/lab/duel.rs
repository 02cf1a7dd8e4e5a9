//! Deciding between two contestants with as few runs as the noise allows.
//!
//! These decisions only steer the search, so they stop as soon as the answer is likely. The figure
//! that the user sees comes from [`compare`](super::compare), on fresh runs.

use flagtune_learn::estimate::{Estimate, mean};

use super::{Attempt, Bench, Contestant, Pass};
use crate::objective::Score;

/// The run-to-run standard deviation of a score, pooled over every repeated measurement.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Noise {
    squares: f64,
    freedom: f64,
}

impl Noise {
    /// Old evidence fades past this many degrees of freedom, since a machine's mood changes.
    const MEMORY: f64 = 40.0;

    /// A first guess, which a few measurements outweigh.
    pub fn guess(deviation: f64) -> Self {
        const WEIGHT: f64 = 4.0;
        Self { squares: WEIGHT * deviation.powi(2), freedom: WEIGHT }
    }

    pub fn deviation(self) -> f64 {
        (self.squares / self.freedom.max(1.0)).sqrt()
    }

    /// Learns from differences between the same two contestants.
    pub fn learn(&mut self, differences: &[f64]) {
        if differences.len() < 2 {
            return;
        }
        let centre = mean(differences);
        // One stalled run must not make every later decision timid.
        let largest = (5.0 * self.deviation()).max(0.02);
        let squares = differences.iter().map(|d| (d - centre).abs().min(largest).powi(2) / 2.0);
        self.squares += squares.sum::<f64>();
        self.freedom += (differences.len() - 1) as f64;
        let fade = (Self::MEMORY / self.freedom).min(1.0);
        *self = Self { squares: self.squares * fade, freedom: self.freedom * fade };
    }
}

/// What a challenger must show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bar {
    /// That it is better, to take the lead.
    Better,
    /// That it is about as good, to replace an answer that is longer.
    NoWorse,
}

impl Bar {
    /// Whether differences (challenger less holder) settle the duel, and how.
    fn decide(self, differences: &[f64], deviation: f64, last: bool) -> Option<bool> {
        let count = differences.len();
        let difference = Estimate::of(differences).map_or(differences[0], |e| e.centre);
        let error = deviation * (2.0 / count as f64).sqrt();
        // The threshold; then how many standard errors pass early, fail early, and pass at last.
        let (threshold, pass, fail, at_last) = match self {
            Self::Better => (-deviation.min(0.003), 2.3, if count < 2 { 0.5 } else { -0.3 }, 1.5),
            Self::NoWorse => (deviation.min(0.01), 0.7, 2.0, -0.3),
        };
        let clears = |errors: f64| match self {
            Self::Better => difference + errors * error < threshold,
            Self::NoWorse => difference + errors * error <= threshold,
        };
        if last {
            Some(clears(at_last))
        } else if count > 1 && clears(pass) {
            Some(true)
        } else if !clears(-fail) && (count > 1 || self == Self::Better) {
            Some(false)
        } else {
            None
        }
    }
}

pub(crate) struct Duel {
    pub passed: bool,
    /// The challenger's scores less the holder's, but with the challenger's own excess.
    pub difference: Score,
    /// Half the width of a 95% interval around `difference.total`.
    pub margin: f64,
}

impl Duel {
    /// The challenger's score, given the holder's.
    pub fn score(&self, holder: Score) -> Score {
        let Score { total, versus, excess } = self.difference;
        Score { total: holder.total + total, versus: holder.versus + versus, excess }
    }
}

impl Bench {
    /// Runs the two in turn, with builds held, until `bar` is decided or `most_pairs` have run.
    /// Keeping the limits comes before the objective.
    pub fn duel(
        &mut self,
        challenger: &Contestant,
        holder: &Contestant,
        bar: Bar,
        most_pairs: usize,
    ) -> Attempt<Duel> {
        let _quiet = self.rig().hold_builds();
        let (mut ours, mut theirs, mut differences) = (Vec::new(), Vec::new(), Vec::new());
        let passed = loop {
            let mut order = [(challenger, &mut ours), (holder, &mut theirs)];
            order.rotate_left(differences.len() % 2);
            for (contestant, scores) in order {
                let sample = self.sample(contestant, Pass::default())?;
                scores.push(self.scorer().score(&sample));
            }
            let pair = differences.len();
            differences.push(ours[pair].total - theirs[pair].total);
            let last = differences.len() >= most_pairs || self.scorer().objective().is_static();

            let excess = Score::mean(&ours).excess - Score::mean(&theirs).excess;
            let verdict = match excess {
                0.0 => bar.decide(&differences, self.noise.deviation(), last),
                _ => (last || pair > 0).then_some(excess < 0.0),
            };
            if let Some(passed) = verdict {
                break passed;
            }
        };
        self.noise.learn(&differences);
        let (ours, theirs) = (Score::mean(&ours), Score::mean(&theirs));
        Ok(Duel {
            passed,
            difference: Score {
                total: Estimate::of(&differences).map_or(differences[0], |e| e.centre),
                versus: ours.versus - theirs.versus,
                excess: ours.excess,
            },
            margin: 2.0 * self.noise.deviation() * (2.0 / differences.len() as f64).sqrt(),
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;
    use rand_distr::{Distribution, Normal};

    use super::*;

    /// The share of simulated duels that pass, and the mean number of pairs they take.
    fn simulate(bar: Bar, truth: f64, deviation: f64) -> (f64, f64) {
        const DUELS: usize = 2000;
        let mut random = SmallRng::seed_from_u64(1);
        let noise = Normal::new(truth, deviation * 2f64.sqrt()).unwrap();
        let (mut passes, mut pairs) = (0, 0);
        for _ in 0..DUELS {
            let mut differences = Vec::new();
            let passed = loop {
                differences.push(noise.sample(&mut random));
                if let Some(passed) = bar.decide(&differences, deviation, differences.len() == 10) {
                    break passed;
                }
            };
            passes += usize::from(passed);
            pairs += differences.len();
        }
        (passes as f64 / DUELS as f64, pairs as f64 / DUELS as f64)
    }

    #[test]
    fn a_clear_gain_takes_the_lead_quickly_and_an_equal_seldom_does() {
        let (passes, pairs) = simulate(Bar::Better, -0.10, 0.03);
        assert!(passes > 0.98 && pairs < 3.0, "{passes} in {pairs} pairs");
        let (passes, pairs) = simulate(Bar::Better, 0.0, 0.03);
        assert!(passes < 0.06 && pairs < 4.0, "{passes} in {pairs} pairs");
    }

    #[test]
    fn a_flag_is_dropped_only_if_it_does_not_matter() {
        assert!(simulate(Bar::NoWorse, 0.0, 0.03).0 > 0.85);
        assert!(simulate(Bar::NoWorse, 0.06, 0.03).0 < 0.03);
    }

    #[test]
    fn without_noise_any_difference_decides() {
        assert_eq!(Bar::Better.decide(&[-1e-9], 0.0, true), Some(true));
        assert_eq!(Bar::Better.decide(&[0.0], 0.0, true), Some(false));
        assert_eq!(Bar::NoWorse.decide(&[0.0], 0.0, true), Some(true));
        assert_eq!(Bar::NoWorse.decide(&[1e-9], 0.0, true), Some(false));
    }
}
