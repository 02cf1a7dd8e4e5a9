//! Dividing the budget between the search and the finish.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Tuned flags make a build slower than the baseline's by about this factor.
pub(crate) const TUNED_BUILD: f64 = 1.3;

/// The same for a build with link-time optimisation, or either build of a profile.
const LATE_BUILD: f64 = 1.15;

/// Screening runs for each trial, counting second looks, races and reruns of the leader.
const RUNS_A_TRIAL: f64 = 1.5;

/// With neither a budget nor a trial limit, there is time for about this many trials.
const USUAL_TRIALS: f64 = 200.0;

/// What is measured beside the answer gets little time until the search has this many trials.
const TRIALS_BEFORE_ASIDES: f64 = 150.0;

/// Three pairs is the least that gives an interval narrow enough to say anything.
pub(crate) const FEWEST_ROUNDS: usize = 3;

/// A candidate that fails one run in five survives this many with a chance of 1 in 7,500.
pub(crate) const MOST_PLANNED_ROUNDS: usize = 40;

/// The order of passes is left alone unless its time would fit this many trials.
const FEWEST_ORDERINGS: f64 = 8.0;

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
    /// Running the workloads that steer the search.
    pub run: f64,
    /// Running the held-out workloads.
    pub held_out: f64,
    /// Otherwise the worker's own build of every file is the program that the user will get.
    pub needs_export: bool,
    /// Building the answer from its export and running `--check` on it.
    pub vetting: f64,
    /// How many builds can go on at once.
    pub parallel_builds: usize,
    /// Building the search's answer on every file, which polishing starts from.
    pub widening: f64,
    pub hot_files: usize,
    /// How many candidates there are with link-time or profile-guided optimisation.
    pub late_levers: usize,
    pub has_pgo: bool,
    /// Whether the standard levels mean anything to this build.
    pub has_levels: bool,
    /// How many options that the user has not allowed could be probed.
    pub probes: usize,
    /// How many candidates from a trade-off front are measured again.
    pub front: usize,
    /// The share of the search's time that goes to the order of passes; 1 if there is nothing else.
    pub order_share: f64,
}

impl Costs {
    /// The wall time of an average trial on one worker.
    pub fn trial(&self) -> f64 {
        let run = RUNS_A_TRIAL * self.run;
        ((TUNED_BUILD * self.trial_build + run) / self.parallel_builds as f64).max(run).max(1e-3)
    }

    /// A budget for a user who gave none: a round number, from 20 s up to half an hour unless
    /// even a few dozen trials need more.
    pub fn usual_budget(&self) -> Duration {
        let builds = 5.0 * self.full_build + self.late_levers.max(1) as f64 * self.late_build();
        let seconds = (USUAL_TRIALS * self.trial() / 0.65 + builds)
            .clamp(20.0, 1800.0)
            .max(20.0 * self.trial() + 2.0 * self.least());
        let step = if seconds < 120.0 { 10.0 } else { 60.0 };
        Duration::from_secs_f64((seconds / step).ceil() * step)
    }

    /// The time for one trial and its proof, below which a study is pointless.
    pub fn least(&self) -> f64 {
        let widening = if self.needs_export { 0.0 } else { self.widening };
        self.full_build + self.run + widening + self.proof(FEWEST_ROUNDS)
    }

    /// Building one candidate with link-time or profile-guided optimisation.
    fn late_build(&self) -> f64 {
        (if self.has_pgo { 2.0 } else { 1.0 }) * LATE_BUILD * self.full_build
    }

    /// Building the answer from its export, and confirming it on this many rounds.
    pub fn proof(&self, rounds: usize) -> f64 {
        let first_look = if self.held_out > 0.0 { FEWEST_ROUNDS } else { 0 };
        self.vetting + (rounds + first_look) as f64 * self.round()
    }

    fn round(&self) -> f64 {
        2.0 * (self.run + self.held_out)
    }
}

/// How many times each thing is measured, and the seconds kept for each part of the finish.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub costs: Costs,
    /// The time that the plan divides.
    pub horizon: f64,
    /// How many trials one worker is given at once.
    pub jobs_at_once: usize,
    /// The most pairs of runs in a race. At 0, a clear screening run is enough to lead.
    pub race_pairs: usize,
    pub confirm_rounds: usize,
    /// Rounds for everything that is measured beside the answer.
    pub aside_rounds: usize,
    /// A part that is given no time is left out.
    pub widening: f64,
    pub per_file: f64,
    pub late_levers: f64,
    pub levels: f64,
    pub probes: f64,
    pub front: f64,
    pub ordering: f64,
}

impl Plan {
    /// Divides `time`, or if that is more than `trials` can use, what they would take.
    pub fn new(costs: Costs, time: Option<Duration>, trials: Option<usize>) -> Self {
        let for_trials =
            trials.map(|n| (n as f64 * costs.trial() / 0.6 + 2.0 * costs.least()).max(5.0));
        let horizon = [time.map(|time| time.as_secs_f64()), for_trials];
        let horizon = horizon.into_iter().flatten().fold(f64::MAX, f64::min);
        let fit = |share: f64, each: f64| (share * horizon / each.max(1e-9)).round() as usize;

        let race_pairs = fit(0.04, 2.0 * costs.run).min(12);
        let confirm_rounds = fit(0.1, costs.round()).clamp(FEWEST_ROUNDS, MOST_PLANNED_ROUNDS);
        let aside_rounds = (confirm_rounds / 4).max(FEWEST_ROUNDS);
        let race = (race_pairs.clamp(1, 5) * 2) as f64 * costs.run;
        let asides = |count: usize, build: f64| {
            let runs = (count + count.min(1)) * (aside_rounds + 1);
            count as f64 * build * costs.full_build + runs as f64 * costs.run
        };

        // In order of worth. The finish has half the time to give out.
        let mut purse = Purse { horizon, spare: 0.5 * horizon - costs.proof(confirm_rounds) };
        // Without a budget, only what adds least is ever left out.
        let grant = |purse: &mut Purse, share, seconds| match time {
            Some(_) => purse.grant(share, seconds),
            None => purse.take(seconds),
        };
        let front = grant(&mut purse, 0.3, asides(costs.front, TUNED_BUILD));
        let widening = match costs.needs_export {
            true => grant(&mut purse, 0.15, costs.widening),
            false => purse.take(costs.widening),
        };
        let polishes = widening == costs.widening;

        // These often gain more than all flags, so as many as fit are tried, and they may borrow
        // from the search's half.
        let loan = horizon * if costs.has_pgo { 0.4 } else { 0.2 };
        let mut counts = (1..=if polishes { costs.late_levers } else { 0 }).rev();
        purse.spare += loan;
        let late_levers = counts.find_map(|count| {
            let seconds = grant(&mut purse, 0.6, count as f64 * (costs.late_build() + race));
            (seconds > 0.0).then_some(seconds)
        });
        purse.spare -= loan;
        let per_file = match polishes && costs.hot_files > 1 {
            true => grant(&mut purse, 0.12, 10.0 * costs.run + 2.0 * race + 6.0 * costs.trial()),
            false => 0.0,
        };

        let surplus = purse.spare + 0.5 * horizon - TRIALS_BEFORE_ASIDES * costs.trial();
        purse.spare = purse.spare.min(surplus.max(0.05 * horizon));
        // One of the levels is usually the baseline itself.
        let levels = if costs.has_levels { LEVELS.len() - 1 } else { 0 };
        let plan = Self {
            ordering: 0.0,
            front,
            widening,
            late_levers: late_levers.unwrap_or(0.0),
            per_file,
            levels: grant(&mut purse, 0.25, asides(levels, 1.0)),
            probes: purse.grant(0.1, asides(costs.probes, 2.0)),
            // More would only queue for their turn to run, and be based on older results.
            jobs_at_once: builds_to_feed_one_runner(costs).min(costs.parallel_builds),
            costs,
            horizon,
            race_pairs,
            confirm_rounds,
            aside_rounds,
        };
        // A limit on trials is one on the search for flags, if there are any to search.
        let ordering = costs.order_share * (horizon - plan.finish()).max(0.0);
        let is_worth_it = trials.is_none() && ordering >= FEWEST_ORDERINGS * costs.trial();
        Self {
            ordering: if is_worth_it || costs.order_share == 1.0 { ordering } else { 0.0 },
            ..plan
        }
    }

    /// Whether there is time to improve on the search's answer before it is exported.
    pub fn polishes(&self) -> bool {
        self.widening == self.costs.widening
    }

    /// The time kept for confirming an answer that is already built and vetted.
    pub fn confirmation(&self) -> f64 {
        self.confirm_rounds as f64 * self.costs.round()
    }

    /// The time kept for everything from the standard levels on.
    pub fn after_polishing(&self) -> f64 {
        self.levels + self.probes + self.front + self.costs.vetting + self.confirmation()
    }

    /// The time kept for everything after the answer has been shortened.
    pub fn finish(&self) -> f64 {
        let asides = self.levels + self.probes + self.front;
        let polishing = self.widening + self.per_file + self.late_levers;
        self.costs.proof(self.confirm_rounds) + self.ordering + polishing + asides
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

    /// The time kept for lowering a leader's instruction set. Usually two lower ones clearly lose,
    /// and a third takes all of its rounds.
    pub fn lowering(&self) -> f64 {
        let rounds = 2 * self.lowering_rounds().min(FEWEST_ROUNDS) + self.lowering_rounds();
        3.0 * TUNED_BUILD * self.costs.full_build + 2.0 * rounds as f64 * self.costs.run
    }

    /// The time kept for finding which of a leader's `settings` matter. It allows for a few more,
    /// since the search may end on a new leader.
    pub fn shortening(&self, settings: usize) -> f64 {
        let tests = 7.0 * (settings as f64 + 6.0).log2();
        let runs = (1 + self.race_pairs.clamp(1, 3)) as f64 * self.costs.run;
        let each = 2.0 * self.costs.trial_build / self.jobs_at_once as f64 + runs;
        let share = if settings > 12 { 0.45 } else { 0.25 };
        (tests * each).min(share * (self.horizon - self.finish()).max(0.0))
    }

    /// About how many trials one worker fits into the search.
    pub fn trials(&self) -> usize {
        ((self.horizon - self.finish() - self.shortening(0)) / self.costs.trial()).max(1.0) as usize
    }
}

/// The seconds that the finish has yet to give out.
struct Purse {
    horizon: f64,
    spare: f64,
}

impl Purse {
    fn take(&mut self, seconds: f64) -> f64 {
        self.spare -= seconds;
        seconds
    }

    /// All of `seconds` if they are spare and within this share of the horizon, or else none.
    fn grant(&mut self, share: f64, seconds: f64) -> f64 {
        let fits = seconds <= (share * self.horizon).min(self.spare);
        self.take(if fits { seconds } else { 0.0 })
    }
}

fn builds_to_feed_one_runner(costs: Costs) -> usize {
    ((2.0 * costs.trial_build / costs.run.max(1e-9)).ceil() as usize).saturating_add(1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn costs(build: f64, run: f64) -> Costs {
        Costs {
            full_build: build,
            trial_build: build,
            run,
            parallel_builds: 2,
            late_levers: 1,
            has_levels: true,
            probes: 4,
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
    fn a_short_budget_still_has_room_for_one_profile() {
        let costs = Costs {
            late_levers: 3,
            has_pgo: true,
            needs_export: true,
            vetting: 6.0,
            ..costs(2.0, 0.05)
        };
        let late = |seconds| Plan::new(costs, Some(Duration::from_secs(seconds)), None).late_levers;
        assert!(late(20) > 0.0 && (late(300) / late(20) - 3.0).abs() < 1e-9);
    }

    #[test]
    fn a_search_of_few_trials_gives_little_time_to_what_is_measured_beside_it() {
        let asides = |seconds| {
            let plan = Plan::new(costs(0.2, 0.02), Some(Duration::from_secs(seconds)), None);
            [plan.levels, plan.probes].map(|it| it > 0.0)
        };
        assert_eq!([8, 25, 60].map(asides), [[false, false], [true, false], [true, true]]);
    }

    #[test]
    fn time_is_always_kept_for_a_build_that_the_proof_needs() {
        let widening = |needs_export| {
            let costs = Costs { needs_export, widening: 4.0, ..costs(3.0, 0.05) };
            Plan::new(costs, Some(Duration::from_secs(10)), None).widening
        };
        assert_eq!([false, true].map(widening), [4.0, 0.0]);
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn the_usual_budget_leaves_the_search_a_quarter_of_the_time(
            build in -3.0..3.0f64, run in -3.0..3.0f64,
        ) {
            let costs = costs(10f64.powf(build), 10f64.powf(run));
            let plan = Plan::new(costs, Some(costs.usual_budget()), None);
            prop_assert!(plan.finish() + plan.shortening(30) <= 0.73 * plan.horizon + 1e-9);
            prop_assert!(plan.trials() >= 8);
        }
    }
}
