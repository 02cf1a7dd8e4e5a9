//! The coordinator: it asks the strategy, hands trials to workers, and stores what comes back.

mod campaign;
mod clock;
mod crew;
mod search;

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use flagtune_measure::{EnergyMeter, own_usage};
use flagtune_search::{Point, Space};

use self::clock::Clock;
use self::crew::{Crew, Event};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::front::{thinned, undominated};
use crate::observer::{Observer, Progress};
use crate::plan::{FRONT_SIZE, Plan};
use crate::record::{Effort, Leader, Standing, Verdict};
use crate::store::{Campaign, Lock, Stage, Store, Trial};
use crate::study::{Study, Summary};
use crate::units::{count, seconds, span};
use crate::worker::{Reply, Request, Survey};

/// How many of the best points the finish may fall back on.
const FINALISTS: usize = 40;

/// Tunes one program. See the [crate's example](crate).
pub struct Tuner {
    config: Config,
    started: Instant,
    sender: Sender<Event>,
    events: Receiver<Event>,
}

/// Interrupts a [`Tuner`] from another thread.
#[derive(Clone)]
pub struct Stopper(Sender<Event>);

impl Stopper {
    /// Ends every build and run. [`Tuner::run`] then returns the best so far, as unfinished.
    pub fn stop(&self) {
        // A tuner that is gone has already stopped.
        let _ = self.0.send(Event::Interrupt);
    }
}

impl Tuner {
    /// The budget counts from here.
    pub fn new(config: Config) -> Self {
        let (sender, events) = mpsc::channel();
        Self { config, started: Instant::now(), sender, events }
    }

    /// A way to interrupt [`run`](Self::run).
    pub fn stopper(&self) -> Stopper {
        Stopper(self.sender.clone())
    }

    /// Starts the study, or carries on with it, until its budget or its trials are spent.
    pub fn run(self, observer: &dyn Observer) -> Result<Summary> {
        let Self { config, started, sender, events } = self;
        let lock = Lock::take(&config.study_folder(), &config.root)?;
        let store = Store::create(&lock)?;
        let mut crew = Crew::start(&config, lock.folder(), sender, events)?;
        let survey = crew.await_survey(&config, started, observer)?;
        let mut campaign = campaign::select(&store, &config, &survey, observer)?;
        let trials = store.trials_by_worker(campaign.id)?.iter().map(|(_, trials)| trials).sum();

        if campaign::renew(&mut campaign, &config, &survey.costs, trials, observer) {
            let mut clock = Clock::new(started, campaign.spent, campaign.allowance.budget);
            clock.make_room(&survey.costs, campaign.id != 0)?;
            let trials_left =
                campaign.allowance.trials.map(|most| most.saturating_sub(trials).max(1));
            let dimensions =
                campaign.setup.axes.iter().map(|axis| axis.dimension.clone()).collect();
            let session = Session {
                space: Space::new(dimensions, survey.levers.clone())
                    .map_err(|e| Error::Usage(e.to_string()))?,
                plan: Plan::new(survey.costs, clock.left(), trials_left),
                leader: Leader::default(),
                effort: Effort::default(),
                stage: String::new(),
                store: &store,
                config: &config,
                campaign,
                crew,
                clock,
                trials,
                observer,
            };
            session.run(*survey)?;
        } else {
            store.save(&mut campaign)?;
        }
        drop(lock);
        Study::from(store).summary()
    }
}

/// One run of `tune` on one campaign.
struct Session<'a> {
    config: &'a Config,
    store: &'a Store,
    campaign: Campaign,
    crew: Crew,
    space: Space,
    plan: Plan,
    clock: Clock,
    leader: Leader,
    /// The search's trials so far, earlier runs included.
    trials: usize,
    effort: Effort,
    stage: String,
    observer: &'a dyn Observer,
}

impl Session<'_> {
    fn run(mut self, survey: Survey) -> Result<()> {
        let meter = EnergyMeter::start();
        self.begin(survey.verdict)?;
        let conclusion = self.search_and_shorten().and_then(|answer| self.conclude(answer));
        self.account(meter);
        match conclusion {
            Ok(()) => self.campaign.spent = self.clock.spent(),
            // What an unfinished finish took is not charged, or it could never be repeated.
            Err(Error::Interrupted) => {}
            Err(error) => return Err(error),
        }
        self.store.save(&mut self.campaign)
    }

    fn begin(&mut self, baseline: Verdict) -> Result<()> {
        self.store.save(&mut self.campaign)?;
        let mut known = Vec::new();
        self.store.each_trial(self.campaign.id, |Trial { verdict, .. }| {
            known.extend(verdict.key.map(|key| (key, verdict.standing)));
            Ok(())
        })?;
        if known.is_empty() {
            self.record(Stage::Baseline, "baseline".into(), 0, Point::default(), baseline)?;
        }
        let hot_files: Vec<_> =
            self.campaign.setup.hot_files.iter().map(|(file, _)| file.clone()).collect();
        self.crew.tell_all(|| Request::Begin { hot_files: hot_files.clone(), plan: self.plan });
        self.crew.tell_all(|| Request::Know(known.clone()));
        self.announce_plan();
        self.reinstate_leader()
    }

    fn announce_plan(&self) {
        let Plan { costs, confirm_rounds, .. } = self.plan;
        let builds = match self.campaign.setup.subject {
            Some(_) => format!("builds in {} and ", seconds(costs.full_build)),
            None => String::new(),
        };
        self.observer.note(&format!("The baseline {builds}runs in {}.", seconds(costs.run)));
        let finish = span(Duration::from_secs_f64(self.plan.finish() + self.plan.shortening(0)));
        let fitting = self.plan.trials() * self.crew.len();
        let trials =
            match self.campaign.allowance.trials.map(|most| most.saturating_sub(self.trials)) {
                Some(left) if left <= fitting || self.clock.left().is_none() => {
                    count(left, "trial")
                }
                _ => format!("about {}", count(fitting, "trial")),
            };
        let budget = self
            .campaign
            .allowance
            .budget
            .map(|budget| format!(" in a budget of {}", span(budget)));
        self.observer.note(&format!(
            "Plan: {trials} over {}{}, keeping {finish} to shorten the answer and confirm it on \
             {confirm_rounds} pairs of runs.",
            count(self.space.dimensions().len(), "option"),
            budget.unwrap_or_default(),
        ));
    }

    /// Takes the leader from the store, and tells the workers.
    fn reinstate_leader(&mut self) -> Result<()> {
        if let Some(win) = self.store.latest_win(self.campaign.id)? {
            self.leader = win.leader;
            self.crew.tell_all(|| Request::Lead(self.leader.clone()));
            return Ok(());
        }
        self.store.each_trial(self.campaign.id, |trial| {
            if let (Stage::Baseline, Standing::Measured(score)) =
                (trial.stage, trial.verdict.standing)
            {
                self.leader = Leader { score, ..Leader::default() };
            }
            Ok(())
        })?;
        self.crew.tell_all(|| Request::Lead(self.leader.clone()));
        Ok(())
    }

    /// Stores a trial, and settles whether a win on its worker makes it the study's leader.
    fn record(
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
                self.crew.tell_others(worker, || Request::Lead(self.leader.clone()));
            } else {
                verdict.win = None;
                self.crew.tell(worker, Request::Lead(self.leader.clone()));
            }
        }
        self.campaign.spent = self.clock.spent();
        let (worker, ended) = (self.crew.name(worker).into(), self.campaign.spent.as_secs_f64());
        let trial = Trial { stage, technique, worker, ended, point, verdict };
        self.store.add(self.campaign.id, &trial)?;
        self.trials += usize::from(stage == Stage::Search);
        Ok(trial)
    }

    /// The next reply that needs the caller's attention.
    fn receive(&mut self) -> Result<(usize, Reply)> {
        loop {
            self.observer.progress(&Progress {
                stage: &self.stage,
                trials: self.trials,
                most_trials: self.campaign.allowance.trials,
                speedup: self.leader.score.speedup(),
                time_left: self.clock.left(),
            });
            match self.crew.receive(Duration::from_secs(1))? {
                None => {}
                Some((_, Reply::Note(text))) => self.observer.note(&text),
                Some((_, Reply::Stage(stage))) => self.stage = stage,
                Some((worker, Reply::LeaderFailed { leader, rejection })) => {
                    self.observer.note(&format!("On a later run the best so far {rejection}"));
                    self.store.reject(self.campaign.id, &leader, &rejection)?;
                    self.reinstate_leader()?;
                    return Ok((worker, Reply::LeaderFailed { leader, rejection }));
                }
                Some(reply) => return Ok(reply),
            }
        }
    }

    fn conclude(&mut self, answer: Point) -> Result<()> {
        let mut finalists = self.store.best_points(self.campaign.id, FINALISTS)?;
        finalists.retain(|point| *point != answer);
        finalists.insert(0, answer);
        let request =
            Request::Conclude { finalists, front: self.front()?, time: self.clock.left() };
        self.crew.tell(0, request);
        let conclusion = loop {
            if let (_, Reply::Concluded(conclusion)) = self.receive()? {
                break *conclusion;
            }
        };
        for (point, rejection) in &conclusion.rejected {
            if let Some(point) = point {
                self.store.reject(self.campaign.id, point, rejection)?;
            }
        }
        self.campaign.conclusion = Some(conclusion);
        Ok(())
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

    fn account(&mut self, meter: Option<EnergyMeter>) {
        let (costs, effort) = (self.plan.costs, &mut self.effort);
        effort.estimated_seconds_saved = effort.report.skipped as f64 * costs.trial_build
            + effort.report.skipped_cost * costs.run;
        effort.joules = meter.and_then(|mut meter| meter.joules());
        let saved_share = effort.estimated_seconds_saved / self.clock.elapsed().as_secs_f64();
        effort.estimated_joules_saved = effort.joules.map(|joules| joules * saved_share);
        let (cpu, memory) = own_usage();
        (effort.own_cpu_seconds, effort.own_peak_memory) = (cpu.as_secs_f64(), memory);
        self.campaign.effort = Some(effort.clone());
    }
}
