//! Writes the `--ignore` pattern for timings that repeated in the baseline and so were not masked.

use std::ops::Range;

use regex::bytes::Regex;

use crate::diff::{Difference, Place};
use crate::filter::Ignore;
use crate::line::lines;
use crate::reading::Reader;
use crate::token::{self, Kind, Token, tokens};
use crate::unit::Mask;

/// Bounds on the work, and on the length of a pattern that someone has to read.
const MOST_FIELDS: usize = 32;
const LONGEST_LABEL: usize = 40;
const LONGEST_LINE: usize = 400;

const NUMBER: &str = "[0-9][0-9.]*(?:[eE][-+]?[0-9]+)?";

#[derive(Default)]
pub struct Suggestion<'a> {
    fields: Vec<Difference<'a>>,
}

impl<'a> Suggestion<'a> {
    pub fn add(&mut self, difference: Difference<'a>) {
        if self.fields.len() < MOST_FIELDS {
            self.fields.push(difference);
        }
    }

    pub fn first(&self) -> Option<&Difference<'a>> {
        self.fields.first()
    }

    /// A pattern that removes these fields from both outputs, and no result from `reference`.
    pub fn pattern(&self, reference: &[u8]) -> Option<String> {
        let mut patterns: Vec<String> = Vec::new();
        let mut groups = 0;
        for fields in self.fields.chunk_by(|a, b| a.expected.line.start == b.expected.line.start) {
            let covers = |pattern: &str| Regex::new(pattern).is_ok_and(|it| removes(&it, fields));
            if !patterns.is_empty() && covers(&patterns.join("|")) {
                continue;
            }
            let candidates = [
                fields.iter().map(by_label).collect::<Option<Vec<_>>>().map(|all| all.join("|")),
                by_position(fields, groups, Others::AnyNumber),
                by_position(fields, groups, Others::Literal),
            ];
            let mut candidates = candidates.into_iter().flatten();
            patterns.push(candidates.find(|it| covers(it) && spares_results(it, reference))?);
            groups += fields.len();
        }
        Some(patterns.join("|"))
    }
}

/// Matches the field in either run.
fn field_pattern(expected: &Token, found: &Token) -> String {
    let one = |token: &Token| match (token.kind, token.unit) {
        (Kind::Formed(mask), _) => format!("(?:{})", token::form(mask)),
        (_, Some((Mask::Time, unit))) if unit.trim_ascii().len() <= 2 => {
            format!(r"{NUMBER} ?[mun]?s\b")
        }
        (Kind::Word, _) => r"\w+".into(),
        _ if token.value().is_some_and(|value| !value.is_finite()) => literal(token.text),
        (_, unit) => {
            let number = if token.text.contains(&b',') { "[0-9][0-9,.]*" } else { NUMBER };
            format!("{number}{}", literal(unit.map_or(&[], |(_, unit)| unit)))
        }
    };
    let (a, b) = (one(expected), one(found));
    if a == b { a } else { format!("(?:{a}|{b})") }
}

fn literal(text: &[u8]) -> String {
    regex::escape(&String::from_utf8_lossy(text))
}

/// The field with the word before it, or alone if its unit or form sets it apart.
fn by_label(difference: &Difference) -> Option<String> {
    let (expected, found) = difference.fields?;
    let field = field_pattern(&expected, &found);
    let Place { line, offset } = difference.expected;
    let before = line.text[offset.saturating_sub(LONGEST_LABEL)..offset].trim_ascii_end();
    let word = tokens(before).filter(|token| token.kind != Kind::Mark).last();
    match word.filter(|word| word.kind == Kind::Word) {
        Some(word) => Some(format!(r"{}\s*{field}", literal(&before[word.start..]))),
        None => expected.evident_mask().map(|_| field),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Others {
    /// So that one pattern serves every row of a table.
    AnyNumber,
    /// Only other timings may differ.
    Literal,
}

/// The whole line, with the fields as the only groups to remove.
fn by_position(fields: &[Difference], first_group: usize, others: Others) -> Option<String> {
    let line = fields[0].expected.line;
    if line.text.len() > LONGEST_LINE {
        return None;
    }
    let mut pattern = String::from("^");
    for token in tokens(line.content()) {
        if !token.padding.is_empty() || token.is_value() {
            pattern += r"\s*";
        }
        let index = fields.iter().position(|field| field.expected.offset == token.start);
        pattern += &if let Some(index) = index {
            let (expected, found) = fields[index].fields?;
            format!("(?<only{}>{})", first_group + index + 1, field_pattern(&expected, &found))
        } else if token.evident_mask().is_some() {
            field_pattern(&token, &token)
        } else if token.is_number() && others == Others::AnyNumber {
            r"[-+]?[0-9.]+(?:[eED][-+]?[0-9]+)?\b".into()
        } else {
            literal(token.text)
        };
    }
    Some(pattern + r"\s*$")
}

fn removed(pattern: &mut Ignore, line: &[u8]) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    pattern.find(line, &mut spans);
    spans
}

fn removes(pattern: &Regex, fields: &[Difference]) -> bool {
    let mut pattern = Ignore::new(pattern);
    let mut covers = |place: Place, token: Token| {
        let spans = removed(&mut pattern, place.line.content());
        spans.iter().any(|span| span.start <= token.start && token.end() <= span.end)
    };
    fields
        .iter()
        .all(|it| it.fields.is_some_and(|(a, b)| covers(it.expected, a) && covers(it.found, b)))
}

/// Whether every digit that the pattern removes belongs to its label or a maskable field.
fn spares_results(pattern: &str, reference: &[u8]) -> bool {
    let Ok(pattern) = Regex::new(pattern) else { return false };
    let mut pattern = Ignore::new(&pattern);
    let mut reader = Reader::new(reference);
    lines(reference).all(|line| {
        removed(&mut pattern, line.content()).into_iter().all(|span| {
            let mut values = tokens(&line.text[span.clone()]).filter(Token::is_value);
            values.all(|value| reader.mask_at(line, span.start + value.start).is_some())
        })
    })
}
