//! Dropping every setting that does not matter.
//!
//! Settings are dropped in sets. A set that cannot go is halved, so the builds needed grow with the
//! logarithm of the settings that came along for the ride. Most sets leave the code unchanged, and
//! cost no run at all.

use std::collections::VecDeque;

use super::{Entry, Reply, Worker};
use crate::error::Result;
use crate::lab::{Attempt, Bar, Duel, Stop};
use crate::record::{Standing, Verdict};
use crate::space::{Atom, Candidate};

/// What became of one shorter candidate.
pub(super) struct Test<'a> {
    pub entry: &'a Entry,
    /// Its duel with the best so far; `None` if the two have the same code.
    pub duel: Option<&'a Duel>,
    pub adopted: bool,
}

impl Worker<'_> {
    /// Shortens the leader until it is done or the time is over, and reports each step as a trial.
    pub(super) fn shorten_leader(&mut self) -> Result<()> {
        self.stage("dropping flags that do not matter");
        let mut anchor = self.arena.leader.score;
        let report = |worker: &mut Self, Test { entry, duel, adopted }: Test| {
            let Entry { candidate, contestant } = entry;
            let score = duel.map_or(worker.arena.leader.score, |duel| duel.score(anchor));
            let verdict = match adopted {
                true => worker.promote(candidate.point.clone(), contestant, score, 0.0),
                false => Verdict::new(Some(contestant.key), Standing::Measured(score)),
            };
            if adopted && score.total <= anchor.total {
                anchor = score;
            }
            (worker.reply)(Reply::Tested { point: candidate.point.clone(), verdict });
        };
        let shortened = self.champion().and_then(|contestant| {
            let candidate = Candidate::within(&self.hot_files, self.arena.leader.point.clone());
            self.shorten(&mut Entry { candidate, contestant }, report)
        });
        match shortened.or_else(|stop| self.depose(stop)) {
            Err(Stop::Fatal(error)) => Err(error),
            _ => Ok(()),
        }
    }

    /// Makes `current` shorter. It is valid at every step, so running out of time loses nothing.
    /// A rejection is of `current` or of what it came from.
    pub(super) fn shorten(
        &mut self,
        current: &mut Entry,
        mut observe: impl FnMut(&mut Self, Test),
    ) -> Attempt<()> {
        // Comparing with the best so far, not the latest, keeps small losses from adding up.
        let mut anchor = current.contestant.clone();
        let mut queue = self.first_sets(&current.candidate);
        while !queue.is_empty() {
            let sets: Vec<_> = queue.drain(..queue.len().min(self.plan.jobs_at_once)).collect();
            let shorter: Vec<_> =
                sets.iter().map(|set| self.space.without(&current.candidate, set)).collect();
            let builds = self.bench.rig().build_all(shorter.iter().map(|c| self.space.variant(c)));
            let start = current.contestant.key;
            let mut outdated = false;

            for ((set, candidate), built) in sets.into_iter().zip(shorter).zip(builds) {
                let tested = built.and_then(|contestant| {
                    let pairs = self.plan.race_pairs.max(1);
                    let duel = (contestant.key != start)
                        .then(|| self.bench.duel(&contestant, &anchor, Bar::NoWorse, pairs));
                    Ok((Entry { candidate, contestant }, duel.transpose()?))
                });
                let (entry, duel) = match tested {
                    Err(Stop::Rejected(_, key)) if key != Some(anchor.key) => {
                        queue.extend(halves(set));
                        continue;
                    }
                    tested => tested?,
                };
                let passed = duel.as_ref().is_none_or(|duel| duel.passed);
                let adopted = passed && !outdated;
                if adopted || !passed {
                    observe(self, Test { entry: &entry, duel: duel.as_ref(), adopted });
                }
                if adopted {
                    if duel.is_some_and(|duel| duel.difference.total <= 0.0) {
                        anchor = entry.contestant.clone();
                    }
                    *current = entry;
                    outdated = true;
                } else if passed {
                    // Two sets can each be needless only because the other is there.
                    queue.push_front(set);
                } else {
                    queue.extend(halves(set));
                }
            }
        }
        Ok(())
    }

    /// Settings that are seldom needed come first, in a few large sets. Levers and the user's
    /// parameters usually matter, so they are tried one by one, those that rebuild every file last.
    fn first_sets(&self, candidate: &Candidate) -> VecDeque<Vec<Atom>> {
        let (mut likely, unlikely): (Vec<_>, Vec<_>) =
            self.space.atoms(candidate).into_iter().partition(|atom| self.space.is_lever(atom));
        likely.sort_by_key(|atom| !self.space.is_per_file(atom.dimension));
        let size = unlikely.len().div_ceil(self.plan.jobs_at_once).max(1);
        unlikely.chunks(size).chain(likely.chunks(1)).map(<[Atom]>::to_vec).collect()
    }
}

/// Nothing, for a single setting: it stays.
fn halves(mut set: Vec<Atom>) -> Vec<Vec<Atom>> {
    match set.len() {
        ..2 => Vec::new(),
        count => vec![set.split_off(count / 2), set],
    }
}
