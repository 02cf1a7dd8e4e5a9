//! The check of a whole run against the baseline.

use std::sync::Arc;

use crate::diff::Place;
use crate::filter::Filter;
use crate::line::lines;
use crate::message::{Mismatch, Unverifiable};
use crate::reference::Reference;
use crate::summary::{self, Checked};
use crate::tolerance::Tolerance;
use crate::{Output, Rules, Stream, excerpt, harness};

/// Knows the baseline's output. Clones share the one copy of it.
#[derive(Clone)]
pub struct Oracle {
    references: Arc<[Reference]>,
    summary: Checked,
}

impl Oracle {
    /// Learns what to expect from one or more runs of the baseline.
    ///
    /// # Errors
    ///
    /// If there is nothing to compare, or results vary widely between the runs.
    pub fn learn(baseline_runs: &[Output], rules: &Rules) -> Result<Oracle, Unverifiable> {
        let (first, others) = baseline_runs.split_first().ok_or(Unverifiable::Silent)?;
        let names = || first.streams.iter().map(|stream| stream.name.as_str());
        for other in others {
            same_streams(names(), other).map_err(|mismatch| Unverifiable::Varies {
                between_runs: Box::new(mismatch),
                is_real: false,
            })?;
        }
        let harnesses = harness::recognise(first);
        let built_in = harnesses.iter().flat_map(|harness| &harness.measurements);
        let filter = Filter {
            ignore: rules.ignore.iter().chain(built_in).cloned().collect(),
            metric: rules.metric.clone(),
        };
        let learn = |stream: &Stream| {
            let others: Vec<_> = others.iter().map(|run| bytes_of(run, &stream.name)).collect();
            Reference::learn(stream, &others, filter.clone(), Tolerance::of(rules))
        };
        let references: Arc<[_]> = first.streams.iter().map(learn).collect::<Result<_, _>>()?;

        // A harness's report at least shows that each benchmark ran to its end.
        if harnesses.is_empty() && !references.iter().any(summary::holds_a_result) {
            let mut printed = first.streams.iter().flat_map(|stream| lines(&stream.bytes));
            return Err(match printed.find(|line| !line.text.trim_ascii().is_empty()) {
                Some(line) => {
                    Unverifiable::NothingLeft { example: excerpt::text(Place { line, offset: 0 }) }
                }
                None => Unverifiable::Silent,
            });
        }
        Ok(Oracle { summary: Checked::new(&references, rules, &harnesses), references })
    }

    /// Checks a run's output.
    ///
    /// # Errors
    ///
    /// The first difference in a result or, if there is none, the first in an unmasked timing.
    pub fn check(&self, output: &Output) -> Result<(), Mismatch> {
        same_streams(self.references.iter().map(|it| it.stream.name.as_str()), output)?;
        let mut in_a_timing = Ok(());
        for reference in self.references.iter() {
            match reference.check(bytes_of(output, &reference.stream.name)) {
                Err(mismatch) if mismatch.suggested_ignore.is_none() => return Err(mismatch),
                verdict => in_a_timing = in_a_timing.and(verdict),
            }
        }
        in_a_timing
    }

    /// What is compared, and how.
    pub fn summary(&self) -> Checked {
        self.summary.clone()
    }
}

fn bytes_of<'a>(output: &'a Output, name: &str) -> &'a [u8] {
    output.streams.iter().find(|stream| stream.name == name).map_or(&[], |stream| &stream.bytes)
}

fn same_streams<'a>(
    expected: impl Iterator<Item = &'a str> + Clone,
    output: &'a Output,
) -> Result<(), Mismatch> {
    let found = output.streams.iter().map(|stream| stream.name.as_str());
    let missing = expected.clone().find(|&name| found.clone().all(|other| other != name));
    let extra = found.clone().find(|&name| expected.clone().all(|other| other != name));
    let (name, expected, found) = match (missing, extra) {
        (Some(name), _) => (name, "a file", "none"),
        (None, Some(name)) => (name, "no file", "one"),
        (None, None) => return Ok(()),
    };
    Err(Mismatch {
        stream: name.into(),
        line: None,
        expected: expected.into(),
        found: found.into(),
        suggested_ignore: None,
    })
}
