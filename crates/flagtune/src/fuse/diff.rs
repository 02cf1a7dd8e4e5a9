//! Fusions as the patches of a recipe.

use std::collections::BTreeMap;

use flagtune_fuse::{apply, unified_diff};
use flagtune_toolchain::apply_patch;

use super::survey::LegalFusion;

/// The number of unchanged lines that a diff usually shows around a change.
const CONTEXT: usize = 3;

/// The diff of each file that these change, by its path. `None` if one cannot be written as text.
pub(super) fn diffs(candidates: &[&LegalFusion]) -> Option<BTreeMap<String, String>> {
    let files: BTreeMap<_, _> =
        candidates.iter().map(|it| (&it.file.path, &it.file.text)).collect();
    let diffs = files.into_iter().map(|(path, old)| {
        let own = candidates.iter().filter(|it| it.file.path == *path);
        let (path, new) = (path.to_str()?, apply(old, own.map(|it| &it.fusion)));
        Some((path.into(), text_diff(path, old, &new)?))
    });
    diffs.collect()
}

/// Shows less context where that leaves out a line that is not UTF-8.
fn text_diff(path: &str, old: &[u8], new: &[u8]) -> Option<String> {
    let diffs = (0..=CONTEXT).rev().map(|context| unified_diff(path, old, new, context));
    let mut texts = diffs.filter_map(|diff| String::from_utf8(diff).ok());
    texts.find(|diff| apply_patch(old, diff).is_ok_and(|patched| patched == new))
}

/// Each candidate alone, and then for each file the most promising that do not overlap, if there
/// are several.
pub(super) fn alone_and_together(candidates: &[LegalFusion]) -> Vec<Vec<&LegalFusion>> {
    let mut by_file: Vec<Vec<&LegalFusion>> = Vec::new();
    for candidate in candidates {
        match by_file.iter_mut().find(|group| group[0].file.path == candidate.file.path) {
            Some(group) if group.iter().any(|it| it.fusion.overlaps(&candidate.fusion)) => {}
            Some(group) => group.push(candidate),
            None => by_file.push(vec![candidate]),
        }
    }
    let together = by_file.into_iter().filter(|group| group.len() > 1);
    candidates.iter().map(|candidate| vec![candidate]).chain(together).collect()
}

/// Says what a group of one file's candidates does: "fuse the loops at a.c:10 and 14".
pub(super) fn describe(group: &[&LegalFusion]) -> String {
    let places = group.iter().map(|LegalFusion { file, fusion }| {
        let lines: Vec<_> = fusion.lines.iter().map(usize::to_string).collect();
        format!("at {}:{}", file.path.display(), lines.join(" and "))
    });
    format!("fuse the loops {}", places.collect::<Vec<_>>().join(", and "))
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
