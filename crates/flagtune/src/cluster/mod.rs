//! Workers on other machines.
//!
//! Each is a long-lived `flagtune worker` that talks over its stdin and stdout, so no port is opened
//! and the site's own tools do the authenticating. Slurm, SSH and a launcher template differ only
//! in the command that starts one.

mod link;
mod scratch;
mod slurm;
mod stdio;
mod wire;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use flagtune_toolchain::substitute;
use rustix::process::{Signal, set_parent_process_death_signal};

pub(crate) use self::link::{Link, News};
pub use self::slurm::submit;
pub(crate) use self::slurm::{Allocation, Wait};
pub use self::stdio::serve_worker;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::units::shell_words;

/// How to start one worker.
#[derive(Clone, Debug)]
pub(crate) struct Launch {
    /// The machine that it runs on.
    pub name: String,
    program: &'static str,
    arguments: Vec<String>,
}

/// The machines of a study. A Slurm allocation that was made for it lasts until this is dropped.
pub(crate) struct Site {
    pub launches: Vec<Launch>,
    /// How long the machines can be used for, if there is a limit.
    pub time_left: Option<Duration>,
    _allocation: Option<Allocation>,
}

impl Site {
    /// `None` for a study that runs on this machine alone.
    pub fn reach(config: &Config, study: &Path, wait: Wait) -> Result<Option<Self>> {
        let (options, cluster) = (&config.options, &config.cluster);
        if let Some(nodes) = options.slurm {
            let allocation = Allocation::obtain(nodes, config, wait)?;
            let launches = allocation.launches(&worker_command(config)?, cluster, study)?;
            return Ok(Some(Self {
                launches,
                time_left: allocation.time_left()?,
                _allocation: Some(allocation),
            }));
        }
        let hosts = if cluster.launcher.is_some() { &cluster.hosts } else { &options.ssh };
        if hosts.is_empty() {
            return Ok(None);
        }
        let worker = worker_command(config)?;
        let launches = hosts.chunks(cluster.nodes_per_trial()).map(|group| {
            let setting = ["env".into(), format!("{NODES_VARIABLE}={}", group.join(","))];
            let (name, command) = (group[0].clone(), shell_words(setting.iter().chain(&worker)));
            let (program, arguments) = match &cluster.launcher {
                Some(template) => {
                    let line = substitute(template, &[("host".into(), name.clone())].into());
                    ("sh", vec!["-c".into(), line.replace("{command}", &command)])
                }
                None => {
                    // The first value of an option wins, so the user's come first. A prompt could
                    // not be answered, and a terminal would mangle the messages.
                    let ours = [
                        "-T",
                        "-o",
                        "BatchMode=yes",
                        "-o",
                        "ConnectTimeout=60",
                        "--",
                        &name,
                        &command,
                    ]
                    .map(String::from);
                    ("ssh", cluster.arguments.iter().cloned().chain(ours).collect())
                }
            };
            Launch { name, program, arguments }
        });
        Ok(Some(Self { launches: launches.collect(), time_left: None, _allocation: None }))
    }
}

/// Tells a run command which machines are its own, separated by commas.
const NODES_VARIABLE: &str = "FLAGTUNE_NODES";

fn worker_command(config: &Config) -> Result<Vec<String>> {
    Ok(vec![program(config)?, "worker".into()])
}

fn program(config: &Config) -> Result<String> {
    let this = env::current_exe().map_err(Error::io("cannot find this program"))?;
    // Another program that uses the library cannot be a worker itself.
    let usual = if this.ends_with("flagtune") { this } else { "flagtune".into() };
    Ok(config.cluster.program.as_ref().unwrap_or(&usual).to_string_lossy().into_owned())
}

/// Keeps Ctrl-C from reaching `command`, so that things end in order, and ends it if this thread
/// dies without ending it.
fn tether(command: &mut Command) -> &mut Command {
    let on_death = || set_parent_process_death_signal(Some(Signal::TERM)).map_err(io::Error::from);
    // SAFETY: between fork and exec it makes one system call, and allocates nothing.
    unsafe { command.process_group(0).pre_exec(on_death) }
}

/// Waits for `child` until `deadline`.
fn has_exited_by(child: &mut Child, deadline: Instant) -> bool {
    // Before Linux 5.3 no system call waits for one process with a time limit.
    while matches!(child.try_wait(), Ok(None)) {
        if Instant::now() >= deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}
