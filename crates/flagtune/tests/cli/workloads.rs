//! Several workloads: weights, a cap on regressions, and held-out ones.

use crate::support::Project;

/// Each mode is the costs of workloads `a` and `b`; a cost of 0 crashes.
fn study(modes: &[&str], workloads: &str) -> Project {
    let config = format!(
        "metric = 'cost (\\d+)'\ntrials = 9\n{workloads}\n[[parameter]]\nname = 'm'\nvalues = {modes:?}\n"
    );
    let script = "echo $1 >> $OUTSIDE/runs-$2; cost=$(echo $1 | cut -d/ -f$2); [ $cost != 0 ] && echo cost $cost";
    Project::new(&[("flagtune.toml", &config), ("w.sh", script)])
}

#[test]
fn weights_decide_between_workloads_and_a_cap_protects_the_lighter() {
    let workloads = "workload = [{ run = 'sh w.sh {m} 1', weight = 9 }, { run = 'sh w.sh {m} 2' }]";
    let project = study(&["100/100", "50/150", "80/100", "100/20"], workloads);
    assert_eq!(project.tune("")["parameters"]["m"], "50/150");
    assert_eq!(project.tune("--max-regression 5%")["parameters"]["m"], "80/100");
}

#[test]
fn a_winner_that_crashes_or_loses_on_a_held_out_workload_gives_way_to_the_next() {
    let project = study(
        &["100/100", "10/0", "20/120", "50/90", "70/10"],
        "run = 'sh w.sh {m} 1'\nheld-out = 'sh w.sh {m} 2'",
    );
    let summary = project.tune("");
    assert_eq!(summary["parameters"]["m"], "50/90");
    assert_eq!(summary["workloads"][1]["held_out"], true);
    assert!(!project.outside("runs-2").contains("70/10"), "the search saw the held-out workload");
}
