//! The search for flags and parameters, which a strategy drives from the best recipe so far.

mod detour;
mod search;

use flagtune_search::{Kind as StrategyKind, Report};
use flagtune_toolchain::Family;

use self::search::{Predictions, Search};
use super::{Brief, Entry, Estimate, Proposal, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Errand, Finding};
use crate::objective::Quantity;
use crate::plan::RUNS_A_TRIAL;
use crate::record::{Effort, Purpose, Track, Trial};

/// With `--versus`, the search first aims at the second objective and then between the two, so that
/// the front has more than one end. Each entry: that objective's weight, and the share of the search
/// by which it is over.
const FRONT_AIMS: [(f64, f64); 2] = [(1.0, 0.25), (0.5, 0.475)];

/// A budget for fewer trials than this cannot spare the compiles that predictions take.
const FEWEST_TO_PREDICT: usize = 10;

/// Where the tracks have parted, a gain of the plain answer counts for this much of the whole one's.
const PLAIN_WEIGHT: f64 = 0.6;

pub(super) struct Flags<'a> {
    brief: &'a Brief,
    track: Track,
    /// `None` until it is needed, and whenever what it has learnt no longer holds.
    search: Option<Search>,
    predictions: Option<Predictions>,
    has_asked_for_predictions: bool,
    /// The search's trials on this track, what they have gained, and the leader's score.
    trials: usize,
    gained: f64,
    score: f64,
    /// The seconds and the trials that there were at its first proposal.
    start: Option<(f64, usize)>,
    /// What strategies that have since been replaced said of their work.
    report: Report,
}

impl<'a> Flags<'a> {
    pub fn new(brief: &'a Brief, track: Track) -> Self {
        Self {
            brief,
            track,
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

    /// The weight of the `--versus` objective by now.
    fn blend(&self, now: &Situation) -> f64 {
        let has_front = self.brief.setup.versus.is_some() && self.track == Track::Plain;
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
        let has_trials = most_trials.is_none_or(|most| most > now.history.searched() + 1);
        let is_due = self.track == Track::Plain && self.start.is_some();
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
        let (brief, history, leaders) = (self.brief, now.history, now.history.leaders());
        let leader = &leaders.of(self.track).recipe;
        let is_exhausted = self.search.as_ref().is_some_and(|it| it.is_exhausted(history));
        // Where trials are counted, none is spent while a better start is on its way.
        let awaits_predictions =
            self.has_asked_for_predictions && self.predictions.is_none() && now.busy > 0;
        let must_wait = brief.most_trials.is_some_and(|most| {
            history.searched() + now.searching >= most || now.moving > 0 || awaits_predictions
        });
        if !leaders.is_distinct(self.track) || is_exhausted || must_wait {
            return None;
        }
        // The first trials are the levers, and each trial after them is less likely to gain.
        let prior = if brief.menu.is_flat() { 0.05 } else { 0.2 };
        let is_second = self.track == Track::Plain && !leaders.are_joined();
        let gain = (prior + self.gained) / (self.trials + now.busy + 5) as f64;
        let seconds = brief.building(leader, leader) + RUNS_A_TRIAL * brief.plan.costs.run;
        Some(Estimate {
            worth: Worth::Gain(if is_second { PLAIN_WEIGHT * gain } else { gain }),
            seconds: seconds + brief.second_proof(self.track, history),
        })
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        if self.wants_predictions(now) {
            self.has_asked_for_predictions = true;
            return Ok(Some(Proposal::Errand(Errand::Predict, None)));
        }
        let (history, blend) = (now.history, self.blend(now));
        self.start.get_or_insert((now.seconds, history.searched()));
        if self.search.as_ref().is_some_and(|it| it.blend != blend || !it.is_current(history)) {
            self.retire_search();
        }
        let search = match &mut self.search {
            Some(search) => search,
            empty => {
                let predictions = self.predictions.as_ref();
                empty.insert(Search::resume(self.brief, self.track, blend, predictions, now)?)
            }
        };
        let entry = search.next(history).map(|(technique, recipe, test)| Entry {
            purpose: Purpose::Search,
            ..Entry::new(&technique, self.track, recipe, test)
        });
        Ok(entry.map(Proposal::Trial))
    }

    fn observe(&mut self, trial: &Trial, leads: [bool; 2]) {
        let leads = leads[self.track as usize];
        let score = trial.measurement.standing.score().filter(|_| leads);
        let before = score.map(|score| std::mem::replace(&mut self.score, score.total));
        if trial.purpose == Purpose::Search && trial.track == self.track {
            self.trials += 1;
            self.gained += before.map_or(0.0, |before| (before - self.score).max(0.0));
        }
        self.search.iter_mut().for_each(|search| search.learn(trial, leads));
    }

    fn hear(&mut self, finding: &Finding) {
        if let Finding::Predictions { levers, prior } = finding {
            self.predictions = Some(Predictions { levers: levers.clone(), prior: prior.clone() });
            self.retire_search();
        }
    }

    fn account(&self, effort: &mut Effort) {
        let own =
            self.search.as_ref().map_or(self.report.clone(), |it| it.report_after(&self.report));
        effort.report = search::combined(std::mem::take(&mut effort.report), own);
    }
}
