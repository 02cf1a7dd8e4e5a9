//! The search: keeping every worker busy with what the strategy proposes.

use std::time::Duration;

use flagtune_search::{Point, Proposal, Strategy};

use super::crew::Happening;
use super::detour::AVOIDED;
use super::dispatch::Dispatch;
use super::session::Session;
use crate::error::{Result, refuse};
use crate::lab::Cause;
use crate::record::{Leader, Standing};
use crate::store::Stage;
use crate::study::{Aim, RETRY};
use crate::worker::{Job, Reply, Request};

/// With `--versus`, the search first aims at the second objective and then between the two, so
/// that the front has more than one end. Each entry: its weight, and its share of what is left.
const FRONT_AIMS: [(f64, f64); 2] = [(1.0, 0.25), (0.5, 0.3)];

/// Time left after shortening goes back to the search if it fits this many trials.
const WORTH_GOING_ON: f64 = 3.0;

/// A leader that there was no time to shorten must gain this much for each flag that it adds.
const FLAG_PRICE: f64 = 0.0015;

/// In a space of at most this many points, no trial has neighbours that would correct it.
const SMALL_SPACE: usize = 200;

/// When a stretch of search ends.
#[derive(Clone, Copy)]
struct Stretch {
    /// The weight of the `--versus` objective.
    blend: f64,
    /// The seconds to leave; `None` for what the finish and shortening the leader need.
    reserve: Option<f64>,
    most_trials: Option<usize>,
}

impl Session<'_> {
    /// Gives the point to finish with.
    pub(super) fn search_and_shorten(&mut self) -> Result<Point> {
        let most_trials = self.campaign.allowance.trials;
        if self.campaign.setup.versus.is_some() {
            for (blend, share) in FRONT_AIMS {
                let searchable = self.seconds_before(self.usual_reserve());
                let part = |most: usize| {
                    self.trials + (share * most.saturating_sub(self.trials) as f64) as usize
                };
                let reserve =
                    searchable.map(|seconds| self.usual_reserve() + (1.0 - share) * seconds);
                self.search(Stretch { blend, reserve, most_trials: most_trials.map(part) })?;
            }
        }

        let (mut reserve, mut shortened, mut is_complete) = (None, None, false);
        loop {
            let trials_before = self.trials;
            self.search(Stretch { blend: 0.0, reserve, most_trials })?;
            if self.trials == 0 && self.was_cut_off {
                refuse!(
                    "the budget ended before any trial did, so nothing is known yet; raise --budget"
                );
            }
            if shortened.as_ref() != Some(&self.leader.point) {
                is_complete = self.shorten()?;
                shortened = Some(self.leader.point.clone());
            }
            // Half of what is left stays, in case the search finds a new leader to shorten.
            let spare = self.seconds_before(self.finishing_time()).unwrap_or(0.0) / 2.0;
            if self.trials == trials_before || spare < WORTH_GOING_ON * self.plan.costs.trial() {
                return if is_complete { Ok(self.leader.point.clone()) } else { self.best_value() };
            }
            reserve = Some(self.finishing_time() + spare);
        }
    }

    fn search(&mut self, stretch: Stretch) -> Result<()> {
        self.stage = "searching".into();
        let (mut strategy, mut aim) = self.replay(stretch.blend)?;
        let searched = self.keep_busy(stretch, &mut strategy, &mut aim);
        // Skipped candidates are not stored, so a new strategy knows only of its own.
        let earlier = std::mem::replace(&mut self.effort.report, strategy.report());
        self.effort.report.skipped += earlier.skipped;
        self.effort.report.skipped_cost += earlier.skipped_cost;
        let not_trials = [Stage::Shorten.name(), AVOIDED];
        self.effort.report.techniques.retain(|share| !not_trials.contains(&&*share.technique));
        searched
    }

    fn keep_busy(
        &mut self,
        stretch: Stretch,
        strategy: &mut Box<dyn Strategy>,
        aim: &mut Aim,
    ) -> Result<()> {
        let mut dispatch =
            Dispatch::new(&self.crew.ready().collect::<Vec<_>>(), self.plan.jobs_at_once);
        let (mut has_shown_mismatch, mut first_job) = (false, None);
        loop {
            let time =
                self.clock.left_before(stretch.reserve.unwrap_or_else(|| self.usual_reserve()));
            let has_room = time != Some(Duration::ZERO)
                && stretch.most_trials.is_none_or(|most| self.trials + dispatch.out() < most);
            let is_waiting = has_room && self.waits_for_predictions();
            let propose = || {
                self.detour.propose(&mut **strategy, &self.blame, &self.space, &self.leader.point)
            };
            if has_room
                && !is_waiting
                && let Some((worker, id, Proposal { point, runs, technique })) =
                    dispatch.assign(propose)
            {
                let (features, patient) = (strategy.wants_features(), stretch.blend > 0.0);
                let careful = technique.starts_with("lever")
                    || technique == RETRY
                    || self.space_size() <= SMALL_SPACE;
                if self.trials == 0 {
                    first_job.get_or_insert(id);
                }
                // The first trial often holds most of the gain, so it may have the finish's time.
                // A worker's jobs share one deadline.
                let time =
                    first_job.map_or(time, |_| self.clock.left_before(self.plan.confirmation()));
                self.crew.tell(
                    worker,
                    Request::Try(Job { id, point, runs, features, patient, careful, time }),
                );
                self.ask_for_predictions(worker);
                self.effort.first_trial_after.get_or_insert(self.clock.elapsed().as_secs_f64());
                continue;
            }
            let awaits_a_worker = has_room && self.crew.ready().next().is_none();
            if dispatch.out() == 0 && !awaits_a_worker && !is_waiting {
                return Ok(());
            }

            match self.receive()? {
                Some(Happening::Joined(worker)) => dispatch.join(worker),
                Some(Happening::Lost(worker)) => {
                    first_job = None;
                    dispatch.lose(worker)
                }
                Some(Happening::Reply(_, Reply::Dropped { job })) => {
                    self.was_cut_off |= dispatch.finish(job).is_some()
                }
                Some(Happening::Reply(_, Reply::LeaderFailed { .. })) => {
                    (*strategy, *aim) = self.replay(stretch.blend)?;
                }
                Some(Happening::Reply(_, Reply::Predicted { levers, .. }))
                    if !levers.is_empty() =>
                {
                    (*strategy, *aim) = self.replay(stretch.blend)?;
                    dispatch.change_proposer();
                }
                Some(Happening::Reply(worker, Reply::Judged { job, verdict })) => {
                    first_job.take_if(|first| *first == job);
                    let Some(Proposal { technique, point, .. }) = dispatch.finish(job) else {
                        continue;
                    };
                    let trial = self.record(Stage::Search, technique, worker, point, verdict)?;
                    if let Standing::Rejected(rejection) = &trial.verdict.standing
                        && rejection.cause == Cause::Output
                        && !std::mem::replace(&mut has_shown_mismatch, true)
                    {
                        self.observer.note(&format!("A candidate {rejection}"));
                    }
                    strategy.tell(&aim.observe(trial));
                }
                _ => {}
            }
        }
    }

    /// A new strategy that has been told every stored trial.
    fn replay(&self, blend: f64) -> Result<(Box<dyn Strategy>, Aim)> {
        let options = &self.config.options;
        let fitting = self.trials + self.fitting_trials();
        let mut strategy = flagtune_search::strategy(
            options.strategy.unwrap_or_default(),
            &self.space,
            &options.search.clone().unwrap_or_default(),
            self.config.seed(),
            self.campaign.allowance.trials.map_or(fitting, |most| most.min(fitting)),
        );
        let mut aim = Aim::new(blend);
        self.store.each_trial(self.campaign.id, |trial| {
            strategy.tell(&aim.observe(trial));
            Ok(())
        })?;
        Ok((strategy, aim))
    }

    /// Of all leaders so far, the best for its length.
    fn best_value(&self) -> Result<Point> {
        let priced = |Leader { point, score, .. }: &Leader| {
            let flags = point
                .settings()
                .iter()
                .filter(|(index, _)| self.space.dimensions()[*index].in_code);
            (score.excess, score.total + FLAG_PRICE * flags.count() as f64)
        };
        let mut best = self.leader.clone();
        self.store.each_trial(self.campaign.id, |trial| {
            if let Some(win) = trial.verdict.win.filter(|win| priced(&win.leader) < priced(&best)) {
                best = win.leader;
            }
            Ok(())
        })?;
        Ok(best.point)
    }

    fn usual_reserve(&self) -> f64 {
        self.finishing_time() + self.plan.shortening(self.leader.point.settings().len())
    }

    fn seconds_before(&self, reserve: f64) -> Option<f64> {
        self.clock.left_before(reserve).map(|time| time.as_secs_f64())
    }
}
