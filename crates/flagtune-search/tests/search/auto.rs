//! What `auto` does on a compiler's options.

use std::collections::HashSet;

use flagtune_search::{
    Ask, AutoPart, Dimension, Domain, Kind, Lever, Observation, Point, Settings, Space,
};

use crate::compiler::Compiler;
use crate::study::{
    Problem, Study, Truth, over_seeds, plain_bandit, search, search_with, start, switch,
};

/// Switches that act through the code, with a cost that depends on a few of them.
struct Flags {
    space: Space,
    /// The factor on the cost of each switch that changes the code; infinite if it fails.
    factors: Vec<(usize, f64)>,
}

impl Flags {
    fn new(count: usize, factors: &[(usize, f64)], levers: &[&[usize]]) -> Self {
        Self::edited(count, factors, levers, |_, _| {})
    }

    fn edited(
        count: usize,
        factors: &[(usize, f64)],
        levers: &[&[usize]],
        edit: impl Fn(usize, &mut Dimension),
    ) -> Self {
        let flag = |index| {
            let mut flag = Dimension { in_code: true, ..switch(format!("flag {index}")) };
            edit(index, &mut flag);
            flag
        };
        let lever = |switches: &&[usize]| Lever {
            name: format!("{switches:?}"),
            settings: switches.iter().map(|&index| (index, 1.0)).collect(),
        };
        let space = Space::new((0..count).map(flag).collect(), levers.iter().map(lever).collect());
        Self { space: space.unwrap(), factors: factors.to_vec() }
    }

    /// Switch 0 chooses the compiler: the first owns the odd switches, the second the even ones.
    fn two_compilers(factors: &[(usize, f64)], levers: &[&[usize]]) -> Self {
        Self::edited(200, factors, levers, |index, flag| {
            flag.requires = (index > 0).then_some((0, f64::from(index % 2 == 0)));
        })
    }
}

impl Problem for Flags {
    fn space(&self) -> &Space {
        &self.space
    }

    fn noise(&self) -> f64 {
        0.01
    }

    fn truth(&self, point: &Point) -> Truth {
        let acting = self.factors.iter().filter(|factor| is_on(point, factor.0));
        let cost: f64 = acting.clone().map(|factor| factor.1).product();
        let fingerprint =
            acting.fold(1, |hash: u64, factor| hash.wrapping_mul(1009) + factor.0 as u64);
        Truth { cost: cost.is_finite().then_some(cost), fingerprint: Some(fingerprint) }
    }
}

fn is_on(point: &Point, switch: usize) -> bool {
    point.settings().iter().any(|setting| setting.0 == switch)
}

fn switches(point: &Point) -> Vec<usize> {
    point.settings().iter().map(|setting| setting.0).collect()
}

/// The trials of a search with one worker, without the baseline.
fn serial(problem: &dyn Problem, trials: usize) -> Vec<Observation> {
    let strategy = &mut *start(Kind::Auto, problem, 0, trials);
    let mut study = Study::start(problem, strategy, 0);
    study.run(strategy, trials, 1);
    study.log.split_off(1)
}

fn share_with(log: &[Observation], switch: usize) -> f64 {
    log.iter().filter(|trial| is_on(&trial.point, switch)).count() as f64 / log.len() as f64
}

#[test]
fn auto_gains_far_more_than_the_plain_bandit_and_random_search_on_a_simulated_compiler() {
    let share_of_ideal = |kind| {
        over_seeds(|seed| {
            let compiler = Compiler::new(seed);
            search_with(kind, &plain_bandit(), &compiler, seed, 100).0.best_cost().ln()
                / compiler.ideal().ln()
        })
    };
    let [auto, bandit, random] = [Kind::Auto, Kind::Swtuner, Kind::Random].map(share_of_ideal);
    assert!(auto > 0.6 && auto > 1.5 * bandit && bandit > 2.0 * random, "{auto} {bandit} {random}");
}

#[test]
fn levers_come_first_in_order_each_on_top_of_the_best() {
    let log = serial(&Flags::new(50, &[(1, 0.8), (2, 1.2), (3, 0.8)], &[&[1], &[2], &[3, 4]]), 3);
    let tried: Vec<_> = log.iter().map(|trial| switches(&trial.point)).collect();
    assert_eq!(tried, [vec![1], vec![1, 2], vec![1, 3, 4]]);
}

#[test]
fn a_lever_that_fails_is_followed_by_one_that_sets_the_same_options() {
    let second_trial = |factor| {
        let mut problem = Flags::edited(50, &[(1, factor)], &[&[1], &[2], &[1]], |_, flag| {
            flag.domain = Domain::Choice { count: 3 };
        });
        let mut levers = problem.space.levers().to_vec();
        levers[2] = Lever { name: "another way".into(), settings: vec![(1, 2.0)] };
        problem.space = Space::new(problem.space.dimensions().to_vec(), levers).unwrap();
        serial(&problem, 2).remove(1).technique
    };
    assert_eq!([f64::INFINITY, 1.2].map(second_trial), ["lever: another way", "lever: [2]"]);
}

#[test]
fn a_part_that_is_left_out_proposes_nothing() {
    for (part, technique) in [(AutoPart::Levers, "lever"), (AutoPart::Split, "split")] {
        let is_used = |without: &[AutoPart]| {
            let mut settings = Settings::default();
            settings.auto.without = without.into();
            let (_, report) = search_with(Kind::Auto, &settings, &Compiler::new(0), 0, 100);
            report.techniques.iter().any(|share| share.technique == technique)
        };
        assert!(is_used(&[]) && !is_used(&[part]), "{technique}");
    }
}

#[test]
fn levers_that_won_at_the_same_time_are_combined() {
    for factors in [[(1, 0.8), (2, 0.9)], [(1, 0.9), (2, 0.8)]] {
        let problem = Flags::new(50, &factors, &[&[1], &[2]]);
        let strategy = &mut *start(Kind::Auto, &problem, 0, 100);
        let mut study = Study::start(&problem, strategy, 0);
        study.run(strategy, 2, 2);
        study.run(strategy, 1, 1);
        assert_eq!(switches(&study.best), [1, 2]);
    }
}

#[test]
fn the_levers_of_a_trailing_compiler_build_on_its_own_best() {
    let factors = [(0, 1.1), (1, 0.7), (2, 0.8), (4, 0.6), (3, 0.9)];
    let log = serial(&Flags::two_compilers(&factors, &[&[1], &[0], &[2], &[4], &[3]]), 5);
    let tried: Vec<_> = log.iter().map(|trial| switches(&trial.point)).collect();
    assert_eq!(tried, [vec![1], vec![0], vec![0, 2], vec![0, 2, 4], vec![1, 3]]);
}

#[test]
fn a_close_second_compiler_keeps_a_share_of_trials_and_a_distant_one_does_not() {
    let share = |factor| {
        let factors: Vec<_> =
            (0..200).map(|index| (index, if index == 0 { factor } else { 1.0 })).collect();
        share_with(&serial(&Flags::two_compilers(&factors, &[&[0]]), 100), 0)
    };
    assert!((0.1..0.4).contains(&share(1.02)), "{}", share(1.02));
    assert!(share(2.0) < 0.03, "{}", share(2.0));
}

#[test]
fn every_option_is_tried_early() {
    let log = serial(&Flags::new(400, &[], &[]), 12);
    let tried: HashSet<usize> = log.iter().flat_map(|trial| switches(&trial.point)).collect();
    assert_eq!(tried.len(), 400);
}

#[test]
fn options_that_leave_the_code_unchanged_are_retired_until_the_best_has_changed() {
    let log = serial(&Flags::new(400, &[(200, 0.7)], &[]), 40);
    let win = log.iter().position(|trial| trial.leads).unwrap();
    assert!(win > 0, "choose a switch that is found later");
    for retired in switches(&log[0].point) {
        assert_eq!(share_with(&log[1..=win], retired), 0.0);
        assert!(share_with(&log[win..], retired) > 0.0);
    }
}

#[test]
fn the_rare_flag_is_found_and_its_passengers_are_shed() {
    let problem = Flags::new(400, &[(123, 0.6)], &[]);
    let flags = over_seeds(|seed| {
        let study = search(Kind::Auto, &problem, seed, 60);
        assert!(is_on(&study.best, 123));
        study.best.settings().len() as f64
    });
    assert!(flags < 8.0, "{flags}");
}

#[test]
fn options_that_fail_or_ruin_the_program_are_soon_avoided() {
    let mut factors: Vec<_> = (0..100).map(|index| (index, 1.0)).collect();
    (factors[7].1, factors[8].1) = (f64::INFINITY, 3.0);
    let log = serial(&Flags::new(100, &factors, &[]), 150);
    assert!(share_with(&log, 7) + share_with(&log, 8) < 0.06);
    assert!(share_with(&log, 9) > 0.1);
}

#[test]
fn only_levers_move_a_dimension_of_no_weight() {
    let problem = Flags::edited(6, &[(0, 1.5), (1, 0.5)], &[&[0]], |index, flag| {
        flag.weight = f64::from(index > 1);
    });
    let strategy = &mut *start(Kind::Auto, &problem, 0, 100);
    let mut study = Study::start(&problem, strategy, 0);
    study.run(strategy, 100, 1);
    assert_eq!(strategy.ask(), Ask::Exhausted);
    assert_eq!(study.log.len(), 16 + 1);
    assert_eq!(share_with(&study.log, 1), 0.0);
}

#[test]
fn a_parameter_of_the_user_is_tuned_among_hundreds_of_options() {
    struct Tiled(Flags);
    impl Problem for Tiled {
        fn space(&self) -> &Space {
            self.0.space()
        }
        fn noise(&self) -> f64 {
            0.03
        }
        fn truth(&self, point: &Point) -> Truth {
            let cost = 1.0 + 0.1 * (self.space().value(point, 0) / 200.0).ln().powi(2);
            Truth { cost: Some(cost), ..self.0.truth(point) }
        }
    }
    let live: Vec<_> = (1..80).map(|index| (index, 1.0)).collect();
    let problem = Tiled(Flags::edited(400, &live, &[], |index, flag| {
        if index == 0 {
            *flag = Dimension::new("tile", Domain::Integer { low: 1, high: 4096, log: true }, 8.0);
        }
    }));
    let cost = over_seeds(|seed| search(Kind::Auto, &problem, seed, 80).best_cost());
    assert!(cost < 1.03, "{cost}");
}

#[test]
fn a_search_that_is_stuck_leaps_to_options_that_gain_only_together() {
    /// Three switches that change the code only when all are on.
    struct Together(Flags);
    impl Problem for Together {
        fn space(&self) -> &Space {
            self.0.space()
        }
        fn noise(&self) -> f64 {
            self.0.noise()
        }
        fn truth(&self, point: &Point) -> Truth {
            let acts = [50, 150, 250].into_iter().all(|switch| is_on(point, switch));
            Truth { cost: Some(if acts { 0.8 } else { 1.0 }), fingerprint: Some(acts.into()) }
        }
    }
    let problem = Together(Flags::new(400, &[], &[]));
    let found = |without: &[AutoPart]| {
        let mut settings = Settings::default();
        settings.auto.without = without.into();
        let cost = |seed| search_with(Kind::Auto, &settings, &problem, seed, 150).0.best_cost();
        over_seeds(|seed| f64::from(cost(seed) < 1.0))
    };
    let (with, without) = (found(&[]), found(&[AutoPart::Leap]));
    assert!(with > 0.6 && without < 0.3, "{with} and {without}");
}
