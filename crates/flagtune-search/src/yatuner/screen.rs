//! yaTuner's screens: each option is tested alone, to see whether it is worth searching.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use flagtune_learn::stats::{Alternative, levene, one_sample_t, student_t, welch_t};

use super::baseline::{Baseline, runs};
use crate::{Dimension, Domain, Observation, Outcome, Point, Proposal, Screen, Setting, Space};

/// The most alternatives of one choice that are tested.
const MOST_ALTERNATIVES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    /// Choices: each alternative is tested against the baseline.
    Flags,
    /// Numbers: the two ends of the range are tested against each other.
    Params,
}

impl Subject {
    fn of(dimension: &Dimension) -> Self {
        if matches!(dimension.domain, Domain::Choice { .. }) { Self::Flags } else { Self::Params }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Flags => "flag",
            Self::Params => "param",
        }
    }
}

/// The result of running one value.
struct Probe {
    costs: Vec<f64>,
    cut_short: bool,
    fingerprint: Option<u64>,
}

pub(super) struct Screening {
    space: Space,
    subject: Subject,
    options: usize,
    /// The values left to run, those of the likeliest options first.
    queue: VecDeque<Setting>,
    planned: usize,
    results: BTreeMap<usize, Vec<Probe>>,
    survivors: BTreeSet<usize>,
}

impl Screening {
    pub(super) fn new(space: &Space, subject: Subject) -> Self {
        let dimensions = space.dimensions();
        let mut options: Vec<usize> = space.free_at(&Point::default()).collect();
        options.retain(|&index| Subject::of(&dimensions[index]) == subject);
        options.sort_by(|&a, &b| dimensions[b].weight.total_cmp(&dimensions[a].weight));
        let settings = |&index: &usize| {
            probes(&dimensions[index]).into_iter().map(move |value| (index, value))
        };
        let queue: VecDeque<Setting> = options.iter().flat_map(settings).collect();
        let (results, survivors) = (BTreeMap::new(), BTreeSet::new());
        Self {
            space: space.clone(),
            subject,
            options: options.len(),
            planned: queue.len(),
            queue,
            results,
            survivors,
        }
    }

    /// How many trials the whole screen takes.
    pub(super) fn planned(&self) -> usize {
        self.planned
    }

    pub(super) fn survivors(&self) -> Vec<usize> {
        self.survivors.iter().copied().collect()
    }

    /// The next test, unless `limit` have been started.
    pub(super) fn next(&mut self, limit: usize, runs: usize) -> Option<Proposal> {
        if self.planned - self.queue.len() >= limit {
            return None;
        }
        let setting = self.queue.pop_front()?;
        let technique =
            format!("{} test: {}", self.subject.name(), self.space.dimensions()[setting.0].name);
        Some(Proposal { point: self.space.with(&Point::default(), [setting]), technique, runs })
    }

    /// Takes in `observation` if it is one of this screen's tests, and says whether it is.
    pub(super) fn record(
        &mut self,
        observation: &Observation,
        baseline: &Baseline,
        alpha: f64,
    ) -> bool {
        let name = observation.technique.strip_prefix(self.subject.name());
        let Some(option) = name.and_then(|name| self.space.index_of(name.strip_prefix(" test: ")?))
        else {
            return false;
        };
        self.queue
            .retain(|&setting| setting != (option, self.space.value(&observation.point, option)));
        self.results.entry(option).or_default().push(Probe {
            costs: runs(observation),
            cut_short: matches!(observation.outcome, Outcome::AtLeast(_)),
            fingerprint: observation.fingerprint,
        });
        self.judge(option, baseline, alpha);
        true
    }

    /// Judges every option again, by a better sample of the baseline.
    pub(super) fn rejudge(&mut self, baseline: &Baseline, alpha: f64) {
        self.survivors.clear();
        for option in self.results.keys().copied().collect::<Vec<_>>() {
            self.judge(option, baseline, alpha);
        }
    }

    fn judge(&mut self, option: usize, baseline: &Baseline, alpha: f64) {
        // A test of one code against itself can only raise a false alarm.
        let in_code = self.space.dimensions()[option].in_code;
        let same = |a: Option<u64>, b| in_code && a.is_some() && a == b;
        let survives = match (self.subject, &self.results[&option][..]) {
            (Subject::Flags, probes) => probes.iter().any(|probe| {
                !same(probe.fingerprint, baseline.fingerprint) && is_faster(probe, baseline, alpha)
            }),
            (Subject::Params, [a, b, ..]) => {
                !same(a.fingerprint, b.fingerprint) && differ(a, b, baseline, alpha)
            }
            (Subject::Params, _) => false,
        };
        if survives {
            self.survivors.insert(option);
        }
    }

    pub(super) fn summary(&self) -> Screen {
        let name = |&option: &usize| self.space.dimensions()[option].name.clone();
        Screen {
            name: format!("{}s", self.subject.name()),
            options: self.options,
            tested: self.results.len(),
            survivors: self.survivors.iter().map(name).collect(),
        }
    }
}

/// The values to run for one option.
fn probes(dimension: &Dimension) -> Vec<f64> {
    let (low, high) = dimension.domain.bounds();
    match dimension.domain {
        Domain::Choice { count } => {
            let others =
                (0..count).map(|index| index as f64).filter(|&value| value != dimension.default);
            others.take(MOST_ALTERNATIVES).collect()
        }
        // To a compiler, the least value often means "no limit".
        Domain::Integer { .. } if dimension.in_code && dimension.domain.is_ordered() => {
            vec![low + 1.0, high]
        }
        _ => vec![low, high],
    }
}

/// A one-sided, one-sample t-test. A single cost, which allows no test, need only be lower.
fn is_faster(probe: &Probe, baseline: &Baseline, alpha: f64) -> bool {
    let mean = baseline.mean().unwrap_or(f64::MAX);
    match one_sample_t(&probe.costs, mean, Alternative::Less) {
        Some(test) => test.p <= alpha,
        None => probe.costs.iter().any(|&cost| cost < mean),
    }
}

/// A two-sided t-test: Welch's if Levene's test finds the variances unequal, or else Student's.
fn differ(a: &Probe, b: &Probe, baseline: &Baseline, alpha: f64) -> bool {
    if a.cut_short || b.cut_short {
        return true;
    }
    // An end that fails says nothing of the rest of the range, so the default takes its place.
    let [a, b] = [a, b].map(|end| if end.costs.is_empty() { &baseline.costs } else { &end.costs });
    let unequal = levene(a, b).is_some_and(|test| test.p < alpha);
    let t_test = if unequal { welch_t } else { student_t };
    t_test(a, b, Alternative::TwoSided).map_or(a != b, |test| test.p <= alpha)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn probe(costs: &[f64]) -> Probe {
        Probe { costs: costs.to_vec(), cut_short: false, fingerprint: None }
    }

    #[test]
    fn unequal_variances_are_tested_by_welch() {
        let (steady, wild) = ([1.0, 1.001, 0.999, 1.0, 1.0], [1.0, 1.05, 1.2, 1.35, 1.33]);
        let p = |test: fn(&[f64], &[f64], Alternative) -> _| -> f64 {
            let test: Option<flagtune_learn::stats::Test> =
                test(&steady, &wild, Alternative::TwoSided);
            test.unwrap().p
        };
        assert!(p(student_t) < 0.05 && p(welch_t) > 0.05, "the samples must tell the tests apart");
        assert!(!differ(&probe(&steady), &probe(&wild), &Baseline::default(), 0.05));
    }

    #[test]
    fn a_compilers_number_is_probed_above_its_minimum_unless_it_has_two_values() {
        let param = |high| Dimension {
            in_code: true,
            ..Dimension::new("param", Domain::Integer { low: 0, high, log: false }, 0.0)
        };
        assert_eq!(probes(&param(50)), [1.0, 50.0]);
        assert_eq!(probes(&param(1)), [0.0, 1.0]);
    }
}
