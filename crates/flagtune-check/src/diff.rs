//! Walks two streams in step and reports where they differ.

use std::ops::Range;

use crate::filter::Filter;
use crate::line::Line;
use crate::token::{Token, name_around, tokens_around};

/// A position in a line.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub line: Line<'a>,
    pub offset: usize,
}

/// How much of two lines a difference takes up. The comparison goes on after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Token,
    /// See [`name_around`].
    Name,
    RestOfLine,
}

#[derive(Clone, Copy)]
pub struct Difference<'a> {
    pub expected: Place<'a>,
    pub found: Place<'a>,
    /// The two fields, unless the difference is in padding or length.
    pub fields: Option<(Token<'a>, Token<'a>)>,
}

impl<'a> Difference<'a> {
    /// Where it is in each of the two lines, if it has this `extent`.
    pub fn spans(&self, extent: Extent) -> [Range<usize>; 2] {
        let (expected, found) = self.fields.unzip();
        [(self.expected, expected), (self.found, found)].map(|(Place { line, offset }, token)| {
            match (extent, token) {
                (Extent::Token, Some(token)) => offset..token.end(),
                (Extent::Name, Some(token)) => match name_around(line.text, offset) {
                    none if none.is_empty() => none,
                    name => name.start..name.end.max(token.end()),
                },
                _ => offset.min(line.text.len().saturating_sub(1))..line.text.len(),
            }
        })
    }

    /// The text of those spans.
    pub fn texts(&self, extent: Extent) -> [&'a [u8]; 2] {
        let [expected, found] = self.spans(extent);
        [&self.expected.line.text[expected], &self.found.line.text[found]]
    }

    /// Its offset in the expected stream, which identifies a field from run to run.
    pub fn position(&self) -> usize {
        let Place { line, offset } = self.expected;
        line.start + offset.min(line.text.len().saturating_sub(1))
    }
}

/// Calls `accept` on each difference in order, and returns the first for which it gives no extent.
/// A line that only one stream has is always refused.
pub fn first_refused<'a>(
    (expected, found): (&'a [u8], &'a [u8]),
    filter: &Filter,
    mut accept: impl FnMut(&Difference<'a>) -> Option<Extent>,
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
                let refused =
                    if is_cut { Some(bytes) } else { pair.first_refused_field(bytes, &mut accept) };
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
        accept: &mut impl FnMut(&Difference<'a>) -> Option<Extent>,
    ) -> Option<Difference<'a>> {
        let mut left = tokens_around(self.left, self.left_holes).peekable();
        let mut right = tokens_around(self.right, self.right_holes).peekable();
        // Padding may shift only on a line where something else has changed width.
        let mut may_shift = !self.left_holes.is_empty() || !self.right_holes.is_empty();
        loop {
            let difference = match (left.next(), right.next()) {
                (None, None) if may_shift => return None,
                (None, None) => first_byte,
                (Some(a), Some(b)) if a.text == b.text => continue,
                (a, b) => {
                    let places = self.at(a.map(|a| a.start), b.map(|b| b.start));
                    Difference { fields: a.zip(b), ..places }
                }
            };
            match accept(&difference) {
                None => return Some(difference),
                Some(Extent::RestOfLine) => return None,
                Some(Extent::Token) => {}
                Some(Extent::Name) => {
                    let ends = difference.spans(Extent::Name).map(|span| span.end);
                    for (rest, end) in [&mut left, &mut right].into_iter().zip(ends) {
                        while rest.next_if(|token| token.start < end).is_some() {}
                    }
                }
            }
            may_shift = true;
        }
    }
}
