//! Walks two streams in step and reports where they differ.

use std::ops::Range;

use crate::filter::Filter;
use crate::line::Line;
use crate::token::{Token, tokens_around};

/// A position in a line.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub line: Line<'a>,
    pub offset: usize,
}

#[derive(Clone, Copy)]
pub struct Difference<'a> {
    pub expected: Place<'a>,
    pub found: Place<'a>,
    /// The two fields, unless the difference is in padding, length or binary data.
    pub fields: Option<(Token<'a>, Token<'a>)>,
}

impl Difference<'_> {
    /// Its offset in the expected stream, which identifies a field from run to run.
    pub fn position(&self) -> usize {
        self.expected.line.start + self.expected.offset
    }
}

/// Calls `accept` on each difference in order, and returns the first that it refuses.
pub fn first_refused<'a>(
    (expected, found): (&'a [u8], &'a [u8]),
    filter: &Filter,
    is_binary: bool,
    mut accept: impl FnMut(&Difference<'a>) -> bool,
) -> Option<Difference<'a>> {
    if expected == found {
        return None;
    }
    let (mut left_holes, mut right_holes) = (filter.holes(expected), filter.holes(found));
    let (mut left, mut right) = (Line::first(expected), Line::first(found));
    while !(left.is_past_end() && right.is_past_end()) {
        if left.text != right.text {
            let Some(left_holes) = left_holes.in_line(left) else {
                left = left.next(expected);
                continue;
            };
            let Some(right_holes) = right_holes.in_line(right) else {
                right = right.next(found);
                continue;
            };
            let pair = Pair { left, left_holes, right, right_holes };
            if let Some(bytes) = pair.first_different_byte() {
                let is_cut = left.is_past_end() || right.is_past_end();
                let refused = if is_binary || is_cut {
                    Some(bytes)
                } else {
                    pair.first_refused_field(bytes, &mut accept)
                };
                if refused.is_some() {
                    return refused;
                }
            }
        }
        (left, right) = (left.next(expected), right.next(found));
    }
    None
}

struct Pair<'a, 'h> {
    left: Line<'a>,
    left_holes: &'h [Range<usize>],
    right: Line<'a>,
    right_holes: &'h [Range<usize>],
}

impl<'a> Pair<'a, '_> {
    fn at(&self, left: Option<usize>, right: Option<usize>) -> Difference<'a> {
        let place = |line: Line<'a>, offset: Option<usize>| Place {
            line,
            offset: offset.unwrap_or(line.text.len()),
        };
        Difference {
            expected: place(self.left, left),
            found: place(self.right, right),
            fields: None,
        }
    }

    fn first_different_byte(&self) -> Option<Difference<'a>> {
        let bytes = |line: Line<'a>, holes| {
            line.pieces(holes).flat_map(|(offset, piece)| (offset..).zip(piece))
        };
        let mut left = bytes(self.left, self.left_holes);
        let mut right = bytes(self.right, self.right_holes);
        loop {
            match (left.next(), right.next()) {
                (None, None) => return None,
                (Some((_, a)), Some((_, b))) if a == b => {}
                (a, b) => return Some(self.at(a.map(|a| a.0), b.map(|b| b.0))),
            }
        }
    }

    fn first_refused_field(
        &self,
        first_byte: Difference<'a>,
        accept: &mut impl FnMut(&Difference<'a>) -> bool,
    ) -> Option<Difference<'a>> {
        let mut left = tokens_around(self.left, self.left_holes);
        let mut right = tokens_around(self.right, self.right_holes);
        // Padding may shift only on a line where something else has changed width.
        let mut may_shift = !self.left_holes.is_empty() || !self.right_holes.is_empty();
        loop {
            match (left.next(), right.next()) {
                (None, None) => return (!may_shift).then_some(first_byte),
                (Some(a), Some(b)) if a.text == b.text => {}
                (a, b) => {
                    let places = self.at(a.map(|a| a.start), b.map(|b| b.start));
                    let difference = Difference { fields: a.zip(b), ..places };
                    if difference.fields.is_none() || !accept(&difference) {
                        return Some(difference);
                    }
                    may_shift = true;
                }
            }
        }
    }
}
