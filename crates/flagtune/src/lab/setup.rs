//! The baseline's build, in a private copy of the user's folder, and what is known of running it.

use std::collections::BTreeSet;
use std::env;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use flagtune_measure::{
    CodeHash, Image, Instant, Janitor, Limits, Supervisor, private_folder_in, total_memory,
};
use flagtune_toolchain::{
    Built, Context, Facts, Layout, Program, Reorderer, Subject, Workspace, prepare, substitute,
};

use super::command_log::CommandLog;
use super::confine::refuse_escape;
use super::files::{Inputs, RunFiles};
use super::guard::Guard;
use super::peak_memory::MemoryUse;
use super::{Cause, Rejection, Stop};
use crate::config::{Config, KEPT_STDIN, Reach, Workload};
use crate::error::{Error, Result, refuse};
use crate::record::Footprint;
use crate::store::CLAIMS;
use crate::variant::Variant;

/// The permissions of a folder that holds the user's sources or code.
const PRIVATE: u32 = 0o700;

/// The folder that holds the private copies.
const SCRATCH: &str = "flagtune-scratch";

/// The object cache, which outlives a lab so that the next command starts quickly.
const OBJECTS: &str = "flagtune-objects";

/// The object cache's share of the disk.
const CACHE_LIMIT: u64 = 1 << 30;

/// A run with nothing to scale its limit from is taken to hang after this long.
const LONGEST_FIRST_RUN: Duration = Duration::from_secs(3600);

/// A variant that has been built.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub variant: Variant,
    /// `None` when there is nothing to build.
    pub built: Option<Built>,
    /// Equal for candidates with the same code that are run in the same way.
    pub key: CodeHash,
}

impl Candidate {
    pub fn image(&self) -> Option<&Image> {
        self.built.as_ref().map(Built::image)
    }

    pub fn reject(&self, cause: Cause, detail: impl std::fmt::Display) -> Stop {
        Stop::Rejected(Rejection::new(cause, detail), Some(self.key))
    }
}

pub(crate) struct Lab {
    pub config: Config,
    pub supervisor: Supervisor,
    pub baseline: Candidate,
    /// The wall time of the baseline's build.
    pub baseline_build_time: Duration,
    /// The limits of each workload.
    pub(super) limits: Vec<Limits>,
    /// How each workload uses memory, once the baseline has been measured.
    pub memory_uses: Vec<MemoryUse>,
    /// What each workload's server adds to a run, in starting and in stopping.
    pub untimed: Vec<Duration>,
    /// The status with which each workload exits.
    pub(super) exit_statuses: Vec<i32>,
    /// The user's files that the workloads read.
    pub inputs: Inputs,
    /// The same as the toolchain knows them.
    training_inputs: Arc<OnceLock<Vec<PathBuf>>>,
    /// The file that every run of a workload has on standard input.
    pub(super) standard_input: Option<PathBuf>,
    pub(super) reads_standard_input: bool,
    /// What the workloads write. It is locked for the whole of a run.
    pub(super) files: Mutex<RunFiles>,
    /// The folder of the study, or a temporary one.
    pub(super) home: PathBuf,
    /// The time limit of the `--check` command, once the baseline has set it.
    pub(super) check_limit: Option<Duration>,
    /// Whether the `--check` command works while it is inspected.
    pub(super) inspects_check: bool,
    /// The workloads use several cores, so a build beside them would change their time.
    pub runs_alone: bool,
    pub(super) guard: Guard,
    pub(super) program: Option<Box<dyn Program>>,
    pub(super) reorderer: Reorderer,
    pub(super) workspace: Arc<Workspace>,
}

impl Lab {
    /// Copies the user's folder into `home`, and builds the baseline there.
    pub fn new(mut config: Config, supervisor: Supervisor, home: &Path) -> Result<Self> {
        supervisor.log_to(CommandLog::new(home, config.options.verbose));
        let standard_input = config.stdin_file()?;
        let variant = Variant::baseline(&config.parameters);
        let mut workspace = Arc::new(Workspace::create(layout(&config, home))?);
        let training_inputs = Arc::default();
        let (program, baseline_build_time) = loop {
            let context = context(&workspace, &supervisor, &variant, &config, &training_inputs)?;
            let started = Instant::now();
            let build = || config.subject.as_ref().map(move |subject| prepare(subject, context));
            let program = workspace.inspecting(build);
            workspace.refuse_unfollowed("the build")?;
            let stopped = workspace.take_stopped_writes();
            if stopped.is_empty() {
                break (program.transpose()?, started.elapsed());
            }
            drop(program);
            workspace.redirect(&stopped, "the build")?;
            let half_built = Arc::into_inner(workspace).expect("nothing else has it any more");
            workspace = Arc::new(half_built.afresh()?);
        };
        let built = program.as_ref().map(|program| program.baseline());

        let is_foreign = built.as_ref().is_some_and(|built| !built.image().runs_here);
        if is_foreign && config.workloads.iter().all(|workload| workload.run == "{exe}") {
            if !config.objective.is_static() {
                refuse!(
                    "the program is built for another processor; tune its --objective size, or \
                     give a --run command that starts it in an emulator"
                );
            }
            config.workloads.clear();
        }
        let limits = Limits {
            time: Some(config.options.timeout.map_or(LONGEST_FIRST_RUN, |span| span.0)),
            memory: Some(config.options.memory_limit.map_or(total_memory() / 10 * 9, |b| b.0)),
            ..Limits::default()
        };
        let commands = config.workloads.iter().flat_map(Workload::commands);
        for command in commands.chain(&config.options.check).chain(&config.options.features) {
            refuse_escape(command, &workspace, &config)?;
        }
        let context = context(&workspace, &supervisor, &variant, &config, &training_inputs)?;
        Ok(Self {
            reorderer: Reorderer::new(context)?,
            exit_statuses: vec![0; config.workloads.len()],
            memory_uses: Vec::new(),
            untimed: vec![Duration::ZERO; config.workloads.len()],
            inputs: Inputs::default(),
            training_inputs,
            standard_input,
            reads_standard_input: false,
            files: Mutex::new(RunFiles::new(workspace.clone())?),
            home: home.into(),
            baseline: candidate(variant, built, &config.workloads),
            baseline_build_time,
            limits: vec![limits; config.workloads.len()],
            check_limit: None,
            inspects_check: true,
            guard: Guard::default(),
            runs_alone: config.reach > Reach::Descendants || config.has_a_server(),
            config,
            supervisor,
            program,
            workspace,
        })
    }

    /// Frees the disk that labs in `home` have kept. Whatever is left is only a cache.
    pub fn forget_objects(home: &Path) {
        let _ = fs::remove_dir_all(home.join(OBJECTS));
    }

    /// Lends `work` a lab that belongs to no study.
    pub fn with_temporary<T>(config: &Config, work: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        let failed = || Error::io("cannot make a temporary folder");
        let folder = private_folder_in(env::temp_dir()).map_err(failed())?;
        let home = folder.path().canonicalize().map_err(failed())?;
        let _janitor = Janitor::start(&home, None).map_err(failed())?;
        work(Self::new(config.clone(), config.supervisor()?, &home)?)
    }

    /// A private folder that has the same path for every process, and goes when the lab does.
    pub fn scratch(&self) -> Result<PathBuf> {
        Ok(self.workspace.folder("tmp")?)
    }

    /// The file on the workloads' standard input, if they read it.
    pub fn standard_input(&self) -> Option<&Path> {
        self.standard_input.as_deref().filter(|_| self.reads_standard_input)
    }

    pub fn facts(&self) -> Option<&Facts> {
        self.program.as_ref().map(|program| program.facts())
    }

    /// The programs and shared libraries that a project's build leaves.
    pub fn images(&self) -> Vec<PathBuf> {
        self.program.as_ref().map_or_else(Vec::new, |program| program.images())
    }

    /// Whether any of these paths is among a project's [images](Self::images). With no project, all are.
    pub(super) fn is_built(&self, paths: &[PathBuf]) -> bool {
        let built = self.baseline.built.as_ref().filter(|_| !self.images().is_empty());
        built.is_none_or(|built| built.images_at(paths, &self.workspace).is_some())
    }

    /// The sizes of the images that the user named, or else of all that are built.
    pub fn footprint(&self, candidate: &Candidate) -> Option<Footprint> {
        let built = candidate.built.as_ref()?;
        let named = built.images_at(&self.config.images, &self.workspace);
        let image = named.as_ref().unwrap_or(built.image());
        Some(Footprint { flash: image.flash, ram: image.ram })
    }

    /// `text` with the user's folder in place of this private copy, whose path is each worker's own.
    pub fn as_the_user_sees(&self, text: &str) -> String {
        text.replace(&*self.workspace.copy().to_string_lossy(), &self.config.root.to_string_lossy())
    }

    /// Where the file at this relative path is, as the baseline's build has left it.
    pub fn in_the_copy(&self, path: &Path) -> PathBuf {
        self.workspace.copy().join(path)
    }

    /// Whether the file at this relative path came from the build or a run, not from the user.
    pub fn has_made(&self, path: &Path) -> bool {
        let stamp =
            |folder: &Path| fs::metadata(folder.join(path)).and_then(|file| file.modified()).ok();
        stamp(self.workspace.copy()).is_some_and(|copied| Some(copied) != stamp(&self.config.root))
    }

    /// Whether the build has left the user's file at this relative path with the bytes that it had.
    pub fn is_as_copied(&self, path: &Path) -> bool {
        let bytes = |folder: &Path| fs::read(folder.join(path)).ok();
        bytes(self.workspace.copy()) == bytes(&self.config.root)
    }

    /// Leaves out of later builds whatever the workloads do not use.
    pub(super) fn narrow(&mut self, used: Option<&BTreeSet<PathBuf>>) -> Result<()> {
        let inputs = self.inputs.paths().map(PathBuf::as_path).chain(self.standard_input());
        self.training_inputs
            .get_or_init(|| inputs.filter(|it| it.is_file()).map(Into::into).collect());
        if let Some(program) = &mut self.program {
            program.narrow(used)?;
            let variant = self.baseline.variant.clone();
            self.baseline = candidate(variant, Some(program.baseline()), &self.config.workloads);
        }
        Ok(())
    }
}

fn layout(config: &Config, home: &Path) -> Layout {
    let has_remote_processes = config.reach == Reach::Daemon;
    let is_project = !matches!(config.subject, None | Some(Subject::Sources { .. }));
    Layout {
        root: config.root.clone(),
        study: home.into(),
        scratch: home.join(SCRATCH),
        inputs: config.inputs.clone(),
        outputs: config.outputs.clone(),
        skipped: own_files(&config.study_folder(), home),
        writable: config.writable.clone(),
        reversed_patches: config.reversed_patches.clone(),
        // Nothing would keep a remote process from writing to what is shared.
        complete: is_project || has_remote_processes,
        mount: !config.options.no_mount && config.reach == Reach::Descendants,
        has_remote_processes,
    }
}

/// What builds and runs must not see. A study may share its folder with files of the user's.
fn own_files(study: &Path, home: &Path) -> Vec<PathBuf> {
    let Ok(study) = study.canonicalize() else { return vec![home.into()] };
    let names =
        [SCRATCH, OBJECTS, KEPT_STDIN, CLAIMS, "study.db", "study.db-journal", "study.lock"];
    let log = CommandLog::path(&study);
    let is_ours = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let mut usual = names.iter().chain(&[".gitignore", "report.html", "profile.json"]);
        usual.any(|it| name == *it)
            || entry.path() == log
            || name.as_encoded_bytes().starts_with(b"slurm-")
    };
    if fs::read_dir(&study).into_iter().flatten().flatten().all(is_ours)
        && study.join(".gitignore").exists()
    {
        return vec![study, home.into()];
    }
    let inner = (home != study).then(|| home.into());
    names.iter().map(|name| study.join(name)).chain(inner).chain([log]).collect()
}

fn context(
    workspace: &Arc<Workspace>,
    supervisor: &Supervisor,
    baseline: &Variant,
    config: &Config,
    training_inputs: &Arc<OnceLock<Vec<PathBuf>>>,
) -> Result<Context> {
    let cache = workspace.study().join(OBJECTS);
    let made = DirBuilder::new().recursive(true).mode(PRIVATE).create(&cache);
    made.map_err(Error::io(format!("cannot create {}", cache.display())))?;
    Ok(Context {
        workspace: Arc::clone(workspace),
        supervisor: supervisor.clone(),
        cache,
        cache_limit: CACHE_LIMIT,
        memory_limit: Some(total_memory() / 4 * 3),
        parameters: baseline.delta.parameters.clone(),
        baseline_flags: baseline.delta.flags.clone(),
        training: config
            .tuning_workloads()
            .map(|it| config.workloads[it].script() + "\n")
            .collect(),
        training_inputs: Arc::clone(training_inputs),
    })
}

pub(super) fn candidate(
    variant: Variant,
    built: Option<Built>,
    workloads: &[Workload],
) -> Candidate {
    let values = variant.substitutions();
    let commands =
        workloads.iter().map(|w| CodeHash::of(substitute(&w.script(), &values).as_bytes()));
    let launcher = variant.launcher.iter().map(|script| CodeHash::of(script.as_bytes()));
    let code = built.iter().map(|built| built.image().code);
    let key = CodeHash::combine(code.chain(commands).chain(launcher));
    Candidate { variant, built, key }
}
