//! Short, printable views of a program's output.

use std::ops::Range;

use crate::diff::Place;

/// Bytes of text shown on each side of a difference.
pub const CONTEXT: usize = 60;
const BINARY_BYTES: usize = 12;
/// How far from an excerpt a secret that reaches into it may start or end.
const LONGEST_SECRET: usize = 16 << 10;
pub const END: &str = "the end of the output";

/// Escapes what could move a terminal's cursor or would not be seen.
pub fn printable(bytes: &[u8]) -> String {
    let mut shown = String::new();
    for character in String::from_utf8_lossy(bytes).chars() {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// Finds the credentials in a piece of output, in order. They are hidden before an excerpt is cut,
/// since part of one could not be recognised afterwards.
pub type FindSecrets = fn(&[u8]) -> Vec<Range<usize>>;

/// Cuts excerpts that show no secrets.
#[derive(Clone, Copy)]
pub struct Excerpts(pub Option<FindSecrets>);

impl Excerpts {
    /// The parts of `span` that are secret.
    pub fn secrets_in(self, text: &[u8], span: Range<usize>) -> Vec<Range<usize>> {
        let from = span.start.saturating_sub(LONGEST_SECRET);
        let around = &text[from..text.len().min(span.end + LONGEST_SECRET)];
        let secrets = self.0.into_iter().flat_map(|find| find(around));
        secrets
            .map(|it| (from + it.start).max(span.start)..(from + it.end).min(span.end))
            .filter(|it| !it.is_empty())
            .collect()
    }

    /// A printable `span` of `text`.
    pub fn part(self, text: &[u8], span: Range<usize>) -> String {
        let (mut shown, mut from) = (String::new(), span.start);
        for secret in self.secrets_in(text, span.clone()) {
            shown += &(printable(&text[from..secret.start.max(from)]) + "<secret>");
            from = secret.end.max(from);
        }
        shown + &printable(&text[from..span.end])
    }

    pub fn text(self, Place { line, offset }: Place) -> String {
        if line.is_past_end() {
            return END.into();
        }
        let text = line.text.strip_suffix(b"\n").unwrap_or(line.text);
        let (start, end) = (offset.saturating_sub(CONTEXT), text.len().min(offset + CONTEXT));
        let ellipsis = |is_cut| if is_cut { "..." } else { "" };
        let (before, after) = (ellipsis(start > 0), ellipsis(end < text.len()));
        let is_unfinished = offset == line.text.len() && !line.text.ends_with(b"\n");
        let ending = if is_unfinished { format!(" then {END}") } else { String::new() };
        format!("`{before}{}{after}`{ending}", self.part(text, start..end))
    }

    pub fn binary(self, bytes: &[u8], offset: usize) -> String {
        let span = offset.min(bytes.len())..bytes.len().min(offset + BINARY_BYTES);
        let shown = if span.is_empty() {
            END.into()
        } else if self.secrets_in(bytes, span.clone()).is_empty() {
            bytes[span].iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
        } else {
            "<secret>".into()
        };
        format!("{shown} at byte {offset}")
    }
}
