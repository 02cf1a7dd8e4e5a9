//! Choosing among the legal rewrites of the hot nests, and their sizes, by measurement.
//!
//! One sampled run times every nest, so each build tries a variant of each. These times only steer:
//! what is chosen here is built and proved like any other candidate.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;
use std::thread;

use flagtune_loops::{Rewrite, Transformation};
use flagtune_measure::Instant;

use super::diff::{Patch, patched};
use super::heat::{Heat, with_lines};
use super::survey::FoundNest;
use crate::lab::{Attempt, Bench, Stop};
use crate::variant::Variant;

/// A shorter patch is preferred if it is within this share of the fastest one's time.
const WORTH_MORE_LINES: f64 = 0.03;

/// A rewrite must save this share of its own loops' time.
const LEAST_SAVING: f64 = 0.05;

/// A family or a build is followed up if it is within this factor of the best.
const IN_THE_RUNNING: f64 = 1.5;

/// How many of each nest's best are timed again at the end, and how often.
const FINALISTS: usize = 3;
const FINAL_RUNS: usize = 2;

pub(super) struct Search<'a> {
    bench: &'a mut Bench,
    nests: &'a [FoundNest],
    deadline: Option<Instant>,
    /// Each build that works, as the guard has left it, with its position and its run.
    builds: Vec<(usize, Variant, Heat)>,
    tries: Vec<Try>,
}

/// One rewrite of one nest, under one build.
#[derive(Clone)]
struct Try {
    build: usize,
    nest: usize,
    rewrite: Rewrite,
    patch: Patch,
    /// The time of the loops that it changes, as they were.
    before: f64,
    /// The time of the whole program with it alone, from its best run. Infinite if it fails.
    total: f64,
}

/// What the search has settled on.
#[derive(Default)]
pub(super) struct Outcome {
    /// The position of the best build.
    pub build: usize,
    /// For each nest, how many variants were timed, and the best if one pays.
    pub nests: Vec<(usize, Option<Rewrite>)>,
}

fn has_threads(rewrite: &Rewrite) -> bool {
    rewrite.transformations.contains(&Transformation::Threads)
}

/// The sibling with the sizes of `model`, where it has them too.
fn resized(sibling: &Rewrite, model: &Rewrite) -> Option<Rewrite> {
    let mut resized = sibling.clone();
    for size in &mut resized.sizes {
        size.value =
            model.sizes.iter().find(|it| it.name == size.name).map_or(size.value, |it| it.value);
    }
    Some(resized).filter(Rewrite::fits_the_stack)
}

pub(super) fn patch(found: &FoundNest, rewrite: &Rewrite) -> Patch {
    let verb = if has_threads(rewrite) { "share among threads" } else { "restructure" };
    Patch {
        file: Arc::clone(&found.file),
        change: rewrite.change(),
        verb,
        lines: rewrite.line.to_string(),
    }
}

impl Outcome {
    /// Each nest's choice, or with `wants_threads` its like on threads. Samples count the time of
    /// all threads, so only a trial can judge those.
    pub fn rewrites(&self, nests: &[FoundNest], wants_threads: bool) -> Vec<Option<Rewrite>> {
        let mut taken: Vec<Patch> = Vec::new();
        let choose = |(found, (_, best)): (&FoundNest, &(usize, Option<Rewrite>))| {
            let mut threaded =
                found.nest.rewrites.iter().filter(|it| wants_threads && has_threads(it));
            let threaded = match best {
                Some(best) => {
                    threaded.find(|it| it.family == best.family).and_then(|it| resized(it, best))
                }
                None => threaded.min_by_key(|it| (it.transformations.len(), it.line)).cloned(),
            };
            let chosen = threaded.or(best.clone())?;
            let patch = patch(found, &chosen);
            taken.iter().all(|it| !it.overlaps(&patch)).then(|| taken.push(patch)).map(|()| chosen)
        };
        nests.iter().zip(&self.nests).map(choose).collect()
    }

    pub fn patches(&self, nests: &[FoundNest], wants_threads: bool) -> Vec<Patch> {
        let chosen = nests.iter().zip(self.rewrites(nests, wants_threads));
        chosen.filter_map(|(found, rewrite)| Some(patch(found, &rewrite?))).collect()
    }
}

impl<'a> Search<'a> {
    pub fn new(bench: &'a mut Bench, nests: &'a [FoundNest], deadline: Option<Instant>) -> Self {
        Self { bench, nests, deadline, builds: Vec::new(), tries: Vec::new() }
    }

    pub fn run(mut self, builds: &[Variant]) -> Attempt<Outcome> {
        if self.nests.iter().any(|it| !it.nest.rewrites.is_empty()) {
            let (started, deadline) = (Instant::now(), self.deadline);
            let part = |share: f64| {
                deadline.map(|it| started + it.saturating_duration_since(started).mul_f64(share))
            };
            self.admit(builds)?;
            self.try_families(part(0.5))?;
            while self.climb(part(0.85))? {}
            self.time_finalists(deadline)?;
        }
        let Some(build) = self.ranked_builds().first().copied() else {
            return Ok(self.outcome(0, &[]));
        };
        Ok(self.outcome(self.builds[build].0, &self.choice(build)))
    }

    fn outcome(&self, build: usize, chosen: &[&Try]) -> Outcome {
        let nests = (0..self.nests.len()).map(|nest| {
            let tried = self.tries.iter().filter(|it| it.nest == nest).count();
            (tried, chosen.iter().find(|it| it.nest == nest).map(|it| it.rewrite.clone()))
        });
        Outcome { build, nests: nests.collect() }
    }

    fn admit(&mut self, builds: &[Variant]) -> Attempt<()> {
        let lab = self.bench.lab().clone();
        for (position, built) in lab.build_all(builds.to_vec()).into_iter().enumerate() {
            let measured = built.and_then(|built| {
                let variant = with_lines(built.variant, self.nests.iter().map(|it| &it.file.unit));
                Ok((
                    position,
                    variant.clone(),
                    Heat::of(self.bench, &lab.build_unguarded(variant)?)?,
                ))
            });
            match measured {
                Err(Stop::Rejected(..)) => {}
                measured => self.builds.push(measured?),
            }
        }
        Ok(())
    }

    /// The first of each family under every build, in the order of the cost model.
    fn try_families(&mut self, until: Option<Instant>) -> Attempt<()> {
        let mut wanted = Vec::new();
        for (nest, found) in self.nests.iter().enumerate() {
            let mut firsts =
                Vec::from_iter(found.nest.rewrites.iter().filter(|it| !has_threads(it)));
            firsts.sort_by_key(|it| it.family);
            firsts.dedup_by_key(|it| it.family);
            let each = firsts
                .into_iter()
                .flat_map(|it| (0..self.builds.len()).map(move |build| (build, it)));
            wanted.extend(each.map(|(build, it)| self.prepare(build, nest, it.clone())));
        }
        wanted.sort_by_key(|it| it.rewrite.family);
        self.try_all(wanted, until)
    }

    /// Tries what is next to the best of each nest. Says whether there was anything left to try.
    fn climb(&mut self, until: Option<Instant>) -> Attempt<bool> {
        let mut wanted = Vec::new();
        for (nest, found) in self.nests.iter().enumerate() {
            let mut leaders = Vec::from_iter(
                self.tries.iter().filter(|it| it.nest == nest && it.total.is_finite()),
            );
            leaders.sort_by(|a, b| a.by_time(b));
            let mut seen = HashSet::new();
            leaders.retain(|it| seen.insert((it.build, it.rewrite.family)));
            let best = leaders.first().map_or(0.0, |it| self.own_time(it));
            let running = leaders
                .into_iter()
                .filter(|it| self.own_time(it) <= IN_THE_RUNNING * best.min(it.before));
            let around = running.map(|leader| {
                let siblings = found
                    .nest
                    .rewrites
                    .iter()
                    .filter(|it| it.family == leader.rewrite.family && !has_threads(it));
                let near = leader
                    .rewrite
                    .neighbours()
                    .into_iter()
                    .chain(siblings.filter_map(|it| resized(it, &leader.rewrite)));
                let near = near.map(|it| self.prepare(leader.build, nest, it));
                Vec::from_iter(near.filter(|it| !self.tries.iter().any(|tried| tried.is_like(it))))
            });
            wanted.extend(around.into_iter().find(|it| !it.is_empty()).unwrap_or_default());
        }
        let tried = self.tries.len();
        self.try_all(wanted, until)?;
        Ok(self.tries.len() > tried)
    }

    /// One run can be lucky, and one can be stalled.
    fn time_finalists(&mut self, until: Option<Instant>) -> Attempt<()> {
        for _ in 0..FINAL_RUNS {
            let mut all = self.tries.clone();
            all.retain(|it| self.pays(it));
            all.sort_by(Try::by_time);
            let best = |nest| all.iter().filter(move |it| it.nest == nest).take(FINALISTS).cloned();
            self.try_all((0..self.nests.len()).flat_map(best).collect(), until)?;
        }
        Ok(())
    }

    fn prepare(&self, build: usize, nest: usize, rewrite: Rewrite) -> Try {
        let (patch, heat) = (patch(&self.nests[nest], &rewrite), &self.builds[build].2);
        let lines = patch.change.lines(&patch.file.text, &[]);
        let before =
            if heat.has_lines() { heat.within(&patch.file.path, &lines) } else { heat.total };
        Try { build, nest, rewrite, patch, before, total: f64::INFINITY }
    }

    /// Builds as many at once as there are cores, and then runs them in turn.
    fn try_all(&mut self, mut wanted: Vec<Try>, until: Option<Instant>) -> Attempt<()> {
        let (lab, mut alone) = (self.bench.lab().clone(), Vec::new());
        while !(wanted.is_empty() && alone.is_empty())
            && (self.tries.is_empty() || until.is_none_or(|it| Instant::now() < it))
        {
            let next = |_| alone.pop().map(|it| vec![it]).or_else(|| self.group(&mut wanted));
            let groups = Vec::from_iter((0..lab.config.jobs).map_while(next));
            let built: Vec<_> = thread::scope(|scope| {
                let start = |group: &Vec<Try>| {
                    let patches = Vec::from_iter(group.iter().map(|it| &it.patch));
                    let (variant, lab) =
                        (patched(self.builds[group[0].build].1.clone(), &patches), &lab);
                    scope.spawn(move || variant.map(|it| lab.build_unguarded(it)))
                };
                let builds: Vec<_> = groups.iter().map(start).collect();
                builds.into_iter().map(|it| it.join().expect("a build does not panic")).collect()
            });
            for (group, built) in groups.into_iter().zip(built) {
                match built.map(|built| Heat::of(self.bench, &built?)) {
                    Some(Ok(heat)) => self.record(group, Some(&heat)),
                    // Which of them is at fault is not known.
                    None | Some(Err(Stop::Rejected(..))) if group.len() > 1 => alone.extend(group),
                    None | Some(Err(Stop::Rejected(..))) => self.record(group, None),
                    Some(Err(stop)) => return Err(stop),
                }
            }
        }
        Ok(())
    }

    /// Takes the first that is wanted, and any others that can share its build.
    fn group(&self, wanted: &mut Vec<Try>) -> Option<Vec<Try>> {
        let mut group = vec![(!wanted.is_empty()).then(|| wanted.remove(0))?];
        let has_lines = self.builds[group[0].build].2.has_lines();
        let fits = |group: &[Try], other: &Try| {
            has_lines
                && group
                    .iter()
                    .all(|it| it.build == other.build && !it.patch.overlaps(&other.patch))
        };
        while let Some(position) = wanted.iter().position(|it| fits(&group, it)) {
            group.push(wanted.remove(position));
        }
        Some(group)
    }

    fn record(&mut self, group: Vec<Try>, run: Option<&Heat>) {
        for tried in &group {
            let (Patch { file, change, .. }, unpatched) =
                (&tried.patch, &self.builds[tried.build].2);
            let total = run.map_or(f64::INFINITY, |run| {
                // The whole run also counts what the new loops spend in the C library.
                if group.len() == 1 && tried.before >= unpatched.total / 2.0 {
                    return run.total;
                }
                let applied = group
                    .iter()
                    .filter(|it| it.patch.file.path == file.path)
                    .map(|it| &it.patch.change);
                let lines = change.lines(&file.text, &Vec::from_iter(applied));
                unpatched.total - tried.before + run.within(&file.path, &lines)
            });
            match self.tries.iter_mut().find(|it| it.is_like(tried)) {
                Some(known) if total.is_finite() => known.total = known.total.min(total),
                Some(known) => known.total = total,
                None => self.tries.push(Try { total, ..tried.clone() }),
            }
        }
    }

    fn saving(&self, tried: &Try) -> f64 {
        self.builds[tried.build].2.total - tried.total
    }

    /// The time of the loops that it changes.
    fn own_time(&self, tried: &Try) -> f64 {
        (tried.before - self.saving(tried)).max(0.01 * tried.before)
    }

    fn pays(&self, tried: &Try) -> bool {
        self.saving(tried) > LEAST_SAVING * tried.before
    }

    /// The rewrites that save the most under a build, and do not overlap.
    fn choice(&self, build: usize) -> Vec<&Try> {
        let mut all =
            Vec::from_iter(self.tries.iter().filter(|it| it.build == build && self.pays(it)));
        all.sort_by(|a, b| a.by_time(b));
        let mut chosen = Vec::new();
        while let Some(&best) = all.first() {
            let slack = WORTH_MORE_LINES * self.own_time(best);
            let close =
                all.iter().filter(|it| it.nest == best.nest && it.total <= best.total + slack);
            let shortest = *close.min_by_key(|it| it.rewrite.length()).unwrap_or(&best);
            all.retain(|it| !it.patch.overlaps(&shortest.patch));
            chosen.push(shortest);
        }
        chosen
    }

    fn ranked_builds(&self) -> Vec<usize> {
        let time = |build: &usize| {
            self.builds[*build].2.total
                - self.choice(*build).iter().map(|it| self.saving(it)).sum::<f64>()
        };
        let mut builds = Vec::from_iter(0..self.builds.len());
        builds.sort_by(|a, b| time(a).total_cmp(&time(b)));
        builds
    }
}

impl Try {
    fn by_time(&self, other: &Self) -> Ordering {
        self.total.total_cmp(&other.total)
    }

    /// Two hot loops in one nest may be offered the same rewrite.
    fn is_like(&self, other: &Self) -> bool {
        self.build == other.build
            && self.patch.file.path == other.patch.file.path
            && self.patch.change == other.patch.change
    }
}
