//! Pipelines, edits, and the climb on made-up costs.

use std::collections::BTreeMap;

use flagtune_pipeline::{Aim, Climb, Edit, Finding, Memory, Pipeline, Proposal, Repertoire, Step};
use proptest::prelude::*;

const START: &str = "guard,function<eager>(fold<a;no-b;n=1>,loop(hoist)),\
                     cgscc(inline,function(fold,split)),finish";

const PRICE: f64 = 0.001;

fn repertoire(seeds: &str) -> Repertoire {
    let passes = "[passes]\nfold = { options = ['b', 'n=2'] }\nhoist = { run = 'loop(hoist)' }\n\
                  inline = { run = 'cgscc(inline)', module = true }\nsplit = { stays = true }\nsink = {}\n";
    toml::from_str(&format!("{passes}[speed]\n[size]\n{seeds}")).unwrap()
}

fn edits(texts: &str) -> Vec<Edit> {
    texts.split(", ").map(|text| text.parse().unwrap()).collect()
}

fn edited(texts: &str) -> String {
    START.parse::<Pipeline>().unwrap().edited(&edits(texts), &repertoire("")).to_string()
}

#[test]
fn each_kind_of_edit_changes_only_its_place() {
    for (edit, old, new) in [
        ("drop fold#2", "(fold,split)", "(split)"),
        ("drop hoist", ",loop(hoist)", ""),
        ("repeat split", "split", "split,split"),
        ("set fold#1 b, set fold#1 n=2", "<a;no-b;n=1>", "<a;b;n=2>"),
        ("insert sink after fold#2", "fold,split", "fold,sink,split"),
        ("move fold#2 after split", "fold,split", "split,fold"),
        ("drop fold#2, insert sink after fold#2", "fold,split", "sink,split"),
    ] {
        assert_eq!(edited(edit), START.replace(old, new), "{edit}");
    }
    assert!(!edited("drop fold").contains("fold"));
}

#[test]
fn an_inserted_pass_goes_to_the_nearest_list_in_which_it_can_run() {
    for (edit, old, new) in [
        ("insert sink after hoist", "loop(hoist)", "loop(hoist),sink"),
        ("insert hoist after inline", "inline", "inline,function(loop(hoist))"),
        ("insert sink after guard", "guard", "guard,function(sink)"),
        ("insert inline after split", ",finish", ",cgscc(inline),finish"),
    ] {
        assert_eq!(edited(edit), START.replace(old, new), "{edit}");
    }
}

#[test]
fn an_edit_outside_the_repertoire_or_the_pipeline_does_nothing() {
    let idle = "drop guard, repeat finish, insert guard after fold, drop split, move split after guard, \
                set fold no-a, drop fold#3, move fold after absent, move sink after fold";
    assert_eq!(edited(idle), START);
}

#[test]
fn malformed_text_is_refused_with_the_right_forms() {
    for text in ["", "a,", "a(b", "a)b", "a(b)c", "a b", &"a(".repeat(100_000)] {
        assert!(text.parse::<Pipeline>().is_err(), "{text:.20}");
    }
    for text in ["drop", "drop a#0", "drop #1", "insert a before b", "set a"] {
        assert!(text.parse::<Edit>().unwrap_err().to_string().contains("`insert A after B`"));
    }
}

proptest! {
    #![proptest_config(flagtune_testkit::seeded())]

    #[test]
    fn whatever_is_read_as_a_pipeline_is_written_back_the_same(text in "[ab<;>,()]{1,10}") {
        if let Ok(pipeline) = text.parse::<Pipeline>() {
            prop_assert_eq!(pipeline.to_string(), text);
        }
    }

    #[test]
    fn any_edits_leave_a_pipeline_with_its_unlisted_passes(texts in prop::collection::vec(
        "(drop|repeat|insert (sink|inline) after|move (fold|hoist) after) (guard|fold|hoist|inline|split)(#[12])?", 1..8,
    )) {
        let texts = texts.join(", ");
        prop_assert_eq!(edits(&texts).iter().map(Edit::to_string).collect::<Vec<_>>().join(", "), &*texts);
        let places = edited(&texts).parse::<Pipeline>().unwrap().places();
        let count = |name: &str| places.iter().filter(|place| place.name == name).count();
        prop_assert_eq!((count("guard"), count("finish")), (1, 1));
        prop_assert!(count("split") >= 1);
    }
}

/// Dropping `hoist` gains 3%, and anything else loses a little. Sinking does not compile.
fn cost(edits: &[Edit]) -> Option<f64> {
    let pipeline = START.parse::<Pipeline>().unwrap().edited(edits, &repertoire("")).to_string();
    let gain = if pipeline.contains("hoist") { 0.0 } else { 0.03 };
    (!pipeline.contains("sink")).then_some(1e-4 * edits.len() as f64 - gain)
}

fn climb<'a>(repertoire: &'a Repertoire, files: &[&str], memory: Option<Memory>) -> Climb<'a> {
    Climb::new(
        repertoire,
        Aim::Size,
        PRICE,
        files.iter().map(|it| it.to_string()).collect(),
        memory,
        1,
    )
}

/// The next try. A file's weight is the length of its name.
fn next<'a>(climb: &mut Climb<'a>, ask: fn(&mut Climb<'a>) -> Option<Step>) -> Option<Proposal> {
    loop {
        match ask(climb)? {
            Step::Open(file) => climb.open(&file, START.parse().unwrap(), file.len() as f64),
            Step::Try(proposal) => return Some(proposal),
        }
    }
}

/// Each try's file and edits.
fn run<'a>(
    climb: &mut Climb<'a>,
    ask: fn(&mut Climb<'a>) -> Option<Step>,
    tries: usize,
) -> Vec<(String, Vec<Edit>)> {
    let one = |_| {
        let proposal = next(climb, ask)?;
        let tried = (proposal.file.clone(), proposal.edits.clone());
        climb.tell(proposal, Finding { cost: cost(&tried.1), seconds: 1.0 });
        Some(tried)
    };
    (0..tries).map_while(one).collect()
}

#[test]
fn an_edit_that_wins_in_one_file_is_the_next_that_the_others_try() {
    let repertoire = repertoire("");
    let mut climb = climb(&repertoire, &["a", "b", "c"], None);
    let tries = run(&mut climb, Climb::ask, 150);
    let first = tries.iter().position(|(_, edits)| cost(edits).is_some_and(|cost| cost < 0.0));
    let won = &tries[first.unwrap()..][..3];
    assert!(won.iter().all(|(_, edits)| *edits == won[0].1), "{won:?}");
    assert!(["a", "b", "c"].iter().all(|file| climb.best(file).0 == won[0].1));
}

#[test]
fn a_great_gain_in_a_tiny_file_does_not_reorder_the_tries_of_a_large_one() {
    let seeds = "gains = { 'drop hoist' = 3, 'repeat fold' = 2, 'set fold b' = 1 }";
    let (repertoire, large) = (repertoire(seeds), "l".repeat(1000));
    let mut climb = climb(&repertoire, &[&large, "s"], None);
    let mut tries = Vec::new();
    while tries.len() < 2 {
        let proposal = next(&mut climb, Climb::ask).unwrap();
        // The tiny file takes no time, so it tries every seed before the other's second try.
        let is_large = proposal.file == large;
        let wins = !is_large && proposal.edits == edits("set fold b");
        tries.extend(is_large.then(|| proposal.edits.clone()));
        let (cost, seconds) = (if wins { -0.3 } else { 0.0 }, if is_large { 1.0 } else { 2e-4 });
        climb.tell(proposal, Finding { cost: Some(cost), seconds });
    }
    assert_eq!(climb.best("s").0, edits("set fold b"));
    assert_eq!(tries, [edits("drop hoist"), edits("repeat fold")]);
}

#[test]
fn effort_follows_weight_and_a_file_without_any_gets_none() {
    let repertoire = repertoire("");
    let mut counts = BTreeMap::new();
    for (file, _) in run(&mut climb(&repertoire, &["big", "s", ""], None), Climb::ask, 40) {
        *counts.entry(file).or_insert(0) += 1;
    }
    assert_eq!(counts, [("big".into(), 30), ("s".into(), 10)].into());
}

#[test]
fn the_opening_is_tried_whole_and_then_shortened_to_what_matters() {
    let repertoire = repertoire("opening = ['repeat fold', 'drop hoist', 'set fold b']");
    let mut climb = climb(&repertoire, &["a"], None);
    run(&mut climb, Climb::ask, 1);
    assert_eq!((climb.best("a").0.len(), climb.seconds_to_shorten()), (3, 3.0));
    assert_eq!(run(&mut climb, Climb::ask_to_shorten, 10).len(), 3);
    assert_eq!(climb.best("a").0, edits("drop hoist"));
}

#[test]
fn a_later_run_keeps_the_best_and_repeats_no_try() {
    let repertoire = repertoire("gains = { 'drop hoist' = 1, 'repeat fold' = 1 }");
    let mut first = climb(&repertoire, &["a"], None);
    let earlier = run(&mut first, Climb::ask, 20);
    let stored = serde_json::to_string(first.memory()).unwrap();
    let mut memory: Memory = serde_json::from_str(&stored).unwrap();
    let mut second = climb(&repertoire, &["a"], Some(memory.clone()));
    assert_eq!(second.best("a"), first.best("a"));
    assert!(run(&mut second, Climb::ask, 20).iter().all(|tried| !earlier.contains(tried)));
    assert_eq!(second.memory().tries(), 40);

    memory.forget_costs();
    let mut third = climb(&repertoire, &["a"], Some(memory));
    assert_eq!(third.best("a"), (&[][..], 0.0));
    assert_eq!(run(&mut third, Climb::ask, 1)[0].1, edits("drop hoist"));
}

#[test]
fn of_two_wins_that_were_out_together_the_loser_is_tried_again_on_the_winner() {
    let repertoire = repertoire("gains = { 'drop hoist' = 2, 'repeat fold' = 1 }");
    for costs in [[-0.02, -0.01], [-0.01, -0.02]] {
        let mut climb = climb(&repertoire, &["a"], None);
        let out = [(); 2].map(|()| next(&mut climb, Climb::ask).unwrap());
        for (proposal, cost) in out.into_iter().zip(costs) {
            climb.tell(proposal, Finding { cost: Some(cost), seconds: 1.0 });
        }
        let mut again = next(&mut climb, Climb::ask).unwrap().edits;
        again.sort();
        assert_eq!(again, edits("drop hoist, repeat fold"));
    }
}

#[test]
fn the_climb_ends_when_no_edit_is_left() {
    let repertoire = repertoire("");
    assert!(run(&mut climb(&repertoire, &["a"], None), Climb::ask, 1000).len() < 200);
}
