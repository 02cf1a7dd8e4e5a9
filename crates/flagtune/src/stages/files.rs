//! Giving each hot file its own best flags.
//!
//! One sampled run of a recipe times every file at once, so the best flags for each can be picked from
//! recipes that were not best overall.

use super::{Brief, Estimate, Proposal, ProposedTrial, Situation, Stage, Worth};
use crate::error::Result;
use crate::evaluate::{Challenge, Errand, Finding, Test};
use crate::history::History;
use crate::recipe::{Kind, Recipe};
use crate::record::Track;

/// Flags that differ between files are harder to keep than one line, so they must gain this much.
const WORTH_PER_FILE_FLAGS: f64 = 0.02;

/// How many of the search's best recipes are asked what they do for each hot file.
const DONORS: usize = 8;

/// The most of the study's time that this may take.
const SHARE: f64 = 0.12;

pub(super) struct Files<'a> {
    brief: &'a Brief,
    state: State,
}

enum State {
    Unasked,
    /// These donors are being timed. The first has the leader's flags.
    Timing(Vec<Recipe>),
    Mixed(Recipe),
    Done,
}

impl<'a> Files<'a> {
    pub fn new(brief: &'a Brief) -> Self {
        Self { brief, state: State::Unasked }
    }

    /// 0 where it is not worth trying.
    fn seconds(&self, history: &History) -> f64 {
        let (brief, costs) = (self.brief, &self.brief.plan.costs);
        let leader = &history.leader(Track::Plain).recipe;
        // Link-time optimisation mixes the files' code, so their times cannot be told apart.
        let is_possible =
            !brief.setup.hot_files.is_empty() && !history.is_blank() && !leader.has(Kind::Lto);
        let seconds = DONORS as f64 * costs.trial() + 2.0 * brief.racing();
        if is_possible { brief.within(SHARE, seconds) } else { 0.0 }
    }

    /// The leader with the hot files' options from itself, from the baseline, and from the best others.
    fn donors(&self, history: &History) -> Result<Vec<Recipe>> {
        let leader = &history.leader(Track::Plain).recipe;
        let (compiler, hot) = (self.brief.compiler_of(leader), self.brief.hot_files());
        let mut best: Vec<(f64, Recipe)> = Vec::new();
        history.replay(|trial, _| {
            let is_akin = trial.recipe.context() == leader.context();
            if let Some(score) = trial.measurement.standing.score().filter(|_| is_akin) {
                let place = best.partition_point(|(total, _)| *total <= score.total);
                best.insert(place, (score.total, trial.recipe.clone()));
                best.truncate(DONORS);
            }
        })?;
        let shared = leader.only(|step| !compiler.is_per_file(step));
        let mut donors = Vec::new();
        let others = best.into_iter().map(|(_, recipe)| recipe);
        for recipe in [leader.clone(), Recipe::default()].into_iter().chain(others) {
            let own = recipe.steps().filter(|it| compiler.is_per_file(it) && it.file().is_none());
            let own: Vec<_> = own.flat_map(|it| hot.iter().map(|file| it.on_file(file))).collect();
            let donor = shared.with(&own);
            if !donors.contains(&donor) && donors.len() < DONORS {
                donors.push(donor);
            }
        }
        Ok(donors)
    }
}

impl Stage for Files<'_> {
    fn activity(&self) -> &'static str {
        "trying each hot file's own best flags"
    }

    fn estimate(&self, now: &Situation) -> Option<Estimate> {
        let seconds = match self.state {
            State::Unasked => Some(self.seconds(now.history)).filter(|it| *it > 0.0)?,
            State::Mixed(_) => self.brief.racing(),
            State::Timing(_) | State::Done => return None,
        };
        Some(Estimate::new(Worth::Last, seconds))
    }

    fn propose(&mut self, now: &Situation) -> Result<Option<Proposal>> {
        if let State::Mixed(recipe) = std::mem::replace(&mut self.state, State::Done) {
            let test = Test::Challenge(Challenge::careful(WORTH_PER_FILE_FLAGS));
            return Ok(Some(Proposal::Trial(ProposedTrial::new(
                "per file",
                Track::Plain,
                recipe,
                test,
            ))));
        }
        let donors = self.donors(now.history)?;
        if donors.len() < 2 {
            return Ok(None);
        }
        self.state = State::Timing(donors.clone());
        Ok(Some(Proposal::Errand(Errand::TimeFiles(donors), None)))
    }

    fn hear(&mut self, finding: &Finding) {
        let (State::Timing(donors), Finding::FileTimes(times)) = (&self.state, finding) else {
            return;
        };
        let mut mix = donors[0].only(|step| step.file().is_none());
        for file in self.brief.hot_files() {
            // The leader's flags are already short, so they keep a file unless clearly beaten.
            let time = |donor: &usize| {
                let handicap = if *donor == 0 { 1.0 } else { 1.0 + 2.0 * WORTH_PER_FILE_FLAGS };
                times[*donor].get(&file).map_or(f64::INFINITY, |time| time * handicap)
            };
            let best = (0..donors.len()).min_by(|a, b| time(a).total_cmp(&time(b))).unwrap_or(0);
            mix = mix.with(donors[best].steps().filter(|step| step.file() == Some(&file)));
        }
        let has_own = mix.steps().any(|step| step.file().is_some());
        self.state = if has_own { State::Mixed(mix) } else { State::Done };
    }

    fn reserve(&self, history: &History) -> f64 {
        if matches!(self.state, State::Unasked) { self.seconds(history) } else { 0.0 }
    }

    fn track(&self) -> Option<Track> {
        Some(Track::Plain)
    }
}
