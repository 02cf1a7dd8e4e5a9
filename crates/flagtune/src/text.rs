//! The layout that every command's text shares.

use std::fmt::{self, Display, Formatter};

const LABEL_WIDTH: usize = 12;

/// A label with its values beside it, one under the other; nothing if there are none.
pub(crate) fn field(
    out: &mut Formatter,
    label: &str,
    values: impl IntoIterator<Item: Display>,
) -> fmt::Result {
    let mut label = label;
    for value in values {
        for line in value.to_string().lines() {
            writeln!(out, "  {:LABEL_WIDTH$} {line}", std::mem::take(&mut label))?;
        }
    }
    Ok(())
}
