//! Finds the column heading above a field.

use std::ops::Range;

use crate::label::{Label, Meaning};
use crate::token::{Kind, tokens};

/// A longer line is not taken for a header, which bounds the work for each row.
const LONGEST_HEADER: usize = 4096;

/// A line of headings, split in each of the ways that its rows might be.
pub struct Header {
    delimiter: Option<u8>,
    /// Split at the delimiter, or else at two or more spaces.
    wide: Vec<Column>,
    /// Split at every space, except before a unit in brackets.
    narrow: Vec<Column>,
}

pub struct Column {
    pub span: Range<usize>,
    pub meaning: Meaning,
}

impl Header {
    /// Reads a line of words without numbers.
    pub fn parse(line: &[u8]) -> Option<Header> {
        let is_headings = line.len() <= LONGEST_HEADER
            && tokens(line).all(|token| !token.is_value())
            && tokens(line).filter(|token| token.kind == Kind::Word).count() > 1;
        if !is_headings {
            return None;
        }
        let columns = |spans: Vec<Range<usize>>| {
            let is_comment_mark = |span: &Range<usize>| &line[span.clone()] == b"#";
            (spans.into_iter().filter(|span| !is_comment_mark(span)))
                .map(|span| Column { meaning: Label::of(&line[span.clone()]).meaning(), span })
                .collect()
        };
        let delimiter = b"|\t,;".iter().copied().find(|delimiter| line.contains(delimiter));
        let wide = delimiter.map_or_else(|| spaced(line, 2), |byte| delimited(line, byte));
        Some(Header { delimiter, wide: columns(wide), narrow: columns(spaced(line, 1)) })
    }

    /// The cells of a row, each with the meaning of its heading. None if it does not fit.
    pub fn cells(&self, row: &[u8]) -> Vec<Column> {
        let cells = self.delimiter.map_or_else(|| spaced(row, 1), |byte| delimited(row, byte));
        let fitting = [&self.wide, &self.narrow].into_iter().find(|way| way.len() == cells.len());
        if let Some(headings) = fitting {
            let pairs = cells.into_iter().zip(headings);
            return pairs.map(|(span, above)| Column { span, meaning: above.meaning }).collect();
        }
        if self.delimiter.is_some() || self.wide.len() < 2 {
            return Vec::new();
        }
        cells.into_iter().filter_map(|span| self.by_position(span)).collect()
    }

    fn by_position(&self, span: Range<usize>) -> Option<Column> {
        let first = self.wide.partition_point(|heading| heading.span.end <= span.start);
        let mut above = self.wide[first..].iter().take_while(|it| it.span.start < span.end);
        let meaning = above.next()?.meaning;
        above.next().is_none().then_some(Column { span, meaning })
    }
}

fn delimited(line: &[u8], delimiter: u8) -> Vec<Range<usize>> {
    let ends = memchr::memchr_iter(delimiter, line).chain([line.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end)).collect()
}

fn spaced(line: &[u8], gap: usize) -> Vec<Range<usize>> {
    let mut cells: Vec<Range<usize>> = Vec::new();
    for token in tokens(line) {
        let is_unit = token.padding.len() == 1 && matches!(token.text, b"(" | b"[");
        match cells.last_mut() {
            Some(cell) if token.padding.len() < gap || is_unit => cell.end = token.end(),
            _ => cells.push(token.start..token.end()),
        }
    }
    cells
}
