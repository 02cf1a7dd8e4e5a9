//! Runs Cargo, one build at a time, in a target folder of bounded size.
//!
//! There is one folder because its path can end up in the code, by way of `OUT_DIR`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use flagtune_measure::{Exec, ExecFilter, Finished, Limits, Process};

use super::extension::{self, Recording};
use super::instructions::{Instructions, Product};
use super::messages::Log;
use super::project::{Project, enter};
use crate::build::built::Placed;
use crate::build::plain_path::PlainPath;
use crate::build::profile::{FOLDER_VARIABLE, Fit, Phase};
use crate::build::store::Store;
use crate::build::substitute::{quote, quote_all};
use crate::build::{Doing, commands, image_store, tool};
use crate::export::InForce;
use crate::workspace::{files_below, wipe};
use crate::{BuildError, Built, CargoTarget, Context, Exported, Profile, Workspace};

/// However small the limit, the folder may hold this many builds, or nothing would be reused.
const BUILDS_KEPT: u64 = 3;

/// The folder that an instrumented program writes to. With one path, Cargo can reuse its builds.
const TRAINING: &str = "training";

pub(super) struct Builder {
    context: Context,
    /// Holds the target folder, the configuration and profiles.
    folder: PathBuf,
    _link: Option<PlainPath>,
    /// Arguments for every build.
    args: Vec<String>,
    images: Store,
    /// Where workloads see the program, or an extension's library.
    exe: PathBuf,
    limits: Limits,
    disk_limit: u64,
    turn: Mutex<()>,
    copies: AtomicU32,
    /// A cache's server would compile the original's files, since it does not see the copy.
    uses_a_cache: bool,
    /// The programs whose runs are noted, which is only for the baseline.
    traces: Option<ExecFilter>,
}

/// One run of Cargo.
#[derive(Clone, Copy)]
struct Job<'a> {
    instructions: &'a Instructions,
    config: &'a str,
    profile: Option<Profiling<'a>>,
    /// Whether to keep Cargo's cache out of it.
    afresh: bool,
}

#[derive(Clone, Copy)]
enum Profiling<'a> {
    Generate,
    Use(&'a Profile, Fit),
}

/// What the baseline's build showed.
pub(super) struct FirstBuild {
    pub built: Built,
    pub log: Log,
    /// The C compilers that it ran.
    pub execs: Vec<Exec>,
    /// The profile that maturin chose, for an extension.
    pub profile: Option<String>,
}

impl Builder {
    /// Builds the baseline.
    pub fn start(
        context: &Context,
        project: &Project,
        instructions: &Instructions,
    ) -> Result<(Self, FirstBuild), BuildError> {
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
            folder: link.as_ref().map_or(folder, |link| link.path.clone()),
            _link: link,
            args,
            images: image_store(context)?,
            exe: PathBuf::new(),
            limits: Limits::default(),
            disk_limit: 0,
            turn: Mutex::new(()),
            copies: AtomicU32::new(1),
            uses_a_cache: project.settings.uses_a_cache(),
            traces: Some(commands::is_recorded),
        };
        let config = &instructions.config();
        let job = Job { instructions, config, profile: None, afresh: false };
        let (finished, profile) = builder.cargo(job, workspace)?;
        builder.traces = None;
        let log = Log::of(&finished);
        let (_, image) = log.image(&instructions.product)?;
        builder.exe = match &instructions.product {
            Product::Target(target) => builder.usual_place(image, target),
            Product::Extension(_) => {
                workspace.seen_root().join(extension::installed(image, workspace)?)
            }
        };
        builder.limits = tool::limits(finished.wall, context.memory_limit);
        builder.disk_limit = (context.cache_limit / 2).max(BUILDS_KEPT * builder.disk_used());
        let built = builder.collect(&finished, job, workspace)?;
        Ok((builder, FirstBuild { built, log, execs: finished.execs, profile }))
    }

    /// Where workloads see every candidate.
    pub fn exe(&self) -> &Path {
        &self.exe
    }

    /// `profile` is one to use, and how well it must fit.
    pub fn build(
        &self,
        instructions: &Instructions,
        profile: Option<(&Profile, Fit)>,
    ) -> Result<Built, BuildError> {
        let profile = profile.map(|(profile, fit)| Profiling::Use(profile, fit));
        let config = &instructions.config();
        Ok(self.take_turn(Job { instructions, config, profile, afresh: false })?.0)
    }

    /// Builds the instrumented program, and gives the folder that it writes its profile to.
    pub fn instrument(&self, instructions: &Instructions) -> Result<(Built, PathBuf), BuildError> {
        let profile = Some(Profiling::Generate);
        let (built, _) = self.take_turn(Job {
            instructions,
            config: &instructions.config(),
            profile,
            afresh: false,
        })?;
        Ok((built, self.folder.join(TRAINING)))
    }

    /// Builds with no cache, and readies a copy in which Cargo builds the same way.
    pub fn export(
        &self,
        instructions: &Instructions,
        config: &str,
        profile: Option<&Profile>,
    ) -> Result<Exported, BuildError> {
        let profile = profile.map(|profile| Profiling::Use(profile, Fit::Trusted));
        let (built, own_copy) =
            self.take_turn(Job { instructions, config, profile, afresh: true })?;
        let is_installed = own_copy.is_some();
        let copy = own_copy.map_or_else(|| self.twin(), Ok)?;
        let exe = self.exe_in(&copy);
        let program = copy.locate(&exe);
        if !is_installed {
            fs::create_dir_all(program.parent().unwrap_or(&program))
                .and_then(|()| fs::copy(&built.images()[0].entry.file, &program))
                .doing("write", &program)?;
        }

        let file = copy.folder("cargo")?.join("config.toml");
        fs::write(&file, config).doing("write", &file)?;
        let cargo = real_cargo()?;
        let shim =
            instructions.shim(&quote(&cargo.to_string_lossy()), &quote(&file.to_string_lossy()));
        let shim = format!("#!/bin/sh\nprofile=${FOLDER_VARIABLE}\n{shim}");
        let profile_folder = copy.folder("profile")?;
        built.profile().map_or(Ok(()), |profile| profile.write(&profile_folder))?;
        let target = copy.seen_root().join("target");
        let mut in_force = InForce::shim("cargo", &shim, &copy)?
            .with("CARGO_TARGET_DIR", &target)
            .with("CARGO_BUILD_BUILD_DIR", &target)
            .with(FOLDER_VARIABLE, profile_folder);
        in_force.env.extend(self.without_cache());
        let exe = Some(exe.to_string_lossy().into_owned());
        Ok(Exported {
            built,
            copy,
            files: vec![program],
            in_force,
            unreached: Default::default(),
            calls: Default::default(),
            exe,
            _profile: None,
        })
    }

    fn twin(&self) -> Result<Workspace, BuildError> {
        self.context.workspace.twin(self.copies.fetch_add(1, Ordering::Relaxed))
    }

    /// Where processes in a copy see the program.
    fn exe_in(&self, copy: &Workspace) -> PathBuf {
        copy.seen_root().join(self.context.workspace.relative(&self.exe).unwrap_or(&self.exe))
    }

    /// An extension gets a copy of its own, since pip would replace what the workloads are using.
    fn take_turn(&self, job: Job) -> Result<(Built, Option<Workspace>), BuildError> {
        let is_extension = matches!(job.instructions.product, Product::Extension(_));
        let own_copy = is_extension.then(|| self.twin()).transpose()?;
        let copy = own_copy.as_ref().unwrap_or(&self.context.workspace);
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let (target, aside) = (self.target_folder(), self.folder.join("aside"));
        if self.disk_used() > self.disk_limit {
            wipe(&target).doing("empty", &target)?;
        }
        let keeps_cache = job.afresh && target.exists();
        if keeps_cache {
            fs::rename(&target, &aside).doing("move", &target)?;
        }
        let built =
            self.cargo(job, copy).and_then(|(finished, _)| self.collect(&finished, job, copy));
        if keeps_cache {
            wipe(&target).and_then(|()| fs::rename(&aside, &target)).doing("restore", &target)?;
        }
        Ok((built?, own_copy))
    }

    /// Also gives the profile that maturin chose, for an extension.
    fn cargo(&self, job: Job, copy: &Workspace) -> Result<(Finished, Option<String>), BuildError> {
        let file = self.folder.join("config.toml");
        fs::write(&file, job.config).doing("write", &file)?;
        let profile = match job.profile {
            Some(Profiling::Generate) => Some((Phase::Generate, self.folder.join(TRAINING))),
            Some(Profiling::Use(profile, _)) => Some((Phase::Use, self.place(profile)?)),
            None => None,
        };
        let (phase, folder) = profile.unzip();
        let profile = format!("profile={}", quote(&folder.unwrap_or_default().to_string_lossy()));
        let (instructions, file) = (job.instructions, file.to_string_lossy());
        match &instructions.product {
            Product::Target(target) => {
                let script = format!(
                    "{profile}\n{}\n{} {} --verbose",
                    instructions.preparation().unwrap_or_default(),
                    instructions.command(target, &file, phase),
                    quote_all(&self.args)
                );
                Ok((self.run(enter(Process::shell(&script), &self.context), "cargo build")?, None))
            }
            Product::Extension(command) => {
                let recording = Recording::new(copy, &real_cargo()?, |cargo| {
                    let shim = instructions.shim_in(cargo, &quote(&file), phase);
                    format!("#!/bin/sh\n{profile}\n{shim}")
                })?;
                let finished =
                    self.run(recording.process(copy, command), &format!("`{command}`"))?;
                Ok((recording.as_cargos(finished), Some(recording.profile())))
            }
        }
    }

    fn run(&self, process: Process, what: &str) -> Result<Finished, BuildError> {
        let mut process = process
            .env("CARGO_TARGET_DIR", self.target_folder())
            .env("CARGO_BUILD_BUILD_DIR", self.target_folder())
            .env("CARGO_BUILD_JOBS", self.context.supervisor.slots().to_string())
            .limits(self.limits);
        process.env.extend(self.without_cache());
        process.probes.trace_execs = self.traces;
        tool::run(&self.context.supervisor, &tool::reproducible(process), what)
            .map_err(without_commands)
    }

    fn collect(
        &self,
        finished: &Finished,
        job: Job,
        copy: &Workspace,
    ) -> Result<Built, BuildError> {
        let instructions = job.instructions;
        let log = Log::of(finished);
        let (artifact, program) = log.image(&instructions.product)?;
        let command = log.invocations.iter().rfind(|run| artifact.is_made_by(run));
        if let Some(flag) = command.and_then(|run| instructions.dropped_from(run.arguments())) {
            return Err(BuildError::Failed {
                what: format!("Cargo leaves out the project's own `{flag}`"),
                message: "its configuration has changed, or a [target] table no longer matches"
                    .into(),
            });
        }
        let entry = match instructions.product {
            Product::Target(_) => self.images.adopt(program)?,
            Product::Extension(_) => self.images.adopt(&copy.locate(&self.exe_in(copy)))?,
        };
        let image = Placed { entry, path: self.exe.clone(), objects: Vec::new() };
        let built = Built::new(vec![image], finished.wall)?;
        let Some(Profiling::Use(profile, fit)) = job.profile else { return Ok(built) };
        fit.judge(finished)?;
        Ok(built.with_profile(Some(profile)))
    }

    fn without_cache(&self) -> Option<(OsString, Option<OsString>)> {
        self.uses_a_cache.then(|| ("RUSTC_WRAPPER".into(), Some("".into())))
    }

    /// Puts a profile where Cargo, which goes by its path and its time, can tell it from any other.
    fn place(&self, profile: &Profile) -> Result<PathBuf, BuildError> {
        let parent = self.folder.join("profile");
        let folder = parent.join(profile.digest().to_string());
        if !folder.exists() {
            wipe(&parent).doing("empty", &parent)?;
            profile.write(&folder)?;
        }
        Ok(folder)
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

fn real_cargo() -> Result<PathBuf, BuildError> {
    which::which("cargo").map_err(io::Error::other).doing("find", "cargo".as_ref())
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
