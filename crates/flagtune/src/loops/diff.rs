//! Changes to loops as the patches of a recipe.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use flagtune_loops::{Change, apply, unified_diff};
use flagtune_toolchain::apply_patch;

use crate::variant::Variant;

/// The number of unchanged lines that a diff usually shows around a change.
const CONTEXT: usize = 3;

/// One of the user's sources or headers.
pub(super) struct File {
    /// Relative to the root.
    pub path: PathBuf,
    pub text: Vec<u8>,
    /// The source that it was read with, as the build names that.
    pub unit: String,
}

/// One change to one file.
#[derive(Clone)]
pub(super) struct Patch {
    pub file: Arc<File>,
    pub change: Change,
    /// What it does, and to the loops on which lines: "fuse" and "10 and 14".
    pub verb: &'static str,
    pub lines: String,
}

/// All of the changes to one file.
#[derive(PartialEq)]
pub(crate) struct FilePatch {
    pub file: String,
    pub diff: String,
    /// A phrase such as "fuse the loops at a.c:10 and 14".
    pub what: String,
}

impl Patch {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.file.path == other.file.path && self.change.overlaps(&other.change)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file.path.display(), self.lines)
    }
}

/// `None` if a diff cannot be written as text.
pub(super) fn by_file(patches: &[&Patch]) -> Option<Vec<FilePatch>> {
    let mut files = BTreeMap::<&PathBuf, Vec<&Patch>>::new();
    patches.iter().for_each(|patch| files.entry(&patch.file.path).or_default().push(patch));
    let patches = files.into_iter().map(|(path, own)| {
        let (file, old) = (path.to_str()?, &own[0].file.text);
        let diff = text_diff(file, old, &apply(old, own.iter().map(|it| &it.change)))?;
        let places = Vec::from_iter(own.iter().map(|it| it.place())).join(", and at ");
        Some(FilePatch {
            file: file.into(),
            diff,
            what: format!("{} the loops at {places}", own[0].verb),
        })
    });
    patches.collect()
}

/// The variant with the patches; `None` if one cannot be written as text.
pub(super) fn patched(mut variant: Variant, patches: &[&Patch]) -> Option<Variant> {
    by_file(patches)?.into_iter().for_each(|it| variant.patch(it.file, it.diff));
    Some(variant)
}

/// Shows less context where that leaves out a line that is not UTF-8.
fn text_diff(path: &str, old: &[u8], new: &[u8]) -> Option<String> {
    let diffs = (0..=CONTEXT).rev().map(|context| unified_diff(path, old, new, context));
    let mut texts = diffs.filter_map(|diff| String::from_utf8(diff).ok());
    texts.find(|diff| apply_patch(old, diff).is_ok_and(|patched| patched == new))
}

/// Each patch alone, and then for each file the first ones that do not overlap, if there are several.
pub(super) fn alone_and_together<'a>(patches: &[&'a Patch]) -> Vec<Vec<&'a Patch>> {
    let mut by_file: Vec<Vec<&Patch>> = Vec::new();
    for patch in patches {
        match by_file.iter_mut().find(|group| group[0].file.path == patch.file.path) {
            Some(group) if group.iter().any(|it| it.overlaps(patch)) => {}
            Some(group) => group.push(patch),
            None => by_file.push(vec![patch]),
        }
    }
    let together = by_file.into_iter().filter(|group| group.len() > 1);
    patches.iter().map(|patch| vec![*patch]).chain(together).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_not_utf8_is_left_out_of_the_context() {
        let diff = text_diff("a.c", b"\xe9\na\nb\n", b"\xe9\na\nc\n").unwrap();
        assert!(diff.ends_with("@@\n a\n-b\n+c\n"), "{diff}");
        assert_eq!(text_diff("a.c", b"\xe9 b\n", b"\xe9 c\n"), None);
    }
}
