//! The fields of a stream that differ between the baseline's runs, each with its text in every run.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::basis::Basis;
use crate::diff::{Difference, Extent, Place, first_refused};
use crate::label::Meaning;
use crate::line::{Line, lines};
use crate::reading::{Quantity, Reader};
use crate::summary::is_outcome;
use crate::token::{Kind, NAME_MARKS, Token, tokens, tokens_around};

/// A field can grow from a token to a name, and then to the rest of its line.
const MOST_PASSES: usize = 4;

pub struct Field<'a> {
    /// Where it starts to differ in the first run.
    pub place: Place<'a>,
    /// The same in another run.
    pub other: Place<'a>,
    /// All of it, in the first run's line.
    pub span: Range<usize>,
    pub extent: Extent,
    /// What its form, unit, label or column says that it is.
    pub meaning: Meaning,
    pub quantity: Option<Quantity>,
    /// Its text in each run. For the rest of a line, these are the whole lines.
    pub texts: Vec<&'a [u8]>,
}

impl<'a> Field<'a> {
    /// Its span in the stream.
    pub fn position(&self) -> Range<usize> {
        self.place.line.start + self.span.start..self.place.line.start + self.span.end
    }

    /// Its token in each run, if it is a single one.
    pub fn tokens(&self) -> Option<Vec<Token<'a>>> {
        (self.extent == Extent::Token)
            .then(|| self.texts.iter().map(|text| tokens(text).next()).collect())?
    }

    /// The lengths of the beginning and the end that its texts share, in whole parts: `run-` and
    /// `.log` of `run-x7.log`.
    pub fn steady_ends(&self) -> (usize, usize) {
        let first = self.texts[0];
        let marks = if self.extent == Extent::RestOfLine { b" \t\r\n,;|" } else { NAME_MARKS };
        let (head, tail) = shared_ends(&self.texts);
        let head =
            first[..head].iter().rposition(|byte| marks.contains(byte)).map_or(0, |at| at + 1);
        let shared = &first[first.len() - tail..];
        (head, shared.iter().position(|byte| marks.contains(byte)).map_or(0, |at| tail - at))
    }
}

/// The lengths of the longest beginning, and then the longest end, that all `texts` share.
pub fn shared_ends(texts: &[&[u8]]) -> (usize, usize) {
    let is_shared = |(a, b): &(&u8, &u8)| a == b;
    let heads = texts.iter().map(|text| text.iter().zip(texts[0]).take_while(is_shared).count());
    let head = heads.min().unwrap_or(0);
    let tails = texts.iter().map(|text| {
        text[head..].iter().rev().zip(texts[0][head..].iter().rev()).take_while(is_shared).count()
    });
    (head, tails.min().unwrap_or(0))
}

/// The fields that differ, in order. `None` if the runs have different numbers of lines.
pub fn differing<'a>(runs: &[&'a [u8]], basis: &Basis) -> Option<Vec<Field<'a>>> {
    let mut fields = Fields { by_start: BTreeMap::new(), runs: runs.len(), has_grown: true };
    // A later run can show a field to be wider than it seemed. The earlier ones are then read again.
    for _ in 0..MOST_PASSES {
        if !std::mem::take(&mut fields.has_grown) {
            break;
        }
        for (run, &other) in runs.iter().enumerate().skip(1) {
            let note = |difference: &Difference<'a>| Some(fields.note(run, difference));
            if first_refused((runs[0], other), &basis.filter, note).is_some() {
                return None;
            }
        }
    }
    let mut reader = Reader::new(runs[0]);
    let read = |field: Field<'a>| Field {
        meaning: reader.meaning_at(field.place.line, field.place.offset),
        quantity: reader.quantity_at(field.place.line, field.place.offset),
        ..field
    };
    Some(fields.by_start.into_values().map(read).collect())
}

/// Fields that do not overlap.
struct Fields<'a> {
    by_start: BTreeMap<usize, Field<'a>>,
    runs: usize,
    has_grown: bool,
}

impl<'a> Fields<'a> {
    /// Takes in a difference between the first run and another, and says how far it reaches.
    fn note(&mut self, run: usize, difference: &Difference<'a>) -> Extent {
        let Difference { expected, found, .. } = *difference;
        let line = expected.line;
        let last_on_line = self.by_start.range_mut(line.start..line.end()).next_back();
        if let Some((_, rest)) = last_on_line.filter(|(_, it)| it.extent == Extent::RestOfLine) {
            rest.texts[run] = found.line.text;
        }
        let around = self.by_start.range(..=difference.position()).next_back().map(|it| it.1);
        let around = around.filter(|field| field.position().contains(&difference.position()));
        let extent = extent(difference).max(around.map_or(Extent::Token, |field| field.extent));
        let texts = match extent {
            Extent::RestOfLine => [line.text, found.line.text],
            _ => difference.texts(extent),
        };
        let [mut span, _] = difference.spans(extent);
        span.start = around.map_or(span.start, |field| field.span.start.min(span.start));
        let position = line.start + span.start..line.start + span.end;
        let is_known = around.is_some_and(|it| it.extent == extent && it.position() == position);
        if !is_known {
            self.by_start.extract_if(position.clone(), |_, _| true).for_each(drop);
            self.has_grown |=
                extent > Extent::Token && self.runs > 2 || extent == Extent::RestOfLine;
        }
        let field = self.by_start.entry(position.start).or_insert_with(|| Field {
            place: expected,
            other: found,
            span,
            extent,
            meaning: Meaning::Unknown,
            quantity: None,
            texts: vec![texts[0]; self.runs],
        });
        field.texts[run] = texts[1];
        extent
    }
}

fn extent(difference: &Difference) -> Extent {
    let Some((a, b)) = difference.fields else { return Extent::RestOfLine };
    let names = difference.texts(Extent::Name);
    let is_part_of_name = |token: &Token, name: &[u8]| {
        token.kind == Kind::Integer && token.unit.is_none() && name.len() > token.text.len()
    };
    if a.is_value()
        && b.is_value()
        && !is_part_of_name(&a, names[0])
        && !is_part_of_name(&b, names[1])
    {
        Extent::Token
    } else if names.iter().any(|name| name.is_empty()) {
        Extent::RestOfLine
    } else {
        Extent::Name
    }
}

/// Whether a stream has a figure or a verdict that is not among the fields that `vary`, which are
/// in order. Today's date is neither.
pub fn has_steady_outcome(stream: &[u8], vary: &[Range<usize>], basis: &Basis) -> bool {
    let mut holes = basis.filter.holes(stream);
    let is_steady = |line: Line, token: &Token| {
        let position = line.start + token.start;
        let next = vary.get(vary.partition_point(|span| span.end <= position));
        next.is_none_or(|span| span.start > position) && !basis.is_today(token)
    };
    lines(stream).any(|line| {
        holes.in_line(line).is_some_and(|holes| {
            tokens_around(line, holes).any(|token| is_outcome(&token) && is_steady(line, &token))
        })
    })
}
