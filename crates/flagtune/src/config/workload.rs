//! The commands whose performance is tuned.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One command that runs the program: a `[[workload]]` table, `--run` or `--held-out`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Workload {
    /// The shell command.
    pub run: String,
    /// Its weight in the geometric mean over workloads.
    #[serde(default = "ordinary_weight")]
    pub weight: f64,
    /// Whether it is kept from the search, and used only to confirm the answer.
    #[serde(default, alias = "held_out")]
    pub held_out: bool,
    /// The server that it talks to [default: that of `start`, `ready` and `stop`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<Server>,
}

/// The shell commands around each run of a workload that talks to a server. None of them is timed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// Runs the server, in the foreground or as a daemon.
    pub start: String,
    /// Succeeds once the server answers, and fails while it is down.
    pub ready: String,
    /// Asks the server to exit [default: SIGTERM].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<String>,
}

impl Workload {
    pub(super) fn new(run: &str, held_out: bool) -> Self {
        Self { run: run.into(), weight: ordinary_weight(), held_out, server: None }
    }

    /// Its own command, and those of its server.
    pub(crate) fn commands(&self) -> impl Iterator<Item = &String> {
        [self.program_command()].into_iter().chain(self.clients())
    }

    /// The commands that talk to its server, if it has one.
    pub(crate) fn clients(&self) -> impl Iterator<Item = &String> {
        self.server.iter().flat_map(|it| [&self.run, &it.ready].into_iter().chain(&it.stop))
    }

    /// The command that starts the program that is tuned.
    pub(crate) fn program_command(&self) -> &String {
        self.server.as_ref().map_or(&self.run, |server| &server.start)
    }

    /// One command that does all of a run, for a user to repeat it by hand.
    pub(crate) fn script(&self) -> String {
        let Some(Server { start, ready, stop }) = &self.server else { return self.run.clone() };
        let (run, stop) = (&self.run, stop.as_deref().unwrap_or("kill $!"));
        format!("({start}) & until ({ready}); do sleep 1; done; ({run}); ({stop}); wait")
    }
}

fn ordinary_weight() -> f64 {
    1.0
}
