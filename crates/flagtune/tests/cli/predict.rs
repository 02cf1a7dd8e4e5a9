//! `predict`, and `auto`'s use of it.

use flagtune_predict::{Action, Example, ORIGIN, Record, Tree, static_names};
use flagtune_testkit::{clang, installed};
use flagtune_toolchain::Family;
use serde_json::{Value, json};

use crate::support::Project;

pub const SCALE: &str = "
__attribute__((noinline)) float scale(float *v, int n) {
    for (int r = 0; r < 4000; r++) for (int i = 0; i < n; i++) v[i] = v[i] * 0.5f + 1.0f;
    return v[n / 2];
}";

pub const STEPS: &str = "
__attribute__((noinline)) long steps(long n) {
    long total = 0;
    for (long i = 1; i < n; i++) for (long x = i; x > 1; total++) x = x & 1 ? 3 * x + 1 : x / 2;
    return total;
}";

const MAIN: &str = r#"
#include <stdio.h>
float scale(float *, int), v[8000];
long steps(long);
int main(void) { printf("%f %ld\n", scale(v, 8000), steps(20000)); }"#;

fn program() -> Project {
    Project::new(&[("scale.c", SCALE), ("steps.c", STEPS), ("main.c", MAIN)])
}

/// With `picky`, a GCC that runs `fault` when it is to compile `steps.c` with `-fno-gcse`.
fn program_whose_compiler_trips(fault: &str) -> Project {
    let project = program();
    let script = format!(
        r#"#!/bin/sh
        case "$*" in *-fno-gcse*steps.c* | *steps.c*-fno-gcse*) {fault}; esac
        exec gcc "$@""#
    );
    project.write("picky", &script);
    project.shell("chmod +x picky").succeeds();
    project
}

fn predict(project: &Project, arguments: &str) -> Value {
    project.shell(&format!("flagtune predict --json *.c {arguments}")).succeeds().json()
}

fn flags(text: &str) -> Action {
    Action { name: text.into(), flags: text.into(), ..Action::default() }
}

/// Trains `m.json` to give each function the actions beside it. A function without features stands
/// for any.
fn teach(project: &Project, family: Family, lessons: &[(&Value, &[Action])]) {
    let mut tree = Tree::new("-O3");
    let mut add =
        |steps: &[Action]| steps.iter().fold(ORIGIN, |at, step| tree.add(at, step.clone()));
    let states: Vec<_> = lessons.iter().map(|(_, steps)| add(steps)).collect();
    let examples = lessons.iter().zip(states).map(|((function, _), best)| {
        let value = |name: &str| function["features"][name][0].as_f64().unwrap_or(1.0);
        Example {
            function: "f".into(),
            statics: vec![static_names().into_iter().map(value).collect(); tree.forks().len()],
            dynamic: None,
            speedups: tree.states().map(|it| Some(if it == best { 2.0 } else { 1.0 })).collect(),
        }
    });
    train(project, family, &tree, &examples.collect::<Vec<_>>());
}

/// Trains `m.json` on two programs that both have these examples.
fn train(project: &Project, family: Family, tree: &Tree, examples: &[Example]) {
    for program in ["a", "b"] {
        let (compiler, cpu, provenance) = Default::default();
        let (tree, examples) = (tree.clone(), examples.to_vec());
        let record =
            Record { program: program.into(), family, compiler, cpu, provenance, tree, examples };
        project.write(&format!("{program}.rows.json"), &record.to_json());
    }
    project.shell("flagtune train *.rows.json --output m.json").succeeds();
}

/// A prediction of these steps, with the features that GCC gives along them.
fn features(project: &Project, steps: &[Action]) -> Value {
    teach(project, Family::Gcc, &[(&Value::Null, steps)]);
    predict(project, "--compiler gcc --model m.json --show-features --learner fixed")
}

fn function<'a>(prediction: &'a Value, name: &str) -> &'a Value {
    let mut functions = prediction["functions"].as_array().unwrap().iter();
    functions.find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name}: {prediction}"))
}

#[test]
fn each_file_takes_its_functions_options_but_the_instruction_set_is_shared() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = program();
    let shown = features(&project, &[flags("-O2")]);
    let [scale, steps] = ["scale", "steps"].map(|name| function(&shown, name));
    assert_eq!(steps["features"]["float_operations"][0], 0.0);
    assert!(scale["features"]["float_vectors"][0].as_f64() > Some(0.0));

    teach(
        &project,
        Family::Gcc,
        &[(scale, &[flags("-funroll-loops")]), (steps, &[flags("-ftracer")])],
    );
    let own = "--compiler gcc --model m.json --learner nearest";
    let prediction = predict(&project, own);
    assert_eq!(
        prediction["files"],
        json!({ "scale.c": ["-funroll-loops"], "steps.c": ["-ftracer"] })
    );
    assert_eq!(prediction["flags"], json!([]));

    let line =
        project.shell(&format!("flagtune predict *.c {own} --format flags")).succeeds().stdout;
    // One list is the hottest function's, and on a busy machine that may be either.
    assert!(["-funroll-loops", "-ftracer"].contains(&line.trim()), "{line}");

    let native = flags("-march=native -mcpu=native");
    teach(&project, Family::Gcc, &[(scale, &[native]), (steps, &[flags("-ftracer")])]);
    let prediction = predict(&project, own);
    let is_native =
        |it: &Value| ["-march", "-mcpu"].iter().any(|flag| it.to_string().contains(flag));
    let leads = prediction["functions"][0]["name"] == "scale";
    assert_eq!(is_native(&prediction["flags"]), leads, "{prediction}");
    assert!(!is_native(&prediction["files"]), "{prediction}");
}

#[test]
fn features_are_extracted_again_after_a_step() {
    if !installed(&["gcc"]) || !cfg!(target_arch = "x86_64") {
        return;
    }
    let prediction = features(&program(), &[flags("-march=native"), flags("-funroll-loops")]);
    let scale = function(&prediction, "scale");
    assert_eq!(scale["steps"], json!(["-march=native", "-funroll-loops"]));
    assert_eq!(scale["features_after"], json!([[], ["-march=native"]]));
    let wide = &scale["features"]["wide_vectors"];
    assert!(wide[0] == 0.0 && wide[1].as_f64() > Some(0.0), "{scale}");
}

#[test]
fn the_judge_takes_another_recipe_only_for_the_file_that_it_vectorises() {
    if !installed(&["gcc"]) {
        return;
    }
    let mut tree = Tree::new("-O3");
    let scalar = tree.add(ORIGIN, flags("-fno-tree-loop-vectorize"));
    tree.add(scalar, flags("-ftracer"));
    let code = |vectors| {
        let count = |name| if name == "float_vectors" { vectors } else { 0.0 };
        static_names().into_iter().map(count).collect()
    };
    let example = |vectors, speedup| Example {
        function: "f".into(),
        statics: vec![code(vectors), code(0.0)],
        dynamic: None,
        speedups: vec![Some(1.0), Some(speedup), Some(0.5 * speedup)],
    };
    let project = program();
    let examples = [vec![example(0.0, 1.5); 20], vec![example(9.0, 0.25); 5]].concat();
    train(&project, Family::Gcc, &tree, &examples);

    let prediction = predict(&project, "--compiler gcc --model m.json --learner judge");
    assert_eq!(function(&prediction, "scale")["flags"], json!([]));
    assert_eq!(prediction["files"], json!({ "steps.c": ["-fno-tree-loop-vectorize"] }));
}

#[test]
fn an_option_that_the_baseline_names_is_kept_and_the_rest_of_its_action_is_taken() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = program();
    let action = flags("--param=max-unswitch-insns=400 -ftracer");
    teach(&project, Family::Gcc, &[(&Value::Null, &[action])]);
    let prediction =
        predict(&project, "--compiler gcc --model m.json -- --param=max-unswitch-insns=9");
    assert_eq!(prediction["flags"], json!(["-ftracer"]));
}

#[test]
fn the_steps_after_the_instruction_set_are_taken_where_it_may_not_change() {
    if !installed(&["gcc"]) || !cfg!(target_arch = "x86_64") {
        return;
    }
    let project = program();
    teach(&project, Family::Gcc, &[(&Value::Null, &[flags("-march=native"), flags("-ftracer")])]);
    for limit in ["--portable", "-- -march=x86-64-v2"] {
        let prediction = predict(&project, &format!("--compiler gcc --model m.json {limit}"));
        assert_eq!(prediction["flags"], json!(["-ftracer"]));
        assert_eq!(prediction["functions"][0]["steps"], json!(["-ftracer"]));
    }
}

#[test]
fn a_prediction_that_takes_for_ever_to_compile_gives_up_only_its_last_fork() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = program_whose_compiler_trips("sleep 600");
    let steps = ["-ftracer", "-fno-gcse", "-funroll-loops"].map(flags);
    let lessons = [&steps[..], &steps[..], &steps[..1]].map(|steps| (&Value::Null, steps));
    teach(&project, Family::Gcc, &lessons);
    let line = "flagtune predict --json --show-features --feature-set static --model m.json";
    let ran = project.shell(&format!("{line} --compiler $PWD/picky *.c")).succeeds();
    assert_eq!(ran.says("A prediction").json()["flags"], json!(["-ftracer"]));
}

#[test]
fn an_alternative_that_does_not_build_is_not_listed() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = program_whose_compiler_trips("exit 1");
    let actions = ["-ftracer", "-fno-gcse", "-funroll-loops"].map(|it| [flags(it)]);
    teach(&project, Family::Gcc, &actions.each_ref().map(|steps| (&Value::Null, &steps[..])));
    let prediction = predict(&project, "--compiler $PWD/picky --model m.json --top 3");
    assert_eq!(prediction["alternatives"], json!([["-funroll-loops"]]));
}

#[test]
fn an_allowed_class_is_used() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = program();
    teach(&project, Family::Gcc, &[(&Value::Null, &[flags("-O2")])]);
    let prediction = predict(&project, "--compiler gcc --model m.json --allow fast-math");
    assert!(prediction["flags"].to_string().contains("-fassociative-math"), "{prediction}");
}

#[test]
fn verifying_proves_a_gain_and_withdraws_a_prediction_that_changes_the_output() {
    if !installed(&["gcc"]) || !cfg!(target_arch = "x86_64") {
        return;
    }
    let source = r#"
        #include <stdio.h>
        #include <unistd.h>
        int main(void) {
        #ifdef __SSE4_2__
            puts(WHEN_NATIVE);
        #else
            puts("same"), usleep(20000);
        #endif
        }"#;
    let project = Project::new(&[("a.c", source)]);
    teach(&project, Family::Gcc, &[(&Value::Null, &[flags("-march=native")])]);
    let run = |more: &str, word: &str| {
        let line = "flagtune predict a.c --compiler gcc --model m.json";
        project.shell(&format!("{line} {more} -- '-DWHEN_NATIVE=\"{word}\"'"))
    };
    run("", "same").succeeds().says("unmeasured").says("-march=");
    let proved = run("--verify --json", "same").succeeds().json();
    assert!(
        proved["outcome"] == "improved" && proved["interval"][0].as_f64() > Some(1.0),
        "{proved}"
    );
    run("--verify --limit size=1", "same").exits(1).says("broke a limit");
    run("--format flags", "other").exits(1).says("changed the output");
    let withdrawn = run("--verify --json", "other").exits(1).json();
    assert_eq!((&withdrawn["outcome"], &withdrawn["flags"]), (&json!("rejected"), &json!([])));
}

#[test]
fn a_prediction_that_changes_the_output_gives_way_to_an_alternative() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = program();
    project.write("main.c", &MAIN.replace("20000", "20000 + MORE"));
    let script = r#"#!/bin/sh
        case "$*" in *-ftracer*) exec gcc -DMORE=1 "$@"; esac
        exec gcc -DMORE=0 "$@""#;
    project.write("faulty", script);
    project.shell("chmod +x faulty").succeeds();
    let actions = ["-ftracer", "-funroll-loops"].map(|it| [flags(it)]);
    teach(&project, Family::Gcc, &actions.each_ref().map(|steps| (&Value::Null, &steps[..])));
    let prediction = predict(&project, "--compiler $PWD/faulty --model m.json --top 2");
    assert_eq!(prediction["flags"], json!(["-funroll-loops"]));
    assert_eq!(prediction["alternatives"], json!([]));
}

#[test]
fn the_shipped_models_propose_no_experimental_option() {
    let Some(clang) = clang().filter(|_| installed(&["gcc"])) else { return };
    let project = Project::new(&[("a.c", crate::support::SHRINKABLE)]);
    for compiler in ["gcc", &clang] {
        let line = format!("--compiler {compiler} --top 5 --learner fixed");
        let said = predict(&project, &line).to_string();
        for option in ["nest-optimize", "dfa-jump", "-polly", "loop-distribute"] {
            assert!(!said.contains(option), "{said}");
        }
    }
}

#[test]
fn a_prediction_of_passes_is_exported() {
    let Some(clang) = clang() else { return };
    let project = program();
    let edit = Action { passes: vec!["drop slp-vectorizer".into()], ..Action::default() };
    teach(&project, Family::Clang, &[(&Value::Null, &[edit])]);
    let line = format!("--compiler {clang} --model m.json");
    let pipeline = predict(&project, &line)["passes"]["scale.c"].as_str().unwrap().to_owned();
    assert!(pipeline.contains("loop-vectorize") && !pipeline.contains("slp-vectorizer"));
    assert_eq!(predict(&project, &format!("{line} --exclude passes"))["passes"], json!({}));
    project
        .shell(&format!("flagtune predict *.c {line} --format wrapper"))
        .succeeds()
        .says("loop-vectorize");
}

#[test]
fn a_model_that_does_not_fit_is_refused_with_the_reason() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = Project::new(&[("a.c", "int main(void) {}"), ("later.json", r#"{"format": 7}"#)]);
    teach(&project, Family::Clang, &[(&Value::Null, &[flags("-O2")])]);
    for (arguments, reason) in [
        ("predict --model m.json", "was trained for"),
        ("tune --unchecked --model m.json", "was trained for"),
        ("predict --model later.json", "it has format 7"),
        ("predict --model a.c", "not such a file"),
        ("predict --model missing.json", "cannot be read"),
        ("predict --objective size", "only of speed"),
        ("predict --model none", "no model to predict with"),
    ] {
        project.shell(&format!("flagtune {arguments} a.c --compiler gcc")).exits(2).says(reason);
    }
}

#[test]
fn auto_tries_a_prediction_once_right_after_its_first_trial() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = program();
    teach(&project, Family::Gcc, &[(&Value::Null, &[flags("-fno-ivopts")])]);
    for trials in [2, 4] {
        project.tune(&format!(
            "*.c --compiler gcc --model m.json --only flags --jobs 1 --trials {trials}"
        ));
    }
    let csv = project.shell("flagtune export --format csv").succeeds().stdout;
    let searched: Vec<_> = csv.lines().filter(|line| line.contains(",search,")).collect();
    let predicted: Vec<_> = searched.iter().map(|line| line.contains("predicted")).collect();
    assert_eq!(predicted, [false, true, false, false], "{csv}");
    assert!(searched[1].contains("-fno-ivopts"));
}
