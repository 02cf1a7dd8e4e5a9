//! Short, printable views of a program's output.

use crate::diff::Place;

/// Bytes of text shown on each side of a difference.
pub const CONTEXT: usize = 60;
const BINARY_BYTES: usize = 12;
const END: &str = "the end of the output";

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

pub fn text(Place { line, offset }: Place) -> String {
    if line.is_past_end() {
        return END.into();
    }
    let text = line.text.strip_suffix(b"\n").unwrap_or(line.text);
    let (start, end) = (offset.saturating_sub(CONTEXT), text.len().min(offset + CONTEXT));
    let ellipsis = |is_cut| if is_cut { "..." } else { "" };
    let (before, after) = (ellipsis(start > 0), ellipsis(end < text.len()));
    let is_unfinished = offset == line.text.len() && !line.text.ends_with(b"\n");
    let ending = if is_unfinished { format!(" then {END}") } else { String::new() };
    format!("`{before}{}{after}`{ending}", printable(&text[start..end]))
}

pub fn binary(Place { line, offset }: Place) -> String {
    let bytes = line.text[offset..].iter().take(BINARY_BYTES);
    let bytes: Vec<_> = bytes.map(|byte| format!("{byte:02x}")).collect();
    let shown = if bytes.is_empty() { END.into() } else { bytes.join(" ") };
    format!("{shown} at byte {}", line.start + offset)
}
