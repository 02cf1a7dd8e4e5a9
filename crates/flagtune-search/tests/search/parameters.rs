//! Searches of the user's own parameters, with no compiler.

use flagtune_search::{Kind, MinimizeError, Settings, minimize};

use crate::functions::{bowl, kernel, planted};
use crate::study::{Function, Problem, over_seeds, real, search, space};

fn mean_best(kind: Kind, problem: &Function, trials: usize) -> f64 {
    over_seeds(|seed| search(kind, problem, seed, trials).best_cost())
}

#[test]
fn every_strategy_beats_random_search_on_a_planted_function() {
    // Four rounds of pruning, and a screen of every option, each take their share of trials.
    let budgets = [
        (Kind::Auto, 60),
        (Kind::Bayes, 60),
        (Kind::Linucb, 150),
        (Kind::Yatuner, 150),
        (Kind::Swtuner, 300),
    ];
    for (kind, trials) in budgets {
        let [cost, random] = [kind, Kind::Random].map(|kind| mean_best(kind, &planted(), trials));
        assert!(cost < random - 0.01, "{kind}: {cost} against {random}");
    }
}

#[test]
fn auto_descends_a_bowl_far_below_random_search() {
    let [auto, random] = [Kind::Auto, Kind::Random].map(|kind| mean_best(kind, &bowl(), 60));
    assert!(auto < random / 50.0, "{auto} against {random}");
}

#[test]
fn auto_tunes_a_noisy_kernel_to_within_five_percent() {
    let cost = mean_best(Kind::Auto, &kernel(), 60);
    assert!(cost < 1.05, "{cost}");
}

#[test]
fn costs_may_be_negative() {
    let space = space([real("x", -5.0, 5.0, 4.0), real("y", -5.0, 5.0, 4.0)]);
    let problem = Function { space, noise: 0.0, cost: |x| Some(x[0].abs() + x[1].abs() - 3.0) };
    let cost = mean_best(Kind::Auto, &problem, 50);
    assert!(cost < -2.9, "{cost}");
}

#[test]
fn minimize_returns_the_lowest_cost_within_its_calls_for_every_strategy() {
    let problem = planted();
    for kind in Kind::ALL {
        let mut costs = Vec::new();
        let found = minimize(&problem.space, kind, &Settings::default(), 1, 63, |point| {
            costs.push(problem.truth(point).cost);
            costs[costs.len() - 1]
        });
        let found = found.unwrap();
        assert_eq!((costs.len(), costs[0]), (63, Some(1.0)), "{kind}");
        let lowest = costs.into_iter().flatten().fold(f64::INFINITY, f64::min);
        assert!((found.cost - lowest).abs() < 1e-12 && lowest < 1.0, "{kind}");
        assert_eq!(problem.truth(&found.point).cost, Some(lowest), "{kind}");
    }
}

#[test]
fn minimize_says_why_it_has_no_answer() {
    let run = |settings: &Settings| {
        minimize(&bowl().space, Kind::Auto, settings, 1, 20, |_| Some(f64::NAN))
    };
    let mut settings = Settings::default();
    assert_eq!(run(&settings).unwrap_err(), MinimizeError::NoCost(20));
    settings.linucb.arms = 1;
    assert!(run(&settings).unwrap_err().to_string().starts_with("search.linucb.arms must"));
}
