//! A folder that holds private copies at their originals' absolute paths.
//!
//! It starts with the user's folder. When a build or run is about to write somewhere else, that
//! place is added. What is too large to copy is *shared*: a link or a read-only mount stands for it.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Layout;
use super::copy::Copier;
use super::writable::Writable;
use crate::build::{BuildError, Doing};

/// Each mount slows the next, so shared entries past this many become links.
const MOST_MOUNTS: usize = 200;

/// Each write that is redirected repeats a build or a run. So once this many entries of a folder
/// have been written, the rest are copied too.
const WRITES_FOR_ALL: usize = 3;

/// All its paths are those of the originals.
#[derive(Clone)]
pub(super) struct Mirror {
    pub folder: PathBuf,
    /// Where a view shows the whole file system as it really is. `None` if there is no view.
    pub originals: Option<PathBuf>,
    /// The folders that were copied on purpose, the user's first.
    pub private: Vec<PathBuf>,
    /// The shared entries that a mount stands for.
    pub mounted: BTreeSet<PathBuf>,
    /// The shared entries that a link stands for.
    pub linked: BTreeSet<PathBuf>,
    /// The user's own symbolic links, which were copied as links.
    pub links: Vec<PathBuf>,
    /// The shared entries that were copied after all.
    unshared: Vec<PathBuf>,
}

impl Mirror {
    /// Copies the user's folder. Without a view, its ancestors get links to their other entries,
    /// so that `../data` works.
    pub fn create(
        folder: PathBuf,
        originals: Option<PathBuf>,
        layout: &Layout,
        writable: &Writable,
    ) -> Result<Self, BuildError> {
        let start = if originals.is_some() { &layout.root } else { Path::new("/") };
        let mut mirror = Self {
            folder,
            originals,
            private: Vec::new(),
            mounted: BTreeSet::new(),
            linked: BTreeSet::new(),
            links: Vec::new(),
            unshared: Vec::new(),
        };
        Copier::new(&mut mirror, layout, writable, &layout.root).project(start)?;
        mirror.add_private(&layout.root)?;
        Ok(mirror)
    }

    /// Where the copy of `original` is, or would be.
    pub fn reflect(&self, original: &Path) -> PathBuf {
        below(&self.folder, original)
    }

    /// The inverse of [`reflect`](Self::reflect).
    pub fn original(&self, reflection: &Path) -> Option<PathBuf> {
        above(&self.folder, reflection)
    }

    pub fn holds(&self, original: &Path) -> bool {
        self.private.iter().any(|folder| original.starts_with(folder))
    }

    /// Copies what a write to `path` would change. Says whether there was anything to do.
    pub fn make_private(
        &mut self,
        path: &Path,
        layout: &Layout,
        writable: &Writable,
    ) -> Result<bool, BuildError> {
        let Some(folder) = path.ancestors().skip(1).find(|it| it.is_dir()) else {
            return Ok(false);
        };
        let is_shared = |it: &&Path| self.mounted.contains(*it) || self.linked.contains(*it);
        match path.ancestors().find(is_shared) {
            Some(entry) => {
                self.unshare(entry)?;
                Copier::new(self, layout, writable, folder).written(entry, path)?;
                for sibling in self.likely_written_beside(entry) {
                    self.unshare(&sibling)?;
                    Copier::new(self, layout, writable, folder).whole_if_it_fits(&sibling)?;
                }
            }
            // Nothing can be mounted over the whole file system.
            None if self.originals.is_some() && !self.holds(folder) && folder != Path::new("/") => {
                Copier::new(self, layout, writable, folder).written(folder, path)?;
            }
            None => return Ok(false),
        }
        self.add_private(folder)?;
        Ok(true)
    }

    /// Puts a link, or the place for a mount, where `original` belongs.
    pub fn share(&mut self, original: &Path, is_writable: bool) -> io::Result<()> {
        let reflection = self.reflect(original);
        match &self.originals {
            Some(_) if is_writable || self.mounted.len() < MOST_MOUNTS => {
                self.mounted.insert(original.into());
                if original.is_dir() {
                    fs::create_dir(reflection)
                } else {
                    fs::write(reflection, "")
                }
            }
            originals => {
                let target = originals.as_ref().map_or(original.into(), |it| below(it, original));
                self.linked.insert(original.into());
                symlink(target, reflection)
            }
        }
    }

    /// The targets of the user's links that lead out of everything that is private.
    pub fn link_targets_outside(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        let links = self.links.iter().filter(|link| self.holds(link));
        let targets = links.filter_map(|link| Some((&**link, target_of(link)?)));
        targets.filter(|(_, target)| !self.holds(target))
    }

    fn unshare(&mut self, entry: &Path) -> Result<(), BuildError> {
        self.mounted.remove(entry);
        self.linked.remove(entry);
        self.unshared.push(entry.into());
        super::remove(&self.reflect(entry)).doing("copy", entry)
    }

    fn likely_written_beside(&self, entry: &Path) -> Vec<PathBuf> {
        // Tools write to many hidden folders of a home folder, which says nothing of the others.
        let is_alike = |other: &&PathBuf| {
            other.parent() == entry.parent()
                && other.is_dir() == entry.is_dir()
                && other.file_name().is_some_and(|it| !it.as_encoded_bytes().starts_with(b"."))
        };
        let is_inside = entry.parent().is_some_and(|folder| self.holds(folder));
        if !is_inside || self.unshared.iter().filter(is_alike).count() < WRITES_FOR_ALL {
            return Vec::new();
        }
        self.mounted.iter().chain(&self.linked).filter(is_alike).cloned().collect()
    }

    /// Without a view, a link by an absolute path would still lead to the original.
    fn add_private(&mut self, folder: &Path) -> Result<(), BuildError> {
        if !self.holds(folder) {
            self.private.push(folder.into());
        }
        if self.originals.is_some() {
            return Ok(());
        }
        for link in &self.links {
            let reflection = self.reflect(link);
            // A plain name cannot leave the copy, and builds replace such links as they are.
            let may_leave = fs::read_link(&reflection).is_ok_and(|it| it.components().count() > 1);
            let reaches = |it: &PathBuf| it.starts_with(folder) || folder.starts_with(it);
            if may_leave && let Some(target) = target_of(link).filter(reaches) {
                fs::remove_file(&reflection)
                    .and_then(|()| symlink(self.reflect(&target), &reflection))
                    .doing("link", &reflection)?;
            }
        }
        Ok(())
    }
}

/// An absolute path, moved below `folder`.
pub fn below(folder: &Path, path: &Path) -> PathBuf {
    folder.join(path.strip_prefix("/").unwrap_or(path))
}

/// The absolute path that was moved below `folder`, if `path` is there.
pub(super) fn above(folder: &Path, path: &Path) -> Option<PathBuf> {
    Some(Path::new("/").join(path.strip_prefix(folder).ok()?))
}

/// A dangling link has a target too, which a write through it would create.
fn target_of(link: &Path) -> Option<PathBuf> {
    let next = link.parent()?.join(fs::read_link(link).ok()?);
    let dangling = || Some(next.parent()?.canonicalize().ok()?.join(next.file_name()?));
    next.canonicalize().ok().or_else(dangling)
}
