//! The check of a whole run against the baseline.

use std::collections::HashMap;
use std::sync::Arc;

use crate::basis::Basis;
use crate::diff::Place;
use crate::excerpt::Excerpts;
use crate::files::{Names, is_file, may_be_result};
use crate::filter::Filter;
use crate::learn::{Aligned, Lesson, learn};
use crate::line::lines;
use crate::message::{Mismatch, Unverifiable};
use crate::reference::Reference;
use crate::summary::{self, Checked};
use crate::tolerance::Tolerance;
use crate::{Output, Rules, harness, refusal};

/// Knows the baseline's output.
pub struct Oracle {
    names: Names,
    /// Those of one name are next to each other.
    references: Vec<Reference>,
    basis: Arc<Basis>,
    summary: Checked,
}

impl Oracle {
    /// Learns what to expect from one or more runs of the baseline.
    ///
    /// # Errors
    ///
    /// If there is nothing to compare, or results vary widely between the runs.
    pub fn learn(baseline_runs: &[Output], rules: &Rules) -> Result<Oracle, Unverifiable> {
        let first = baseline_runs.first().ok_or(Unverifiable::Silent)?;
        let harnesses = harness::recognise(first);
        let built_in = harnesses.iter().flat_map(|harness| &harness.measurements);
        let circumstances = baseline_runs.iter().map(|run| run.circumstances.clone());
        let basis = Arc::new(Basis {
            filter: Filter {
                ignore: rules.ignore.iter().chain(built_in).cloned().collect(),
                tables: harnesses.iter().filter_map(|harness| harness.table.clone()).collect(),
                metric: rules.metric.clone(),
            },
            tolerance: Tolerance::of(rules),
            excerpts: Excerpts(rules.find_secrets),
            circumstances: circumstances.collect::<Option<_>>().unwrap_or_default(),
        });
        let names = Names::of(baseline_runs);
        let (streams, layouts): (Vec<_>, Vec<_>) = (side_by_side(&names, baseline_runs)
            .into_iter())
        .map(|(name, runs)| Aligned::new(name, runs, &basis))
        .unzip();
        let lessons = learn(&streams, layouts, &basis);
        let partly = excuse(&lessons, &names, rules, &basis)?;
        let references: Vec<_> = lessons.into_iter().map(|lesson| lesson.reference).collect();

        // A harness's report at least shows that each benchmark ran to its end.
        if harnesses.is_empty() && !references.iter().any(summary::holds_a_result) {
            let mut printed = first.streams.iter().flat_map(|stream| lines(&stream.bytes));
            return Err(match printed.find(|line| !line.text.trim_ascii().is_empty()) {
                Some(line) => Unverifiable::NothingLeft {
                    example: basis.excerpts.text(Place { line, offset: 0 }),
                },
                None => Unverifiable::Silent,
            });
        }
        let summary = Checked::new(&references, partly, rules, &harnesses);
        Ok(Oracle { names, references, basis, summary })
    }

    /// Checks a run's output.
    ///
    /// # Errors
    ///
    /// The first difference in a result or, if there is none, the first in an unmasked timing.
    pub fn check(&self, output: &Output) -> Result<(), Mismatch> {
        let groups = self.names.group(output);
        let mut found: HashMap<_, _> = groups.iter().map(|(name, all)| (*name, &all[..])).collect();
        let mut in_a_timing = Ok(());
        for references in self.references.chunk_by(|a, b| a.name == b.name) {
            let name = &references[0].name[..];
            let contents = found.remove(name).unwrap_or_default();
            same_count(name, references.len(), contents.len())?;
            for (reference, bytes) in references.iter().zip(contents) {
                match reference.check(bytes, output.circumstances.as_ref(), &self.basis) {
                    Err(mismatch) if mismatch.suggested_ignore.is_none() => return Err(mismatch),
                    verdict => in_a_timing = in_a_timing.and(verdict),
                }
            }
        }
        match groups.iter().find(|(name, _)| found.contains_key(name)) {
            Some((extra, contents)) => same_count(extra, 0, contents.len()),
            None => in_a_timing,
        }
    }

    /// Whether it compares a figure that more runs of the baseline might show to be a timing.
    pub fn is_in_doubt(&self) -> bool {
        self.references.iter().filter_map(Reference::text).any(|it| it.variation.is_in_doubt())
    }

    /// What is compared, and how.
    pub fn summary(&self) -> Checked {
        self.summary.clone()
    }
}

/// Each stream's name, with its contents in every run.
fn side_by_side<'a>(names: &'a Names, runs: &'a [Output]) -> Vec<(&'a str, Vec<&'a [u8]>)> {
    let by_name: Vec<_> =
        runs.iter().map(|run| HashMap::<_, _>::from_iter(names.group(run))).collect();
    let mut streams = Vec::new();
    for (name, contents) in names.group(&runs[0]) {
        let in_runs = |index: usize| by_name.iter().map(|run| run[name][index]).collect();
        streams.extend((0..contents.len()).map(|index| (name, in_runs(index))));
    }
    streams
}

/// The names of the streams that vary for no known reason, if none of them stands in the way.
fn excuse(
    lessons: &[Lesson],
    names: &Names,
    rules: &Rules,
    basis: &Basis,
) -> Result<Vec<String>, Unverifiable> {
    // A file that is itself in question is no proof that the result is elsewhere.
    let is_result = |it: &Lesson| {
        it.has_steady_outcome && !(is_file(&it.reference.name) && it.is_unexplained())
    };
    let is_only_outcome = !lessons.iter().any(is_result);
    let matters = |name: &str, varies_in_a_result: bool| {
        let is_declared = !is_file(name) || rules.result_files.iter().any(|it| it == name);
        !rules.has_tests
            && (is_declared || may_be_result(name, varies_in_a_result, is_only_outcome))
    };
    let unexplained = || lessons.iter().filter(|lesson| lesson.is_unexplained());
    let offending: Vec<_> =
        unexplained().filter(|it| matters(&it.reference.name, it.varies_in_a_result())).collect();
    let passing: Vec<_> = names.passing().filter(|it| matters(&it.example, false)).collect();
    if offending.is_empty() && passing.is_empty() {
        let streams = unexplained().map(|lesson| lesson.reference.name.clone());
        return Ok(streams.chain(names.passing().map(|family| family.glob.clone())).collect());
    }
    let variations = refusal::variations(lessons, &offending, &passing, (names, rules, basis));
    Err(Unverifiable::Varies { variations })
}

fn same_count(name: &str, expected: usize, found: usize) -> Result<(), Mismatch> {
    let files = |count| match count {
        0 => "no file".into(),
        1 => "a file".into(),
        count => format!("{count} files"),
    };
    if expected == found { Ok(()) } else { Err(Mismatch::new(name, files(expected), files(found))) }
}
