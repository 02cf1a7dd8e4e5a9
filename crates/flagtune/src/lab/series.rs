//! The scores of two candidates, a pair of runs at a time.

use flagtune_learn::estimate::{Estimate, mean, median};
use flagtune_measure::Hold;

use super::pair::Pairing;
use super::{Attempt, Bench, Candidate, Pass};
use crate::objective::{Sample, Score};

pub(super) struct Series<'a> {
    pair: [&'a Candidate; 2],
    pub pairing: Pairing,
    pub scores: [Vec<Score>; 2],
    /// A build disturbs both runs of a duet alike, and so is held only for runs in turn.
    _quiet: Option<Hold>,
}

impl<'a> Series<'a> {
    pub fn new(bench: &mut Bench, pair: [&'a Candidate; 2]) -> Attempt<Self> {
        let pairing = bench.pairing(&pair, Pass::default())?;
        let _quiet = (pairing == Pairing::InTurn).then(|| bench.lab().supervisor.hold());
        Ok(Self { pair, pairing, scores: Default::default(), _quiet })
    }

    pub fn pairs(&self) -> usize {
        self.scores[0].len()
    }

    /// If duets stop working, the series starts again without them.
    pub fn run_pair(&mut self, bench: &mut Bench) -> Attempt<()> {
        let samples = match self.pairing {
            Pairing::Duet => bench.sample_duet(self.pair, Pass::default())?,
            Pairing::InTurn => Some(self.sample_in_turn(bench)?),
        };
        let Some(samples) = samples else {
            *self = Self::new(bench, self.pair)?;
            return self.run_pair(bench);
        };
        for (scores, sample) in self.scores.iter_mut().zip(&samples) {
            scores.push(bench.scorer().score(sample));
        }
        Ok(())
    }

    /// The first candidate's score less the second's, give or take two standard errors.
    pub fn difference(&self, bench: &Bench) -> Estimate {
        let centre = match self.pairing {
            Pairing::InTurn => usual(&self.totals(0)) - usual(&self.totals(1)),
            Pairing::Duet => median(&self.differences()),
        };
        Estimate { centre, margin: margin(bench.deviation_in(self.pairing), self.pairs()) }
    }

    /// Tells the bench how much these runs have varied.
    pub fn teach(&self, bench: &mut Bench) {
        // One side of the duets shows the machine's changes of pace, much as runs alone would.
        bench.noise.learn(&self.totals(0));
        if let (Pairing::Duet, Some(duets)) = (self.pairing, &mut bench.duets) {
            duets.noise.learn_from_pairs(&self.differences());
        }
    }

    /// Each goes first in every other pair.
    fn sample_in_turn(&self, bench: &mut Bench) -> Attempt<[Sample; 2]> {
        let (mut samples, first) = (<[Sample; 2]>::default(), self.pairs() % 2);
        for side in [first, 1 - first] {
            samples[side] = bench.sample(self.pair[side], Pass::default())?;
        }
        Ok(samples)
    }

    fn totals(&self, side: usize) -> Vec<f64> {
        self.scores[side].iter().map(|score| score.total).collect()
    }

    fn differences(&self) -> Vec<f64> {
        self.scores[0].iter().zip(&self.scores[1]).map(|(a, b)| a.total - b.total).collect()
    }
}

/// Two standard errors of a difference between candidates, from this many pairs of runs.
pub(super) fn margin(deviation: f64, pairs: usize) -> f64 {
    2.0 * deviation * (2.0 / pairs as f64).sqrt()
}

/// The mean of the better half, since a busy machine only ever makes a run worse.
pub(super) fn usual(scores: &[f64]) -> f64 {
    let mut scores = scores.to_vec();
    scores.sort_by(f64::total_cmp);
    mean(&scores[..scores.len().div_ceil(2)])
}
