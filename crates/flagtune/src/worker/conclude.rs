//! The finish: from the search's best points to one proved answer, or none.

use std::collections::VecDeque;
use std::time::Duration;

use flagtune_measure::Instant;
use flagtune_search::{Point, Setting};

use super::{Entry, Reply, Worker};
use crate::error::{Error, Result};
use crate::lab::{Attempt, Cause, Contestant, Pass, Rounds, Stop, Workloads};
use crate::plan::{FEWEST_ROUNDS, MOST_PLANNED_ROUNDS};
use crate::record::{Aside, Conclusion, Proof, Standing, TradeOff};
use crate::space::Candidate;

/// This many finalists are tried even if the budget is spent, so that a flag that fails the
/// project's tests does not cost the whole study.
const ASSURED_FINALISTS: usize = 3;

/// Time left over is spent on more rounds, up to this multiple of the planned ones.
const SPARE_ROUNDS: usize = 5;

/// The share of the time planned for confirming that no other step may take.
const ASSURED_CONFIRMATION: f64 = 0.6;

/// The most time that goes on running an answer only to see whether it fails.
const FLAKINESS_TIME: Duration = Duration::from_secs(10);

/// When the budget ends, if there is one.
#[derive(Clone, Copy)]
pub(super) struct End(Option<Instant>);

impl End {
    fn less(self, seconds: f64) -> Option<Instant> {
        self.0.map(|end| end.checked_sub(Duration::from_secs_f64(seconds)).unwrap_or(end))
    }

    /// No sooner than `seconds` from now.
    fn at_least(self, seconds: f64) -> Self {
        Self(self.0.map(|end| end.max(Instant::now() + Duration::from_secs_f64(seconds))))
    }

    fn is_past_by(self, seconds: f64) -> bool {
        self.0.is_some_and(|end| end.elapsed().as_secs_f64() > seconds)
    }
}

impl Worker<'_> {
    /// `finalists` are in order of merit. If the baseline still leads, it is the first of them.
    pub(super) fn conclude(
        &mut self,
        ordered: Option<Candidate>,
        finalists: &[Point],
        front: &[Point],
        time: Option<Duration>,
    ) -> Result<Conclusion> {
        let end = End(time.map(|time| Instant::now() + time));
        let mut conclusion = Conclusion::default();
        conclusion
            .notes
            .extend(self.why_unordered(finalists.first()).filter(|_| ordered.is_none()));
        let leader = self.lowered_leader(finalists, end)?;
        let ordered = ordered.filter(|it| !it.passes.is_empty()).map(|it| Candidate {
            instruction_set: leader.instruction_set.clone().filter(|_| it.point == leader.point),
            ..it
        });
        let mut built = Vec::new();
        let mut queue = self.candidates(leader.clone(), ordered, finalists, &mut built, end)?;
        let mut asides_are_due = true;
        let mut failed = Vec::new();

        while let Some(candidate) = queue.pop_front() {
            let assured = ASSURED_FINALISTS as f64 * self.plan.costs.least();
            let overrun = if rejected_points(&conclusion).count() < ASSURED_FINALISTS {
                assured.max(1.0)
            } else {
                0.0
            };
            if !conclusion.rejected.is_empty() && end.is_past_by(overrun) {
                conclusion.notes.push("The budget ended before every finalist was tried.".into());
                break;
            }
            let lowered = self.lowered_finalist(candidate.clone(), &leader, end);
            let forms = [&candidate].into_iter().chain(lowered.as_ref().ok());
            let forms: Vec<_> = forms.map(|it| self.space.variant(it).settings()).collect();
            let confirmed = lowered.and_then(|it| self.vet(it, &built)).and_then(|entry| {
                if std::mem::take(&mut asides_are_due) {
                    self.measure_asides(&entry, front, end, &mut conclusion)?;
                }
                self.confirm(&entry, end, &mut conclusion)
            });
            match confirmed {
                Ok(()) => break,
                Err(Stop::Rejected(rejection, _)) => {
                    (self.reply)(Reply::Note(format!("A finalist {rejection}")));
                    // Whatever has all of its settings is likely to share its fault.
                    queue.retain(|other| !other.includes(&candidate));
                    conclusion.probes.clear();
                    let is_plain = candidate.files.is_empty()
                        && candidate.passes.is_empty()
                        && finalists.contains(&candidate.point)
                        && !candidate.pgo;
                    failed.extend(forms.into_iter().filter(|_| is_plain));
                    conclusion.rejected.push((is_plain.then_some(candidate.point), rejection));
                    put_off_suspects(&mut queue, &conclusion);
                }
                Err(Stop::Cancelled) => return Err(Error::Interrupted),
                Err(Stop::Fatal(error)) => return Err(error),
            }
        }
        strike_out_relatives(&mut conclusion, &failed);
        let baseline = self.bench.scorer().score(self.bench.scorer().baseline());
        conclusion.breaks_limits = conclusion.proof.is_none() && baseline.excess > 0.0;
        conclusion.checks = self.bench.checks();
        Ok(conclusion)
    }

    /// The first finalist on every file, with its instruction set lowered. That is measured with the
    /// search's own build, which is quicker to make.
    fn lowered_leader(&mut self, finalists: &[Point], end: End) -> Result<Candidate> {
        self.end_after(None);
        let point = finalists.first().cloned().unwrap_or_default();
        let instruction_set =
            match self.lower(Candidate::within(self.hot_files, point.clone()), end) {
                Ok(lowered) => lowered.instruction_set,
                // It fails again as a finalist, and is reported then.
                Err(Stop::Rejected(..)) => None,
                Err(Stop::Cancelled) => return Err(Error::Interrupted),
                Err(Stop::Fatal(error)) => return Err(error),
            };
        Ok(Candidate { instruction_set, ..Candidate::everywhere(point) })
    }

    /// Polishing may have taken away what the leader's instruction set gained, so a polished answer
    /// is looked at again if there is time.
    fn lowered_finalist(
        &mut self,
        mut candidate: Candidate,
        leader: &Candidate,
        end: End,
    ) -> Attempt<Candidate> {
        if candidate.instruction_set.is_none() {
            return self.lower(candidate, end);
        }
        if candidate != *leader {
            let until = end.less(self.plan.costs.vetting + self.plan.confirmation());
            self.if_time(until, |worker| {
                worker.lower_instruction_set(candidate.clone(), until).map(|it| candidate = it)
            })?;
        }
        Ok(candidate)
    }

    /// Lowers an instruction set even after the `end`, but then with as few builds as will do.
    fn lower(&mut self, candidate: Candidate, end: End) -> Attempt<Candidate> {
        self.lower_instruction_set(candidate, end.less(self.plan.finish() - self.plan.ordering))
    }

    /// What to try to prove, best first. The baseline is last, and ends the search for an answer.
    /// `answers` gets those that polishing builds.
    fn candidates(
        &mut self,
        leader: Candidate,
        ordered: Option<Candidate>,
        finalists: &[Point],
        answers: &mut Vec<Entry>,
        end: End,
    ) -> Result<VecDeque<Candidate>> {
        let others = finalists.iter().skip(1).cloned().map(Candidate::everywhere);
        let plain = [leader.clone()].into_iter().chain(others).chain([Candidate::default()]);
        // Lowering may have taken the time of the build that polishing starts from.
        let latest = end.less(self.plan.widening + self.plan.costs.proof(FEWEST_ROUNDS));
        let is_late = self.plan.costs.needs_export && latest.is_some_and(|it| Instant::now() > it);
        if !self.plan.polishes() || is_late {
            return Ok(ordered.into_iter().chain(plain).collect());
        }
        self.stage("building the answer in full");
        let rest = self.plan.after_polishing();
        let polished = self.enter(leader).and_then(|entry| {
            answers.push(entry);
            if let Some(ordered) = ordered {
                self.challenge(answers, ordered, self.worth_of_an_order())?;
            }
            let late = self.plan.late_levers;
            self.if_time(end.less(rest + late), |worker| worker.polish(answers, finalists))?;
            if late > 0.0 {
                // A gain from these is worth more than anything measured beside the answer.
                let until = end.less(self.plan.costs.vetting + self.plan.confirmation());
                self.if_time(until, |worker| worker.pull_late_levers(answers))?;
            }
            Ok(())
        });
        if let Err(Stop::Fatal(error)) = polished {
            return Err(error);
        }
        let polished = answers.iter().skip(1).rev().map(|entry| entry.candidate.clone());
        Ok(polished.chain(plain).collect())
    }

    /// Runs an optional step until `deadline`, and says whether it got to its end.
    fn if_time(
        &mut self,
        deadline: Option<Instant>,
        step: impl FnOnce(&mut Self) -> Attempt<()>,
    ) -> Attempt<bool> {
        let supervisor = self.bench.rig().supervisor.clone();
        supervisor.set_deadline(deadline);
        let result = step(self);
        supervisor.set_deadline(None);
        match result {
            Err(Stop::Fatal(error)) => Err(error.into()),
            _ if supervisor.is_cancelled() => Err(Stop::Cancelled),
            result => Ok(result.is_ok()),
        }
    }

    /// Gets the program that the user will, and looks for faults that the search cannot see.
    fn vet(&mut self, candidate: Candidate, built: &[Entry]) -> Attempt<Entry> {
        let rig = self.bench.rig().clone();
        let variant = self.space.variant(&candidate);
        if variant == rig.baseline.variant {
            return Ok(Entry { candidate, contestant: rig.baseline.clone() });
        }
        self.stage("checking a finalist");
        let contestant = match built.iter().find(|entry| entry.candidate == candidate) {
            _ if self.plan.costs.needs_export => rig.build_for_release(variant, None)?,
            Some(entry) => entry.contestant.clone(),
            None => rig.build(variant)?,
        };
        if self.plan.costs.held_out > 0.0 {
            let rounds = Rounds::exactly(FEWEST_ROUNDS);
            let first_look =
                self.bench.compare(&rig.baseline, &contestant, Workloads::All, rounds)?;
            self.bench.refuse_regression(&contestant, &first_look, true)?;
        }
        Ok(Entry { candidate, contestant })
    }

    fn measure_asides(
        &mut self,
        answer: &Entry,
        front: &[Point],
        end: End,
        conclusion: &mut Conclusion,
    ) -> Attempt<()> {
        let plan = self.plan;
        // They may eat into the confirmation, which can do with fewer rounds.
        let is_baseline = self.is_baseline(&answer.contestant);
        let until =
            end.less(if is_baseline { 0.0 } else { ASSURED_CONFIRMATION * plan.confirmation() });
        if plan.front > 0.0 {
            self.if_time(until, |worker| {
                worker.front(front, &answer.contestant).map(|front| conclusion.front = front)
            })?;
        }
        // What the plan had no room for may use time that turns out to be spare.
        let spare = end.less(if is_baseline { 0.0 } else { plan.confirmation() });
        let slot = |planned: f64| {
            let needed = Duration::from_secs_f64(2.0 * plan.costs.full_build);
            let has_room = spare.is_some_and(|spare| Instant::now() + needed < spare);
            if planned > 0.0 { Some(until) } else { has_room.then_some(spare) }
        };
        let levels = |worker: &mut Self| {
            worker.levels(&mut conclusion.notes).map(|levels| conclusion.levels = levels)
        };
        if plan.costs.has_levels
            && !slot(plan.levels).map_or(Ok(false), |until| self.if_time(until, levels))?
        {
            conclusion.notes.push("The budget left no time to measure -O2, -O3 and -Os.".into());
        }
        if let Some(until) = slot(plan.probes).filter(|_| plan.costs.probes > 0) {
            self.if_time(until, |worker| worker.probe(&answer.contestant, &mut conclusion.probes))?;
        }
        Ok(())
    }

    fn confirm(&mut self, answer: &Entry, end: End, conclusion: &mut Conclusion) -> Attempt<()> {
        let Entry { candidate, contestant } = answer;
        if self.is_baseline(contestant) {
            return Ok(());
        }
        if let Some(Standing::Rejected(rejection)) = self.arena.known.get(&contestant.key) {
            return Err(Stop::Rejected(rejection.clone(), Some(contestant.key)));
        }
        self.stage("confirming on fresh runs");
        let planned = self.plan.confirm_rounds;
        let can_use_more = end.0.is_some() && !self.bench.noise.is_none();
        let most = if can_use_more { SPARE_ROUNDS * planned } else { planned };
        // Lowering may have used up the budget, and too few rounds would then lose a real gain.
        let end = match candidate.instruction_set {
            Some(_) => end.at_least(ASSURED_CONFIRMATION * self.plan.confirmation()),
            None => end,
        };
        let rounds = Rounds::between(FEWEST_ROUNDS, most, end.0);
        let trial = self.bench.prove(contestant, rounds)?;
        if trial.breaks_limits {
            let limits = self.bench.scorer().objective().limits.iter();
            let limits: Vec<_> = limits.map(|limit| format!("--limit {limit}")).collect();
            return Err(
                contestant.reject(Cause::Limit, format!("it is over {}", limits.join(" or ")))
            );
        }
        if trial.holds {
            self.look_for_flakiness(contestant, trial.proof.rounds, end)?;
            let ablations = self.space.ablations(candidate);
            conclusion.proof = Some(Proof { ablations, ..trial.proof });
        } else {
            let gain = trial.proof.gain;
            let verdict = if gain.interval[1] < 1.0 { "is a loss" } else { "may be chance" };
            if gain.speedup < 1.0 {
                // They were measured against this candidate, and the user will keep the baseline.
                conclusion.probes.clear();
            }
            conclusion.notes.push(format!("The best candidate measured {gain}, which {verdict}."));
        }
        Ok(())
    }

    /// Where other builds have failed, an answer may share their fault and have been lucky in the
    /// `runs` that it has had. So it gets more, as far as the time goes.
    fn look_for_flakiness(&mut self, answer: &Contestant, runs: usize, end: End) -> Attempt<()> {
        let has_misbehaved = |standing: &Standing| matches!(standing, Standing::Rejected(it) if matches!(it.cause, Cause::Run | Cause::Output));
        if !self.arena.known.values().any(has_misbehaved) {
            return Ok(());
        }
        let limit = Instant::now() + FLAKINESS_TIME;
        let until = end.0.map_or(limit, |end| end.min(limit));
        let run = Duration::from_secs_f64(self.plan.costs.run);
        for _ in (runs..MOST_PLANNED_ROUNDS).take_while(|_| Instant::now() + run < until) {
            self.bench.sample(answer, Pass::default())?;
        }
        Ok(())
    }

    fn is_baseline(&self, contestant: &Contestant) -> bool {
        contestant.key == self.bench.rig().baseline.key
    }
}

fn rejected_points(conclusion: &Conclusion) -> impl Iterator<Item = &Point> {
    conclusion.rejected.iter().filter_map(|(point, _)| point.as_ref())
}

/// The best finalists are much alike, so one bad setting may fail them all. Those with the fewest of
/// the settings that every rejected one had go first, as long as they are ahead of the baseline.
fn put_off_suspects(queue: &mut VecDeque<Candidate>, conclusion: &Conclusion) {
    if rejected_points(conclusion).count() < 2 {
        return;
    }
    let is_suspect =
        |setting: &&Setting| rejected_points(conclusion).all(|it| it.settings().contains(setting));
    let ahead = queue.iter().take_while(|it| **it != Candidate::default()).count();
    queue.make_contiguous()[..ahead]
        .sort_by_key(|it| it.point.settings().iter().filter(is_suspect).count());
}

/// Removes the levels and trade-offs that are likely to share the fault of a `failed` finalist, each
/// of which is given by its settings.
fn strike_out_relatives(conclusion: &mut Conclusion, failed: &[Vec<String>]) {
    let proved = conclusion.proof.as_ref().map(|it| it.variant.settings()).unwrap_or_default();
    let is_suspect = |level: &mut Aside| {
        failed.iter().flatten().any(|it| *it == level.name) && !proved.contains(&level.name)
    };
    for level in conclusion.levels.extract_if(.., is_suspect) {
        let note = format!("{} is not listed: a finalist with it was rejected.", level.name);
        conclusion.notes.push(note);
    }
    conclusion.front.retain(|TradeOff { settings, .. }| {
        *settings == proved || !failed.iter().any(|it| it.iter().all(|one| settings.contains(one)))
    });
}
