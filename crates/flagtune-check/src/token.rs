//! Splits a line into fields, without allocating.
//!
//! A number with its unit is one token, and so is a whole date, so that a line keeps its shape
//! when `980 ms` becomes `1.02 s` or the hour turns.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::line::Line;
use crate::unit::{self, Mask};

/// The marks that part a name without ending it.
pub const NAME_MARKS: &[u8] = b"._-+";

/// Bounds the work for each field of a line that has no spaces.
const LONGEST_NAME: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer,
    /// Has a point or a signed exponent, or is NaN or infinite.
    Real,
    /// A date, a UUID or a duration such as `1m2.5s`, known by its form alone.
    Formed(Mask),
    /// Also hashes, hex and versions.
    Word,
    Mark,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// The offset in the line.
    pub start: usize,
    /// The spaces and tabs before it.
    pub padding: &'a [u8],
    /// With any unit.
    pub text: &'a [u8],
    /// What the unit measures, and the unit as written.
    pub unit: Option<(Mask, &'a [u8])>,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_number(&self) -> bool {
        matches!(self.kind, Kind::Integer | Kind::Real)
    }

    pub fn is_value(&self) -> bool {
        !matches!(self.kind, Kind::Word | Kind::Mark)
    }

    /// What its own form or unit says that it is.
    pub fn evident_mask(&self) -> Option<Mask> {
        match self.kind {
            Kind::Formed(mask) => Some(mask),
            _ => self.unit.map(|(mask, _)| mask),
        }
    }

    /// How many seconds its unit is, if that is a fixed time.
    pub fn seconds_in_unit(&self) -> Option<f64> {
        let (_, unit) = self.unit.filter(|&(mask, _)| mask == Mask::Time)?;
        unit::seconds_in(unit)
    }

    /// What one in its last digit is worth.
    pub fn step(&self) -> f64 {
        let mut parts = self.numeral().splitn(2, |byte| b"eEdD".contains(byte));
        let mantissa = parts.next().unwrap_or_default();
        let decimals = mantissa.iter().rev().position(|&byte| byte == b'.').unwrap_or(0);
        let exponent = parts.next().and_then(|it| str::from_utf8(it).ok()?.parse::<i32>().ok());
        10_f64.powf(f64::from(exponent.unwrap_or(0)) - decimals as f64)
    }

    fn numeral(&self) -> &[u8] {
        &self.text[..self.text.len() - self.unit.map_or(0, |(_, unit)| unit.len())]
    }

    /// The number, unless it is too large for a double.
    pub fn value(&self) -> Option<f64> {
        if !self.is_number() {
            return None;
        }
        let text = self.numeral();
        let parse = |text| str::from_utf8(text).ok()?.parse::<f64>().ok();
        let mut respelled = [0; 64];
        let value = match text.iter().position(|byte| matches!(byte, b'd' | b'D')) {
            Some(fortran_exponent) => {
                respelled.get_mut(..text.len())?.copy_from_slice(text);
                respelled[fortran_exponent] = b'e';
                parse(&respelled[..text.len()])?
            }
            None => parse(text)?,
        };
        (value.is_finite() || !text.iter().any(u8::is_ascii_digit)).then_some(value)
    }
}

pub fn tokens(text: &[u8]) -> Tokens<'_> {
    Tokens { text, offset: 0, position: 0 }
}

/// The tokens of what `holes` leave of a line.
pub fn tokens_around<'a>(
    line: Line<'a>,
    holes: &[Range<usize>],
) -> impl Iterator<Item = Token<'a>> {
    line.pieces(holes).flat_map(|(offset, text)| Tokens { text, offset, position: 0 })
}

#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a [u8],
    offset: usize,
    position: usize,
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let rest = &self.text[self.position..];
        let (padding, rest) = rest.split_at(span(rest, |byte| matches!(byte, b' ' | b'\t')));
        let first = *rest.first()?;
        let start = self.position + padding.len();
        let previous = start.checked_sub(1).map_or(b' ', |before| self.text[before]);

        let (kind, length) = formed(rest)
            .or_else(|| number(rest, previous))
            .or_else(|| is_word_byte(first).then(|| (Kind::Word, word_length(rest))))
            .unwrap_or((Kind::Mark, 1));
        let unit = matches!(kind, Kind::Integer | Kind::Real)
            .then(|| unit::after_number(&rest[length..]))
            .flatten()
            .map(|(mask, unit_length)| (mask, &rest[length..length + unit_length]));
        let text = &rest[..length + unit.map_or(0, |(_, unit)| unit.len())];
        self.position = start + text.len();
        Some(Token { kind, start: self.offset + start, padding, text, unit })
    }
}

fn span(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|&&byte| belongs(byte)).count()
}

fn digits(text: &[u8]) -> usize {
    span(text, |byte| byte.is_ascii_digit())
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The name around `offset`, with the marks that names hold: all of `tmp.x8-Ab.o`. How a random name
/// splits into tokens is a matter of chance, so it is compared as a whole. Empty at other marks.
pub fn name_around(text: &[u8], offset: usize) -> Range<usize> {
    let belongs = |byte: u8| is_word_byte(byte) || NAME_MARKS.contains(&byte);
    let after = span(&text[offset..text.len().min(offset + LONGEST_NAME)], belongs);
    let before = text[..offset].iter().rev().take(LONGEST_NAME).take_while(|&&it| belongs(it));
    let full_stops = text[offset..offset + after].iter().rev().take_while(|&&it| it == b'.');
    match after - full_stops.count() {
        0 => offset..offset,
        after => offset - before.count()..offset + after,
    }
}

/// A word takes in `.` before a digit, so that no part of `1.2.3` or `v1.25` reads as a number.
fn word_length(text: &[u8]) -> usize {
    let mut length = span(text, is_word_byte);
    while matches!(text[length..], [b'.', b'0'..=b'9', ..]) {
        length += 1 + span(&text[length + 1..], is_word_byte);
    }
    length
}

fn number(text: &[u8], previous: u8) -> Option<(Kind, usize)> {
    let is_hyphen = previous.is_ascii_alphabetic();
    let sign = usize::from(matches!(text[0], b'+' | b'-') && !is_hyphen);
    let whole = digits(&text[sign..]);
    let mut end = sign + whole;
    if whole == 0 && matches!(text.get(sign), Some(b'n' | b'N' | b'i' | b'I')) {
        let word = &text[sign..sign + word_length(&text[sign..])];
        return unit::is_one_of(word, &["nan", "inf", "infinity"])
            .then_some((Kind::Real, end + word.len()));
    }
    if matches!(text[end..], [b'.', b'0'..=b'9', ..]) && (whole > 0 || previous != b'.') {
        end += 1 + digits(&text[end + 1..]);
    } else if whole == 0 {
        return None;
    } else if matches!(text[end..], [b'.', b'e' | b'E' | b'd' | b'D', b'+' | b'-', ..]) {
        end += 1;
    }
    end += exponent(&text[end..], end > sign + whole);

    if matches!(text[end..], [b'.', b'0'..=b'9', ..]) {
        return None;
    }
    if end > sign + whole {
        return Some((Kind::Real, end));
    }
    if let Some(grouped) = thousands(&text[end..]).filter(|_| whole <= 3 && previous == b' ') {
        return Some((Kind::Integer, end + grouped));
    }
    let starts_a_word = text.get(end).is_some_and(|&byte| is_word_byte(byte));
    (!starts_a_word || unit::after_number(&text[end..]).is_some()).then_some((Kind::Integer, end))
}

/// Without a point the exponent needs a sign, or the hash `12345e67` would be a number.
fn exponent(text: &[u8], has_point: bool) -> usize {
    let start = match text {
        [b'e' | b'E' | b'd' | b'D', b'+' | b'-', ..] => 2,
        [b'e' | b'E' | b'd' | b'D', ..] if has_point => 1,
        _ => return 0,
    };
    match digits(&text[start..]) {
        length @ 1..=3 => start + length,
        _ => 0,
    }
}

/// The rest of `1,234,567 ns`. Only a unit after a space tells it from a list of three numbers.
fn thousands(text: &[u8]) -> Option<usize> {
    let mut end = 0;
    while text.get(end) == Some(&b',') && digits(&text[end + 1..]) == 3 {
        end += 4;
    }
    if end > 0 && text.get(end) == Some(&b'.') {
        end += 1 + digits(&text[end + 1..]);
    }
    (end > 0 && text.get(end) == Some(&b' ') && unit::after_number(&text[end..]).is_some())
        .then_some(end)
}

/// The pattern of a field that is known by its form.
pub fn form(mask: Mask) -> String {
    let zone = r"(?: ?[AP]M)?(?:Z|[+-]\d\d:\d\d| ?[+-]\d{4}| UTC| GMT)?";
    let clock = format!(r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?{zone}");
    let month = "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?\
                 |Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)";
    let weekday = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?";
    let numeric = r"\d{4}[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d/\d\d/\d\d";
    match mask {
        Mask::Date => [
            format!(r"(?:{numeric})(?:[T _]{clock}|[T_]\d\d| \d\dh)?"),
            format!(r"{weekday}{month}  ?\d\d? {clock}(?:(?: [A-Z]{{3,4}})? \d{{4}})?"),
            format!(
                r"{weekday}(?:\d\d?[ /-]{month}[ /-]|{month}  ?\d\d?,? )\d{{4}}(?:[ :]{clock})?"
            ),
            format!(r"(?:\d\d?:\d\d:\d\d(?:\.\d+)?|[0-2]\d:[0-5]\d){zone}|\d:[0-5]\d ?[AP]M"),
        ]
        .join("|"),
        Mask::Memory | Mask::Unexplained => r"\S+".into(),
        Mask::Id => "[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}".into(),
        Mask::Time | Mask::Rate => r"(?:\d{1,4}h ?)?\d{1,4}m ?\d\d?(?:\.\d+)?s".into(),
    }
}

fn formed(text: &[u8]) -> Option<(Kind, usize)> {
    static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [Mask::Id, Mask::Time, Mask::Date]
            .map(|mask| Regex::new(&format!("(?-u)^(?:{})", form(mask))).expect("a valid pattern"))
    });
    let [uuid, duration, date] = &*FORMS;
    // A glance at a byte or two spares most tokens a regex.
    let (mask, pattern) = match (digits(text), &text[digits(text)..]) {
        _ if text.get(8) == Some(&b'-') && text.get(13) == Some(&b'-') && uuid.is_match(text) => {
            (Mask::Id, uuid)
        }
        (1..=4, [b'h' | b'm', ..]) => (Mask::Time, duration),
        (1..=4, [b'-' | b'/' | b':', ..] | [b'.', _, b'.', ..] | [b'.', _, _, b'.', ..])
        | (1..=2, [b' ', b'A'..=b'S', ..]) => (Mask::Date, date),
        (0, [b'A'..=b'W', b'a'..=b'u', ..]) => (Mask::Date, date),
        _ => return None,
    };
    let end = pattern.find(text)?.end();
    // In `12:34.5`, an index and a real are no time of day.
    let goes_on = matches!(text[end..], [b'.', b'0'..=b'9', ..])
        || text.get(end).is_some_and(u8::is_ascii_alphanumeric);
    (!goes_on).then_some((Kind::Formed(mask), end))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn tokens_and_padding_spell_the_line(line in "[-+0-9.,:/ eDmsµnaif_\t]{0,60}\n") {
            let parts = tokens(line.as_bytes()).flat_map(|token| [token.padding, token.text]);
            prop_assert_eq!(parts.collect::<Vec<_>>().concat(), line.as_bytes());
        }

        #[test]
        fn a_printed_double_reads_back(value in proptest::num::f64::NORMAL) {
            let printed = format!("{value:.16e}");
            for text in [printed.replace('e', "D"), printed] {
                let read: Vec<_> = tokens(text.as_bytes()).map(|token| token.value()).collect();
                prop_assert_eq!(read, [Some(value)]);
            }
        }
    }
}
