//! A campaign's trials, and what follows from them. It is the only owner of the leaders.

mod aim;
mod finalists;
mod leaders;
mod warm_start;

use std::collections::{HashMap, HashSet};

use flagtune_measure::CodeHash;

pub(crate) use self::aim::Aim;
pub(crate) use self::leaders::Leaders;
pub(crate) use self::warm_start::{earlier_answers, inherit};
use crate::config::Options;
use crate::error::Result;
use crate::evaluate::Leader;
use crate::recipe::Recipe;
use crate::record::{Ordering, Purpose, Standing, Track, Trial};
use crate::rejection::Rejection;
use crate::store::Store;

pub(crate) struct History<'a> {
    store: &'a Store,
    campaign: i64,
    options: &'a Options,
    leaders: Leaders,
    /// What any worker has found of each distinct program.
    known: HashMap<CodeHash, Standing>,
    /// Each recipe that has had a trial, by its digest, and why it was rejected if it was.
    outcomes: HashMap<u64, Result<(), Rejection>>,
    /// The recipes that have had a trial on each track, or are having one.
    started: HashSet<(Track, u64)>,
    /// How many of this campaign's own trials count towards `--trials`.
    searched: usize,
    /// Rises whenever stored trials change, so that what was learnt from them can be learnt again.
    revision: usize,
}

impl<'a> History<'a> {
    pub fn read(store: &'a Store, campaign: i64, options: &'a Options) -> Result<Self> {
        let mut history = Self {
            store,
            campaign,
            options,
            leaders: Leaders::new(options),
            known: HashMap::new(),
            outcomes: HashMap::new(),
            started: HashSet::new(),
            searched: store.own_trial_count(campaign)?,
            revision: 0,
        };
        history.recall()?;
        Ok(history)
    }

    pub fn leaders(&self) -> &Leaders {
        &self.leaders
    }

    pub fn leader(&self, track: Track) -> &Leader {
        self.leaders.of(track)
    }

    pub fn known(&self, key: CodeHash) -> Option<&Standing> {
        self.known.get(&key)
    }

    /// `None` until the recipe has had a trial.
    pub fn outcome(&self, recipe: &Recipe) -> Option<&Result<(), Rejection>> {
        self.outcomes.get(&recipe.digest())
    }

    pub fn has_started(&self, track: Track, recipe: &Recipe) -> bool {
        self.started.contains(&(track, recipe.digest()))
    }

    pub fn note_started(&mut self, track: Track, recipe: &Recipe) {
        self.started.insert((track, recipe.digest()));
    }

    /// Whether nothing has been measured but the baseline.
    pub fn is_blank(&self) -> bool {
        self.outcomes.len() <= 1
    }

    pub fn searched(&self) -> usize {
        self.searched
    }

    pub fn revision(&self) -> usize {
        self.revision
    }

    /// Visits the trials in order, each with whether it took the lead on each track.
    pub fn replay(&self, mut visit: impl FnMut(&Trial, [bool; 2])) -> Result<()> {
        let mut leaders = Leaders::new(self.options);
        self.store.each_trial(self.campaign, |trial| {
            visit(&trial, leaders.learn(&trial));
            Ok(())
        })
    }

    /// Stores a trial, and says for each track whether it has taken the lead there.
    pub fn record(&mut self, trial: &Trial) -> Result<[bool; 2]> {
        self.store.add(self.campaign, trial)?;
        self.searched += usize::from(trial.purpose == Purpose::Search);
        let earlier = trial.measurement.key.and_then(|key| self.known(key)?.score());
        let leads = self.learn(trial);
        if let Some(rejection) =
            trial.measurement.standing.rejection().filter(|_| earlier.is_some())
        {
            // The same code passed before by luck, and must not become the answer.
            self.reject(&trial.recipe, rejection)?;
        }
        Ok(leads)
    }

    /// Rejects a recipe, and every trial with its code, after all.
    pub fn reject(&mut self, recipe: &Recipe, rejection: &Rejection) -> Result<()> {
        self.store.reject(self.campaign, recipe, rejection)?;
        self.revision += 1;
        self.recall()
    }

    pub fn appoint(&mut self, track: Track, leader: Leader) {
        self.leaders.appoint(track, leader);
    }

    pub fn ordering(&self) -> Result<Option<Ordering>> {
        self.store.ordering(self.campaign)
    }

    pub fn keep_ordering(&self, ordering: &Ordering, spent: f64) -> Result<()> {
        self.store.save_ordering(self.campaign, ordering, spent)
    }

    /// Writes the trials that have been recorded to disk.
    pub fn commit(&self) -> Result<()> {
        self.store.commit()
    }

    fn recall(&mut self) -> Result<()> {
        self.leaders = Leaders::new(self.options);
        self.store.each_trial(self.campaign, |trial| {
            self.learn(&trial);
            Ok(())
        })
    }

    fn learn(&mut self, trial: &Trial) -> [bool; 2] {
        let standing = &trial.measurement.standing;
        self.outcomes
            .insert(trial.recipe.digest(), standing.rejection().cloned().map_or(Ok(()), Err));
        self.note_started(trial.track, &trial.recipe);
        self.known.extend(trial.measurement.key.map(|key| (key, standing.clone())));
        self.leaders.learn(trial)
    }
}
