//! Tells a measurement of the run from a result that has the same label.
//!
//! `mean speed` and `latency` name both. Such a figure is a result until something shows that a clock
//! made it, and so is any figure that is steady in its leading digits.

use crate::Circumstances;
use crate::basis::Basis;
use crate::circumstances::{SHORTEST_TELLING, USUAL_UNITS};
use crate::label::Meaning;
use crate::token::Token;
use crate::tolerance::WIDEST_REAL_SPREAD;
use crate::unit::Mask;

/// A figure with a wider relative spread has no steady leading digits.
pub const WIDEST_STEADY_SPREAD: f64 = 1e-2;
/// The same for a figure in a unit of computing, such as `GB/s`, which is seldom a result.
const WIDEST_STEADY_RATE: f64 = 1e-3;
/// A time with a wider spread does not even keep its size, as an estimate of the time left does not.
const WIDEST_TELLING_SPREAD: f64 = 0.25;
/// Even a sleep takes longer in one run than in another by this many seconds.
const LEAST_JITTER: f64 = 2e-6;
/// The most that it may be chance when a figure moves with one of the clocks.
const COINCIDENCE: f64 = 0.01;
/// The part of a program that a figure times may speed up by this power of the whole's speedup.
const MOST_LEVERAGE: f64 = 4.0;
/// A figure that varies this many times less than the runs' own time does not measure them.
const STEADIER: f64 = 10.0;
/// By this many seconds the start of a process varies, which no timer inside it sees.
const START_UP_JITTER: f64 = 3e-3;
/// A clock's reading does not repeat if it has this many steps of its last digit.
const FINEST_REPEATED: f64 = 1e4;
/// The two ways to time a run, in seconds.
const CLOCKS: [fn(&Circumstances) -> f64; 2] =
    [|run| run.wall.as_secs_f64(), |run| run.cpu.as_secs_f64()];

/// One number as each run printed it.
pub struct Series {
    /// Each value with the worth of its last digit, in seconds if the unit is a time.
    readings: Vec<(f64, f64)>,
    is_in_seconds: bool,
    has_unit: bool,
}

impl Series {
    /// `None` unless all are finite numbers in units that can be compared.
    pub fn of(tokens: &[Token]) -> Option<Self> {
        let is_in_seconds = tokens.iter().all(|token| token.seconds_in_unit().is_some());
        let reading = |token: &Token| {
            let scale = token.seconds_in_unit().unwrap_or(1.0);
            let value = token.value().filter(|value| value.is_finite())?;
            (is_in_seconds || token.unit == tokens[0].unit)
                .then(|| (value * scale, token.step() * scale))
        };
        let readings = tokens.iter().map(reading).collect::<Option<_>>()?;
        Some(Self { readings, is_in_seconds, has_unit: tokens[0].unit.is_some() })
    }

    /// The largest distance from the first run's value.
    pub fn range(&self) -> f64 {
        self.readings.iter().map(|it| (it.0 - self.readings[0].0).abs()).fold(0.0, f64::max)
    }

    /// That distance as a share of the value.
    pub fn spread(&self) -> f64 {
        self.range() / self.readings.iter().map(|it| it.0.abs()).fold(f64::MIN_POSITIVE, f64::max)
    }

    /// Whether it varies too much to be the result that its label, `mask`, might name.
    pub fn is_unsteady(&self, mask: Mask) -> bool {
        match mask {
            Mask::Memory => self.spread() > WIDEST_REAL_SPREAD,
            Mask::Rate if self.has_unit => self.spread() > WIDEST_STEADY_RATE,
            _ => self.spread() > WIDEST_STEADY_SPREAD,
        }
    }

    /// Whether it may well be a result, however much it varies. That is so if its label names both,
    /// or if it keeps its rough size and is a longer time than any run took.
    pub fn is_doubtful(&self, meaning: Meaning, basis: &Basis) -> bool {
        let is_too_long = |run: &Circumstances, &(value, step): &(f64, f64)| {
            !run.has_room_for((value - step).max(0.0))
        };
        matches!(meaning, Meaning::Either(_))
            || self.is_in_seconds
                && self.spread() <= WIDEST_TELLING_SPREAD
                && basis.in_every_run(&self.readings, is_too_long)
    }

    /// Whether the runs took times that differ far more than it does, by both of their clocks.
    pub fn is_steadier_than_runs(&self, basis: &Basis) -> bool {
        CLOCKS.into_iter().all(|clock| {
            let mut times: Vec<_> = basis.circumstances.iter().map(clock).collect();
            times.sort_unstable_by(f64::total_cmp);
            // The longest may be the first run, which also filled the caches.
            let [shortest, .., longer, _] = times[..] else { return false };
            longer < SHORTEST_TELLING
                || longer - shortest - START_UP_JITTER > STEADIER * self.spread() * longer
        })
    }

    /// The unit, in seconds, in which it is a time that the runs measured of themselves.
    pub fn unit_as_clock(&self, is_labelled: bool, basis: &Basis) -> Option<f64> {
        let is_beyond_rounding = self.spread() > WIDEST_REAL_SPREAD;
        if basis.circumstances.is_empty() {
            return (self.is_in_seconds && is_beyond_rounding).then_some(1.0);
        }
        self.units().iter().copied().find(|&unit| {
            let has_jitter = self.range() * unit >= LEAST_JITTER;
            let is_whole_run = basis.in_every_run(&self.readings, |run, &(value, _)| {
                value * unit >= SHORTEST_TELLING && run.took(value * unit, 0.0)
            });
            // Any number fits into a run in a small enough unit, so a guessed one must fill it more.
            let least_share = match (is_beyond_rounding, unit == 1.0) {
                _ if self.is_in_seconds => 0.0,
                (true, true) => 0.0,
                (true, false) => 0.1,
                (false, _) => 0.5,
            };
            let is_part_of_run = basis.in_every_run(&self.readings, |run, &(value, _)| {
                let wall = run.wall.as_secs_f64();
                let is_telling = self.is_in_seconds || wall >= SHORTEST_TELLING;
                is_telling && run.has_room_for(value * unit) && value * unit >= least_share * wall
            });
            match is_labelled {
                true => is_whole_run || is_part_of_run && (has_jitter || is_beyond_rounding),
                false => is_whole_run && has_jitter,
            }
        })
    }

    fn units(&self) -> &'static [f64] {
        if self.is_in_seconds { &USUAL_UNITS[..1] } else { &USUAL_UNITS }
    }

    /// What it measures, if it is in proportion to one of the `clocks` or to its inverse. That makes
    /// a score a rate, whatever it is called.
    pub fn follows(&self, clocks: &[(Series, Mask)]) -> Option<Mask> {
        clocks.iter().find_map(|(clock, mask)| {
            let inverse = if *mask == Mask::Time { Mask::Rate } else { Mask::Time };
            let mut ways = [(1.0, *mask), (-1.0, inverse)].into_iter();
            let is_sure = |chance: f64| chance * clocks.len() as f64 <= COINCIDENCE;
            ways.find(|&(power, _)| self.chance_of_fit(clock, power).is_some_and(is_sure))
                .map(|(_, mask)| mask)
        })
    }

    /// If it is in proportion to a `power` of `clock` as far as the printed digits show, about how
    /// often an unrelated number would seem so.
    fn chance_of_fit(&self, clock: &Series, power: f64) -> Option<f64> {
        let change = |series: &Series, run: usize| {
            let ((first, first_step), (value, step)) = (series.readings[0], series.readings[run]);
            ((value / first).ln(), first_step / first.abs() + step / value.abs())
        };
        (1..self.readings.len()).try_fold(1.0, |chance, run| {
            let ((own, own_error), (theirs, their_error)) = (change(self, run), change(clock, run));
            let error = own_error + their_error + 4.0 * f64::from(f32::EPSILON);
            ((own - power * theirs).abs() <= error)
                .then(|| chance * (error / own.abs().min(theirs.abs())).min(1.0))
        })
    }
}

/// Whether a field that read as a time, and was the same in the baseline's runs only for want of
/// digits, gives the time of the whole run on both sides.
pub fn are_whole_runs(expected: &Token, found: &Token, basis: &Basis, run: &Circumstances) -> bool {
    let (Some(first), Some(both)) = (basis.circumstances.first(), Series::of(&[*expected, *found]))
    else {
        return false;
    };
    let [(before, step_before), (now, step_now)] = both.readings[..] else { return false };
    both.units().iter().any(|unit| {
        before * unit >= SHORTEST_TELLING.max(2.0 * step_before * unit)
            && first.took(before * unit, step_before * unit)
            && run.took(now * unit, step_now * unit)
    })
}

/// Whether it has so few digits that a clock might print the same in several runs.
pub fn is_coarse(token: &Token) -> bool {
    token.value().is_none_or(|value| value.abs() < FINEST_REPEATED * token.step())
}

/// Whether a time or rate, as the baseline and then `run` printed it, has moved as the whole run did.
pub fn moved_with_run(both: &Series, mask: Mask, basis: &Basis, run: &Circumstances) -> bool {
    let growth = (both.readings[1].0 / both.readings[0].0).ln();
    let slowdown = if mask == Mask::Rate { -growth } else { growth };
    CLOCKS.into_iter().any(|clock| {
        let times = basis.circumstances.iter().map(clock);
        let bounds = times.clone().reduce(f64::min).zip(times.reduce(f64::max));
        bounds.is_some_and(|(shortest, longest)| {
            let change = (clock(run) / clock(run).clamp(shortest, longest)).ln();
            shortest >= SHORTEST_TELLING && (0.0..=MOST_LEVERAGE).contains(&(slowdown / change))
        })
    })
}
