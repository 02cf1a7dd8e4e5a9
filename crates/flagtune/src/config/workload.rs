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
}

impl Workload {
    pub(super) fn new(run: &str, held_out: bool) -> Self {
        Self { run: run.into(), weight: ordinary_weight(), held_out }
    }
}

fn ordinary_weight() -> f64 {
    1.0
}
