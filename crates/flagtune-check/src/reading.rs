//! Says which fields read as a timing, rate, date or id: by form, unit, label or column.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::ops::Range;

use crate::label::{Label, Meaning};
use crate::line::Line;
use crate::table::Header;
use crate::token::{Kind, Token, tokens};
use crate::unit::Mask;

/// How many bytes after a number may spell its unit, as `million ops/s` does.
const LONGEST_UNIT: usize = 32;

/// The same for fields under one heading, or after the same words, and so of one quantity.
pub type Quantity = u64;

/// A field that reads as something other than a result, or may be.
struct Maskable {
    span: Range<usize>,
    meaning: Meaning,
    quantity: Option<Quantity>,
}

/// Reads the fields of one stream, front to back.
pub struct Reader<'a> {
    stream: &'a [u8],
    /// The end of the line last read.
    position: usize,
    /// With its offset in the stream.
    header: Option<(Header, usize)>,
    maskable: Vec<Maskable>,
    /// Where the fields that are labelled as results start.
    results: Vec<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(stream: &'a [u8]) -> Self {
        Reader { stream, position: 0, header: None, maskable: Vec::new(), results: Vec::new() }
    }

    /// What the field at an offset in `line` reads as. Lines must come in order.
    pub fn mask_at(&mut self, line: Line, offset: usize) -> Option<Mask> {
        self.meaning_at(line, offset).mask()
    }

    /// The same, but it also tells a result from an unknown field.
    pub fn meaning_at(&mut self, line: Line, offset: usize) -> Meaning {
        match self.maskable_at(line, offset).map(|field| field.meaning) {
            Some(meaning) => meaning,
            None if self.results.binary_search(&offset).is_ok() => Meaning::Result,
            None => Meaning::Unknown,
        }
    }

    pub fn quantity_at(&mut self, line: Line, offset: usize) -> Option<Quantity> {
        self.maskable_at(line, offset)?.quantity
    }

    fn maskable_at(&mut self, line: Line, offset: usize) -> Option<&Maskable> {
        if self.position != line.end() {
            self.find_header_above(line);
            self.read(line.content());
            self.position = line.end();
        }
        let index = self.maskable.partition_point(|field| field.span.end <= offset);
        self.maskable.get(index).filter(|field| field.span.start <= offset)
    }

    fn find_header_above(&mut self, line: Line) {
        let unread = &self.stream[self.position..line.start];
        let mut start = line.start;
        for above in unread.split_inclusive(|&byte| byte == b'\n').rev() {
            start -= above.len();
            let header = Header::parse(above.trim_ascii_end());
            if header.is_some() || above.trim_ascii().is_empty() {
                self.header = header.map(|header| (header, start));
                return;
            }
        }
    }

    fn read(&mut self, line: &[u8]) {
        self.maskable.clear();
        self.results.clear();
        let cells = self.header.as_ref().map(|(header, _)| header.cells(line)).unwrap_or_default();
        let heading = |token: &Token| {
            let index = cells.partition_point(|cell| cell.span.end <= token.start);
            let cell = cells.get(index).filter(|cell| cell.span.start <= token.start);
            cell.map_or(Meaning::Unknown, |cell| cell.meaning)
        };
        let mut label = Label::default();
        let (mut words_before, mut values_before) = (None::<DefaultHasher>, 0_usize);
        let mut rest = tokens(line).peekable();
        while let Some(token) = rest.next() {
            let next = rest.peek();
            match token.is_value() {
                true => values_before += 1,
                false => token.text.hash(words_before.get_or_insert_default()),
            }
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
                let span = token.start..token.end();
                self.maskable.extend(is_id.then_some(Maskable { span, meaning, quantity: None }));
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
            let meaning = match (meaning, token.evident_mask()) {
                (Meaning::Either(Mask::Time), _) if token.seconds_in_unit().is_some() => meaning,
                (_, Some(mask)) => Meaning::Masked(mask),
                (Meaning::Either(Mask::Rate), _) if is_per_second(&line[token.end()..]) => {
                    Meaning::Masked(Mask::Rate)
                }
                (Meaning::Unknown, _) => self.continued(line, &token).unwrap_or_default(),
                _ => meaning,
            };
            if meaning.mask().is_some() {
                let header = self.header.as_ref().filter(|_| heading(&token).mask().is_some());
                let words =
                    words_before.as_ref().map(|words| (words.finish(), token.unit.is_some()));
                let place = header.map(|&(_, start)| (start as u64, false)).or(words);
                let quantity = place.map(|place| hash(&(place, values_before)));
                self.maskable.push(Maskable { span: token.start..token.end(), meaning, quantity });
            }
            if !label.is_plural() || next.is_some_and(|next| next.kind == Kind::Word) {
                label = Label::default();
            }
        }
    }

    /// The meaning of the last field, if this is its error, its share or its seconds after a colon.
    fn continued(&self, line: &[u8], token: &Token) -> Option<Meaning> {
        let previous = self.maskable.last()?;
        let between = &line[previous.span.end..token.start];
        let is_time = previous.meaning.mask() == Some(Mask::Time);
        let continues = match between.trim_ascii() {
            b"+/-" | b"(+/-" | b"+-" => true,
            b":" => between.len() == 1 && is_time,
            b"(" => line.get(token.end()) == Some(&b'%') && is_time,
            other => other == "±".as_bytes(),
        };
        continues.then_some(previous.meaning)
    }
}

/// Whether the words after a number make it a rate of computing.
fn is_per_second(after: &[u8]) -> bool {
    let is_in_unit = |byte: &&u8| byte.is_ascii_alphabetic() || b" /".contains(byte);
    let unit = &after[..after.iter().take(LONGEST_UNIT).take_while(is_in_unit).count()];
    Label::of(unit).meaning() == Meaning::Masked(Mask::Rate)
}

fn hash(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
