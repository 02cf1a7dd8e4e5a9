//! A proved change, as edits to its file.

use std::ops::{Range, RangeInclusive};

/// Edits to one file that leave what the program computes as it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub(crate) span: Range<usize>,
    pub(crate) edits: Vec<Edit>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

impl Change {
    /// Whether both change the same statements, so that only one can be applied.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.span.start < other.span.end && other.span.start < self.span.end
    }

    /// The lines that its statements take up in the `text`, once the changes in `applied` are made.
    pub fn lines(&self, text: &[u8], applied: &[&Self]) -> RangeInclusive<usize> {
        let line = |end: usize| {
            let edits = applied.iter().filter(|it| it.span.end <= end).flat_map(|it| &it.edits);
            1 + memchr::memchr_iter(b'\n', &edit(text, 0..end, edits)).count()
        };
        line(self.span.start)..=line(self.span.end)
    }
}

/// A file's `text` with the changes applied.
///
/// # Panics
///
/// If they were found in another text, or two of them [overlap](Change::overlaps).
pub fn apply<'a>(text: &[u8], changes: impl IntoIterator<Item = &'a Change>) -> Vec<u8> {
    edit(text, 0..text.len(), changes.into_iter().flat_map(|change| &change.edits))
}

/// The `span` of the text after the edits. Insertions at one offset keep their order.
pub(crate) fn edit<'a>(
    text: &[u8],
    span: Range<usize>,
    edits: impl IntoIterator<Item = &'a Edit>,
) -> Vec<u8> {
    let mut edits: Vec<_> = edits.into_iter().collect();
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
    let (mut result, mut copied) = (Vec::new(), span.start);
    for edit in edits {
        result.extend(&text[copied..edit.span.start]);
        result.extend(edit.text.as_bytes());
        copied = edit.span.end;
    }
    result.extend(&text[copied..span.end]);
    result
}

/// A diff that `patch -p1` and `git apply` take, for the file at this relative path.
/// It shows so many unchanged lines of `context` around each change.
pub fn unified_diff(path: &str, old: &[u8], new: &[u8], context: usize) -> Vec<u8> {
    let name = |side: &str| match path.contains(|c: char| c.is_control() || "\"\\".contains(c)) {
        true => {
            let escape = |byte: u8| match byte {
                b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
                _ => format!("\\{byte:03o}"),
            };
            format!("\"{side}/{}\"", path.bytes().map(escape).collect::<String>())
        }
        // Without a tab, `patch` takes a space for the end of the name.
        false => format!("{side}/{path}{}", if path.contains(' ') { "\t" } else { "" }),
    };
    let diff =
        diffy::DiffOptions::new().set_context_len(context).create_patch_bytes(old, new).to_bytes();
    let hunks = diff.splitn(3, |&byte| byte == b'\n').nth(2).unwrap_or_default();
    [format!("--- {}\n+++ {}\n", name("a"), name("b")).as_bytes(), hunks].concat()
}
