//! The answer asks no more of a processor than its gain needs, and says what it asks.
#![cfg(target_arch = "x86_64")]

use std::fs;

use serde_json::Value;

use crate::support::Project;

/// A program whose reported cost depends on what it was compiled for, so that nothing is timed.
fn costing(cost: &str) -> Option<Project> {
    if !is_x86_feature_detected!("avx2") {
        flagtune_testkit::skip("this processor lacks AVX2");
        return None;
    }
    let macros = ["__SSE4_2__", "__AVX2__", "__AES__", "TUNED"]
        .map(|name| format!("#ifndef {name}\n#define {name} 0\n#endif\n"));
    let source = format!(
        "#include <stdio.h>\n{}int main(void) {{ printf(\"sum 7\\ncost %d\\n\", {cost}); }}\n",
        macros.concat()
    );
    Some(Project::new(&[
        ("a.c", &source),
        ("flagtune.toml", "sources = 'a.c'\nmetric = 'cost (\\d+)'\n"),
    ]))
}

fn target_flags(summary: &Value) -> Vec<&str> {
    let flags = summary["flags"].as_array().unwrap().iter().filter_map(Value::as_str);
    let targets = ["-march=", "-mtune=", "-Ctarget-cpu="];
    flags.filter(|flag| targets.iter().any(|start| flag.starts_with(start))).collect()
}

#[test]
fn the_answer_has_the_lowest_level_that_keeps_the_gain() {
    for compiler in ["cc".into()].into_iter().chain(flagtune_testkit::clang()) {
        for (cost, level) in [
            ("1000 - 500 * __SSE4_2__", "x86-64-v2"),
            ("1000 - 500 * __SSE4_2__ - 4 * __AVX2__", "x86-64-v2"),
            ("1000 - 200 * __SSE4_2__ - 300 * __AVX2__", "x86-64-v3"),
        ] {
            let Some(project) = costing(cost) else { return };
            let summary = project.tune(&format!("--trials 1 --compiler {compiler}"));
            assert_eq!(target_flags(&summary), [format!("-march={level}")], "{cost}");
            assert!(summary["instruction_set"].as_str().unwrap().starts_with(level));
        }
    }
}

#[test]
fn the_summary_the_report_and_explain_name_the_level() {
    let Some(project) = costing("1000 - 500 * __AVX2__") else { return };
    let needs = "needs a processor with x86-64-v3 (AVX2)";
    project.shell("flagtune tune --trials 1").succeeds().says(needs);
    assert!(fs::read_to_string(project.path(".flagtune/report.html")).unwrap().contains(needs));
    let effect = &project.shell("flagtune explain --json").json()["effects"][0];
    assert!(effect["name"].as_str().unwrap().starts_with("-march=x86-64-v3"), "{effect}");
    assert!((effect["speedup"].as_f64().unwrap() - 2.0).abs() < 1e-9);
}

#[test]
fn the_processor_is_named_only_for_what_no_level_has() {
    let Some(project) = costing("1000 - 500 * __AES__") else { return };
    let summary = project.tune("--trials 1");
    assert!(summary["instruction_set"].as_str().unwrap().starts_with("the instructions of"));
}

#[test]
fn a_trifling_gain_is_not_worth_an_instruction_set() {
    let Some(project) = costing("1000 - 5 * __AVX2__") else { return };
    let summary = project.tune("--trials 1");
    assert_eq!((target_flags(&summary), &summary["instruction_set"]), (vec![], &Value::Null));
}

#[test]
fn a_gain_from_scheduling_for_the_processor_is_kept_by_mtune() {
    let wrapper = "#!/bin/sh
        case \"$*\" in
            *-mtune=*) tuned=-DTUNED;;
            *-march=x86-64*) ;;
            *-march=*) tuned=-DTUNED;;
        esac
        exec cc $tuned \"$@\"\n";
    for (cost, expected) in [
        ("1000 - 500 * TUNED", &["-mtune="][..]),
        ("1000 - 300 * TUNED - 300 * __AVX2__", &["-march=x86-64-v3", "-mtune="]),
    ] {
        let Some(project) = costing(cost) else { return };
        project.write("my-cc", wrapper);
        project.shell("chmod +x my-cc").succeeds();
        let summary = project.tune("--trials 1 --compiler ./my-cc");
        let flags = target_flags(&summary);
        let matches = flags.iter().zip(expected).all(|(flag, start)| flag.starts_with(start));
        assert!(matches && flags.len() == expected.len(), "{flags:?}");
    }
}

#[test]
fn a_cargo_answer_has_a_level_too() {
    let Some(project) = costing("") else { return };
    project.write("flagtune.toml", "metric = 'cost (\\d+)'\n");
    project.write("Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n[[bin]]\nname = 'a'\npath = 'a.rs'\n");
    project.write(
        "a.rs",
        r#"fn main() { println!("sum 7\ncost {}", if cfg!(target_feature = "sse4.2") { 5 } else { 9 }) }"#,
    );
    assert_eq!(target_flags(&project.tune("--bin a --trials 1")), ["-Ctarget-cpu=x86-64-v2"]);
}

#[test]
fn a_target_caps_what_the_search_may_use() {
    let cost = "1000 - 100 * __SSE4_2__ - 200 * __AVX2__ - 400 * __AES__";
    for compiler in ["cc".into()].into_iter().chain(flagtune_testkit::clang()) {
        for (target, speedup) in [("x86-64-v2", 1000.0 / 900.0), ("x86-64-v3", 1000.0 / 700.0)] {
            let Some(project) = costing(cost) else { return };
            let only = "--trials 1 --only isa --model none";
            let summary = project.tune(&format!("--target {target} --compiler {compiler} {only}"));
            assert_eq!(target_flags(&summary), [format!("-march={target}")]);
            assert!((summary["speedup"].as_f64().unwrap() - speedup).abs() < 1e-6, "{summary}");
        }
    }
    let Some(project) = costing(cost) else { return };
    project.shell("flagtune tune --target v3").exits(2).says("does not know the --target v3");
    project.shell("flagtune tune --target 'a b'").exits(2).says("must name a level");
    let above = project.shell("flagtune tune --target x86-64-v2 --trials 1 --only flags -- -mavx2");
    above.succeeds().says("The baseline's own flags need AVX2");
}
