//! Measuring candidates against a reference on fresh, interleaved runs.

use std::collections::{HashMap, HashSet};

use flagtune_learn::estimate::{Estimate, median};
use flagtune_measure::{CodeHash, Instant};
use rand::Rng;
use rand::seq::SliceRandom;

use super::pair::Pairing;
use super::series::margin;
use super::{Attempt, Bench, Candidate, Pass, Rejection, Stop, Workloads};
use crate::objective::{Quantity, Sample, Score, Scorer};
use crate::record::{Aside, Gain};
use crate::variant::Variant;

/// A gain smaller than this, where there is noise, may be an accident of how the two programs were
/// laid out or started, which no number of runs averages away.
const SMALLEST_NOISY_GAIN: f64 = 0.01;

/// Programs that share a core share its caches. That can change a gain by about this much of itself.
const BIAS_OF_DUETS: f64 = 0.15;

/// Runs in turn are what the user will see, so duets must be this many times steadier to take their place.
const WORTH_A_DUET: f64 = 1.5;

/// How long a comparison goes on. Neither bound looks at the results, which would bias them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rounds {
    pub fewest: usize,
    pub most: usize,
    /// After `fewest`, no round starts that would end later than this.
    pub until: Option<Instant>,
}

impl Rounds {
    pub fn exactly(count: usize) -> Self {
        Self { fewest: count, most: count, until: None }
    }

    /// From `fewest` to `most` rounds, as many as end by `deadline`.
    pub fn between(fewest: usize, most: usize, deadline: Option<Instant>) -> Self {
        Self { fewest, most, until: deadline }
    }

    /// About how many there will be, if each takes this many seconds.
    fn likely(self, seconds: f64) -> usize {
        let fit = |until: Instant| ((until - Instant::now()).as_secs_f64() / seconds) as usize;
        self.until.map_or(self.most, fit).min(self.most).max(self.fewest)
    }
}

/// Samples of one candidate and of the reference, paired by round.
#[derive(Clone)]
pub(crate) struct Comparison {
    pub reference: Vec<Sample>,
    pub candidate: Vec<Sample>,
    /// The key of the candidate that was measured.
    pub key: CodeHash,
    /// Whether the pairs were duets.
    pub shared_core: bool,
}

impl Comparison {
    /// The logarithm of the candidate's speedup.
    pub fn gain(&self, scorer: &Scorer) -> Estimate {
        self.gain_in(|sample| Some(scorer.score(sample).total)).unwrap_or(Estimate::exact(0.0))
    }

    /// The same for any part of the score; `None` if the samples lack it.
    pub fn gain_in(&self, score: impl Fn(&Sample) -> Option<f64>) -> Option<Estimate> {
        let pairs = self.reference.iter().zip(&self.candidate);
        let gains: Vec<f64> = pairs.filter_map(|(a, b)| Some(score(a)? - score(b)?)).collect();
        let Estimate { centre, margin } = Estimate::of(&gains)?;
        let bias = if self.shared_core { BIAS_OF_DUETS * centre } else { 0.0 };
        Some(Estimate { centre, margin: margin.hypot(bias) })
    }

    pub fn extend(&mut self, later: Self) {
        self.reference.extend(later.reference);
        self.candidate.extend(later.candidate);
        self.shared_core |= later.shared_core;
    }

    pub fn reversed(self) -> Self {
        Self { reference: self.candidate, candidate: self.reference, ..self }
    }

    pub fn aside(&self, name: String, scorer: &Scorer) -> Aside {
        let [_, runs] = self.runs(scorer);
        Aside { name, gain: self.gain(scorer).into(), changes_output: false, runs, key: None }
    }

    /// The speedup of each of the reference's runs, then the candidate's, over the former's median.
    pub fn runs(&self, scorer: &Scorer) -> [Vec<f64>; 2] {
        let scores = [&self.reference, &self.candidate]
            .map(|samples| samples.iter().map(|it| scorer.score(it).total).collect::<Vec<_>>());
        let typical = median(&scores[0]);
        let speedup = |score: f64| Gain::from(Estimate::exact(typical - score)).speedup;
        scores.map(|scores| scores.into_iter().map(speedup).collect())
    }

    /// How far the reference and the candidate break the limits.
    pub fn excesses(&self, scorer: &Scorer) -> (f64, f64) {
        let excess = |samples: &[Sample]| {
            Score::mean(&samples.iter().map(|s| scorer.score(s)).collect::<Vec<_>>()).excess
        };
        (excess(&self.reference), excess(&self.candidate))
    }

    /// Whether the candidate is further over the limits than the reference.
    pub fn breaks_limits(&self, scorer: &Scorer) -> bool {
        let (reference, candidate) = self.excesses(scorer);
        candidate > reference
    }

    /// Whether the gain is one that the user can count on.
    pub fn shows_improvement(&self, scorer: &Scorer) -> bool {
        is_improvement(self.gain(scorer))
    }
}

fn is_improvement(gain: Estimate) -> bool {
    gain.low() > 0.0 && (gain.margin == 0.0 || gain.centre >= SMALLEST_NOISY_GAIN)
}

impl Bench {
    pub fn compare(
        &mut self,
        reference: &Candidate,
        candidate: &Candidate,
        workloads: Workloads,
        rounds: Rounds,
    ) -> Attempt<Comparison> {
        Ok(self.compare_all(reference, &[candidate], workloads, rounds)?.remove(0))
    }

    /// The same for several candidates, in the same rounds.
    ///
    /// Builds are held, and every run is of a new copy of the program, so that the luck of where a
    /// file lands in memory averages out too.
    pub fn compare_all(
        &mut self,
        reference: &Candidate,
        candidates: &[&Candidate],
        workloads: Workloads,
        rounds: Rounds,
    ) -> Attempt<Vec<Comparison>> {
        let _quiet = self.lab().supervisor.hold();
        let pass = Pass { workloads, fresh: true, ..Pass::default() };
        let runs = self.scorer().baseline().runs.iter().filter_map(|it| it.1.get(Quantity::Time));
        let count = rounds.likely((candidates.len() + 1) as f64 * runs.sum::<f64>());
        let in_duets =
            candidates.iter().map(|it| self.are_duets_surer([reference, it], pass, count));
        let in_duets = in_duets.collect::<Attempt<Vec<bool>>>()?;
        // Those that are run in turn share the reference's runs alone.
        let alone = in_duets.contains(&false).then_some(reference);
        let all = Vec::from_iter(candidates.iter().copied().chain(alone));
        // A virtual machine can be slow to hand out its first huge pages after a pause.
        if let Some(launched) =
            all.iter().chain([&reference]).find(|it| it.variant.launcher.is_some())
        {
            self.sample(launched, pass)?;
        }

        let mut random = self.split_random();
        let runs = interleave(all.len(), rounds, &mut random, |index| match in_duets.get(index) {
            Some(true) => match self.sample_duet([reference, all[index]], pass)? {
                Some([partner, own]) => Ok((Some(partner), own)),
                None => Err(None),
            },
            _ => Ok((None, self.sample(all[index], pass)?)),
        });
        let runs = match runs {
            Ok(runs) => runs,
            Err(Some(stop)) => return Err(stop),
            // Duets have stopped working, so those before may not be sound either.
            Err(None) => return self.compare_all(reference, candidates, workloads, rounds),
        };
        let compared =
            candidates.iter().zip(&runs).zip(in_duets).map(|((it, own), shared_core)| {
                let reference = own.iter().zip(&runs[runs.len() - 1]);
                let reference =
                    reference.map(|((partner, _), (_, alone))| partner.as_ref().unwrap_or(alone));
                let candidate = own.iter().map(|(_, sample)| sample.clone()).collect();
                Comparison {
                    reference: reference.cloned().collect(),
                    candidate,
                    key: it.key,
                    shared_core,
                }
            });
        Ok(compared.collect())
    }

    /// Whether this many duets would give the gain a narrower interval than runs in turn would. No run
    /// that decides this is part of the comparison.
    fn are_duets_surer(
        &mut self,
        pair: [&Candidate; 2],
        pass: Pass,
        count: usize,
    ) -> Attempt<bool> {
        let (in_turn, in_duets) = (self.noise.deviation(), self.paired_deviation());
        if in_turn < WORTH_A_DUET * in_duets
            || self.pairing(&pair, pass)? == Pairing::InTurn
            || self.waits_much(pair[1], pass)
        {
            return Ok(false);
        }
        let bias = BIAS_OF_DUETS * self.rough_gain(pair);
        Ok(margin(in_duets, count).hypot(bias) < margin(in_turn, count))
    }

    /// Builds each labelled variant and compares it with `reference`. Unfit ones are left out. The
    /// `rounds` are asked for once all are built, so that the builds take none of their time.
    pub fn compare_variants<L>(
        &mut self,
        reference: &Candidate,
        variants: impl IntoIterator<Item = (L, Variant)>,
        rounds: impl Fn() -> Rounds,
    ) -> Attempt<Vec<(L, Comparison)>> {
        self.compare_or_reject(reference, variants, rounds, |_, _, _| {})
    }

    /// The same, but `reject` is told of each unfit one, with its key if it was built.
    pub fn compare_or_reject<L>(
        &mut self,
        reference: &Candidate,
        variants: impl IntoIterator<Item = (L, Variant)>,
        rounds: impl Fn() -> Rounds,
        mut reject: impl FnMut(L, &Rejection, Option<CodeHash>),
    ) -> Attempt<Vec<(L, Comparison)>> {
        let (labels, variants): (Vec<L>, Vec<Variant>) = variants.into_iter().unzip();
        let mut fit = Vec::new();
        for (label, built) in labels.into_iter().zip(self.lab().build_all(variants)) {
            match built {
                Err(Stop::Rejected(rejection, key)) => reject(label, &rejection, key),
                built => fit.push((label, built?)),
            }
        }
        self.compare_built(reference, fit, Workloads::Tuning, rounds, reject)
    }

    /// The same for candidates that have been built.
    pub fn compare_built<L>(
        &mut self,
        reference: &Candidate,
        mut fit: Vec<(L, Candidate)>,
        workloads: Workloads,
        rounds: impl Fn() -> Rounds,
        mut reject: impl FnMut(L, &Rejection, Option<CodeHash>),
    ) -> Attempt<Vec<(L, Comparison)>> {
        while !fit.is_empty() {
            // Equal code shares its runs, and so measures as exactly equal.
            let mut distinct = Vec::from_iter(fit.iter().map(|(_, candidate)| candidate));
            let mut keys = HashSet::from([reference.key]);
            distinct.retain(|candidate| keys.insert(candidate.key));
            distinct.extend(distinct.is_empty().then_some(reference));
            let compared = match self.compare_all(reference, &distinct, workloads, rounds()) {
                Err(Stop::Rejected(rejection, Some(key))) if key != reference.key => {
                    for (label, _) in fit.extract_if(.., |(_, it)| it.key == key) {
                        reject(label, &rejection, Some(key));
                    }
                    continue;
                }
                compared => compared?,
            };
            let with_itself = Comparison {
                candidate: compared[0].reference.clone(),
                key: reference.key,
                ..compared[0].clone()
            };
            let by_key: HashMap<_, _> =
                compared.into_iter().chain([with_itself]).map(|it| (it.key, it)).collect();
            return Ok(fit
                .into_iter()
                .map(|(label, it)| (label, by_key[&it.key].clone()))
                .collect());
        }
        Ok(Vec::new())
    }
}

/// Measures each of `count` things once a round, in a new random order each time, so that drift
/// favours none of them. There are always at least two rounds: one gives no interval.
pub(super) fn interleave<T, E>(
    count: usize,
    rounds: Rounds,
    random: &mut impl Rng,
    mut measure: impl FnMut(usize) -> Result<T, E>,
) -> Result<Vec<Vec<T>>, E> {
    let started = Instant::now();
    let mut results: Vec<Vec<T>> = (0..count).map(|_| Vec::new()).collect();
    let mut order: Vec<usize> = (0..count).collect();
    for done in 0..rounds.most.max(rounds.fewest).max(2) {
        let would_end = || Instant::now() + started.elapsed() / done as u32;
        if done >= rounds.fewest.max(2) && rounds.until.is_some_and(|until| would_end() > until) {
            break;
        }
        order.shuffle(random);
        for &index in &order {
            results[index].push(measure(index)?);
        }
    }
    Ok(results)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use rand::SeedableRng;
    use rand::rngs::SmallRng;
    use rand_distr::StandardNormal;

    use super::*;

    /// One confirmation on a simulated machine: 3% noise, a wandering speed that drifts by about
    /// 9%, and one run in twenty stalled by up to half.
    fn confirm(true_gain: f64, rounds: usize, seed: u64) -> Estimate {
        let mut machine = SmallRng::seed_from_u64(seed);
        let (mut drift, step) = (0.0, 0.09 / (2.0 * rounds as f64));
        let run = |candidate: usize| {
            drift += step + 0.005 * machine.sample::<f64, _>(StandardNormal);
            let stall =
                if machine.random_bool(0.05) { machine.random_range(0.0..0.5) } else { 0.0 };
            let noise = 0.03 * machine.sample::<f64, _>(StandardNormal);
            Ok::<_, Infallible>(drift + stall + noise - true_gain * candidate as f64)
        };
        let mut order = SmallRng::seed_from_u64(!seed);
        let Ok(scores) = interleave(2, Rounds::exactly(rounds), &mut order, run);
        let gains: Vec<f64> = scores[0].iter().zip(&scores[1]).map(|(a, b)| a - b).collect();
        Estimate::of(&gains).unwrap()
    }

    #[test]
    fn the_interval_covers_the_truth_about_95_times_in_100_despite_drift() {
        const SEEDS: u64 = 4000;
        for rounds in [3, 6, 12, 40] {
            let covers = |seed: &u64| {
                let gain = confirm(0.2, rounds, *seed);
                (gain.low()..gain.high()).contains(&0.2)
            };
            let coverage = (0..SEEDS).filter(covers).count() as f64 / SEEDS as f64;
            println!("{rounds} rounds: {coverage}");
            assert!((0.935..0.97).contains(&coverage), "{coverage} with {rounds} rounds");
        }
    }

    #[test]
    fn equal_programs_are_seldom_called_improved_and_a_real_gain_nearly_always() {
        let called =
            |gain| (0..1000).filter(|&seed| is_improvement(confirm(gain, 30, seed))).count();
        assert!(called(0.0) <= 40);
        assert!(called(0.06) >= 980);
    }

    #[test]
    fn a_deadline_that_has_passed_still_leaves_the_fewest_rounds() {
        let rounds = Rounds::between(3, 50, Some(Instant::now()));
        let Ok(results) =
            interleave(2, rounds, &mut SmallRng::seed_from_u64(0), Ok::<_, Infallible>);
        assert_eq!(results, [[0; 3], [1; 3]]);
    }
}
