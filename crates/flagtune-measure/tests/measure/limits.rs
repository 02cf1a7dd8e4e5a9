//! Programs that misbehave are ended, with everything that they started.

use std::time::Duration;
use std::{env, process, thread};

use flagtune_measure::{Ending, Limits, Process};
use flagtune_testkit::folder;

use crate::support::*;

#[test]
fn a_hang_is_cut_short_with_every_descendant_even_if_it_ignores_signals() {
    let folder = folder(&[]);
    let command = format!("trap '' TERM INT HUP; {SCATTER} echo so far; wait");
    let finished = run(&shell_in(&folder, &command).limits(within(1500)));
    assert_eq!(finished.ending, Ending::TimedOut);
    assert_eq!(finished.stdout, b"so far\n");
    assert!(finished.wall >= Duration::from_millis(1500));
    assert!(are_dead(&scattered(&folder)));
}

#[test]
fn strays_neither_outlive_a_run_nor_hold_it_up() {
    let folder = folder(&[]);
    succeed(&shell_in(&folder, SCATTER));
    assert!(are_dead(&scattered(&folder)));
}

#[test]
fn a_descendant_that_keeps_forking_is_killed_with_all_its_children() {
    let folder = folder(&[]);
    let forker = "for i in $(seq 500); do setsid sleep 60 & echo $! >>pids; : >scattered; done";
    let command = format!("setsid sh -c '{forker}' & until [ -e scattered ]; do sleep 0.02; done");
    succeed(&shell_in(&folder, &command));
    assert!(are_dead(&scattered(&folder)));
}

#[test]
fn ending_one_run_leaves_the_others_alone() {
    let (folder, supervisor) = (folder(&[]), supervisor(2));
    let first = shell_in(&folder, ": >started; until [ -e scattered ]; do sleep 0.01; done");
    thread::scope(|scope| {
        let first = scope.spawn(|| supervisor.run(&first).unwrap());
        eventually(|| folder.path().join("started").exists());
        scope.spawn(|| supervisor.run(&shell_in(&folder, &format!("{SCATTER} wait"))));
        assert!(first.join().unwrap().succeeded());
        eventually(|| are_asleep(&scattered(&folder)));
        supervisor.cancel();
    });
}

#[test]
fn output_is_whole_up_to_the_limit_and_a_flood_past_it() {
    let limits = Limits { output: 300_000, ..Limits::default() };
    let print = |command| run(&Process::shell(command).limits(limits));
    let full = print("head -c 300000 /dev/zero; head -c 300000 /dev/zero >&2");
    assert_eq!(
        (full.ending, full.stdout.len(), full.stderr.len()),
        (Ending::Exited(0), 300_000, 300_000)
    );
    for command in ["yes", "yes >&2", "head -c 300001 /dev/zero"] {
        let flood = print(command);
        assert_eq!(
            (flood.ending, flood.stdout.len() + flood.stderr.len()),
            (Ending::Flooded, 300_000)
        );
    }
}

#[test]
fn memory_is_summed_over_processes_but_not_over_threads() {
    let folder = folder(&[]);
    program(&folder, "eat");
    let limits = Limits { memory: Some(100 << 20), ..Limits::default() };
    let ending = |command| run(&shell_in(&folder, command).limits(limits)).ending;
    assert_eq!(ending("./eat 60 0.3; ./eat 60 0.3"), Ending::Exited(0));
    assert_eq!(
        ending("./eat 60 60 & sleep 0.3; (setsid ./eat 60 60 &); wait"),
        Ending::OutOfMemory
    );
}

#[test]
fn a_limit_too_large_for_the_clock_is_no_limit() {
    let limits = Limits { time: Some(Duration::MAX), memory: Some(u64::MAX), output: usize::MAX };
    assert_eq!(succeed(&Process::shell("sleep 0.1; echo").limits(limits)).stdout, b"\n");
}

/// The test runs itself again, as the tuner that is to be killed.
#[test]
fn nothing_is_left_running_or_stopped_after_the_tuner_is_killed() {
    const FOLDER: &str = "FLAGTUNE_TEST_DOOMED_IN";
    if let Some(folder) = env::var_os(FOLDER) {
        let supervisor = supervisor(1);
        return thread::scope(|scope| {
            scope.spawn(|| supervisor.run(&shell_in(&folder, &format!("{SCATTER} wait"))));
            scattered(&folder);
            let _hold = supervisor.hold();
            let process = Process::shell(&format!("cd measured; {SCATTER} wait")).cwd(&folder);
            supervisor.run(&Process { foreground: true, ..process }).unwrap();
        });
    }

    let folder = folder(&[("measured/file", "")]);
    let mut tuner = process::Command::new(env::current_exe().unwrap())
        .arg("nothing_is_left_running_or_stopped_after_the_tuner_is_killed")
        .env(FOLDER, folder.path())
        .stdout(process::Stdio::null())
        .spawn()
        .unwrap();
    let (held, measured) = (scattered(&folder), scattered(folder.path().join("measured")));
    eventually(|| are_stopped(&held) && are_asleep(&measured));
    tuner.kill().unwrap();
    tuner.wait().unwrap();
    eventually(|| are_dead(&held) && are_dead(&measured));
}
