//! Tells the user what is compared, and notices when that is nothing.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Rules;
use crate::excerpt::{CONTEXT, Excerpts, printable};
use crate::harness::Harness;
use crate::label::{Label, Meaning};
use crate::line::{Line, lines};
use crate::reference::{Reference, Text};
use crate::token::{Kind, Token, tokens, tokens_around};
use crate::tolerance::Tolerance;
use crate::unit::{Mask, is_one_of};

const MOST_MASKED_LINES: usize = 20;
/// How many streams the summary names.
const MOST_NAMED: usize = 5;
const VERDICTS: &[&str] = &[
    "ok",
    "pass",
    "passed",
    "true",
    "false",
    "yes",
    "no",
    "valid",
    "verified",
    "correct",
    "success",
    "successful",
];

/// What is compared, and how. Displays as one line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    /// Each stream that the baseline wrote to, with its size in bytes. The others must stay empty.
    pub streams: Vec<(String, usize)>,
    /// The relative and absolute tolerance for reals.
    pub tolerance: Option<(f64, f64)>,
    /// The largest relative difference allowed because the baseline's own numbers vary.
    pub noise: Option<f64>,
    /// The first lines with masked fields, which show as `<time>`, `<rate>`, `<memory>`,
    /// `<date>`, `<id>` or `<varies>`.
    pub masked: Vec<String>,
    /// How many fields are masked in all.
    pub masked_fields: usize,
    /// The streams that are compared only in part, since they vary for no known reason.
    pub partly: Vec<String>,
    /// The user's `--ignore` patterns.
    pub ignored: Vec<String>,
    /// The benchmark harnesses whose measurements are set aside.
    pub harnesses: Vec<String>,
}

impl Checked {
    pub(crate) fn new(
        references: &[Reference],
        partly: Vec<String>,
        rules: &Rules,
        harnesses: &[&Harness],
    ) -> Self {
        let mut checked = Checked {
            partly,
            tolerance: Tolerance::of(rules)
                .map(|tolerance| (rules.tolerance.unwrap_or(0.0), tolerance.absolute_at(0.0))),
            noise: references.iter().filter_map(|it| it.noise()).reduce(f64::max),
            ignored: rules.ignore.iter().map(ToString::to_string).collect(),
            harnesses: harnesses.iter().map(|harness| harness.name.into()).collect(),
            ..Checked::default()
        };
        for reference in references.iter().filter(|it| it.size > 0) {
            checked.streams.push((reference.name.clone(), reference.size));
            match reference.text() {
                Some(text) => checked.add_masked(text),
                None => checked.add_masked_bytes(reference),
            }
        }
        checked
    }

    fn add_masked_bytes(&mut self, reference: &Reference) {
        let spans = reference.masked_bytes();
        self.masked_fields += spans.len();
        if let Some(first) = spans.first().filter(|_| self.masked.len() < MOST_MASKED_LINES) {
            let name = printable(reference.name.as_bytes());
            self.masked.push(format!("{name}: <bytes {} to {}>", first.start, first.end));
        }
    }

    fn add_masked(&mut self, text: &Text) {
        let bytes = &text.bytes;
        let metrics = text.basis.filter.metrics(bytes).into_iter().map(|span| (span, Mask::Time));
        let learned = text.variation.masked();
        self.masked_fields += metrics.len() + learned.clone().count();

        let most = MOST_MASKED_LINES * CONTEXT;
        let mut spans: Vec<_> = metrics.take(most).chain(learned.take(most)).collect();
        spans.sort_by_key(|(span, _)| span.start);
        let mut rest = &spans[..];
        for line in lines(bytes) {
            if rest.is_empty() || self.masked.len() == MOST_MASKED_LINES {
                break;
            }
            let here;
            (here, rest) = rest.split_at(rest.partition_point(|(span, _)| span.start < line.end()));
            let shown = show_masked(line, here, text.basis.excerpts)
                .filter(|shown| !self.masked.contains(shown));
            self.masked.extend(shown);
        }
    }
}

fn show_masked(line: Line, spans: &[(Range<usize>, Mask)], excerpts: Excerpts) -> Option<String> {
    let text = line.content();
    let start = (spans.first()?.0.start - line.start).saturating_sub(CONTEXT).min(text.len());
    let end = text.len().min(start + 3 * CONTEXT);
    let mut shown = String::from(if start > 0 { "..." } else { "" });
    let mut from = start;
    for (span, mask) in spans.iter().take_while(|(span, _)| span.start - line.start < end) {
        shown += &excerpts.part(text, from..from.max(span.start - line.start));
        shown += mask.placeholder();
        from = (span.end - line.start).clamp(from, end);
    }
    Some(shown + &excerpts.part(text, from..end) + if end < text.len() { "..." } else { "" })
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        let streams = self.streams.iter().map(|(name, size)| {
            format!("{} ({size} byte{})", printable(name.as_bytes()), plural(*size))
        });
        write!(f, "{} compared ", first_few(streams))?;
        match self.tolerance {
            Some((relative, absolute)) => {
                write!(f, "with reals within {relative:e} or ±{absolute:e}")
            }
            None => write!(f, "exactly"),
        }?;
        if let Some(noise) = self.noise {
            write!(f, "; numbers that vary in the baseline within {noise:.0e}")?;
        }
        if let Some(first) = self.masked.first() {
            let count = self.masked_fields;
            write!(f, "; {count} field{} masked, as in `{}`", plural(count), first.trim())?;
        }
        if !self.partly.is_empty() {
            let names = first_few(self.partly.iter().map(|name| printable(name.as_bytes())));
            write!(f, "; only what is steady in {names}")?;
        }
        for pattern in &self.ignored {
            write!(f, "; ignoring `{}`", printable(pattern.as_bytes()))?;
        }
        self.harnesses.iter().try_for_each(|name| write!(f, "; {name}'s measurements set aside"))
    }
}

fn first_few(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(MOST_NAMED);
    let shown = names.take(MOST_NAMED).chain((more > 0).then(|| format!("and {more} more")));
    shown.collect::<Vec<_>>().join(", ")
}

/// Whether a token is a figure or a verdict, as opposed to a word that a label might hold.
pub fn is_outcome(token: &Token) -> bool {
    token.is_value() || token.text.iter().any(u8::is_ascii_digit) || is_one_of(token.text, VERDICTS)
}

/// Whether anything is compared besides blanks and the labels of masked or ignored fields.
pub fn holds_a_result(reference: &Reference) -> bool {
    let Some(Text { bytes, variation, basis, .. }) = reference.text() else {
        return reference.masked_bytes().iter().map(Range::len).sum::<usize>() < reference.size;
    };
    let mut holes = basis.filter.holes(bytes);
    lines(bytes).any(|line| {
        let Some(holes) = holes.in_line(line) else { return false };
        let is_masked =
            |token: &Token| variation.is_masked(line.start + token.start) || basis.is_today(token);
        if holes.is_empty() && !tokens(line.text).any(|token| is_masked(&token)) {
            return !line.text.trim_ascii().is_empty();
        }
        let mut previous: &[u8] = b"";
        let mut rest = tokens_around(line, holes).peekable();
        while let Some(token) = rest.next() {
            // In `state: done, 0.5 s` the word is a value; in `test: sort 0.5 s`, a label.
            let is_named_word = matches!(previous, b":" | b"=")
                && token.kind == Kind::Word
                && Label::of(token.text).meaning() == Meaning::Unknown
                && !rest.peek().is_some_and(is_masked);
            if (is_outcome(&token) || is_named_word) && !is_masked(&token) {
                return true;
            }
            previous = token.text;
        }
        false
    })
}
