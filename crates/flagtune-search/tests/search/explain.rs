//! Explanations of finished searches.

use flagtune_search::{Explanation, Kind, Observation, Outcome, explain};

use crate::functions::planted;
use crate::study::{Function, search};

fn assert_finds_what_was_planted(explanation: &Explanation) {
    let top: Vec<&str> = explanation.options[..7].iter().map(|option| &*option.name).collect();
    for name in ["s3", "s7", "s12", "s15", "s25", "n1"] {
        assert!(top.contains(&name), "{name} is not in {top:?}");
    }
    let pair = &explanation.interactions[0];
    assert_eq!((&*pair.a, &*pair.b), ("s3", "s7"));
    assert!(explanation.options.is_sorted_by(|a, b| a.importance >= b.importance));
    assert!(explanation.interactions.is_sorted_by(|a, b| a.importance >= b.importance));
}

/// Random trials, without the failures.
fn finished_trials(seed: u64, trials: usize) -> Vec<Observation> {
    let mut log = search(Kind::Random, &planted(), seed, trials).log;
    log.retain(|trial| trial.outcome != Outcome::Failed);
    log
}

#[test]
fn the_planted_options_and_pair_are_found() {
    for seed in 0..3 {
        let explanation = explain(&planted().space, &finished_trials(seed, 500), seed);
        assert_finds_what_was_planted(&explanation);
        assert!(explanation.trustworthy && explanation.r2 > Some(0.8), "{:?}", explanation.r2);
    }
}

#[test]
fn failures_and_huge_outliers_do_not_hide_them() {
    let mut log = finished_trials(0, 800);
    let mishaps = [Outcome::Failed, Outcome::AtLeast(2.0), Outcome::Measured(1e6)];
    for (trial, mishap) in log.iter_mut().step_by(40).zip(mishaps.into_iter().cycle()) {
        trial.outcome = mishap;
    }
    assert_finds_what_was_planted(&explain(&planted().space, &log, 0));
}

#[test]
fn a_long_search_is_explained_from_a_sample() {
    let log: Vec<_> = finished_trials(0, 3000).into_iter().cycle().take(100_000).collect();
    let explanation = explain(&planted().space, &log, 0);
    assert_eq!(explanation.rows, 2000);
    assert_finds_what_was_planted(&explanation);
}

#[test]
fn a_model_of_pure_noise_or_of_few_trials_is_not_trusted() {
    let noise = Function { noise: 0.05, cost: |_| Some(1.0), ..planted() };
    for seed in 0..10 {
        let log = search(Kind::Random, &noise, seed, 40).log;
        assert!(!explain(&noise.space, &log, seed).trustworthy);
    }
    assert!(!explain(&noise.space, &finished_trials(0, 20), 0).trustworthy);
    assert_eq!(explain(&noise.space, &[], 0), Explanation::default());
}

#[test]
fn copies_of_one_noisy_measurement_do_not_make_a_model_trusted() {
    let noise = Function { noise: 0.05, cost: |_| Some(1.0), ..planted() };
    let trials = search(Kind::Random, &noise, 0, 60).log.into_iter().zip(0..);
    let copies =
        trials.flat_map(|(trial, code)| vec![Observation { fingerprint: Some(code), ..trial }; 8]);
    assert!(!explain(&noise.space, &copies.collect::<Vec<_>>(), 0).trustworthy);
}
