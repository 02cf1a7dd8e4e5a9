//! Copies the user's folder, leaving out what is to be shared.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Layout;
use crate::build::{BuildError, Doing};

/// A project larger than this is refused.
const PROJECT_LIMIT: Size = Size { entries: 500_000, bytes: 8 << 30 };

/// What is copied of a folder that is no project, and may be someone's home.
const SAMPLE_LIMIT: Size = Size { entries: 2_000, bytes: 128 << 20 };

/// How many entries of such a folder are looked at to decide what fits.
const SAMPLE_LOOKS: u64 = 20_000;

/// Sharing costs a link for each entry, so a folder with more directly inside it is refused.
const MAX_SHARED: usize = 50_000;

/// The entries that need more work, relative to the root.
#[derive(Default)]
pub(super) struct Copied {
    /// Left out, to be shared with the original.
    pub shared: Vec<PathBuf>,
    /// Symbolic links, copied as they were.
    pub links: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    entries: u64,
    bytes: u64,
}

pub(super) fn copy(layout: &Layout, destination: &Path) -> Result<Copied, BuildError> {
    let (room, looks) =
        if layout.complete { (PROJECT_LIMIT, u64::MAX) } else { (SAMPLE_LIMIT, SAMPLE_LOOKS) };
    let mut copier = Copier { layout, destination, room, looks, copied: Copied::default() };
    if layout.complete && !copier.reserve(&layout.root) {
        return Err(BuildError::Refused(format!(
            "{} is too large to copy (the limit is {} files and {} GiB): list its data folders \
             under `inputs`, which are shared instead",
            layout.root.display(),
            PROJECT_LIMIT.entries,
            PROJECT_LIMIT.bytes >> 30
        )));
    }
    copier.folder(Path::new(""), layout.complete)?;
    Ok(copier.copied)
}

struct Copier<'a> {
    layout: &'a Layout,
    destination: &'a Path,
    room: Size,
    looks: u64,
    copied: Copied,
}

impl Copier<'_> {
    /// Fills the copy of a folder. Room for everything in it may be `reserved` already.
    fn folder(&mut self, folder: &Path, reserved: bool) -> Result<(), BuildError> {
        // What flagtune cannot read, the user's build and workloads cannot read either.
        let listing = fs::read_dir(self.layout.root.join(folder)).into_iter().flatten().flatten();
        let mut entries: Vec<_> = listing
            .filter(|entry| !self.is_omitted(&entry.path()))
            .filter_map(|entry| Some((folder.join(entry.file_name()), entry.metadata().ok()?)))
            .take(if reserved { usize::MAX } else { MAX_SHARED + 1 })
            .collect();
        if entries.len() > MAX_SHARED && !reserved {
            return Err(BuildError::Refused(format!(
                "{} has more than {MAX_SHARED} entries: run flagtune from a smaller folder",
                self.layout.root.join(folder).display()
            )));
        }
        // Small files first: they are the likeliest to be written to.
        entries.sort_by_key(|(_, metadata)| (metadata.is_dir(), metadata.len()));
        entries.into_iter().try_for_each(|(path, metadata)| self.entry(path, &metadata, reserved))
    }

    fn entry(&mut self, path: PathBuf, kind: &Metadata, reserved: bool) -> Result<(), BuildError> {
        let (from, to) = (self.layout.root.join(&path), self.destination.join(&path));
        let leads_to_output = self.layout.outputs.iter().any(|out| plain(out).starts_with(&path));
        let leads_to_study = self.layout.study.starts_with(&from);
        if kind.is_symlink() {
            // An output is written afresh, never through a link into the user's files.
            if leads_to_output && from.is_dir() {
                fs::create_dir(&to).doing("create", &to)?;
                return self.folder(&path, false);
            }
            if !leads_to_output {
                fs::read_link(&from)
                    .and_then(|target| symlink(target, &to))
                    .doing("copy", &from)?;
                self.copied.links.push(path);
            }
            return Ok(());
        }
        let fits = !self.is_input(&from)
            && (kind.is_dir() || kind.is_file())
            && (reserved || (!path.ends_with(".git") && self.reserve(&from)));
        if kind.is_dir() && (fits || leads_to_output || leads_to_study) {
            fs::create_dir(&to).doing("create", &to)?;
            self.folder(&path, fits)
        } else if fits {
            copy_file(&from, &to, kind).doing("copy", &from)
        } else {
            self.copied.shared.extend((!leads_to_output).then_some(path));
            Ok(())
        }
    }

    /// Sets room aside for a file or a whole folder, unless it is too large.
    fn reserve(&mut self, path: &Path) -> bool {
        let mut size = Size::default();
        let allowed = self.room.entries.min(self.looks);
        let entries = walkdir::WalkDir::new(path)
            .into_iter()
            .filter_entry(|entry| !self.is_omitted(entry.path()) && !self.is_input(entry.path()));
        let fits = allowed > 0
            && entries.flatten().all(|entry| {
                size.entries += 1;
                size.bytes += entry.metadata().map_or(0, |metadata| metadata.len());
                size.entries <= allowed && size.bytes <= self.room.bytes
            });
        self.looks = self.looks.saturating_sub(size.entries);
        if fits {
            self.room.entries -= size.entries;
            self.room.bytes -= size.bytes;
        }
        fits
    }

    /// Studies, and what Cargo has built.
    fn is_omitted(&self, path: &Path) -> bool {
        let is_cargos = path.ends_with("target") && path.with_file_name("Cargo.toml").is_file();
        path == self.layout.study
            || self.layout.skipped.iter().any(|it| it == path && !self.layout.study.starts_with(it))
            || (path.ends_with(".flagtune") && !self.layout.study.starts_with(path))
            || (is_cargos && !self.is_input(path))
    }

    fn is_input(&self, path: &Path) -> bool {
        self.layout.inputs.iter().any(|input| path.starts_with(self.layout.root.join(input)))
    }
}

/// A relative path without its leading `./`.
fn plain(path: &Path) -> &Path {
    path.strip_prefix(".").unwrap_or(path)
}

/// Keeps the time of change, which build tools go by.
fn copy_file(from: &Path, to: &Path, metadata: &Metadata) -> io::Result<()> {
    let Ok(mut source) = File::open(from) else { return Ok(()) };
    let mut copy = File::create(to)?;
    // Between files this is `copy_file_range`, which shares blocks where the file system can.
    io::copy(&mut source, &mut copy)?;
    copy.set_permissions(metadata.permissions())?;
    copy.set_modified(metadata.modified()?)
}
