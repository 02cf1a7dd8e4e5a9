//! Lists all that keeps a program from being checked, with the options that would settle it.

use regex::bytes::Regex;

use crate::Rules;
use crate::basis::Basis;
use crate::binary::Binary;
use crate::diff::Place;
use crate::field::Field;
use crate::files::{Family, Names, is_file};
use crate::layout::Layout;
use crate::learn::Lesson;
use crate::line::Line;
use crate::message::{Listed, Variations};
use crate::reference::{Content, Text};
use crate::suggest::{NAME, Suggestion, Target};
use crate::token::{Kind, Token, tokens};
use crate::variation::Treatment;

/// Nobody reads a longer list. Lines that differ only in their numbers count as one.
const MOST_LISTED: usize = 40;

/// Describes the `offending` streams among `all`, and the `passing` files.
pub fn variations(
    all: &[Lesson],
    offending: &[&Lesson],
    passing: &[&Family],
    (names, rules, basis): (&Names, &Rules, &Basis),
) -> Variations {
    // A pattern applies to every stream.
    let is_harmless = |pattern: &Regex| {
        all.iter().all(|lesson| match &lesson.reference.content {
            Content::Text(text) => text.is_spared_by(pattern, false),
            Content::Binary(binary) => !pattern.is_match(&binary.bytes),
        })
    };
    let suggestion = Suggestion::new(basis.excerpts, &is_harmless);
    let mut list = List { variations: Variations::default(), suggestion, basis };
    for lesson in offending {
        let name = &lesson.reference.name;
        if is_file(name) && !rules.result_files.contains(name) && !list.is_full() {
            list.variations.files.push(glob_for(name));
        }
        match &lesson.reference.content {
            Content::Text(text) => {
                text.layout.iter().for_each(|layout| list.add_layout(name, layout));
                let fields = &lesson.unexplained;
                for on_line in fields.chunk_by(|a, b| a.place.line.start == b.place.line.start) {
                    list.add_line(name, text, on_line);
                }
            }
            Content::Binary(binary) => list.add_bytes(name, binary, &lesson.runs),
        }
    }
    for family in passing {
        if !list.is_full() && !names.has_steady_namesake(family) {
            list.variations.files.push(family.glob.clone());
        }
        list.add(&family.example, None, || "is written by some runs and not by others".into());
    }
    list.variations.files.dedup();
    Variations { ignores: list.suggestion.into_patterns(), ..list.variations }
}

/// A glob for a file, whose name may have placeholders such as `<pid>`.
fn glob_for(name: &str) -> String {
    let placeholder = regex::Regex::new(r"<\w+>|\{\w+\}").expect("a valid pattern");
    placeholder.replace_all(&name.replace('[', "[[]"), "*").into()
}

struct List<'a> {
    variations: Variations,
    suggestion: Suggestion<'a>,
    basis: &'a Basis,
}

impl List<'_> {
    fn is_full(&self) -> bool {
        self.variations.listed.len() == MOST_LISTED
    }

    fn add(&mut self, stream: &str, line: Option<usize>, how: impl FnOnce() -> String) {
        match self.is_full() {
            true => self.variations.unlisted += 1,
            false => {
                self.variations.listed.push(Listed { stream: stream.into(), line, how: how() })
            }
        }
    }

    fn add_line(&mut self, stream: &str, text: &Text, fields: &[Field]) {
        let Field { place, other, .. } = fields[0];
        let is_real = |tokens: Vec<Token>| tokens.iter().any(|token| token.kind == Kind::Real);
        self.variations.has_reals |= fields.iter().filter_map(Field::tokens).any(is_real);
        let targets = targets(text, place.line);
        if self.is_full() || self.suggestion.covers(place.line, &targets) {
            self.variations.unlisted += 1;
            return;
        }
        self.suggestion.cover(place.line, &targets);
        let excerpts = self.basis.excerpts;
        self.add(stream, text.number_of(place.line), || {
            format!("{} in one run and {} in another", excerpts.text(place), excerpts.text(other))
        });
    }

    fn add_layout(&mut self, stream: &str, layout: &Layout) {
        if layout.is_unordered() {
            self.add(stream, None, || "its lines come in no fixed order".into());
        }
        for (example, ends_in_a_result) in layout.passing() {
            let (line, excerpts) = (Line::first(example), self.basis.excerpts);
            if !self.is_full() && !ends_in_a_result {
                self.suggestion.cover_line(line);
            }
            self.add(stream, None, || {
                format!(
                    "the number of lines like {} varies",
                    excerpts.text(Place { line, offset: 0 })
                )
            });
        }
    }

    fn add_bytes(&mut self, stream: &str, binary: &Binary, runs: &[&[u8]]) {
        let offset = binary.masked.first().map_or(0, |span| span.start);
        let other = runs.iter().find(|run| run.get(offset) != runs[0].get(offset));
        let show = |bytes: &[u8]| self.basis.excerpts.binary(bytes, offset);
        let (one, other) = (show(runs[0]), show(other.unwrap_or(&runs[0])));
        self.add(stream, None, || format!("{one} in one run and {other} in another"));
    }
}

/// Every masked field of a line. A pattern for one could not rely on the text of the others.
fn targets(text: &Text, line: Line) -> Vec<Target> {
    let target = |(span, treatment): (std::ops::Range<usize>, Treatment)| {
        let span = span.start - line.start..span.end - line.start;
        let pattern = match (treatment, tokens(&line.text[span.clone()]).next()) {
            (Treatment::RestOfLine { .. }, _) => ".*".into(),
            (Treatment::Name { .. }, _) | (_, None) => NAME.into(),
            (_, Some(token)) => Target::of(&[token]).pattern,
        };
        Target { span, pattern }
    };
    text.variation.masked_on(line).map(target).collect()
}
