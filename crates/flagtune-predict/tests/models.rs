//! Learning from made-up measurements whose best actions are known.

use std::convert::Infallible;

use flagtune_measure::dynamic::Kind;
use flagtune_predict::{
    Action, Dynamic, Example, FileError, FitError, Inputs, Learner, Model, ORIGIN, Policy, Record,
    Score, State, Tree, static_names,
};
use flagtune_toolchain::Family;
use proptest::prelude::*;

/// The states of [`tree`]: a step that does nothing by itself, two that follow it, and one apart.
const WIDEN: State = 1;
const FOR_FLOATS: State = 2;
const FOR_BRANCHES: State = 3;
const ALIGN: State = 4;

const ALL: &[bool] = &[true; 5];

fn action(name: &str) -> Action {
    Action { name: name.into(), flags: format!("-f{name}"), ..Action::default() }
}

fn tree() -> Tree {
    let mut tree = Tree::new("-O3");
    for (parent, name) in [(ORIGIN, "widen"), (WIDEN, "a"), (WIDEN, "b"), (ORIGIN, "align")] {
        tree.add(parent, action(name));
    }
    tree
}

/// The features of a function that is all floating point, or else all branches.
fn statics(has_floats: bool, size: usize) -> Vec<f64> {
    let value = |name: &str| match name {
        "instructions" => 100 + size,
        _ if name.contains("float") => 60 * usize::from(has_floats),
        _ if name.contains("blocks") => 30 * usize::from(!has_floats),
        _ => 5,
    };
    static_names().into_iter().map(|name| value(name) as f64).collect()
}

fn dynamic(kind: Kind, has_floats: bool) -> Dynamic {
    Dynamic::new(kind, &vec![f64::from(has_floats); kind.events().len()])
}

/// Each function doubles its speed in the state that suits it, and loses in the other.
fn records(count: usize) -> Vec<Record> {
    let example = |has_floats: bool, size| {
        let [floats, branches] = if has_floats { [2.0, 0.7] } else { [0.7, 2.0] };
        Example {
            function: "f".into(),
            statics: vec![statics(has_floats, size); 2],
            dynamic: None,
            speedups: [1.0, 0.99, floats, branches, 1.25].map(Some).into(),
        }
    };
    let record = |index: usize| Record {
        program: format!("p{index}"),
        family: Family::Gcc,
        compiler: "gcc".into(),
        cpu: "any".into(),
        provenance: [].into(),
        tree: tree(),
        examples: vec![example(true, index), example(false, index)],
    };
    (0..count).map(record).collect()
}

fn model() -> &'static Model {
    static MODEL: std::sync::LazyLock<Model> =
        std::sync::LazyLock::new(|| Model::fit(&records(12), 0).unwrap());
    &MODEL
}

fn predictor(model: &Model, learner: Learner, inputs: Inputs) -> (&Score, Policy<'_>) {
    model.policy(|score| (score.learner, score.inputs) == (learner, inputs)).unwrap()
}

/// Where a function ends whose features at a state are `code(state)`.
fn walk(
    policy: &Policy,
    code: impl Fn(State) -> Option<Vec<f64>>,
    dynamic: Option<Dynamic>,
    allowed: &[bool],
) -> State {
    let look = |states: &[State]| Ok::<_, Infallible>(states.iter().map(|&it| code(it)).collect());
    let Ok(opinion) = policy.walk(look, dynamic.as_ref(), allowed);
    opinion.end
}

fn end(policy: &Policy, statics: &[f64], allowed: &[bool]) -> State {
    walk(policy, |_| Some(statics.into()), None, allowed)
}

/// Widening vectorises one function in four, which triples its speed, and slows the rest.
/// At the origin they all look the same.
fn records_of_a_rare_gain() -> Vec<Record> {
    let mut records = records(12);
    for (index, example) in records.iter_mut().flat_map(|it| &mut it.examples).enumerate() {
        let is_vectorised = index % 4 == 0;
        example.statics = vec![statics(false, 5), statics(is_vectorised, 5)];
        let widened = if is_vectorised { 3.0 } else { 0.5 };
        example.speedups = [1.0, widened, 1.1 * widened, 0.9 * widened, 1.05].map(Some).into();
    }
    records
}

/// Asserts what the judge of a model of [`records_of_a_rare_gain`] makes of each kind of function.
fn assert_judges_well(model: &Model) {
    let (score, policy) = predictor(model, Learner::Judge, Inputs::Static);
    let vectorised = |state| Some(statics(state == WIDEN, 5));
    assert_eq!(walk(&policy, vectorised, None, ALL), FOR_FLOATS);
    assert_eq!(walk(&policy, vectorised, None, &[true, true, false, true, true]), WIDEN);
    assert_eq!(walk(&policy, vectorised, None, &[true, false, false, false, true]), ALIGN);
    assert_eq!(walk(&policy, |state| Some(statics(false, state)), None, ALL), ALIGN);
    let inlined = |state| (state != WIDEN).then(|| statics(false, 5));
    assert_eq!(walk(&policy, inlined, None, ALL), ALIGN);
    let ideal = (3.3 * 1.05f64.powi(3)).powf(0.25);
    assert!((score.speedup - ideal).abs() < 1e-9, "{score:?}");
}

#[test]
fn the_judge_leaves_the_best_recipe_only_for_code_that_looks_faster() {
    assert_judges_well(&Model::fit(&records_of_a_rare_gain(), 0).unwrap());
}

#[test]
fn the_judge_compares_three_forks_and_first_that_of_the_best_state() {
    // The worst fork leads to the best state.
    let mut tree = Tree::new("-O3");
    let mut speedups = vec![Some(1.0)];
    for (name, at_fork, after) in [("a", 1.2, 1.0), ("b", 0.5, 2.0), ("c", 1.3, 1.0)] {
        let fork = tree.add(ORIGIN, action(name));
        tree.add(fork, action("next"));
        speedups.extend([Some(at_fork), Some(after)]);
    }
    let mut records = records(2);
    for record in &mut records {
        let (statics, speedups) = (vec![statics(true, 5); 4], speedups.clone());
        record.examples = vec![Example { function: "f".into(), statics, dynamic: None, speedups }];
        record.tree = tree.clone();
    }
    let model = Model::fit(&records, 0).unwrap();
    let look = |states: &[State]| Err::<_, Vec<State>>(states.into());
    let asked = predictor(&model, Learner::Judge, Inputs::Static).1.walk(look, None, &[true; 7]);
    let names: Vec<_> = asked.unwrap_err().into_iter().map(|it| &tree.action(it).name).collect();
    assert_eq!(names, ["b", "c", "a"]);
}

#[test]
fn every_learner_goes_through_a_step_that_loses_to_the_state_that_suits_the_function() {
    for learner in [Learner::Nearest, Learner::Neat, Learner::Forest] {
        let (score, policy) = predictor(model(), learner, Inputs::Static);
        assert_eq!(end(&policy, &statics(true, 5), ALL), FOR_FLOATS, "{learner}");
        assert_eq!(end(&policy, &statics(false, 5), ALL), FOR_BRANCHES, "{learner}");
        assert!(score.speedup > 1.8 && score.over_fixed[0] > 1.3, "{score:?}");
    }
    let (score, policy) = predictor(model(), Learner::Fixed, Inputs::Static);
    assert_eq!(end(&policy, &statics(true, 5), ALL), ALIGN);
    assert!((score.speedup - 1.25).abs() < 1e-9);
    assert_ne!(model().scores().next(), Some(score), "the default is the best");
}

#[test]
fn a_shortlist_covers_what_the_first_choice_does_not() {
    let (_, policy) = predictor(model(), Learner::Fixed, Inputs::Static);
    assert_eq!(policy.shortlist(None, &[], ALL, 5), [ALIGN, FOR_FLOATS, FOR_BRANCHES]);
    assert_eq!(policy.shortlist(Some(FOR_FLOATS), &[], ALL, 2), [FOR_FLOATS, FOR_BRANCHES]);
}

#[test]
fn a_predictor_is_never_fed_another_kind_of_features() {
    let mut records = records(4);
    for (index, example) in records.iter_mut().flat_map(|it| &mut it.examples).enumerate() {
        example.dynamic = Some(dynamic(Kind::Simulated, index % 2 == 0));
    }
    let model = Model::fit(&records, 0).unwrap();
    let (_, policy) = predictor(&model, Learner::Forest, Inputs::Combined(Kind::Simulated));
    let given = |dynamic| walk(&policy, |_| Some(statics(true, 5)), dynamic, ALL);
    assert_eq!(given(Some(dynamic(Kind::Simulated, true))), FOR_FLOATS);
    assert_eq!((given(Some(dynamic(Kind::Counted, true))), given(None)), (ALIGN, ALIGN));
}

#[test]
fn validation_gives_no_credit_for_remembering_a_program() {
    // Each program's two functions are twins, and its neighbours in size want the opposite.
    let mut records = records(12);
    for (index, record) in records.iter_mut().enumerate() {
        let statics = vec![statics(true, 10 * index); 2];
        record.examples = vec![Example { statics, ..record.examples[index % 2].clone() }; 2];
    }
    let model = Model::fit(&records, 0).unwrap();
    assert!(predictor(&model, Learner::Nearest, Inputs::Static).0.speedup < 0.8);
}

#[test]
fn validation_does_not_give_a_program_the_answer_of_its_own_study() {
    let mut records = records(2);
    for record in &mut records {
        record.tree.add(ORIGIN, Action { found_for: Some("p0".into()), ..action("answer") });
        record.examples.iter_mut().for_each(|example| example.speedups.push(Some(5.0)));
    }
    let model = Model::fit(&records, 0).unwrap();
    let speedup = predictor(&model, Learner::Fixed, Inputs::Static).0.speedup;
    assert!((speedup - (5.0f64 * 1.25).sqrt()).abs() < 1e-9, "{speedup}");
}

#[test]
fn records_of_different_trees_are_fitted_on_the_states_that_they_share() {
    let mut records = records(2);
    records[1].tree = Tree::new("-O3");
    records[1].tree.add(ORIGIN, action("align"));
    for example in &mut records[1].examples {
        example.statics.truncate(1);
        example.speedups = vec![Some(1.0), Some(1.25)];
    }
    let model = Model::fit(&records, 0).unwrap();
    let (score, policy) = predictor(&model, Learner::Fixed, Inputs::Static);
    assert_eq!((policy.tree(), score.slowed), (&records[1].tree, 0.0));
    assert!((score.speedup - 1.25).abs() < 1e-9);

    records[1].family = Family::Clang;
    assert!(matches!(Model::fit(&records, 0), Err(FitError::Families(..))));
    assert!(matches!(Model::fit(&records[..1], 0), Err(FitError::TooFew(1))));
}

#[test]
fn the_prior_favours_the_actions_that_helped() {
    let prior = model().prior();
    let factor = |name: &str| prior.iter().find(|(action, _)| action.name == name).unwrap().1;
    assert!(factor("widen") < 1.0 && factor("a") == 1.0 && factor("align") > 1.0, "{prior:?}");
}

#[test]
fn a_file_reads_back_and_one_of_another_format_says_so() {
    let text = model().to_json();
    assert_eq!(&Model::from_json(&text).unwrap(), model());
    for later in [text.replacen("\"format\":2", "\"format\":3", 1), r#"{"format":3}"#.into()] {
        assert!(matches!(Model::from_json(&later), Err(FileError::Format(3))));
    }
    assert!(matches!(Record::from_json(&text), Err(FileError::Syntax(_))));
}

#[test]
fn files_of_every_released_format_open() {
    let model = Model::from_json(include_str!("formats/model-1.json")).unwrap();
    for learner in [Learner::Nearest, Learner::Neat, Learner::Forest] {
        let (_, policy) = predictor(&model, learner, Inputs::Static);
        assert_eq!(end(&policy, &statics(true, 5), ALL), FOR_FLOATS, "{learner}");
    }
    assert_judges_well(&Model::from_json(include_str!("formats/model-2.json")).unwrap());
    for rows in [include_str!("formats/rows-1.json"), include_str!("formats/rows-2.json")] {
        assert_eq!(Record::from_json(rows).unwrap(), records(1)[0]);
    }
}

#[test]
fn the_shipped_models_are_small_and_fit_the_tables_of_actions() {
    for family in [Family::Gcc, Family::Clang] {
        let model = Model::shipped(family).unwrap();
        assert!(model.functions() >= 150 && model.to_json().len() < 1_000_000, "{family}");
        let (_, policy) = model.policy(|score| score.inputs == Inputs::Static).unwrap();
        assert_eq!(Some(policy.tree()), Tree::of(family).as_ref(), "run corpus/rebuild");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..flagtune_testkit::seeded() })]

    #[test]
    fn a_walk_ends_only_where_it_is_allowed_to(
        allowed in prop::array::uniform5(any::<bool>()), has_floats: bool, size in 0..500usize,
    ) {
        prop_assume!(allowed.contains(&true));
        for learner in model().scores().map(|score| score.learner) {
            let (_, policy) = predictor(model(), learner, Inputs::Static);
            prop_assert!(allowed[end(&policy, &statics(has_floats, size), &allowed)]);
            prop_assert!(policy.shortlist(None, &[], &allowed, 5).iter().all(|&it| allowed[it]));
        }
    }

    #[test]
    fn a_damaged_model_is_refused_or_still_works(place in 0.0..1.0f64, digit in "[0-9]{1,2}|-1") {
        let mut text = model().to_json();
        let digits: Vec<usize> = text.match_indices(char::is_numeric).map(|(at, _)| at).collect();
        // The cube favours the tree, which comes first and holds the indices.
        let at = digits[(place.powi(3) * digits.len() as f64) as usize];
        text.replace_range(at..=at, &digit);
        if let Ok(model) = Model::from_json(&text) {
            for wanted in model.scores() {
                let (_, policy) = model.policy(|score| score == wanted).unwrap();
                prop_assert!(end(&policy, &statics(true, 5), ALL) < ALL.len());
            }
        }
    }
}

#[test]
fn a_record_is_completed_by_measuring_only_the_new_actions() {
    let (mut old, mut wider) = (records(1).remove(0), tree());
    let added = wider.add(WIDEN, action("c"));
    assert_eq!(old.lacks_of(&wider), None, "its two functions have one name");
    old.examples[1].function = "g".into();
    let lacking = old.lacks_of(&wider).unwrap();
    let names: Vec<_> = lacking.states().map(|state| &*lacking.action(state).name).collect();
    assert_eq!(names, ["-O3", "widen", "c"]);

    let measured =
        Example { speedups: vec![Some(1.0), Some(0.5), Some(3.0)], ..old.examples[0].clone() };
    let rest = Record { tree: lacking, examples: vec![measured], ..old.clone() };
    let whole = old.completed_by(&rest, &wider).unwrap();
    assert!(whole.covers(&wider));
    let Example { speedups, statics, .. } = &whole.examples[0];
    assert_eq!((speedups[WIDEN], speedups[added]), (Some(0.99), Some(3.0)));
    assert_eq!(*statics, old.examples[0].statics);

    // A new fork needs features that it does not have.
    wider.add(ALIGN, action("c"));
    assert_eq!(old.lacks_of(&wider), None);
}
