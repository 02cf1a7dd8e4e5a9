//! Moves that are too costly to search over, made once on the search's answer.

use std::collections::BTreeMap;

use flagtune_search::Point;
use flagtune_toolchain::Class;

use super::{Entry, Worker};
use crate::lab::{Attempt, FileTimes, Stop};
use crate::objective::Score;
use crate::space::Candidate;

/// Flags that differ between files are harder to keep than one line, so they must gain this much.
const WORTH_PER_FILE_FLAGS: f64 = 0.02;

/// How many of the search's best candidates are asked what they do for each hot file.
const DONORS: usize = 8;

impl Worker<'_> {
    /// Pushes onto `answers` each improvement on its last one.
    pub(super) fn polish(&mut self, answers: &mut Vec<Entry>, finalists: &[Point]) -> Attempt<()> {
        let Candidate { point: leader, instruction_set, .. } = answers[0].candidate.clone();
        let lowered =
            |candidate| Candidate { instruction_set: instruction_set.clone(), ..candidate };
        if !self.hot_files.is_empty() && !leader.settings().is_empty() {
            // Flags on cold files move the hot code, which now and then costs more than they gain.
            let hot_only = lowered(Candidate::within(self.hot_files, leader.clone()));
            self.challenge(answers, hot_only, WORTH_PER_FILE_FLAGS)?;
        }
        if self.plan.per_file > 0.0 {
            self.stage("trying each hot file's own best flags");
            let mix = self.best_for_each_file(&answers[0].candidate, finalists)?;
            if self.challenge(answers, mix, WORTH_PER_FILE_FLAGS)? {
                let last = answers.len() - 1;
                let score = Score { total: -4.0 * WORTH_PER_FILE_FLAGS, ..self.arena.leader.score };
                self.shorten(&mut answers[last], score, &BTreeMap::new(), |_, _| {})?;
            }
        }
        Ok(())
    }

    /// Tries profile-guided and link-time optimisation on top of the last of `answers`.
    pub(super) fn pull_late_levers(&mut self, answers: &mut Vec<Entry>) -> Attempt<()> {
        let best = |answers: &[Entry]| answers[answers.len() - 1].candidate.clone();
        if self.bench.rig().config.allow.contains(&Class::Pgo) && !self.space.branches.is_empty() {
            self.stage("trying profile-guided optimisation");
            let tuned = Candidate { pgo: true, ..best(answers) };
            // Flags that were tuned without a profile may only get in its way.
            let plain = Candidate::everywhere(self.space.on_file(&tuned.point, &Point::default()));
            let instruction_set = tuned.instruction_set.clone();
            let plain = Candidate { pgo: true, instruction_set, ..plain };
            self.challenge(answers, plain.clone(), 0.0)?;
            // The compiler that is better without a profile need not be so with one.
            for point in self.space.other_compilers(&tuned.point) {
                self.challenge(
                    answers,
                    Candidate { pgo: true, ..Candidate::everywhere(point) },
                    0.0,
                )?;
            }
            if tuned != plain {
                self.challenge(answers, tuned, 0.0)?;
            }
        }
        for lever in self.space.late_levers.clone() {
            if let Some(candidate) = self.space.pull(&best(answers), &lever) {
                self.stage(&format!("trying {}", lever.name));
                self.challenge(answers, candidate, 0.0)?;
            }
        }
        Ok(())
    }

    /// Pushes `candidate` if it beats the last of `answers` by more than `least_gain`.
    pub(super) fn challenge(
        &mut self,
        answers: &mut Vec<Entry>,
        candidate: Candidate,
        least_gain: f64,
    ) -> Attempt<bool> {
        let holder = answers[answers.len() - 1].contestant.clone();
        let winner = self.enter(candidate).and_then(|entry| {
            if entry.contestant.key == holder.key {
                return Ok(None);
            }
            let pairs = self.plan.race_pairs.max(1);
            let duel = self.bench.race(&entry.contestant, &holder, pairs)?;
            let is_worth_it = least_gain == 0.0 || duel.difference.total < -least_gain;
            Ok((duel.passed && is_worth_it).then_some(entry))
        });
        let winner = match winner {
            // If the holder was at fault, confirmation will find it out.
            Err(Stop::Rejected(..)) => None,
            winner => winner?,
        };
        let won = winner.is_some();
        answers.extend(winner);
        Ok(won)
    }

    /// One sampled run of a candidate times every file at once, so the best flags for each can be
    /// picked from candidates that were not best overall.
    fn best_for_each_file(
        &mut self,
        answer: &Candidate,
        finalists: &[Point],
    ) -> Attempt<Candidate> {
        let (leader, baseline) = (&answer.point, Point::default());
        let mut donors: Vec<Point> = Vec::new();
        for point in [leader, &baseline].into_iter().chain(finalists) {
            let donor = self.space.on_file(leader, point);
            if !donors.contains(&donor) && donors.len() < DONORS {
                donors.push(donor);
            }
        }
        let candidates = donors.iter().map(|donor| Candidate {
            instruction_set: answer.instruction_set.clone(),
            ..Candidate::within(self.hot_files, donor.clone())
        });
        let builds = self.bench.rig().build_all(candidates.map(|c| self.space.variant(&c)));

        let mut timed: Vec<(Point, FileTimes)> = Vec::new();
        for (donor, built) in donors.into_iter().zip(builds) {
            match built.and_then(|contestant| self.bench.time_by_file(&contestant)) {
                Err(Stop::Rejected(..)) => {}
                times => timed.push((donor, times?)),
            }
        }
        let best_for = |file: &String| {
            // The leader's flags are already short, so they keep a file unless clearly beaten.
            let time = |(donor, times): &&(Point, FileTimes)| {
                let handicap = if donor == leader { 1.0 } else { 1.0 + 2.0 * WORTH_PER_FILE_FLAGS };
                times.get(file).map_or(f64::INFINITY, |time| time * handicap)
            };
            let best = timed.iter().min_by(|a, b| time(a).total_cmp(&time(b)));
            (file.clone(), best.map_or(leader, |(donor, _)| donor).clone())
        };
        let files = self.hot_files.iter().map(best_for).collect();
        Ok(Candidate { files, ..answer.clone() })
    }
}
