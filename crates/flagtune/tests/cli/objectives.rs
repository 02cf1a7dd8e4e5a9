//! Objectives other than time, limits and trade-offs.

use serde_json::json;

use crate::support::Project;

/// Level 0 is the baseline. Each level costs less, and makes the program larger.
fn speed_for_size() -> Project {
    let source = "#include <stdio.h>\nchar table[1 + 20000 * LEVEL] = {1};\n\
                  int main(int argc, char **argv) { printf(\"result %d\\ncost %d\\n\", table[argc - 1], 8 >> LEVEL); return !argv; }";
    let config = "sources = 'a.c'\nmetric = 'cost (\\d+)'\ntrials = 12\nexclude = '*'\n\
                  [[parameter]]\nname = 'level'\nvalues = [0, 1, 2, 3]\nflag = '-DLEVEL={}'\n";
    Project::new(&[("a.c", source), ("flagtune.toml", config)])
}

#[test]
fn a_metric_can_be_maximised_negative_or_read_by_json_path() {
    let project = Project::with_modes(&["2", "8", "0", "-4"], "*) echo cost $1;;", "");
    let highest = project.tune("--maximize");
    assert_eq!((&highest["parameters"]["mode"], &highest["speedup"]), (&json!("8"), &json!(4.0)));
    assert_eq!(project.tune("")["parameters"]["mode"], "-4");

    project.write("work.sh", r#"echo "{\"result\": 42, \"runs\": [{\"score\": $1}]}""#);
    assert_eq!(project.tune("--metric '$.runs[0].score' --maximize")["parameters"]["mode"], "8");
}

#[test]
fn the_best_under_a_limit_on_a_second_objective_wins() {
    let project = speed_for_size();
    assert_eq!(project.tune("--limit size=50KB")["parameters"]["level"], 2);
    project
        .shell("flagtune tune --limit size=10")
        .exits(1)
        .says("Nothing that was tried keeps the limits");
}

#[test]
fn a_slower_answer_is_given_when_only_it_keeps_the_limit() {
    let project = speed_for_size();
    project.shell("echo 'default = 3' >> flagtune.toml").succeeds();
    let summary = project.tune("--limit size=30KB");
    assert_eq!(summary["parameters"]["level"], 1);
    assert!((summary["speedup"].as_f64().unwrap() - 0.25).abs() < 1e-9);
}

#[test]
fn the_trade_off_front_runs_from_the_fastest_to_the_smallest() {
    let summary = speed_for_size().tune("--versus size");
    let front = summary["front"].as_array().unwrap();
    let speedups: Vec<_> =
        front.iter().map(|point| point["speedup"].as_f64().unwrap().round()).collect();
    assert_eq!(speedups, [8.0, 4.0, 2.0, 1.0]);
    assert!(front.is_sorted_by(|a, b| a["versus"].as_f64() > b["versus"].as_f64()));
}

#[test]
fn peak_memory_and_counters_are_the_workloads_own() {
    let source = "#include <stdio.h>\n#include <stdlib.h>\n#include <sys/mman.h>\n\
        int main(int argc, char **argv) { long n = atol(argv[argc - 1]) << 20; \
        volatile char *p = mmap(0, n, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \
        madvise((void *)p, n, MADV_NOHUGEPAGE); for (long i = 0; i < n; i += 4096) p[i] = 1; puts(\"done\"); }";
    let config = "sources = 'a.c'\nrun = '{exe} {megabytes}'\ntrials = 3\nexclude = '*'\n\
                  [[parameter]]\nname = 'megabytes'\nvalues = [16, 1, 24]\n";
    let project = Project::new(&[("a.c", source), ("flagtune.toml", config)]);
    let summary = project.tune("--objective memory");
    assert_eq!(summary["parameters"]["megabytes"], 1);
    assert!(summary["workloads"][0]["tuned"][0].as_f64() < Some(4e6), "{summary}");

    let counted = project.shell("flagtune tune --objective counter:page-faults");
    match counted.status {
        Some(2) => flagtune_testkit::skip(&counted.says("does not count").stderr),
        _ => drop(counted.succeeds().says("megabytes = 1\n")),
    }
}

#[test]
fn a_benchmark_harness_is_judged_by_its_own_figure_not_by_wall_time() {
    let config = "run = 'sh bench.sh {ns}'\ntrials = 2\nunchecked = true\n[[parameter]]\nname = 'ns'\nvalues = [900, 300]\n";
    let bench = "[ $1 = 900 ] || sleep 0.05\necho \"BM_sum    $1 ns    $1 ns    $((900000 / $1))\"";
    let project = Project::new(&[("flagtune.toml", config), ("bench.sh", bench)]);
    project.shell("flagtune tune").succeeds().says("Google Benchmark").says("3.000x better");
}
