//! A made-up program on made-up machines, for testing the scheduler and its stages without a compiler.

use std::time::Duration;

use flagtune_measure::CodeHash;
use flagtune_search::{Dimension, Domain, Lever};

use crate::axes::Axis;
use crate::config::Options;
use crate::error::{Error, Result};
use crate::evaluate::{Errand, Evaluator, Event, Finding, Screening, Substitute, Task, Test};
use crate::menu::{CompilerMenu, Menu};
use crate::objective::{Quantity, Score};
use crate::plan::{Costs, Plan, TUNED_BUILD};
use crate::recipe::{Kind, Recipe, Step};
use crate::record::{Measurement, Setup, Standing};
use crate::rejection::{Cause, Rejection};
use crate::stages::Brief;

/// The seconds of a run of the workload.
const RUN: f64 = 0.1;

/// What a step must gain to be kept.
const WORTH: f64 = 0.01;

/// A program that gains by each part of a recipe's text, such as `-O3` or `clang`.
#[derive(Clone, Copy)]
pub struct Program {
    /// The seconds of a build of every file.
    pub build: f64,
    /// Each entry applies to a recipe that has all of its words. A gain of NaN fails the build.
    pub gains: &'static [(&'static str, f64)],
}

impl Program {
    pub fn score(&self, recipe: &Recipe) -> f64 {
        let text = recipe.to_string();
        let applies = |words: &str| words.split(' ').all(|it| text.split(' ').any(|own| own == it));
        -self.gains.iter().filter(|(words, _)| applies(words)).map(|(_, gain)| gain).sum::<f64>()
    }

    /// GCC builds it, Clang is installed, and each has 30 switches besides a level and `-march`.
    pub fn brief(&self, options: Options, budget: Option<f64>) -> Brief {
        let (level, native) = (Step::option("-O", "-O3"), Step::option("-march", "-march=native"));
        let commands = [None, Some("clang".to_string())];
        let flags = ["-O3", "-march=native"].map(String::from).into_iter();
        let flags = flags.chain((0..30).map(|number| format!("-f{number}")));
        let axes = commands.iter().flat_map(|compiler| {
            flags.clone().map(|flag| {
                let name = flag.trim_end_matches("=native").replace("-O3", "-O");
                let dimension = Dimension::new(name, Domain::Choice { count: 2 }, 0.0);
                let dimension = Dimension { in_code: true, ..dimension };
                Axis {
                    dimension,
                    labels: vec![String::new(), flag],
                    exact: None,
                    compiler: compiler.clone(),
                }
            })
        });
        let lever = |axis: usize| Lever { name: axis.to_string(), settings: vec![(axis, 1.0)] };
        let compilers = commands.clone().map(|command| CompilerMenu {
            command,
            opening: [level.clone(), native.clone()].into_iter().collect(),
            big_steps: vec![Step::option("-flto", "-flto"), Step::Profile],
            levers: (0..5).map(lever).collect(),
            whole_program: vec!["-march".into()],
            ..CompilerMenu::default()
        });
        let costs = Costs {
            full_build: self.build,
            trial_build: self.build / 4.0,
            release: TUNED_BUILD * self.build,
            run: RUN,
            parallel_builds: 1,
            ..Costs::default()
        };
        let setup = Setup {
            sources: Default::default(),
            subject: None,
            compiler: None,
            baseline: Default::default(),
            workloads: Vec::new(),
            objective: Quantity::Time,
            maximize: false,
            versus: None,
            axes: axes.collect(),
            hot_files: Vec::new(),
            checks: Vec::new(),
            cpu: String::new(),
            glibc: None,
            huge_pages: None,
            notes: Vec::new(),
        };
        let menu = Menu { compilers: compilers.into(), has_loops: true, ..Menu::default() };
        let trials = options.trials;
        let plan = Plan::new(costs, budget.map(Duration::from_secs_f64), trials);
        Brief::new(options, setup, menu, plan, trials)
    }
}

/// A task, when it would end, and when it must.
struct Running {
    id: usize,
    task: Task,
    ends: f64,
    deadline: f64,
}

/// Machines that each do one task at a time, and measure without noise.
pub struct Simulation {
    program: Program,
    workers: usize,
    pub now: f64,
    /// The study is killed at this time.
    pub lifetime: f64,
    /// How many times as long a build takes with LTO.
    pub lto_slowdown: f64,
    /// The noise that it reports, although it has none.
    pub noise: f64,
    running: Vec<Running>,
    screened: Option<Event>,
    /// The last recipe that was built, and the compilers that have a profile.
    built: Recipe,
    trained: Vec<Option<String>>,
}

impl Simulation {
    pub fn new(program: Program, workers: usize) -> Self {
        let (running, screened, built, trained) = Default::default();
        let (now, lifetime) = (program.build, f64::INFINITY);
        Self {
            program,
            workers,
            now,
            lifetime,
            lto_slowdown: 1.0,
            noise: 0.0,
            running,
            screened,
            built,
            trained,
        }
    }

    fn seconds(&mut self, recipe: &Recipe) -> f64 {
        if recipe.for_the_build() == self.built.for_the_build() {
            return 2.0 * RUN;
        }
        let shared = |it: &Recipe| it.only(|step| !step.to_string().starts_with("-f"));
        let is_local = shared(recipe) == shared(&self.built) && !recipe.has(Kind::Lto);
        let compiler = recipe.compiler().map(String::from);
        let trains = recipe.has(Kind::Pgo) && !self.trained.contains(&compiler);
        self.trained.extend(trains.then_some(compiler));
        self.built = recipe.clone();
        let builds = if is_local { 0.25 } else { 1.0 } + f64::from(trains);
        let slowdown = if recipe.has(Kind::Lto) { self.lto_slowdown } else { 1.0 };
        slowdown * builds * TUNED_BUILD * self.program.build + 2.0 * RUN
    }

    fn measure(&self, recipe: &Recipe, test: Test, rival: f64) -> Measurement {
        let total = self.program.score(recipe);
        if total.is_nan() {
            return Measurement::new(None, Standing::Rejected(Rejection::new(Cause::Build, "")));
        }
        let wins = match test {
            Test::Challenge(challenge) => total < rival - challenge.least_gain.max(WORTH / 2.0),
            Test::Shorter { .. } | Test::Lower { .. } => total < rival + WORTH,
            Test::Gauge => false,
        };
        let standing = Standing::Measured(Score { total, ..Score::default() });
        Measurement { win: wins.then_some(0.0), ..Measurement::new(Some(key(recipe)), standing) }
    }
}

pub fn key(recipe: &Recipe) -> CodeHash {
    CodeHash::of(recipe.to_string().as_bytes())
}

fn finding(errand: Errand) -> Finding {
    match errand {
        Errand::ListInstructionSets(recipe) => {
            let steps =
                ["-march=x86-64-v2", "-march=x86-64-v3"].map(|it| Step::option("-march", it));
            let lower = steps.into_iter().take_while(|step| !recipe.contains(step));
            let substitutes = lower.map(|step| Substitute { step, is_optional: false }).collect();
            Finding::InstructionSets(recipe, substitutes)
        }
        Errand::FindPatches { .. } => {
            let (file, diff, what) = ("a.c".into(), String::new(), "fused".into());
            let fusions = vec![Step::Patch { file, diff, what }];
            Finding::Patches { restructured: Vec::new(), fusions, note: None }
        }
        _ => unreachable!("the program has no hot files, model or passes"),
    }
}

impl Evaluator for Simulation {
    fn spent(&self) -> f64 {
        self.now
    }

    fn workers(&self) -> usize {
        self.workers
    }

    fn has_room(&self) -> bool {
        self.running.len() + usize::from(self.screened.is_some()) < self.workers
    }

    fn start(&mut self, id: usize, task: Task, time: Option<Duration>) {
        let seconds = if let Task::Trial(recipe, _) = &task { self.seconds(recipe) } else { RUN };
        let deadline = time.map_or(f64::INFINITY, |time| self.now + time.as_secs_f64());
        self.running.push(Running { id, task, ends: self.now + seconds, deadline });
        self.running.sort_by(|a, b| b.ends.min(b.deadline).total_cmp(&a.ends.min(a.deadline)));
    }

    fn screen(&mut self, id: usize, screening: Screening) {
        let Some(Running { task: Task::Trial(recipe, test), .. }) = self.running.pop() else {
            unreachable!("the first to end has been built")
        };
        let measurement = self.measure(&recipe, test, screening.rival.score.total);
        self.screened =
            Some(Event::Measured { id, worker: String::new(), measurement, noise: self.noise });
    }

    fn next(&mut self, _patience: Duration) -> Result<Option<Event>> {
        let (None, Some(first)) = (&self.screened, self.running.last()) else {
            return Ok(self.screened.take());
        };
        let id = first.id;
        self.now = first.ends.min(first.deadline).max(self.now);
        let event = match first.task.clone() {
            _ if self.now > self.lifetime => return Err(Error::Interrupted),
            _ if first.deadline < first.ends => Event::Dropped { id },
            Task::Trial(recipe, _) => return Ok(Some(Event::Built { id, key: key(&recipe) })),
            Task::Errand(errand) => Event::Found { id, finding: finding(errand) },
        };
        self.running.pop();
        Ok(Some(event))
    }
}
