//! What things cost, and how often each is measured in the time that there is.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Tuned flags make a build slower than the baseline's by about this factor.
pub(crate) const TUNED_BUILD: f64 = 1.3;

/// Screening runs for each trial, counting second looks, races and reruns of the leader.
pub(crate) const RUNS_A_TRIAL: f64 = 1.5;

/// With neither a budget nor a trial limit, there is time for about this many trials.
const USUAL_TRIALS: f64 = 200.0;

/// The big moves, and the proof of two answers, take about this many builds of every file.
const USUAL_BUILDS: f64 = 15.0;

/// What is measured beside the answer gets little time until the search has this many trials.
const TRIALS_BEFORE_ASIDES: f64 = 150.0;

/// Three pairs is the least that gives an interval narrow enough to say anything.
pub(crate) const FEWEST_ROUNDS: usize = 3;

/// A candidate that fails one run in five survives this many with a chance of 1 in 7,500.
pub(crate) const MOST_PLANNED_ROUNDS: usize = 40;

/// An answer that needs more than options is harder to keep, so it must gain this much more.
pub(crate) const WORTH_OF_THE_WHOLE: f64 = 0.005;

/// The most points of a trade-off front that are measured again and shown.
pub(crate) const FRONT_SIZE: usize = 6;

/// The standard levels that are measured beside the answer.
pub(crate) const LEVELS: [&str; 3] = ["-O2", "-O3", "-Os"];

/// What things took for the baseline, in seconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Costs {
    /// Building every file, on all cores.
    pub full_build: f64,
    /// Building the hot files and linking, on one core.
    pub trial_build: f64,
    /// Building an answer as the user will, and running `--check` on it.
    pub release: f64,
    /// What link-time optimisation adds to that, where objects are compiled for an archive and again
    /// by the link.
    pub fat_objects: f64,
    /// One run of BOLT.
    pub reordering: f64,
    /// Running the workloads that steer the search.
    pub run: f64,
    /// Finding where an answer gains; 0 if that cannot be told.
    pub explaining: f64,
    /// Running the held-out workloads.
    pub held_out: f64,
    /// How many builds can go on at once.
    pub parallel_builds: usize,
    /// Whether the standard levels mean anything to this build.
    pub has_levels: bool,
    /// How many classes that the user has not allowed could be probed.
    pub probes: usize,
    /// How many candidates from a trade-off front are measured again.
    pub front: usize,
}

impl Costs {
    /// The wall time of an average trial of the search, on one worker.
    pub fn trial(&self) -> f64 {
        let run = RUNS_A_TRIAL * self.run;
        ((TUNED_BUILD * self.trial_build + run) / self.parallel_builds as f64).max(run).max(1e-3)
    }

    /// A budget for a user who gave none: a round number, from 20 s up to half an hour unless the
    /// big moves and a few dozen trials need more.
    pub fn usual_budget(&self) -> Duration {
        let builds = USUAL_BUILDS * self.full_build;
        let seconds = (USUAL_TRIALS * self.trial() / 0.65 + builds)
            .clamp(20.0, 1800.0)
            .max(builds + 20.0 * self.trial() + 2.0 * self.least());
        rounded_up(seconds)
    }

    /// The time for one trial and its proof, below which a study is pointless.
    pub fn least(&self) -> f64 {
        self.full_build + self.run + self.proof(1, FEWEST_ROUNDS)
    }

    /// Building some `answers` for release, and confirming them on this many rounds.
    pub fn proof(&self, answers: usize, rounds: usize) -> f64 {
        let first_look = if self.held_out > 0.0 { FEWEST_ROUNDS } else { 0 };
        answers as f64 * self.release + self.rounds(answers, rounds + first_look)
    }

    /// Running the baseline and some `answers` on every workload, this many times.
    pub fn rounds(&self, answers: usize, rounds: usize) -> f64 {
        (rounds * (1 + answers)) as f64 * (self.run + self.held_out)
    }
}

/// A budget of at least this many seconds that a person would type.
pub(crate) fn rounded_up(seconds: f64) -> Duration {
    let step = if seconds < 120.0 { 10.0 } else { 60.0 };
    Duration::from_secs_f64((seconds / step).ceil() * step)
}

/// How many times each thing is measured, and the seconds kept for what is measured beside the answer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub costs: Costs,
    /// The time that there is, or that the trials would take if that is less.
    pub horizon: f64,
    /// How many tasks one worker is given at once.
    pub jobs_at_once: usize,
    /// The most pairs of runs in a race. At 0, a clear screening run is enough to lead.
    pub race_pairs: usize,
    pub confirm_rounds: usize,
    /// Rounds for everything that is measured beside the answer.
    pub aside_rounds: usize,
    /// A part that is given no time is measured only if some turns out to be spare.
    pub levels: f64,
    pub probes: f64,
    pub front: f64,
    /// Finding where the answer gains. With no time for it, that is left to `explain`.
    pub savings: f64,
}

impl Plan {
    pub fn new(costs: Costs, time: Option<Duration>, trials: Option<usize>) -> Self {
        let for_trials =
            trials.map(|n| (n as f64 * costs.trial() / 0.6 + 2.0 * costs.least()).max(5.0));
        let horizon = [time.map(|time| time.as_secs_f64()), for_trials];
        let horizon = horizon.into_iter().flatten().fold(f64::MAX, f64::min);
        let fit = |share: f64, each: f64| (share * horizon / each.max(1e-9)).round() as usize;

        let confirm_rounds = fit(0.1, costs.rounds(1, 1)).clamp(FEWEST_ROUNDS, MOST_PLANNED_ROUNDS);
        let aside_rounds = (confirm_rounds / 4).max(FEWEST_ROUNDS);
        let asides = |count: usize, build: f64| {
            let runs = (count + count.min(1)) * (aside_rounds + 1);
            count as f64 * build * costs.full_build + runs as f64 * costs.run
        };
        let within = |most: f64, seconds: f64| if seconds <= most { seconds } else { 0.0 };

        // Figures for comparison get only what the moves and the search can spare.
        let wanted = USUAL_BUILDS * costs.full_build + TRIALS_BEFORE_ASIDES * costs.trial();
        let spare = (horizon - wanted).clamp(0.05 * horizon, 0.3 * horizon);
        // One of the levels is usually the baseline itself.
        let levels = asides(if costs.has_levels { LEVELS.len() - 1 } else { 0 }, 1.0);
        let front = asides(costs.front, TUNED_BUILD);
        let (levels, front) = match time {
            Some(_) => (within(spare, levels), within(0.3 * horizon, front)),
            None => (levels, front),
        };
        // More tasks would only queue for their turn to run, and be based on older results.
        let to_feed_one_runner = (2.0 * costs.trial_build / costs.run.max(1e-9)).ceil() as usize;
        Self {
            costs,
            horizon,
            jobs_at_once: to_feed_one_runner.saturating_add(1).min(costs.parallel_builds),
            race_pairs: fit(0.04, 2.0 * costs.run).min(12),
            confirm_rounds,
            aside_rounds,
            levels,
            probes: within((spare - levels).min(0.1 * horizon), asides(costs.probes, 2.0)),
            front,
            savings: within(0.1 * horizon, costs.explaining),
        }
    }

    /// The time kept for proving this many answers, and for what is measured beside them.
    pub fn finish(&self, answers: usize) -> f64 {
        let asides = self.levels + self.probes + self.front + self.savings;
        self.costs.proof(answers, self.confirm_rounds) + asides
    }

    /// Whether runs with this standard deviation leave a race unable to see a gain of a few per cent.
    pub fn is_noisy(&self, deviation: f64) -> bool {
        const LARGEST_ERROR: f64 = 0.02;
        deviation * (2.0 / self.race_pairs.max(1) as f64).sqrt() > LARGEST_ERROR
    }

    /// The rounds that would most likely prove this gain, within a few times the planned ones.
    pub fn rounds_to_prove(&self, gain: f64, deviation: f64) -> usize {
        // Two standard errors make the interval, and a leader's score is often too good.
        const ERRORS: f64 = 4.5;
        const MOST: usize = 3;
        let rounds = 2.0 * (ERRORS * deviation / gain).powi(2);
        (rounds as usize).clamp(self.confirm_rounds, MOST * self.confirm_rounds)
    }

    /// The most pairs of runs that tie a new leader's score to the baseline.
    pub fn anchor_pairs(&self) -> usize {
        self.race_pairs.div_ceil(2)
    }

    /// The rounds that decide whether a lower instruction set will do.
    pub fn lowering_rounds(&self) -> usize {
        match self.race_pairs {
            ..FEWEST_ROUNDS => self.race_pairs.max(1),
            _ => (self.confirm_rounds / 2).max(FEWEST_ROUNDS),
        }
    }

    /// About how many trials of the search one worker has time for.
    pub fn trials(&self) -> usize {
        (0.75 * (self.horizon - self.finish(1)) / self.costs.trial()).max(1.0) as usize
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn costs(build: f64, run: f64) -> Costs {
        Costs {
            full_build: build,
            trial_build: build,
            release: build,
            run,
            parallel_builds: 2,
            has_levels: true,
            probes: 2,
            ..Costs::default()
        }
    }

    #[test]
    fn a_workload_that_takes_minutes_is_run_far_fewer_times() {
        let quick = Plan::new(costs(0.2, 0.02), Some(Duration::from_secs(60)), None);
        let slow = Plan::new(costs(5.0, 120.0), Some(Duration::from_secs(3600)), None);
        assert_eq!((quick.race_pairs, quick.confirm_rounds), (12, MOST_PLANNED_ROUNDS));
        assert!(quick.probes > 0.0);
        assert_eq!((slow.race_pairs, slow.confirm_rounds, slow.probes), (1, FEWEST_ROUNDS, 0.0));
        assert!(slow.trials() >= 8, "{}", slow.trials());
    }

    #[test]
    fn a_search_of_few_trials_gives_little_time_to_what_is_measured_beside_it() {
        let asides = |seconds| {
            let plan = Plan::new(costs(0.2, 0.02), Some(Duration::from_secs(seconds)), None);
            [plan.levels, plan.probes].map(|it| it > 0.0)
        };
        assert_eq!([8, 25, 60].map(asides), [[false, false], [true, false], [true, true]]);
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn the_usual_budget_leaves_most_of_the_time_for_trials(
            build in -3.0..3.0f64, run in -3.0..3.0f64,
        ) {
            let costs = costs(10f64.powf(build), 10f64.powf(run));
            let plan = Plan::new(costs, Some(costs.usual_budget()), None);
            prop_assert!(plan.finish(2) <= 0.5 * plan.horizon + 1e-9);
            prop_assert!(plan.trials() >= 8);
        }
    }
}
