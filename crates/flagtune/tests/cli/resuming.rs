//! A study survives being stopped, and never mixes what should not be compared.

use std::collections::BTreeSet;

use flagtune_testkit::skip;
use rustix::process::Signal;

use crate::support::{Project, eventually, is_alive, stop};

/// Each run takes a moment, so that there is time to stop the study.
fn slow_study() -> Project {
    let config = "run = 'sleep 0.02; echo cost $((1 + ({n} - 700) * ({n} - 700)))'\n\
                  metric = 'cost (\\d+)'\ntrials = 40\n[[parameter]]\nname = 'n'\nrange = [0, 1000]\n";
    Project::new(&[("flagtune.toml", config)])
}

#[test]
fn after_sigkill_the_same_command_neither_loses_nor_repeats_a_trial() {
    let project = slow_study();
    let mut kept = Vec::new();
    for trials in [5, 15] {
        let tuner = project.spawn("exec flagtune tune");
        project.await_trials(trials);
        stop(tuner, Signal::KILL);
        assert!(project.searched().starts_with(&kept));
        kept = project.searched();
    }
    assert_eq!(project.tune("")["outcome"], "improved");
    let all = project.searched();
    assert!(all.starts_with(&kept));
    assert_eq!((all.len(), all.iter().collect::<BTreeSet<_>>().len()), (40, 40));
}

#[test]
fn sigkill_leaves_no_workload_running() {
    let cases = "base) echo cost 9;; *) sleep 600 & echo $! >> $OUTSIDE/pids; wait;;";
    let project = Project::with_modes(&["base", "hang"], cases, "timeout = '10m'");
    let tuner = project.spawn("exec flagtune tune");
    eventually("the workload to start", || project.outside("pids").ends_with('\n'));
    stop(tuner, Signal::KILL);
    eventually("the workload to end", || !project.outside("pids").lines().any(is_alive));
}

#[test]
fn ctrl_c_prints_the_best_so_far_and_a_second_tuner_is_refused_meanwhile() {
    let project = slow_study();
    let tuner = project.spawn("exec flagtune tune --trials 900 --json");
    project.await_trials(8);
    project.shell("flagtune tune").exits(1).says("already using the study");
    assert_eq!(project.shell("flagtune status --json").json()["running"], true);

    let summary = stop(tuner, Signal::INT).exits(130).json();
    assert_eq!(summary["outcome"], "unfinished");
    assert!(
        summary["speedup"].as_f64() > Some(1.0) && summary["parameters"]["n"] != 0,
        "{summary}"
    );
    project.shell("flagtune export").succeeds().says("not a confirmed answer");
}

#[test]
fn a_finished_study_goes_on_only_when_it_is_given_more() {
    let project = slow_study();
    let first = project.tune("--trials 5");
    let again = project.shell("flagtune tune --trials 5 --json").succeeds().says("is finished");
    assert_eq!(again.json(), first);
    let kept = project.searched();
    assert_eq!(project.tune("--trials 8")["trials"], 8);
    assert!(project.searched().starts_with(&kept));
}

#[test]
fn a_changed_source_header_input_or_compiler_is_named_and_its_old_trials_are_kept() {
    let source = "#include <stdio.h>\n#include \"b.h\"\nint main(void) { printf(\"%d\\n\", B + fgetc(fopen(\"in\", \"r\"))); }\n";
    let compiler = "#!/bin/sh\nexec cc \"$@\"\n";
    let files = [("a.c", source), ("b.h", "#define B 1\n"), ("in", "x\n"), ("my-cc", compiler)];
    let project = Project::new(&files);
    project.shell("chmod +x my-cc").succeeds();
    let tune = |trials: usize| {
        project
            .shell(&format!(
                "flagtune tune a.c --compiler $PWD/my-cc --objective size --only flags --json --trials {trials}"
            ))
            .succeeds()
    };
    tune(3);
    project.write("unrelated.txt", "notes");
    tune(3).says("is finished");

    for (name, text) in &files[..3] {
        project.write(name, &format!("{text}\n"));
        assert_eq!(
            tune(1).says(&format!("Changed since the last run: the file {name}")).json()["trials"],
            1
        );
        project.write(name, text);
        assert_eq!(tune(3).says("is finished").json()["trials"], 3);
    }
    project.write("my-cc", &format!("{compiler}\n"));
    tune(1).says("Changed since the last run: the compiler");
}

#[test]
fn after_a_full_disk_the_same_command_carries_on() {
    let project = slow_study();
    if project.shell("unshare -Urm true").status != Some(0) {
        return skip("user namespaces are forbidden");
    }
    project.write(
        "script",
        "mkdir small && mount -t tmpfs -o size=1m none small
        flagtune tune --study small/s --trials 900 2> log & tuner=$!
        until flagtune status --study small/s 2>&1 | grep -q 'best so far'; do sleep 0.05; done
        until grep -q ^flagtune: log; do cat /dev/zero >> small/filler 2> /dev/null; sleep 0.05; done
        wait $tuner; echo status $?; cat log
        rm small/filler
        flagtune export --study small/s --format csv > before
        flagtune tune --study small/s --trials $(($(wc -l < before) + 3)) > /dev/null 2>&1 || exit
        flagtune export --study small/s --format csv | head -n $(wc -l < before) | cmp - before",
    );
    project.shell("unshare -Urm sh script").succeeds().says("status 1").says("space");
}

#[test]
fn an_input_that_only_shows_in_the_results_starts_the_study_afresh() {
    let project = Project::with_modes(&["9", "5"], "*) echo cost $1; echo sum $SIZE;;", "");
    project.shell("SIZE=10 flagtune tune").succeeds();
    project
        .shell("SIZE=20 flagtune tune")
        .succeeds()
        .says("Changed since the last run: what the baseline prints");
}

#[test]
fn a_confirmed_answer_stands_while_a_raised_study_is_unfinished() {
    let project = slow_study();
    let first = project.tune("--trials 6");
    let tuner = project.spawn("exec flagtune tune --trials 900 --json");
    project.await_trials(9);
    let summary = stop(tuner, Signal::INT).exits(130).json();
    assert_eq!(
        (&summary["outcome"], &summary["parameters"]),
        (&"unfinished".into(), &first["parameters"])
    );
    assert_eq!(summary["interval"], first["interval"]);
}
