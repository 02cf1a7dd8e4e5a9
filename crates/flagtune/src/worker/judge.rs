//! Putting a trial to its test. For a challenge, one capped run screens it, and a contender races the
//! leader.
//!
//! The machine's speed drifts by more than most flags gain. So a run is never compared with the
//! baseline's old time, but with the leader's recent runs under the same conditions.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use flagtune_learn::estimate::median;
use flagtune_measure::{CodeHash, Instant};

use super::{Job, Reply, Worker};
use crate::evaluate::{Challenge, Leader, Screening, Test};
use crate::lab::{Attempt, Bench, Candidate, Cause, Pass, Race, Rounds, Stop, Workloads};
use crate::objective::{Quantity, Score};
use crate::plan::FEWEST_ROUNDS;
use crate::recipe::{Kind, Recipe};
use crate::record::{Measurement, Standing};

/// How many of the leader's runs stand for the machine's present speed.
const RECENT_RUNS: usize = 3;

/// The leader is run again after this many times its own run time.
const RERUN_EVERY: f64 = 12.0;

/// A run is cut short at this multiple of the leader's time.
const CUT: f64 = 1.5;

/// The same where a slow run still says something: in one of several workloads, or to a test.
const PATIENT_CUT: f64 = 3.0;

/// Code that once measured this far behind the leader is not run again to see whether it will do.
const FAR_BEHIND: f64 = 0.08;

/// A machine's drift seldom makes one run look this much better than the leader.
const FAR_AHEAD: f64 = 0.15;

/// A step matters if dropping it loses more than this, where there is noise.
const NOISY_WORTH: f64 = 0.01;

/// All dropped steps together may lose no more than this.
const NOISY_TOTAL: f64 = 0.015;

/// The worth for sizes, which are exact.
const SIZE_WORTH: f64 = 0.001;

/// What a worker has learnt from its runs.
pub(super) struct Knowledge {
    pub known: HashMap<CodeHash, Standing>,
    /// How far the leaders' latest runs were from their scores.
    drifts: VecDeque<f64>,
    last_run: Instant,
    /// How each shorter recipe's code fared against its rival's. Many leave the code unchanged.
    races: HashMap<[CodeHash; 2], Race>,
}

impl Knowledge {
    pub fn new(bench: &Bench) -> Self {
        let score = bench.scorer().score(bench.scorer().baseline());
        Self {
            known: HashMap::from([(bench.lab().baseline.key, Standing::Measured(score))]),
            drifts: VecDeque::from([0.0]),
            last_run: Instant::now(),
            races: HashMap::new(),
        }
    }

    /// What to take from a fresh score to put it on the scale of the stored ones.
    fn drift(&self) -> f64 {
        median(&Vec::from(self.drifts.clone()))
    }
}

/// The leader that a trial is run against.
pub(super) struct Rival {
    pub build: Candidate,
    pub score: Score,
    steps: usize,
}

/// A trial's build and its rival, as they are run.
struct Contest {
    build: Candidate,
    rival: Rival,
}

impl Contest {
    fn new(build: &Candidate, leader: &Leader, leaders_build: Candidate) -> Self {
        let (score, steps) = (leader.score, leader.recipe.steps().len());
        Self { build: build.clone(), rival: Rival { build: leaders_build, score, steps } }
    }
}

impl Worker<'_> {
    /// `None` if it was the rival that failed, which has then been reported.
    pub(super) fn judge(
        &mut self,
        job: &Job,
        build: &Candidate,
        Screening { rival, known }: Screening,
    ) -> Attempt<Option<Measurement>> {
        if let Some(known) = known
            && (known.rejection().is_some() || !self.knowledge.known.contains_key(&build.key))
        {
            self.knowledge.known.insert(build.key, known);
        }
        self.refuse_known_failure(build)?;
        let rivals_build = match self.build_of(&rival.recipe) {
            Ok(build) => build,
            Err(stop) => return self.refute(rival, self.examine(stop)),
        };
        let settings =
            |it: &Recipe| it.only(|it| matches!(it.kind(), Kind::Memory | Kind::Runtime));
        let changes_launcher = settings(&job.recipe) != settings(&rival.recipe);
        if changes_launcher && job.recipe.has(Kind::Memory) {
            // This run also warms the machine's huge pages, whose first use can be slow.
            let lab = self.bench.lab();
            lab.extra_memory(build, lab.config.tuning_workloads())?;
        }
        let contest = Contest::new(build, &rival, rivals_build);
        let contest = if changes_launcher { contest } else { self.without_memory(contest, job) };
        // The baseline is never at fault here: when it fails, the study ends.
        let rivals_key =
            Some(contest.rival.build.key).filter(|key| *key != self.bench.lab().baseline.key);
        let measurement = match self.test(job, &contest.build, &contest.rival) {
            Err(stop @ Stop::Rejected(_, key)) if key.is_some() && key == rivals_key => {
                return self.refute(rival, stop);
            }
            measurement => measurement?,
        };
        self.knowledge.known.insert(contest.build.key, measurement.standing.clone());
        let mut measurement =
            measurement.shifted(build.key, rival.score.total - contest.rival.score.total);
        self.knowledge.known.insert(build.key, measurement.standing.clone());
        if measurement.win.is_some() {
            self.builder.keep(&job.recipe, build);
        }
        // The search's losers are too many to keep, and none of them is ever exported.
        let is_of_search = matches!(job.test, Test::Challenge(it) if !it.careful);
        if measurement.win.is_some() || !is_of_search {
            measurement.variant = Some(Box::new(self.builder.variant_in_full(&job.recipe, build)?));
        }
        Ok(Some(measurement))
    }

    /// Rejects a build that has failed before, with its launcher or with none.
    pub(super) fn refuse_known_failure(&self, build: &Candidate) -> Attempt<()> {
        let keys = [build.key, self.bench.lab().relaunch(build, None).key];
        match keys.iter().find_map(|key| self.knowledge.known.get(key)?.rejection()) {
            Some(rejection) => Err(Stop::Rejected(rejection.clone(), Some(build.key))),
            None => Ok(()),
        }
    }

    /// Reports a leader that `stop` rejects, and passes any other stop on.
    fn refute(&mut self, leader: Leader, stop: Stop) -> Attempt<Option<Measurement>> {
        let Stop::Rejected(rejection, key) = stop else { return Err(stop) };
        self.note_failure(key, rejection.clone());
        (self.reply)(Reply::Refuted { recipe: leader.recipe, rejection });
        Ok(None)
    }

    /// The build of a leader, which may have won on another worker.
    pub(super) fn build_of(&mut self, recipe: &Recipe) -> Attempt<Candidate> {
        let build = self.builder.build(recipe)?;
        self.builder.keep(recipe, &build);
        Ok(build)
    }

    /// Huge pages make a run's time erratic in many virtual machines. So two builds with the same memory
    /// settings meet without them, if the rival's score is known that way too.
    fn without_memory(&self, contest: Contest, job: &Job) -> Contest {
        let lab = self.bench.lab();
        if !job.recipe.has(Kind::Memory) || !lab.config.objective.limits.is_empty() {
            return contest;
        }
        let [build, rivals_build] = [&contest.build, &contest.rival.build]
            .map(|it| lab.relaunch(it, job.recipe.without(Kind::Memory).launcher()));
        match self.knowledge.known.get(&rivals_build.key).and_then(Standing::score) {
            Some(score) => {
                Contest { build, rival: Rival { build: rivals_build, score, ..contest.rival } }
            }
            None => contest,
        }
    }

    fn test(&mut self, job: &Job, build: &Candidate, rival: &Rival) -> Attempt<Measurement> {
        let known = self.knowledge.known.get(&build.key).cloned();
        if let Some(Standing::Rejected(rejection)) = known {
            return Err(Stop::Rejected(rejection, Some(build.key)));
        }
        let is_same = build.key == rival.build.key;
        match job.test {
            Test::Challenge(challenge) if is_same && challenge.runs == 1 => {
                let is_shorter = job.recipe.steps().len() < rival.steps;
                Ok(measured(build, rival.score, is_shorter.then_some(self.usual_margin())))
            }
            Test::Challenge(challenge) => self.challenge(challenge, build, rival, known),
            Test::Gauge if is_same => Ok(measured(build, rival.score, None)),
            _ if is_same => Ok(measured(build, rival.score, Some(self.usual_margin()))),
            Test::Shorter { steps, lost, presumed } => match known {
                // One lucky race would otherwise give up what an earlier trial has shown to matter.
                Some(known) if self.is_far_behind(&known, rival) => {
                    Ok(Measurement::new(Some(build.key), known))
                }
                _ => self.tolerate(build, rival, steps, lost, presumed),
            },
            Test::Lower { gain } => self.lower(&job.recipe, build, rival, gain),
            Test::Gauge => {
                let baseline = self.bench.lab().baseline.clone();
                let compared =
                    self.bench.compare(&baseline, build, Workloads::Tuning, self.aside_rounds())?;
                let scorer = self.bench.scorer();
                let (total, (_, excess)) =
                    (-compared.gain(scorer).centre, compared.excesses(scorer));
                Ok(measured(build, Score { total, excess, versus: rival.score.versus }, None))
            }
        }
    }

    fn challenge(
        &mut self,
        challenge: Challenge,
        build: &Candidate,
        rival: &Rival,
        known: Option<Standing>,
    ) -> Attempt<Measurement> {
        let screened = match known.filter(|_| challenge.runs == 1) {
            // It may have lost to the other track's leader, and yet beat this one.
            Some(standing) if challenge.careful && standing.score().is_some() => {
                Measurement::new(Some(build.key), standing)
            }
            Some(standing) if !challenge.careful => {
                return Ok(Measurement::new(Some(build.key), standing));
            }
            _ => self.screen_fairly(challenge, build, rival)?,
        };
        let runs = screened.samples.len().max(1);
        let contender = screened.standing.score().filter(|score| {
            build.key != rival.build.key && self.contends(*score, rival.score, runs, challenge)
        });
        let Some(score) = contender else { return Ok(screened) };
        let raced = self.race(build, rival, score, challenge)?;
        Ok(Measurement { samples: screened.samples, features: screened.features, ..raced })
    }

    /// A careful trial that looks slow is given a second run, in case the first one stalled.
    fn screen_fairly(
        &mut self,
        challenge: Challenge,
        build: &Candidate,
        rival: &Rival,
    ) -> Attempt<Measurement> {
        self.follow_drift(rival)?;
        let first = self.screen(challenge, build, rival.score)?;
        if !challenge.careful || challenge.runs > 1 || !self.may_have_stalled(&first, rival) {
            return Ok(first);
        }
        let second = self.screen(challenge, build, rival.score)?;
        let total = |it: &Measurement| it.standing.score().map_or(f64::MAX, |score| score.total);
        Ok(if total(&second) < total(&first) { second } else { first })
    }

    fn screen(&mut self, job: Challenge, build: &Candidate, leader: Score) -> Attempt<Measurement> {
        let objective = self.bench.scorer().objective().clone();
        if objective.is_static() {
            // Only a contender needs its output checked, and the race does that.
            let pass = Pass { workloads: Workloads::None, ..Pass::default() };
            let sample = self.bench.sample(build, pass)?;
            let score = self.bench.scorer().score(&sample);
            return Ok(Measurement {
                samples: vec![score.total; job.runs],
                ..measured(build, score, None)
            });
        }

        let drift = self.knowledge.drift();
        let is_single = self.bench.lab().config.tuning_workloads().count() == 1 && job.runs == 1;
        let factor =
            if is_single { CUT } else { PATIENT_CUT } * (1.0 + 2.0 * self.bench.noise.deviation());
        let only_speed_counts =
            objective.quantity == Quantity::Time && leader.excess == 0.0 && !job.patient;
        let pace = if is_single { leader.total } else { leader.total.max(0.0) };
        let cut = only_speed_counts.then(|| factor * (pace + drift).exp());

        let (mut scores, mut features) = (Vec::<Score>::new(), Vec::new());
        // A second run costs one core, and spares many a race, which idles them all.
        let is_close = |worker: &Self, score: Score| {
            (0.0..3.0 * worker.bench.noise.deviation()).contains(&(leader.total - score.total))
        };
        while scores.len() < job.runs
            || scores.len() == 1
                && self.plan.race_pairs > 1
                && !job.careful
                && !self.races_in_duets()
                && is_close(self, scores[0])
        {
            let pass = Pass { cut, features: job.features, ..Pass::default() };
            let sample = match self.bench.sample(build, pass) {
                Err(Stop::Rejected(rejection, _))
                    if rejection.cause == Cause::Timeout && cut.is_some() =>
                {
                    let standing = Standing::CutShort(leader.total + CUT.ln());
                    return Ok(Measurement::new(Some(build.key), standing));
                }
                sample => sample?,
            };
            let score = self.bench.scorer().score(&sample);
            scores.push(Score { total: score.total - drift, ..score });
            features = sample.features;
        }
        let samples = scores.iter().map(|score| score.total).collect();
        Ok(Measurement { samples, features, ..measured(build, Score::mean(&scores), None) })
    }

    fn may_have_stalled(&self, measurement: &Measurement, rival: &Rival) -> bool {
        let noise = self.bench.noise;
        let is_behind = |it: Score| it.total > rival.score.total + 2.0 * noise.deviation();
        let is_doubted = |score| !noise.is_none() && !self.races_in_duets() && is_behind(score);
        measurement.standing.score().is_none_or(is_doubted)
    }

    fn is_far_behind(&self, standing: &Standing, rival: &Rival) -> bool {
        let far = (3.0 * self.bench.noise.deviation()).max(FAR_BEHIND);
        standing
            .score()
            .is_none_or(|it| it.excess >= rival.score.excess && it.total > rival.score.total + far)
    }

    fn contends(&self, score: Score, leader: Score, runs: usize, challenge: Challenge) -> bool {
        if score.excess != leader.excess {
            return score.excess < leader.excess;
        }
        let error = self.bench.noise.deviation() / (runs as f64).sqrt();
        let lead = leader.total - score.total;
        match self.plan.race_pairs {
            0 => lead > (2.0 * error).max(self.bench.least_gain()).max(challenge.least_gain),
            // It will not come again, and a run beside a build says little, so the race decides.
            _ if challenge.careful && self.races_in_duets() => true,
            _ if challenge.careful && error > 0.0 => lead > challenge.least_gain - 2.0 * error,
            // A duet costs less than the next build, and stops no other.
            _ if self.races_in_duets()
                && self.plan.costs.trial_build > 2.0 * self.plan.costs.run =>
            {
                lead > challenge.least_gain - error
            }
            _ => lead > (0.8 * error).max(self.bench.least_gain()).max(challenge.least_gain),
        }
    }

    fn race(
        &mut self,
        build: &Candidate,
        rival: &Rival,
        screened: Score,
        Challenge { least_gain, is_even, careful, .. }: Challenge,
    ) -> Attempt<Measurement> {
        let (score, margin) = if self.screening_is_enough() {
            (screened, 3.0 * self.bench.noise.deviation())
        } else {
            let (leader, pairs) = (&rival.build, self.plan.race_pairs);
            // Nothing is as easy to keep as the baseline. But where a race cannot show a usual gain, the
            // proof has to decide.
            let is_even = is_even
                && (leader.key != self.bench.lab().baseline.key
                    || self.plan.is_noisy(self.bench.paired_deviation()));
            // One stalled run must not undo what the screening has made plain.
            let is_far_ahead = careful && screened.total < rival.score.total - FAR_AHEAD;
            let race = match is_even || is_far_ahead {
                true => self.bench.race_evenly(build, leader, 2 * pairs)?,
                false => self.bench.race(build, leader, pairs)?,
            };
            let score = race.score(rival.score);
            let is_worth_it = least_gain == 0.0 || race.difference.total < -least_gain;
            if !race.passed || !is_worth_it && score.excess == rival.score.excess {
                return Ok(measured(build, score, None));
            }
            // A win is partly luck, so a screening run that showed less is believed too.
            let cautious = screened.total.clamp(score.total, score.total + race.margin / 2.0);
            (Score { total: cautious, ..score }, race.margin)
        };

        let lab = self.bench.lab().clone();
        let (score, margin) = match rival.build.key == lab.baseline.key {
            true => (score, margin),
            false => self.bench.anchor(build, score, self.plan.anchor_pairs())?,
        };
        if lab.config.options.max_regression.is_some() && lab.config.tuning_workloads().count() > 1
        {
            let rounds = Rounds::exactly(self.plan.race_pairs.clamp(2, 2 * FEWEST_ROUNDS));
            let comparison = self.bench.compare(&lab.baseline, build, Workloads::Tuning, rounds)?;
            self.bench.refuse_regression(build, &comparison, false)?;
        }
        Ok(measured(build, score, Some(margin)))
    }

    fn races_in_duets(&self) -> bool {
        self.bench.has_duets() && self.plan.race_pairs > 0
    }

    /// Runs are too dear to race, or always give the same figure. Sizes are raced all the same,
    /// because their screening runs nothing and so checks nothing.
    fn screening_is_enough(&self) -> bool {
        (self.plan.race_pairs == 0 || self.bench.noise.is_none())
            && !self.bench.scorer().objective().is_static()
    }

    /// Whether a recipe with fewer `steps` loses little enough. Many steps together must be worth more
    /// than one, but with what is already `lost` that is never much of the whole gain.
    fn tolerate(
        &mut self,
        build: &Candidate,
        rival: &Rival,
        steps: usize,
        lost: f64,
        presumed: f64,
    ) -> Attempt<Measurement> {
        let (worth, total) = match self.bench.scorer().objective().quantity.is_static() {
            true => (SIZE_WORTH, f64::INFINITY),
            false => (NOISY_WORTH.min(2.0 * self.bench.paired_deviation()), NOISY_TOTAL),
        };
        let loss =
            (lost + worth * (steps as f64).cbrt()).min(total).min(rival.score.total.abs() / 4.0);
        let pair = [build.key, rival.build.key];
        let race = match self.knowledge.races.get(&pair) {
            Some(race) => *race,
            None => self.bench.tolerate(
                build,
                &rival.build,
                loss,
                presumed,
                self.plan.race_pairs.max(1),
            )?,
        };
        self.knowledge.races.insert(pair, race);
        let mut score = race.cautious_score(rival.score);
        if race.difference.total < -race.margin || build.key == self.bench.lab().baseline.key {
            (score, _) = self.bench.anchor(build, score, self.plan.anchor_pairs())?;
        }
        Ok(measured(build, score, race.passed.then_some(race.margin)))
    }

    /// The margin of a score that has had an ordinary race.
    fn usual_margin(&self) -> f64 {
        self.bench.paired_deviation()
    }

    fn follow_drift(&mut self, rival: &Rival) -> Attempt<()> {
        let seconds = RERUN_EVERY * self.plan.costs.run * rival.score.total.exp().clamp(0.2, 1.0);
        let is_stale =
            self.knowledge.last_run.elapsed() > Duration::from_secs_f64(seconds.max(0.25));
        if self.bench.scorer().objective().is_static() || !is_stale {
            return Ok(());
        }
        let sample = self.bench.sample(&rival.build, Pass::default())?;
        let drifts = &mut self.knowledge.drifts;
        drifts.push_front(self.bench.scorer().score(&sample).total - rival.score.total);
        drifts.truncate(RECENT_RUNS);
        self.knowledge.last_run = Instant::now();
        if self.bench.noise.is_none() {
            // A coarse figure may only have seemed exact.
            self.bench.noise.learn(drifts.make_contiguous());
        }
        Ok(())
    }
}

/// `win` is the margin of the score, if it has passed its test.
pub(super) fn measured(build: &Candidate, score: Score, win: Option<f64>) -> Measurement {
    Measurement { win, ..Measurement::new(Some(build.key), Standing::Measured(score)) }
}
