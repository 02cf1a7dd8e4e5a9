//! How each varying field of a stream is compared.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use crate::Circumstances;
use crate::basis::Basis;
use crate::diff::{Difference, Extent};
use crate::field::Field;
use crate::line::Line;
use crate::reading::Quantity;
use crate::timing::{Series, moved_with_run};
use crate::token::{Kind, Token, tokens};
use crate::tolerance::{self, Tolerance};
use crate::unit::Mask;

/// The relative difference that one noisy number can earn the reals of unlike lines.
const UNLIKE_LINES: f64 = 1e-12;

#[derive(Clone, Copy)]
pub enum Treatment {
    /// Any value of its kind.
    Masked(Mask),
    /// Any name with the same first `head` and last `tail` bytes.
    Name { mask: Mask, head: usize, tail: usize },
    /// Anything that ends in the same `tail` bytes.
    RestOfLine { tail: usize },
    /// Any time that fits into the run. `unit` is in seconds, for a number that has none.
    Clock { unit: f64 },
    /// Rounding noise, which may differ by `allowed`.
    Within { allowed: f64, relative: f64, reads_as_timing: bool },
    /// A result, or a timing that nothing has shown to be one. It may differ by `allowed`, in seconds
    /// if it is a time. If it `moves_as` a time or a rate, it may also move with the run's time.
    Held { allowed: f64, relative: f64, moves_as: Option<Mask> },
}

impl Treatment {
    /// What shows in place of the field, unless its value is compared.
    pub fn mask(self) -> Option<Mask> {
        match self {
            Self::Masked(mask) | Self::Name { mask, .. } => Some(mask),
            Self::RestOfLine { .. } => Some(Mask::Unexplained),
            Self::Clock { .. } => Some(Mask::Time),
            Self::Within { .. } | Self::Held { .. } => None,
        }
    }
}

/// The varying fields of one stream.
#[derive(Default)]
pub struct Variation {
    /// By their spans in the reference, in order.
    fields: Vec<(Range<usize>, Treatment)>,
    /// The relative difference allowed on lines of each shape that has a noisy number.
    by_shape: HashMap<u64, f64>,
    /// The largest relative difference that rounding noise has earned.
    widest: Option<f64>,
    /// The quantities that have been masked as measurements of the run.
    measured: HashSet<Quantity>,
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
    /// Adds the next field.
    pub fn push(&mut self, field: &Field, treatment: Treatment, shapes: &mut Shapes) {
        let (line, mut span) = (field.place.line, field.position());
        match treatment {
            Treatment::Masked(Mask::Time | Mask::Rate) | Treatment::Clock { .. } => {
                self.measured.extend(field.quantity);
            }
            Treatment::Within { relative, .. } => {
                let siblings = self.by_shape.entry(shapes.of(line)).or_default();
                *siblings = siblings.max(relative);
                self.widest = Some(self.widest.unwrap_or(0.0).max(relative));
            }
            // In a list of varying length, the fields have been out of step since the first of them.
            Treatment::RestOfLine { .. } => {
                let on_line = self.fields.partition_point(|(span, _)| span.start < line.start);
                let mut earlier = self.fields[on_line..].iter();
                if let Some(first) = earlier.position(|it| it.1.mask() == Some(Mask::Unexplained)) {
                    span.start = self.fields[on_line + first].0.start;
                    self.fields.truncate(on_line + first);
                }
            }
            _ => {}
        }
        self.fields.push((span, treatment));
    }

    /// The spans of the stream that are not compared, in order.
    pub fn masked(&self) -> impl Iterator<Item = (Range<usize>, Mask)> + Clone {
        self.fields.iter().filter_map(masked_part)
    }

    /// The same for one line.
    pub fn masked_on(&self, line: Line) -> impl Iterator<Item = (Range<usize>, Treatment)> {
        let first = self.fields.partition_point(|(span, _)| span.start < line.start);
        let on_line = self.fields[first..].iter().take_while(move |it| it.0.start < line.end());
        on_line.filter_map(|field| Some((masked_part(field)?.0, field.1)))
    }

    /// Whether the token that starts at `position` is masked, wholly or in part.
    pub fn is_masked(&self, position: usize) -> bool {
        self.at(position).and_then(masked_part).is_some_and(|(span, _)| position < span.end)
    }

    /// The largest relative difference that is allowed because the baseline's own numbers vary.
    pub fn noise(&self) -> Option<f64> {
        let steady = self.fields.iter().filter_map(|field| match field.1 {
            Treatment::Held { relative, .. } => Some(relative),
            _ => None,
        });
        steady.chain(self.widest).reduce(f64::max)
    }

    /// Whether a field is compared that more runs might show to be a timing.
    pub fn is_in_doubt(&self) -> bool {
        self.fields.iter().any(|(_, treatment)| {
            matches!(
                treatment,
                Treatment::Held { .. } | Treatment::Within { reads_as_timing: true, .. }
            )
        })
    }

    /// Whether another field of this quantity is masked as a measurement of the run.
    pub fn is_measured(&self, quantity: Quantity) -> bool {
        self.measured.contains(&quantity)
    }

    pub fn has_field_at(&self, position: usize) -> bool {
        self.at(position).is_some()
    }

    fn at(&self, position: usize) -> Option<&(Range<usize>, Treatment)> {
        let index = self.fields.partition_point(|(span, _)| span.end <= position);
        self.fields.get(index).filter(|(span, _)| span.start <= position)
    }

    /// The extent of a difference in a candidate's `run`, if the baseline might have shown it.
    pub fn admits(
        &self,
        difference: &Difference,
        run: Option<&Circumstances>,
        basis: &Basis,
        shapes: &mut Shapes,
    ) -> Option<Extent> {
        let treatment = self.at(difference.position()).map(|field| field.1);
        if let Some(Treatment::RestOfLine { tail }) = treatment {
            let (expected, found) = (difference.expected.line.text, difference.found.line.text);
            return have_ends(expected, found, 0, tail).then_some(Extent::RestOfLine);
        }
        let (expected, found) = &difference.fields?;
        let is_own_variation = match treatment {
            Some(Treatment::Name { head, tail, .. }) => {
                let [expected, found] = difference.texts(Extent::Name);
                let is_alike = !found.is_empty() && have_ends(expected, found, head, tail);
                return is_alike.then_some(Extent::Name);
            }
            Some(Treatment::Masked(mask)) => fits(mask, expected, found),
            Some(Treatment::Clock { unit }) => {
                let unit = found.seconds_in_unit().unwrap_or(unit);
                let seconds = found.value().map(|value| (value - found.step()).max(0.0) * unit);
                fits(Mask::Time, expected, found)
                    && run.zip(seconds).is_none_or(|(run, seconds)| run.has_room_for(seconds))
            }
            Some(Treatment::Within { allowed, .. }) => {
                tolerance::values(expected, found).is_some_and(|(a, b)| (a - b).abs() <= allowed)
            }
            Some(Treatment::Held { allowed, moves_as, .. }) => Series::of(&[*expected, *found])
                .is_some_and(|both| {
                    both.range() <= allowed
                        || moves_as
                            .zip(run)
                            .is_some_and(|(mask, run)| moved_with_run(&both, mask, basis, run))
                }),
            Some(Treatment::RestOfLine { .. }) | None => false,
        };
        // Where one sum is noisy, another may have repeated by chance.
        let mut is_shared_noise = || {
            self.widest.is_some_and(|widest| {
                let alike = self.by_shape.get(&shapes.of(difference.expected.line));
                let relative = alike.copied().unwrap_or(0.0).max(widest.min(UNLIKE_LINES));
                Tolerance::relative(relative).admits(expected, found)
            })
        };
        (is_own_variation || is_shared_noise()).then_some(Extent::Token)
    }
}

fn masked_part((span, treatment): &(Range<usize>, Treatment)) -> Option<(Range<usize>, Mask)> {
    let (head, tail) = match *treatment {
        Treatment::Name { head, tail, .. } => (head, tail),
        Treatment::RestOfLine { tail } => (0, tail),
        _ => (0, 0),
    };
    let start = span.start + head;
    Some((start..span.end.saturating_sub(tail).max(start), treatment.mask()?))
}

/// Whether `found` has the first `head` and the last `tail` bytes of `expected`.
pub fn have_ends(expected: &[u8], found: &[u8], head: usize, tail: usize) -> bool {
    expected.len().min(found.len()) >= head + tail
        && found.starts_with(&expected[..head])
        && found.ends_with(&expected[expected.len() - tail..])
}

/// Whether `found` can stand where the masked field `expected` stood.
pub fn fits(mask: Mask, expected: &Token, found: &Token) -> bool {
    // A rate is infinite or NaN when the time rounds to zero. A time never is.
    let is_nonsense = mask != Mask::Rate && found.value().is_some_and(|value| !value.is_finite());
    match mask {
        Mask::Id => found.kind != Kind::Mark,
        Mask::Unexplained => found.is_value(),
        _ => found.is_value() && !is_nonsense && found.evident_mask() == expected.evident_mask(),
    }
}
