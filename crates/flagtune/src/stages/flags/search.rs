//! One strategy, searching on top of one set of big moves.
//!
//! A strategy has no saved state. A new one is told the stored trials that were made on top of the same
//! moves, which serves for resuming, for a leader that fails, and for a change of those moves.

use flagtune_search::{Lever, Point, Proposal, Report, Space, Strategy};

use super::Line;
use super::detour::{AVOIDED, Detour};
use crate::axes::{self, Axes};
use crate::blame::{Blame, RETRY};
use crate::error::Result;
use crate::evaluate::{Challenge, Test};
use crate::history::{Aim, History};
use crate::recipe::{Kind, Recipe, Step};
use crate::record::{Purpose, Track, Trial};
use crate::stages::{Brief, Situation};

/// In a space of at most this many points, no trial has neighbours that would correct it.
const SMALL_SPACE: usize = 200;

/// The technique under which a strategy hears of the other stages' trials.
const OTHER: &str = "other";

/// The model's candidates, and a factor on the weight of some dimensions.
pub(super) struct Predictions {
    pub levers: Vec<Lever>,
    pub prior: Vec<(usize, f64)>,
}

pub(super) struct Search {
    /// The weight of the `--versus` objective.
    pub blend: f64,
    line: Line,
    context: Recipe,
    revision: usize,
    axes: Axes,
    /// The instruction set that the search uses, which stands for any that is lowered from it.
    native: Option<Step>,
    space: Space,
    strategy: Box<dyn Strategy>,
    aim: Aim,
    blame: Blame,
    detour: Detour,
    has_started: bool,
    lowest: f64,
    /// The strategy has had nothing to propose, and has learnt nothing since.
    is_exhausted: bool,
}

impl Search {
    pub fn resume(
        brief: &Brief,
        origin: &Recipe,
        (line, blend): (Line, f64),
        predictions: Option<&Predictions>,
        now: &Situation,
    ) -> Result<Self> {
        let (history, options) = (now.history, &brief.options);
        let context = origin.context();
        let compiler = brief.compiler_of(&context);
        let axes = Axes::of(&brief.setup.axes, context.compiler())?;
        let (mut dimensions, mut levers) = (axes.space().dimensions().to_vec(), Vec::new());
        if let Some(predictions) = predictions.filter(|_| context.compiler().is_none()) {
            predictions.prior.iter().for_each(|&(axis, factor)| dimensions[axis].weight *= factor);
            levers.clone_from(&predictions.levers);
        }
        levers.extend_from_slice(&compiler.levers);
        let space = axes::space(dimensions, levers)?;
        let fitting = (history.searched() + brief.plan.trials() * now.workers).min(axes.size());
        let mut search = Self {
            strategy: flagtune_search::strategy(
                options.strategy.unwrap_or_default(),
                &space,
                &options.search.clone().unwrap_or_default(),
                options.seed.unwrap_or(0),
                brief.most_trials.map_or(fitting, |most| most.min(fitting)),
            ),
            revision: history.revision(),
            native: compiler.opening.step(Kind::Isa).cloned(),
            aim: Aim::new(blend),
            blame: Blame::new(axes.all().to_vec(), brief.setup.objective.is_static()),
            detour: Detour::default(),
            has_started: false,
            lowest: f64::INFINITY,
            is_exhausted: false,
            blend,
            line,
            context,
            axes,
            space,
        };
        history.replay(|trial, leads| search.learn(trial, leads))?;
        Ok(search)
    }

    /// Whether it is still searching on top of the big moves of `origin`, from trials that still hold.
    pub fn is_current(&self, origin: &Recipe, history: &History) -> bool {
        self.revision == history.revision() && self.context == origin.context()
    }

    pub fn is_exhausted(&self, origin: &Recipe, history: &History) -> bool {
        self.is_exhausted && self.is_current(origin, history)
    }

    pub fn learn(&mut self, trial: &Trial, leads: [bool; 2]) {
        let recipe = &trial.recipe;
        if recipe.compiler() != self.context.compiler() {
            return;
        }
        let (point, score) = (self.point(recipe), trial.measurement.standing.score());
        let leads = match self.line {
            Line::Leader(track) => leads[track as usize],
            // Only leaders are raced, so here a single run must do.
            Line::RunnerUp => score.is_some_and(|it| it.total + it.excess < self.lowest),
        };
        self.blame.learn(trial, &point, leads);
        let is_first = !self.has_started && score.is_some();
        if recipe.context() != self.context || !(self.has_started || is_first) {
            return;
        }
        (self.has_started, self.is_exhausted) = (true, false);
        self.lowest = score.map_or(self.lowest, |it| self.lowest.min(it.total + it.excess));
        self.detour.note_tried(&point);
        let mut observation = self.aim.observe(trial, point, leads || is_first);
        if trial.purpose != Purpose::Search {
            observation.technique = OTHER.into();
        }
        self.strategy.tell(&observation);
    }

    /// The technique, the recipe and the test of the next trial.
    pub fn next(
        &mut self,
        leader: &Recipe,
        track: Track,
        history: &History,
    ) -> Option<(String, Recipe, Test)> {
        let start = self.point(leader);
        loop {
            let proposal =
                self.detour.propose(&mut *self.strategy, &self.blame, &self.space, &start);
            self.is_exhausted = proposal.is_none();
            let Proposal { point, technique, runs } = proposal?;
            let recipe = self.recipe(&point, leader);
            // A new strategy does not know of the trials that have not ended.
            if runs == 1 && history.has_started(track, &recipe) {
                continue;
            }
            let is_unique = technique.starts_with("lever") || technique == RETRY;
            let challenge = Challenge {
                runs,
                features: self.strategy.wants_features(),
                patient: self.blend > 0.0,
                careful: is_unique || self.axes.size() <= SMALL_SPACE,
                is_even: false,
                least_gain: 0.0,
            };
            return Some((technique, recipe, Test::Challenge(challenge)));
        }
    }

    /// Its account of its work. Skipped candidates are not stored, so those of `earlier` strategies
    /// are added.
    pub fn report_after(&self, earlier: &Report) -> Report {
        let mut report = self.strategy.report();
        report.techniques.retain(|share| ![OTHER, AVOIDED].contains(&&*share.technique));
        report.skipped += earlier.skipped;
        report.skipped_cost += earlier.skipped_cost;
        report
    }

    fn lowered<'r>(&self, recipe: &'r Recipe) -> Option<&'r Step> {
        recipe.step(Kind::Isa).filter(|step| self.axes.setting(step).is_none())
    }

    fn point(&self, recipe: &Recipe) -> Point {
        match self.lowered(recipe) {
            Some(_) => self.axes.point(&recipe.with(&self.native)),
            None => self.axes.point(recipe),
        }
    }

    /// A leader's lowered instruction set is kept, or every win would have to be lowered again.
    fn recipe(&self, point: &Point, leader: &Recipe) -> Recipe {
        let recipe: Recipe = self.context.steps().cloned().chain(self.axes.steps(point)).collect();
        let is_native = self.native.as_ref().is_some_and(|step| recipe.contains(step));
        recipe.with(self.lowered(leader).filter(|_| is_native))
    }
}

/// The report of the search that made more trials, with the other's counts added to it.
pub(super) fn combined(one: Report, other: Report) -> Report {
    let trials = |report: &Report| report.techniques.iter().map(|it| it.trials).sum::<usize>();
    let [mut main, rest] = if trials(&one) > trials(&other) { [one, other] } else { [other, one] };
    for share in rest.techniques {
        match main.techniques.iter_mut().find(|own| own.technique == share.technique) {
            Some(own) => {
                (own.trials, own.wins) = (own.trials + share.trials, own.wins + share.wins)
            }
            None => main.techniques.push(share),
        }
    }
    main.skipped += rest.skipped;
    main.skipped_cost += rest.skipped_cost;
    main
}
