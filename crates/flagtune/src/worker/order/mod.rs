//! The search for an order of LLVM's passes, file by file, on top of the best flags.

mod judge;
mod search;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use flagtune_measure::Instant;
use flagtune_pipeline::{Aim, Climb};

use self::judge::OrderJudge;
use self::search::{Allowance, Search};
use super::Worker;
use crate::evaluate::Leader;
use crate::lab::{Attempt, Candidate, Stop};
use crate::objective::Score;
use crate::recipe::Kind;
use crate::record::Ordering;
use crate::space::{PassChoice, unordered};

/// An order seldom saves more than this much of a program's size.
const LIKELY_SAVING: f64 = 0.06;

/// The seconds by which the wrapper and two more processes lengthen the compile of a file.
const EXPORT_OVERHEAD: f64 = 0.15;

impl Worker<'_> {
    /// Reports its state as it goes, and gives what the user should know.
    pub(super) fn order(
        &mut self,
        leader: &Leader,
        earlier: Option<Ordering>,
        time: Option<Duration>,
        most_tries: Option<usize>,
    ) -> Attempt<Vec<String>> {
        match self.order_until(leader, earlier, time.map(|it| Instant::now() + it), most_tries) {
            // If the leader itself is at fault, the finish will find it out.
            Err(Stop::Rejected(..)) => Ok(Vec::new()),
            notes => notes,
        }
    }

    fn order_until(
        &mut self,
        leader: &Leader,
        mut earlier: Option<Ordering>,
        end: Option<Instant>,
        most_tries: Option<usize>,
    ) -> Attempt<Vec<String>> {
        let (lab, space) = (Arc::clone(self.bench.lab()), &self.builder.space);
        let base = leader.recipe.without(Kind::Lto).without(Kind::Passes);
        let Some(PassChoice::Tuned { aim, repertoire }) =
            space.branch(&base).and_then(|it| it.passes.as_ref())
        else {
            return Ok(Vec::new());
        };
        let plain = lab.build(space.variant(&base))?;
        let size = |build: &Candidate| build.image().map_or(0.0, |it| it.flash as f64);
        if leader.recipe.has(Kind::Lto)
            && size(&self.build_of(&leader.recipe)?) < (1.0 - LIKELY_SAVING) * size(&plain)
        {
            let why = "link-time optimisation saves more, and the two cannot be combined";
            return Ok(vec![unordered(why)]);
        }
        let (reordered, difference) = match &mut earlier {
            Some(earlier) if earlier.base == base => {
                (lab.build(space.variant(&earlier.recipe()))?, earlier.difference)
            }
            other => {
                other.iter_mut().for_each(|earlier| earlier.memory.forget_costs());
                (plain, 0.0)
            }
        };
        // What each edit must gain: of its file's size, or of the program's time.
        let price = if *aim == Aim::Size { 0.001 } else { 0.01 };
        let (files, release) = (self.files_to_order(*aim), self.plan.costs.release);
        let exporting = (EXPORT_OVERHEAD * files.len() as f64).min(release) + 0.2 * release;
        let end = end.map(|end| end.checked_sub(Duration::from_secs_f64(exporting)).unwrap_or(end));

        let memory = earlier.map(|earlier| earlier.memory);
        let climb = Climb::new(repertoire, *aim, price, files.clone(), memory, lab.config.seed());
        let had = if leader.recipe.has(Kind::Passes) { difference } else { 0.0 };
        let base = Leader {
            recipe: base,
            score: Score { total: leader.score.total - had, ..leader.score },
        };
        let judge = OrderJudge::new(self, climb, (*aim, price), base, (reordered, difference));
        Search::new(&lab, judge, files, Allowance::new(end, most_tries)).run()
    }

    /// The most promising first.
    fn files_to_order(&self, aim: Aim) -> Vec<String> {
        if aim == Aim::Speed && !self.builder.hot_files.is_empty() {
            return self.builder.hot_files.clone();
        }
        let mut units: Vec<_> = self.bench.lab().facts().iter().flat_map(|it| &it.units).collect();
        units.sort_by_key(|unit| Reverse(unit.build_time));
        units.into_iter().map(|unit| unit.source.clone()).collect()
    }
}
