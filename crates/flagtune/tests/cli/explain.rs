//! Explanations, and the learned strategies' accounts of their work.

use std::collections::BTreeSet;

use crate::support::{Project, SHRINKABLE};

/// Sixteen switches, of which `cost` uses a few. Every run is off by up to 1.
fn planted(cost: &str, trials: usize) -> Project {
    let switches: String =
        (0..16).map(|n| format!("[[parameter]]\nname = 's{n}'\nvalues = [0, 1]\n")).collect();
    let all: String = (0..16).map(|n| format!("{{s{n}}}")).collect();
    let config = format!(
        "run = ': {all}; echo cost $(({cost})).$(($$ % 97))'\nmetric = 'cost (\\S+)'\ntrials = {trials}\n{switches}"
    );
    Project::new(&[("flagtune.toml", &config)])
}

#[test]
fn explain_finds_the_planted_options_and_pair() {
    let project = planted("200 - 50 * {s3} - 70 * {s7} * {s12}", 150);
    project.tune("--strategy random");
    let explanation = project.shell("flagtune explain --json").succeeds().json();
    let names = |list: &str| {
        explanation[list].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap())
    };
    assert_eq!(names("options").take(3).collect::<BTreeSet<_>>(), ["s12", "s3", "s7"].into());
    let pair = &explanation["interactions"][0];
    assert_eq!([&pair["a"], &pair["b"]], ["s7", "s12"]);
    assert_eq!(explanation["trustworthy"], true);

    let effect = |name| {
        explanation["effects"][names("effects").position(|it| it == name).unwrap()]["speedup"]
            .as_f64()
            .unwrap()
    };
    assert!(
        (effect("s3=1") - 130.5 / 80.5).abs() < 0.02
            && (effect("s7=1") - 150.5 / 80.5).abs() < 0.02,
        "{explanation}"
    );
    assert_eq!(
        project.shell("flagtune explain --json").json(),
        explanation,
        "effects are measured once"
    );
}

#[test]
fn of_two_redundant_options_the_answer_keeps_one_and_its_effect_is_measured() {
    let project = planted("200 - 100 * ({s1} | {s2})", 40);
    let summary = project.tune("--strategy random");
    let kept: Vec<_> =
        ["s1", "s2"].into_iter().filter(|name| summary["parameters"][name] == 1).collect();
    let effect = &project.shell("flagtune explain --json").succeeds().json()["effects"][0];
    assert_eq!(
        [effect["name"].as_str().unwrap()],
        *kept.iter().map(|name| format!("{name}=1")).collect::<Vec<_>>()
    );
    assert!((effect["speedup"].as_f64().unwrap() - 2.0).abs() < 0.03, "{effect}");
}

#[test]
fn explain_says_when_its_model_is_poor_and_when_it_cannot_measure() {
    let project = Project::new(&[("a.c", SHRINKABLE)]);
    project.tune("a.c --objective size --trials 3");
    project.write("a.c", &format!("{SHRINKABLE}int more;"));
    project
        .shell("flagtune explain")
        .succeeds()
        .says("too poor to trust")
        .says("this changed: the file a.c");
}

#[test]
fn the_papers_strategies_report_their_rounds_and_screens() {
    let project = planted("200 - 50 * {s3} - 30 * {s7}", 120);
    let swtuner = project.tune("--strategy swtuner --study sw");
    assert_eq!(swtuner["search"]["rounds"].as_array().unwrap().len(), 4, "{swtuner}");
    project
        .shell("flagtune tune --strategy yatuner --study ya")
        .succeeds()
        .says("tested 16 of 16")
        .says(" s3 ");
    let features = "--strategy linucb --features 'echo >> $OUTSIDE/asked; echo 1.5 {s3}' --trials 20 --study lin";
    project.tune(features);
    assert!(project.outside("asked").lines().count() >= 20);
}

#[test]
fn explain_finds_the_planted_options_after_the_default_strategy_too() {
    let project = planted("200 - 50 * {s3} - 30 * {s7}", 80);
    project.tune("");
    let explanation = project.shell("flagtune explain --json").succeeds().json();
    let first = |list: &str| [0, 1].map(|rank| explanation[list][rank]["name"].as_str().unwrap());
    assert_eq!(BTreeSet::from(first("options")), ["s3", "s7"].into());
    assert_eq!(first("effects"), ["s3=1", "s7=1"]);
    project
        .shell("flagtune tune --strategy linucb --features true --study other")
        .exits(2)
        .says("prints no number");
}
