//! A hill climb on many files at once, which share what they learn.
//!
//! A try costs a compile, so a file gets only tens of them. Each therefore goes to the change that
//! has paid best in the files so far, and a random edit is drawn only when none promises more.

mod file;

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde::{Deserialize, Serialize};

use self::file::{Open, Standing, State};
use crate::experience::{Experience, Lesson};
use crate::mutate::random_edit;
use crate::{Aim, Edit, Pipeline, Repertoire};

/// A file has no edit left to try if this many draws give none.
const MOST_DRAWS: usize = 200;

/// All that a [`Climb`] needs to carry on in a later run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    files: BTreeMap<String, Standing>,
    experience: Experience,
    tries: usize,
}

impl Memory {
    /// How many tries have ended.
    pub fn tries(&self) -> usize {
        self.tries
    }

    /// For files that are now compiled in another way: their edits become their first try.
    pub fn forget_costs(&mut self) {
        self.files.retain(|_, file| !file.edits.is_empty());
        for file in self.files.values_mut() {
            *file = Standing { opening: Some(file.edits.clone()), ..Standing::default() };
        }
    }
}

/// What the caller is to do next.
#[derive(Debug)]
pub enum Step {
    /// Find this file's pipeline, then [open](Climb::open) or [close](Climb::close) it.
    Open(String),
    /// Compile and judge this, then [tell](Climb::tell).
    Try(Proposal),
}

/// Edits to try on a file, instead of those that it has.
#[derive(Debug)]
pub struct Proposal {
    /// The file.
    pub file: String,
    /// All of its edits.
    pub edits: Vec<Edit>,
    change: Change,
    /// The file's edits and their cost when this was proposed.
    base: (Vec<Edit>, f64),
}

#[derive(Debug)]
enum Change {
    Opening,
    Known(Edit),
    Random(Edit),
    Removal(Edit),
}

impl Change {
    fn edit(&self) -> Option<&Edit> {
        match self {
            Self::Opening => None,
            Self::Known(edit) | Self::Random(edit) | Self::Removal(edit) => Some(edit),
        }
    }
}

/// How a [`Proposal`] came out.
#[derive(Clone, Copy, Debug)]
pub struct Finding {
    /// The log ratio of its cost to that of the file with no edits; `None` if it failed.
    pub cost: Option<f64>,
    /// What the try took.
    pub seconds: f64,
}

/// The search. Several steps may be out at once.
pub struct Climb<'a> {
    repertoire: &'a Repertoire,
    aim: Aim,
    /// What an edit must gain to be kept, as a log ratio.
    price: f64,
    /// In the order in which they are opened.
    files: Vec<(String, State)>,
    memory: Memory,
    random: SmallRng,
}

impl<'a> Climb<'a> {
    /// Starts a search, or carries on from a `memory`. The most promising `files` come first.
    pub fn new(
        repertoire: &'a Repertoire,
        aim: Aim,
        price: f64,
        files: Vec<String>,
        memory: Option<Memory>,
        seed: u64,
    ) -> Self {
        let seeds = repertoire.seeds(aim);
        let experience = Experience::new(seeds);
        let mut memory = memory.unwrap_or(Memory { files: BTreeMap::new(), experience, tries: 0 });
        let opening = Some(seeds.opening.clone()).filter(|it| !it.is_empty());
        for file in &files {
            let new = || Standing { opening: opening.clone(), ..Standing::default() };
            memory.files.entry(file.clone()).or_insert_with(new);
        }
        let random = SmallRng::seed_from_u64(seed.wrapping_add(memory.tries as u64));
        let files = files.into_iter().map(|file| (file, State::Unopened)).collect();
        Self { repertoire, aim, price, files, memory, random }
    }

    /// What to keep for a later run.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// A file's best edits so far, and their cost.
    pub fn best(&self, file: &str) -> (&[Edit], f64) {
        (&self.memory.files[file].edits, self.memory.files[file].cost)
    }

    /// Lets a file be tried, with a share of the effort that follows its `weight`.
    pub fn open(&mut self, file: &str, start: Pipeline, weight: f64) {
        let open = Open { places: start.places(), start, weight, out: vec![], is_exhausted: false };
        *self.state(file) = if weight > 0.0 { State::Open(open) } else { State::Closed };
    }

    /// Leaves a file as it is.
    pub fn close(&mut self, file: &str) {
        *self.state(file) = State::Closed;
    }

    /// Takes a file back to earlier edits, since its latest have turned out to be unfit.
    pub fn fall_back(&mut self, file: &str, edits: Vec<Edit>, cost: f64) {
        let standing = self.standing(file);
        standing.fall_back(edits, cost);
        // What was tried on top of them was judged against a cost that no fit order may reach.
        standing.tried.clear();
    }

    /// The next step of the search; `None` if there is none until one that is out has ended.
    pub fn ask(&mut self) -> Option<Step> {
        loop {
            let index = self.neediest()?;
            let Some(step) = self.step(index, Self::most_promising) else {
                if let State::Open(open) = &mut self.files[index].1 {
                    open.is_exhausted = true;
                }
                continue;
            };
            return Some(step);
        }
    }

    /// The next step that may shorten a file's edits; `None` as for [`ask`](Self::ask).
    pub fn ask_to_shorten(&mut self) -> Option<Step> {
        let doubt = |(index, (file, state)): (usize, &(String, State))| {
            let standing = &self.memory.files[file];
            // Two edits can each be needless only because the other is there.
            let is_free = matches!(state, State::Open(open) if open.out.is_empty());
            let edit = standing.doubted().next()?;
            (is_free || matches!(state, State::Unopened))
                .then(|| (standing.needed.contains(edit), index, edit.clone()))
        };
        let (_, index, edit) = self.files.iter().enumerate().filter_map(doubt).min()?;
        self.step(index, |_, _| Some(Change::Removal(edit)))
    }

    /// About how long it would take to try each file without each edit that may not matter.
    pub fn seconds_to_shorten(&self) -> f64 {
        let files = self.memory.files.values();
        files.map(|file| file.doubted().count() as f64 * file.seconds_a_try()).sum()
    }

    /// Whether a proposal with this cost would replace its file's edits.
    pub fn would_keep(&self, proposal: &Proposal, cost: f64) -> bool {
        let priced = |edits: &[Edit], cost: f64| match proposal.change {
            // Its needless edits will go, one by one.
            Change::Opening => cost,
            _ => cost + self.price * edits.len() as f64,
        };
        let (edits, best) = self.best(&proposal.file);
        priced(&proposal.edits, cost) < priced(edits, best)
    }

    /// Ends a try, and says whether its edits are now the file's.
    pub fn tell(&mut self, proposal: Proposal, Finding { cost, seconds }: Finding) -> bool {
        let kept = cost.filter(|cost| self.would_keep(&proposal, *cost));
        let Proposal { file, edits, change, base: (base, base_cost) } = proposal;
        if let State::Open(open) = self.state(&file) {
            open.out.retain(|edit| edit.as_ref() != change.edit());
        }
        let gain = cost.map_or(0.0, |cost| base_cost - cost);
        self.learn(&change, Lesson { gain, weight: self.authority(&file) });

        let is_worth_its_price = gain > self.price;
        let standing = self.standing(&file);
        standing.seconds += seconds;
        standing.tries += 1;
        // Another try may have won while this one was out.
        let is_outdated = standing.edits != base;
        match (change, kept) {
            (Change::Opening, _) => standing.opening = None,
            (Change::Removal(edit), None) => {
                standing.needed.insert(edit.clone());
                standing.still_needed.insert(edit);
            }
            (Change::Known(_) | Change::Random(_), None) if is_outdated && is_worth_its_price => {}
            (Change::Known(edit) | Change::Random(edit), Some(_)) => {
                standing.tried.insert(edit.clone());
                standing.needed.insert(edit.clone());
                standing.still_needed = [edit].into();
            }
            (Change::Known(edit) | Change::Random(edit) | Change::Removal(edit), _) => {
                standing.tried.insert(edit);
            }
        }
        if let Some(cost) = kept {
            if is_outdated {
                standing.fall_back(base, base_cost);
            }
            (standing.edits, standing.cost) = (edits, cost);
        }
        kept.is_some()
    }

    /// How much the other files should heed this one. A few bytes are a great gain to a tiny file.
    fn authority(&self, file: &str) -> f64 {
        let weight = |(_, state): &(String, State)| match state {
            State::Open(open) => Some(open.weight),
            _ => None,
        };
        let all: Vec<_> = self.files.iter().filter_map(weight).collect();
        let own = self.files.iter().find(|(name, _)| name == file).and_then(weight);
        own.map_or(0.0, |own| (own * all.len() as f64 / all.iter().sum::<f64>()).min(1.0))
    }

    fn learn(&mut self, change: &Change, lesson: Lesson) {
        self.memory.tries += 1;
        let experience = &mut self.memory.experience;
        match change {
            Change::Opening => {}
            Change::Known(edit) => experience.learn(edit, lesson),
            Change::Removal(edit) => {
                experience.learn(edit, Lesson { gain: -lesson.gain, ..lesson })
            }
            Change::Random(edit) => {
                experience.learn(edit, lesson);
                experience.learn_of_random(lesson);
            }
        }
    }

    /// The file that has had the least time for its weight. One that has just been opened is tried
    /// before another is opened, so that a short search gains something.
    fn neediest(&self) -> Option<usize> {
        let effort = |(index, (file, state)): (usize, &(String, State))| {
            let standing = &self.memory.files[file];
            match state {
                State::Unopened => Some((index, f64::MIN_POSITIVE)),
                State::Open(open) if !open.is_exhausted && !open.out.contains(&None) => {
                    let out = open.out.len() as f64 * standing.seconds_a_try();
                    Some((index, (standing.seconds + out) / open.weight))
                }
                _ => None,
            }
        };
        let efforts = self.files.iter().enumerate().filter_map(effort);
        efforts.min_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(index, _)| index)
    }

    fn step(
        &mut self,
        index: usize,
        choose: impl FnOnce(&mut Self, usize) -> Option<Change>,
    ) -> Option<Step> {
        let file = self.files[index].0.clone();
        if matches!(self.files[index].1, State::Unopened) {
            self.files[index].1 = State::Opening;
            return Some(Step::Open(file));
        }
        let change = choose(self, index)?;
        if let State::Open(open) = &mut self.files[index].1 {
            open.out.push(change.edit().cloned());
        }
        let standing = &self.memory.files[&file];
        let own = standing.edits.iter();
        let edits = match &change {
            Change::Opening => standing.opening.clone()?,
            Change::Known(edit) | Change::Random(edit) => own.chain([edit]).cloned().collect(),
            Change::Removal(edit) => own.filter(|other| *other != edit).cloned().collect(),
        };
        let base = (standing.edits.clone(), standing.cost);
        Some(Step::Try(Proposal { file, edits, change, base }))
    }

    fn most_promising(&mut self, index: usize) -> Option<Change> {
        let (file, State::Open(open)) = &self.files[index] else { return None };
        let (standing, experience) = (&self.memory.files[file], &self.memory.experience);
        if standing.opening.is_some() {
            return Some(Change::Opening);
        }
        let now = open.start.edited(&standing.edits, self.repertoire);
        let is_free = |edit: &Edit| !open.out.iter().flatten().any(|out| out == edit);
        let is_untried = |edit: &Edit| {
            is_free(edit) && !standing.tried.contains(edit) && !standing.edits.contains(edit)
        };
        let has_effect = |edit: &Edit| {
            let edits = [&standing.edits[..], std::slice::from_ref(edit)].concat();
            open.start.edited(&edits, self.repertoire) != now
        };

        let additions = experience.additions().filter(|(edit, _)| is_untried(edit));
        let unproven = standing.edits.iter().filter(|edit| !standing.needed.contains(edit));
        let removals = unproven.filter(|edit| is_free(edit));
        let removals = removals.map(|edit| (edit, experience.of_removal(edit) + self.price));
        let mut known: Vec<_> = additions.chain(removals).collect();
        known.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let best =
            known.into_iter().find_map(|(edit, promise)| match standing.edits.contains(edit) {
                true => Some((Change::Removal(edit.clone()), promise)),
                false => has_effect(edit).then(|| (Change::Known(edit.clone()), promise)),
            });
        if best.as_ref().is_some_and(|(_, promise)| *promise >= experience.of_random()) {
            return best.map(|(change, _)| change);
        }
        let draw = |_| random_edit(&open.places, self.repertoire, self.aim, &mut self.random);
        let drawn = (0..MOST_DRAWS).filter_map(draw).find(|it| is_untried(it) && has_effect(it));
        drawn.map(Change::Random).or(best.map(|(change, _)| change))
    }

    fn state(&mut self, file: &str) -> &mut State {
        let found = self.files.iter_mut().find(|(name, _)| name == file);
        &mut found.expect("a file of this search").1
    }

    fn standing(&mut self, file: &str) -> &mut Standing {
        self.memory.files.get_mut(file).expect("a file of this search")
    }
}
