//! Candidates that misbehave are stopped, and the search goes on.

use flagtune_testkit::installed;

use crate::support::{Project, SHRINKABLE, eventually, is_alive, rejected};

#[test]
fn workloads_that_hang_fork_flood_read_or_eat_memory_lose_and_leave_nothing_running() {
    let cases = r#"
        base) echo cost 9;;
        hang) sleep 600 & echo $! >> $OUTSIDE/pids; wait;;
        fork) sleep 600 & echo $! >> $OUTSIDE/pids; echo cost 8;;
        flood) yes;;
        read) read line; echo cost 7;;
        eat) awk 'BEGIN { for (;;) hoard[n++] = sprintf("%1000d", n) }';;
        good) echo cost 5;;"#;
    let modes = ["base", "hang", "fork", "flood", "read", "eat", "good"];
    let project = Project::with_modes(&modes, cases, "memory-limit = '100MB'");
    let summary = project.tune("");
    assert_eq!(summary["parameters"]["mode"], "good");
    assert_eq!(rejected(&summary, "timeout") + rejected(&summary, "run"), 3, "{summary}");
    let pids = project.outside("pids");
    assert!(pids.lines().count() >= 2);
    eventually("strays to end", || !pids.lines().any(is_alive));
}

#[test]
fn a_compiler_that_hangs_costs_one_trial() {
    if !installed(&["gcc"]) {
        return;
    }
    let compiler = "#!/bin/sh\ncase \"$*\" in *-DHANG*a.c*|*a.c*-DHANG*) echo $$ >> $OUTSIDE/pids; exec sleep 600;; esac\nexec gcc \"$@\"\n";
    let project = Project::new(&[("a.c", SHRINKABLE), ("slow-gcc", compiler)]);
    project.shell("chmod +x slow-gcc").succeeds();
    let summary = project.tune(
        "a.c --compiler $PWD/slow-gcc --objective size --exclude '*' --include -DHANG --trials 1",
    );
    assert_eq!(rejected(&summary, "build"), 1);
    let pids = project.outside("pids");
    assert_eq!(pids.lines().count(), 1);
    eventually("the compiler to end", || !pids.lines().any(is_alive));
}

#[test]
fn credentials_that_a_workload_prints_are_not_stored() {
    let cases = "base) echo cost 9;; leak) echo \"denied: $DEPLOY_TOKEN\"; exit 1;;";
    let project = Project::with_modes(&["base", "leak"], cases, "");
    project
        .shell("DEPLOY_TOKEN=made-up-0123456789 flagtune tune")
        .succeeds()
        .says("denied: $DEPLOY_TOKEN");
    project.shell("grep -r made-up-0123456789 .flagtune").exits(1);
}

#[test]
fn one_stalled_run_of_the_baseline_or_a_candidate_does_not_hide_a_gain() {
    for (pause, run) in [("0.2", 2), ("0.02", 1)] {
        let script = format!(
            "echo >> $OUTSIDE/$1; [ $1 = {pause} ] && [ $(wc -l < $OUTSIDE/$1) = {run} ] && sleep 0.5; sleep $1; echo ok"
        );
        let config = "run = 'sh w.sh {pause}'\ntrials = 1\n[[parameter]]\nname = 'pause'\nvalues = [0.2, 0.02]";
        let summary = Project::new(&[("w.sh", &script), ("flagtune.toml", config)]).tune("");
        assert_eq!(summary["parameters"]["pause"], 0.02, "{summary}");
    }
}

#[test]
fn when_the_baseline_stops_working_no_candidate_is_blamed() {
    let project = Project::with_modes(
        &["9", "5"],
        "*) [ $1 = 9 ] || touch $OUTSIDE/broken; [ ! -e $OUTSIDE/broken ] && echo cost $1;;",
        "",
    );
    project.shell("flagtune tune").exits(1).says("the baseline ran before, but now fails");
    assert_eq!(project.shell("flagtune status --json").json()["trials"], 0);
}
