//! The stages of SWTuner and yaTuner, and what they report.

use flagtune_search::{Kind, ParamMethod, Settings, strategy};

use crate::compiler::Compiler;
use crate::functions::planted;
use crate::study::{Function, Problem, Study, plain_bandit, search_with, start};

#[test]
fn swtuner_prunes_four_times_and_then_sets_only_the_options_that_are_left() {
    let compiler = Compiler::new(1);
    let (study, report) = search_with(Kind::Swtuner, &Settings::default(), &compiler, 1, 100);
    assert_eq!((report.rounds.len(), report.rounds[0].options), (4, 400), "{report}");
    assert!(report.rounds.windows(2).all(|pair| pair[0].kept == pair[1].options), "{report}");
    assert!(report.rounds.iter().all(|round| 2 * round.kept >= round.options), "{report}");
    let mut used: Vec<usize> = study.log[92..]
        .iter()
        .flat_map(|trial| trial.point.settings())
        .map(|setting| setting.0)
        .collect();
    used.sort_unstable();
    used.dedup();
    assert!(used.len() <= report.rounds[3].kept && report.rounds[3].kept < 200, "{report}");
    assert!(report.to_string().contains("round 4: kept"), "{report}");
}

#[test]
fn swtuner_skips_poor_candidates_but_only_where_costs_are_positive() {
    let mut settings = Settings::default();
    settings.swtuner.rounds = 0;
    let positive = Function { cost: |x| Some(1.0 + x[0] + x[1] + x[2]), ..planted() };
    let (study, report) = search_with(Kind::Swtuner, &settings, &positive, 0, 200);
    assert!(report.skipped > 10 && report.skipped_cost > 1.5 * report.skipped as f64, "{report}");
    let poor = |study: &Study| {
        study.log[100..]
            .iter()
            .filter(|trial| positive.truth(&trial.point).cost > Some(1.0))
            .count()
    };
    let ungated = search_with(Kind::Swtuner, &plain_bandit(), &positive, 0, 200).0;
    assert!(2 * poor(&study) < poor(&ungated), "{} against {}", poor(&study), poor(&ungated));

    let signed = Function { cost: |x| Some(x[0] + x[1] + x[2] - 0.5), ..planted() };
    assert_eq!(search_with(Kind::Swtuner, &settings, &signed, 0, 200).1.skipped, 0);
}

#[test]
fn yatuner_screens_out_what_does_not_matter_and_searches_the_rest() {
    for (params, last_stage) in
        [(ParamMethod::Linucb, "linucb"), (ParamMethod::Bayes, "bayes: params")]
    {
        let mut settings = Settings::default();
        (settings.yatuner.params, settings.yatuner.alpha) = (params, 0.001);
        let problem = planted();
        let strategy = &mut *strategy(Kind::Yatuner, &problem.space, &settings, 2, 1000);
        let mut study = Study::start(&problem, strategy, 2);
        study.run(strategy, 130, 3);
        let report = strategy.report();
        assert_eq!(report.screens[0].survivors, ["s3", "s7", "s12"]);
        assert_eq!(report.screens[1].survivors, ["n1", "n4"]);
        assert!(
            report.to_string().contains("flags: tested 30 of 30, kept 3: s3 s7 s12"),
            "{report}"
        );
        let test_run = report.test_run.unwrap();
        assert!(test_run.runs == 50 && test_run.normality > Some(0.05), "{test_run:?}");
        assert!(study.log.iter().any(|trial| trial.technique == last_stage));
        assert!(study.best_cost() < 0.52, "{}", study.best_cost());
    }
}

#[test]
fn yatuner_never_keeps_an_option_that_leaves_the_code_unchanged() {
    let mut settings = Settings::default();
    settings.yatuner.alpha = 1.0;
    let compiler = Compiler::new(0);
    let (study, report) = search_with(Kind::Yatuner, &settings, &compiler, 0, 120);
    let changed_the_code = |name: &String| {
        let mut tests =
            study.log.iter().filter(|trial| trial.technique.ends_with(&format!("test: {name}")));
        tests.any(|trial| trial.fingerprint != study.log[0].fingerprint)
    };
    for screen in &report.screens {
        assert!(screen.survivors.len() < screen.tested, "{report}");
        assert!(screen.survivors.iter().all(changed_the_code), "{report}");
    }
    assert!(!report.screens[0].survivors.is_empty(), "{report}");
}

#[test]
fn yatuner_reaches_its_last_stage_in_a_small_budget_and_resumes_without_repeating_tests() {
    let problem = Function { cost: |x| Some(2.0 - 0.3 * x[0] - 0.2 * x[1] - x[30]), ..planted() };
    let (mut study, _) = search_with(Kind::Yatuner, &Settings::default(), &problem, 0, 30);
    assert!(study.log.iter().any(|trial| trial.technique == "linucb"));

    let resumed = &mut *start(Kind::Yatuner, &problem, 0, 600);
    study.log.iter().for_each(|observation| resumed.tell(observation));
    study.run(resumed, 60, 3);
    let tests = study.log.iter().filter(|trial| trial.technique.contains("test"));
    assert_eq!(tests.count(), 1 + 30 + 2 * 6);
    assert!(resumed.wants_features());
}
