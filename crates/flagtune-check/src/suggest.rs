//! Writes `--ignore` patterns that remove given fields, and no result.

use std::ops::Range;

use regex::bytes::Regex;

use crate::excerpt::Excerpts;
use crate::filter::Ignore;
use crate::line::Line;
use crate::token::{self, Kind, Token, tokens};
use crate::unit::Mask;

/// Bounds on the length of a pattern that someone has to read.
const LONGEST_LABEL: usize = 40;
const LONGEST_LINE: usize = 400;

const NUMBER: &str = r"[-+]?[0-9.]+(?:[eED][-+]?[0-9]+)?";
pub const NAME: &str = r"[\w.+-]+";

/// A field to remove.
pub struct Target {
    /// In its line.
    pub span: Range<usize>,
    /// Matches it in any run.
    pub pattern: String,
}

impl Target {
    /// From its token in each run. The first gives its place.
    pub fn of(tokens: &[Token]) -> Self {
        let mut patterns: Vec<_> = tokens.iter().map(pattern_of).collect();
        patterns.dedup();
        let pattern = match &patterns[..] {
            [one] => one.clone(),
            several => format!("(?:{})", several.join("|")),
        };
        Self { span: tokens[0].start..tokens[0].end(), pattern }
    }
}

pub struct Suggestion<'a> {
    patterns: Vec<Regex>,
    /// How many groups they have, since each needs a name of its own.
    groups: usize,
    excerpts: Excerpts,
    is_harmless: &'a dyn Fn(&Regex) -> bool,
}

impl<'a> Suggestion<'a> {
    /// `is_harmless` says whether a pattern leaves every result in place.
    pub fn new(excerpts: Excerpts, is_harmless: &'a dyn Fn(&Regex) -> bool) -> Self {
        Self { patterns: Vec::new(), groups: 0, excerpts, is_harmless }
    }

    pub fn into_patterns(self) -> Vec<String> {
        self.patterns.iter().map(ToString::to_string).collect()
    }

    /// Whether the patterns so far remove these fields.
    pub fn covers(&self, line: Line, targets: &[Target]) -> bool {
        self.patterns.iter().any(|pattern| removes(pattern, line, targets))
    }

    /// Sees that a pattern removes these fields of a line, if a harmless one can.
    pub fn cover(&mut self, line: Line, targets: &[Target]) -> Option<()> {
        if self.covers(line, targets) {
            return Some(());
        }
        let groups = (self.groups + 1..).zip(targets);
        let groups: Vec<_> = groups.map(|(n, it)| format!("(?<only{n}>{})", it.pattern)).collect();
        let labelled =
            targets.iter().zip(&groups).map(|(it, group)| self.by_label(line, it, group));
        let candidates = [
            labelled.collect::<Option<Vec<_>>>().map(|all| all.join("|")),
            self.by_position(line, targets, &groups, Others::AnyNumber),
            self.by_position(line, targets, &groups, Others::Literal),
        ];
        self.groups += targets.len();
        self.adopt(candidates.into_iter().flatten(), line, targets)
    }

    /// The same for a whole line and those with its wording.
    pub fn cover_line(&mut self, line: Line) -> Option<()> {
        let text = self.quotable(line)?;
        let is_plain = |chunk: &[u8]| {
            chunk.iter().any(u8::is_ascii_alphabetic)
                && !chunk.iter().any(|byte| byte.is_ascii_digit() || *byte == b'/')
        };
        let chunks = text.split(u8::is_ascii_whitespace).filter(|chunk| !chunk.is_empty());
        let words: Vec<_> = chunks.filter(|chunk| is_plain(chunk)).map(literal).collect();
        let before = if is_plain(text.split(u8::is_ascii_whitespace).next()?) { "" } else { ".*" };
        let pattern = (!words.is_empty()).then(|| format!("^{before}{}.*", words.join(".*")));
        self.adopt(pattern.into_iter(), line, &[])
    }

    fn adopt(
        &mut self,
        candidates: impl Iterator<Item = String>,
        line: Line,
        targets: &[Target],
    ) -> Option<()> {
        let mut compiled = candidates.flat_map(|candidate| Regex::new(&candidate));
        let fit = compiled.find(|it| removes(it, line, targets) && (self.is_harmless)(it))?;
        self.patterns.push(fit);
        Some(())
    }

    /// The line's text, if it is short and has no secret that a pattern would spell out.
    fn quotable<'l>(&self, line: Line<'l>) -> Option<&'l [u8]> {
        let text = line.content();
        (text.len() <= LONGEST_LINE && self.excerpts.secrets_in(text, 0..text.len()).is_empty())
            .then_some(text)
    }

    /// The field with the word before it.
    fn by_label(&self, line: Line, target: &Target, group: &str) -> Option<String> {
        let from = target.span.start.saturating_sub(LONGEST_LABEL);
        let before = &line.text[from..target.span.start];
        let word = tokens(before).filter(|token| token.kind != Kind::Mark).last()?;
        let is_public = self.excerpts.secrets_in(line.text, from..target.span.start).is_empty();
        let label = before[word.start..].split(u8::is_ascii_whitespace).filter(|it| !it.is_empty());
        let label: Vec<_> = label.map(literal).collect();
        (word.kind == Kind::Word && is_public).then(|| format!(r"{}\s*{group}", label.join(r"\s*")))
    }

    /// The whole line, with the fields as the only groups to remove.
    fn by_position(
        &self,
        line: Line,
        targets: &[Target],
        groups: &[String],
        others: Others,
    ) -> Option<String> {
        let text = self.quotable(line)?;
        let around = |span: Range<usize>| {
            let part = &text[span.start.min(text.len())..span.end.min(text.len())];
            let mut pattern = String::new();
            for token in tokens(part) {
                if !token.padding.is_empty() || token.is_value() {
                    pattern += r"\s*";
                }
                pattern += &if token.evident_mask().is_some() {
                    pattern_of(&token)
                } else if token.is_number() && others == Others::AnyNumber {
                    format!(r"{NUMBER}\b")
                } else {
                    literal(token.text)
                };
            }
            pattern + r"\s*"
        };
        let (mut pattern, mut from) = (String::from("^"), 0);
        for (target, group) in targets.iter().zip(groups) {
            pattern += &(around(from..target.span.start) + group);
            from = target.span.end;
        }
        Some(pattern + &around(from..text.len()) + "$")
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Others {
    /// So that one pattern serves every row of a table.
    AnyNumber,
    /// Only other timings may differ.
    Literal,
}

fn pattern_of(token: &Token) -> String {
    match (token.kind, token.unit) {
        (Kind::Formed(mask), _) => format!("(?:{})", token::form(mask)),
        (_, Some((Mask::Time, unit))) if unit.trim_ascii().len() <= 2 => {
            format!(r"{NUMBER} ?[mun]?s\b")
        }
        (Kind::Word | Kind::Mark, _) => NAME.into(),
        _ if token.value().is_some_and(|value| !value.is_finite()) => literal(token.text),
        (_, unit) => {
            let number = if token.text.contains(&b',') { "[0-9][0-9,.]*" } else { NUMBER };
            format!("{number}{}", literal(unit.map_or(&[], |(_, unit)| unit)))
        }
    }
}

fn literal(text: &[u8]) -> String {
    regex::escape(&String::from_utf8_lossy(text))
}

fn removes(pattern: &Regex, line: Line, targets: &[Target]) -> bool {
    let (removed, end) = (Ignore::new(pattern).removed(line.content()), line.content().len());
    let is_removed = |Target { span, .. }: &Target| {
        removed.iter().any(|it| it.start <= span.start.min(end) && span.end.min(end) <= it.end)
    };
    !removed.is_empty() && targets.iter().all(is_removed)
}
