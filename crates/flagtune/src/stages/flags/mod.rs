//! The search for flags and parameters, which a strategy drives from the best recipe so far.

mod detour;
mod search;

use std::collections::HashMap;

use flagtune_search::{Kind as StrategyKind, Report};
use flagtune_toolchain::Family;

use self::search::{Predictions, Search};
use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::axes::Axis;
use crate::error::Result;
use crate::evaluate::{Errand, Finding, Leader};
use crate::history::History;
use crate::objective::Quantity;
use crate::plan::RUNS_A_TRIAL;
use crate::recipe::{Kind, Recipe};
use crate::record::{Conclusion, Effort, NotTried, Purpose, Track, Trial};

/// With `--versus`, the search first aims at the second objective and then between the two, so that
/// the front has more than one end. Each entry: that objective's weight, and the share of the search
/// by which it is over.
const FRONT_AIMS: [(f64, f64); 2] = [(1.0, 0.25), (0.5, 0.475)];

/// A budget for fewer trials than this cannot spare the compiles that predictions take.
const FEWEST_TO_PREDICT: usize = 10;

/// A gain on any line but the main one counts for this much of one there.
const SECOND_WEIGHT: f64 = 0.4;

/// The weight of a compiler that does not lead falls by a factor of e for each such gap in score.
const GAP: f64 = 0.1;

/// What a search starts from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Line {
    Leader(Track),
    /// The best recipe of a compiler that leads neither track, since other flags may suit it better.
    RunnerUp,
}

pub(super) struct Flags<'a> {
    brief: &'a Brief,
    line: Line,
    /// The best recipe on top of each set of big moves.
    best: HashMap<Recipe, Leader>,
    /// `None` until it is needed, and whenever what it has learnt no longer holds.
    search: Option<Search>,
    predictions: Option<Predictions>,
    has_asked_for_predictions: bool,
    /// The search's trials on this line, what they have gained, and the score of its start.
    trials: usize,
    gained: f64,
    score: f64,
    /// The seconds and the trials that there were at its first proposal.
    start: Option<(f64, usize)>,
    /// What strategies that have since been replaced said of their work.
    report: Report,
}

impl<'a> Flags<'a> {
    pub fn new(brief: &'a Brief, line: Line) -> Self {
        Self {
            brief,
            line,
            best: HashMap::new(),
            search: None,
            predictions: None,
            has_asked_for_predictions: false,
            trials: 0,
            gained: 0.0,
            score: 0.0,
            start: None,
            report: Report::default(),
        }
    }

    /// The recipe to search from, its track, and what a gain there counts for; `None` if there is none.
    fn origin<'s>(&'s self, history: &'s History) -> Option<(&'s Recipe, Track, f64)> {
        let leaders = history.leaders();
        // Counted trials go first to the plain answer, whose figures scripts read.
        let main = if self.brief.most_trials.is_some() { Track::Plain } else { Track::Whole };
        let weight =
            |track| if track == main || leaders.are_joined() { 1.0 } else { SECOND_WEIGHT };
        if let Line::Leader(track) = self.line {
            return leaders
                .is_distinct(track)
                .then(|| (&leaders.of(track).recipe, track, weight(track)));
        }
        let leads = |it: &Leader| {
            Track::BOTH
                .iter()
                .any(|track| leaders.of(*track).recipe.compiler() == it.recipe.compiler())
        };
        let others = self.best.values().filter(|it| !leads(it) && leaders.admits(main, &it.recipe));
        let length = |it: &Leader| (it.recipe.steps().len(), it.recipe.digest());
        let best = others.min_by(|a, b| {
            a.score.total.total_cmp(&b.score.total).then(length(a).cmp(&length(b)))
        })?;
        let track = leaders.track_of(&best.recipe);
        let gap = (best.score.total - leaders.of(track).score.total).max(0.0);
        Some((&best.recipe, track, SECOND_WEIGHT * (-gap / GAP).exp()))
    }

    /// The weight of the `--versus` objective by now.
    fn blend(&self, now: &Situation) -> f64 {
        let has_front =
            self.brief.setup.versus.is_some() && self.line == Line::Leader(Track::Plain);
        let (seconds, searched) = self.start.unwrap_or((now.seconds, now.history.searched()));
        let by_trials = self.brief.most_trials.map_or(0.0, |most| {
            (now.history.searched() + now.searching - searched) as f64 / (most - searched) as f64
        });
        // With no budget the share of the time is NaN, which `max` passes over.
        let done = by_trials.max(1.0 - now.seconds / seconds);
        let aim = FRONT_AIMS.iter().find(|(_, until)| has_front && done < *until);
        let blend = aim.map_or(0.0, |(blend, _)| *blend);
        self.search.as_ref().map_or(blend, |search| blend.min(search.blend))
    }

    /// Features take a few compiles, so the first trial does not wait for them.
    fn wants_predictions(&self, now: &Situation) -> bool {
        let Brief { options, setup, plan, most_trials, .. } = self.brief;
        let is_predictable = options.strategy.unwrap_or_default() == StrategyKind::Auto
            && setup.objective == Quantity::Time
            && setup.compiler.as_ref().is_some_and(|compiler| compiler.family != Family::Rustc);
        let has_time =
            now.seconds * now.workers as f64 >= FEWEST_TO_PREDICT as f64 * plan.costs.trial();
        let has_trials =
            most_trials.is_none_or(|most| most > now.history.searched() + now.searching);
        let is_due = self.line == Line::Leader(Track::Plain) && self.start.is_some();
        is_due && !self.has_asked_for_predictions && is_predictable && has_time && has_trials
    }

    fn retire_search(&mut self) {
        if let Some(search) = self.search.take() {
            self.report = search.report_after(&self.report);
        }
    }
}

impl Stage for Flags<'_> {
    fn activity(&self) -> &'static str {
        "searching"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        let (brief, history) = (self.brief, now.history);
        let (origin, track, weight) = self.origin(history)?;
        let is_exhausted = self.search.as_ref().is_some_and(|it| it.is_exhausted(origin, history));
        // Where trials are counted, none is spent while a better start is on its way.
        let awaits_predictions =
            self.has_asked_for_predictions && self.predictions.is_none() && now.busy > 0;
        let must_wait = brief.most_trials.is_some_and(|most| {
            history.searched() + now.searching >= most || now.moving > 0 || awaits_predictions
        });
        // The first trials are the levers, and each trial after them is less likely to gain.
        let prior = if brief.menu.is_flat() { 0.05 } else { 0.2 };
        let gain = weight * (prior + self.gained) / (self.trials + now.busy + 5) as f64;
        let seconds = brief.building(origin, origin) + RUNS_A_TRIAL * brief.plan.costs.run;
        let aftermath = brief.added_proof(track, origin, history.leaders());
        (!is_exhausted && !must_wait).then_some(Estimate {
            worth: Worth::Gain(gain),
            seconds,
            aftermath,
            stands_in: false,
        })
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        if self.wants_predictions(now) {
            self.has_asked_for_predictions = true;
            return Ok(Some(Proposal::Errand(Errand::Predict, None)));
        }
        let (history, blend) = (now.history, self.blend(now));
        self.start.get_or_insert((now.seconds, history.searched()));
        let Some((origin, track)) = self.origin(history).map(|it| (it.0.clone(), it.1)) else {
            return Ok(None);
        };
        if self
            .search
            .as_ref()
            .is_some_and(|it| it.blend != blend || !it.is_current(&origin, history))
        {
            self.retire_search();
        }
        let search = match &mut self.search {
            Some(search) => search,
            empty => {
                let (aim, predictions) = ((self.line, blend), self.predictions.as_ref());
                empty.insert(Search::resume(self.brief, &origin, aim, predictions, now)?)
            }
        };
        let proposed =
            search.next(&origin, track, history).map(|(technique, recipe, test)| ProposedTrial {
                purpose: Purpose::Search,
                ..ProposedTrial::new(&technique, track, recipe, test)
            });
        Ok(proposed.map(Proposal::Trial))
    }

    fn observe(&mut self, trial: &Trial, leads: [bool; 2]) {
        let is_search = trial.purpose == Purpose::Search;
        let score = trial.measurement.standing.score();
        match self.line {
            Line::Leader(track) => {
                let score = score.filter(|_| leads[track as usize]);
                let before = score.map(|score| std::mem::replace(&mut self.score, score.total));
                if is_search && trial.track == track {
                    self.trials += 1;
                    self.gained += before.map_or(0.0, |before| (before - self.score).max(0.0));
                }
            }
            Line::RunnerUp => {
                self.trials +=
                    usize::from(is_search && trial.recipe.compiler() != trial.parent.compiler());
                if let Some(score) = score.filter(|score| score.excess == 0.0) {
                    let new = Leader { recipe: trial.recipe.clone(), score };
                    let best = self.best.entry(trial.recipe.context());
                    let best = best.or_insert_with(|| new.clone());
                    if score.total < best.score.total {
                        *best = new;
                    }
                }
            }
        }
        self.search.iter_mut().for_each(|search| search.learn(trial, leads));
    }

    fn hear(&mut self, finding: &Finding) {
        if let Finding::Predictions { levers, prior } = finding {
            self.predictions = Some(Predictions { levers: levers.clone(), prior: prior.clone() });
            self.retire_search();
        }
    }

    fn conclude(&self, history: &History, conclusion: &mut Conclusion) {
        let is_flag = |axis: &Axis| Kind::of_option(&axis.dimension.name) == Kind::Flags;
        let has_searched = self.trials + history.searched() > 0;
        if self.line == Line::Leader(Track::Plain)
            && !has_searched
            && self.brief.setup.axes.iter().any(is_flag)
        {
            let reason = "the budget left no time to search them".into();
            conclusion.not_tried.push(NotTried { kind: Kind::Flags, reason });
        }
    }

    fn account(&self, effort: &mut Effort) {
        let own =
            self.search.as_ref().map_or(self.report.clone(), |it| it.report_after(&self.report));
        effort.report = search::combined(std::mem::take(&mut effort.report), own);
    }
}
