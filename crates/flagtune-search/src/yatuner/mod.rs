//! yaTuner: a test run, a screen of the flags and one of the params, Bayesian optimisation of the
//! flags that survive, and then LinUCB or Bayesian optimisation of the params.
//!
//! No stage waits for the one before it: an option whose test ends late joins in then.

mod baseline;
mod screen;

use rand::rngs::StdRng;

use self::baseline::Baseline;
use self::screen::{Screening, Subject};
use crate::bayes::Bayes;
use crate::driver::Method;
use crate::history::History;
use crate::linucb::Linucb;
use crate::techniques::Scope;
use crate::{Observation, ParamMethod, Point, Proposal, Report, Settings, Space, YatunerSettings};

const TEST_RUN: &str = "test run";

/// The shares of the expected trials that the stages may take, until each has had its turn.
const TEST_RUN_SHARE: f64 = 0.05;
const SCREEN_SHARE: f64 = 0.55;
const FLAG_SHARE: f64 = 0.15;
const PARAM_SHARE: f64 = 0.25;

/// A stage that searches the survivors of a screen.
struct Stage {
    technique: &'static str,
    /// How many of its trials are random, if it is Bayesian.
    samples: usize,
    length: usize,
    started: usize,
    finished: usize,
}

impl Stage {
    /// A stage of the paper's `length`, or as much of it as `room` allows.
    fn new(technique: &'static str, samples: usize, length: usize, room: f64) -> Self {
        let fitted = length.min(room.ceil() as usize);
        Self {
            technique,
            samples: samples * fitted / length.max(1),
            length: fitted,
            started: 0,
            finished: 0,
        }
    }
}

pub(crate) struct Yatuner {
    settings: YatunerSettings,
    baseline: Baseline,
    /// How many runs the test run is to have, until it has been started.
    test_runs: Option<usize>,
    /// Flags, then params, in these three arrays.
    screens: [Screening; 2],
    screen_limits: [usize; 2],
    stages: [Stage; 2],
    bayes: Bayes,
    linucb: Linucb,
}

impl Yatuner {
    pub(crate) fn new(space: &Space, settings: &Settings, expected_trials: usize) -> Self {
        let (own, budget) = (&settings.yatuner, expected_trials as f64);
        // Where there is a build, it is taken to be half of the cost of an ordinary trial.
        let run_cost = if space.dimensions().iter().any(|one| one.in_code) { 0.5 } else { 1.0 };
        let test_runs = ((budget * TEST_RUN_SHARE / run_cost) as usize).max(own.runs);
        let tests = budget * SCREEN_SHARE / (1.0 + run_cost * (own.runs as f64 - 1.0));

        let screens =
            [Subject::Flags, Subject::Params].map(|subject| Screening::new(space, subject));
        let planned = screens.each_ref().map(|screen| screen.planned() as f64);
        let share = (tests / (planned[0] + planned[1])).min(1.0);
        let screen_limits =
            planned.map(|tests| ((tests * share).ceil() as usize).next_multiple_of(2));

        let bayesian = |technique, share| {
            let samples = settings.bayes.samples;
            Stage::new(technique, samples, samples + own.epochs, budget * share)
        };
        let params = match own.params {
            ParamMethod::Bayes => bayesian("bayes: params", PARAM_SHARE),
            ParamMethod::Linucb => Stage::new("linucb", 0, own.rounds, budget * PARAM_SHARE),
        };
        Self {
            settings: own.clone(),
            baseline: Baseline::default(),
            test_runs: Some(own.warmup + test_runs.min(own.baseline_runs)),
            screens,
            screen_limits,
            stages: [bayesian("bayes: flags", FLAG_SHARE), params],
            bayes: Bayes::new(space, &settings.bayes),
            linucb: Linucb::new(&settings.linucb),
        }
    }

    fn test(&mut self, limits: [usize; 2]) -> Option<Proposal> {
        let mut screens = self.screens.iter_mut().zip(limits);
        screens.find_map(|(screen, limit)| screen.next(limit, self.settings.runs))
    }

    /// A trial of the stage with this index, on top of the best.
    fn optimise(&mut self, index: usize, history: &History, rng: &mut StdRng) -> Option<Proposal> {
        let (stage, survivors) = (&mut self.stages[index], self.screens[index].survivors());
        let scope = Scope::around_best(history, &survivors);
        let point = match (index, self.settings.params) {
            (1, ParamMethod::Linucb) => self.linucb.suggest(&scope, rng),
            _ => self.bayes.suggest(&scope, stage.started < stage.samples, rng),
        }?;
        stage.started += 1;
        Some(Proposal::new(point, stage.technique))
    }
}

impl Method for Yatuner {
    fn propose(&mut self, history: &History, rng: &mut StdRng) -> Option<Proposal> {
        if let Some(runs) = self.test_runs.take()
            && self.screens.iter().any(|screen| screen.planned() > 0)
        {
            return Some(Proposal { point: Point::default(), technique: TEST_RUN.into(), runs });
        }
        if let Some(test) = self.test(self.screen_limits) {
            return Some(test);
        }
        let is_due = self.stages.each_ref().map(|stage| stage.started < stage.length);
        let mut due = (0..2).filter(|&index| is_due[index]);
        if let Some(trial) = due.find_map(|index| self.optimise(index, history, rng)) {
            return Some(trial);
        }
        // Trials to spare go in turn to the stages, and to the tests that there seemed no time for.
        (history.known()..).take(3).find_map(|turn| match turn % 3 {
            2 => self.test([usize::MAX; 2]),
            index => self.optimise(index, history, rng),
        })
    }

    fn learn(&mut self, history: &History, observation: &Observation) {
        let (technique, alpha) = (observation.technique.as_str(), self.settings.alpha);
        if technique == TEST_RUN {
            self.test_runs = None;
        }
        if history.told() == 1
            || (technique == TEST_RUN && observation.outcome.measured().is_some())
        {
            self.baseline = Baseline::new(observation, &self.settings);
            self.screens.iter_mut().for_each(|screen| screen.rejudge(&self.baseline, alpha));
        }
        let is_test =
            self.screens.iter_mut().any(|screen| screen.record(observation, &self.baseline, alpha));
        if let Some(stage) = self.stages.iter_mut().find(|stage| stage.technique == technique) {
            stage.finished += 1;
            stage.started = stage.started.max(stage.finished);
        }

        let survivors = self.screens.each_ref().map(Screening::survivors);
        let survives = |index: &usize| survivors.iter().any(|kept| kept.contains(index));
        // The tests of hundreds of rejected options would crowd the rest out of the process.
        if !is_test || observation.point.settings().iter().all(|setting| survives(&setting.0)) {
            self.bayes.observe(observation);
        }
        let played = if technique == "linucb" { &survivors[1][..] } else { &[] };
        self.linucb.observe(history, observation, played);
    }

    fn wants_features(&self) -> bool {
        self.settings.params == ParamMethod::Linucb && !self.screens[1].survivors().is_empty()
    }

    fn describe(&self, report: &mut Report) {
        report.test_run = Some(self.baseline.summary());
        report.screens = self.screens.iter().map(Screening::summary).collect();
    }
}
