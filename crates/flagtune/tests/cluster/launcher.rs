//! A launcher template, which also lets a test give each worker a world of its own.

use std::thread;
use std::time::Duration;

use flagtune_testkit::{installed, skip};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Project, stop};
use crate::{assert_whole, assert_workers_end, make_project, slow_study, worker_names, worker_on};

const THREE_HOSTS: &str = "launcher = 'sh launch.sh {host} {command}'\nhosts = ['a', 'b', 'odd']\n";

/// The host `odd` starts its worker through `oddly`.
fn with_an_odd_host(oddly: &str) -> Project {
    let project = make_project(THREE_HOSTS);
    let script = format!(
        "host=$1; shift; echo \"Welcome to $host\"\n[ $host = odd ] || exec \"$@\"\n{oddly} \"$@\"\n"
    );
    project.write("launch.sh", &script);
    project
}

#[test]
fn a_worker_with_another_compiler_is_refused_with_the_reason() {
    if !installed(&["make"]) {
        return;
    }
    let other = "cp $(realpath $(command -v cc)) $OUTSIDE/cc
        GCC_EXEC_PREFIX=$(cc -print-search-dirs | sed -n '1s|^install: \\(.*/gcc/\\).*|\\1|p') PATH=$OUTSIDE:$PATH";
    let ran = with_an_odd_host(other).shell("flagtune tune --json").succeeds();
    let ran = ran.says("on odd: it differs from the other workers in: the compiler");
    assert_eq!(worker_names(&ran.json()), ["a", "b"]);
}

#[test]
fn a_worker_with_another_cpu_or_other_sources_or_none_is_refused_with_the_reason() {
    if !installed(&["make"]) {
        return;
    }
    if Project::new(&[]).shell("unshare -Urm true").status != Some(0) {
        return skip("user namespaces are forbidden");
    }
    let within = |change: &str| format!("unshare -Urm sh -c '{change} && exec \"$@\"' -");
    for (change, reason) in [
        (
            "echo \"model name : Other\" > $OUTSIDE/cpu && mount --bind $OUTSIDE/cpu /proc/cpuinfo",
            "in: the CPU",
        ),
        (
            "(cat a.c; echo) > $OUTSIDE/a.c && touch -r a.c $OUTSIDE/a.c && mount --bind $OUTSIDE/a.c a.c",
            "does not see the same: the file a.c",
        ),
    ] {
        let ran = with_an_odd_host(&within(change))
            .shell("flagtune tune --json --trials 4")
            .succeeds()
            .says(reason);
        assert_eq!(worker_names(&ran.json()), ["a", "b"]);
    }

    let project = with_an_odd_host(&within("mount -t tmpfs none .."));
    project
        .shell("mkdir sub && mv *.* Makefile sub && cd sub && flagtune tune --trials 4")
        .succeeds()
        .says("cannot see the sources");
}

#[test]
fn when_no_worker_starts_the_launchers_own_words_are_shown() {
    let project =
        slow_study(5, "launcher = 'echo queue {host} is closed >&2; : {command}'\nhosts = ['q']\n");
    project.shell("flagtune tune").exits(1).says("no worker is left").says("queue q is closed");
}

#[test]
fn workers_exit_when_the_coordinator_falls_silent() {
    let project = slow_study(900, "launcher = '{command}'\nhosts = ['a']\n");
    let tuner = project.spawn("exec flagtune tune");
    project.await_trials(2);
    kill_process(Pid::from_child(&tuner), Signal::STOP).unwrap();
    assert_workers_end(&project, &["a"]);
    stop(tuner, Signal::KILL);
}

#[test]
fn ctrl_z_pauses_the_workers_for_longer_than_they_would_bear_silence() {
    let project = slow_study(12, "launcher = '{command}'\nhosts = ['a']\n");
    let tuner = project.spawn_job("exec flagtune tune");
    project.await_trials(2);
    kill_process(Pid::from_child(&tuner), Signal::TSTP).unwrap();
    thread::sleep(Duration::from_secs(7));
    stop(tuner, Signal::CONT).succeeds();
    assert_whole(&project, &[], 12);
    let workers = project.outside("workers-a");
    assert!(workers.lines().all(|worker| worker == worker_on(&project, "a")), "{workers}");
}

#[test]
fn a_node_whose_compiler_breaks_is_dismissed_and_blames_no_trial() {
    if !installed(&["make"]) {
        return;
    }
    let project = with_an_odd_host("");
    let compiler = "#!/bin/sh\n[ $FLAGTUNE_NODES = odd ] && grep -q ^searching $OUTSIDE/log && echo no licence && exit 1\nexec cc \"$@\"\n";
    project.write("my-cc", compiler);
    let config =
        format!("sources = 'a.c'\nobjective = 'size'\ntrials = 12\n[cluster]\n{THREE_HOSTS}");
    project.write("flagtune.toml", &config);
    let summary = project
        .shell("chmod +x my-cc; flagtune tune --compiler ./my-cc --json 2> $OUTSIDE/log")
        .succeeds()
        .json();
    assert!(
        project.outside("log").contains("on odd: the baseline no longer builds"),
        "{}",
        project.outside("log")
    );
    assert_eq!((&summary["trials"], &summary["rejections"]), (&12.into(), &serde_json::json!([])));
}

#[test]
fn a_worker_that_never_starts_is_named_and_not_waited_for() {
    let project = slow_study(
        2,
        "launcher = '[ {host} != stuck ] || sleep 500; {command}'\nhosts = ['a', 'stuck']\n",
    );
    project.shell("flagtune tune").succeeds().says("Not waiting for stuck");
    assert_eq!(worker_names(&project.tune("--local --trials 3")), ["a", "local"]);
}

#[test]
fn workers_get_a_file_on_standard_input_and_a_pipe_is_refused() {
    let config = format!(
        "run = 'echo cost $(($(cat) - {{n}}))'\nmetric = 'cost (.+)'\ntrials = 3\n\
         [[parameter]]\nname = 'n'\nvalues = [0, 5]\n\
         {}launcher = 'env {{command}}'\nhosts = ['a']\n",
        crate::CLUSTER
    );
    let project = Project::new(&[("flagtune.toml", &config), ("ten", "10")]);
    project.shell("echo 10 | flagtune tune").exits(2).says("--stdin FILE");
    project.shell("flagtune tune < ten").succeeds().says("10 -> 5");
}
