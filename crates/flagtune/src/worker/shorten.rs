//! Dropping every setting that does not matter.
//!
//! This is group testing. Settings are dropped in sets that are about as likely to matter as not,
//! and a set that cannot go is halved, so the builds needed grow only with the logarithm of the
//! settings that came along for the ride. Many sets leave the code unchanged, and cost no run.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, HashMap};

use super::{Entry, Reply, Worker};
use crate::error::Result;
use crate::lab::{Attempt, Duel, Holder, Stop};
use crate::objective::Score;
use crate::record::{Standing, Verdict};
use crate::space::{Atom, Candidate};

/// A setting matters if dropping it loses more than this, where there is noise.
const NOISY_WORTH: f64 = 0.01;

/// The same for sizes, which are exact.
const SIZE_WORTH: f64 = 0.001;

/// How many settings, besides levers and parameters, a leader is expected to need.
const EXPECTED_NEEDED: f64 = 2.5;

/// A first set is filled until this many of its settings are expected to matter.
const SET_DOUBT: f64 = 0.7;

/// Settings to drop together, each with the chance that it matters.
type Set = Vec<(Atom, f64)>;

/// What became of one shorter candidate.
pub(super) struct Test<'a> {
    pub entry: &'a Entry,
    /// Against the candidate that it came from; `None` if the two have the same code.
    pub duel: Option<&'a Duel>,
    pub adopted: bool,
}

impl Worker<'_> {
    /// Shortens the leader, reports each step as a trial, and says whether it got to the end.
    /// `gaps` has, by dimension, how far behind the best trial without that setting is.
    pub(super) fn shorten_leader(&mut self, gaps: &BTreeMap<usize, f64>) -> Result<bool> {
        self.stage("dropping flags that do not matter");
        let gain = -self.arena.leader.score.total;
        let mut holder = self.arena.leader.score;
        let report = |worker: &mut Self, Test { entry, duel, adopted }: Test| {
            let Entry { candidate, contestant } = entry;
            let score = duel.map_or(holder, |duel| duel.cautious_score(holder));
            let is_baseline = contestant.key == worker.bench.rig().baseline.key;
            let score = if is_baseline { Score { total: 0.0, ..score } } else { score };
            let mut verdict = Verdict::new(Some(contestant.key), Standing::Measured(score));
            if adopted {
                holder = score;
                verdict = worker.promote(candidate.point.clone(), contestant, score, 0.0);
            }
            (worker.reply)(Reply::Tested { point: candidate.point.clone(), verdict });
        };
        let shortened = self.champion().and_then(|contestant| {
            let candidate = Candidate::within(self.hot_files, self.arena.leader.point.clone());
            self.shorten(&mut Entry { candidate, contestant }, gain, gaps, report)
        });
        match shortened.or_else(|stop| self.depose(stop)) {
            Err(Stop::Fatal(error)) => Err(error),
            ended => Ok(ended.is_ok()),
        }
    }

    /// Makes `current`, which is ahead by `gain`, shorter. It is valid at every step, so running out
    /// of time loses nothing. A rejection is of `current` itself.
    pub(super) fn shorten(
        &mut self,
        current: &mut Entry,
        gain: f64,
        gaps: &BTreeMap<usize, f64>,
        mut observe: impl FnMut(&mut Self, Test),
    ) -> Attempt<()> {
        let mut holder = Holder::new(current.contestant.clone());
        let mut duels = HashMap::new();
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
                let tested = built.and_then(|contestant| {
                    let (loss, runs) =
                        (self.tolerable_loss(set.len(), gain), self.plan.race_pairs.max(1));
                    let duel = match duels.entry(contestant.key) {
                        _ if contestant.key == holder.key() => None,
                        Occupied(known) => Some(*known.get()),
                        Vacant(new) => Some(*new.insert(self.bench.tolerate(
                            &contestant,
                            &mut holder,
                            loss,
                            runs,
                        )?)),
                    };
                    Ok((Entry { candidate, contestant }, duel))
                });
                let (entry, duel) = match tested {
                    Err(Stop::Rejected(_, key)) if key != Some(holder.key()) => {
                        sets.extend(halves(set));
                        continue;
                    }
                    tested => tested?,
                };
                let passed = duel.as_ref().is_none_or(|duel| duel.passed);
                if passed && is_outdated {
                    // Two sets can each be needless only because the other is there.
                    sets.push(set);
                    continue;
                }
                observe(self, Test { entry: &entry, duel: duel.as_ref(), adopted: passed });
                if passed {
                    holder.replace(entry.contestant.clone());
                    (*current, is_outdated) = (entry, true);
                } else {
                    sets.extend(halves(set));
                }
            }
        }
        Ok(())
    }

    /// Many settings together must be worth more than one, but never much of the whole gain.
    fn tolerable_loss(&self, settings: usize, gain: f64) -> f64 {
        let worth = match self.bench.scorer().objective().quantity {
            quantity if quantity.is_static() => SIZE_WORTH,
            _ => NOISY_WORTH.min(2.0 * self.bench.noise.deviation()),
        };
        (worth * (settings as f64).cbrt()).min(gain.abs() / 4.0)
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
