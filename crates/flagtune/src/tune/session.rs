//! One run of `tune` on one campaign: its leader, its trials, and what the workers are told.

use std::collections::HashMap;
use std::time::Duration;

use flagtune_measure::{CodeHash, EnergyMeter, Instant, own_usage};
use flagtune_search::{Domain, Point, Report, Space};

use super::clock::Clock;
use super::crew::{Crew, Happening, TICK};
use super::detour::Detour;
use super::predictions::Predictions;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::objective::Quantity;
use crate::observer::{Observer, Progress};
use crate::plan::Plan;
use crate::record::{Effort, Leader, Standing, Verdict};
use crate::space::names_a_processor;
use crate::store::{Campaign, Stage, Store, Trial};
use crate::study::Blame;
use crate::units::{count, seconds, span};
use crate::worker::{Reply, Request, Survey};

/// How long a burst of results may put off writing them.
const LONGEST_UNWRITTEN: Duration = Duration::from_millis(100);

pub(super) struct Session<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
    pub campaign: Campaign,
    pub crew: Crew<'a>,
    pub space: Space,
    pub plan: Plan,
    pub clock: Clock,
    pub leader: Leader,
    pub blame: Blame,
    pub detour: Detour,
    /// The search's trials so far, earlier runs included.
    pub trials: usize,
    /// For the progress line: the orders of passes tried, and what the best adds to the leader's score.
    pub ordered: (usize, f64),
    /// Whether time ran out for a trial.
    pub was_cut_off: bool,
    pub effort: Effort,
    pub predictions: Predictions,
    pub stage: String,
    pub observer: &'a dyn Observer,
    /// What any worker has found of each distinct program.
    known: HashMap<CodeHash, Standing>,
    last_commit: Instant,
}

impl<'a> Session<'a> {
    pub fn new(
        config: &'a Config,
        store: &'a Store,
        campaign: Campaign,
        crew: Crew<'a>,
        clock: Clock,
        survey: &Survey,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let trials = store.trial_count(campaign.id)?;
        let share = |most: usize| most.saturating_sub(trials).max(1).div_ceil(crew.ready().count());
        Ok(Self {
            space: campaign.setup.space(survey.levers.clone())?,
            plan: Plan::new(survey.costs, clock.left(), campaign.allowance.trials.map(share)),
            leader: Leader::default(),
            blame: Blame::new(&campaign.setup),
            detour: Detour::default(),
            ordered: (0, 0.0),
            was_cut_off: false,
            effort: Effort::default(),
            predictions: Predictions::Unasked,
            stage: String::new(),
            known: HashMap::new(),
            last_commit: Instant::now(),
            config,
            store,
            campaign,
            crew,
            clock,
            trials,
            observer,
        })
    }

    pub fn run(mut self, baseline: Verdict) -> Result<()> {
        let meter = EnergyMeter::start();
        self.begin(baseline)?;
        let concluded =
            self.search_and_order().and_then(|(answer, notes)| self.conclude(answer, notes));
        self.account(meter);
        match concluded {
            Ok(()) => self.campaign.spent = self.clock.spent(),
            // What an unfinished finish took is not charged, or it could never be repeated.
            Err(Error::Interrupted) => {}
            Err(error) => {
                // The first fault is the one to report.
                let _ = self.store.commit();
                return Err(error);
            }
        }
        self.store.save(&mut self.campaign)
    }

    fn begin(&mut self, baseline: Verdict) -> Result<()> {
        self.store.save(&mut self.campaign)?;
        self.recall()?;
        let first = self.crew.ready().next().unwrap_or_default();
        if self.known.is_empty() {
            self.record(Stage::Baseline, "baseline".into(), first, Point::default(), baseline)?;
            self.recall()?;
        }
        self.crew.ready().for_each(|worker| self.brief(worker));
        self.announce_plan();
        Ok(())
    }

    fn brief(&self, worker: usize) {
        let hot_files =
            self.campaign.setup.hot_files.iter().map(|(file, _)| file.clone()).collect();
        self.crew.tell(worker, Request::Begin { hot_files, plan: Box::new(self.plan) });
        self.crew.tell(worker, Request::Lead(self.leader.clone()));
    }

    /// Takes the leader, and what is known, from the store.
    fn recall(&mut self) -> Result<()> {
        self.blame = Blame::new(&self.campaign.setup);
        self.store.each_trial(self.campaign.id, |trial| {
            self.blame.learn(&trial);
            self.detour.note_tried(&trial.point);
            let Trial { stage, verdict, .. } = trial;
            if let (Stage::Baseline, Standing::Measured(score)) = (stage, &verdict.standing) {
                self.leader = Leader { score: *score, ..Leader::default() };
            }
            if let Some(win) = verdict.win {
                self.leader = win.leader;
            }
            self.known.extend(verdict.key.map(|key| (key, verdict.standing)));
            Ok(())
        })
    }

    /// The seconds to keep for everything after the leader has been shortened.
    pub fn finishing_time(&self) -> f64 {
        let mut settings = self.leader.point.settings().iter();
        let axes = &self.campaign.setup.axes;
        let needs_lowering =
            settings.any(|&(axis, value)| names_a_processor(&axes[axis].spell(value)));
        self.plan.finish() + if needs_lowering { self.plan.lowering() } else { 0.0 }
    }

    /// About how many more trials the search has time for.
    pub fn fitting_trials(&self) -> usize {
        (self.plan.trials() * self.crew.ready().count())
            .min(self.space_size().saturating_sub(1 + self.trials))
    }

    /// How many points there are, or more if some dimensions depend on others.
    pub fn space_size(&self) -> usize {
        let values = self.space.dimensions().iter().map(|dimension| match dimension.domain {
            Domain::Choice { count } => count,
            Domain::Integer { low, high, .. } => high.abs_diff(low) as usize + 1,
            Domain::Real { .. } => usize::MAX,
        });
        values.fold(1, usize::saturating_mul)
    }

    fn announce_plan(&self) {
        let Plan { costs, confirm_rounds, .. } = self.plan;
        let builds = self.config.subject.as_ref().map(|_| ("builds", costs.full_build));
        let runs = (costs.run > 0.0).then_some(("runs", costs.run));
        let times = builds.into_iter().chain(runs);
        let times: Vec<_> =
            times.map(|(does, time)| format!("{does} in {}", seconds(time))).collect();
        self.observer.note(&format!("The baseline {}.", times.join(" and ")));

        let allowance = self.campaign.allowance;
        let mut plan = match allowance.trials.map(|most| most.saturating_sub(self.trials)) {
            Some(left) if left <= self.fitting_trials() || allowance.budget.is_none() => {
                count(left, "trial")
            }
            _ => format!("about {}", count(self.fitting_trials(), "trial")),
        };
        plan += &format!(" over {}", count(self.space.dimensions().len(), "option"));
        plan.extend(
            self.crew.site().map(|_| format!(" on {}", count(self.crew.ready().count(), "worker"))),
        );
        if self.space.dimensions().is_empty() {
            plan = "the order of LLVM's passes".into();
        } else if self.plan.ordering > 0.0 {
            let ordering = span(Duration::from_secs_f64(self.plan.ordering));
            plan += &format!(", then {ordering} on the order of LLVM's passes,");
        }
        plan.extend(allowance.budget.map(|budget| format!(" in a budget of {}", span(budget))));
        let finish = self.plan.finish() - self.plan.ordering + self.plan.shortening(0);
        let finish = span(Duration::from_secs_f64(finish));
        self.observer.note(&format!(
            "Plan: {plan}, keeping {finish} to shorten the answer and confirm it on {confirm_rounds} pairs of runs."
        ));
    }

    /// Stores a trial, and settles whether a win on its worker makes it the study's leader.
    pub fn record(
        &mut self,
        stage: Stage,
        technique: String,
        worker: usize,
        point: Point,
        mut verdict: Verdict,
    ) -> Result<Trial> {
        if let Some(win) = &verdict.win {
            let rank = |leader: &Leader| (leader.score.excess, leader.score.total);
            if win.over == self.leader.point || rank(&win.leader) < rank(&self.leader) {
                self.leader = win.leader.clone();
                // The winner knows, and may already have a later leader.
                self.announce_leader(|other| other != worker);
            } else {
                verdict.win = None;
                self.announce_leader(|other| other == worker);
            }
        }
        let earlier = verdict.key.and_then(|key| self.known.insert(key, verdict.standing.clone()));
        self.campaign.spent = self.clock.spent();
        let (worker, ended) = (self.crew.name(worker).into(), self.campaign.spent.as_secs_f64());
        let trial = Trial { stage, technique, worker, ended, point, verdict };
        self.store.add(self.campaign.id, &trial)?;
        self.blame.learn(&trial);
        self.detour.note_tried(&trial.point);
        self.trials += usize::from(stage == Stage::Search);
        if let (Some(Standing::Measured(_)), Standing::Rejected(rejection)) =
            (earlier, &trial.verdict.standing)
        {
            // The same code passed before by luck, and must not become a finalist.
            self.store.reject(self.campaign.id, &trial.point, rejection)?;
        }
        Ok(trial)
    }

    fn announce_leader(&self, is_told: impl Fn(usize) -> bool) {
        for worker in self.crew.ready().filter(|&worker| is_told(worker)) {
            self.crew.tell(worker, Request::Lead(self.leader.clone()));
        }
    }

    /// The next happening, after doing what it calls for in any stage of the study.
    pub fn receive(&mut self) -> Result<Option<Happening>> {
        self.observer.progress(&Progress {
            stage: &self.stage,
            trials: self.trials + self.ordered.0,
            most_trials: self.campaign.allowance.trials,
            speedup: self.leader.score.speedup() / self.ordered.1.exp(),
            time_left: self.clock.left(),
        });
        let happening = self.await_happening()?;
        match &happening {
            Some(Happening::Joined(worker)) => self.brief(*worker),
            Some(Happening::Reply(_, Reply::Note(text))) => self.observer.note(text),
            Some(Happening::Reply(_, Reply::Stage(stage))) => self.stage.clone_from(stage),
            Some(Happening::Reply(worker, Reply::Built { job, key })) => {
                self.crew.tell(
                    *worker,
                    Request::Screen { job: *job, known: self.known.get(key).cloned() },
                );
            }
            Some(Happening::Reply(_, Reply::Predicted { levers, prior })) => {
                self.adopt_predictions(levers.clone(), prior)?;
            }
            Some(Happening::Reply(_, Reply::LeaderFailed { leader, rejection })) => {
                self.observer.note(&format!("On a later run the best so far {rejection}"));
                self.store.reject(self.campaign.id, leader, rejection)?;
                self.recall()?;
                self.announce_leader(|_| true);
            }
            _ => {}
        }
        Ok(happening)
    }

    /// Trials are written whenever nothing else waits, so that a burst of them shares one sync.
    fn await_happening(&mut self) -> Result<Option<Happening>> {
        if self.last_commit.elapsed() < LONGEST_UNWRITTEN
            && let Some(happening) = self.crew.receive(Duration::ZERO)?
        {
            return Ok(Some(happening));
        }
        self.store.commit()?;
        self.last_commit = Instant::now();
        self.crew.receive(TICK)
    }

    fn account(&mut self, meter: Option<EnergyMeter>) {
        let (costs, effort) = (self.plan.costs, &mut self.effort);
        let Report { skipped, skipped_cost, .. } = effort.report;
        let runs = match self.campaign.setup.objective {
            // Only then is a predicted cost a multiple of the baseline's time.
            Quantity::Time => skipped_cost,
            quantity if quantity.is_static() => 0.0,
            _ => skipped as f64,
        };
        effort.estimated_seconds_saved = skipped as f64 * costs.trial_build + runs * costs.run;
        // Only this machine's meter can be read.
        effort.joules =
            meter.filter(|_| self.crew.site().is_none()).and_then(|mut meter| meter.joules());
        let saved_share = effort.estimated_seconds_saved / self.clock.elapsed().as_secs_f64();
        effort.estimated_joules_saved = effort.joules.map(|joules| joules * saved_share);
        let (cpu, memory) = own_usage();
        (effort.own_cpu_seconds, effort.own_peak_memory) = (cpu.as_secs_f64(), memory);
        self.campaign.effort = Some(effort.clone());
    }
}
