//! What one workload's output must be.

use std::sync::LazyLock;

use flagtune_check::{Mismatch, Oracle, Output, Rules, Unverifiable};
use regex::bytes::Regex;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::secrets;

/// Enough of the baseline's distinct outputs to see how they vary.
const MOST_OUTPUTS: usize = 12;

/// How many kinds of output are kept: the first, and the latest others.
const MOST_KINDS: usize = 4;

/// How many runs of the baseline in a row may teach nothing before a mismatch is believed, and the
/// same for a mismatch in what reads as a timing.
const FRUITLESS_LOOKS: usize = 3;
const FRUITLESS_LOOKS_AT_TIMINGS: usize = 24;

pub(super) struct Reference {
    /// A run must be of one of these. There is more than one only if a later run of the baseline
    /// differed in a way that nothing explains, and none if only the exit status is checked.
    kinds: Vec<Kind>,
    digest: Option<blake3::Hash>,
    rules: Rules,
    command: String,
    /// The runs of the baseline that mismatches have earned since it last showed something new.
    fruitless_looks: usize,
    /// The mismatch that earned the last of them.
    last_looked_at: Option<Mismatch>,
}

/// Outputs of the baseline that differ only in ways that are understood.
struct Kind {
    outputs: Vec<Output>,
    oracle: Oracle,
}

impl Kind {
    /// Whether `output` is of this kind too.
    fn take_in(&mut self, output: &Output, rules: &Rules) -> bool {
        let replaced = self.outputs.split_off(self.outputs.len().min(MOST_OUTPUTS - 1));
        self.outputs.push(output.clone());
        let learnt = Oracle::learn(&self.outputs, rules).map(|oracle| self.oracle = oracle);
        if learnt.is_err() {
            self.outputs.pop();
            self.outputs.extend(replaced);
        }
        learnt.is_ok()
    }
}

impl Reference {
    /// One run of the baseline can show a new kind of output, and the next ones what varies in it.
    pub const LOOKS_FOR_ONE_MISMATCH: usize = 3;

    /// Learns from the baseline's distinct `outputs`.
    pub fn new(outputs: Vec<Output>, workload: usize, config: &Config) -> Result<Self> {
        let rules = Rules {
            result_files: config.outputs.iter().map(|path| path.display().to_string()).collect(),
            has_tests: config.options.check.is_some(),
            find_secrets: Some(secrets::find),
            ..config.rules.clone()
        };
        let mut reference = Self {
            kinds: Vec::new(),
            digest: None,
            rules,
            command: secrets::hide(&config.workloads[workload].run).into(),
            fruitless_looks: 0,
            last_looked_at: None,
        };
        if config.options.unchecked {
            return Ok(reference);
        }
        reference.digest = digest(&outputs, &reference.rules);
        // With nothing compiled nothing can be miscompiled, and the metric is itself the result.
        let metric_is_result = config.subject.is_none() && config.objective.metric.is_some();
        match Oracle::learn(&outputs, &reference.rules) {
            Ok(oracle) => reference.kinds.push(Kind { outputs, oracle }),
            Err(Unverifiable::Silent | Unverifiable::NothingLeft { .. })
                if reference.rules.has_tests || metric_is_result => {}
            Err(error) => {
                return Err(Error::Usage(format!("cannot check `{}`: {error}", reference.command)));
            }
        }
        Ok(reference)
    }

    /// The mismatch is with the latest kind of output.
    pub fn check(&self, output: &Output) -> Result<(), Mismatch> {
        let mut verdicts = self.kinds.iter().rev().map(|kind| kind.oracle.check(output));
        let latest = verdicts.next().unwrap_or(Ok(()));
        latest.or_else(|mismatch| verdicts.find(Result::is_ok).unwrap_or(Err(mismatch)))
    }

    /// Takes in one more output of the baseline. Whatever it shows, the study goes on: a difference
    /// that nothing explains is not masked, but becomes one more output that a candidate may give.
    pub fn learn(&mut self, output: Output) -> Result<()> {
        let rules = &self.rules;
        if self.check(&output).is_ok() {
            let is_curious = |kind: &&mut Kind| {
                kind.oracle.is_in_doubt()
                    && kind.outputs.len() < MOST_OUTPUTS
                    && !kind.outputs.contains(&output)
            };
            if let Some(kind) = self.kinds.last_mut().filter(is_curious) {
                kind.take_in(&output, rules);
            }
            return Ok(());
        }
        (self.fruitless_looks, self.last_looked_at) = (0, None);
        if self.kinds.iter_mut().rev().any(|kind| kind.take_in(&output, rules)) {
            return Ok(());
        }
        let outputs = vec![output];
        self.kinds.extend(Oracle::learn(&outputs, rules).map(|oracle| Kind { outputs, oracle }));
        if self.kinds.len() > MOST_KINDS {
            self.kinds.remove(1);
        }
        Ok(())
    }

    /// Whether to run the baseline again, in case it now differs in the same way. A mismatch that is
    /// new is always worth one run.
    pub fn is_worth_another_look(&mut self, mismatch: &Mismatch) -> bool {
        let is_timing = mismatch.suggested_ignore.is_some();
        let patience = if is_timing { FRUITLESS_LOOKS_AT_TIMINGS } else { FRUITLESS_LOOKS };
        let is_new = self.last_looked_at.replace(mismatch.clone()).as_ref() != Some(mismatch);
        self.fruitless_looks += 1;
        is_new || self.fruitless_looks <= patience
    }

    /// A digest of the baseline's results, if they are the same in every run.
    pub fn digest(&self) -> Option<blake3::Hash> {
        self.digest
    }

    pub fn describe(&self) -> Vec<String> {
        let Some(checked) = self.kinds.first().map(|kind| kind.oracle.summary()) else {
            return vec![format!("`{}`: exit status only, not its output", self.command)];
        };
        // The summary itself shows the first.
        let masked = checked.masked.iter().skip(1).map(|line| format!("  also masked: {line}"));
        let lines =
            [format!("`{}`: exit status; {checked}", self.command)].into_iter().chain(masked);
        lines.collect()
    }
}

/// The digest shows a change to an input that nothing else does, so it leaves out every line that
/// could differ by the day or place, and files that are binary, vary or lie outside the project.
fn digest(outputs: &[Output], rules: &Rules) -> Option<blake3::Hash> {
    static CIRCUMSTANCE: LazyLock<Regex> = LazyLock::new(|| {
        let words = "time|elapsed|took|sec|date|pid|host|node|cpu|thread|core|mem|rate|flop";
        let dates = r"\d:\d\d|\d-\d\d-\d|\b20\d\d[01]\d[0-3]\d|[a-z]{3}[-, \d]{1,5}20\d\d\b";
        Regex::new(&format!(r"(?i-u){words}|/|{dates}|\d ?[mun]?s\b|\.\d")).expect("a valid regex")
    });
    let is_result = |line: &&[u8]| {
        let mut figures = rules.ignore.iter().chain(&rules.metric);
        !CIRCUMSTANCE.is_match(line) && !figures.any(|it| it.is_match(line))
    };
    let mut hasher = blake3::Hasher::new();
    for (index, stream) in outputs.first()?.streams.iter().enumerate() {
        let is_file = index >= 2;
        // Workers share what lies outside the project, so one may see what another did there.
        if is_file && (stream.name.starts_with('/') || stream.bytes.contains(&0)) {
            continue;
        }
        let is_steady = |output: &Output| {
            let other = output.streams.get(index).filter(|other| other.name == stream.name);
            other.is_some_and(|other| {
                other.bytes == stream.bytes
                    || lines(&other.bytes)
                        .filter(is_result)
                        .eq(lines(&stream.bytes).filter(is_result))
            })
        };
        if outputs.iter().all(is_steady) {
            lines(&stream.bytes).filter(is_result).fold(&mut hasher, blake3::Hasher::update);
        } else if !is_file {
            return None;
        }
    }
    Some(hasher.finalize())
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}
