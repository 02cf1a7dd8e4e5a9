//! Shortening and concluding. Each is done by one worker, so that its runs are paired on one machine.

use std::collections::BTreeMap;

use flagtune_search::Point;

use super::crew::Happening;
use super::session::Session;
use crate::error::Result;
use crate::front::{thinned, undominated};
use crate::objective::Score;
use crate::plan::FRONT_SIZE;
use crate::record::{Leader, Standing};
use crate::store::{Stage, Trial};
use crate::study::reporting_time;
use crate::worker::{Reply, Request};

/// How many of the best points the finish may fall back on.
const FINALISTS: usize = 40;

/// How much better than the baseline a point that never led must look.
const WORTH_CONFIRMING: f64 = 0.04;

impl Session<'_> {
    /// Says whether there was time to try every setting.
    pub(super) fn shorten(&mut self) -> Result<bool> {
        while !self.leader.point.settings().is_empty() {
            let request = |session: &Self| {
                let time = session.clock.left_before(session.finishing_time());
                Ok(Request::Shorten { gaps: session.gaps()?, time })
            };
            let mut leader_failed = false;
            let is_complete = self.ask_one(request, |session, worker, reply| {
                match reply {
                    Reply::Tested { point, verdict } => {
                        session.record(
                            Stage::Shorten,
                            Stage::Shorten.name().into(),
                            worker,
                            point,
                            verdict,
                        )?;
                    }
                    Reply::LeaderFailed { .. } => leader_failed = true,
                    Reply::Shortened { is_complete } => return Ok(Some(is_complete)),
                    _ => {}
                }
                Ok(None)
            })?;
            if !leader_failed {
                return Ok(is_complete);
            }
        }
        Ok(true)
    }

    pub(super) fn conclude(&mut self, answer: Point, notes: Vec<String>) -> Result<()> {
        let best = self.store.best_points(self.campaign.id, FINALISTS)?;
        let looks_better = best.first().is_some_and(|(_, total)| *total < -WORTH_CONFIRMING);
        let mut finalists: Vec<Point> = best.into_iter().map(|(point, _)| point).collect();
        // If nothing won a race, the best that lost one still gets the fresh runs that are kept anyway.
        if answer != Point::default() || !looks_better {
            finalists.retain(|point| *point != answer);
            finalists.insert(0, answer);
        }
        for fallback in self.best_without_each_setting(&finalists[0])? {
            if !finalists.contains(&fallback) {
                finalists.push(fallback);
            }
        }
        let front = self.front()?;
        let request = |session: &Self| {
            Ok(Request::Conclude {
                ordering: session.store.ordering(session.campaign.id)?.map(Box::new),
                finalists: finalists.clone(),
                front: front.clone(),
                time: session.clock.left_before(reporting_time(session.trials)),
            })
        };
        let mut conclusion = self.ask_one(request, |_, _, reply| match reply {
            Reply::Concluded(conclusion) => Ok(Some(*conclusion)),
            _ => Ok(None),
        })?;
        for (point, rejection) in &conclusion.rejected {
            point
                .iter()
                .try_for_each(|point| self.store.reject(self.campaign.id, point, rejection))?;
        }
        conclusion.notes.extend(notes);
        self.campaign.conclusion = Some(conclusion);
        Ok(())
    }

    /// Gives one worker a request, and its replies to `listen` until that has an answer. If the worker
    /// is lost, another is asked.
    pub(super) fn ask_one<T>(
        &mut self,
        request: impl Fn(&Self) -> Result<Request>,
        mut listen: impl FnMut(&mut Self, usize, Reply) -> Result<Option<T>>,
    ) -> Result<T> {
        let mut asked = None;
        loop {
            if let (None, Some(worker)) = (asked, self.crew.ready().next()) {
                self.crew.tell(worker, request(self)?);
                asked = Some(worker);
            }
            match self.receive()? {
                Some(Happening::Lost(worker)) if Some(worker) == asked => asked = None,
                Some(Happening::Reply(worker, reply)) if Some(worker) == asked => {
                    if let Some(answer) = listen(self, worker, reply)? {
                        return Ok(answer);
                    }
                }
                _ => {}
            }
        }
    }

    /// What the search already says about each of the leader's settings.
    fn gaps(&self) -> Result<BTreeMap<usize, f64>> {
        let Leader { point, score: lead, .. } = &self.leader;
        let mut gaps = BTreeMap::new();
        self.store.each_trial(self.campaign.id, |trial| {
            if let Standing::Measured(score) = trial.verdict.standing {
                let lacking = point
                    .settings()
                    .iter()
                    .filter(|&&(d, value)| self.space.value(&trial.point, d) != value);
                for &(dimension, _) in lacking {
                    let gap = gaps.entry(dimension).or_insert(f64::MAX);
                    *gap = gap.min(score.total + score.excess - lead.total);
                }
            }
            Ok(())
        })?;
        Ok(gaps)
    }

    /// For each of the answer's settings, the best point that gains without it, best first. If that
    /// setting fails the project's tests, every one of the overall best may have it.
    fn best_without_each_setting(&self, answer: &Point) -> Result<Vec<Point>> {
        let mut best = BTreeMap::<usize, (f64, Point)>::new();
        self.store.each_trial(self.campaign.id, |Trial { point, verdict, .. }| {
            if let Standing::Measured(Score { total, excess: 0.0, .. }) = verdict.standing {
                for &(dimension, value) in answer.settings() {
                    let to_beat = best.get(&dimension).map_or(0.0, |(total, _)| *total);
                    if total < to_beat && self.space.value(&point, dimension) != value {
                        best.insert(dimension, (total, point.clone()));
                    }
                }
            }
            Ok(())
        })?;
        let mut best: Vec<_> = best.into_values().collect();
        best.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(best.into_iter().map(|(_, point)| point).collect())
    }

    /// The points to measure again for the trade-off front.
    fn front(&self) -> Result<Vec<Point>> {
        let mut front = Vec::new();
        if self.campaign.setup.versus.is_some() {
            self.store.each_trial(self.campaign.id, |trial| {
                if let Standing::Measured(score) = trial.verdict.standing {
                    front.push((trial.point, score));
                    front = undominated(std::mem::take(&mut front), |(_, s)| (s.total, s.versus));
                }
                Ok(())
            })?;
        }
        Ok(thinned(&front, FRONT_SIZE).into_iter().map(|(point, _)| point).collect())
    }
}
