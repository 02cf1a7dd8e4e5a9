//! Which orders are kept.
//!
//! For speed, each order that gives new code is linked and raced. For size, files add up, so an order
//! is judged by its object alone, and those that were kept are linked and run only now and then. A file
//! whose order fails there goes back to its last good one, and from then on is checked at each step.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use flagtune_measure::{CodeHash, Instant};
use flagtune_pipeline::{Aim, Climb, Edit, Finding, Proposal};
use flagtune_toolchain::{Compiled, Orderable};

use crate::evaluate::Leader;
use crate::lab::{Attempt, Candidate, Stop};
use crate::objective::Score;
use crate::record::Ordering;
use crate::variant::Variant;
use crate::worker::{Reply, Worker};

/// The files that have been opened.
pub(super) type Units<'a> = BTreeMap<String, Arc<Orderable<'a>>>;

/// The linked program with other edits in some files.
struct Outcome {
    build: Candidate,
    /// Its score less the leader's.
    difference: f64,
    passed: bool,
}

pub(super) struct OrderJudge<'a, 'w> {
    worker: &'a mut Worker<'w>,
    pub climb: Climb<'a>,
    pub aim: Aim,
    price: f64,
    /// The recipe that the order is for.
    base: Leader,
    /// The best program that has been linked and run.
    leader: Candidate,
    /// Its score less that of the flags alone.
    difference: f64,
    /// The files whose best edits the leader lacks, with their earlier ones and the costs of those,
    /// from the leader's on.
    unchecked: BTreeMap<String, Vec<(Vec<Edit>, f64)>>,
    suspects: BTreeSet<String>,
    /// The cost of each object that has been linked and run, if it passed.
    known: HashMap<CodeHash, Option<f64>>,
}

impl<'a, 'w> OrderJudge<'a, 'w> {
    pub fn new(
        worker: &'a mut Worker<'w>,
        climb: Climb<'a>,
        (aim, price): (Aim, f64),
        base: Leader,
        (leader, difference): (Candidate, f64),
    ) -> Self {
        let (unchecked, suspects, known) = Default::default();
        Self { worker, climb, aim, price, base, leader, difference, unchecked, suspects, known }
    }

    pub fn variant(&self) -> Variant {
        self.leader.variant.clone()
    }

    /// Tells the climb how a proposal came out. `compiled` is `None` if it did not compile.
    pub fn judge(
        &mut self,
        units: &Units,
        proposal: Proposal,
        compiled: Option<Compiled>,
        took: Duration,
    ) -> Attempt<()> {
        let (started, file) = (Instant::now(), proposal.file.clone());
        let (edits, best) = self.climb.best(&file);
        let before = (edits.to_vec(), best);
        let (cost, linked) = match (compiled, self.aim) {
            (None, _) => (None, None),
            (Some(compiled), Aim::Size) => self.by_size(units, &proposal, &compiled)?,
            (Some(compiled), Aim::Speed) => self.by_race(units, &proposal, &compiled)?,
        };
        let seconds = (took + started.elapsed()).as_secs_f64();
        if self.climb.tell(proposal, Finding { cost, seconds }) {
            match linked {
                Some(outcome) => self.adopt(outcome)?,
                None => self.unchecked.entry(file).or_default().push(before),
            }
        }
        Ok(())
    }

    fn by_size(
        &mut self,
        units: &Units,
        proposal: &Proposal,
        compiled: &Compiled,
    ) -> Attempt<(Option<f64>, Option<Outcome>)> {
        let cost = (compiled.size.max(1) as f64 / units[&proposal.file].plain().size as f64).ln();
        // A limit on time is kept only by what has been run.
        let is_trusted = !self.suspects.contains(&proposal.file)
            && self.worker.bench.scorer().objective().is_static();
        if is_trusted || !self.climb.would_keep(proposal, cost) {
            return Ok((Some(cost), None));
        }
        let linked = self.link(units, [(&proposal.file, &proposal.edits[..])], false)?;
        let linked = linked.filter(|outcome| outcome.passed);
        Ok((linked.as_ref().map(|_| cost), linked))
    }

    fn by_race(
        &mut self,
        units: &Units,
        proposal: &Proposal,
        compiled: &Compiled,
    ) -> Attempt<(Option<f64>, Option<Outcome>)> {
        if let Some(&cost) = self.known.get(&compiled.code)
            && cost.is_none_or(|cost| !self.climb.would_keep(proposal, cost))
        {
            return Ok((cost, None));
        }
        let (edits, best) = self.climb.best(&proposal.file);
        let must_win = proposal.edits.len() >= edits.len();
        let linked = self.link(units, [(&proposal.file, &proposal.edits[..])], must_win)?;
        // What a race has not settled is noise, and must neither win nor teach the climb.
        let cost = linked.as_ref().map(|outcome| match (must_win, outcome.passed) {
            (true, true) => best + outcome.difference,
            (true, false) => best + outcome.difference.max(0.0),
            (false, true) => best,
            (false, false) => best + outcome.difference.max(2.0 * self.price),
        });
        self.known.insert(compiled.code, cost);
        Ok((cost, linked))
    }

    /// Runs the leader with other edits in some files. It passes if it beats the leader or, unless it
    /// `must_win`, loses next to nothing. `None` if it is unfit.
    fn link<'e>(
        &mut self,
        units: &Units,
        changes: impl IntoIterator<Item = (&'e String, &'e [Edit])>,
        must_win: bool,
    ) -> Attempt<Option<Outcome>> {
        let mut variant = self.worker.builder.space.variant(&self.base.recipe);
        let orders = &mut variant.delta.passes;
        orders.clone_from(&self.leader.variant.delta.passes);
        for (file, edits) in changes {
            orders.insert(file.clone(), units[file].passes(edits));
        }
        orders.retain(|_, passes| !passes.edits.is_empty());
        let (leader, runs) = (&self.leader, self.worker.plan.race_pairs.max(1));
        let outcome = self.worker.bench.lab().build(variant).and_then(|build| {
            if build.key == leader.key {
                return Ok(Outcome { build, difference: 0.0, passed: true });
            }
            let (bench, challenger) = (&mut self.worker.bench, &build);
            let race = match must_win {
                true => bench.race(challenger, leader, runs)?,
                false => bench.tolerate(challenger, leader, self.price, 0.0, runs)?,
            };
            Ok(Outcome { build, difference: race.difference.total, passed: race.passed })
        });
        match outcome {
            Err(Stop::Rejected(_, key)) if key != Some(leader.key) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn adopt(&mut self, outcome: Outcome) -> Attempt<()> {
        self.leader = outcome.build;
        if self.aim == Aim::Size || outcome.difference >= 0.0 {
            self.difference += outcome.difference;
            return Ok(());
        }
        let Worker { bench, plan, .. } = self.worker;
        let flags = self.base.score;
        let chained = Score { total: flags.total + self.difference + outcome.difference, ..flags };
        let (score, _) = bench.anchor(&self.leader, chained, plan.anchor_pairs())?;
        self.difference = score.total - flags.total;
        Ok(())
    }

    /// Undoes a file's latest change, and says whether its edits are still unchecked.
    fn step_back(&mut self, file: &str) -> bool {
        self.suspects.insert(file.into());
        if let Some((edits, cost)) = self.unchecked.get_mut(file).and_then(Vec::pop) {
            self.climb.fall_back(file, edits, cost);
        }
        self.unchecked.retain(|_, earlier| !earlier.is_empty());
        self.unchecked.contains_key(file)
    }

    /// Brings the leader up to the climb's best edits, or those back to the leader's, and reports both.
    pub fn save(&mut self, units: &Units) -> Attempt<()> {
        let mut sets = vec![self.unchecked.keys().cloned().collect::<Vec<_>>()];
        while let Some(mut files) = sets.pop().filter(|files| !files.is_empty()) {
            let edits: Vec<_> = files.iter().map(|file| self.climb.best(file).0.to_vec()).collect();
            let changes = files.iter().zip(edits.iter().map(Vec::as_slice));
            match self.link(units, changes, false)?.filter(|outcome| outcome.passed) {
                Some(outcome) => {
                    self.adopt(outcome)?;
                    self.unchecked.retain(|file, _| !files.contains(file));
                }
                None if files.len() > 1 => sets.extend([files.split_off(files.len() / 2), files]),
                None => sets.extend(self.step_back(&files[0]).then_some(files)),
            }
        }
        (self.worker.reply)(Reply::Reordered(Box::new(Ordering {
            base: self.base.recipe.clone(),
            variant: self.variant(),
            difference: self.difference,
            memory: self.climb.memory().clone(),
        })));
        Ok(())
    }
}
