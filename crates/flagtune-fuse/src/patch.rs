//! A proved fusion, as edits to its file.

use std::ops::Range;

use crate::region::Region;
use crate::traffic::Traffic;

/// How loops are fused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Their bodies run in one loop.
    Adjacent,
    /// The first's body runs on an item when the code between them first visits it, or else in the last.
    Staged,
    /// As `Staged`, and the last's body runs on an item as soon as its only visit is over.
    StagedOnce,
}

/// A change to the main file that leaves what the program computes as it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Fusion {
    /// How the loops are fused.
    pub kind: Kind,
    /// The function that they are in.
    pub function: String,
    /// Its name for the linker.
    pub symbol: String,
    /// The line of each loop.
    pub lines: Vec<usize>,
    /// Whether the patch tests something at run time, and runs the original loops if that fails.
    pub is_guarded: bool,
    /// What the loops move.
    pub traffic: Traffic,
    span: Range<usize>,
    edits: Vec<Edit>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

impl Fusion {
    pub(crate) fn new(kind: Kind, region: &Region, is_guarded: bool, edits: Vec<Edit>) -> Self {
        Self {
            kind,
            function: region.site.host.name.to_string(),
            symbol: region.site.host.mangled_name.to_string(),
            lines: region.lines(),
            is_guarded,
            traffic: Traffic::of(region),
            span: region.span.clone(),
            edits,
        }
    }

    /// Whether both change the same statements, so that only one can be applied.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.span.start < other.span.end && other.span.start < self.span.end
    }
}

/// The main file's `text` with the fusions applied.
///
/// # Panics
///
/// If they were found in another text, or two of them [overlap](Fusion::overlaps).
pub fn apply<'a>(text: &[u8], fusions: impl IntoIterator<Item = &'a Fusion>) -> Vec<u8> {
    edit(text, 0..text.len(), fusions.into_iter().flat_map(|fusion| &fusion.edits))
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
