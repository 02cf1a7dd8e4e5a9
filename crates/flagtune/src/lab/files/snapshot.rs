//! The state of the private files at one moment, and the way back to it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use flagtune_toolchain::{copy_file, remove};
use walkdir::WalkDir;

/// What became of a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::lab) enum Change {
    /// It is new, or has been written to or replaced.
    Written,
    /// Only what it has from this offset on is new.
    Appended {
        from: u64,
    },
    Removed,
}

/// Enough of a folder's entry to tell that it has changed.
#[derive(Clone, PartialEq)]
enum Entry {
    Folder {
        inode: u64,
    },
    File {
        inode: u64,
        length: u64,
        modified: (i64, i64),
        mode: u32,
    },
    Link(PathBuf),
    /// A pipe, a socket or a device.
    Special,
}

impl Entry {
    fn of(path: &Path, metadata: &Metadata) -> Self {
        let (inode, modified) = (metadata.ino(), (metadata.mtime(), metadata.mtime_nsec()));
        match metadata.file_type() {
            kind if kind.is_dir() => Self::Folder { inode },
            kind if kind.is_symlink() => Self::Link(fs::read_link(path).unwrap_or_default()),
            kind if kind.is_file() => {
                Self::File { inode, length: metadata.len(), modified, mode: metadata.mode() }
            }
            _ => Self::Special,
        }
    }

    fn at(path: &Path) -> Option<Self> {
        Some(Self::of(path, &path.symlink_metadata().ok()?))
    }
}

type Listing = BTreeMap<OsString, Entry>;

#[derive(Clone)]
pub(super) struct Snapshot {
    /// The folder that has the private files below their originals' paths.
    mirror: PathBuf,
    /// Has, in the same way, the files that were [kept](Self::keep).
    kept: PathBuf,
    folders: BTreeMap<PathBuf, Listing>,
}

impl Snapshot {
    pub fn empty(mirror: &Path, kept: PathBuf) -> Self {
        Self { mirror: mirror.into(), kept, folders: BTreeMap::new() }
    }

    /// A snapshot of the same folder as it is now.
    pub fn retaken(&self) -> Self {
        let mut snapshot = Self::empty(&self.mirror, self.kept.clone());
        let mut pending = vec![self.mirror.clone()];
        while let Some(folder) = pending.pop() {
            let listing = list(&folder);
            let inner = listing.iter().filter(|(_, it)| matches!(it, Entry::Folder { .. }));
            pending.extend(inner.map(|(name, _)| folder.join(name)));
            snapshot.folders.insert(folder, listing);
        }
        snapshot
    }

    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.keys()
    }

    pub fn has_folder(&self, path: &Path) -> bool {
        self.folders.contains_key(path)
    }

    /// Saves the contents of the files at or below `path`, which is about to change. The user's
    /// original cannot stand in for a file that the build made.
    pub fn keep(&self, path: &Path) -> io::Result<()> {
        for file in self.at_and_below(path) {
            let (Some(Entry::File { .. }), Ok(metadata)) = (self.entry(&file), file.metadata())
            else {
                continue;
            };
            let copy = self.moved_to(&self.kept, &file);
            if !copy.exists() {
                fs::create_dir_all(copy.parent().unwrap_or(&self.kept))?;
                copy_file(&file, &copy, &metadata)?;
            }
        }
        Ok(())
    }

    /// What differs directly inside these folders, with all that is below a new or lost folder.
    pub fn changes<'a>(
        &self,
        folders: impl IntoIterator<Item = &'a PathBuf>,
        ignored: &[PathBuf],
    ) -> BTreeMap<PathBuf, Change> {
        let mut changes = BTreeMap::new();
        for (folder, before) in folders.into_iter().filter_map(|it| self.folders.get_key_value(it))
        {
            if let Some(replaced) = self.replaced_ancestor(folder) {
                self.add_change(replaced, &mut changes);
                continue;
            }
            let now = list(folder);
            let differing =
                before.keys().chain(now.keys()).filter(|name| before.get(*name) != now.get(*name));
            differing.for_each(|name| self.add_change(&folder.join(name), &mut changes));
        }
        // Python's bytecode only speeds up a script, and taking it away would slow every run.
        let is_bytecode = |path: &Path| path.iter().any(|part| part == "__pycache__");
        changes.retain(|path, _| !ignored.contains(path) && !is_bytecode(path));
        changes
    }

    /// Puts the changed `paths` back as they were. A folder comes before what it holds.
    pub fn restore<'a>(&mut self, paths: impl Iterator<Item = &'a PathBuf>) -> io::Result<()> {
        for path in paths {
            path.parent().map_or(Ok(()), make_writable)?;
            match self.entry(path) {
                None => remove(path)?,
                Some(Entry::Folder { .. }) => remove(path).and_then(|()| fs::create_dir(path))?,
                Some(Entry::Link(target)) => remove(path).and_then(|()| symlink(target, path))?,
                Some(Entry::File { length, .. }) => self.restore_file(path, *length)?,
                Some(Entry::Special) => {}
            }
            let place = path.parent().and_then(|it| self.folders.get_mut(it)).zip(path.file_name());
            if let Some((listing, name)) = place {
                match Entry::at(path) {
                    Some(entry) => listing.insert(name.into(), entry),
                    None => listing.remove(name),
                };
            }
        }
        Ok(())
    }

    fn restore_file(&self, file: &Path, length: u64) -> io::Result<()> {
        let sources = [&self.kept, Path::new("/")].map(|folder| self.moved_to(folder, file));
        let usable = sources.iter().find_map(|source| {
            let metadata = source.metadata().ok().filter(|it| it.is_file() && it.len() == length);
            metadata.map(|metadata| (source, metadata))
        });
        // Neither has a file that the build made and that only a later run changed, so it stays.
        let Some((source, metadata)) = usable else { return Ok(()) };
        remove(file)?;
        copy_file(source, file, &metadata)
    }

    /// A link in a folder's place could lead to the user's own files, so it must not be followed.
    fn replaced_ancestor<'a>(&self, folder: &'a Path) -> Option<&'a Path> {
        let is_replaced =
            |path: &&Path| *path != self.mirror && self.entry(path) != Entry::at(path).as_ref();
        let below_mirror = folder.ancestors().take_while(|it| it.starts_with(&self.mirror));
        is_replaced(&folder).then(|| below_mirror.filter(is_replaced).last()).flatten()
    }

    fn add_change(&self, path: &Path, changes: &mut BTreeMap<PathBuf, Change>) {
        if !changes.contains_key(path) {
            changes.extend(self.at_and_below(path).map(|old| (old, Change::Removed)));
            let present = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
            changes.extend(present.map(|entry| (entry.into_path(), Change::Written)));
        }
    }

    /// The paths in the snapshot that start with `path`.
    fn at_and_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
        let folders = self.folders.range(path.to_path_buf()..);
        let folders = folders.take_while(move |(folder, _)| folder.starts_with(path));
        let below = folders.flat_map(|(folder, it)| it.keys().map(|name| folder.join(name)));
        self.entry(path).map(|_| path.into()).into_iter().chain(below)
    }

    fn entry(&self, path: &Path) -> Option<&Entry> {
        self.folders.get(path.parent()?)?.get(path.file_name()?)
    }

    fn moved_to(&self, folder: &Path, file: &Path) -> PathBuf {
        folder.join(file.strip_prefix(&self.mirror).unwrap_or(file))
    }
}

/// A run may have made a folder read-only.
fn make_writable(folder: &Path) -> io::Result<()> {
    match folder.symlink_metadata() {
        Ok(kind) if kind.is_dir() && kind.mode() & 0o700 != 0o700 => {
            fs::set_permissions(folder, Permissions::from_mode(kind.mode() | 0o700))
        }
        _ => Ok(()),
    }
}

fn list(folder: &Path) -> Listing {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let describe =
        |it: fs::DirEntry| Some((it.file_name(), Entry::of(&it.path(), &it.metadata().ok()?)));
    entries.filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;

    use super::*;

    const EDITS: [&str; 10] = [
        "echo longer > a",
        "rm -f a",
        "chmod 600 d/b",
        "rm -rf d",
        "mv d/e d/f",
        "mkdir -p n/m && echo > n/m/c",
        "rm -rf d && ln -s ../real d",
        "rm -rf d/e && echo file > d/e",
        "ln -sfn d l",
        "rm -rf a && mkdir a && echo > a/z",
    ];

    fn shell(folder: &Path, script: &str) -> String {
        let output = Command::new("sh").args(["-c", script]).current_dir(folder).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, ..flagtune_testkit::seeded() })]

        #[test]
        fn any_edits_are_undone_and_nothing_behind_a_new_link_is_touched(
            edits in prop::sample::subsequence(&EDITS, 1..5).prop_shuffle(),
        ) {
            let files = [("m/a", "a"), ("m/d/b", "b"), ("m/d/e/c", "c"), ("real/e/own", "own")];
            let top = flagtune_testkit::folder(&files);
            let mirror = top.path().join("m");
            shell(&mirror, "ln -s a l");
            let list = "find m real ! -type d -printf '%p %m %l\n' -o -print | sort; cat m/a m/d/b m/d/e/c";
            let before = shell(top.path(), list);
            let mut snapshot = Snapshot::empty(&mirror, top.path().join("kept")).retaken();
            snapshot.keep(&mirror).unwrap();

            // The edits themselves must not write through the link.
            let guarded = edits.iter().map(|edit| format!("[ -L d ] || {{ {edit}; }}\n"));
            shell(&mirror, &guarded.collect::<String>());
            let changes = snapshot.changes(snapshot.folders(), &[]);
            snapshot.restore(changes.keys()).unwrap();
            prop_assert_eq!(shell(top.path(), list), before);
            prop_assert!(snapshot.changes(snapshot.folders(), &[]).is_empty());
        }
    }
}
