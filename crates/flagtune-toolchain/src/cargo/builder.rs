//! Runs Cargo, one build at a time, in a target folder of bounded size.
//!
//! There is one folder because its path can end up in the code, by way of `OUT_DIR`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fs, io};

use flagtune_measure::{Exec, ExecFilter, Finished, Limits, Process};
use tempfile::TempDir;

use super::messages::Log;
use super::plan::{Plan, merge_command};
use super::project::{Project, enter};
use crate::build::built::Placed;
use crate::build::plain_path::PlainPath;
use crate::build::profile::{self, FOLDER_VARIABLE, MERGED, Phase};
use crate::build::store::{Entry, Store};
use crate::build::substitute::{quote, quote_all};
use crate::build::{Doing, Train, commands, image_store, tool};
use crate::export::InForce;
use crate::workspace::{files_below, wipe};
use crate::{BuildError, Built, CargoTarget, Compiler, Context, Exported};

/// However small the limit, the folder may hold this many builds, or nothing would be reused.
const BUILDS_KEPT: u64 = 3;

pub(super) struct Builder {
    context: Context,
    compiler: Compiler,
    /// Holds the target folder, the configuration and profiles.
    folder: PathBuf,
    _link: Option<PlainPath>,
    /// Arguments for every build.
    args: Vec<String>,
    images: Store,
    exe: PathBuf,
    limits: Limits,
    disk_limit: u64,
    turn: Mutex<()>,
    copies: AtomicU32,
    has_profile_tools: AtomicBool,
    /// A cache's server would compile the original's files, since it does not see the copy.
    uses_a_cache: bool,
    /// The programs whose runs are noted, which is only for the baseline.
    traces: Option<ExecFilter>,
}

/// One run of Cargo.
#[derive(Clone, Copy)]
struct Job<'a> {
    plan: &'a Plan,
    config: &'a str,
    profile: Option<(Phase, &'a Path)>,
    /// Whether to keep Cargo's cache out of it.
    afresh: bool,
}

impl Builder {
    /// Builds the baseline, and notes the C compilers that it runs.
    pub fn start(
        context: &Context,
        project: &Project,
        plan: &Plan,
    ) -> Result<(Self, Built, Log, Vec<Exec>), BuildError> {
        let workspace = &context.workspace;
        let manifest = workspace.seen_root().join("Cargo.toml").to_string_lossy().into_owned();
        let mut args = vec!["--manifest-path".into(), manifest];
        args.extend(
            ["--message-format=json-render-diagnostics", "--color=never"].map(String::from),
        );
        if workspace.relative(&project.workspace_root).is_none() {
            // The lock file is outside the copy, and so the user's own.
            if !project.workspace_root.join("Cargo.lock").exists() {
                return Err(BuildError::Refused(format!(
                    "the workspace in {} has no Cargo.lock, and flagtune writes nothing there: run \
                     `cargo generate-lockfile` first",
                    project.workspace_root.display()
                )));
            }
            args.push("--locked".into());
        }
        // Cargo puts its folder on a list of paths, and cannot if it has a colon.
        let folder = workspace.folder("cargo")?;
        let has_colon = folder.as_os_str().as_encoded_bytes().contains(&b':');
        let link = has_colon.then(|| PlainPath::to(&folder)).transpose()?;
        let mut builder = Self {
            context: context.clone(),
            compiler: project.compiler.clone(),
            folder: link.as_ref().map_or(folder, |link| link.path.clone()),
            _link: link,
            args,
            images: image_store(context)?,
            exe: PathBuf::new(),
            limits: Limits::default(),
            disk_limit: 0,
            turn: Mutex::new(()),
            copies: AtomicU32::new(1),
            has_profile_tools: AtomicBool::new(false),
            uses_a_cache: project.settings.uses_a_cache(),
            traces: Some(commands::is_recorded),
        };
        let job = Job { plan, config: &plan.config(), profile: None, afresh: false };
        let finished = builder.cargo(job)?;
        builder.traces = None;
        let log = Log::of(&finished);
        builder.exe = builder.usual_place(log.executable(&plan.target)?.1, &plan.target);
        builder.limits = tool::limits(finished.wall, context.memory_limit);
        builder.disk_limit = (context.cache_limit / 2).max(BUILDS_KEPT * builder.disk_used());
        let baseline = builder.collect(&finished, plan)?;
        Ok((builder, baseline, log, finished.execs))
    }

    /// Where workloads see every candidate.
    pub fn exe(&self) -> &Path {
        &self.exe
    }

    pub fn build(&self, plan: &Plan, config: &str, train: Train) -> Result<Built, BuildError> {
        self.make(Job { plan, config, profile: None, afresh: false }, train).map(|(built, _)| built)
    }

    /// Builds with no cache, and readies a copy in which Cargo builds the same way.
    pub fn export(&self, plan: &Plan, config: &str, train: Train) -> Result<Exported, BuildError> {
        let (built, profile) =
            self.make(Job { plan, config, profile: None, afresh: true }, train)?;
        let workspace = &self.context.workspace;
        let copy = workspace.twin(self.copies.fetch_add(1, Ordering::Relaxed))?;
        let exe = copy.seen_root().join(workspace.relative(&self.exe).unwrap_or(&self.exe));
        let program = copy.locate(&exe);
        fs::create_dir_all(program.parent().unwrap_or(&program))
            .and_then(|()| fs::copy(&built.images()[0].entry.file, &program))
            .doing("write", &program)?;

        let file = copy.folder("cargo")?.join("config.toml");
        fs::write(&file, config).doing("write", &file)?;
        let cargo =
            which::which("cargo").map_err(io::Error::other).doing("find", "cargo".as_ref())?;
        let shim = plan.shim(&quote(&cargo.to_string_lossy()), &quote(&file.to_string_lossy()));
        let shim = format!("#!/bin/sh\nprofile=${FOLDER_VARIABLE}\n{shim}");
        let target = copy.seen_root().join("target");
        let mut in_force = InForce::shim("cargo", &shim, &copy)?
            .with("CARGO_TARGET_DIR", &target)
            .with("CARGO_BUILD_BUILD_DIR", &target)
            .with(FOLDER_VARIABLE, profile.as_ref().map_or(Path::new(""), TempDir::path));
        in_force.env.extend(self.without_cache());
        let exe = Some(exe.to_string_lossy().into_owned());
        Ok(Exported {
            built,
            copy,
            in_force,
            unreached: Default::default(),
            calls: Default::default(),
            exe,
            _profile: profile,
        })
    }

    /// The build, and the folder of its profile if it has one.
    fn make(&self, job: Job, train: Train) -> Result<(Built, Option<TempDir>), BuildError> {
        if !job.plan.pgo {
            return Ok((self.take_turn(job)?, None));
        }
        self.check_profile_tools()?;
        // A new path each time, so that Cargo never reuses a build with another profile.
        let profile = tempfile::tempdir_in(&self.folder).doing("write in", &self.folder)?;
        let folder = profile.path();
        let instrumented =
            self.take_turn(Job { profile: Some((Phase::Generate, folder)), ..job })?;
        profile::train(&instrumented, train, &self.compiler, folder, &self.context.supervisor)?;
        self.shell(&merge_command(), Some(folder), "merging the profile")?;
        let built = self.take_turn(Job { profile: Some((Phase::Use, folder)), ..job })?;
        let image = built.images()[0].entry.clone();
        let built = self.built(image, instrumented.work() + built.work())?;
        Ok((built.with_profile(Some(&crate::Profile::read(folder)?)), Some(profile)))
    }

    fn take_turn(&self, job: Job) -> Result<Built, BuildError> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let (target, aside) = (self.target_folder(), self.folder.join("aside"));
        if self.disk_used() > self.disk_limit {
            wipe(&target).doing("empty", &target)?;
        }
        let keeps_cache = job.afresh && target.exists();
        if keeps_cache {
            fs::rename(&target, &aside).doing("move", &target)?;
        }
        let built = self.cargo(job).and_then(|finished| self.collect(&finished, job.plan));
        if keeps_cache {
            wipe(&target).and_then(|()| fs::rename(&aside, &target)).doing("restore", &target)?;
        }
        built
    }

    fn cargo(&self, job: Job) -> Result<Finished, BuildError> {
        let file = self.folder.join("config.toml");
        fs::write(&file, job.config).doing("write", &file)?;
        let command =
            job.plan.command(&file.to_string_lossy(), job.profile.map(|(phase, _)| phase));
        let preparation = job.plan.preparation().unwrap_or_default();
        let command = format!("{preparation}\n{command} {} --verbose", quote_all(&self.args));
        let profile = job.profile.map(|(_, folder)| folder);
        self.shell(&command, profile, "cargo build").map_err(without_commands)
    }

    fn shell(
        &self,
        command: &str,
        profile: Option<&Path>,
        what: &str,
    ) -> Result<Finished, BuildError> {
        let assignment =
            profile.map(|folder| format!("profile={}; ", quote(&folder.to_string_lossy())));
        let mut process = Process::shell(&(assignment.unwrap_or_default() + command))
            .env("CARGO_TARGET_DIR", self.target_folder())
            .env("CARGO_BUILD_BUILD_DIR", self.target_folder())
            .env("CARGO_BUILD_JOBS", self.context.supervisor.slots().to_string())
            .limits(self.limits);
        process.env.extend(self.without_cache());
        process.probes.trace_execs = self.traces;
        tool::run(
            &self.context.supervisor,
            &tool::reproducible(enter(process, &self.context)),
            what,
        )
    }

    fn collect(&self, finished: &Finished, plan: &Plan) -> Result<Built, BuildError> {
        let log = Log::of(finished);
        let (artifact, program) = log.executable(&plan.target)?;
        let command = log.invocations.iter().rfind(|run| artifact.is_made_by(run));
        if let Some(flag) = command.and_then(|run| plan.dropped_from(run.arguments())) {
            return Err(BuildError::Failed {
                what: format!("Cargo leaves out the project's own `{flag}`"),
                message: "its configuration has changed, or a [target] table no longer matches"
                    .into(),
            });
        }
        self.built(self.images.adopt(program)?, finished.wall)
    }

    fn without_cache(&self) -> Option<(OsString, Option<OsString>)> {
        self.uses_a_cache.then(|| ("RUSTC_WRAPPER".into(), Some("".into())))
    }

    fn built(&self, entry: Arc<Entry>, work: Duration) -> Result<Built, BuildError> {
        Built::new(vec![Placed { entry, path: self.exe.clone(), objects: Vec::new() }], work)
    }

    /// Takes a trivial program through all of PGO, which is quicker than failing on the real one.
    fn check_profile_tools(&self) -> Result<(), BuildError> {
        if self.has_profile_tools.load(Ordering::Relaxed) {
            return Ok(());
        }
        let folder = tempfile::tempdir_in(&self.folder).doing("write in", &self.folder)?;
        let rustc = format!(
            "echo 'fn main() {{}}' | {} -O -o \"$profile/a\" -",
            quote(&self.compiler.command)
        );
        // A profile that rustc cannot read draws only a warning.
        let script = format!(
            "set -e; {rustc} -Cprofile-generate=\"$profile\"; \"$profile/a\"; {}; \
             test -z \"$({rustc} -Cprofile-use=\"$profile/{MERGED}\" 2>&1)\"",
            merge_command()
        );
        match self.shell(&script, Some(folder.path()), "trying PGO") {
            Ok(_) => {
                self.has_profile_tools.store(true, Ordering::Relaxed);
                Ok(())
            }
            Err(BuildError::Failed { message, .. }) => Err(BuildError::Refused(format!(
                "--allow pgo needs an llvm-profdata that matches {}: run `rustup component add \
                 llvm-tools`, or set LLVM_PROFDATA\n{message}",
                self.compiler
            ))),
            Err(other) => Err(other),
        }
    }

    /// Where a plain `cargo build` in the copy would leave the program, less a benchmark's hash.
    fn usual_place(&self, built: &Path, target: &CargoTarget) -> PathBuf {
        let relative = built.strip_prefix(self.target_folder()).unwrap_or(Path::new("program"));
        self.context
            .workspace
            .seen_root()
            .join("target")
            .join(relative)
            .with_file_name(target.name())
    }

    fn target_folder(&self) -> PathBuf {
        self.folder.join("target")
    }

    fn disk_used(&self) -> u64 {
        files_below(&self.target_folder())
            .flat_map(|file| file.metadata())
            .map(|file| file.len())
            .sum()
    }
}

/// Takes the commands that `--verbose` shows out of an error, where they would bury the cause.
fn without_commands(error: BuildError) -> BuildError {
    let BuildError::Failed { what, message } = error else { return error };
    let lines: Vec<_> = message.lines().filter(|line| !line.contains(" --crate-name ")).collect();
    BuildError::Failed {
        what,
        message: lines.join("\n").trim_end_matches("Caused by:").trim_end().into(),
    }
}
