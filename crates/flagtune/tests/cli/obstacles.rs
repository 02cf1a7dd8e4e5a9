//! Trials that keep failing for one cause cost little, and the summary names the cure.

use std::fs;

use flagtune_testkit::installed;
use serde_json::Value;

use crate::support::{Project, SHRINKABLE, rejected};

fn has_flag(summary: &Value, flag: &str) -> bool {
    summary["flags"].as_array().unwrap().contains(&flag.into())
}

/// A program that reports half the cost at -O3, and whose result changes in its tenth digit with any
/// licence in floating point. Its baseline is -O2.
fn sensitive_program() -> Project {
    let source = r#"#include <stdio.h>
        int main(void) {
        #if defined __ASSOCIATIVE_MATH__ || defined __RECIPROCAL_MATH__ || defined __FMA__
            puts("sum 1.0000000003");
        #else
            puts("sum 1.0000000000");
        #endif
            printf("cost %d\n", COST);
        }"#;
    let compiler = "#!/bin/sh\ncase \"$*\" in *-O3*) cost=5;; *) cost=10;; esac\n\
                    case \"$*\" in *-DFUSSY*-funroll-loops*a.c*|*a.c*-DFUSSY*-funroll-loops*)\n\
                    echo 'a.c:1:1: error: out of bounds [-Werror=array-bounds]' >&2; exit 1;; esac\n\
                    exec gcc -DCOST=$cost \"$@\"\n";
    let config = "sources = 'a.c'\ncompiler = './my-cc'\nmetric = 'cost (\\d+)'\n";
    let project = Project::new(&[("a.c", source), ("my-cc", compiler), ("flagtune.toml", config)]);
    project.shell("chmod +x my-cc").succeeds();
    project
}

#[test]
fn fast_math_without_a_tolerance_keeps_the_safe_gain_and_says_what_would_admit_it() {
    if !installed(&["gcc"]) {
        return;
    }
    let project = sensitive_program();
    let summary = project.tune("--allow fast-math --trials 12 -- -O2");
    // Two of them are the opening stacks, with a profile and without.
    assert!(has_flag(&summary, "-O3") && rejected(&summary, "output") <= 6, "{summary}");
    project.shell("flagtune status").says("3.0e-10").says("--tolerance 1e-9 would admit");
    let report = fs::read_to_string(project.path(".flagtune/report.html")).unwrap();
    assert!(report.contains("would admit"));

    let summary = project.tune("--allow fast-math --trials 4 --tolerance 1e-9 -- -O2");
    assert_eq!(rejected(&summary, "output"), 0, "{summary}");
}

#[test]
fn an_option_that_never_builds_does_not_take_its_levers_gain_with_it() {
    if !installed(&["gcc"]) {
        return;
    }
    let summary = sensitive_program().tune("--trials 6 --portable --jobs 1 -- -O2 -DFUSSY");
    assert!(has_flag(&summary, "-O3") && rejected(&summary, "build") >= 1, "{summary}");
}

#[test]
fn a_compiler_that_never_builds_is_given_up() {
    let Some(clang) = flagtune_testkit::clang().filter(|_| installed(&["gcc"])) else { return };
    let source = format!("#ifdef __clang__\n#error not for this compiler\n#endif\n{SHRINKABLE}");
    let options = format!("a.c --compiler gcc --compiler {clang} --objective size --trials 24");
    let summary = Project::new(&[("a.c", &source)]).tune(&format!("{options} --strategy random"));
    let reason = summary["recipe"]["not_tried"][0]["reason"].as_str().unwrap();
    assert!(reason.starts_with(&format!("{clang} did not build")), "{summary}");
    assert!(
        reason.contains("not for this compiler") && rejected(&summary, "build") <= 2,
        "{summary}"
    );
}

#[test]
fn a_flag_that_fails_the_check_in_every_finalist_leaves_the_gain_of_the_others() {
    let source = SHRINKABLE.replace(
        "int sum = 0;\n    for (int i = 0; i < 200",
        "int sum = 0;\n#ifdef __OPTIMIZE_SIZE__\nif (argc > 1) return 1;\n#endif\nfor (int i = 0; i < 200",
    );
    let project = Project::new(&[("a.c", &source)]);
    let summary = project.tune("a.c --objective size --trials 14 --check '{exe} test'");
    assert_eq!(summary["outcome"], "improved", "{summary}");
    assert!(!has_flag(&summary, "-Os") && !summary["levels"].to_string().contains("-Os"));
}

#[test]
fn a_search_whose_trials_were_nearly_all_rejected_is_inconclusive() {
    let cases = "a) echo cost 9; echo sum 2.5;; *) echo cost 5; echo sum 2.50001;;";
    let project = Project::with_modes(&["a", "b", "c", "d"], cases, "");
    let ran = project.shell("flagtune tune").succeeds();
    let ran = ran.says("Inconclusive: 3 of 3 trials changed the output").says("--tolerance 1e-5");
    assert!(!ran.stdout.contains("No measurable improvement"));
    assert_eq!(project.shell("flagtune status --json").json()["inconclusive"]["cause"], "output");
}

#[test]
fn a_gain_that_only_the_check_refused_is_inconclusive_but_a_fair_loss_is_not() {
    let tune = |cases, config| {
        Project::with_modes(&["a", "b", "c", "d"], cases, config).shell("flagtune tune").succeeds()
    };
    tune("a) echo cost 9;; *) echo cost 5;;", "check = '[ {mode} = a ]'")
        .says("Inconclusive: the search found a gain, but 3 finalists failed the check");
    tune("a) echo cost 9;; b) exit 1;; *) echo cost 12;;", "")
        .says("No measurable improvement: keep the baseline");
}

#[test]
fn once_a_trial_has_crashed_an_answer_that_seldom_fails_is_run_until_it_does() {
    // The baseline is slow, so that few rounds are planned.
    let cases = "a) sleep 0.1; echo cost 9;; b) exit 1;;
        c) echo >> $OUTSIDE/runs; [ $(wc -l < $OUTSIDE/runs) != 38 ] && echo cost 5;;";
    let summary = Project::with_modes(&["a", "b", "c"], cases, "").tune("");
    assert_eq!(summary["parameters"]["mode"], "a", "{summary}");
}
