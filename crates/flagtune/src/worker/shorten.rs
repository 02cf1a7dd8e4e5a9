//! Dropping every setting that does not matter.
//!
//! This is group testing. Settings are dropped in sets that are about as likely to matter as not,
//! and a set that cannot go is halved, so the builds needed grow only with the logarithm of the
//! settings that came along for the ride. Many sets leave the code unchanged, and cost no run.
//!
//! Each shorter candidate meets the best one so far, not the last: small losses would add up unseen.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, HashMap};

use flagtune_measure::CodeHash;
use flagtune_search::Point;

use super::{Entry, Reply, Worker};
use crate::error::Result;
use crate::lab::{Attempt, Contestant, Stop};
use crate::objective::Score;
use crate::record::{Standing, Verdict};
use crate::space::{Atom, Candidate};

/// A setting matters if dropping it loses more than this, where there is noise.
const NOISY_WORTH: f64 = 0.01;

/// All dropped settings together may lose no more than this.
const NOISY_TOTAL: f64 = 0.015;

/// The worth for sizes, which are exact.
const SIZE_WORTH: f64 = 0.001;

/// How many settings, besides levers and parameters, a leader is expected to need.
const EXPECTED_NEEDED: f64 = 2.5;

/// A first set is filled until this many of its settings are expected to matter.
const SET_DOUBT: f64 = 0.7;

/// Settings to drop together, each with the chance that it matters.
type Set = Vec<(Atom, f64)>;

/// What became of one shorter candidate.
pub(super) struct Test {
    point: Point,
    /// `None` if it did not build.
    key: Option<CodeHash>,
    standing: Standing,
    /// Its build, if it took the place of the longer one.
    adopted: Option<Contestant>,
}

impl Worker<'_> {
    /// Shortens the leader, reports each step as a trial, and says whether it got to the end.
    /// `gaps` has, by dimension, how far behind the best trial without that setting is.
    pub(super) fn shorten_leader(&mut self, gaps: &BTreeMap<usize, f64>) -> Result<bool> {
        self.stage("dropping flags that do not matter");
        let report = |worker: &mut Self, Test { point, key, standing, adopted }: Test| {
            let verdict = match (adopted, &standing) {
                (Some(contestant), &Standing::Measured(score)) => {
                    worker.promote(point.clone(), &contestant, score, worker.arena.leader.margin)
                }
                _ => Verdict::new(key, standing),
            };
            (worker.reply)(Reply::Tested { point, verdict });
        };
        let shortened = self.champion().and_then(|contestant| {
            let candidate = Candidate::within(self.hot_files, self.arena.leader.point.clone());
            self.shorten(
                &mut Entry { candidate, contestant },
                self.arena.leader.score,
                gaps,
                report,
            )
        });
        match shortened.or_else(|stop| self.depose(stop)) {
            Err(Stop::Fatal(error)) => Err(error),
            ended => Ok(ended.is_ok()),
        }
    }

    /// Makes `current`, which has this `score`, shorter. It is valid at every step, so running out
    /// of time loses nothing. A rejection is of `current` itself.
    pub(super) fn shorten(
        &mut self,
        current: &mut Entry,
        score: Score,
        gaps: &BTreeMap<usize, f64>,
        mut observe: impl FnMut(&mut Self, Test),
    ) -> Attempt<()> {
        let mut holder = current.contestant.clone();
        let (mut best, mut lost, mut duels) = (score, 0.0, HashMap::new());
        let mut sets = self.first_sets(&current.candidate, gaps);
        while !sets.is_empty() {
            // Large sets first, in case time runs out; last of all, those that rebuild every file.
            sets.sort_by_key(|set| (set.len(), self.space.is_per_file(set[0].0.dimension)));
            let batch: Vec<Set> = (0..self.plan.jobs_at_once).map_while(|_| sets.pop()).collect();
            let without = |set: &Set| {
                let atoms: Vec<Atom> = set.iter().map(|(atom, _)| atom.clone()).collect();
                self.space.without(&current.candidate, &atoms)
            };
            let shorter: Vec<Candidate> = batch.iter().map(without).collect();
            let builds = self.bench.rig().build_all(shorter.iter().map(|c| self.space.variant(c)));
            let mut is_outdated = false;

            for ((set, candidate), built) in batch.into_iter().zip(shorter).zip(builds) {
                let point = candidate.point.clone();
                let tested = built.and_then(|contestant| {
                    let loss = self.tolerable_loss(set.len(), lost, -best.total);
                    let runs = self.plan.race_pairs.max(1);
                    let duel = match duels.entry(contestant.key) {
                        _ if contestant.key == holder.key => None,
                        Occupied(known) => Some(*known.get()),
                        Vacant(new) => Some(*new.insert(self.bench.tolerate(
                            &contestant,
                            &holder,
                            loss,
                            runs,
                        )?)),
                    };
                    let mut score = duel.map_or(best, |duel| duel.cautious_score(best));
                    let is_ahead = duel.is_some_and(|duel| duel.difference.total < -duel.margin);
                    if is_ahead || contestant.key == self.bench.rig().baseline.key {
                        (score, _) =
                            self.bench.anchor(&contestant, score, self.plan.anchor_pairs())?;
                    }
                    let passed = duel.is_none_or(|duel| duel.passed);
                    Ok((Entry { candidate, contestant }, score, passed, is_ahead))
                });
                let (entry, score, passed, is_ahead) = match tested {
                    Err(Stop::Rejected(rejection, key)) if key != Some(holder.key) => {
                        let standing = Standing::Rejected(rejection);
                        observe(self, Test { point, key, standing, adopted: None });
                        sets.extend(halves(set));
                        continue;
                    }
                    tested => tested?,
                };
                if passed && is_outdated {
                    // Two sets can each be needless only because the other is there.
                    sets.push(set);
                    continue;
                }
                let (key, standing) = (Some(entry.contestant.key), Standing::Measured(score));
                let adopted = passed.then(|| entry.contestant.clone());
                observe(self, Test { point, key, standing, adopted });
                if !passed {
                    sets.extend(halves(set));
                    continue;
                }
                if is_ahead || score.excess < best.excess {
                    (holder, best) = (entry.contestant.clone(), score);
                    duels.clear();
                }
                (*current, lost, is_outdated) = (entry, score.total - best.total, true);
            }
        }
        Ok(())
    }

    /// Many settings together must be worth more than one. With what is already `lost`, that is
    /// never much of the whole gain.
    fn tolerable_loss(&self, settings: usize, lost: f64, gain: f64) -> f64 {
        let (worth, total) = match self.bench.scorer().objective().quantity {
            quantity if quantity.is_static() => (SIZE_WORTH, f64::INFINITY),
            _ => (NOISY_WORTH.min(2.0 * self.bench.noise.deviation()), NOISY_TOTAL),
        };
        (lost + worth * (settings as f64).cbrt()).min(total).min(gain.abs() / 4.0)
    }

    fn first_sets(&self, candidate: &Candidate, gaps: &BTreeMap<usize, f64>) -> Vec<Set> {
        // From 0 for a setting that a trial did just as well without, to 1 for one that none did.
        let evidence = |atom: &Atom| {
            gaps.get(&atom.dimension)
                .map_or(1.0, |gap| (gap / (4.0 * NOISY_WORTH)).clamp(0.05, 1.0))
        };
        let atoms = self.space.atoms(candidate);
        let others = atoms.iter().filter(|atom| !self.space.is_lever(atom));
        let scale = (EXPECTED_NEEDED / others.map(evidence).sum::<f64>()).min(0.3);
        let doubt = |atom: &Atom| match self.space.is_lever(atom) {
            _ if !self.space.is_per_file(atom.dimension) => SET_DOUBT,
            true => 0.4 * evidence(atom),
            false => scale * evidence(atom),
        };
        let mut doubted: Set = atoms.iter().map(|atom| (atom.clone(), doubt(atom))).collect();
        doubted.sort_by(|(_, a), (_, b)| a.total_cmp(b));

        let mut sets: Vec<Set> = Vec::new();
        for entry in doubted {
            match sets.last_mut() {
                Some(set) if total_doubt(set) + entry.1 <= SET_DOUBT => set.push(entry),
                _ => sets.push(vec![entry]),
            }
        }
        sets
    }
}

fn total_doubt(set: &[(Atom, f64)]) -> f64 {
    set.iter().map(|(_, doubt)| doubt).sum()
}

/// Two parts that are about equally in doubt. Nothing, for a single setting: it stays.
fn halves(mut set: Set) -> Vec<Set> {
    let half = total_doubt(&set) / 2.0;
    match (1..set.len()).rev().find(|&count| count == 1 || total_doubt(&set[..count]) <= half) {
        Some(count) => vec![set.split_off(count), set],
        None => Vec::new(),
    }
}
