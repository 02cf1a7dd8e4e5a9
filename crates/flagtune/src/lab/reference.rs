//! What one workload's output must be.

use std::borrow::Cow;
use std::sync::LazyLock;

use flagtune_check::{Mismatch, Oracle, Output, Rules, Unverifiable};
use regex::bytes::Regex;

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
    /// For each stream, whether each line is the same in every run. It is empty unless the output
    /// varies widely, and the user's `--check` is trusted with the lines that do.
    steady_lines: Vec<Vec<bool>>,
    /// Whether there is another way to tell a wrong result.
    has_check: bool,
    /// With nothing compiled nothing can be miscompiled, and the metric is itself the result.
    metric_is_result: bool,
    rules: Rules,
    command: String,
    second_looks: usize,
}

impl Reference {
    /// One run of the baseline can show a new kind of output, and the next ones what varies in it.
    pub const LOOKS_FOR_ONE_MISMATCH: usize = 3;

    /// Learns from the baseline's distinct `outputs`.
    pub fn new(outputs: Vec<Output>, workload: usize, config: &Config) -> Result<Self> {
        let mut reference = Self {
            oracle: None,
            outputs,
            steady_lines: Vec::new(),
            has_check: config.options.check.is_some(),
            metric_is_result: config.subject.is_none() && config.objective.metric.is_some(),
            rules: config.rules.clone(),
            command: config.workloads[workload].run.clone(),
            second_looks: 0,
        };
        if config.options.unchecked {
            reference.outputs.clear();
        } else {
            reference.consult()?;
        }
        Ok(reference)
    }

    pub fn check(&self, output: &Output) -> Result<(), Mismatch> {
        self.oracle.as_ref().map_or(Ok(()), |oracle| oracle.check(&self.steady_part(output)))
    }

    /// Takes in one more output of the baseline.
    pub fn learn(&mut self, output: Output) -> Result<()> {
        if self.check(&output).is_ok() {
            return Ok(());
        }
        self.outputs.truncate(MOST_OUTPUTS - 1);
        self.outputs.push(output);
        self.consult()
    }

    fn consult(&mut self) -> Result<()> {
        self.steady_lines.clear();
        let mut oracle = Oracle::learn(&self.outputs, &self.rules);
        if self.has_check && matches!(oracle, Err(Unverifiable::Varies { .. })) {
            self.steady_lines = steady_lines(&self.outputs);
            oracle = Oracle::learn(&[self.steady_part(&self.outputs[0]).into_owned()], &self.rules);
        }
        self.oracle = match oracle {
            Ok(oracle) => Some(oracle),
            Err(Unverifiable::Silent | Unverifiable::NothingLeft { .. })
                if self.has_check || self.metric_is_result =>
            {
                None
            }
            Err(error) => {
                return Err(Error::Usage(format!("cannot check `{}`: {error}", self.command)));
            }
        };
        Ok(())
    }

    fn steady_part<'a>(&self, output: &'a Output) -> Cow<'a, Output> {
        let mut output = Cow::Borrowed(output);
        for (index, steady) in self.steady_lines.iter().enumerate() {
            let bytes = &mut output.to_mut().streams[index].bytes;
            *bytes = lines(bytes)
                .zip(steady)
                .flat_map(|(line, &is_steady)| if is_steady { line } else { b"\n" })
                .copied()
                .collect();
        }
        output
    }

    pub fn is_worth_another_look(&mut self, mismatch: &Mismatch) -> bool {
        if mismatch.suggested_ignore.is_some() {
            return true;
        }
        self.second_looks += 1;
        self.second_looks <= SECOND_LOOKS
    }

    /// A digest of the baseline's results, if they are the same in every run. It shows a change to an
    /// input that nothing else does, so it leaves out every line that could differ by the day or place.
    pub fn digest(&self) -> Option<blake3::Hash> {
        static CIRCUMSTANCE: LazyLock<Regex> = LazyLock::new(|| {
            let words = "time|elapsed|took|sec|date|pid|host|node|cpu|thread|core|mem|rate|flop";
            Regex::new(&format!(r"(?i-u){words}|/|\d:\d\d|\d-\d\d-\d|\d ?[mun]?s\b|\.\d"))
                .expect("a valid regex")
        });
        let digest = |output: &Output| {
            let is_figure = |line| {
                self.rules.ignore.iter().chain(&self.rules.metric).any(|it| it.is_match(line))
            };
            let all = output.streams.iter().flat_map(|stream| lines(&stream.bytes));
            let results = all.filter(|line| !CIRCUMSTANCE.is_match(line) && !is_figure(line));
            results.fold(&mut blake3::Hasher::new(), |hasher, line| hasher.update(line)).finalize()
        };
        let first = digest(self.outputs.first()?);
        self.outputs[1..].iter().all(|output| digest(output) == first).then_some(first)
    }

    pub fn describe(&self) -> Vec<String> {
        let Some(checked) = self.oracle.as_ref().map(Oracle::summary) else {
            return vec![format!("`{}`: exit status only, not its output", self.command)];
        };
        let but = if self.steady_lines.is_empty() { "" } else { ", but not the lines that vary" };
        // The summary itself shows the first.
        let masked = checked.masked.iter().skip(1).map(|line| format!("  also masked: {line}"));
        let lines =
            [format!("`{}`: exit status; {checked}{but}", self.command)].into_iter().chain(masked);
        lines.map(without_secrets).collect()
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

fn steady_lines(outputs: &[Output]) -> Vec<Vec<bool>> {
    let of_stream = |index: usize| {
        let runs: Vec<Vec<&[u8]>> =
            outputs.iter().map(|output| lines(&output.streams[index].bytes).collect()).collect();
        // Where even the number of lines varies, a line's place says nothing.
        let count =
            if runs.iter().all(|run| run.len() == runs[0].len()) { runs[0].len() } else { 0 };
        (0..count).map(|line| runs.iter().all(|run| run[line] == runs[0][line])).collect()
    };
    (0..outputs[0].streams.len()).map(of_stream).collect()
}
