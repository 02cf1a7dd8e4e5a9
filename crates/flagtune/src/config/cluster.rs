//! The `[cluster]` table.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Options;
use crate::error::{Result, refuse};
use crate::values::{Span, one_or_many, words};

const MOST_WORKERS: usize = 4096;

/// How workers are started on other machines.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Cluster {
    /// The Slurm partition to ask for.
    pub partition: Option<String>,
    /// The Slurm account to charge.
    pub account: Option<String>,
    /// The job's time limit, in Slurm's own form; by default a little over the budget.
    pub time: Option<String>,
    /// More arguments for `salloc` and `sbatch`, or for `ssh`.
    #[serde(deserialize_with = "words")]
    pub arguments: Vec<String>,
    /// How many nodes each worker has for its runs.
    pub nodes_per_trial: Option<usize>,
    /// For another job system: a shell command that runs `{command}` on `{host}`.
    pub launcher: Option<String>,
    /// The launcher is run once for each of these.
    #[serde(deserialize_with = "one_or_many")]
    pub hosts: Vec<String>,
    /// The flagtune that workers run; by default this one, by its path.
    pub program: Option<PathBuf>,
    /// Where workers build; by default their `$TMPDIR` or `/tmp`.
    pub scratch: Option<PathBuf>,
    /// How often each side shows that it is alive.
    pub heartbeat: Option<Span>,
}

impl Cluster {
    pub(crate) fn nodes_per_trial(&self) -> usize {
        self.nodes_per_trial.unwrap_or(1)
    }

    pub(crate) fn heartbeat(&self) -> Duration {
        self.heartbeat.map_or(Duration::from_secs(10), |span| span.0)
    }

    /// How long a silence means that the other side is gone.
    pub(crate) fn patience(&self) -> Duration {
        6 * self.heartbeat()
    }
}

/// The `[cluster]` table of `options`, once it makes sense with `--slurm` and `--ssh`.
pub(super) fn checked(options: &Options) -> Result<Cluster> {
    let cluster = options.cluster.clone().unwrap_or_default();
    let machines = match (options.slurm, options.ssh.len(), &cluster.launcher) {
        (None, 0, None) => return Ok(cluster),
        (Some(nodes), 0, None) => nodes,
        (None, hosts, None) => hosts,
        (None, 0, Some(launcher)) if launcher.contains("{command}") => cluster.hosts.len(),
        (None, 0, Some(_)) => {
            refuse!("the launcher needs {{command}}, where the worker is started")
        }
        _ => refuse!("give only one of --slurm, --ssh and a launcher"),
    };
    if !(1..=MOST_WORKERS).contains(&machines) {
        refuse!("a study takes from 1 to {MOST_WORKERS} nodes or `hosts`, not {machines}");
    }
    if let Some(host) = options.ssh.iter().find(|host| host.is_empty() || host.starts_with('-')) {
        refuse!("--ssh `{host}` is not a host; options for ssh go in `arguments` under [cluster]");
    }
    let group = cluster.nodes_per_trial();
    if group == 0 || machines % group != 0 {
        refuse!("{machines} nodes cannot be divided into trials of {group} (`nodes-per-trial`)");
    }
    Ok(cluster)
}
