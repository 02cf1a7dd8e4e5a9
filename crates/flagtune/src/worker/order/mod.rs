//! The search for an order of LLVM's passes, file by file, on top of the best flags.

mod judge;
mod search;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use flagtune_measure::Instant;
use flagtune_pipeline::{Aim, Climb, Repertoire};
use flagtune_search::Point;
use flagtune_toolchain::Method;

use self::judge::Judge;
use self::search::{Allowance, Search};
use super::{Entry, Reply, Worker};
use crate::error::{Error, Result};
use crate::lab::{Attempt, Bench, Rig, Stop};
use crate::record::Ordering;
use crate::space::{Branch, Candidate, PassChoice, TuningSpace};

/// What differs between the aims.
struct Terms {
    /// The share of the search's time.
    share: f64,
    /// What each edit must gain: of its file's size, or of the program's time.
    price: f64,
    /// What the whole order must gain, since it is harder to keep than flags are.
    worth: f64,
}

fn terms(aim: Aim) -> Terms {
    match aim {
        Aim::Size => Terms { share: 0.6, price: 0.001, worth: 0.005 },
        Aim::Speed => Terms { share: 0.2, price: 0.01, worth: 0.02 },
    }
}

/// An order seldom saves more than this much of a program's size.
const LIKELY_SAVING: f64 = 0.06;

/// The seconds by which the wrapper and two more processes lengthen the compile of a file.
const EXPORT_OVERHEAD: f64 = 0.15;

/// The share of the search's time that the order of passes is to have.
pub(super) fn claim(bench: &Bench, space: &TuningSpace) -> f64 {
    match space.branches.iter().find_map(|branch| tunable(bench.rig(), branch)) {
        Some(_) if space.space.dimensions().is_empty() => 1.0,
        Some((aim, _)) => terms(aim).share,
        None => 0.0,
    }
}

fn tunable<'a>(rig: &Rig, branch: &'a Branch) -> Option<(Aim, &'a Repertoire)> {
    match branch.passes.as_ref().filter(|_| is_replayed(rig))? {
        PassChoice::Tuned { aim, repertoire } => Some((*aim, repertoire)),
        PassChoice::Excluded | PassChoice::Impossible(_) => None,
    }
}

fn is_replayed(rig: &Rig) -> bool {
    rig.facts().is_some_and(|facts| facts.method == Method::Replay)
}

/// A sentence on why a compiler that has an order of passes cannot have it tuned.
pub(super) fn obstacle(rig: &Rig, branch: Option<&Branch>) -> Option<String> {
    match branch?.passes.as_ref()? {
        PassChoice::Impossible(why) => Some(unordered(why)),
        PassChoice::Tuned { .. } if !is_replayed(rig) => {
            Some(unordered("the build's steps cannot be replayed"))
        }
        PassChoice::Tuned { .. } | PassChoice::Excluded => None,
    }
}

fn unordered(why: &str) -> String {
    format!("The order of LLVM's passes was not tuned: {why}.")
}

impl Ordering {
    pub(super) fn candidate(&self) -> Candidate {
        let passes = self.variant.recipe.passes.clone();
        Candidate { passes, ..Candidate::everywhere(self.point.clone()) }
    }
}

impl Worker<'_> {
    /// Reports its state as it goes, and gives the reply that ends it.
    pub(super) fn order(
        &mut self,
        point: Point,
        earlier: Option<Ordering>,
        time: Option<Duration>,
        most_tries: Option<usize>,
    ) -> Result<Reply> {
        let end = time.map(|time| Instant::now() + time);
        let ended = self.order_until(end, point, earlier, most_tries);
        self.end_after(None);
        match ended {
            Ok(reply) => Ok(reply),
            Err(Stop::Fatal(error)) => Err(error),
            Err(_) if self.bench.rig().supervisor.is_cancelled() => Err(Error::Interrupted),
            // If the flags themselves are at fault, the finish will find it out.
            Err(_) => Ok(Reply::Ordered { was_skipped: false, notes: Vec::new() }),
        }
    }

    fn order_until(
        &mut self,
        end: Option<Instant>,
        point: Point,
        mut earlier: Option<Ordering>,
        most_tries: Option<usize>,
    ) -> Attempt<Reply> {
        let skipped = |notes| Ok(Reply::Ordered { was_skipped: true, notes });
        let rig = Arc::clone(self.bench.rig());
        let Some((aim, repertoire)) = self.space.branch(&point).and_then(|it| tunable(&rig, it))
        else {
            return skipped(Vec::new());
        };
        let repertoire = repertoire.clone();
        rig.supervisor.set_deadline(end);
        let plain = self.enter(Candidate::everywhere(point.clone()))?;
        if aim == Aim::Size && self.plan.late_levers > 0.0 && self.gains_more_late(&plain)? {
            let why = "link-time optimisation saves more, and the two cannot be combined";
            return skipped(vec![unordered(why)]);
        }

        self.stage("ordering LLVM's passes");
        let (holder, difference) = match &mut earlier {
            Some(earlier) if earlier.point == point => {
                (self.enter(earlier.candidate())?, earlier.difference)
            }
            other => {
                other.iter_mut().for_each(|earlier| earlier.memory.forget_costs());
                (plain, 0.0)
            }
        };
        let (files, price) = (self.files_to_order(aim), terms(aim).price);
        let costs = self.plan.costs;
        let exporting =
            (EXPORT_OVERHEAD * files.len() as f64).min(costs.vetting) + 0.2 * costs.vetting;
        let racing =
            2.0 * costs.run * if aim == Aim::Size { 2.0 } else { self.plan.race_pairs as f64 };
        let reserve = Duration::from_secs_f64(exporting + racing);
        let allowance =
            Allowance::new(end.map(|end| end.checked_sub(reserve).unwrap_or(end)), most_tries);

        let memory = earlier.map(|earlier| earlier.memory);
        let climb = Climb::new(&repertoire, aim, price, files.clone(), memory, rig.config.seed());
        let judge = Judge::new(self, climb, (aim, price), (holder, difference));
        Search::new(&rig, judge, files, allowance).run()
    }

    /// Whether link-time optimisation saves more than an order would. The finish finds it built.
    fn gains_more_late(&mut self, plain: &Entry) -> Attempt<bool> {
        let mut answers = vec![plain.clone()];
        self.pull_late_levers(&mut answers)?;
        let size = |entry: &Entry| entry.contestant.image().map_or(0.0, |it| it.flash as f64);
        Ok(answers.iter().any(|answer| size(answer) < (1.0 - LIKELY_SAVING) * size(plain)))
    }

    /// The most promising first.
    fn files_to_order(&self, aim: Aim) -> Vec<String> {
        if aim == Aim::Speed && !self.hot_files.is_empty() {
            return self.hot_files.to_vec();
        }
        let mut units: Vec<_> = self.bench.rig().facts().iter().flat_map(|it| &it.units).collect();
        units.sort_by_key(|unit| Reverse(unit.build_time));
        units.into_iter().map(|unit| unit.source.clone()).collect()
    }

    /// What an order must gain over the flags alone to be the answer.
    pub(super) fn worth_of_an_order(&self) -> f64 {
        let tuned = self.space.branches.iter().find_map(|branch| tunable(self.bench.rig(), branch));
        tuned.map_or(0.0, |(aim, _)| terms(aim).worth)
    }

    /// A sentence on why no order of passes was sought for the compiler of this answer.
    pub(super) fn why_unordered(&self, answer: Option<&Point>) -> Option<String> {
        let branch = self.space.branch(answer?)?;
        let lacked_time = self.plan.ordering == 0.0
            && self.plan.costs.order_share < 1.0
            && tunable(self.bench.rig(), branch).is_some();
        let why = lacked_time.then(|| unordered("it needs a larger --budget, and no --trials"));
        why.or_else(|| obstacle(self.bench.rig(), Some(branch)))
    }
}
