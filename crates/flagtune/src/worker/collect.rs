//! Measuring a program's hot functions at every state of a tree, for `train`.
//!
//! One sampled run times every function at once, so a program with six hot functions gives six
//! examples for the builds and runs of one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use flagtune_learn::estimate::median;
use flagtune_measure::CodeHash;
use flagtune_measure::dynamic::Kind;
use flagtune_predict::{Example, ORIGIN, static_names};

use super::Assignment;
use crate::error::Result;
use crate::lab::{Bench, Candidate, FunctionTimes, Lab, blame};
use crate::predict::{Extractor, Hot, ModelStates, add_dynamic_features, if_fit};
use crate::provenance::digest;
use crate::space::Branch;

/// How many times each distinct program is run. The median of three ignores one disturbed run.
const ROUNDS: usize = 3;

/// The origin runs once in this many runs of a round, since every ratio shares its noise.
const ORIGIN_EVERY: usize = 12;

/// The least share of the time that makes a function an example.
const SMALLEST_SHARE: f64 = 0.05;

/// With fewer samples in a run, a function's time is not known to 5%.
const FEWEST_SAMPLES: f64 = 20.0;

/// A function with this share of its file's time is not there or gone by the luck of sampling.
const NOTICEABLE: f64 = 0.08;

/// A hot function, with its static features at every fork.
type Described = (Hot, Vec<Vec<f64>>);

pub(super) fn collect(
    bench: &mut Bench,
    branch: &Branch,
    assignment: &Assignment,
) -> Result<Vec<Example>> {
    let lab = bench.lab().clone();
    let model_states = ModelStates::new(&assignment.tree, branch);
    let origin = model_states.variant(&lab, ORIGIN, &BTreeMap::new()).and_then(|it| lab.build(it));
    let origin = blame(origin, "it does not build at -O3")?;
    let functions = match &assignment.functions {
        Some(names) => {
            let named = sample(bench, &origin)?.0.into_iter().filter(|it| names.contains(&it.name));
            named.map(|function| (function, Vec::new())).collect()
        }
        None => describe_once(bench, &origin, &model_states, &assignment.cache)?,
    };
    if functions.is_empty() {
        return Ok(Vec::new());
    }
    let files: BTreeSet<&String> = functions.iter().map(|(function, _)| &function.unit).collect();
    let built = build(&lab, &model_states, &files.into_iter().cloned().collect::<Vec<_>>())?;
    let Some(origin) = built[ORIGIN].as_ref().filter(|_| assignment.is_timed) else {
        return Ok(Vec::new());
    };
    let rounds = run(bench, origin, &built)?;

    let examples = functions.into_iter().map(|(function, statics)| {
        let at = |code: &Candidate| speedup(&function, origin.key, code.key, &rounds);
        let speedups = built.iter().map(|code| code.as_ref().and_then(at)).collect();
        Example { function: function.name, statics, dynamic: function.dynamic, speedups }
    });
    Ok(examples.collect())
}

/// Features need no idle machine, so they are kept in `cache` for the run that has one.
fn describe_once(
    bench: &mut Bench,
    origin: &Candidate,
    model_states: &ModelStates,
    cache: &Path,
) -> Result<Vec<Described>> {
    let forks: Vec<_> =
        model_states.tree.forks().into_iter().map(|fork| model_states.flags(fork)).collect();
    let file = cache.join(digest(&(origin.key, &forks, static_names())));
    if let Some(known) = fs::read(&file).ok().and_then(|it| serde_json::from_slice(&it).ok()) {
        return Ok(known);
    }
    let (mut hot, samples) = sample(bench, origin)?;
    hot.retain(|it| it.share >= SMALLEST_SHARE && it.share * samples >= FEWEST_SAMPLES);
    let described = describe(bench.lab(), hot, &forks)?;
    // A file that is missing or cut short costs only this work again.
    let _ = fs::write(file, serde_json::to_vec(&described).expect("plain data"));
    Ok(described)
}

/// The program's own functions, and the count of samples.
fn sample(bench: &mut Bench, origin: &Candidate) -> Result<(Vec<Hot>, f64)> {
    let (functions, samples) = blame(bench.sample_functions(origin), "it fails at -O3")?;
    Ok((functions.iter().filter_map(Hot::new).collect(), samples))
}

/// Leaves out a function that is inlined with the flags of some fork.
fn describe(lab: &Lab, mut hot: Vec<Hot>, forks: &[Vec<String>]) -> Result<Vec<Described>> {
    if let Some(kind) = Kind::available() {
        // A program that cannot be simulated still teaches the static predictors.
        let _ = add_dynamic_features(lab, &mut hot, kind);
    }
    let (mut extractor, mut described) = (Extractor::new(lab), Vec::new());
    for function in hot {
        let statics: Option<Vec<_>> = extractor.features(&function, forks)?.into_iter().collect();
        described.extend(statics.map(|statics| (function, statics)));
    }
    Ok(described)
}

/// Each state's build; `None` if it is rejected.
fn build(
    lab: &Lab,
    model_states: &ModelStates,
    files: &[String],
) -> Result<Vec<Option<Candidate>>> {
    let variants =
        model_states.tree.states().map(|it| if_fit(model_states.variant_within(lab, it, files)));
    let variants: Vec<_> = variants.collect::<Result<_>>()?;
    let mut built = lab.build_all(variants.iter().flatten().cloned()).into_iter();
    let of_state = |variant: Option<_>| variant.and_then(|_| built.next()).map_or(Ok(None), if_fit);
    variants.into_iter().map(of_state).collect()
}

/// The runs of one round, by the code that ran. Code that was rejected has none.
type Round = HashMap<CodeHash, Vec<FunctionTimes>>;

fn run(bench: &mut Bench, origin: &Candidate, built: &[Option<Candidate>]) -> Result<Vec<Round>> {
    let distinct: BTreeMap<_, _> = built.iter().flatten().map(|it| (it.key, it)).collect();
    let mut order: Vec<&Candidate> = distinct.into_values().collect();
    order.extend(vec![origin; order.len() / ORIGIN_EVERY]);
    let mut rounds = vec![Round::new(); ROUNDS];
    for (candidate, runs) in order.iter().zip(bench.time_by_function(&order, ROUNDS)?) {
        for (round, times) in rounds.iter_mut().zip(runs) {
            round.entry(candidate.key).or_default().extend(times);
        }
    }
    Ok(rounds)
}

/// The median over the rounds of the origin's time over that of `code`.
fn speedup(function: &Hot, origin: CodeHash, code: CodeHash, rounds: &[Round]) -> Option<f64> {
    let is_own = |(unit, _): &(String, String)| *unit == function.unit;
    let totals = |code| {
        let mut totals = FunctionTimes::new();
        let times = rounds.iter().flat_map(|round| &round[&code]).flatten();
        for (key, time) in times.filter(|(key, _)| is_own(key)) {
            *totals.entry(key.clone()).or_default() += time;
        }
        totals
    };
    // Where inlining has moved time between functions, only their file's total can be compared.
    let (before, after) = (totals(origin), totals(code));
    let has_moved = loses_a_function(&before, &after) || loses_a_function(&after, &before);
    let time = |runs: &[FunctionTimes]| {
        let of_run = |times: &FunctionTimes| {
            let counted = times
                .iter()
                .filter(|(key, _)| is_own(key) && (has_moved || key.1 == function.symbol));
            counted.map(|(_, time)| time).sum::<f64>().max(1.0)
        };
        (!runs.is_empty()).then(|| median(&runs.iter().map(of_run).collect::<Vec<_>>()))
    };
    let ratios = rounds.iter().map(|round| Some(time(&round[&origin])? / time(&round[&code])?));
    Some(median(&ratios.collect::<Option<Vec<_>>>()?))
}

fn loses_a_function(before: &FunctionTimes, after: &FunctionTimes) -> bool {
    let total: f64 = before.values().sum();
    before.iter().any(|(key, time)| *time >= NOTICEABLE * total && !after.contains_key(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The speedup of `f`, from one round for each list of the functions' times.
    fn speedup_of_f(origin: &[(&str, f64)], rounds: &[&[(&str, f64)]]) -> Option<f64> {
        let [before, after] = [b"a", b"b"].map(|name| CodeHash::of(name));
        let runs = |times: &[(&str, f64)]| {
            let times = times.iter().map(|&(symbol, time)| (("a.c".into(), symbol.into()), time));
            Vec::from_iter(Some(times.collect::<FunctionTimes>()).filter(|it| !it.is_empty()))
        };
        let round = |times: &&[_]| Round::from([(before, runs(origin)), (after, runs(times))]);
        let f = Hot {
            name: "f".into(),
            symbol: "f".into(),
            unit: "a.c".into(),
            share: 0.5,
            dynamic: None,
        };
        speedup(&f, before, after, &rounds.iter().map(round).collect::<Vec<_>>())
    }

    const ORIGIN: &[(&str, f64)] = &[("f", 40.0), ("g", 40.0)];

    #[test]
    fn a_function_is_timed_by_itself_and_a_disturbed_run_is_ignored() {
        let usual = &[("f", 20.0), ("g", 80.0)];
        assert_eq!(speedup_of_f(ORIGIN, &[usual, &[("f", 90.0), ("g", 80.0)], usual]), Some(2.0));
    }

    #[test]
    fn a_function_that_absorbs_another_is_not_called_slower() {
        assert_eq!(speedup_of_f(ORIGIN, &[&[("f", 64.0)]]), Some(1.25));
    }

    #[test]
    fn code_that_was_rejected_in_one_round_has_no_speedup() {
        assert_eq!(speedup_of_f(ORIGIN, &[ORIGIN, &[], ORIGIN]), None);
    }
}
