//! What one workload's output must be.

use flagtune_check::{Mismatch, Oracle, Output, Rules, Unverifiable};

use super::stop::without_secrets;
use crate::config::Config;
use crate::error::{Error, Result};

/// Enough of the baseline's distinct outputs to see how they vary.
const MOST_OUTPUTS: usize = 12;

/// How many unexplained mismatches are each worth one more run of the baseline.
const SECOND_LOOKS: usize = 3;

pub(super) struct Reference {
    /// `None` when only the exit status is checked.
    oracle: Option<Oracle>,
    outputs: Vec<Output>,
    rules: Rules,
    command: String,
    second_looks: usize,
}

impl Reference {
    /// Learns from the baseline's distinct `outputs`.
    pub fn new(outputs: Vec<Output>, workload: usize, config: &Config) -> Result<Self> {
        let command = config.workloads[workload].run.clone();
        // With nothing compiled, nothing can be miscompiled, and the metric is itself the result.
        let metric_is_result = config.subject.is_none() && config.objective.metric.is_some();
        let checked_otherwise = config.options.unchecked || config.options.check.is_some();
        let oracle = match Oracle::learn(&outputs, &config.rules) {
            Ok(_) if config.options.unchecked => None,
            Ok(oracle) => Some(oracle),
            Err(_) if checked_otherwise => None,
            Err(Unverifiable::Silent | Unverifiable::NothingLeft { .. }) if metric_is_result => {
                None
            }
            Err(error) => return Err(unverifiable(&command, &error)),
        };
        let outputs = if oracle.is_some() { outputs } else { Vec::new() };
        Ok(Self { oracle, outputs, rules: config.rules.clone(), command, second_looks: 0 })
    }

    pub fn check(&self, output: &Output) -> Result<(), Mismatch> {
        self.oracle.as_ref().map_or(Ok(()), |oracle| oracle.check(output))
    }

    /// Takes in one more output of the baseline.
    pub fn learn(&mut self, output: Output) -> Result<()> {
        self.outputs.truncate(MOST_OUTPUTS - 1);
        self.outputs.push(output);
        let oracle = Oracle::learn(&self.outputs, &self.rules);
        self.oracle = Some(oracle.map_err(|error| unverifiable(&self.command, &error))?);
        Ok(())
    }

    pub fn is_worth_another_look(&mut self, mismatch: &Mismatch) -> bool {
        if mismatch.suggested_ignore.is_some() {
            return true;
        }
        self.second_looks += 1;
        self.second_looks <= SECOND_LOOKS
    }

    pub fn describe(&self) -> Vec<String> {
        let Some(checked) = self.oracle.as_ref().map(Oracle::summary) else {
            return vec![format!("`{}`: exit status only, not its output", self.command)];
        };
        let masked = checked.masked.iter().map(|line| format!("  masked: {line}"));
        let lines =
            [format!("`{}`: exit status; {checked}", self.command)].into_iter().chain(masked);
        lines.map(without_secrets).collect()
    }
}

fn unverifiable(command: &str, error: &Unverifiable) -> Error {
    Error::Usage(format!("cannot check `{command}`: {error}"))
}
