//! Writing code in the manner of the file that it goes into.
//!
//! Code is put together with line feeds and without its outermost indentation, and takes on the
//! file's when it becomes an edit.

mod piece;
mod style;

pub(crate) use self::piece::{Head, Piece};
pub(crate) use self::style::Style;

/// One below the other, without those that are empty.
pub(crate) fn join(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}
