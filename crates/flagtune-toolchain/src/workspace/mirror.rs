//! The copy's surroundings, where it cannot be mounted over the original.
//!
//! Each ancestor of the copy holds links to the entries of the original's, so `../data` works.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::copy::Copied;

/// A crowded ancestor, such as `/tmp`, is mirrored only this far.
const MAX_NEIGHBOURS: usize = 2_000;

/// Links the copy at `mirror/root` to its neighbours and to the entries that it shares.
pub(super) fn surround(root: &Path, mirror: &Path, copied: &Copied) -> io::Result<()> {
    let reflect = |path: &Path| mirror.join(path.strip_prefix("/").unwrap_or(path));
    for ancestor in root.ancestors().skip(1) {
        let entries = fs::read_dir(ancestor).into_iter().flatten().flatten();
        let neighbours = entries.map(|entry| entry.path()).filter(|path| !root.starts_with(path));
        for neighbour in neighbours.take(MAX_NEIGHBOURS) {
            let inside = leading_back(&neighbour, root).map(|target| reflect(&target));
            symlink(inside.as_ref().unwrap_or(&neighbour), reflect(&neighbour))?;
        }
    }
    for entry in copied.shared.iter().map(|entry| root.join(entry)) {
        symlink(&entry, reflect(&entry))?;
    }
    for link in copied.links.iter().map(|link| root.join(link)) {
        if let Some(target) = leading_back(&link, root) {
            let own_way = fs::read_link(&link)?;
            // A plain name cannot leave the copy, and builds replace such links as they are.
            if own_way.components().count() > 1 {
                fs::remove_file(reflect(&link))?;
                symlink(reflect(&target), reflect(&link))?;
            }
        }
    }
    Ok(())
}

/// The target of a link through which the original could be reached.
fn leading_back(link: &Path, root: &Path) -> Option<PathBuf> {
    let next = link.parent()?.join(fs::read_link(link).ok()?);
    // A dangling link matters too: writing through it creates its target.
    let dangling = || Some(next.parent()?.canonicalize().ok()?.join(next.file_name()?));
    let target = next.canonicalize().ok().or_else(dangling)?;
    (target.starts_with(root) || root.starts_with(&target)).then_some(target)
}
