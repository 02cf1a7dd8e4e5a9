//! The finish: building the finalists as the user will, and proving them on fresh runs.

use std::collections::HashMap;
use std::time::Duration;

use flagtune_measure::{CodeHash, Instant};
use flagtune_toolchain::Subject;

use super::asides::before;
use super::{Finalists, Reply, Worker};
use crate::error::{Error, Result};
use crate::lab::{Attempt, Candidate, Cause, Depth, Evidence, Pass, Rounds, Stop, Workloads};
use crate::plan::{FEWEST_ROUNDS, MOST_PLANNED_ROUNDS, WORTH_OF_THE_WHOLE};
use crate::recipe::{Kind, Recipe, Step};
use crate::record::{Conclusion, Proof, Standing};
use crate::variant::Variant;
use crate::why;

/// Time left over is spent on more rounds, up to this multiple of the planned ones.
const SPARE_ROUNDS: usize = 5;

/// The share of the time planned for confirming that nothing else may take.
pub(super) const ASSURED_CONFIRMATION: f64 = 0.6;

/// An answer that measures this speedup, but too noisily to prove any, is measured once more.
const WORTH_A_SECOND_LOOK: f64 = 1.15;

/// The most time that goes on running an answer only to see whether it fails.
const FLAKINESS_TIME: Duration = Duration::from_secs(10);

/// What is kept from one attempt to conclude for the next, after a finalist has been refuted.
#[derive(Default)]
pub(super) struct Finish {
    released: HashMap<Recipe, Candidate>,
    /// What each of those with memory settings adds to the baseline's peak.
    extra_memory: HashMap<CodeHash, f64>,
    /// What has been measured beside the answer, and the plain finalist at that time.
    asides: Option<(Conclusion, Recipe)>,
}

impl Worker<'_> {
    /// Gives the reply that says how it came out.
    pub(super) fn confirm(&mut self, finalists: &Finalists) -> Result<Reply> {
        let end = finalists.time.map(|time| Instant::now() + time);
        self.bench.lab().supervisor.set_deadline(None);
        let mut blamed = &finalists.plain;
        let mut releases = Vec::new();
        let concluded = [&finalists.plain, &finalists.whole].into_iter().try_for_each(|recipe| {
            blamed = recipe;
            self.release(recipe).map(|release| releases.push(release))
        });
        let concluded = concluded.and_then(|()| self.conclude(finalists, &releases, end));
        self.fail_if_stopped()?;
        match concluded {
            Ok(conclusion) => Ok(Reply::Concluded(Box::new(conclusion))),
            Err(Stop::Rejected(rejection, key)) => {
                let is_plain = releases.first().is_some_and(|plain| Some(plain.key) == key);
                let recipe = if is_plain { &finalists.plain } else { blamed }.clone();
                Ok(Reply::Refuted { recipe, rejection })
            }
            Err(Stop::Cancelled) => Err(Error::Interrupted),
            Err(Stop::Fatal(error)) => Err(error),
        }
    }

    /// Gets the program that the user will, and looks for faults that the trials cannot see.
    fn release(&mut self, recipe: &Recipe) -> Attempt<Candidate> {
        let (lab, variant) = (self.bench.lab().clone(), self.builder.space.variant(recipe));
        if variant == lab.baseline.variant {
            return Ok(lab.baseline.clone());
        }
        if let Some(release) = self.finish.released.get(recipe) {
            return Ok(release.clone());
        }
        // Sources have no build of their own that bare flags could fail to reach.
        let is_as_built = matches!(lab.config.subject, Some(Subject::Sources { .. }))
            && lab.config.options.check.is_none()
            && ![Kind::Passes, Kind::Pgo, Kind::Layout, Kind::Loops]
                .iter()
                .any(|kind| recipe.has(*kind));
        // The plain answer may be this one without its environment.
        let same_build = self.finish.released.get(&recipe.for_the_build());
        let same_build =
            same_build.or(recipe.for_the_build().is_baseline().then_some(&lab.baseline));
        let release = match same_build.filter(|_| lab.config.options.check.is_none()) {
            Some(build) => lab.relaunch(build, variant.launcher),
            None if is_as_built => match lab.build(variant.clone())? {
                // Bare flags cannot give a file to another compiler.
                build if build.variant.delta.unreplaced.is_empty() => build,
                _ => lab.build_for_release(variant, None)?,
            },
            None => lab.build_for_release(variant, None)?,
        };
        if recipe.has(Kind::Memory) {
            let extra = lab.extra_memory(&release, 0..lab.config.workloads.len())?;
            self.finish.extra_memory.extend(extra.map(|extra| (release.key, extra)));
        }
        if self.plan.costs.held_out > 0.0 {
            let rounds = Rounds::exactly(FEWEST_ROUNDS);
            let first_look = self.bench.compare(&lab.baseline, &release, Workloads::All, rounds)?;
            self.bench.refuse_regression(&release, &first_look, true)?;
        }
        self.finish.released.insert(recipe.clone(), release.clone());
        Ok(release)
    }

    /// `releases` are the builds of the plain finalist and of the whole one.
    fn conclude(
        &mut self,
        finalists: &Finalists,
        releases: &[Candidate],
        end: Option<Instant>,
    ) -> Attempt<Conclusion> {
        let end = end.map(|end| before(end, self.plan.savings));
        let (baseline, plain) = (self.bench.lab().baseline.key, &releases[0]);
        let mut answers: Vec<_> =
            [&finalists.plain, &finalists.whole].into_iter().zip(releases).collect();
        answers.dedup_by_key(|(_, release)| release.key);
        answers.retain(|(_, release)| release.key != baseline);

        let costs = self.plan.costs;
        let time_for =
            |rounds| if answers.is_empty() { 0.0 } else { costs.rounds(answers.len(), rounds) };
        let (confirmation, planned) =
            (time_for(finalists.rounds), time_for(self.plan.confirm_rounds));
        let (mut conclusion, probed) = match self.finish.asides.take() {
            Some(asides) => asides,
            None => {
                (self.asides(plain, &finalists.front, end, confirmation)?, finalists.plain.clone())
            }
        };
        conclusion.probes.retain(|_| probed == finalists.plain);
        self.finish.asides = Some((conclusion.clone(), probed));
        let until = end.map(|end| before(end, ASSURED_CONFIRMATION * confirmation));
        self.if_time(until, |worker| {
            worker.prospect(&finalists.whole, &releases[1]).map(|it| conclusion.prospect = it)
        })?;

        let builds: Vec<&Candidate> = answers.iter().map(|(_, release)| *release).collect();
        let evidence = self.prove(&builds, end, planned)?;
        for ((recipe, release), Evidence { proof, holds, .. }) in answers.into_iter().zip(evidence)
        {
            let (gain, is_plain) = (proof.gain, release.key == plain.key);
            let to_beat = conclusion
                .proof
                .as_ref()
                .map_or(0.0, |it| it.gain.speedup * WORTH_OF_THE_WHOLE.exp());
            if holds && gain.speedup > to_beat {
                self.look_for_flakiness(release, proof.rounds, end)?;
                let ablations = self.ablations(recipe);
                let extra_memory = self.finish.extra_memory.get(&release.key).copied();
                let proof =
                    Some(Proof { recipe: recipe.clone(), ablations, extra_memory, ..proof });
                *if is_plain { &mut conclusion.proof } else { &mut conclusion.whole } = proof;
            } else if !holds {
                conclusion.disproved.push(recipe.clone());
                // The probes were measured against this recipe, and the user will keep the baseline.
                conclusion.probes.retain(|_| !is_plain || gain.speedup >= 1.0);
                let verdict = match gain.interval {
                    [_, high] if high < 1.0 => "is a loss",
                    [low, _] if low > 1.0 => "is too little to count on",
                    _ => "may be chance",
                };
                let which =
                    if is_plain && builds.len() > 1 { "plain candidate" } else { "candidate" };
                conclusion
                    .notes
                    .push(format!("The best {which} measured {gain}, which {verdict}."));
            }
        }
        let answer = conclusion.best().map(|proof| proof.recipe.clone()).unwrap_or_default();
        conclusion.prospect.take_if(|_| answer != finalists.whole);
        let baseline = self.bench.scorer().score(self.bench.scorer().baseline());
        conclusion.breaks_limits = conclusion.best().is_none() && baseline.excess > 0.0;
        conclusion.checks = self.bench.checks();
        if let Some(answer) = conclusion.best().filter(|_| self.plan.savings > 0.0).cloned() {
            self.announce("finding where the answer gains");
            let until = Instant::now() + Duration::from_secs_f64(2.0 * self.plan.savings);
            self.if_time(Some(until), |worker| {
                conclusion.savings =
                    why::savings(worker.bench.lab(), &answer, true, Depth::Glance).ok();
                Ok(())
            })?;
        }
        Ok(conclusion)
    }

    /// `planned` is the time that was kept for this.
    fn prove(
        &mut self,
        answers: &[&Candidate],
        end: Option<Instant>,
        planned: f64,
    ) -> Attempt<Vec<Evidence>> {
        answers.iter().try_for_each(|answer| self.refuse_known_failure(answer))?;
        if answers.is_empty() {
            return Ok(Vec::new());
        }
        self.announce("confirming on fresh runs");
        let can_use_more = end.is_some() && !self.bench.noise.is_none();
        let most = self.plan.confirm_rounds * if can_use_more { SPARE_ROUNDS } else { 1 };
        // What was required may have used up the budget, and too few rounds would lose a real gain.
        let soonest = Instant::now() + Duration::from_secs_f64(ASSURED_CONFIRMATION * planned);
        let rounds = Rounds::between(FEWEST_ROUNDS, most, end.map(|end| end.max(soonest)));
        let mut evidence = self.bench.prove_all(answers, rounds)?;
        // One stalled run among a few can hide even a large gain. The second look has runs of its
        // own, so its number owes nothing to the first's luck.
        for (answer, first) in answers.iter().zip(&mut evidence) {
            if !first.holds
                && !first.breaks_limits
                && first.proof.gain.speedup >= WORTH_A_SECOND_LOOK
            {
                let until = Instant::now() + Duration::from_secs_f64(planned);
                let rounds = Rounds::between(3 * FEWEST_ROUNDS, MOST_PLANNED_ROUNDS, Some(until));
                *first = self.bench.prove(answer, rounds)?;
            }
        }
        if let Some((answer, _)) = answers.iter().zip(&evidence).find(|(_, it)| it.breaks_limits) {
            let limits = self.bench.scorer().objective().limits.iter();
            let limits: Vec<_> = limits.map(|limit| format!("--limit {limit}")).collect();
            return Err(answer.reject(Cause::Limit, format!("it is over {}", limits.join(" or "))));
        }
        Ok(evidence)
    }

    /// Where other builds have failed, an answer may share their fault and have been lucky in the
    /// `runs` that it has had. So it gets more, as far as the time goes.
    fn look_for_flakiness(
        &mut self,
        answer: &Candidate,
        runs: usize,
        end: Option<Instant>,
    ) -> Attempt<()> {
        let mut rejections = self.knowledge.known.values().filter_map(Standing::rejection);
        if !rejections.any(|it| matches!(it.cause, Cause::Run | Cause::Output)) {
            return Ok(());
        }
        let limit = Instant::now() + FLAKINESS_TIME;
        let until = end.map_or(limit, |end| end.min(limit));
        let run = Duration::from_secs_f64(self.plan.costs.run);
        for _ in (runs..MOST_PLANNED_ROUNDS).take_while(|_| Instant::now() + run < until) {
            self.bench.sample(answer, Pass::default())?;
        }
        Ok(())
    }

    /// The recipe without each of its steps in turn, named by the step. Orders of passes go together.
    fn ablations(&self, recipe: &Recipe) -> Vec<(String, Variant)> {
        let space = &self.builder.space;
        let flags = space.variant(recipe).delta.flags;
        let steps = recipe.steps().filter(|step| step.kind() != Kind::Passes).map(|step| {
            let (name, shorter) = (step.to_string(), space.variant(&recipe.only(|it| it != step)));
            // What an option needs goes with it, unless another needs that too.
            let is_gone =
                |flag: &&String| !shorter.delta.flags.contains(flag) && !name.contains(*flag);
            let needs =
                flags.iter().filter(|_| matches!(step, Step::Option { .. })).filter(is_gone);
            (needs.map(|flag| format!("{flag} ")).collect::<String>() + &name, shorter)
        });
        let passes = recipe.has(Kind::Passes).then(|| recipe.without(Kind::Passes));
        steps.chain(passes.map(|it| ("the pass order".into(), space.variant(&it)))).collect()
    }
}
