//! Where the time goes, by source file.

use std::collections::BTreeMap;

use super::sampling::Run;
use super::{Attempt, Bench, Candidate, Depth};
use crate::objective::Quantity;

/// Hot files together hold this share of the time in the program's own code.
const HOT_SHARE: f64 = 0.9;

/// A file below this share cannot repay being rebuilt for every trial.
const SMALLEST_HOT_SHARE: f64 = 0.03;

/// Each file's CPU time, as a share of the baseline's run time.
pub(crate) type FileTimes = BTreeMap<String, f64>;

impl Bench {
    /// Samples one run of each workload that steers the search.
    pub fn time_by_file(&self, candidate: &Candidate) -> Attempt<FileTimes> {
        self.file_times(candidate, &self.lab().sample_pass(candidate, Depth::Shares)?)
    }

    /// The same from runs that have been sampled already.
    pub fn file_times(&self, candidate: &Candidate, runs: &[Run]) -> Attempt<FileTimes> {
        let lab = self.lab();
        let mut times = FileTimes::new();
        let Some((program, built)) = lab.program.as_ref().zip(candidate.built.as_ref()) else {
            return Ok(times);
        };
        for run in runs {
            let usual =
                self.scorer().baseline().runs[run.workload].1.get(Quantity::Time).unwrap_or(1.0);
            let seconds_a_sample = run.cpu.as_secs_f64() / run.samples.total().max(1) as f64;
            for (file, count) in program.attribute(built, &run.samples)? {
                let share = count as f64 * seconds_a_sample / usual;
                *times.entry(file).or_default() += share * run.weight;
            }
        }
        if let Some(facts) = lab.facts() {
            times.retain(|file, _| !facts.untuned.contains_key(file));
        }
        Ok(times)
    }
}

/// The files worth tuning, hottest first, each with its share of the program's own time. A trial
/// takes `overhead` seconds, and the `build_time` of each of them.
pub(crate) fn hottest(
    times: &FileTimes,
    overhead: f64,
    build_time: impl Fn(&str) -> f64,
) -> Vec<(String, f64)> {
    let total: f64 = times.values().sum();
    let mut files: Vec<_> = times.iter().map(|(file, time)| (file.clone(), time / total)).collect();
    files.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let (mut covered, mut cost) = (0.0, overhead);
    files.retain(|(file, share)| {
        // It must add as much to the time that a trial tunes as to the time that a trial takes.
        let repays = *share >= SMALLEST_HOT_SHARE && share / covered >= build_time(file) / cost;
        // In a flat profile no file is large, and the small ones are all there is.
        let is_hot = covered < 0.5 || covered < HOT_SHARE && repays;
        if is_hot {
            covered += share;
            cost += build_time(file);
        }
        is_hot
    });
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The file "0" takes `first_build` seconds to build, and the others 1.
    fn hot(times: &[f64], first_build: f64) -> Vec<String> {
        let times = times.iter().enumerate().map(|(i, &time)| (format!("{i}"), time)).collect();
        let build_time = |file: &str| if file == "0" { first_build } else { 1.0 };
        hottest(&times, 6.0, build_time).into_iter().map(|(file, _)| file).collect()
    }

    #[test]
    fn the_few_files_that_hold_the_time_are_hot() {
        assert_eq!(hot(&[0.02, 0.79, 0.05, 0.14], 1.0), ["1", "3"]);
        assert_eq!(hot(&[0.8, 0.02, 0.02, 0.02, 0.02, 0.02, 0.02, 0.02, 0.02], 1.0), ["0"]);
        assert_eq!(hot(&[1.0; 64], 1.0).len(), 32);
    }

    #[test]
    fn a_warm_file_that_builds_slowly_is_left_to_the_finish() {
        assert_eq!(hot(&[0.14, 0.74, 0.12], 8.0), ["1", "2"]);
        assert_eq!(hot(&[0.74, 0.14, 0.12], 8.0)[0], "0");
    }
}
