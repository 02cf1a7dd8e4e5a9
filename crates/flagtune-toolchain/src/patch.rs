//! Applies and reverses the unified diff of one file.

use diffy::Patch;

/// Why a diff cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    /// It is not a unified diff.
    #[error("it is not a unified diff")]
    Malformed,
    /// The text lacks the lines that the diff expects.
    #[error("the lines that it changes are not there")]
    Mismatch,
}

/// The `text` with a diff applied. As with `patch`, the changed lines may have moved.
pub fn apply_patch(text: &[u8], diff: &str) -> Result<Vec<u8>, PatchError> {
    diffy::apply_bytes(text, &parse(diff)?).map_err(|_| PatchError::Mismatch)
}

/// The `text` as it was before a diff was applied.
pub fn reverse_patch(text: &[u8], diff: &str) -> Result<Vec<u8>, PatchError> {
    diffy::apply_bytes(text, &parse(diff)?.reverse()).map_err(|_| PatchError::Mismatch)
}

/// Whether a line of the original, counted from 1, is among or beside those that a diff changes.
pub fn touches_line(diff: &str, line: usize) -> bool {
    parse(diff).is_ok_and(|it| it.hunks().iter().any(|it| it.old_range().range().contains(&line)))
}

/// Skips the file's names, since the library cannot read all the ways in which they are quoted.
fn parse(diff: &str) -> Result<Patch<'_, [u8]>, PatchError> {
    let header_end = diff.find("\n@@ ").ok_or(PatchError::Malformed)?;
    Patch::from_bytes(&diff.as_bytes()[header_end + 1..]).map_err(|_| PatchError::Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_goes_both_ways_and_only_onto_the_lines_that_it_names() {
        let diff = "--- \"a/\\011.c\"\n+++ \"b/\\011.c\"\n@@ -1,2 +1,2 @@\n one\r\n-two\r\n+2\r\n";
        let (old, new) = (b"\xe9\none\r\ntwo\r\n", b"\xe9\none\r\n2\r\n");
        assert_eq!(apply_patch(old, diff).unwrap(), new);
        assert_eq!(reverse_patch(new, diff).unwrap(), old);
        assert_eq!(apply_patch(new, diff), Err(PatchError::Mismatch));
        assert_eq!(apply_patch(old, "two"), Err(PatchError::Malformed));
    }
}
