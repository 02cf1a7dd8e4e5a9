//! The private copy of the user's folder, in which every build and run happens.
//!
//! Where user namespaces are allowed, child processes see the copy mounted over the original, so
//! even an absolute path cannot reach the user's files. Elsewhere they see it at its own path, in a
//! mirror of the original's ancestors.
//!
//! A file therefore has up to three names: where processes *see* it, where this process *locates*
//! it, and the user's *original*.

mod configured;
mod copy;
mod mirror;

use std::ffi::OsString;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use flagtune_measure::{Bind, Process, View, Watch};
use tempfile::TempDir;

use crate::build::{BuildError, Doing};

pub(crate) use configured::Generator;
use configured::configured_folders;

/// Each mount slows the next, so shared entries past this many become links.
const MAX_BINDS: usize = 200;

/// The kernel's own limit on links followed in one path.
const MAX_LINKS: usize = 40;

/// What to copy, and where to.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The user's folder, canonical.
    pub root: PathBuf,
    /// The study's folder, canonical. It is never copied, and processes see it at this path.
    pub study: PathBuf,
    /// A folder inside the study, wiped when the workspace is created and when it is dropped.
    pub scratch: PathBuf,
    /// Large inputs, relative to the root, which are shared instead of copied.
    pub inputs: Vec<PathBuf>,
    /// Files that workloads write, relative to the root. Their folders are always private.
    pub outputs: Vec<PathBuf>,
    /// More folders that are never copied, canonical.
    pub skipped: Vec<PathBuf>,
    /// Whether everything must be copied, as for a project. If not, what is large is shared.
    pub complete: bool,
    /// Whether to try mounting the copy over the root.
    pub mount: bool,
}

/// A private copy of the user's folder, removed on drop.
pub struct Workspace {
    layout: Layout,
    home: Home,
    copy: PathBuf,
    view: Option<View>,
}

/// The folder that holds one workspace.
struct Home(PathBuf);

impl Drop for Home {
    fn drop(&mut self) {
        // What is left is wiped by the next run.
        let _ = wipe(&self.0);
    }
}

impl Workspace {
    /// Copies the user's folder.
    pub fn create(layout: Layout) -> Result<Self, BuildError> {
        if layout.root.starts_with(&layout.study) {
            return Err(BuildError::Refused(format!(
                "the study folder {} holds the program's own: give --study a folder of its own",
                layout.study.display()
            )));
        }
        let home = Home(layout.scratch.clone());
        wipe(&home.0).doing("clear", &home.0)?;
        Self::numbered(layout, home, 0)
    }

    /// Another fresh copy of the user's folder, for a build that must not disturb this one.
    ///
    /// Every copy's path has the same length. `number` is not 0, nor that of a living twin.
    pub(crate) fn twin(&self, number: u32) -> Result<Self, BuildError> {
        Self::numbered(self.layout.clone(), Home(slot(&self.layout, number)), number)
    }

    fn numbered(layout: Layout, home: Home, number: u32) -> Result<Self, BuildError> {
        let slot = slot(&layout, number);
        let mirror = slot.join("copy");
        let copy = mirror.join(layout.root.strip_prefix("/").unwrap_or(&layout.root));
        fs::create_dir_all(&copy).doing("create", &copy)?;
        let cover = Bind { source: copy.clone(), target: layout.root.clone(), read_only: false };
        let mounted = layout.mount && View::new(std::slice::from_ref(&cover)).is_ok();

        let copied = copy::copy(&layout, &copy)?;
        let view = if mounted {
            let mut binds = share_by_mounting(&layout, &slot, &copy, &copied.shared)
                .doing("share inputs with", &copy)?;
            binds.push(cover);
            Some(View::new(&binds).doing("mount a private copy over", &layout.root)?)
        } else {
            mirror::surround(&layout.root, &mirror, &copied).doing("link", &mirror)?;
            None
        };
        let workspace = Self { layout, home, copy, view };
        configured::relocate(&workspace)?;
        Ok(workspace)
    }

    /// Where this process finds the copy's files.
    pub fn copy(&self) -> &Path {
        &self.copy
    }

    /// Whether processes see the copy at the original's path.
    pub fn is_mounted(&self) -> bool {
        self.view.is_some()
    }

    /// A shell command that runs in the copy.
    pub fn shell(&self, command: &str) -> Process {
        self.enter(Process::shell(command))
    }

    /// Makes a process run in the copy.
    pub(crate) fn enter(&self, process: Process) -> Process {
        // Shells and make trust an inherited PWD that names the same folder by another path.
        let process = process.cwd(self.seen_root()).env("PWD", self.seen_root());
        Process { view: self.view.clone(), ..process }
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Where processes see the copy.
    pub(crate) fn seen_root(&self) -> &Path {
        if self.is_mounted() { &self.layout.root } else { &self.copy }
    }

    /// A folder beside the copy that has the same path for every process.
    pub(crate) fn folder(&self, name: &str) -> Result<PathBuf, BuildError> {
        let folder = self.home.0.join(name);
        fs::create_dir_all(&folder).doing("create", &folder)?;
        Ok(folder)
    }

    /// A new [folder](Self::folder) that is removed on drop.
    pub(crate) fn temporary_folder(&self) -> Result<TempDir, BuildError> {
        let parent = self.folder("tmp")?;
        tempfile::tempdir_in(&parent).doing("write in", &parent)
    }

    /// Gives a file below the root other text, in the copy only.
    pub(crate) fn replace(&self, path: &Path, text: &[u8]) -> Result<(), BuildError> {
        let seen = self.resolve(&self.seen_root().join(path));
        if self.relative(&seen).is_none() {
            return Err(BuildError::Refused(format!(
                "{} is shared with your folder and not copied, so it cannot be patched",
                path.display()
            )));
        }
        // It may be read-only.
        let file = self.locate(&seen);
        fs::remove_file(&file).and_then(|()| fs::write(&file, text)).doing("replace", &file)
    }

    /// Refuses a build command that names the original, unless the copy covers that.
    pub(crate) fn refuse_escape(&self, command: &str) -> Result<(), BuildError> {
        let root = self.layout.root.to_string_lossy();
        let continues_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let mut mentions = command.split(&*root).skip(1);
        if self.is_mounted() || mentions.all(|after| after.starts_with(continues_name)) {
            return Ok(());
        }
        Err(BuildError::Refused(format!(
            "the build command names {root}, and would change your files there, since the private \
             copy is not mounted over them: use relative paths, or $PWD"
        )))
    }

    /// The path below the root of what processes see at `seen`, if that is in the copy.
    pub(crate) fn relative<'a>(&self, seen: &'a Path) -> Option<&'a Path> {
        let in_study = self.is_mounted() && seen.starts_with(&self.layout.study);
        seen.strip_prefix(self.seen_root()).ok().filter(|_| !in_study)
    }

    /// Where this process finds what others see at the [resolved](Self::resolve) path `seen`.
    pub(crate) fn locate(&self, seen: &Path) -> PathBuf {
        self.relative(seen).map_or_else(|| seen.into(), |relative| self.copy.join(relative))
    }

    /// Where this process can read what others see at `seen`, a path without links or `..`.
    pub fn readable(&self, seen: &Path) -> PathBuf {
        let located = self.locate(seen);
        // In this process, what is mounted for others is empty or missing.
        let is_hollow = located.metadata().map_or(true, |file| file.len() == 0);
        is_hollow.then(|| self.original(seen)).flatten().unwrap_or(located)
    }

    /// The user's file that processes see at the [resolved](Self::resolve) path `seen`, if any.
    pub(crate) fn original(&self, seen: &Path) -> Option<PathBuf> {
        let through_alias = seen.strip_prefix(alias(&slot(&self.layout, 0))).ok();
        let path = match through_alias.or_else(|| self.relative(seen)) {
            Some(relative) => self.layout.root.join(relative),
            None => seen.into(),
        };
        (!path.starts_with(&self.layout.study) && path.is_file()).then_some(path)
    }

    /// An absolute path without its links and `..`, as processes would follow it.
    ///
    /// Unlike [`fs::canonicalize`], this looks into the copy and accepts files that are gone.
    pub(crate) fn resolve(&self, seen: &Path) -> PathBuf {
        let parts = |path: &Path| -> Vec<OsString> {
            let kept = path.components().rev().filter(|part| *part != Component::CurDir);
            kept.map(|part| part.as_os_str().into()).collect()
        };
        let (mut resolved, mut pending, mut links) = (PathBuf::new(), parts(seen), 0);
        while let Some(part) = pending.pop() {
            if part == ".." {
                resolved.pop();
                continue;
            }
            resolved.push(part);
            if links < MAX_LINKS
                && let Ok(target) = fs::read_link(self.locate(&resolved))
            {
                links += 1;
                resolved.pop();
                pending.extend(parts(&target));
            }
        }
        resolved
    }

    /// Does something, and lists the copy's files that were only read meanwhile, as processes see
    /// them. The list is empty where the user has no watches left.
    pub(crate) fn watching<T>(&self, action: impl FnOnce() -> T) -> (T, Vec<PathBuf>) {
        let watch = Watch::start(&self.copy);
        let outcome = action();
        let opened = watch.and_then(Watch::finish).unwrap_or_default();
        (outcome, opened.iter().map(|file| self.seen_root().join(file)).collect())
    }

    /// The build folders in the copy that a generator has set up.
    pub(crate) fn folders_of(&self, generator: Generator) -> impl Iterator<Item = PathBuf> {
        let folders = configured_folders(&self.copy).into_iter();
        folders.filter(move |(its, _)| *its == generator).map(|(_, folder)| self.copy.join(folder))
    }

    /// Every regular file in the copy, where this process finds it.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        files_below(&self.copy)
    }
}

fn slot(layout: &Layout, number: u32) -> PathBuf {
    layout.scratch.join(format!("{number:08x}"))
}

/// Where processes see the original, read-only, when not every shared entry has its own mount.
fn alias(slot: &Path) -> PathBuf {
    slot.join("original")
}

/// The mounts to make inside the copy before it covers the original and hides their sources.
fn share_by_mounting(
    layout: &Layout,
    slot: &Path,
    copy: &Path,
    shared: &[PathBuf],
) -> io::Result<Vec<Bind>> {
    let mut binds = Vec::new();
    let mut bind = |source: PathBuf, target: PathBuf, read_only| {
        if source.is_dir() { fs::create_dir_all(&target) } else { fs::write(&target, "") }?;
        binds.push(Bind { source, target, read_only });
        io::Result::Ok(())
    };
    let (bound, linked) = shared.split_at(shared.len().min(MAX_BINDS));
    if !linked.is_empty() {
        bind(layout.root.clone(), alias(slot), true)?;
    }
    for entry in linked {
        symlink(alias(slot).join(entry), copy.join(entry))?;
    }
    if let Ok(study) = layout.study.strip_prefix(&layout.root) {
        bind(layout.study.clone(), copy.join(study), false)?;
    }
    for entry in bound.iter().filter(|entry| layout.root.join(entry).exists()) {
        bind(layout.root.join(entry), copy.join(entry), true)?;
    }
    Ok(binds)
}

/// The regular files that can be reached below a folder without following links or entering `.git`.
pub(crate) fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    walkdir::WalkDir::new(folder)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
}

/// Removes a folder, if it exists, even where a build has made parts of it read-only.
pub(crate) fn wipe(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
            for entry in entries.filter(|entry| entry.file_type().is_dir()) {
                fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o700))?;
            }
            fs::remove_dir_all(folder)
        }
        result => result,
    }
}
