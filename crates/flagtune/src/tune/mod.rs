//! The coordinator: it asks the strategy, hands trials to workers, and stores what comes back.

mod campaign;
mod clock;
mod crew;
mod detour;
mod dispatch;
mod finish;
mod member;
mod order;
mod post;
mod predictions;
mod search;
mod session;

use std::path::Path;
use std::sync::mpsc::Sender;

use flagtune_measure::Instant;

use self::clock::Clock;
use self::crew::Crew;
pub(crate) use self::member::Member;
use self::post::{Event, Post};
use self::session::Session;
use crate::config::Config;
use crate::error::Result;
use crate::lab::Rig;
use crate::observer::Observer;
use crate::store::{Lock, Store};
use crate::study::{Outcome, Study, Summary};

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
    pub fn run(self, observer: &dyn Observer) -> Result<Summary> {
        let lock = Lock::take(&self.config.study_folder(), &self.config.root)?;
        let store = Store::create(&lock)?;
        let crew = Crew::start(&self.config, lock.folder(), self.post, observer)?;
        coordinate(&self.config, &store, crew, observer)?;
        let study = Study::from(store);
        let summary = Summary { running: false, ..study.summary()? };
        if summary.outcome != Outcome::Unfinished {
            Rig::forget_objects(lock.folder());
        }
        // Or the report would say that tuning goes on.
        drop(lock);
        let saved = study.save_report(&self.config.root);
        let saved = saved.inspect_err(|error| observer.note(&format!("No report: {error}")));
        Ok(Summary { report: saved.ok().map(|file| as_named(&file, &self.config)), ..summary })
    }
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
    mut crew: Crew,
    observer: &dyn Observer,
) -> Result<()> {
    // Waiting in a queue is not charged to the budget.
    let started = Instant::now();
    let survey = crew.assemble(started)?;
    let mut campaign = campaign::select(store, config, &survey, observer)?;
    survey.profile.iter().try_for_each(|profile| profile.offer(store.folder(), &campaign))?;
    let trials = store.trial_count(campaign.id)?;
    if !campaign::renew(&mut campaign, config, &survey.costs, trials, observer) {
        return store.save(&mut campaign);
    }
    if let Some(time_left) = crew.site().and_then(|site| site.time_left) {
        campaign::end_within(&mut campaign, time_left, observer);
    }
    let mut clock = Clock::new(started, campaign.spent, campaign.allowance.budget);
    clock.make_room(&survey.costs, campaign.id != 0)?;
    Session::new(config, store, campaign, crew, clock, &survey, observer)?.run(survey.verdict)
}
