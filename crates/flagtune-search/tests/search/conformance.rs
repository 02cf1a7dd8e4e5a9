//! What every strategy promises.

use std::collections::HashSet;

use flagtune_search::{Ask, Dimension, Domain, Kind, Observation, Outcome, Point, Report};

use crate::compiler::Compiler;
use crate::study::{Function, Problem, Study, real, search, space, start, switch};

/// Every kind of dimension, and a region that fails.
fn mixed() -> Function {
    let space = space([
        switch("switch"),
        Dimension::new("choice", Domain::Choice { count: 4 }, 2.0),
        Dimension::new("integer", Domain::Integer { low: -5, high: 20, log: false }, 0.0),
        Dimension::new("size", Domain::Integer { low: 0, high: 4096, log: true }, 64.0),
        Dimension::new("rate", Domain::Real { low: 1e-6, high: 1.0, log: true }, 1e-3),
        Dimension { requires: Some((0, 1.0)), ..real("nested", -1.0, 1.0, 0.0) },
    ]);
    let cost =
        |x: &[f64]| (x[1] != 3.0).then(|| 3.0 - x[0] + (x[2] - 7.0).abs() / 10.0 + x[4] + x[5]);
    Function { space, noise: 0.03, cost }
}

/// 3 × 4 × (1 + 3) = 48 points.
fn small() -> Function {
    let space = space([
        Dimension {
            requires: Some((3, 1.0)),
            ..Dimension::new("nested", Domain::Choice { count: 3 }, 1.0)
        },
        Dimension::new("choice", Domain::Choice { count: 3 }, 0.0),
        Dimension::new("integer", Domain::Integer { low: 1, high: 4, log: true }, 2.0),
        switch("parent"),
    ]);
    Function { space, noise: 0.0, cost: |x| Some(10.0 + x[0] - x[1] + x[2] - x[3]) }
}

fn for_each_kind_and_problem(check: impl Fn(Kind, &dyn Problem)) {
    for kind in Kind::ALL {
        check(kind, &mixed());
        check(kind, &Compiler::new(0));
    }
}

/// Whether no point was measured twice, but for requests of several runs.
fn has_no_repeats(log: &[Observation]) -> bool {
    let mut seen = HashSet::new();
    log.iter().all(|trial| seen.insert(&trial.point) || trial.technique.contains("test"))
}

#[test]
fn a_seed_decides_the_whole_search() {
    for_each_kind_and_problem(|kind, problem| {
        let run = |seed| {
            let strategy = &mut *start(kind, problem, seed, 120);
            let mut study = Study::start(problem, strategy, 0);
            study.run(strategy, 120, 3);
            study.log
        };
        let first = run(1);
        assert!(first == run(1), "{kind} is not repeatable");
        assert!(first != run(2), "{kind} ignores its seed");
    });
}

#[test]
fn results_out_of_order_lead_to_no_repeats_and_only_to_canonical_points() {
    for_each_kind_and_problem(|kind, problem| {
        let strategy = &mut *start(kind, problem, 3, 150);
        let mut study = Study::start(problem, strategy, 3);
        study.run(strategy, 150, 16);
        assert_eq!(study.log.len(), 151, "{kind}");
        assert!(has_no_repeats(&study.log), "{kind}");
        for Observation { point, .. } in &study.log {
            let settings = point.settings().iter().copied();
            assert_eq!(problem.space().with(&Point::default(), settings), *point, "{kind}");
        }
    });
}

#[test]
fn a_resumed_search_repeats_no_point_and_no_lever() {
    for_each_kind_and_problem(|kind, problem| {
        let mut study = search(kind, problem, 4, 5);
        for _ in 0..3 {
            let resumed = &mut *start(kind, problem, 4, 125);
            study.log.iter().for_each(|observation| resumed.tell(observation));
            study.run(resumed, 40, 3);
            let counted: usize = resumed.report().techniques.iter().map(|share| share.trials).sum();
            assert_eq!(counted, study.log.len() - 1, "{kind}");
        }
        assert_eq!(study.log.len(), 126, "{kind}");
        assert!(has_no_repeats(&study.log), "{kind}");
        let mut levers = HashSet::new();
        let mut techniques = study.log.iter().map(|trial| &trial.technique);
        assert!(techniques.all(|name| !name.starts_with("lever") || levers.insert(name)), "{kind}");
    });
}

#[test]
fn results_that_never_come_do_not_stall_the_search() {
    for_each_kind_and_problem(|kind, problem| {
        let strategy = &mut *start(kind, problem, 5, 100);
        let mut study = Study::start(problem, strategy, 5);
        let mut seen = HashSet::new();
        for index in 0..150 {
            let Ask::Try(proposal) = strategy.ask() else { panic!("{kind} stalled at {index}") };
            assert!(seen.insert(proposal.point.clone()) || proposal.runs > 1, "{kind}");
            if index > 50 && index % 2 == 0 {
                study.finish(strategy, proposal);
            }
        }
    });
}

#[test]
fn failures_and_strange_costs_do_not_stop_the_search() {
    let mixtures: [&[Outcome]; 4] = [
        &[Outcome::Failed],
        &[Outcome::Measured(0.0)],
        &[Outcome::AtLeast(2.0), Outcome::Measured(f64::NAN), Outcome::Measured(f64::INFINITY)],
        &[f64::MAX, -1.0, 1e-300, f64::MIN, 3.0].map(Outcome::Measured),
    ];
    for (kind, outcomes) in Kind::ALL.into_iter().flat_map(|kind| mixtures.map(|one| (kind, one))) {
        let strategy = &mut *start(kind, &mixed(), 6, 80);
        strategy.tell(&Observation::new(Point::default(), "baseline", outcomes[0], true));
        for (index, &outcome) in outcomes.iter().cycle().take(100).enumerate() {
            let Ask::Try(proposal) = strategy.ask() else {
                panic!("{kind} stalled on {outcomes:?}")
            };
            assert!(proposal.point.settings().iter().all(|setting| setting.1.is_finite()));
            let samples =
                if let Outcome::Measured(cost) = outcome { vec![cost; 5] } else { vec![] };
            let leads = index % 7 == 1 && !samples.is_empty();
            let observation = Observation::new(proposal.point, proposal.technique, outcome, leads);
            strategy.tell(&Observation { features: samples.clone(), samples, ..observation });
        }
        let stored = serde_json::to_string(&strategy.report()).unwrap();
        assert_eq!(serde_json::from_str::<Report>(&stored).unwrap(), strategy.report(), "{kind}");
    }
}

#[test]
fn a_small_space_is_enumerated_and_then_exhausted() {
    let problem = small();
    for kind in Kind::ALL {
        let strategy = &mut *start(kind, &problem, 7, 1000);
        let mut study = Study::start(&problem, strategy, 7);
        study.run(strategy, 1000, 3);
        assert_eq!(strategy.ask(), Ask::Exhausted, "{kind}");
        let points: HashSet<&Point> = study.log.iter().map(|trial| &trial.point).collect();
        assert_eq!(points.len(), 48, "{kind}");
        assert!(has_no_repeats(&study.log), "{kind}");
        assert_eq!(study.best_cost(), 8.0, "{kind}");
    }
}

#[test]
fn a_space_of_one_point_is_exhausted_by_its_baseline() {
    let fixed =
        [Dimension::new("only", Domain::Choice { count: 1 }, 0.0), real("pinned", 2.0, 2.0, 2.0)];
    for space in [space([]), space(fixed)] {
        let problem = Function { space, noise: 0.0, cost: |_| Some(1.0) };
        for kind in Kind::ALL {
            let strategy = &mut *start(kind, &problem, 0, 0);
            assert_eq!(strategy.ask(), Ask::Wait, "{kind}");
            Study::start(&problem, strategy, 0);
            assert_eq!(strategy.ask(), Ask::Exhausted, "{kind}");
        }
    }
}

#[test]
fn every_kind_is_parsed_from_the_name_that_it_prints_and_stores() {
    for kind in Kind::ALL {
        assert_eq!(kind.to_string().parse(), Ok(kind));
        assert_eq!(serde_json::to_value(kind).unwrap(), kind.name());
    }
    let message = "annealing".parse::<Kind>().unwrap_err().to_string();
    assert!(message.contains("`annealing`") && message.contains("auto, swtuner"), "{message}");
}
