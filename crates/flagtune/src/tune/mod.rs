//! `tune` from start to end: the baseline, the stages' trials, and the proof of the answer.

mod account;
mod campaign;
mod clock;
mod finish;
mod member;
mod pool;
mod post;
mod workers;

use std::path::Path;
use std::sync::mpsc::Sender;

use flagtune_measure::{EnergyMeter, Instant};

use self::clock::Clock;
pub(crate) use self::member::Member;
use self::pool::Pool;
use self::post::{Event, Post};
use self::workers::Workers;
use crate::config::{Config, OwnRecipe, TypedRecipe};
use crate::error::{Error, Result, refuse};
use crate::evaluate::Evaluator;
use crate::handover::ExportFolder;
use crate::history::{History, earlier_answers};
use crate::observer::Observer;
use crate::plan::Plan;
use crate::record::{Conclusion, Effort};
use crate::schedule::{Phases, Schedule};
use crate::stages::Brief;
use crate::store::{Lock, Store};
use crate::study::{Study, Summary};

/// Tunes one program. See the [crate's example](crate).
pub struct Tuner {
    config: Config,
    post: Post,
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
    /// Nothing happens until [`run`](Self::run).
    pub fn new(config: Config) -> Self {
        Self { config, post: Post::new() }
    }

    /// A way to interrupt [`run`](Self::run).
    pub fn stopper(&self) -> Stopper {
        Stopper(self.post.sender())
    }

    /// Starts the study, or carries on with it, until its budget or its trials are spent. Then
    /// writes the report in the study's folder.
    pub fn run(mut self, observer: &dyn Observer) -> Result<Summary> {
        spell_out_exports(&mut self.config)?;
        let lock = Lock::take(&self.config.study_folder(), &self.config.root)?;
        let store = Store::create(&lock)?;
        let workers = Workers::start(&self.config, lock.folder(), self.post, observer)?;
        coordinate(&self.config, &store, workers, observer)?;
        let study = Study::from(store);
        let summary = Summary { running: false, ..study.summary()? };
        // Or the report would say that tuning goes on.
        drop(lock);
        let saved = study.save_report(&self.config.root);
        let saved = saved.inspect_err(|error| observer.note(&format!("No report: {error}")));
        Ok(Summary { report: saved.ok().map(|file| as_named(&file, &self.config)), ..summary })
    }
}

/// Puts the options of each exported recipe to `--try` in place of its path. The study then keeps its
/// meaning when a new export has replaced that one.
fn spell_out_exports(config: &mut Config) -> Result<()> {
    let mut typed = Vec::new();
    for recipe in &config.own_recipes {
        typed.push(match recipe {
            OwnRecipe::Typed(typed) => typed.clone(),
            OwnRecipe::Exported(path) => ExportFolder::of_recipe(&config.root, path)?.as_typed()?,
        });
    }
    typed.retain(|recipe| !recipe.text().is_empty());
    config.options.own_recipes = typed.iter().map(TypedRecipe::text).collect();
    config.own_recipes = typed.into_iter().map(OwnRecipe::Typed).collect();
    Ok(())
}

/// The path of a `file` of the study, starting as the user named the study's folder.
fn as_named(file: &Path, config: &Config) -> String {
    let folder = config.study_folder().canonicalize().unwrap_or_default();
    let inside = file.strip_prefix(folder).unwrap_or(file);
    config.options.study_folder().join(inside).display().to_string()
}

fn coordinate(
    config: &Config,
    store: &Store,
    mut workers: Workers,
    observer: &dyn Observer,
) -> Result<()> {
    // Waiting in a queue is not charged to the budget.
    let started = Instant::now();
    let mut phases = Phases::default();
    let survey = workers.assemble(started, &mut phases)?;
    let mut campaign = campaign::select(store, config, &survey)?;
    survey.profile.iter().try_for_each(|profile| profile.offer(store.folder(), &campaign))?;
    let searched = store.own_trial_count(campaign.id)?;
    if !campaign::renew(&mut campaign, config, &survey.costs, searched, observer) {
        return store.save(&mut campaign);
    }
    if let Some(time_left) = workers.site().and_then(|site| site.time_left) {
        campaign::end_within(&mut campaign, time_left, observer);
    }
    let spent_before = campaign.spent.as_secs_f64();
    let mut clock = Clock::new(started, campaign.spent, campaign.allowance.budget);
    clock.make_room(&survey.costs, campaign.id != 0)?;
    let first = workers.ready().next().unwrap_or_default();
    campaign::begin(store, &mut campaign, &survey, workers.name(first), observer)?;

    let (ready, most_trials) = (workers.ready().count(), campaign.allowance.trials);
    let each = most_trials.map(|most| most.saturating_sub(searched).max(1).div_ceil(ready));
    let plan = Plan::new(survey.costs, clock.left(), each);
    let (options, setup) = (config.options.clone(), campaign.setup.clone());
    let brief = Brief::new(options, setup, survey.menu, plan, most_trials);
    let remote = workers.site().map(|_| ready);
    account::plan(&brief, campaign.allowance.budget, remote)
        .iter()
        .for_each(|it| observer.note(it));

    // Only this machine's meter can be read.
    let meter = EnergyMeter::start().filter(|_| remote.is_none());
    let history = History::read(store, campaign.id, &config.options)?;
    let earlier = earlier_answers(store, &campaign, &brief.menu)?;
    let mut schedule = Schedule::new(&brief, history, earlier, clock.end(), observer)?;
    let mut pool = Pool::new(workers, clock, brief.hot_files(), plan, observer);
    schedule.phases = phases.resumed_at(pool.spent());
    let concluded = improve_and_prove(&mut schedule, &mut pool, &brief, observer);

    let first_trial_after = schedule.first_trial().map(|spent| spent - spent_before);
    let mut effort = Effort { first_trial_after, ..Effort::default() };
    schedule.account(&mut effort);
    effort.phases = schedule.phases.seconds;
    account::add_costs(&mut effort, &brief, pool.spent() - spent_before, meter);
    campaign.effort = Some(effort);
    match concluded {
        Ok(conclusion) => {
            (campaign.conclusion, campaign.spent) = (Some(conclusion), pool.clock.spent());
        }
        // Only the time up to the last trial is charged, so that the proof can be started again.
        Err(Error::Interrupted) => campaign.spent = store.spent(campaign.id)?,
        Err(error) => {
            // The first fault is the one to report.
            let _ = store.commit();
            return Err(error);
        }
    }
    store.save(&mut campaign)
}

fn improve_and_prove(
    schedule: &mut Schedule,
    pool: &mut Pool,
    brief: &Brief,
    observer: &dyn Observer,
) -> Result<Conclusion> {
    schedule.run(pool)?;
    if schedule.history.is_blank() && schedule.has_dropped_a_trial() {
        refuse!("the budget ended before any trial did, so nothing is known yet; raise --budget");
    }
    let mut conclusion = finish::conclude(schedule, pool, brief, observer)?;
    schedule.conclude(&mut conclusion);
    account::list_untried(&mut conclusion, brief, &schedule.history)?;
    conclusion.not_tried.sort_by_key(|it| it.kind);
    Ok(conclusion)
}
