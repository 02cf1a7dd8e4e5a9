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
fn a_compiler_that_hangs_costs_one_trial_and_not_the_budget() {
    if !installed(&["gcc"]) {
        return;
    }
    let compiler = "#!/bin/sh\ncase \"$*\" in *-DHANG*a.c*|*a.c*-DHANG*) echo $$ >> $OUTSIDE/pids; exec sleep 600;; esac\nexec gcc \"$@\"\n";
    let project = Project::new(&[("a.c", SHRINKABLE), ("slow-gcc", compiler)]);
    project.shell("chmod +x slow-gcc").succeeds();
    let summary = project.tune(
        "a.c --compiler $PWD/slow-gcc --objective size --exclude '*' --include -DHANG --budget 6s",
    );
    assert_eq!(summary["outcome"], "no_improvement");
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
