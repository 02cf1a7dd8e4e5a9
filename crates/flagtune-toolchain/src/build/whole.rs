//! Runs the user's own build command from start to end.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use flagtune_measure::{Exec, Finished, Limits, Process};

use super::built::Placed;
use super::invocation::{Invocation, is_source};
use super::link_flags::is_for_programs;
use super::profile::{FOLDER_VARIABLE, Fit, Phase, TRAIN_VARIABLE, Trainer, WARN_VARIABLE, gcc};
use super::seeds::Writes;
use super::store::Store;
use super::{BuildError, Built, Context, Delta, Doing, Exported, Profile, commands, tool};
use crate::Workspace;
use crate::export::{self, Answer, Calls, Format, InForce};
use crate::passes::NO_PASSES;

/// The extensions of sources that compilers also write.
const DERIVED: [&str; 4] = ["s", "i", "ii", "pcm"];

/// The first run of a build, in the workspace where the workloads will run.
pub(super) struct FirstBuild {
    pub execs: Vec<Exec>,
    pub wall: Duration,
    /// The files that it wrote, as processes see them.
    pub written: BTreeSet<PathBuf>,
    /// The user's files that it read.
    pub read: BTreeSet<PathBuf>,
    pub writes: Arc<Writes>,
}

impl FirstBuild {
    /// `command` builds the baseline; `answer` has the flags of the user's parameters, if any.
    pub fn run(
        context: &Context,
        format: Format,
        answer: &Answer,
        command: &str,
    ) -> Result<Self, BuildError> {
        let workspace = &context.workspace;
        let mut in_force = set_up(workspace, context, format, answer)?;
        let mut process = traced(workspace, &mut in_force, command)?;
        let writes = Arc::new(Writes::default());
        process.probes.inspector = workspace.inspector(Some(writes.clone()));
        let stamp = |file: &Path| file.metadata().ok().map(|it| (it.ctime(), it.ctime_nsec()));
        let before: HashMap<_, _> =
            workspace.private_files().map(|it| (it.clone(), stamp(&it))).collect();
        let (finished, opened) =
            workspace.watching(|| run(context, &process, format, answer, command));
        let Finished { execs, wall, .. } = finished?;
        let changed =
            workspace.private_files().filter(|file| before.get(file) != Some(&stamp(file)));
        let tracked = opened.iter().filter(|file| !file.iter().any(|part| part == ".git"));
        Ok(Self {
            execs,
            wall,
            writes,
            written: changed.map(|file| workspace.seen_at(file)).collect(),
            read: tracked.filter_map(|file| workspace.original(file)).collect(),
        })
    }

    /// The programs and shared libraries that it left.
    pub fn images(&self, workspace: &Workspace, store: &Store) -> Result<Vec<Placed>, BuildError> {
        let mut images = Vec::new();
        for path in self.written.iter().filter(|path| !commands::is_probe(path)) {
            if is_image(&workspace.locate(path)) {
                let entry = store.keep(&workspace.locate(path), path)?;
                let placed = Placed { entry, path: path.clone(), objects: Vec::new() };
                images.extend(placed.entry.image().is_ok().then_some(placed));
            }
        }
        Ok(images)
    }
}

/// Builds in a fresh copy of the user's folder each time, from an export.
pub(super) struct Rebuilder {
    context: Context,
    store: Arc<Store>,
    limits: Limits,
    copies: AtomicU32,
}

/// Where a command leaves an image, relative to the root, and where workloads see it.
pub(super) type Location = (PathBuf, PathBuf);

/// What to build, and how its flags get to the compiler.
pub(super) struct Order<'a> {
    pub format: Format,
    pub answer: &'a Answer,
    pub command: &'a str,
    pub images: &'a [Location],
}

impl Rebuilder {
    /// `baseline` is how long the baseline's build took.
    pub fn new(context: &Context, store: Arc<Store>, baseline: Duration) -> Self {
        let limits = tool::limits(baseline, context.memory_limit);
        Self { context: context.clone(), store, limits, copies: AtomicU32::new(1) }
    }

    pub fn build(&self, order: &Order, trainer: &Trainer) -> Result<Exported, BuildError> {
        if !order.answer.delta.pgo {
            return Ok(self.build_in(order, None)?.0);
        }
        let train = |_: &Delta| self.train(order, trainer);
        let build = |profile: &Profile, fit| self.build_with(order, profile, fit);
        let delta = &order.answer.fitted().delta;
        let (exported, was_found) = match &order.answer.profile {
            Some(profile) => build(profile, Fit::Trusted)?,
            None => trainer.build(delta, delta, train, build)?,
        };
        // An exported folder is judged as it stands.
        if was_found || order.answer.folder.is_some() {
            return Ok(exported);
        }
        // This build has other names for its sources than the one that trained the profile.
        drop(exported);
        Ok(build(&train(delta)?, Fit::Trusted)?.0)
    }

    /// Copies the workspace in which `built` was made, and builds nothing.
    pub fn duplicate(&self, built: Built) -> Result<Exported, BuildError> {
        let copy = self.context.workspace.duplicate(self.copies.fetch_add(1, Ordering::Relaxed))?;
        let (files, in_force, unreached) = Default::default();
        let calls = Calls::new(&[], &copy);
        Ok(Exported { built, copy, files, in_force, unreached, calls, exe: None, _profile: None })
    }

    fn train(&self, order: &Order, trainer: &Trainer) -> Result<Profile, BuildError> {
        let answer =
            &Answer { delta: trainer.trainee(&order.answer.delta)?, ..order.answer.clone() };
        let folder = self.context.workspace.temporary_folder()?;
        let profile = Some((Phase::Generate, folder.path()));
        let (instrumented, _) = self.build_in(&Order { answer, ..*order }, profile)?;
        trainer.run(&answer.delta, &instrumented.built, folder.path(), &instrumented.copy)
    }

    /// Also says whether the build found all of the profile.
    fn build_with(
        &self,
        order: &Order,
        profile: &Profile,
        fit: Fit,
    ) -> Result<(Exported, bool), BuildError> {
        let folder = self.context.workspace.temporary_folder()?;
        profile.write(folder.path())?;
        let (exported, finished) = self.build_in(order, Some((Phase::Use, folder.path())))?;
        fit.judge(&finished)?;
        let was_found = gcc::was_found(profile, &finished.execs);
        let built = exported.built.with_profile(Some(profile));
        Ok((Exported { built, _profile: Some(folder), ..exported }, was_found))
    }

    fn build_in(
        &self,
        order: &Order,
        profile: Option<(Phase, &Path)>,
    ) -> Result<(Exported, Finished), BuildError> {
        let copy = self.context.workspace.twin(self.copies.fetch_add(1, Ordering::Relaxed))?;
        order.answer.delta.patches.iter().try_for_each(|(path, diff)| copy.patch(path, diff))?;
        let mut in_force = set_up(&copy, &self.context, order.format, order.answer)?;
        let set_in = |wanted| profile.filter(|(phase, _)| *phase == wanted).map(|_| "1".into());
        in_force.env.push((FOLDER_VARIABLE.into(), profile.map(|(_, folder)| folder.into())));
        in_force.env.push((TRAIN_VARIABLE.into(), set_in(Phase::Generate)));
        in_force.env.push((WARN_VARIABLE.into(), set_in(Phase::Use)));
        let process = traced(&copy, &mut in_force, order.command)?.limits(self.limits);
        let finished = run(&self.context, &process, order.format, order.answer, order.command)?;

        let locate =
            |(relative, _): &Location| copy.locate(&copy.resolve(&copy.seen_root().join(relative)));
        let files = Vec::from_iter(order.images.iter().map(locate));
        let take = |((relative, path), file): (&Location, &PathBuf)| {
            if !is_image(file) {
                return Err(BuildError::Failed {
                    what: format!("`{}` did not build {}", order.command, relative.display()),
                    message: finished.message(),
                });
            }
            let own = copy.folder("taken")?.join("image");
            fs::copy(file, &own).doing("copy", file)?;
            if !copy.is_mounted() {
                rename_inside(&own, copy.copy(), self.context.workspace.copy())
                    .doing("rewrite", &own)?;
            }
            let entry = self.store.keep(&own, path)?;
            fs::remove_file(&own).doing("remove", &own)?;
            Ok(Placed { entry, path: path.clone(), objects: Vec::new() })
        };
        let images = order.images.iter().zip(&files).map(take).collect::<Result<_, _>>()?;
        let built = Built::new(images, finished.cpu)?;
        let unreached = unreached(&finished.execs, order.answer, &copy);
        let calls = Calls::new(&finished.execs, &copy);
        Ok((
            Exported { built, copy, files, in_force, unreached, calls, exe: None, _profile: None },
            finished,
        ))
    }
}

/// Readies a copy so that its build compiles all of it with the answer's flags.
fn set_up(
    workspace: &Workspace,
    context: &Context,
    format: Format,
    answer: &Answer,
) -> Result<InForce, BuildError> {
    export::switch_off(workspace, &context.supervisor)?;
    // A tree that is built already would otherwise have nothing to do.
    let now = SystemTime::now();
    for source in workspace.private_files().filter(|file| is_source(file)) {
        // What a compiler may have made of another source must not pass for up to date.
        let is_derived =
            source.extension().is_some_and(|it| DERIVED.iter().any(|kind| it == *kind));
        let time = if is_derived { now - Duration::from_millis(1) } else { now };
        File::open(&source).and_then(|file| file.set_modified(time)).doing("touch", &source)?;
    }
    if !answer.changes_the_compilers() {
        return Ok(InForce::default());
    }
    export::apply(format, answer, workspace, &context.supervisor)
}

/// The process of a build whose compiler commands are noted.
fn traced(copy: &Workspace, in_force: &mut InForce, command: &str) -> Result<Process, BuildError> {
    let process = tool::reproducible(in_force.build(copy, command));
    let mut process = process.env("TMPDIR", in_force.plain_path(&copy.folder("tmp")?)?);
    process.probes.trace_execs = Some(commands::is_recorded);
    Ok(process)
}

/// Runs a build, and makes sure that the answer's flags reached a compiler.
fn run(
    context: &Context,
    process: &Process,
    format: Format,
    answer: &Answer,
    command: &str,
) -> Result<Finished, BuildError> {
    let finished = tool::run(&context.supervisor, process, &format!("`{command}`"))?;
    let Some(flag) = telltale(answer) else { return Ok(finished) };
    let compiles: Vec<_> = commands::compiles(&finished.execs).collect();
    match compiles.first() {
        Some(first) if !compiles.iter().any(|exec| exec.args.iter().any(|arg| *arg == *flag)) => {
            Err(BuildError::Refused(format!(
                "the {format} export does not reach {}, which `{command}` compiles with: use the \
                 export for its build system, or have it name its compiler without a folder",
                first.program.display()
            )))
        }
        _ => Ok(finished),
    }
}

/// A flag by which to know the compiles that an answer has reached, if it gives some of them one.
fn telltale(answer: &Answer) -> Option<String> {
    let ordered = (!answer.delta.passes.is_empty()).then(|| NO_PASSES[1].into());
    let last = || {
        let last = answer.fitted().flags().into_iter().rfind(|flag| !is_for_programs(flag));
        // The delta may hold every source.
        last.filter(|_| answer.delta.held.is_empty())
    };
    // The files of a folder are the user's to edit, so only a measurement can judge them.
    ordered.or_else(last).filter(|_| answer.folder.is_none())
}

fn unreached(execs: &[Exec], answer: &Answer, copy: &Workspace) -> BTreeSet<PathBuf> {
    let Some(flag) = telltale(answer) else { return BTreeSet::new() };
    let (mut all, mut reached) = (BTreeSet::new(), BTreeSet::new());
    for exec in commands::compiles(execs) {
        for source in Invocation::parse(&exec.args).sources() {
            let path = copy.resolve(&exec.cwd.join(&source.path));
            let outside = copy.original_of(&path);
            let path = copy.relative(&path).or(outside.as_deref()).unwrap_or(&path).to_owned();
            reached.extend(exec.args.iter().any(|arg| *arg == *flag).then(|| path.clone()));
            all.insert(path);
        }
    }
    &all - &reached
}

/// Whether a file starts like an ELF program or shared library.
pub(super) fn is_image(file: &Path) -> bool {
    let mut header = [0; 18];
    let is_read = File::open(file).and_then(|mut file| file.read_exact(&mut header)).is_ok();
    is_read
        && matches!(
            header,
            [0x7f, b'E', b'L', b'F', .., 2 | 3, 0] | [0x7f, b'E', b'L', b'F', .., 0, 2 | 3]
        )
}

/// Makes an image's run paths and `__FILE__` strings name another folder of the same length.
fn rename_inside(image: &Path, old: &Path, new: &Path) -> io::Result<()> {
    let (old, new) = (old.as_os_str().as_bytes(), new.as_os_str().as_bytes());
    let mut bytes = fs::read(image)?;
    let mentions: Vec<_> = memchr::memmem::find_iter(&bytes, old).collect();
    if mentions.is_empty() {
        return Ok(());
    }
    mentions.into_iter().for_each(|at| bytes[at..at + new.len()].copy_from_slice(new));
    let permissions = image.metadata()?.permissions();
    fs::remove_file(image)?;
    fs::write(image, bytes)?;
    fs::set_permissions(image, permissions)
}
