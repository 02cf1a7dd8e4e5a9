//! Every figure beside the answer is one that the user could have.

use std::fs;

use flagtune_testkit::installed;
use serde_json::Value;

use crate::support::{Project, SHRINKABLE};

fn names<'a>(summary: &'a Value, list: &str) -> Vec<&'a str> {
    summary[list].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

/// A program that reports a lower cost, and perhaps another sum, where the `condition` holds.
fn cheaper_if(condition: &str, cost: u32, sum: u32) -> Project {
    let source = format!(
        "#include <stdio.h>\nint main(void) {{\n#if {condition}\n\
         puts(\"sum {sum}\\ncost {cost}\");\n#else\nputs(\"sum 7\\ncost 100\");\n#endif\n}}\n"
    );
    let config = "sources = 'a.c'\ncompiler = 'gcc'\nmetric = 'cost (\\d+)'\ntrials = 1\n";
    Project::new(&[("a.c", &source), ("flagtune.toml", config)])
}

#[test]
fn an_installed_compiler_is_in_the_recipe_only_if_it_gives_a_better_answer() {
    let Some(_) = flagtune_testkit::clang().filter(|_| installed(&["gcc"])) else { return };
    let has_clang = |cost, sum, more: &str| {
        let project = cheaper_if("__clang__", cost, sum);
        project.shell("sed -i /^compiler/d flagtune.toml").succeeds();
        let summary = project.tune(&format!("--only compiler {more}"));
        assert_eq!(summary["outcome"], "no_improvement", "the plain answer keeps the compiler");
        summary["recipe"]["steps"][0]["kind"] == "compiler"
    };
    assert!(has_clang(50, 7, ""));
    assert!(!has_clang(200, 7, ""), "a loss");
    assert!(!has_clang(50, 8, ""), "another result");
    assert!(!has_clang(50, 7, "--check '{exe} | grep 100'"), "a failed check");
}

/// Built for size, the program fails once: on the run with this number.
fn failing_once_for_size(run: u32) -> Project {
    let source = SHRINKABLE.replace(
        "return argv == 0;",
        "#ifdef __OPTIMIZE_SIZE__\n return 3;\n#endif\n return argv == 0;",
    );
    let script =
        format!("$1 && exit\necho >> $OUTSIDE/runs\n[ $(wc -l < $OUTSIDE/runs) != {run} ]\n");
    let config = "sources = 'a.c'\nobjective = 'size'\nrun = 'sh run.sh {exe}'\ntrials = 4\n";
    Project::new(&[("a.c", &source), ("run.sh", &script), ("flagtune.toml", config)])
}

#[test]
fn a_level_that_failed_once_is_not_listed_whenever_that_was() {
    // These fall in the search, among the levels' own runs, and in the confirmation.
    for run in [1, 3, 5] {
        let project = failing_once_for_size(run);
        let summary = project
            .tune("--exclude '-f*' --exclude '-m*' --exclude '-W*' --exclude '--*' --exclude -Oz");
        assert_eq!(names(&summary, "levels"), ["-O2", "-O3"], "{summary}");
        assert_ne!(summary["flags"][0], "-Os", "{summary}");
        project.shell("flagtune status").says("-Os is not listed");
        let report = fs::read_to_string(project.path(".flagtune/report.html")).unwrap();
        assert!(report.contains("is not listed"));
    }
}

#[test]
fn the_best_so_far_does_not_climb_on_a_machine_that_flatters_every_newcomer() {
    // All but the baseline truly cost half as much. But the latest to be seen is a tenth cheaper,
    // which wins it a race, and the machine gets faster with every run.
    let script = r#"echo $1 >> $OUTSIDE/runs
        awk -v n=$1 '!seen[$1]++ { latest = $1 }
            END { printf "cost %d\n", (n == 0 ? 2e6 : n == latest ? 9e5 : 1e6) * 0.997 ^ NR }' $OUTSIDE/runs"#;
    let config = "run = 'sh work.sh {n}'\nmetric = 'cost (\\d+)'\ntrials = 15\n\
                  [[parameter]]\nname = 'n'\nrange = [0, 1000]\ndefault = 0\n";
    let project = Project::new(&[("work.sh", script), ("flagtune.toml", config)]);
    project.tune("");
    let csv = project.shell("flagtune export --format csv").succeeds().stdout;
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap);
    let leaders: Vec<f64> =
        rows.filter(|row| &row[7] == "true").map(|row| row[6].parse().unwrap()).collect();
    assert!(leaders.len() >= 8, "{leaders:?}");
    assert!(leaders.iter().all(|speedup| (1.9..2.4).contains(speedup)), "{leaders:?}");
}
