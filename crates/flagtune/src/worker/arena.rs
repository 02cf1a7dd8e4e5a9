//! Judging a trial: one capped run screens it, and a contender races the leader.
//!
//! The machine's speed drifts by more than most flags gain. So a run is never compared with the
//! baseline's old time, but with the leader's recent runs under the same conditions.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use flagtune_learn::estimate::median;
use flagtune_measure::{CodeHash, Instant};
use flagtune_search::Point;

use super::{Job, Reply, Worker};
use crate::lab::{Attempt, Bench, Cause, Contestant, Pass, Rounds, Stop, Workloads};
use crate::objective::{Quantity, Score};
use crate::plan::FEWEST_ROUNDS;
use crate::record::{Leader, Standing, Verdict, Win};
use crate::space::Candidate;

/// How many of the leader's runs stand for the machine's present speed.
const RECENT_RUNS: usize = 3;

/// The leader is run again after this many times its own run time.
const RERUN_EVERY: f64 = 12.0;

/// A run is cut short at this multiple of the leader's time.
const CUT: f64 = 1.5;

/// The same where a slow run still says something: in one of several workloads, or to a test.
const PATIENT_CUT: f64 = 3.0;

pub(super) struct Arena {
    pub leader: Leader,
    /// `None` until a leader that came from elsewhere has been built here.
    pub champion: Option<Contestant>,
    /// The leader's latest scores, drift included.
    recent: VecDeque<f64>,
    last_run: Instant,
    pub known: HashMap<CodeHash, Standing>,
}

impl Arena {
    pub fn new(bench: &Bench) -> Self {
        let baseline = bench.rig().baseline.clone();
        let score = bench.scorer().score(bench.scorer().baseline());
        Self {
            leader: Leader { score, ..Leader::default() },
            known: HashMap::from([(baseline.key, Standing::Measured(score))]),
            champion: Some(baseline),
            recent: VecDeque::from([0.0]),
            last_run: Instant::now(),
        }
    }

    /// Changes the leader, and gives the old one. What is known of the drift still holds.
    pub fn appoint(&mut self, leader: Leader) -> Leader {
        if leader.point != self.leader.point {
            self.champion = None;
        }
        self.recent.iter_mut().for_each(|run| *run += leader.score.total - self.leader.score.total);
        std::mem::replace(&mut self.leader, leader)
    }

    /// What to take from a fresh score to put it on the scale of the stored ones.
    fn drift(&self) -> f64 {
        median(&Vec::from(self.recent.clone())) - self.leader.score.total
    }
}

impl Worker<'_> {
    pub(super) fn judge(&mut self, job: &Job, contestant: &Contestant) -> Attempt<Verdict> {
        loop {
            match self.judge_once(job, contestant) {
                Err(Stop::Rejected(rejection, key)) if self.is_champion(key) => {
                    self.depose(Stop::Rejected(rejection, key))?;
                }
                verdict => return verdict,
            }
        }
    }

    fn judge_once(&mut self, job: &Job, contestant: &Contestant) -> Attempt<Verdict> {
        let key = Some(contestant.key);
        let champion = self.champion()?;
        match self.arena.known.get(&contestant.key) {
            _ if contestant.key == champion.key && job.runs == 1 => {
                let Leader { point, score, margin } = &self.arena.leader;
                let mut verdict = Verdict::new(key, Standing::Measured(*score));
                if job.point.settings().len() < point.settings().len() {
                    verdict = self.promote(job.point.clone(), contestant, *score, *margin);
                }
                return Ok(verdict);
            }
            Some(Standing::Measured(_) | Standing::CutShort(_)) if job.runs > 1 => {}
            Some(standing) => return Ok(Verdict::new(key, standing.clone())),
            None => {}
        }

        self.follow_drift(&champion)?;
        let mut verdict = self.screen(job, contestant)?;
        if job.careful && job.runs == 1 && self.may_have_stalled(&verdict.standing) {
            let again = self.screen(job, contestant)?;
            if !self.may_have_stalled(&again.standing) {
                verdict = again;
            }
        }
        if let Standing::Measured(score) = verdict.standing
            && contestant.key != champion.key
            && self.contends(score, verdict.samples.len())
        {
            let raced = self.race(job, contestant, &champion, score)?;
            verdict = Verdict { samples: verdict.samples, features: verdict.features, ..raced };
        }
        self.arena.known.insert(contestant.key, verdict.standing.clone());
        Ok(verdict)
    }

    fn screen(&mut self, job: &Job, contestant: &Contestant) -> Attempt<Verdict> {
        let key = Some(contestant.key);
        let objective = self.bench.scorer().objective().clone();
        if objective.is_static() {
            // Only a contender needs its output checked, and the race does that.
            let pass = Pass { workloads: Workloads::None, ..Pass::default() };
            let sample = self.bench.sample(contestant, pass)?;
            let score = self.bench.scorer().score(&sample);
            let samples = vec![score.total; job.runs];
            return Ok(Verdict { samples, ..Verdict::new(key, Standing::Measured(score)) });
        }

        let (drift, leader) = (self.arena.drift(), self.arena.leader.score);
        let is_single = self.bench.rig().config.tuning_workloads().count() == 1 && job.runs == 1;
        let factor =
            if is_single { CUT } else { PATIENT_CUT } * (1.0 + 2.0 * self.bench.noise.deviation());
        let only_speed_counts =
            objective.quantity == Quantity::Time && leader.excess == 0.0 && !job.patient;
        let pace = if is_single { leader.total } else { leader.total.max(0.0) };
        let cut = only_speed_counts.then(|| factor * (pace + drift).exp());

        let (mut scores, mut features) = (Vec::new(), Vec::new());
        // A second run costs one core, and spares many a race, which idles them all.
        while scores.len() < job.runs
            || scores.len() == 1 && self.plan.race_pairs > 1 && self.needs_second_look(scores[0])
        {
            let pass = Pass { cut, features: job.features, ..Pass::default() };
            let sample = match self.bench.sample(contestant, pass) {
                Err(Stop::Rejected(rejection, _))
                    if rejection.cause == Cause::Timeout && cut.is_some() =>
                {
                    return Ok(Verdict::new(key, Standing::CutShort(leader.total + CUT.ln())));
                }
                sample => sample?,
            };
            let score = self.bench.scorer().score(&sample);
            scores.push(Score { total: score.total - drift, ..score });
            features = sample.features;
        }
        Ok(Verdict {
            samples: scores.iter().map(|score| score.total).collect(),
            features,
            ..Verdict::new(key, Standing::Measured(Score::mean(&scores)))
        })
    }

    fn may_have_stalled(&self, standing: &Standing) -> bool {
        let noise = self.bench.noise;
        match standing {
            Standing::Measured(score) => {
                !noise.is_none()
                    && score.total > self.arena.leader.score.total + 2.0 * noise.deviation()
            }
            Standing::CutShort(_) => true,
            Standing::Rejected(_) => false,
        }
    }

    fn needs_second_look(&self, score: Score) -> bool {
        let lead = self.arena.leader.score.total - score.total;
        (0.0..3.0 * self.bench.noise.deviation()).contains(&lead)
    }

    fn contends(&self, score: Score, runs: usize) -> bool {
        let leader = self.arena.leader.score;
        if score.excess != leader.excess {
            return score.excess < leader.excess;
        }
        let errors = if self.plan.race_pairs == 0 { 2.0 } else { 0.8 };
        let chance = errors * self.bench.noise.deviation() / (runs as f64).sqrt();
        leader.total - score.total > chance.max(self.bench.least_gain())
    }

    fn race(
        &mut self,
        job: &Job,
        contestant: &Contestant,
        champion: &Contestant,
        screened: Score,
    ) -> Attempt<Verdict> {
        let (score, margin) = if self.screening_is_enough() {
            (screened, 3.0 * self.bench.noise.deviation())
        } else {
            let duel = self.bench.race(contestant, champion, self.plan.race_pairs)?;
            let score = duel.score(self.arena.leader.score);
            if !duel.passed {
                return Ok(Verdict::new(Some(contestant.key), Standing::Measured(score)));
            }
            // Two measurements must agree on a gain.
            (Score { total: score.total.max(screened.total), ..score }, duel.margin)
        };

        let rig = self.bench.rig().clone();
        let (score, margin) = match champion.key == rig.baseline.key {
            true => (score, margin),
            false => self.bench.anchor(contestant, score, self.plan.anchor_pairs())?,
        };
        if rig.config.options.max_regression.is_some() && rig.config.tuning_workloads().count() > 1
        {
            let rounds = Rounds::exactly(self.plan.race_pairs.clamp(2, 2 * FEWEST_ROUNDS));
            let comparison =
                self.bench.compare(&rig.baseline, contestant, Workloads::Tuning, rounds)?;
            self.bench.refuse_regression(contestant, &comparison, false)?;
        }
        Ok(self.promote(job.point.clone(), contestant, score, margin))
    }

    /// Runs are too dear to race, or always give the same figure. Sizes are raced all the same,
    /// because their screening runs nothing and so checks nothing.
    fn screening_is_enough(&self) -> bool {
        (self.plan.race_pairs == 0 || self.bench.noise.is_none())
            && !self.bench.scorer().objective().is_static()
    }

    /// Makes `point` the leader, and says so in its verdict.
    pub(super) fn promote(
        &mut self,
        point: Point,
        contestant: &Contestant,
        score: Score,
        margin: f64,
    ) -> Verdict {
        let variant = self.space.variant(&Candidate::everywhere(point.clone()));
        let arena = &mut self.arena;
        let leader = Leader { point, score, margin };
        let beaten = arena.appoint(leader.clone());
        arena.champion = Some(contestant.clone());
        let win = Some(Box::new(Win { over: beaten.point, leader, variant }));
        Verdict { win, ..Verdict::new(Some(contestant.key), Standing::Measured(score)) }
    }

    /// The leader's build.
    pub(super) fn champion(&mut self) -> Attempt<Contestant> {
        loop {
            if let Some(champion) = &self.arena.champion {
                return Ok(champion.clone());
            }
            match self.enter(Candidate::within(self.hot_files, self.arena.leader.point.clone())) {
                Ok(entry) => self.arena.champion = Some(entry.contestant),
                Err(stop) => self.depose(self.examine(stop))?,
            }
        }
    }

    /// The baseline is never at fault here: when it fails, the study ends.
    pub(super) fn is_champion(&self, key: Option<CodeHash>) -> bool {
        key.is_some()
            && key == self.arena.champion.as_ref().map(|champion| champion.key)
            && key != Some(self.bench.rig().baseline.key)
    }

    /// Falls back to the baseline if `stop` rejects the leader; passes any other stop on.
    pub(super) fn depose(&mut self, stop: Stop) -> Attempt<()> {
        let Stop::Rejected(rejection, key) = stop else { return Err(stop) };
        let fallen = std::mem::replace(&mut self.arena, Arena::new(&self.bench));
        self.arena.known = fallen.known;
        self.arena.known.extend(key.map(|key| (key, Standing::Rejected(rejection.clone()))));
        (self.reply)(Reply::LeaderFailed { leader: fallen.leader.point, rejection });
        Ok(())
    }

    fn follow_drift(&mut self, champion: &Contestant) -> Attempt<()> {
        let seconds =
            RERUN_EVERY * self.plan.costs.run * self.arena.leader.score.total.exp().clamp(0.2, 1.0);
        let is_stale = self.arena.last_run.elapsed() > Duration::from_secs_f64(seconds.max(0.25));
        if self.bench.scorer().objective().is_static() || !is_stale {
            return Ok(());
        }
        let sample = self.bench.sample(champion, Pass::default())?;
        self.arena.recent.push_front(self.bench.scorer().score(&sample).total);
        self.arena.recent.truncate(RECENT_RUNS);
        self.arena.last_run = Instant::now();
        if self.bench.noise.is_none() {
            // A coarse figure may only have seemed exact.
            self.bench.noise.learn(self.arena.recent.make_contiguous());
        }
        Ok(())
    }
}
