//! Tells the user what is compared, and notices when that is nothing.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Rules;
use crate::excerpt::{CONTEXT, printable};
use crate::harness::Harness;
use crate::label::{Label, Meaning};
use crate::line::{Line, lines};
use crate::reference::Reference;
use crate::token::{Kind, Token, tokens, tokens_around};
use crate::tolerance::Tolerance;
use crate::unit::{Mask, is_one_of};
use crate::variation::Treatment;

const MOST_MASKED_LINES: usize = 20;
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
    /// The first lines with masked fields, which show as `<time>`, `<rate>`, `<date>` or `<id>`.
    pub masked: Vec<String>,
    /// How many fields are masked in all.
    pub masked_fields: usize,
    /// The user's `--ignore` patterns.
    pub ignored: Vec<String>,
    /// The benchmark harnesses whose measurements are set aside.
    pub harnesses: Vec<String>,
}

impl Checked {
    pub(crate) fn new(references: &[Reference], rules: &Rules, harnesses: &[&Harness]) -> Self {
        let mut checked = Checked {
            tolerance: Tolerance::of(rules)
                .map(|tolerance| (rules.tolerance.unwrap_or(0.0), tolerance.absolute_at(0.0))),
            noise: references.iter().filter_map(|it| it.variation.widest()).reduce(f64::max),
            ignored: rules.ignore.iter().map(ToString::to_string).collect(),
            harnesses: harnesses.iter().map(|harness| harness.name.into()).collect(),
            ..Checked::default()
        };
        for reference in references.iter().filter(|it| !it.stream.bytes.is_empty()) {
            checked.streams.push((reference.stream.name.clone(), reference.stream.bytes.len()));
            checked.add_masked(reference);
        }
        checked
    }

    fn add_masked(&mut self, reference: &Reference) {
        let bytes = &reference.stream.bytes;
        let metrics = reference.filter.metrics(bytes).into_iter().map(|span| (span, Mask::Time));
        let learned = reference.variation.fields().iter().filter_map(|&(start, treatment)| {
            let Treatment::Masked(mask) = treatment else { return None };
            Some((start, mask))
        });
        self.masked_fields += metrics.len() + learned.clone().count();

        let most = MOST_MASKED_LINES * CONTEXT;
        let learned = learned.take(most).map(|(start, mask)| {
            (start..start + tokens(&bytes[start..]).next().map_or(0, |token| token.end()), mask)
        });
        let mut spans: Vec<_> = metrics.take(most).chain(learned).collect();
        spans.sort_by_key(|(span, _)| span.start);
        let mut rest = &spans[..];
        for line in lines(bytes) {
            if rest.is_empty() || self.masked.len() == MOST_MASKED_LINES {
                break;
            }
            let here;
            (here, rest) = rest.split_at(rest.partition_point(|(span, _)| span.start < line.end()));
            let shown = show_masked(line, here).filter(|shown| !self.masked.contains(shown));
            self.masked.extend(shown);
        }
    }
}

fn show_masked(line: Line, spans: &[(Range<usize>, Mask)]) -> Option<String> {
    let text = line.content();
    let start = (spans.first()?.0.start - line.start).saturating_sub(CONTEXT).min(text.len());
    let end = text.len().min(start + 3 * CONTEXT);
    let mut shown = String::from(if start > 0 { "..." } else { "" });
    let mut from = start;
    for (span, mask) in spans.iter().take_while(|(span, _)| span.start - line.start < end) {
        shown += &printable(&text[from..from.max(span.start - line.start)]);
        shown += mask.placeholder();
        from = (span.end - line.start).clamp(from, end);
    }
    Some(shown + &printable(&text[from..end]) + if end < text.len() { "..." } else { "" })
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        let streams = self.streams.iter().map(|(name, size)| {
            format!("{} ({size} byte{})", printable(name.as_bytes()), plural(*size))
        });
        write!(f, "{} compared ", streams.collect::<Vec<_>>().join(", "))?;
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
        for pattern in &self.ignored {
            write!(f, "; ignoring `{}`", printable(pattern.as_bytes()))?;
        }
        self.harnesses.iter().try_for_each(|name| write!(f, "; {name}'s measurements set aside"))
    }
}

/// Whether anything is compared besides blanks and the labels of masked or ignored fields.
pub fn holds_a_result(reference: &Reference) -> bool {
    let bytes = &reference.stream.bytes;
    let mut holes = reference.filter.holes(bytes);
    lines(bytes).any(|line| {
        let Some(holes) = holes.in_line(line) else { return false };
        let is_masked = |token: &Token| {
            matches!(reference.variation.at(line.start + token.start), Some(Treatment::Masked(_)))
        };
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
            let is_result = token.is_value()
                || token.text.iter().any(u8::is_ascii_digit)
                || is_one_of(token.text, VERDICTS)
                || is_named_word;
            if is_result && !is_masked(&token) {
                return true;
            }
            previous = token.text;
        }
        false
    })
}
