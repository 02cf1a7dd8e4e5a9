//! Working out which settings are to blame for rejected trials.
//!
//! A trial changes many settings at once, so its rejection only makes suspects of them. A trial that
//! passes clears all of its own, and a suspect that is left alone is the culprit.
//!
//! Options that may change floating-point results are judged differently. They act together, and
//! are the likely cause of any changed output, so one such trial suspends all that it has.

mod obstacle;

use std::collections::{BTreeMap, HashSet};

use flagtune_measure::CodeHash;
use flagtune_search::{Domain, Point, Setting};

pub(crate) use self::obstacle::Evidence;
pub use self::obstacle::Obstacle;
use crate::axes::Axis;
use crate::record::{Purpose, Standing, Trial};
use crate::rejection::{Cause, Rejection};

/// A culprit is avoided once this many trials with it have been rejected.
const STRIKES: usize = 2;

/// Older failures without a culprit are forgotten, which bounds the work for each trial.
const MOST_UNEXPLAINED: usize = 64;

/// Fewer rejections than this may be bad luck, whatever their share of the trials.
const FEWEST_TO_WORRY: usize = 4;

/// The technique of a trial that follows up a rejection.
pub(crate) const RETRY: &str = "retry";

/// An axis, with a choice or with the side of the default that a number is on.
type Suspect = (usize, i64);

/// A rejected trial whose culprit is not known yet.
pub(crate) struct Failure {
    pub point: Point,
    /// Its settings that have not been cleared.
    pub suspects: Vec<Setting>,
    /// It tried a known strong move, so whatever of it passes is likely to gain.
    pub is_promising: bool,
    rejection: Rejection,
}

pub(crate) struct Blame {
    axes: Vec<Axis>,
    /// For a size, only a trial that takes the lead is run.
    runs_only_leaders: bool,
    leader: Point,
    baseline: Option<CodeHash>,
    cleared: Cleared,
    unexplained: Vec<Failure>,
    culprits: BTreeMap<Suspect, (Setting, Evidence)>,
    suspended: BTreeMap<Suspect, Setting>,
    /// The suspended settings that have had a trial to themselves, or been released before.
    reviewed: HashSet<Suspect>,
    /// The trials that led to suspensions.
    inexact: Option<Evidence>,
    remainders: Vec<Vec<Setting>>,
    /// Of the search's trials with other code than the baseline's: how many were built and not
    /// rejected, how many of those were run, and how many were rejected.
    built: usize,
    ran: usize,
    rejected: usize,
}

/// The settings of the trials that got so far.
#[derive(Default)]
struct Cleared {
    built: HashSet<Suspect>,
    ran: HashSet<Suspect>,
}

impl Cleared {
    fn of(&self, cause: Cause, suspect: &Suspect) -> bool {
        match cause {
            // The search does not run the project's tests, so its trials say nothing of them.
            Cause::Check => false,
            cause if needs_no_run(cause) => self.built.contains(suspect),
            _ => self.ran.contains(suspect),
        }
    }
}

impl Blame {
    pub fn new(axes: Vec<Axis>, runs_only_leaders: bool) -> Self {
        Self {
            axes,
            runs_only_leaders,
            leader: Point::default(),
            baseline: None,
            cleared: Cleared::default(),
            unexplained: Vec::new(),
            culprits: BTreeMap::new(),
            suspended: BTreeMap::new(),
            reviewed: HashSet::new(),
            inexact: None,
            remainders: Vec::new(),
            built: 0,
            ran: 0,
            rejected: 0,
        }
    }

    /// `point` is the search's view of the trial's recipe, and `leads` says whether it took the lead.
    pub fn learn(&mut self, trial: &Trial, point: &Point, leads: bool) {
        let Trial { purpose, measurement, .. } = trial;
        if *purpose == Purpose::Baseline {
            self.baseline = measurement.key;
            return;
        }
        let counts = usize::from(*purpose == Purpose::Search && measurement.key != self.baseline);
        let suspects: Vec<_> = point.settings().iter().filter_map(|it| self.suspect(*it)).collect();
        self.remainders.retain(|it| !it.iter().all(|setting| point.settings().contains(setting)));
        match &measurement.standing {
            // The fault may be that of a big move, which is not among the settings.
            Standing::Rejected(_) if matches!(purpose, Purpose::Move | Purpose::Ladder) => {}
            Standing::Rejected(rejection) => {
                self.rejected += usize::from(*purpose == Purpose::Search);
                if !needs_no_run(rejection.cause) {
                    self.cleared.built.extend(suspects);
                }
                self.accuse(point, &trial.technique, rejection);
            }
            standing => {
                let is_measured = matches!(standing, Standing::Measured(_));
                let has_run = is_measured && (measurement.win.is_some() || !self.runs_only_leaders);
                if !is_measured && trial.technique.starts_with("lever") {
                    self.remainders.push(self.only_for_levers(point));
                }
                self.built += counts;
                self.ran += if self.runs_only_leaders && !has_run { 0 } else { counts };
                for suspect in suspects {
                    self.cleared.built.insert(suspect);
                    self.cleared.ran.extend(has_run.then_some(suspect));
                    if is_measured && self.suspended.remove(&suspect).is_some() {
                        self.reviewed.insert(suspect);
                    }
                }
            }
        }
        if leads {
            self.leader = point.clone();
        }
        self.culprits.retain(|suspect, (_, its)| !self.cleared.of(its.first.cause, suspect));
        while self.explain_failures() {}
    }

    /// The value to try in place of a setting that keeps failing; `None` for any other.
    pub fn substitute(&self, setting @ (axis, _): Setting) -> Option<f64> {
        let suspect = self.suspect(setting)?;
        if self.suspended.contains_key(&suspect) {
            return self.axes[axis].exact;
        }
        self.culprits.get(&suspect).filter(|(_, evidence)| evidence.trials >= STRIKES)?;
        let leaders = self.leader.settings().iter().find(|it| it.0 == axis);
        let leaders = leaders.filter(|it| self.suspect(**it) != Some(suspect));
        Some(leaders.map_or(self.axes[axis].dimension.default, |it| it.1))
    }

    /// What is left of each promising trial that failed, without its culprit, and is still untried.
    pub fn remainders(&self) -> &[Vec<Setting>] {
        &self.remainders
    }

    /// The failures whose culprit is worth trials to find, with the fewest suspects first.
    pub fn worth_explaining(&self) -> Vec<&Failure> {
        let is_often = self.rejected >= FEWEST_TO_WORRY.max(self.built);
        let is_worth_it = |it: &&Failure| it.is_promising || is_often;
        let mut failures: Vec<_> = self.unexplained.iter().filter(is_worth_it).collect();
        failures.sort_by_key(|failure| failure.suspects.len());
        failures
    }

    /// The suspended settings that may yet turn out to be harmless by themselves.
    pub fn unreviewed(&self) -> impl Iterator<Item = Setting> {
        let suspended = self.suspended.iter();
        suspended.filter(|(it, _)| !self.reviewed.contains(it)).map(|(_, setting)| *setting)
    }

    /// What the search has stopped trying.
    pub fn obstacles(&self) -> Vec<Obstacle> {
        let spell = |&(axis, value): &Setting| self.axes[axis].step(value).to_string();
        let inexact = self.inexact.iter().filter(|_| !self.suspended.is_empty());
        let inexact =
            inexact.map(|it| Obstacle::inexact(self.suspended.values().map(spell).collect(), it));
        let culprits = self.culprits.values().filter(|(_, evidence)| evidence.trials >= STRIKES);
        inexact.chain(culprits.map(|(it, evidence)| Obstacle::new(spell(it), evidence))).collect()
    }

    /// Whether nearly every trial that could have gained was rejected, mostly for this `cause`.
    pub fn is_overwhelmed_by(&self, cause: Cause) -> bool {
        let passed = if needs_no_run(cause) { self.built } else { self.ran };
        self.rejected > 0 && self.rejected >= 3 * passed
    }

    /// The user's own parameters are never suspects: a value that fails beside some of the others'
    /// values may be the best beside the rest.
    fn suspect(&self, (axis, value): Setting) -> Option<Suspect> {
        let dimension = &self.axes[axis].dimension;
        let case = match dimension.domain {
            Domain::Choice { .. } => value,
            _ => (value - dimension.default).signum(),
        };
        dimension.in_code.then_some((axis, case as i64))
    }

    /// The settings that no technique would try again, such as the instruction set, and that have never
    /// run to the end. If their lever is cut short, another of its settings may be what hangs.
    fn only_for_levers(&self, point: &Point) -> Vec<Setting> {
        let is_untried =
            |it: Setting| self.suspect(it).is_some_and(|it| !self.cleared.ran.contains(&it));
        let settings = point.settings().iter().copied();
        settings.filter(|it| self.axes[it.0].dimension.weight == 0.0 && is_untried(*it)).collect()
    }

    fn accuse(&mut self, point: &Point, technique: &str, rejection: &Rejection) {
        let settings = point.settings().iter().copied();
        let suspects: Vec<_> = settings.clone().filter(|it| self.suspect(*it).is_some()).collect();
        // A lever that fuses products is followed by its own repeat without them.
        let is_promising = (technique.starts_with("lever") || technique == RETRY)
            && rejection.cause != Cause::Rounding;
        let is_new = |setting: &Setting| !self.leader.settings().contains(setting);
        let is_inexact =
            |&(axis, value): &Setting| self.axes[axis].exact.is_some_and(|it| it != value);
        let (inexact, exact): (Vec<_>, Vec<_>) = settings.filter(is_new).partition(is_inexact);

        if rejection.cause != Cause::Output || inexact.is_empty() {
            let (point, rejection) = (point.clone(), rejection.clone());
            self.unexplained.push(Failure { point, suspects, is_promising, rejection });
            self.unexplained.drain(..self.unexplained.len().saturating_sub(MOST_UNEXPLAINED));
            return;
        }
        self.inexact.get_or_insert_with(|| Evidence::new(rejection)).add(rejection);
        for &setting in &inexact {
            let suspect = self.suspect(setting).expect("it is a compiler's option");
            self.suspended.insert(suspect, setting);
            self.reviewed.extend((inexact.len() == 1).then_some(suspect));
        }
        if is_promising && !exact.is_empty() {
            let made_exact = inexact.iter().filter_map(|&(axis, _)| {
                let Axis { exact, dimension, .. } = &self.axes[axis];
                exact.filter(|it| *it != dimension.default).map(|it| (axis, it))
            });
            self.remainders.push(exact.into_iter().chain(made_exact).collect());
        }
    }

    /// Closes each failure that has a culprit, and says whether a new culprit was found.
    fn explain_failures(&mut self) -> bool {
        let known = self.culprits.len();
        for mut failure in std::mem::take(&mut self.unexplained) {
            let cause = failure.rejection.cause;
            let suspects = failure.suspects.iter().filter_map(|it| Some((self.suspect(*it)?, *it)));
            let suspects: Vec<_> = suspects.filter(|(it, _)| !self.cleared.of(cause, it)).collect();
            let is_culprit = |(suspect, _): &&(Suspect, Setting)| {
                let evidence = self.culprits.get(suspect).map(|(_, evidence)| evidence);
                suspects.len() == 1 || evidence.is_some_and(|it| it.first.cause == cause)
            };
            match suspects.iter().find(is_culprit) {
                Some(&(suspect, setting)) => {
                    let first = || (setting, Evidence::new(&failure.rejection));
                    self.culprits.entry(suspect).or_insert_with(first).1.add(&failure.rejection);
                    let rest = failure.point.settings().iter().filter(|it| **it != setting);
                    self.remainders.extend(failure.is_promising.then(|| rest.copied().collect()));
                }
                None if suspects.is_empty() => {}
                None => {
                    failure.suspects = suspects.into_iter().map(|(_, setting)| setting).collect();
                    self.unexplained.push(failure);
                }
            }
        }
        self.culprits.len() > known
    }
}

fn needs_no_run(cause: Cause) -> bool {
    matches!(cause, Cause::Build | Cause::Rounding | Cause::Dropped)
}
