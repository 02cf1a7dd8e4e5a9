//! Starting a server before a run of a workload, and stopping it afterwards.
//!
//! Every run gets a new server, so that none sees what an earlier one stored.

use std::thread;
use std::time::Duration;

use flagtune_measure::{Ending, Finished, Instant, Limits, Probes, Process, Server as Running};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};

use super::run::Conditions;
use super::{Attempt, Candidate, Cause, Lab, Stop};
use crate::config::Server;
use crate::error::{Error, refuse};
use crate::units::span;

/// How long a server has to get ready and to exit, unless `--timeout` is longer.
const PATIENCE: Duration = Duration::from_secs(60);

/// The pause between two tries of the `--ready` command.
const INTERVAL: Duration = Duration::from_millis(10);

/// The signals by which a server may be stopped. Any other is a crash.
const STOPPING: [i32; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM];

/// A shell's statuses for a command that it cannot execute or find.
const NOT_A_COMMAND: [i32; 2] = [126, 127];

/// The shell that starts the server outlives a SIGTERM, so that it can tell how the server ended.
const PREAMBLE: &str = "trap : TERM; ";

/// The server of one run.
pub(super) struct Service<'a> {
    pub lab: &'a Lab,
    pub server: &'a Server,
    pub candidate: &'a Candidate,
    /// Makes a process of one of the user's commands, in the place of this run.
    pub process_for: &'a dyn Fn(&str) -> Attempt<Process>,
}

/// Why a run with a server has failed.
enum Fault {
    /// What the server did wrong, as the rest of a sentence. Its own words are known once it has ended.
    Server(String),
    /// It has ended before it was ready, or stopped.
    EndedBefore(&'static str),
    Other(Stop),
}

impl From<Stop> for Fault {
    fn from(stop: Stop) -> Self {
        Self::Other(stop)
    }
}

impl Service<'_> {
    /// Runs `load` while the server is up. Its time is the load's alone, and all else that it used is
    /// the server's too.
    pub fn around(
        &self,
        conditions: &Conditions,
        load: impl FnOnce() -> Attempt<Finished>,
    ) -> Attempt<Finished> {
        let start = &self.server.start;
        self.refuse_a_stranger()?;
        let mut process = (self.process_for)(&format!("{PREAMBLE}{start}"))?;
        process.limits.memory = conditions.limits.memory;
        process.probes =
            Probes { inspector: process.probes.inspector, ..conditions.probes.clone() };
        process.foreground = true;
        let (server, loaded) = (self.lab.supervisor)
            .serve(&process, |running| self.attend(running, load))
            .map_err(Error::io(format!("cannot run `{start}`")))?;

        let fault = match (loaded, as_the_shell_saw(server.ending)) {
            (None, _) | (_, Ending::Cancelled) => return Err(Stop::Cancelled),
            (Some(Err(Fault::Other(stop))), _) => return Err(stop),
            (_, ending @ (Ending::OutOfMemory | Ending::Flooded)) => ending.to_string(),
            (Some(Err(Fault::Server(fault))), _) => fault,
            (Some(Err(Fault::EndedBefore(it))), ending) => format!("{ending} before it was {it}"),
            (Some(Ok(_)), ending @ Ending::Signalled(signal)) if !STOPPING.contains(&signal) => {
                format!("{ending} as it stopped")
            }
            (Some(Ok(mut finished)), _) => {
                finished.add_usage(server);
                return Ok(finished);
            }
        };
        let fault = match self.lab.workspace.last_stopped_write() {
            Some(path) => format!("was stopped before it changed {}", path.display()),
            None => fault,
        };
        Err(self.candidate.reject_run(Cause::Run, start, &fault, &server))
    }

    /// The load and the stop would otherwise go to a server of the user's own.
    fn refuse_a_stranger(&self) -> Attempt<()> {
        let ready = &self.server.ready;
        match self.ask(ready, self.patience())?.ending {
            Ending::Exited(0) => refuse!(
                "`{ready}` succeeds before the server has been started. Stop whatever answers it, \
                 or use another port; --ready must fail while the server is down"
            ),
            Ending::TimedOut => {
                refuse!(
                    "`{ready}` waits while the server is down; have it fail, and it is tried again"
                )
            }
            _ => Ok(()),
        }
    }

    fn patience(&self) -> Duration {
        self.lab.config.options.timeout.map_or(PATIENCE, |timeout| timeout.0.max(PATIENCE))
    }

    fn attend(
        &self,
        running: &mut Running,
        load: impl FnOnce() -> Attempt<Finished>,
    ) -> Result<Finished, Fault> {
        let patience = self.patience();
        self.await_ready(running, patience)?;
        let finished = load()?;
        if !matches!(finished.ending, Ending::Exited(_)) {
            return Ok(finished);
        }
        if !running.is_up() {
            return Err(Fault::EndedBefore("stopped"));
        }
        let Some(stop) = &self.server.stop else {
            let fault = || format!("did not end within {} of SIGTERM; give --stop", span(patience));
            return running
                .terminate(patience)
                .then_some(finished)
                .ok_or_else(|| Fault::Server(fault()));
        };
        // A stop command may well fail on the connection that the server closes.
        let stopped = self.ask(stop, patience)?;
        if is_no_command(&stopped) || !running.await_end(patience) {
            return Err(Fault::Server(format!(
                "did not end after `{stop}`, which {}",
                outcome(&stopped)
            )));
        }
        Ok(finished)
    }

    fn await_ready(&self, running: &mut Running, patience: Duration) -> Result<(), Fault> {
        let (ready, started) = (&self.server.ready, Instant::now());
        loop {
            thread::sleep(INTERVAL);
            let asked = self.ask(ready, patience)?;
            if !running.is_up() {
                return Err(Fault::EndedBefore("ready"));
            }
            if asked.succeeded() {
                return Ok(());
            }
            if is_no_command(&asked) || started.elapsed() > patience {
                let fault = format!("did not get ready: `{ready}` {}", outcome(&asked));
                return Err(Fault::Server(fault));
            }
        }
    }

    /// Runs a command that talks to the server.
    fn ask(&self, command: &str, time: Duration) -> Attempt<Finished> {
        let limits = Limits { time: Some(time), ..Limits::default() };
        let process = (self.process_for)(command)?;
        self.lab.run(command, process, Conditions { limits, ..Conditions::default() })
    }
}

/// A shell tells of a signal by its own exit status.
fn as_the_shell_saw(ending: Ending) -> Ending {
    match ending {
        Ending::Exited(status @ 129..160) => Ending::Signalled(status - 128),
        ending => ending,
    }
}

fn is_no_command(finished: &Finished) -> bool {
    NOT_A_COMMAND.map(Ending::Exited).contains(&finished.ending)
}

fn outcome(finished: &Finished) -> String {
    format!("{}\n{}", finished.ending, finished.message()).trim_end().into()
}
