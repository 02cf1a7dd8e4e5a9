//! The files that a workload writes.
//!
//! They are results, to be compared like its output, and they are state, to be undone so that the
//! next run does the same work and cannot pass on the last one's files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flagtune_check::Stream;
use flagtune_measure::Limits;
use walkdir::WalkDir;

/// A workload that writes more files than this has only its declared ones followed.
const MOST_FILES: usize = 1000;

/// When a file was last written, and which file it is.
type Stamp = (i64, i64, u64);

/// Every file and folder below the private copy; a folder has no stamp.
pub(super) struct Snapshot(BTreeMap<PathBuf, Option<Stamp>>);

impl Snapshot {
    pub fn of(copy: &Path) -> Self {
        let entries = WalkDir::new(copy).min_depth(1).into_iter().flatten().filter_map(|entry| {
            let (kind, path) = (entry.file_type(), entry.path());
            let relative = path.strip_prefix(copy).ok()?.into();
            (kind.is_dir() || kind.is_file())
                .then(|| (relative, stamp(path).filter(|_| kind.is_file())))
        });
        Self(entries.collect())
    }
}

#[derive(Clone, Default)]
pub(super) struct Traces {
    files: Vec<Trace>,
    /// The folders that it makes, outermost first.
    folders: Vec<PathBuf>,
    /// The files that are undone but not compared, because the baseline's own vary.
    pub uncompared: Vec<String>,
}

#[derive(Clone)]
struct Trace {
    path: PathBuf,
    /// The user has a file of this name, which each run starts from.
    is_restored: bool,
    is_declared: bool,
    is_compared: bool,
}

impl Traces {
    /// What a run changed in `copy` since `before`. `root` is the user's folder.
    pub fn since(before: &Snapshot, copy: &Path, root: &Path, declared: &[PathBuf]) -> Self {
        let changed =
            Snapshot::of(copy).0.into_iter().filter(|(path, now)| before.0.get(path) != Some(now));
        let (files, folders): (Vec<_>, Vec<_>) = changed.partition(|(_, stamp)| stamp.is_some());
        let is_few = files.len() <= MOST_FILES;
        let files = files.into_iter().filter_map(|(path, _)| {
            let is_declared = declared.contains(&path);
            let existed = before.0.contains_key(&path) && !is_declared;
            // What the build made, and the run changes, cannot be had again.
            let can_be_undone = !existed || root.join(&path).is_file();
            (is_declared || is_few && can_be_undone && !is_by_product(&copy.join(&path), &path))
                .then_some(Trace { path, is_restored: existed, is_declared, is_compared: true })
        });
        Self {
            files: files.collect(),
            folders: folders.into_iter().map(|(path, _)| path).collect(),
            uncompared: Vec::new(),
        }
    }

    pub fn writes(&self, path: &Path) -> bool {
        self.files.iter().any(|trace| trace.path == path)
    }

    /// Stops comparing each file that the user did not declare and that `is_unfit` picks by name.
    pub fn leave_out(&mut self, is_unfit: impl Fn(&str) -> bool) {
        for trace in self.files.iter_mut().filter(|trace| !trace.is_declared) {
            let name = trace.path.display().to_string();
            if is_unfit(&name) {
                trace.is_compared = false;
                self.uncompared.push(name);
            }
        }
    }

    /// Undoes the last run, and gives the stamps that tell a restored file from a rewritten one.
    pub fn undo(&self, copy: &Path, root: &Path) -> io::Result<Vec<Option<Stamp>>> {
        let stamps = self.files.iter().map(|Trace { path, is_restored, .. }| {
            let file = copy.join(path);
            remove(&file)?;
            if *is_restored {
                fs::copy(root.join(path), &file)?;
                // A rewrite within the same tick of the clock must still show.
                File::open(&file)?.set_modified(fs::metadata(root.join(path))?.modified()?)?;
            }
            Ok(stamp(&file))
        });
        let stamps = stamps.collect();
        // One that holds a by-product stays.
        self.folders.iter().rev().for_each(|folder| drop(fs::remove_dir(copy.join(folder))));
        stamps
    }

    /// The compared files. One that was not written since it was `undone` counts as empty.
    pub fn read(&self, copy: &Path, undone: &[Option<Stamp>]) -> io::Result<Vec<Stream>> {
        let compared = self.files.iter().enumerate().filter(|(_, trace)| trace.is_compared);
        let streams = compared.map(|(index, trace)| {
            let file = copy.join(&trace.path);
            let is_written = stamp(&file).is_some_and(|now| undone.get(index) != Some(&Some(now)));
            let bytes = if is_written { contents(&file)? } else { Vec::new() };
            Ok(Stream { name: trace.path.display().to_string(), bytes })
        });
        streams.collect()
    }
}

/// Removes a file, if it is there.
pub(super) fn remove(file: &Path) -> io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

fn stamp(file: &Path) -> Option<Stamp> {
    fs::symlink_metadata(file)
        .ok()
        .filter(|it| it.is_file())
        .map(|it| (it.mtime(), it.mtime_nsec(), it.ino()))
}

/// Code, profiles and tools' caches differ between candidates without being results.
fn is_by_product(file: &Path, relative: &Path) -> bool {
    let mut magic = [0; 4];
    let is_code = File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && matches!(&magic, b"\x7fELF" | b"!<ar");
    let is_profile = relative.ends_with("gmon.out")
        || relative
            .extension()
            .is_some_and(|it| ["gcda", "profraw", "pyc"].iter().any(|kind| it == *kind));
    let is_hidden = relative.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
    is_code || is_profile || is_hidden || relative.starts_with("target")
}

/// A file too large to hold is compared by its hash.
fn contents(file: &Path) -> io::Result<Vec<u8>> {
    if fs::metadata(file)?.len() <= Limits::default().output as u64 {
        return fs::read(file);
    }
    Ok(blake3::Hasher::new().update_reader(File::open(file)?)?.finalize().to_string().into())
}
