//! The private copy of the user's folder, in which every build and run happens.
//!
//! Where user namespaces are allowed, child processes see the copy mounted over the original.
//! Elsewhere they see it at its own path, in a mirror of the original's ancestors. A file therefore
//! has up to three names: where processes *see* it, where this process *locates* it, and the user's
//! *original*.
//!
//! Two things keep a process from the user's files outside the copy. While the baseline is learnt,
//! it is *inspected*: stopped just before such a write, so that the place can be copied too and the
//! command run again. Later a fence refuses such writes, which costs a timed run nothing. Where the
//! kernel has no fence, every process is inspected.

mod configured;
mod copy;
mod home;
mod inspect;
mod mirror;
mod sandbox;
mod writable;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io, iter, mem};

use flagtune_measure::{Inspector, Process, Watch};
use tempfile::TempDir;

use crate::build::{BuildError, Doing};

pub(crate) use configured::Generator;
use configured::configured_folders;
pub use copy::copy_file;
use home::Home;
use inspect::WriteInspector;
pub use inspect::{FileObserver, Place};
use mirror::Mirror;
pub use mirror::below;
use sandbox::{Destination, Sandbox};
use writable::Writable;
pub use writable::is_tool_state;

/// Each costs a build or a run, so a command that writes to more places than this is refused.
const MOST_REDIRECTED: usize = 50;

/// What to copy, and where to.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The user's folder, canonical.
    pub root: PathBuf,
    /// The study's folder, canonical.
    pub study: PathBuf,
    /// A folder inside the study, wiped when the workspace is created and when it is dropped.
    pub scratch: PathBuf,
    /// Large inputs, relative to the root, which are shared instead of copied.
    pub inputs: Vec<PathBuf>,
    /// Files that workloads write, relative to the root. Their folders are always private.
    pub outputs: Vec<PathBuf>,
    /// Files and folders that are never copied, canonical. Nor is any `.flagtune`.
    pub skipped: Vec<PathBuf>,
    /// Files and folders that processes may really write to, canonical.
    pub writable: Vec<PathBuf>,
    /// Diffs that the copy is without, even where the user has applied them, by file.
    pub reversed_patches: BTreeMap<String, String>,
    /// Whether everything must be copied, as for a project. If not, what is large is shared.
    pub complete: bool,
    /// Whether to try mounting the copy over the root.
    pub mount: bool,
    /// Whether some processes are started by a daemon, so that nothing can stop their writes. What
    /// the user's links lead to is then copied beforehand.
    pub has_remote_processes: bool,
}

/// A private copy of the user's folder, removed on drop.
pub struct Workspace {
    /// Holds this copy, and its other folders.
    slot: PathBuf,
    mirror: PathBuf,
    copy: PathBuf,
    sandbox: Mutex<Arc<Sandbox>>,
    family: Arc<Family>,
}

/// What a workspace has in common with its twins.
struct Family {
    /// With the study's paths as processes see them.
    layout: Layout,
    home: Home,
    /// The real paths whose writes go to a copy, in the order in which they were found.
    redirected: Mutex<Vec<PathBuf>>,
    /// Those whose writes were stopped since.
    stopped: Arc<Mutex<Vec<PathBuf>>>,
    /// The programs whose files could not be followed.
    unfollowed: Arc<Mutex<BTreeSet<PathBuf>>>,
    is_inspecting: AtomicBool,
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // What is left goes with the scratch folder.
        let _ = wipe(&self.slot);
    }
}

impl Workspace {
    /// Copies the user's folder.
    pub fn create(mut layout: Layout) -> Result<Self, BuildError> {
        if layout.root.starts_with(&layout.study) {
            return Err(BuildError::Refused(format!(
                "the study folder {} holds the program's own: give --study a folder of its own",
                layout.study.display()
            )));
        }
        writable::make_cargo_home(&layout.root);
        let home = Home::create(&layout).doing("create", &layout.scratch)?;
        layout.skipped.push(mem::replace(&mut layout.scratch, home.scratch.clone()));
        layout.study = home.study.clone();
        let family = Family {
            layout,
            home,
            redirected: Mutex::default(),
            stopped: Arc::default(),
            unfollowed: Arc::default(),
            is_inspecting: AtomicBool::new(false),
        };
        Self::numbered(Arc::new(family), 0)
    }

    /// Another fresh copy of the user's folder, for a build that must not disturb this one.
    ///
    /// Every copy's path has the same length. `number` is not 0, nor that of a living twin.
    pub(crate) fn twin(&self, number: u32) -> Result<Self, BuildError> {
        Self::numbered(self.family.clone(), number)
    }

    /// A [twin](Self::twin) that has this copy's files as they are now, with all that was built.
    pub(crate) fn duplicate(&self, number: u32) -> Result<Self, BuildError> {
        let twin = self.twin(number)?;
        copy::make_alike(&self.mirror, &twin.mirror).doing("copy", &self.copy)?;
        Ok(twin)
    }

    /// A fresh copy in place of this one, in which the same writes are redirected.
    pub fn afresh(self) -> Result<Self, BuildError> {
        let family = self.family.clone();
        drop(self);
        Self::numbered(family, 0)
    }

    fn numbered(family: Arc<Family>, number: u32) -> Result<Self, BuildError> {
        let Family { layout, home, redirected, .. } = &*family;
        let slot = slot(layout, number);
        let originals = home.is_mounted().then(|| layout.scratch.join("originals"));
        originals
            .iter()
            .try_for_each(|folder| fs::create_dir_all(folder).doing("create", folder))?;
        wipe(&slot).doing("clear", &slot)?;

        let mut writable = Writable::new(&layout.root, &layout.writable);
        let mut mirror = Mirror::create(slot.join("copy"), originals, layout, &writable)?;
        let mut foreseen = Vec::new();
        for (link, target) in mirror.link_targets_outside() {
            writable.withhold(&target);
            let is_input = layout.inputs.iter().any(|it| link.starts_with(layout.root.join(it)));
            if layout.has_remote_processes && !is_input && writable.reason(&target).is_none() {
                foreseen.extend((!target.starts_with("/usr")).then_some(target));
            }
        }
        for path in foreseen.iter().chain(&*lock(redirected)) {
            mirror.make_private(path, layout, &writable)?;
        }
        let workspace = Self {
            slot,
            mirror: mirror.folder.clone(),
            copy: mirror.reflect(&layout.root),
            sandbox: Mutex::new(family.sandbox(mirror, writable)?),
            family,
        };
        configured::relocate(&workspace)?;
        workspace.reverse_applied_patches()?;
        Ok(workspace)
    }

    /// What stands here for a path among the first copy's own folders. Any other path stays as it is.
    pub(crate) fn counterpart(&self, path: &Path) -> PathBuf {
        let inner = path.strip_prefix(slot(self.layout(), 0));
        inner.map_or_else(|_| path.into(), |inner| self.slot.join(inner))
    }

    /// How many bytes its private files hold.
    pub fn size(&self) -> u64 {
        let entries = walkdir::WalkDir::new(&self.mirror).into_iter().flatten();
        entries.filter_map(|entry| Some(entry.metadata().ok()?.len())).sum()
    }

    /// Where this process finds the copy's files.
    pub fn copy(&self) -> &Path {
        &self.copy
    }

    /// The folder that has the copy, and all other private files, below their originals' paths.
    pub fn mirror(&self) -> &Path {
        &self.mirror
    }

    /// The real folders that have a private copy, the user's first, each with its copy.
    pub fn private_folders(&self) -> Vec<(PathBuf, PathBuf)> {
        let mirror = &self.sandbox().mirror;
        mirror.private.iter().map(|folder| (folder.clone(), mirror.reflect(folder))).collect()
    }

    /// The study's folder, by a path that processes can use too.
    pub fn study(&self) -> &Path {
        &self.layout().study
    }

    /// Whether processes see the copy at the original's path.
    pub fn is_mounted(&self) -> bool {
        self.family.home.is_mounted()
    }

    /// A shell command that runs in the copy.
    pub fn shell(&self, command: &str) -> Process {
        self.enter(Process::shell(command))
    }

    /// Makes a process run in the copy.
    pub(crate) fn enter(&self, process: Process) -> Process {
        // Shells and make trust an inherited PWD that names the same folder by another path.
        let mut process = process.cwd(self.seen_root()).env("PWD", self.seen_root());
        let sandbox = self.sandbox();
        // The end of an inspected run kills the process that srun keeps to cancel a remote step.
        let is_always_inspected = sandbox.is_open && !self.layout().has_remote_processes;
        if is_always_inspected || self.family.is_inspecting.load(Ordering::Relaxed) {
            process.probes.inspector = self.inspector(None);
        }
        Process { view: sandbox.view.clone(), fence: sandbox.fence.clone(), ..process }
    }

    /// What inspects a process's writes, and tells `observer` of the files that it uses. There is
    /// none if the user has made everything writable.
    pub fn inspector(&self, observer: Option<Arc<dyn FileObserver>>) -> Option<Arc<dyn Inspector>> {
        let (sandbox, stopped) = (self.sandbox(), self.family.stopped.clone());
        let unfollowed = self.family.unfollowed.clone();
        let is_wanted = !sandbox.writable.is_everything();
        is_wanted.then(|| Arc::new(WriteInspector { sandbox, stopped, unfollowed, observer }) as _)
    }

    /// Does something during which every new process is inspected, here and in the twins.
    pub fn inspecting<T>(&self, action: impl FnOnce() -> T) -> T {
        self.family.is_inspecting.store(true, Ordering::Relaxed);
        let outcome = action();
        self.family.is_inspecting.store(false, Ordering::Relaxed);
        outcome
    }

    /// The user's files that inspected processes were about to change, since this was last asked.
    pub fn take_stopped_writes(&self) -> Vec<PathBuf> {
        mem::take(&mut lock(&self.family.stopped))
    }

    /// The latest of those, which is left for [`take_stopped_writes`](Self::take_stopped_writes).
    pub fn last_stopped_write(&self) -> Option<PathBuf> {
        lock(&self.family.stopped).last().cloned()
    }

    /// The names of the programs that inspected processes have started and that could not be
    /// followed, which happens only without ptrace.
    pub fn unfollowed_programs(&self) -> BTreeSet<String> {
        let name = |program: &PathBuf| Some(program.file_name()?.display().to_string());
        lock(&self.family.unfollowed).iter().filter_map(name).collect()
    }

    /// Refuses `command` if it was stopped because nothing could keep such a program from the
    /// user's files.
    pub fn refuse_unfollowed(&self, command: &str) -> Result<(), BuildError> {
        let program = self.unfollowed_programs().pop_first().filter(|_| self.sandbox().is_open);
        program.map_or(Ok(()), |program| {
            Err(BuildError::Refused(format!(
                "{command} starts {program}, which is statically linked or 32-bit. This machine \
                 forbids ptrace, and its kernel cannot protect your files from such a program \
                 here: link it dynamically, or give --writable / to run it unprotected"
            )))
        })
    }

    /// Makes later writes to `paths` go to a copy. `writer` names what was stopped before it wrote there.
    pub fn redirect(&self, paths: &[PathBuf], writer: &str) -> Result<(), BuildError> {
        let (sandbox, mut redirected) = (self.sandbox(), lock(&self.family.redirected));
        let mut mirror = sandbox.mirror.clone();
        let before = redirected.len();
        for path in paths.iter().take(MOST_REDIRECTED.saturating_sub(before)) {
            if mirror.make_private(path, self.layout(), &sandbox.writable)? {
                redirected.push(path.clone());
            }
        }
        if let Some(path) = paths.first().filter(|_| redirected.len() == before) {
            return Err(self.cannot_redirect(path, writer));
        }
        *lock(&self.sandbox) = self.family.sandbox(mirror, sandbox.writable.clone())?;
        Ok(())
    }

    fn cannot_redirect(&self, path: &Path, writer: &str) -> BuildError {
        let root = &self.layout().root;
        let why = match self.is_mounted() {
            true => "That place cannot be given a private copy: write inside the project",
            false => "Without a mount, only a relative path can lead to a private copy: use one",
        };
        let folder = path.ancestors().find(|it| it.is_dir()).filter(|it| !root.starts_with(it));
        let or_allow = folder.map(|folder| {
            format!(", or give --writable {} to let it really write there", folder.display())
        });
        BuildError::Refused(format!(
            "{writer} would change {}, and was stopped before it did. {why}{}",
            path.display(),
            or_allow.unwrap_or_default()
        ))
    }

    fn sandbox(&self) -> Arc<Sandbox> {
        lock(&self.sandbox).clone()
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.family.layout
    }

    /// Where processes see the copy.
    pub(crate) fn seen_root(&self) -> &Path {
        if self.is_mounted() { &self.layout().root } else { &self.copy }
    }

    /// A folder beside the copy that has the same path for every process.
    pub fn folder(&self, name: &str) -> Result<PathBuf, BuildError> {
        let folder = self.slot.join(name);
        fs::create_dir_all(&folder).doing("create", &folder)?;
        Ok(folder)
    }

    /// A new [folder](Self::folder) that is removed on drop.
    pub(crate) fn temporary_folder(&self) -> Result<TempDir, BuildError> {
        let parent = self.folder("tmp")?;
        tempfile::tempdir_in(&parent).doing("write in", &parent)
    }

    /// What processes read at a path below the root.
    pub(crate) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(self.readable(&self.resolve(&self.seen_root().join(path))))
    }

    /// Writes a file below the root, in the copy only, and says where this process finds it.
    pub(crate) fn write(&self, path: &Path, contents: &[u8]) -> Result<PathBuf, BuildError> {
        let seen = self.resolve(&self.seen_root().join(path));
        if !matches!(self.sandbox().destination(&seen), Destination::Private(_)) {
            return Err(BuildError::Refused(format!(
                "{} is shared with your folder and not copied, so it cannot be changed for a build",
                path.display()
            )));
        }
        let file = self.locate(&seen);
        // It may be read-only.
        remove(&file)
            .and_then(|()| fs::create_dir_all(file.parent().unwrap_or(&file)))
            .and_then(|()| fs::write(&file, contents))
            .doing("replace", &file)?;
        Ok(file)
    }

    /// Applies a diff to a file below the root, in the copy only.
    pub(crate) fn patch(&self, path: &str, diff: &str) -> Result<(), BuildError> {
        self.write(path.as_ref(), &self.patched(path, diff)?).map(drop)
    }

    /// The text that a file below the root has with a diff applied.
    pub(crate) fn patched(&self, path: &str, diff: &str) -> Result<Vec<u8>, BuildError> {
        let failed =
            |message| BuildError::Failed { what: format!("patching {path} failed"), message };
        let text = self.read(path.as_ref()).map_err(|error| failed(error.to_string()))?;
        crate::apply_patch(&text, diff).map_err(|error| failed(error.to_string()))
    }

    fn reverse_applied_patches(&self) -> Result<(), BuildError> {
        for (path, diff) in &self.layout().reversed_patches {
            let text = self.read(path.as_ref()).unwrap_or_default();
            if let Ok(original) = crate::reverse_patch(&text, diff) {
                self.write(path.as_ref(), &original)?;
            }
        }
        Ok(())
    }

    /// Refuses a build command that names the original, unless the copy covers that.
    pub(crate) fn refuse_escape(&self, command: &str) -> Result<(), BuildError> {
        let root = self.layout().root.to_string_lossy();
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
        seen.strip_prefix(self.seen_root()).ok()
    }

    /// The way from the root to a file in the [mirror](Self::mirror), which may start with `..`.
    pub fn way_to(&self, file: &Path) -> PathBuf {
        let common =
            self.copy.ancestors().enumerate().find_map(|(steps, folder)| {
                file.strip_prefix(folder).ok().map(|rest| (steps, rest))
            });
        let (steps, rest) = common.unwrap_or((0, file));
        iter::repeat_n(Path::new(".."), steps).chain([rest]).collect()
    }

    /// Whether a write to the [resolved](Self::resolve) path `seen` is a real one.
    pub(crate) fn is_real(&self, seen: &Path) -> bool {
        matches!(self.sandbox().destination(seen), Destination::Real(_))
    }

    /// Where processes see a file in the [mirror](Self::mirror).
    pub(crate) fn seen_at(&self, file: PathBuf) -> PathBuf {
        self.original_of(&file).filter(|_| self.is_mounted()).unwrap_or(file)
    }

    /// Where this process can write what others see at the [resolved](Self::resolve) path `seen`.
    pub fn locate(&self, seen: &Path) -> PathBuf {
        let sandbox = self.sandbox();
        if sandbox.is_covered(seen) { sandbox.mirror.reflect(seen) } else { seen.into() }
    }

    /// Where this process can read what others see at `seen`, a path without links or `..`.
    pub fn readable(&self, seen: &Path) -> PathBuf {
        self.sandbox().source(seen)
    }

    /// The user's file that processes see at the [resolved](Self::resolve) path `seen`, if any.
    pub(crate) fn original(&self, seen: &Path) -> Option<PathBuf> {
        let path = match self.sandbox().destination(seen) {
            Destination::Private(file) => self.original_of(&file)?,
            Destination::Real(path) => path,
            Destination::Study => return None,
        };
        path.is_file().then_some(path)
    }

    /// The real path that a file in the [mirror](Self::mirror) stands for.
    pub fn original_of(&self, file: &Path) -> Option<PathBuf> {
        self.sandbox().mirror.original(file)
    }

    /// An absolute path without its links and `..`, as processes would follow it.
    ///
    /// Unlike [`fs::canonicalize`], this looks into the copy and accepts files that are gone.
    pub(crate) fn resolve(&self, seen: &Path) -> PathBuf {
        self.sandbox().resolve(seen)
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

    /// Those, and the files of every other place that has a private copy.
    pub(crate) fn private_files(&self) -> impl Iterator<Item = PathBuf> {
        files_below(&self.mirror)
    }
}

impl Family {
    fn sandbox(&self, mirror: Mirror, writable: Writable) -> Result<Arc<Sandbox>, BuildError> {
        let sandbox = Sandbox::new(&self.home, mirror, writable);
        sandbox.map(Arc::new).doing("mount a private copy over", &self.layout.root)
    }
}

fn slot(layout: &Layout, number: u32) -> PathBuf {
    layout.scratch.join(format!("{number:08x}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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

/// Removes a file, a link or a whole folder, if it exists.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::IsADirectory => wipe(path),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(()),
        result => result,
    }
}
