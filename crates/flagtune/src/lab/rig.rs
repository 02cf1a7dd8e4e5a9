//! Building a variant and running it, in a private copy of the user's folder.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use flagtune_check::{Output, Stream};
use flagtune_measure::{
    CodeHash, Ending, Finished, Image, Limits, Probes, Process, Supervisor, total_memory,
};
use flagtune_toolchain::{
    Built, Context, Facts, Installed, Layout, Program, Subject, Workspace, prepare, substitute,
};

use signal_hook::consts::{SIGKILL, SIGTERM};

use super::circumstances::Outset;
use super::confine::confined;
use super::traces::Traces;
use super::{Attempt, Cause, Rejection, Stop};
use crate::config::{Config, Reach, Workload};
use crate::error::{Error, Result, refuse};
use crate::record::Footprint;
use crate::space::Variant;

/// The object cache, which outlives a rig so that a study that was stopped resumes quickly.
const OBJECTS: &str = "flagtune-objects";

/// The object cache's share of the disk.
const CACHE_LIMIT: u64 = 1 << 30;

/// A run with nothing to scale its limit from is taken to hang after this long.
const LONGEST_FIRST_RUN: Duration = Duration::from_secs(3600);

/// A variant that has been built.
#[derive(Clone)]
pub(crate) struct Contestant {
    pub variant: Variant,
    /// `None` when there is nothing to build.
    pub built: Option<Built>,
    /// Equal for contestants with the same code and the same run commands.
    pub key: CodeHash,
}

impl Contestant {
    pub fn image(&self) -> Option<&Image> {
        self.built.as_ref().map(Built::image)
    }

    pub fn reject(&self, cause: Cause, detail: impl std::fmt::Display) -> Stop {
        Stop::Rejected(Rejection::new(cause, detail), Some(self.key))
    }
}

/// How to run one command.
#[derive(Clone, Default)]
pub(super) struct Conditions {
    pub limits: Limits,
    pub probes: Probes,
    /// Run a new copy of the program.
    pub fresh: bool,
}

/// A run that succeeded. Its streams have moved from `finished` to `output`.
pub(super) struct Execution {
    pub finished: Finished,
    pub output: Output,
}

pub(crate) struct Rig {
    pub config: Config,
    pub supervisor: Supervisor,
    pub baseline: Contestant,
    /// The wall time of the baseline's build.
    pub baseline_build_time: Duration,
    /// The limits of each workload.
    pub(super) limits: Vec<Limits>,
    /// The files that each workload writes.
    pub(super) traces: Vec<Traces>,
    /// The user's commands, as they are run.
    confined: HashMap<String, String>,
    /// The time limit of the `--check` command, once the baseline has set it.
    pub(super) check_limit: Option<Duration>,
    /// The workloads use several cores, so a build beside them would change their time.
    pub(super) runs_alone: bool,
    pub(super) program: Option<Box<dyn Program>>,
    pub(super) workspace: Arc<Workspace>,
}

impl Rig {
    /// Copies the user's folder into `home`, and builds the baseline there.
    pub fn new(mut config: Config, supervisor: Supervisor, home: &Path) -> Result<Self> {
        let workspace = Arc::new(Workspace::create(Layout {
            root: config.root.clone(),
            study: home.into(),
            scratch: home.join("flagtune-scratch"),
            inputs: config.inputs.clone(),
            outputs: config.outputs.clone(),
            skipped: config.study_folder().canonicalize().into_iter().collect(),
            complete: !matches!(config.subject, None | Some(Subject::Sources { .. })),
            mount: !config.options.no_mount && config.reach == Reach::Descendants,
        })?);
        let variant = Variant::baseline(&config.parameters);
        let context = Context {
            workspace: Arc::clone(&workspace),
            supervisor: supervisor.clone(),
            cache: home.join(OBJECTS),
            cache_limit: CACHE_LIMIT,
            memory_limit: Some(total_memory() / 4 * 3),
            parameters: variant.recipe.parameters.clone(),
            baseline_flags: variant.recipe.flags.clone(),
        };
        let started = Instant::now();
        let program = config.subject.as_ref().map(|s| prepare(s, context)).transpose()?;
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
        let commands = config.workloads.iter().map(|workload| &workload.run);
        let commands = commands.chain(&config.options.check).chain(&config.options.features);
        let confined =
            commands.map(|command| Ok((command.clone(), confined(command, &workspace, &config)?)));
        Ok(Self {
            confined: confined.collect::<Result<_>>()?,
            traces: vec![Traces::default(); config.workloads.len()],
            baseline: contestant(variant, built, &config.workloads),
            baseline_build_time: started.elapsed(),
            limits: vec![limits; config.workloads.len()],
            check_limit: None,
            runs_alone: config.reach > Reach::Descendants,
            config,
            supervisor,
            program,
            workspace,
        })
    }

    /// Frees the disk that rigs in `home` have kept. Whatever is left is only a cache.
    pub fn forget_objects(home: &Path) {
        let _ = fs::remove_dir_all(home.join(OBJECTS));
    }

    /// Lends `work` a rig that belongs to no study.
    pub fn with_temporary<T>(config: &Config, work: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        let failed = || Error::io("cannot make a temporary folder");
        let home = tempfile::tempdir().map_err(failed())?;
        work(Self::new(
            config.clone(),
            config.supervisor()?,
            &home.path().canonicalize().map_err(failed())?,
        )?)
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
    pub fn footprint(&self, contestant: &Contestant) -> Option<Footprint> {
        let built = contestant.built.as_ref()?;
        let named = built.images_at(&self.config.images, &self.workspace);
        let image = named.as_ref().unwrap_or(built.image());
        Some(Footprint { flash: image.flash, ram: image.ram })
    }

    /// `text` with the user's folder in place of this private copy, whose path is each worker's own.
    pub fn as_the_user_sees(&self, text: &str) -> String {
        text.replace(&*self.workspace.copy().to_string_lossy(), &self.config.root.to_string_lossy())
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
        if let Some(program) = &mut self.program {
            program.narrow(used)?;
            let variant = self.baseline.variant.clone();
            self.baseline = contestant(variant, Some(program.baseline()), &self.config.workloads);
        }
        Ok(())
    }

    /// Runs a workload, and gathers everything that it wrote.
    pub(super) fn execute(
        &self,
        contestant: &Contestant,
        workload: usize,
        conditions: Conditions,
    ) -> Attempt<Execution> {
        let _quiet = self.runs_alone.then(|| self.supervisor.hold());
        let (copy, traces) = (self.workspace.copy(), &self.traces[workload]);
        let undone =
            traces.undo(copy, &self.config.root).map_err(Error::io("cannot undo the last run"))?;
        let outset = Outset::now();
        let mut finished =
            self.start(contestant, &self.config.workloads[workload].run, conditions)?;
        let circumstances = Some(outset.until(&finished));
        let mut streams = vec![
            Stream { name: "stdout".into(), bytes: std::mem::take(&mut finished.stdout) },
            Stream { name: "stderr".into(), bytes: std::mem::take(&mut finished.stderr) },
        ];
        streams
            .extend(traces.read(copy, &undone).map_err(Error::io("cannot read what a run wrote"))?);
        Ok(Execution { finished, output: Output { streams, circumstances } })
    }

    /// Runs one of the user's commands with `contestant` in place; anything but success rejects it.
    pub(super) fn start(
        &self,
        contestant: &Contestant,
        command: &str,
        conditions: Conditions,
    ) -> Attempt<Finished> {
        let (_installed, process) = self.prepare(contestant, command, conditions.fresh)?;
        self.run(contestant, command, process, conditions)
    }

    /// The process for one of the user's commands, and what keeps `contestant` in place for it.
    pub(super) fn prepare(
        &self,
        contestant: &Contestant,
        command: &str,
        fresh: bool,
    ) -> Attempt<(Option<Installed<'_>>, Process)> {
        let program = self.program.as_ref().zip(contestant.built.as_ref());
        let installed = program.map(|(p, built)| p.install(built, fresh)).transpose()?;
        let mut values = contestant.variant.substitutions();
        match installed.as_ref().and_then(|installed| installed.exe()) {
            Some(exe) => drop(values.insert("exe".into(), exe.to_string_lossy().into_owned())),
            None if command.contains("{exe}") && !command.contains("${exe}") => {
                refuse!(
                    "`{command}`: {{exe}} is for sources and Cargo; name the program by its path"
                )
            }
            None => {}
        }
        let confined = self.confined.get(command).map_or(command, String::as_str);
        let mut process = self.workspace.shell(&substitute(confined, &values));
        // For our stand-in for srun, whose ranks would not see the mount.
        process
            .env
            .push(("FLAGTUNE_MOUNTED".into(), self.workspace.is_mounted().then(|| "1".into())));
        Ok((installed, process))
    }

    /// Runs the `process` that was made from the user's `command`.
    pub(super) fn run(
        &self,
        contestant: &Contestant,
        command: &str,
        mut process: Process,
        conditions: Conditions,
    ) -> Attempt<Finished> {
        process.limits = conditions.limits;
        process.probes = conditions.probes;
        process.foreground = true;
        let finished = (self.supervisor.run(&process))
            .map_err(Error::io(format!("cannot run `{command}`")))?;

        if matches!(finished.ending, Ending::Signalled(SIGTERM | SIGKILL)) {
            // A job system signals a whole step at once. If so, our own signal is about to arrive.
            thread::sleep(Duration::from_millis(200));
        }
        let cause = match finished.ending {
            Ending::Exited(0) => return Ok(finished),
            Ending::Cancelled => return Err(Stop::Cancelled),
            Ending::TimedOut => Cause::Timeout,
            _ => Cause::Run,
        };
        let detail = format!("`{command}` {}\n{}", finished.ending, finished.message());
        Err(contestant.reject(cause, detail.trim_end()))
    }
}

pub(super) fn contestant(
    variant: Variant,
    built: Option<Built>,
    workloads: &[Workload],
) -> Contestant {
    let values = variant.substitutions();
    let commands = workloads.iter().map(|w| CodeHash::of(substitute(&w.run, &values).as_bytes()));
    let key = CodeHash::combine(built.iter().map(|built| built.image().code).chain(commands));
    Contestant { variant, built, key }
}
