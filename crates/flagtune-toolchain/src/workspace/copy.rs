//! Fills a [`Mirror`], deciding for each entry whether it is copied or shared.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Layout;
use super::mirror::Mirror;
use super::writable::{Reason, Writable};
use crate::build::{BuildError, Doing};

/// A project larger than this is refused, and so is a write to a larger file.
const PROJECT_LIMIT: Size = Size { entries: 500_000, bytes: 8 << 30 };

/// What is copied of a folder that is no project, and may be someone's home.
const SAMPLE_LIMIT: Size = Size { entries: 2_000, bytes: 128 << 20 };

/// What is copied of a large folder inside the user's, once it turns out to be written to.
const WRITTEN_LIMIT: Size = Size { entries: 50_000, bytes: 512 << 20 };

/// To decide what fits, this many entries are looked at for each one that there is room for.
const LOOKS_FOR_AN_ENTRY: u64 = 10;

/// Sharing costs a link for each entry, so a folder with more directly inside it is refused.
const MOST_SHARED: usize = 50_000;

/// A crowded ancestor of the user's folder, such as `/tmp`, is mirrored only this far.
const MOST_NEIGHBOURS: usize = 2_000;

#[derive(Clone, Copy, Default)]
struct Size {
    entries: u64,
    bytes: u64,
}

/// Copies as much of one folder as fits. The folders on the way to it only get shared entries.
pub(super) struct Copier<'a> {
    mirror: &'a mut Mirror,
    layout: &'a Layout,
    writable: &'a Writable,
    target: &'a Path,
    /// An entry that is copied in full, even if it is large or an input.
    required: Option<&'a Path>,
    room: Size,
    looks: u64,
}

impl<'a> Copier<'a> {
    pub fn new(
        mirror: &'a mut Mirror,
        layout: &'a Layout,
        writable: &'a Writable,
        target: &'a Path,
    ) -> Self {
        let is_subfolder = target.starts_with(&layout.root) && target != layout.root;
        let room = if is_subfolder { WRITTEN_LIMIT } else { SAMPLE_LIMIT };
        let looks = LOOKS_FOR_AN_ENTRY * room.entries;
        Self { mirror, layout, writable, target, required: None, room, looks }
    }

    /// Copies the user's folder, and mirrors the way to it from `start`.
    pub fn project(mut self, start: &Path) -> Result<(), BuildError> {
        let (root, complete) = (self.target, self.layout.complete);
        if complete && self.size_within(root, PROJECT_LIMIT).is_err() {
            let cure = "list its large data under `input`, which is read in place instead";
            return Err(too_large(root, cure));
        }
        self.required = complete.then_some(root);
        self.folder(start, complete && start == root)
    }

    /// Copies the `written` path and its neighbours, and mirrors the way to it from `start`.
    pub fn written(mut self, start: &Path, written: &'a Path) -> Result<(), BuildError> {
        self.required = Some(written);
        if self.size_within(written, PROJECT_LIMIT).is_err() {
            return Err(too_large(
                written,
                "it is written to, so give it to --writable or remove it",
            ));
        }
        self.existing_entry(start)
    }

    pub fn whole_if_it_fits(mut self, entry: &'a Path) -> Result<(), BuildError> {
        self.target = entry;
        self.required = self.size_within(entry, PROJECT_LIMIT).is_ok().then_some(entry);
        self.existing_entry(entry)
    }

    fn existing_entry(&mut self, path: &Path) -> Result<(), BuildError> {
        self.entry(path, &path.symlink_metadata().doing("copy", path)?, false)
    }

    /// Fills the copy of a folder. Room for everything in it may be `reserved` already.
    fn folder(&mut self, folder: &Path, reserved: bool) -> Result<(), BuildError> {
        let copy = self.mirror.reflect(folder);
        fs::create_dir_all(&copy).doing("create", &copy)?;
        let way_to_root = self.layout.root.ancestors().find(|it| it.parent() == Some(folder));
        let is_passed_through = way_to_root.is_some() && self.mirror.originals.is_none();
        let most = match reserved {
            true => usize::MAX,
            false if is_passed_through => MOST_NEIGHBOURS,
            false => MOST_SHARED + 1,
        };
        // What flagtune cannot read, the user's build and workloads cannot read either.
        let listing = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
        let listing = listing.filter(|path| !self.is_omitted(path) && Some(&**path) != way_to_root);
        let mut entries: Vec<(PathBuf, Metadata)> = (listing.take(most))
            .chain(way_to_root.map(Into::into))
            .filter_map(|path| path.symlink_metadata().ok().map(|metadata| (path, metadata)))
            .collect();
        if entries.len() > MOST_SHARED && !reserved {
            return Err(BuildError::Refused(format!(
                "{} has more than {MOST_SHARED} entries, too many to keep a private copy of it: work \
                 in a smaller folder",
                folder.display()
            )));
        }
        // Small files first: they are the likeliest to be written to.
        entries.sort_by_key(|(_, metadata)| (metadata.is_dir(), metadata.len()));
        entries.iter().try_for_each(|(path, metadata)| self.entry(path, metadata, reserved))
    }

    fn entry(&mut self, path: &Path, kind: &Metadata, reserved: bool) -> Result<(), BuildError> {
        if self.mirror.private.iter().any(|folder| folder == path) {
            return Ok(());
        }
        let copy = self.mirror.reflect(path);
        let is_inside = path.starts_with(self.target);
        let leads_to_output = is_inside && self.outputs().any(|output| output.starts_with(path));
        if kind.is_symlink() {
            // An output is written afresh, never through a link into the user's files.
            if leads_to_output {
                return if path.is_dir() { self.folder(path, false) } else { Ok(()) };
            }
            self.mirror.links.push(path.into());
            return fs::read_link(path).and_then(|it| symlink(it, &copy)).doing("copy", path);
        }
        if self.stays_writable(path) {
            return self.mirror.share(path, true).doing("share", path);
        }
        let fits = (kind.is_dir() || kind.is_file())
            && (self.required == Some(path)
                || is_inside && !self.is_input(path) && (reserved || self.reserve(path)));
        if kind.is_dir() && (fits || leads_to_output || self.leads_on(path)) {
            self.folder(path, fits)
        } else if fits {
            copy_file(path, &copy, kind).doing("copy", path)
        } else if leads_to_output {
            Ok(())
        } else {
            self.mirror.share(path, false).doing("share", path)
        }
    }

    /// Whether a folder holds something that sharing all of it would get wrong.
    fn leads_on(&self, folder: &Path) -> bool {
        let hidden_or_writable = self.layout.skipped.iter().chain(&self.layout.writable);
        let inner = hidden_or_writable.filter(|_| folder.starts_with(self.target));
        self.target.starts_with(folder)
            || inner.chain(&self.mirror.private).any(|it| it.starts_with(folder))
    }

    /// Sets room aside for a file or a whole folder, unless it is too large.
    fn reserve(&mut self, path: &Path) -> bool {
        let limit = Size { entries: self.room.entries.min(self.looks), ..self.room };
        if limit.entries == 0 || path.ends_with(".git") {
            return false;
        }
        let size = self.size_within(path, limit);
        let (Ok(seen) | Err(seen)) = size;
        self.looks = self.looks.saturating_sub(seen.entries);
        if size.is_ok() {
            self.room.entries -= seen.entries;
            self.room.bytes -= seen.bytes;
        }
        size.is_ok()
    }

    /// The size of what would be copied of `path`, or else how much was seen before it was too much.
    fn size_within(&self, path: &Path, limit: Size) -> Result<Size, Size> {
        let is_copied = |entry: &walkdir::DirEntry| {
            let path = entry.path();
            entry.depth() == 0
                || !self.is_omitted(path) && !self.is_input(path) && !self.stays_writable(path)
        };
        let entries = walkdir::WalkDir::new(path).into_iter().filter_entry(is_copied);
        entries.flatten().try_fold(Size::default(), |size, entry| {
            let bytes = size.bytes + entry.metadata().map_or(0, |metadata| metadata.len());
            let size = Size { entries: size.entries + 1, bytes };
            if size.entries <= limit.entries && bytes <= limit.bytes { Ok(size) } else { Err(size) }
        })
    }

    /// Studies, and what Cargo has built in the user's folder.
    fn is_omitted(&self, path: &Path) -> bool {
        let is_cargos = path.ends_with("target")
            && path.starts_with(&self.layout.root)
            && path.with_file_name("Cargo.toml").is_file();
        self.layout.skipped.iter().any(|it| it == path)
            || path.ends_with(".flagtune") && !self.target.starts_with(path)
            || is_cargos && !self.is_input(path) && !self.stays_writable(path)
    }

    fn is_input(&self, path: &Path) -> bool {
        let mut inputs = self.layout.inputs.iter().map(|input| self.layout.root.join(input));
        inputs.any(|input| path.starts_with(&input) && !self.is_required_within(&input))
    }

    /// What is written inside an input is copied with all that it holds.
    fn is_required_within(&self, input: &Path) -> bool {
        self.required.is_some_and(|required| required.starts_with(input) && required.is_dir())
    }

    /// A temporary folder or a cache inside the user's folder is copied like the rest of it.
    fn stays_writable(&self, path: &Path) -> bool {
        let is_outside = !path.starts_with(&self.layout.root);
        self.writable.granted().any(|granted| granted == path)
            && !self.target.starts_with(path)
            && (is_outside || self.writable.reason(path) == Some(Reason::Named))
    }

    fn outputs(&self) -> impl Iterator<Item = PathBuf> {
        self.layout.outputs.iter().map(|output| self.layout.root.join(output))
    }
}

fn too_large(path: &Path, cure: &str) -> BuildError {
    BuildError::Refused(format!(
        "{} is too large to copy (the limit is {} files and {} GiB): {cure}",
        path.display(),
        PROJECT_LIMIT.entries,
        PROJECT_LIMIT.bytes >> 30
    ))
}

/// Changes what is below `to` where it differs from what is below `from`. A folder or an empty file
/// that both have is not replaced, since something may be mounted on it.
pub(super) fn make_alike(from: &Path, to: &Path) -> io::Result<()> {
    let stamp = |path: &Path| {
        let file = path.symlink_metadata().ok()?;
        let version =
            file.is_file().then(|| (file.len(), file.modified().ok(), file.permissions()));
        Some((file.file_type(), version, fs::read_link(path).ok()))
    };
    let is_empty = |file: &Metadata| file.is_file() && file.len() == 0;
    let names =
        |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.file_name());
    for name in names(from).chain(names(to)).collect::<BTreeSet<_>>() {
        let (from, to) = (from.join(&name), to.join(&name));
        let metadata = from.symlink_metadata().ok();
        if let Some(file) = metadata.as_ref().filter(|it| is_empty(it))
            && to.symlink_metadata().is_ok_and(|it| is_empty(&it))
        {
            File::open(&to)?.set_modified(file.modified()?)?;
        } else if stamp(&from) != stamp(&to) {
            super::remove(&to)?;
            match &metadata {
                Some(file) if file.is_file() => copy_file(&from, &to, file)?,
                Some(link) if link.is_symlink() => symlink(fs::read_link(&from)?, &to)?,
                Some(folder) if folder.is_dir() => fs::create_dir(&to)?,
                _ => {}
            }
        }
        if metadata.is_some_and(|it| it.is_dir()) {
            make_alike(&from, &to)?;
        }
    }
    Ok(())
}

/// Keeps the time of change, which build tools go by.
pub fn copy_file(from: &Path, to: &Path, metadata: &Metadata) -> io::Result<()> {
    let Ok(mut source) = File::open(from) else { return Ok(()) };
    let mut copy = File::create(to)?;
    // Between files this is `copy_file_range`, which shares blocks where the file system can.
    io::copy(&mut source, &mut copy)?;
    copy.set_permissions(metadata.permissions())?;
    copy.set_modified(metadata.modified()?)
}
