//! Ctrl-Z, SIGSTOP and a terminal that closes.

use std::process::Child;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Project, Ran, eventually, stop};

/// The first run of the mode `waits` notes its id, and lasts until `$OUTSIDE/go` exists. It then
/// reports a poor cost if there has been a pause, as a program that times itself would.
fn waiting_study(config: &str) -> Project {
    let cases = "plain) echo cost 10;;
        waits) echo $$ >> $OUTSIDE/runs; until [ -e $OUTSIDE/go ]; do sleep 0.02; done
            if [ -e $OUTSIDE/paused ]; then rm $OUTSIDE/paused; echo cost 50; else echo cost 5; fi;;";
    Project::with_modes(&["plain", "waits"], cases, config)
}

/// Starts a command, and gives it with the id of the run that waits.
fn start(project: &Project, command: &str) -> (Child, String) {
    let tuner = project.spawn_job(&format!("exec {command}"));
    eventually("the run to start", || project.outside("runs").ends_with('\n'));
    (tuner, project.outside("runs").trim().into())
}

fn is_stopped(pid: &str) -> bool {
    // A shell that is stopped between its vfork and its child's exec shows as waiting instead.
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.contains(") T ") || stat.contains(") D ")
}

fn send(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

fn let_go(project: &Project) {
    project.shell("touch $OUTSIDE/go").succeeds();
}

/// The pause is longer than the run's time limit, and the study must show no sign of it.
fn survives_a_pause(signal: Signal, config: &str, meanwhile: impl Fn(&str)) {
    const PAUSE: Duration = Duration::from_secs(4);
    let project = waiting_study(&format!("timeout = '3s'\nbudget = '60s'\n{config}"));
    let started = Instant::now();
    let (tuner, run) = start(&project, "flagtune tune --json");
    send(&tuner, signal);
    meanwhile(&run);
    project.shell("touch $OUTSIDE/paused").succeeds();
    thread::sleep(PAUSE);
    send(&tuner, Signal::CONT);
    thread::sleep(Duration::from_millis(100));
    let_go(&project);
    let summary = Ran::from(tuner.wait_with_output().unwrap()).succeeds().json();
    assert_eq!(summary["parameters"]["mode"], "waits", "{summary}");
    // On a busy machine the pause is noticed a little after it begins.
    let uncharged = started.elapsed().as_secs_f64() - summary["spent"].as_f64().unwrap();
    assert!(uncharged > 0.75 * PAUSE.as_secs_f64(), "{uncharged} s were not charged");
}

#[test]
fn ctrl_z_stops_the_run_and_is_neither_charged_nor_measured() {
    survives_a_pause(Signal::TSTP, "", |run| eventually("the run to stop", || is_stopped(run)));
}

#[test]
fn sigstop_is_neither_charged_nor_measured() {
    survives_a_pause(Signal::STOP, "", |_| {});
}

#[test]
fn a_hangup_or_sigquit_prints_the_best_so_far() {
    for signal in [Signal::HUP, Signal::QUIT] {
        let project = waiting_study("");
        let (tuner, _) = start(&project, "env --default-signal=HUP flagtune tune --json");
        assert_eq!(stop(tuner, signal).exits(130).json()["outcome"], "unfinished");
    }
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let project = waiting_study("");
    let (tuner, _) = start(&project, "nohup flagtune tune --json");
    send(&tuner, Signal::HUP);
    let_go(&project);
    let summary = Ran::from(tuner.wait_with_output().unwrap()).succeeds().json();
    assert_eq!(summary["outcome"], "improved");
}
