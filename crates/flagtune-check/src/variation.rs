//! What baseline runs show about the fields that vary.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};

use crate::diff::Difference;
use crate::line::Line;
use crate::token::{Kind, Token, tokens};
use crate::tolerance::{self, SMALLEST_RESIDUE, Tolerance};
use crate::unit::Mask;

/// Runs that differ by more than this share of a real differ in more than its last digits.
const WIDEST_REAL_SPREAD: f64 = 1e-4;
/// The same for an integer, which is more often a count than a rounded sum. No clock repeats this
/// closely either, so a real that does is a result whatever its label.
const ROUNDING_SPREAD: f64 = 1e-9;
/// Below this, a value that varies is what rounding left of zero, and has no digits to agree on.
const LARGEST_RESIDUE: f64 = 1e-12;
/// The relative difference that one noisy number can earn the reals of unlike lines.
const UNLIKE_LINES: f64 = 1e-12;
/// The relative difference that noise can earn any number.
const WIDEST_ALLOWANCE: f64 = 1e-3;

#[derive(Clone, Copy)]
pub enum Treatment {
    Masked(Mask),
    /// May differ by this much.
    Within(f64),
}

/// The varying fields of one stream.
#[derive(Clone, Default)]
pub struct Variation {
    /// By position in the reference.
    fields: Vec<(usize, Treatment)>,
    /// The relative difference allowed on lines of each shape that has a noisy number.
    by_shape: HashMap<u64, f64>,
    widest: Option<f64>,
}

/// The shape of the line last asked about, so that a long line is hashed once.
#[derive(Default)]
pub struct Shapes(Option<(usize, u64)>);

impl Shapes {
    /// Lines with the same words, such as the rows of a table, have the same shape.
    fn of(&mut self, line: Line) -> u64 {
        let known = self.0.filter(|&(start, _)| start == line.start);
        let shape = known.map(|(_, shape)| shape).unwrap_or_else(|| {
            let mut hasher = DefaultHasher::new();
            let words = tokens(line.text).filter(|token| token.kind == Kind::Word);
            let letters = words.flat_map(|word| word.text).filter(|byte| !byte.is_ascii_digit());
            letters.for_each(|&letter| hasher.write_u8(letter));
            hasher.finish()
        });
        self.0 = Some((line.start, shape));
        shape
    }
}

impl Variation {
    /// Takes in a difference between two of `runs` baseline runs, at a field that reads as `mask`.
    /// False if it is neither maskable nor noise.
    pub fn explain(
        &mut self,
        difference: &Difference,
        mask: Option<Mask>,
        runs: usize,
        shapes: &mut Shapes,
    ) -> bool {
        let Some((expected, found)) = &difference.fields else { return false };
        let mask = mask.filter(|&mask| fits(mask, expected, found));
        if let Some(mask) = mask.filter(|_| !is_too_steady_for_a_clock(expected, found)) {
            self.fields.push((difference.position(), Treatment::Masked(mask)));
            return true;
        }
        let Some((a, b)) = tolerance::values(expected, found) else { return false };
        let (spread, size) = ((a - b).abs(), a.abs().max(b.abs()));
        let are_reals = tolerance::are_reals(expected, found);
        let narrow = if are_reals { WIDEST_REAL_SPREAD } else { ROUNDING_SPREAD };
        let (allowed, relative) = if !spread.is_finite() {
            return false;
        } else if size == 0.0 {
            (0.0, f64::EPSILON)
        } else if spread <= narrow * size {
            let relative = (spread / size).max(f64::EPSILON) * multiple(runs);
            let relative = relative.min(WIDEST_ALLOWANCE);
            (relative * size, relative)
        } else if (SMALLEST_RESIDUE..=LARGEST_RESIDUE).contains(&size) {
            (size * multiple(runs), f64::EPSILON * multiple(runs))
        } else {
            return false;
        };
        self.fields.push((difference.position(), Treatment::Within(allowed)));
        let siblings = self.by_shape.entry(shapes.of(difference.expected.line)).or_default();
        *siblings = siblings.max(relative);
        self.widest = Some(self.widest.unwrap_or(0.0).max(relative));
        true
    }

    /// Merges one run's differences with the earlier runs'.
    pub fn merge(&mut self) {
        self.fields.sort_by_key(|&(position, _)| position);
        self.fields.dedup_by(|(position, later), (kept_position, kept)| {
            if position == kept_position {
                *kept = match (*kept, *later) {
                    (Treatment::Within(a), Treatment::Within(b)) => Treatment::Within(a.max(b)),
                    (masked @ Treatment::Masked(_), _) | (_, masked) => masked,
                };
            }
            position == kept_position
        });
        self.fields.shrink_to_fit();
    }

    pub fn fields(&self) -> &[(usize, Treatment)] {
        &self.fields
    }

    /// The largest relative difference that noise has earned, if there is any noise.
    pub fn widest(&self) -> Option<f64> {
        self.widest
    }

    pub fn at(&self, position: usize) -> Option<Treatment> {
        let index = self.fields.binary_search_by_key(&position, |&(position, _)| position).ok()?;
        Some(self.fields[index].1)
    }

    /// Whether a candidate's difference is one that the baseline might have shown.
    pub fn admits(&self, difference: &Difference, shapes: &mut Shapes) -> bool {
        let Some((expected, found)) = &difference.fields else { return false };
        let is_own_noise = match self.at(difference.position()) {
            Some(Treatment::Masked(mask)) => return fits(mask, expected, found),
            Some(Treatment::Within(allowed)) => {
                tolerance::values(expected, found).is_some_and(|(a, b)| (a - b).abs() <= allowed)
            }
            None => false,
        };
        // Where one sum is noisy, another may have repeated by chance.
        is_own_noise
            || self.widest.is_some_and(|widest| {
                let alike = self.by_shape.get(&shapes.of(difference.expected.line));
                let relative = alike.copied().unwrap_or(0.0).max(widest.min(UNLIKE_LINES));
                Tolerance::relative(relative).admits(expected, found)
            })
    }
}

/// How many times the observed spread to allow. Few runs can understate it by far: with normal
/// noise and two runs, a third lands beyond 32 times their distance once in 50.
fn multiple(runs: usize) -> f64 {
    match runs {
        ..=2 => 32.0,
        3..=4 => 16.0,
        _ => 8.0,
    }
}

/// Whether `found` can stand where the masked field `expected` stood.
pub fn fits(mask: Mask, expected: &Token, found: &Token) -> bool {
    // A rate is infinite or NaN when the time rounds to zero. A time never is.
    let is_nonsense = mask != Mask::Rate && found.value().is_some_and(|value| !value.is_finite());
    match mask {
        Mask::Id => found.kind != Kind::Mark,
        _ => found.is_value() && !is_nonsense && found.evident_mask() == expected.evident_mask(),
    }
}

fn is_too_steady_for_a_clock(expected: &Token, found: &Token) -> bool {
    let seconds_since_1970 = 1e9..1e10;
    tolerance::are_reals(expected, found)
        && tolerance::values(expected, found).is_some_and(|(a, b)| {
            (a - b).abs() <= ROUNDING_SPREAD * a.abs() && !seconds_since_1970.contains(&a)
        })
}
