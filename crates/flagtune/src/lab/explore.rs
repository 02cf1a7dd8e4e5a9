//! The first run of each workload, which shows what it reads and writes and how it exits.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Seek;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use flagtune_measure::{Ending, Probes, Watch, can_trace, without_pause};
use flagtune_toolchain::remove;

use super::files::Scrutiny;
use super::pipe::Pipe;
use super::run::{Conditions, Execution, Observation};
use super::{Cause, Lab, blame};
use crate::config::{KEPT_STDIN, Workload, names_file};
use crate::config::{conceal_input, reveal_input};
use crate::error::{Error, Result, refuse};
use crate::own_file::{self, Readers};

/// SAT solvers and their kin say with these that a problem has a solution, none, or a best one.
const SOLVER_STATUSES: [i32; 3] = [10, 20, 30];

/// From here on a status is the shell's own: not executable, not found, or killed by a signal.
const FIRST_SHELL_STATUS: i32 = 126;

/// A run that does little but open files takes this many times longer while it is explored.
const SLOWED_BY_INSPECTION: u32 = 30;

const FAULT: &str = "the baseline fails to run";

/// A first run.
struct Exploration {
    observation: Observation,
    /// The private files that it opened or executed, by their way from the user's folder.
    opened: Vec<PathBuf>,
}

impl Lab {
    /// Gives each workload's run, and the private files that they opened.
    pub(super) fn explore(
        &mut self,
        probes: Probes,
        note: &dyn Fn(String),
    ) -> Result<(Vec<Execution>, BTreeSet<PathBuf>)> {
        for path in &self.config.outputs {
            remove(&self.workspace.copy().join(path))
                .map_err(Error::io(path.display().to_string()))?;
        }
        self.restore_standard_input()?;
        let mut pipe = self.open_pipe()?;
        let (mut runs, mut opened) = (Vec::new(), BTreeSet::new());
        for workload in 0..self.config.workloads.len() {
            let first = self.explore_workload(workload, &probes, pipe.as_mut(), note)?;
            let Workload { run: command, held_out, .. } = &self.config.workloads[workload];
            if *held_out && !self.is_built(&first.opened) {
                refuse!(
                    "the held-out `{command}` never executes what the build makes, so it checks nothing"
                );
            }
            opened.extend(first.opened);
            self.exit_statuses[workload] = self.usual_status(command, &first.observation)?;
            if let Some(journal) = &first.observation.journal {
                self.inputs.add_read(journal, &self.workspace, &self.config.root);
            }
            runs.push(Execution::from(first.observation));
        }
        self.keep_standard_input()?;
        self.files().uncompared.extend(self.unseen_writes());

        let written = || runs.iter().flat_map(|run| &run.output.streams[2..]);
        let is_missing = |output: &&PathBuf| !written().any(|it| names_file(output, &it.name));
        if let Some(path) = self.config.outputs.iter().find(is_missing) {
            refuse!("no workload writes the --output-file {}", path.display());
        }
        Ok((runs, opened))
    }

    /// Describes the writes that the first runs could not show, on a machine that forbids ptrace.
    fn unseen_writes(&self) -> Option<String> {
        let is_wanted =
            !self.config.workloads.is_empty() && self.workspace.inspector(None).is_some();
        (is_wanted && !can_trace()).then(|| {
            let programs = self.workspace.unfollowed_programs().into_iter();
            let programs: String = programs.map(|name| format!("{name} or ")).collect();
            format!(
                "any file outside the project that {programs}a direct system call writes \
                 (ptrace is forbidden)"
            )
        })
    }

    /// Runs a workload until nothing has to be rearranged for it.
    fn explore_workload(
        &mut self,
        workload: usize,
        probes: &Probes,
        mut pipe: Option<&mut Pipe>,
        note: &dyn Fn(String),
    ) -> Result<Exploration> {
        let failed = || Error::io("cannot pass on standard input");
        loop {
            let (first, has_read_pipe) = match pipe.as_mut().filter(|pipe| !pipe.has_ended()) {
                Some(pipe) => {
                    let run =
                        |input: OwnedFd| self.first_run(workload, probes, Some(Arc::new(input)));
                    pipe.feed(note, run).map_err(failed())?
                }
                None => (without_pause(|| self.first_run_on_file(workload, probes)), false),
            };
            let command = &self.config.workloads[workload].run;
            self.workspace.refuse_unfollowed(&format!("`{command}`"))?;
            let stopped = self.workspace.take_stopped_writes();
            if !stopped.is_empty() {
                self.redirect(&stopped, command)?;
            } else if has_read_pipe {
                // Its time includes that of whatever fills the pipe, so it is repeated on the buffer.
                first?;
                self.reads_standard_input = true;
                pipe = None;
            } else {
                return first;
            }
        }
    }

    fn first_run_on_file(&mut self, workload: usize, probes: &Probes) -> Result<Exploration> {
        let input = self.open_standard_input()?;
        let first = self.first_run(workload, probes, input.clone())?;
        // The run has moved the position of a file that it has read.
        let position = input.and_then(|it| File::from(it.try_clone().ok()?).stream_position().ok());
        self.reads_standard_input |= position.is_some_and(|position| position > 0);
        Ok(first)
    }

    fn first_run(
        &self,
        workload: usize,
        probes: &Probes,
        input: Option<Arc<OwnedFd>>,
    ) -> Result<Exploration> {
        self.undo_last_run()?;
        let unwatchable = || Error::io("cannot watch the copy");
        let watch = Watch::start(self.workspace.mirror()).map_err(unwatchable())?;
        let (mut limits, probes) = (self.limits[workload], probes.clone());
        if self.config.options.timeout.is_some() {
            limits.time = limits.time.map(|time| time * SLOWED_BY_INSPECTION);
        }
        let scrutiny = Scrutiny::Exploring;
        let conditions = Conditions { limits, probes, scrutiny, ..Conditions::default() };
        let observation = blame(self.observe(&self.baseline, workload, conditions, input), FAULT)?;
        let from_root = |file| self.workspace.way_to(&self.workspace.mirror().join(file));
        let opened = watch.finish().map_err(unwatchable())?.into_iter().map(from_root).collect();
        Ok(Exploration { observation, opened })
    }

    /// The status with which every run of a workload must exit.
    fn usual_status(&self, command: &str, observation: &Observation) -> Result<i32> {
        let Observation { finished, journal, .. } = observation;
        let named = &self.config.options.exit_status;
        let is_usual = |status| {
            status == 0
                || named.iter().any(|&named| i32::from(named) == status)
                || SOLVER_STATUSES.contains(&status) && finished.stderr.trim_ascii().is_empty()
        };
        let fault = match finished.ending {
            Ending::Exited(status) if is_usual(status) => return Ok(status),
            ending if let Some(file) = journal.as_ref().and_then(|it| it.refused_write()) => {
                format!("{ending}, and was kept from writing {} (see --writable)", file.display())
            }
            ending @ Ending::Exited(status @ ..FIRST_SHELL_STATUS) => {
                format!("{ending} (if that is normal, give --exit-status {status})")
            }
            ending => ending.to_string(),
        };
        blame(Err(self.baseline.reject_run(Cause::Run, command, &fault, finished)), FAULT)
    }

    fn open_pipe(&mut self) -> Result<Option<Pipe>> {
        if !self.config.takes_own_stdin {
            return Ok(None);
        }
        let buffer = self.workspace.folder("input")?.join("stdin");
        let pipe = Pipe::open(buffer).map_err(Error::io("cannot keep standard input"))?;
        self.standard_input = Some(pipe.buffer().into());
        Ok(Some(pipe))
    }

    /// A study keeps what came through a pipe, for `verify` and `explain`.
    fn keep_standard_input(&mut self) -> Result<()> {
        let Some(file) = self.standard_input().map(PathBuf::from) else { return Ok(()) };
        if !self.config.takes_own_stdin {
            self.inputs.add_in_place(file);
        } else if let Ok(study) = self.config.study_folder().canonicalize()
            && self.home.starts_with(&study)
        {
            let kept = study.join(KEPT_STDIN);
            let failed = Error::io(format!("cannot keep standard input in {}", kept.display()));
            let concealed = fs::read_to_string(&file).ok().and_then(|text| conceal_input(&text));
            let keep = |()| match concealed {
                Some(text) => own_file::replace(&kept, text.as_bytes(), Readers::User),
                None => fs::hard_link(file, &kept),
            };
            remove(&kept).and_then(keep).map_err(failed)?;
        }
        Ok(())
    }

    /// Gives the input that a study kept its secrets back.
    fn restore_standard_input(&mut self) -> Result<()> {
        let is_kept = |file: &&PathBuf| file.ends_with(KEPT_STDIN) && !self.config.takes_own_stdin;
        let kept = self.standard_input.as_ref().filter(is_kept);
        let text = kept.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        if let Some(revealed) = reveal_input(&text)? {
            let file = self.workspace.folder("input")?.join("stdin");
            fs::write(&file, revealed).map_err(Error::io("cannot restore standard input"))?;
            self.standard_input = Some(file);
        }
        Ok(())
    }
}
