//! Lines that know where they are in their stream.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Counted from 1.
    pub number: usize,
    /// The offset in the stream.
    pub start: usize,
    /// With its line ending, so empty only past the end of the stream.
    pub text: &'a [u8],
}

impl<'a> Line<'a> {
    pub fn first(stream: &'a [u8]) -> Self {
        Line { number: 0, start: 0, text: &[] }.next(stream)
    }

    pub fn next(self, stream: &'a [u8]) -> Self {
        let rest = &stream[self.end()..];
        let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1);
        Line { number: self.number + 1, start: self.end(), text: &rest[..length] }
    }

    pub fn end(self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_past_end(self) -> bool {
        self.text.is_empty()
    }

    /// The text without its line ending.
    pub fn content(self) -> &'a [u8] {
        let text = self.text.strip_suffix(b"\n").unwrap_or(self.text);
        text.strip_suffix(b"\r").unwrap_or(text)
    }

    /// The parts around `holes`, which are ordered by start, each with its offset in the line.
    pub fn pieces(self, holes: &[Range<usize>]) -> impl Iterator<Item = (usize, &'a [u8])> {
        let end = self.text.len();
        holes.iter().cloned().chain(std::iter::once(end..end)).scan(0, move |from, hole| {
            let piece = (*from, &self.text[*from..hole.start.max(*from)]);
            *from = hole.end.max(*from);
            Some(piece)
        })
    }
}

pub fn lines(stream: &[u8]) -> impl Iterator<Item = Line<'_>> {
    std::iter::successors(Some(Line::first(stream)), |line| Some(line.next(stream)))
        .take_while(|line| !line.is_past_end())
}
