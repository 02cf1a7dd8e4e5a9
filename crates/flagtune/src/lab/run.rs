//! Running the user's commands with a candidate in place.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use flagtune_check::{Circumstances, Output, Stream};
use flagtune_measure::{Ending, Finished, Limits, Probes, Process, without_pause};
use flagtune_toolchain::{Installed, Installer, Workspace, substitute};
use signal_hook::consts::{SIGKILL, SIGTERM};

use super::circumstances::Outset;
use super::confine::confined;
use super::files::{Journal, RunFiles, Scrutiny};
use super::server::Service;
use super::{Attempt, Candidate, Cause, Lab, Stop};
use crate::config::Workload;
use crate::error::{Error, Result, refuse};

const CANNOT_UNDO: &str = "cannot undo the last run";

/// How to run one command.
#[derive(Clone, Default)]
pub(super) struct Conditions {
    pub limits: Limits,
    pub probes: Probes,
    /// Run a new copy of the program.
    pub fresh: bool,
    pub scrutiny: Scrutiny,
    /// The same program has been inspected on this workload, so this run's time need not include that.
    pub is_trusted: bool,
}

/// A private copy of the user's folder that commands run in.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub workspace: &'a Workspace,
    /// `None` when there is nothing to build.
    pub installer: Option<&'a Installer>,
    /// It is locked for the whole of a run.
    pub files: &'a Mutex<RunFiles>,
}

impl<'a> Site<'a> {
    fn files(self) -> MutexGuard<'a, RunFiles> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Where this process finds the candidate's programs and libraries once they are in place.
    fn images_of(self, candidate: &Candidate) -> Vec<PathBuf> {
        let program = self.installer.zip(candidate.built.as_ref());
        program.map(|(installer, built)| installer.places(built)).unwrap_or_default()
    }

    /// Puts the files back as every run must find them, and keeps them so while the guard lives.
    pub fn reset_for(self, candidate: &Candidate) -> Result<MutexGuard<'a, RunFiles>> {
        let mut files = self.files();
        files.undo(&self.images_of(candidate)).map_err(Error::io(CANNOT_UNDO))?;
        Ok(files)
    }
}

/// Keeps a site ready for one run of a workload, from its start until its results are gathered.
pub(super) struct Occupancy<'a> {
    workload: usize,
    files: MutexGuard<'a, RunFiles>,
    images: Vec<PathBuf>,
    journal: Option<Arc<Journal>>,
    outset: Outset,
    installed: Option<Installed<'a>>,
}

/// A run of a workload. Its streams have moved from `finished` to `output`.
pub(super) struct Execution {
    pub finished: Finished,
    pub output: Output,
}

/// A run of a workload, however it ended. Its streams are still in `finished`.
pub(super) struct Observation {
    pub finished: Finished,
    /// The results that it left in files.
    files: Vec<Stream>,
    circumstances: Circumstances,
    pub journal: Option<Arc<Journal>>,
}

impl From<Observation> for Execution {
    fn from(Observation { mut finished, files, circumstances, .. }: Observation) -> Self {
        let mut streams = vec![
            Stream { name: "stdout".into(), bytes: std::mem::take(&mut finished.stdout) },
            Stream { name: "stderr".into(), bytes: std::mem::take(&mut finished.stderr) },
        ];
        streams.extend(files);
        Self { finished, output: Output { streams, circumstances: Some(circumstances) } }
    }
}

impl Lab {
    /// Runs a workload, and gathers everything that it wrote. It must exit as the baseline does.
    pub(super) fn execute(
        &self,
        candidate: &Candidate,
        workload: usize,
        conditions: Conditions,
    ) -> Attempt<Execution> {
        let observation = without_pause(|| {
            self.observe(candidate, workload, conditions.clone(), self.open_standard_input()?)
        })?;
        self.accept(candidate, workload, observation)
    }

    /// Rejects `candidate` unless its run exited as the baseline does.
    pub(super) fn accept(
        &self,
        candidate: &Candidate,
        workload: usize,
        observation: Observation,
    ) -> Attempt<Execution> {
        let command = &self.config.workloads[workload].run;
        self.expect(self.exit_statuses[workload], candidate, command, &observation.finished)?;
        Ok(observation.into())
    }

    /// Runs a workload on the files that every run starts from.
    pub(super) fn observe(
        &self,
        candidate: &Candidate,
        workload: usize,
        conditions: Conditions,
        input: Option<Arc<OwnedFd>>,
    ) -> Attempt<Observation> {
        let _quiet = self.runs_alone.then(|| self.supervisor.hold());
        let (occupancy, process) = self.occupy(self.site(), candidate, workload, &conditions)?;
        let (Workload { run, server, .. }, load) =
            (&self.config.workloads[workload], Process { input, ..process });
        let finished = match server {
            None => self.run(run, load, conditions),
            Some(server) => {
                let inspector = load.probes.inspector.clone();
                let process_for = |command: &str| {
                    let installed = occupancy.installed.as_ref();
                    let mut process =
                        self.process_for(&self.workspace, installed, candidate, command)?;
                    process.probes.inspector = inspector.clone();
                    Ok(process)
                };
                let service = Service { lab: self, server, candidate, process_for: &process_for };
                service.around(&conditions, || self.run(run, load, conditions.clone()))
            }
        };
        self.gather(occupancy, finished)
    }

    /// Readies `site` for a run of a workload, and gives the process to run.
    pub(super) fn occupy<'a>(
        &self,
        site: Site<'a>,
        candidate: &Candidate,
        workload: usize,
        conditions: &Conditions,
    ) -> Attempt<(Occupancy<'a>, Process)> {
        let command = &self.config.workloads[workload].run;
        let (mut files, images) = (site.reset_for(candidate)?, site.images_of(candidate));
        let (installed, mut process) = self.prepare(site, candidate, command, conditions.fresh)?;
        let journal = files.begin(workload, conditions.scrutiny);
        if let Some(journal) = &journal {
            process.probes.inspector = site.workspace.inspector(Some(journal.clone()));
        } else if conditions.is_trusted {
            process.probes.inspector = None;
        }
        let outset = Outset::now();
        Ok((Occupancy { workload, files, images, journal, outset, installed }, process))
    }

    /// Finds what a run has written, so that it is undone even if the run was stopped.
    pub(super) fn gather(
        &self,
        occupancy: Occupancy,
        finished: Attempt<Finished>,
    ) -> Attempt<Observation> {
        let Occupancy { workload, mut files, images, journal, outset, installed: _installed } =
            occupancy;
        let usual = Ending::Exited(self.exit_statuses[workload]);
        let has_failed = !finished.as_ref().is_ok_and(|it| it.ending == usual);
        let changes = files.end(workload, journal.as_deref(), &images, has_failed);
        let finished = finished?;
        let circumstances = outset.until(&finished);
        let files = match finished.ending {
            Ending::Exited(_) => files.read(&changes, &images, &self.config),
            _ => Ok(Vec::new()),
        };
        let files = files.map_err(Error::io("cannot read what a run wrote"))?;
        Ok(Observation { finished, files, circumstances, journal })
    }

    pub(super) fn undo_last_run(&self) -> Result<()> {
        self.site().reset_for(&self.baseline).map(drop)
    }

    /// Sends later writes to the `stopped` paths to a copy. `command` was about to make them.
    pub(super) fn redirect(&self, stopped: &[PathBuf], command: &str) -> Result<()> {
        self.undo_last_run()?;
        self.workspace.redirect(stopped, &format!("`{command}`"))?;
        self.files().accept_present_files();
        Ok(())
    }

    /// The copy that the baseline was built in.
    pub(super) fn site(&self) -> Site<'_> {
        let installer = self.program.as_ref().map(|program| program.installer());
        Site { workspace: &self.workspace, installer, files: &self.files }
    }

    pub(super) fn files(&self) -> MutexGuard<'_, RunFiles> {
        self.site().files()
    }

    /// Each run opens it anew, so that it starts at the beginning.
    pub(super) fn open_standard_input(&self) -> Result<Option<Arc<OwnedFd>>> {
        let open = |file: &PathBuf| {
            let failed = Error::io(format!("cannot read the standard input {}", file.display()));
            File::open(file).map(|file| Arc::new(file.into())).map_err(failed)
        };
        self.standard_input.as_ref().map(open).transpose()
    }

    /// Runs a command that is no workload; anything but success rejects `candidate`.
    pub(super) fn start(
        &self,
        candidate: &Candidate,
        command: &str,
        conditions: Conditions,
    ) -> Attempt<Finished> {
        let (_installed, process) =
            self.prepare(self.site(), candidate, command, conditions.fresh)?;
        let finished = self.run(command, process, conditions)?;
        self.expect(0, candidate, command, &finished).map(|()| finished)
    }

    /// The process for one of the user's commands, and what keeps `candidate` in place for it.
    pub(super) fn prepare<'a>(
        &self,
        Site { workspace, installer, .. }: Site<'a>,
        candidate: &Candidate,
        command: &str,
        fresh: bool,
    ) -> Attempt<(Option<Installed<'a>>, Process)> {
        let program = installer.zip(candidate.built.as_ref());
        let installed = program.map(|(it, built)| it.install(built, fresh)).transpose()?;
        let process = self.process_for(workspace, installed.as_ref(), candidate, command)?;
        Ok((installed, process))
    }

    fn process_for(
        &self,
        workspace: &Workspace,
        installed: Option<&Installed>,
        candidate: &Candidate,
        command: &str,
    ) -> Attempt<Process> {
        let mut values = candidate.variant.substitutions();
        match installed.and_then(|installed| installed.exe()) {
            Some(exe) => drop(values.insert("exe".into(), exe.to_string_lossy().into_owned())),
            None if command.contains("{exe}") && !command.contains("${exe}") => {
                refuse!(
                    "`{command}`: {{exe}} is for sources and Cargo; name the program by its path"
                )
            }
            None => {}
        }
        let mut process = self.launched(candidate, command, |command| {
            workspace.shell(&substitute(&confined(command, workspace), &values))
        });
        // For our stand-in for srun, whose ranks would not see the mount.
        process.env.push(("FLAGTUNE_MOUNTED".into(), workspace.is_mounted().then(|| "1".into())));
        Ok(process)
    }

    /// Runs the `process` that was made from the user's `command`, to whatever end.
    pub(super) fn run(
        &self,
        command: &str,
        mut process: Process,
        conditions: Conditions,
    ) -> Attempt<Finished> {
        process.limits = conditions.limits;
        process.probes = Probes { inspector: process.probes.inspector, ..conditions.probes };
        process.foreground = true;
        let finished = (self.supervisor.run(&process))
            .map_err(Error::io(format!("cannot run `{command}`")))?;
        match finished.ending {
            Ending::Cancelled => return Err(Stop::Cancelled),
            // A job system signals a whole step at once. If so, our own signal is about to arrive.
            Ending::Signalled(SIGTERM | SIGKILL)
                if self.workspace.last_stopped_write().is_none() =>
            {
                thread::sleep(Duration::from_millis(200));
            }
            _ => {}
        }
        Ok(finished)
    }

    /// Rejects `candidate` unless its run of `command` exited with this `status`.
    pub(super) fn expect(
        &self,
        status: i32,
        candidate: &Candidate,
        command: &str,
        finished: &Finished,
    ) -> Attempt<()> {
        let Finished { ending, .. } = finished;
        let (cause, fault) = match *ending {
            Ending::Exited(its) if its == status => return Ok(()),
            Ending::Exited(_) if status != 0 => (Cause::Run, format!("{ending}, not {status}")),
            Ending::TimedOut => (Cause::Timeout, ending.to_string()),
            Ending::Signalled(SIGKILL) if let Some(path) = self.workspace.last_stopped_write() => {
                (Cause::Run, format!("was stopped before it changed {}", path.display()))
            }
            _ => (Cause::Run, ending.to_string()),
        };
        Err(candidate.reject_run(cause, command, &fault, finished))
    }
}

impl Candidate {
    pub(super) fn reject_run(
        &self,
        cause: Cause,
        command: &str,
        fault: &str,
        finished: &Finished,
    ) -> Stop {
        self.reject(cause, format!("`{command}` {fault}\n{}", finished.message()).trim_end())
    }
}
