//! What each move probably does, worked out from trials that each made many.
//!
//! This is group testing by belief propagation: every trial keeps the evidence that it gives about
//! each of its moves, and revises it as other trials clear or accuse the rest.

use std::array::from_fn;
use std::collections::VecDeque;

use super::effect::{self, LEVELS, LIMIT, NOISE, Reading, Weights};

/// The odds of each level against no effect, for an ordinary compiler option. Most do nothing, and
/// of the rest most do harm, since the compiler's defaults were chosen with care.
const PRIOR: Weights = [0.001, 0.002, 0.004, 0.008, 0.024, 1.0, 0.02, 0.01, 0.004, 0.003, 0.006];
const NOTHING: usize = LEVELS.len() / 2;
/// The chance that a move does not act in a given trial: it needs another option, or the number
/// drawn for it falls short of a limit. So one miss does not rule a move out.
const ABSENT: f32 = 0.15;

/// The trials whose evidence is kept. Older ones were made on other code anyway.
const WINDOW: usize = 400;
/// How many moves' worth of old trials are revised for each new one.
const REVISIONS: usize = 500;
/// The latest trials, from which the noise is estimated.
const NOISE_WINDOW: usize = 60;
/// The noise of a steady timing, which stands in until there are trials to estimate it from.
const USUAL_NOISE: f64 = 0.025;
/// About how many runs a race is worth.
const RACE_RUNS: usize = 6;

/// A move that a trial made, or took back.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    pub(super) index: usize,
    pub(super) undone: bool,
}

/// What came of a trial. Changes are relative: 0.1 is about 10% worse.
#[derive(Clone, Copy, Debug)]
pub(super) enum Finding {
    /// The code stayed as it was.
    Inert,
    Changed {
        by: f64,
        runs: usize,
        leads: bool,
    },
    AtLeast(f64),
    Failed,
}

/// What to expect of a move, in steps of the grid.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outlook {
    /// The expected gain, counting only the cases in which it gains.
    pub(super) upside: f64,
    /// The expected loss, counting only the cases in which it loses.
    pub(super) downside: f64,
}

struct Trial {
    finding: Finding,
    terms: Vec<Term>,
    /// The logarithm of the evidence about each term, as last added to the totals.
    evidence: Vec<Weights>,
}

pub(super) struct Beliefs {
    /// For each move, the logarithm of its prior times all evidence.
    totals: Vec<[f64; LEVELS.len()]>,
    outlooks: Vec<Outlook>,
    trials: VecDeque<Trial>,
    next_revision: usize,
    /// The relative change that one step of the grid stands for.
    step: f64,
}

impl Beliefs {
    /// `weights` say how many times likelier than an ordinary one each move is to matter.
    pub(super) fn new(weights: impl Iterator<Item = f64>) -> Self {
        let prior = |weight: f64| {
            from_fn(|index| {
                let factor = match LEVELS[index].signum() {
                    -1 => weight.clamp(1e-6, 30.0),
                    0 => 1.0,
                    _ => weight.clamp(1e-6, 30.0).sqrt(),
                };
                (f64::from(PRIOR[index]) * factor).ln()
            })
        };
        let totals: Vec<_> = weights.map(prior).collect();
        let outlooks = totals.iter().map(|&total| outlook(&normalise(total))).collect();
        let step = USUAL_NOISE / NOISE;
        Self { totals, outlooks, trials: VecDeque::new(), next_revision: 0, step }
    }

    pub(super) fn outlook(&self, index: usize) -> Outlook {
        self.outlooks[index]
    }

    /// The size of a relative change that noise and trifling effects could well explain.
    pub(super) fn noise(&self) -> f64 {
        self.step * NOISE
    }

    pub(super) fn observe(&mut self, terms: Vec<Term>, finding: Finding) {
        if self.trials.len() == WINDOW {
            self.set_evidence(0, vec![Weights::default(); self.trials[0].terms.len()]);
            self.trials.pop_front();
        }
        let evidence = vec![Weights::default(); terms.len()];
        self.trials.push_back(Trial { finding, terms, evidence });
        self.step = self.estimate_noise() / NOISE;

        let newest = self.trials.len() - 1;
        self.revise(newest);
        let mut revised = 0;
        for _ in 0..newest {
            self.next_revision = (self.next_revision + 1) % newest;
            revised += 4 + self.revise(self.next_revision);
            if revised >= REVISIONS {
                break;
            }
        }
        self.revise(newest);
    }

    /// A low quantile of the sizes of the latest changes, since the larger ones are real effects.
    fn estimate_noise(&self) -> f64 {
        let size = |trial: &Trial| match trial.finding {
            Finding::Changed { by, .. } if by != 0.0 => Some(by.abs()),
            _ => None,
        };
        let mut sizes: Vec<f64> =
            self.trials.iter().rev().filter_map(size).take(NOISE_WINDOW).collect();
        let stand_ins = 6usize.saturating_sub(sizes.len() / 2);
        sizes.resize(sizes.len() + stand_ins, USUAL_NOISE);
        let rank = sizes.len() * 9 / 20;
        *sizes.select_nth_unstable_by(rank, f64::total_cmp).1
    }

    /// Works out a trial's evidence again from all the others', and says how many terms it has.
    fn revise(&mut self, index: usize) -> usize {
        let trial = &self.trials[index];
        let bound = |change| Reading { change, at_least: true, gains: false, deviation: NOISE };
        let fits = match trial.finding {
            Finding::Inert => {
                vec![LEVELS.map(|level| if level == 0 { 1.0 } else { 0.1 }); trial.terms.len()]
            }
            Finding::Changed { by, runs, leads } => {
                let runs = if leads { runs.max(RACE_RUNS) } else { runs };
                // More runs do nothing about the error in the parent's cost.
                let deviation = NOISE * (0.3 + 0.7 / runs.max(1) as f64).sqrt();
                let change = if leads { (by / self.step).min(-1.0) } else { by / self.step };
                self.weigh(trial, Reading { change, at_least: false, gains: leads, deviation })
            }
            Finding::AtLeast(by) => self.weigh(trial, bound(by / self.step)),
            Finding::Failed => self.weigh(trial, bound(LIMIT)),
        };
        let terms = fits.len();
        self.set_evidence(index, fits.into_iter().map(|fit| fit.map(f32::ln)).collect());
        terms
    }

    fn weigh(&self, trial: &Trial, reading: Reading) -> Vec<Weights> {
        // The levels are symmetric, so taking a move back mirrors its weights.
        let oriented = |term: &Term, mut weights: Weights| {
            if term.undone {
                weights.reverse();
            }
            weights
        };
        let from_other_trials = |(term, own): (&Term, &Weights)| {
            let total = &self.totals[term.index];
            let mut chances = normalise(from_fn(|level| total[level] - f64::from(own[level])))
                .map(|chance| chance * (1.0 - ABSENT));
            chances[NOTHING] += ABSENT;
            oriented(term, chances)
        };
        let priors: Vec<_> =
            trial.terms.iter().zip(&trial.evidence).map(from_other_trials).collect();
        let fits = effect::explain(reading, &priors).into_iter().map(allow_for_absence);
        trial.terms.iter().zip(fits).map(|(term, fit)| oriented(term, fit)).collect()
    }

    fn set_evidence(&mut self, index: usize, evidence: Vec<Weights>) {
        let trial = &mut self.trials[index];
        for ((term, old), new) in trial.terms.iter().zip(&trial.evidence).zip(&evidence) {
            let total = &mut self.totals[term.index];
            *total = from_fn(|level| total[level] + f64::from(new[level]) - f64::from(old[level]));
            self.outlooks[term.index] = outlook(&normalise(*total));
        }
        trial.evidence = evidence;
    }
}

fn allow_for_absence(fit: Weights) -> Weights {
    fit.map(|if_present| (1.0 - ABSENT) * if_present + ABSENT * fit[NOTHING])
}

/// Turns logarithms of odds into probabilities, none of them vanishingly small.
fn normalise(logarithms: [f64; LEVELS.len()]) -> Weights {
    let largest = logarithms.into_iter().fold(f64::MIN, f64::max);
    let odds = logarithms.map(|logarithm| ((logarithm - largest) as f32).max(-25.0).exp());
    let total: f32 = odds.iter().sum();
    odds.map(|odds| odds / total)
}

fn outlook(chances: &Weights) -> Outlook {
    let part = |sign: i32| -> f64 {
        let weighted = |(level, &chance): (i32, &f32)| (sign * level).max(0) as f32 * chance;
        LEVELS.into_iter().zip(chances).map(weighted).sum::<f32>().into()
    };
    Outlook { upside: part(-1), downside: part(1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made(moves: impl IntoIterator<Item = usize>) -> Vec<Term> {
        moves.into_iter().map(|index| Term { index, undone: false }).collect()
    }

    fn ordinary(count: usize) -> Beliefs {
        Beliefs::new(std::iter::repeat_n(1.0, count))
    }

    #[test]
    fn the_move_that_recurs_in_failures_takes_the_blame() {
        let mut beliefs = ordinary(60);
        for others in [1..20, 20..40, 40..60] {
            beliefs.observe(made(others.chain([0])), Finding::Failed);
        }
        assert!(beliefs.outlook(0).downside > 7.0);
        assert!((1..60).all(|index| beliefs.outlook(index).downside < 1.0));
    }

    #[test]
    fn a_gain_is_credited_to_the_move_whose_removal_loses_it() {
        let mut beliefs = ordinary(20);
        let undone = |moves| made(moves).into_iter().map(|term| Term { undone: true, ..term });
        let changed = |by| Finding::Changed { by, runs: 1, leads: false };
        beliefs.observe(made(0..20), changed(-0.2));
        beliefs.observe(undone(0..10).collect(), changed(0.2));
        beliefs.observe(undone(0..9).collect(), changed(0.01));
        assert!(beliefs.outlook(9).upside > 4.0);
        assert!((0..20).all(|index| index == 9 || beliefs.outlook(index).upside < 1.0));
    }
}
