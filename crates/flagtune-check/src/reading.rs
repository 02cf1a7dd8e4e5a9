//! Says which fields read as a timing, rate, date or id: by form, unit, label or column.

use std::ops::Range;

use crate::label::{Label, Meaning};
use crate::line::Line;
use crate::table::Header;
use crate::token::{Kind, Token, tokens};
use crate::unit::Mask;

/// Reads the fields of one stream, front to back.
pub struct Reader<'a> {
    stream: &'a [u8],
    /// The end of the line last read.
    position: usize,
    header: Option<Header>,
    maskable: Vec<(Range<usize>, Mask)>,
    /// Where the fields that are labelled as results start.
    results: Vec<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(stream: &'a [u8]) -> Self {
        Reader { stream, position: 0, header: None, maskable: Vec::new(), results: Vec::new() }
    }

    /// What the field at an offset in `line` reads as. Lines must come in order.
    pub fn mask_at(&mut self, line: Line, offset: usize) -> Option<Mask> {
        if self.position != line.end() {
            self.find_header_above(line);
            self.read(line.content());
            self.position = line.end();
        }
        let index = self.maskable.partition_point(|(span, _)| span.end <= offset);
        self.maskable.get(index).filter(|(span, _)| span.start <= offset).map(|&(_, mask)| mask)
    }

    /// The same as [`mask_at`](Self::mask_at), but it also tells a result from an unknown field.
    pub fn meaning_at(&mut self, line: Line, offset: usize) -> Meaning {
        match self.mask_at(line, offset) {
            Some(mask) => Meaning::Masked(mask),
            None if self.results.binary_search(&offset).is_ok() => Meaning::Result,
            None => Meaning::Unknown,
        }
    }

    fn find_header_above(&mut self, line: Line) {
        let unread = &self.stream[self.position..line.start];
        for above in unread.split_inclusive(|&byte| byte == b'\n').rev() {
            let header = Header::parse(above.trim_ascii_end());
            if header.is_some() || above.trim_ascii().is_empty() {
                self.header = header;
                return;
            }
        }
    }

    fn read(&mut self, line: &[u8]) {
        self.maskable.clear();
        self.results.clear();
        let cells = self.header.as_ref().map(|header| header.cells(line)).unwrap_or_default();
        let heading = |token: &Token| {
            let index = cells.partition_point(|cell| cell.span.end <= token.start);
            let cell = cells.get(index).filter(|cell| cell.span.start <= token.start);
            cell.map_or(Meaning::Unknown, |cell| cell.meaning)
        };
        let mut label = Label::default();
        let mut rest = tokens(line).peekable();
        while let Some(token) = rest.next() {
            let next = rest.peek();
            if token.kind == Kind::Mark && !label.is_plural() || label.takes_in(&token, next) {
                label.read(&token);
                continue;
            }
            let meaning = match label.meaning() {
                Meaning::Unknown => heading(&token),
                known => known,
            };
            if meaning == Meaning::Result && (token.is_value() || !label.is_qualified()) {
                self.results.push(token.start);
            }
            if !token.is_value() {
                let is_id = token.kind == Kind::Word && meaning == Meaning::Masked(Mask::Id);
                self.maskable.extend(is_id.then_some((token.start..token.end(), Mask::Id)));
                if token.kind == Kind::Word {
                    // Past an id such as `a1f3`, its label has been used.
                    let was_id = is_id && token.text.iter().any(u8::is_ascii_digit);
                    if was_id { label = Label::default() } else { label.read(&token) }
                }
                continue;
            }
            // In `checksum 123 seconds 0.5` the unit is the next number's label.
            let bare_number_follows = next.is_some_and(|it| it.is_number() && it.unit.is_none());
            if let (Meaning::Result, true, Some((_, unit))) =
                (meaning, bare_number_follows, token.unit)
            {
                label = Label::of(unit);
                continue;
            }
            let mask = token.evident_mask().or_else(|| match meaning {
                Meaning::Masked(mask) => Some(mask),
                Meaning::Unknown => self.continued(line, &token),
                Meaning::Result => None,
            });
            self.maskable.extend(mask.map(|mask| (token.start..token.end(), mask)));
            if !label.is_plural() || next.is_some_and(|next| next.kind == Kind::Word) {
                label = Label::default();
            }
        }
    }

    /// The mask of the last field, if this is its error, its share or its seconds after a colon.
    fn continued(&self, line: &[u8], token: &Token) -> Option<Mask> {
        let (previous, mask) = self.maskable.last()?;
        let between = &line[previous.end..token.start];
        let continues = match between.trim_ascii() {
            b"+/-" | b"(+/-" | b"+-" => true,
            b":" => between.len() == 1 && *mask == Mask::Time,
            b"(" => line.get(token.end()) == Some(&b'%') && *mask == Mask::Time,
            other => other == "±".as_bytes(),
        };
        continues.then_some(*mask)
    }
}
