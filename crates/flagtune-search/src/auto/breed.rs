//! The techniques that make a point from what a branch believes about its moves.

use std::ops::Range;

use rand::Rng;
use rand::rngs::StdRng;
use rand_distr::StandardNormal;

use super::beliefs::Outlook;
use super::branch::Branch;
use super::moves::Moves;
use crate::point::lookup;
use crate::{Point, Setting};

// Gains and losses are in the steps of the beliefs' grid, each about the size of the noise.

/// The expected loss that any trial may take on by dropping passengers of the best.
const ROUTINE_SHEDDING: f64 = 0.15;
/// The most moves that a recombination makes: about half a mutation, which it thereby splits.
const RECOMBINED: usize = 16;
/// The expected gain below which a recombination is not worth a trial.
const WORTHWHILE: f64 = 0.4;
/// The expected gain from which a move counts as known to gain.
const PROVEN: f64 = 1.0;
/// The expected loss from which a move is avoided.
const RUINOUS: f64 = 5.0;
/// The share of all moves that a leap makes.
const LEAP_SHARES: Range<f64> = 0.12..0.35;
/// The fewest moves that are worth a trial to take back.
const SMALLEST_SPLIT: usize = 3;

/// Makes points from the best of a branch.
pub(super) struct Breeder<'a> {
    moves: &'a Moves,
    branch: &'a Branch,
    /// The moves that could be made on the best.
    open: Vec<usize>,
    /// The moves that the best has made and may take back.
    made: Vec<usize>,
    /// All moves on the best, retired ones included.
    movable: Vec<usize>,
}

impl<'a> Breeder<'a> {
    pub(super) fn new(moves: &'a Moves, branch: &'a Branch) -> Self {
        let (space, best) = (moves.space(), &branch.best.point);
        let movable = |&index: &usize| branch.may_change(space, moves.all()[index].dimension);
        let made: Vec<usize> = best
            .settings()
            .iter()
            .filter_map(|&setting| moves.of(setting))
            .filter(movable)
            .collect();
        let is_open = |&index: &usize| {
            !branch.records[index].retired
                && branch.beliefs.outlook(index).downside < RUINOUS
                && made.binary_search(&index).is_err()
        };
        let movable: Vec<usize> = (0..moves.all().len()).filter(movable).collect();
        let open = movable.iter().copied().filter(is_open).collect();
        Self { moves, branch, open, made, movable }
    }

    /// Makes many moves at once, mostly from a few groups, preferring those that may yet prove to be
    /// a gain. A move that has been tried without effect loses most of that hope, so every move gets
    /// its turn early.
    pub(super) fn mutate(&self, rng: &mut StdRng) -> Point {
        let favour: Vec<f64> = (0..self.moves.groups()).map(|_| jitter(1.0, rng)).collect();
        let mut ranked = ranked(&self.open, |index| {
            let Outlook { upside, downside } = self.outlook(index);
            let hope = (upside - self.replaced_gain(index)).max(upside / 100.0);
            // A move that does harm also hides what the others in its trial gain.
            let promise = hope / (1.0 + 5.0 * downside);
            let turn = if self.branch.records[index].in_flight { 0.2 } else { 1.0 };
            promise * turn * favour[self.moves.all()[index].group] * jitter(0.4, rng)
        });
        ranked.truncate((self.branch.width as usize).min(self.movable.len().div_ceil(3)));
        self.make(&ranked, rng)
    }

    /// Makes a large share of all moves, whatever each did by itself. Some gain only together with
    /// others that do nothing, or harm, and no climb by mutations gets there.
    pub(super) fn leap(&self, rng: &mut StdRng) -> Point {
        let mut moves = self.movable.clone();
        moves.retain(|&index| self.outlook(index).downside < RUINOUS);
        let mut ranked = ranked(&moves, |index| self.moves.all()[index].weight * jitter(1.5, rng));
        ranked.truncate((moves.len() as f64 * rng.random_range(LEAP_SHARES)) as usize);
        self.apply(ranked.into_iter().map(|index| self.moves.draw(index, rng)).collect())
    }

    /// Makes the moves that are expected to gain: those of near misses, and of lost former bests.
    pub(super) fn recombine(&self, rng: &mut StdRng) -> Option<Point> {
        let mut promising = self.open.clone();
        promising.retain(|&index| self.net_gain(index) > 0.0);
        let mut ranked = ranked(&promising, |index| self.net_gain(index) * jitter(0.5, rng));
        ranked.truncate(RECOMBINED);
        let expected: f64 = ranked.iter().map(|&index| self.net_gain(index)).sum();
        (expected > WORTHWHILE).then(|| self.make(&ranked, rng))
    }

    /// Takes back many of the best's moves that are not known to gain. Whether or not the gain
    /// survives that, it is then known which part holds it.
    pub(super) fn split(&self, rng: &mut StdRng) -> Option<Point> {
        let upsides = self.made.iter().map(|&index| self.outlook(index).upside);
        let in_doubt: f64 = upsides.filter(|&upside| upside < PROVEN).sum();
        let settings = self.shed(ROUTINE_SHEDDING.max(in_doubt / 3.0), rng);
        (settings.len() >= SMALLEST_SPLIT).then(|| self.apply(settings))
    }

    /// The best, less a few passengers, with the `ranked` moves made.
    fn make(&self, ranked: &[usize], rng: &mut StdRng) -> Point {
        let mut settings = self.shed(ROUTINE_SHEDDING, rng);
        // Of two moves of one dimension the later wins, so the better comes last.
        settings.extend(ranked.iter().rev().map(|&index| self.case(index, rng)));
        self.apply(settings)
    }

    /// Settings that take back the best's least valuable moves, at an expected loss of `budget`.
    fn shed(&self, mut budget: f64, rng: &mut StdRng) -> Vec<Setting> {
        let ranked = ranked(&self.made, |index| {
            let Outlook { upside, downside } = self.outlook(index);
            (downside + 0.1) / upside * jitter(0.5, rng)
        });
        let affordable = ranked.into_iter().take_while(|&index| {
            budget -= self.outlook(index).upside;
            budget >= 0.0
        });
        let dimensions = affordable.map(|index| self.moves.all()[index].dimension);
        dimensions.map(|index| (index, self.moves.space().dimensions()[index].default)).collect()
    }

    /// What making a move is expected to gain, after what it replaces.
    fn net_gain(&self, index: usize) -> f64 {
        let outlook = self.outlook(index);
        outlook.upside - outlook.downside - self.replaced_gain(index)
    }

    /// The gain of the move that the best has made on the same dimension.
    fn replaced_gain(&self, index: usize) -> f64 {
        let dimension = self.moves.all()[index].dimension;
        let value = lookup(self.branch.best.point.settings(), dimension);
        let replaced = value.and_then(|value| self.moves.of((dimension, value)));
        replaced.map_or(0.0, |index| self.outlook(index).upside)
    }

    /// A setting for the move: the value that has done best if it looks like a gain, or else any.
    fn case(&self, index: usize, rng: &mut StdRng) -> Setting {
        match self.branch.records[index].best_case {
            Some((_, value)) if self.net_gain(index) > 0.0 => {
                (self.moves.all()[index].dimension, value)
            }
            _ => self.moves.draw(index, rng),
        }
    }

    fn outlook(&self, index: usize) -> Outlook {
        self.branch.beliefs.outlook(index)
    }

    fn apply(&self, settings: Vec<Setting>) -> Point {
        self.moves.space().with(&self.branch.best.point, settings)
    }
}

/// `moves`, highest score first.
fn ranked(moves: &[usize], mut score: impl FnMut(usize) -> f64) -> Vec<usize> {
    let mut scored: Vec<(f64, usize)> = moves.iter().map(|&index| (score(index), index)).collect();
    scored.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, index)| index).collect()
}

/// A random factor around 1 whose logarithm has this standard deviation.
fn jitter(deviation: f64, rng: &mut StdRng) -> f64 {
    (deviation * rng.sample::<f64, _>(StandardNormal)).exp()
}
