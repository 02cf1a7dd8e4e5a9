//! Slots, holds, deadlines and cancellation.

use std::time::Duration;
use std::{fs, thread};

use flagtune_measure::{Ending, Instant, Process};
use flagtune_testkit::folder;

use crate::support::*;

const A_WHILE: Duration = Duration::from_millis(200);

fn measured(process: Process) -> Process {
    Process { foreground: true, ..process }
}

#[test]
fn no_more_processes_run_than_there_are_slots() {
    let (folder, supervisor) = (folder(&[]), supervisor(2));
    let process = shell_in(&folder, "echo 1 >>log; sleep 0.2; echo -1 >>log");
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert!(supervisor.run(&process).unwrap().succeeded()));
        }
    });
    let log = fs::read_to_string(folder.path().join("log")).unwrap();
    let running = log.lines().scan(0, |running, change| {
        *running += change.parse::<i32>().unwrap();
        Some(*running)
    });
    assert_eq!(running.max(), Some(2));
}

#[test]
fn waiting_processes_start_in_the_order_that_they_asked() {
    let (folder, supervisor) = (folder(&[]), supervisor(1));
    thread::scope(|scope| {
        let _hold = supervisor.hold();
        for turn in 0..4 {
            let (process, supervisor) =
                (shell_in(&folder, &format!("echo {turn} >>log")), &supervisor);
            scope.spawn(move || supervisor.run(&process));
            thread::sleep(A_WHILE);
        }
        assert!(!folder.path().join("log").exists());
    });
    assert_eq!(fs::read_to_string(folder.path().join("log")).unwrap(), "0\n1\n2\n3\n");
}

#[test]
fn a_hold_stops_whole_trees_until_the_last_guard_is_dropped() {
    let (folder, supervisor) = (folder(&[]), supervisor(2));
    thread::scope(|scope| {
        scope.spawn(|| supervisor.run(&shell_in(&folder, &format!("{SCATTER} wait"))));
        let pids = scattered(&folder);
        let (outer, inner) = (supervisor.hold(), supervisor.hold());
        eventually(|| are_stopped(&pids));
        drop(outer);
        assert!(supervisor.run(&measured(Process::new("true"))).unwrap().succeeded());
        assert!(are_stopped(&pids));
        drop(inner);
        eventually(|| are_asleep(&pids));
        supervisor.cancel();
    });
}

#[test]
fn time_spent_queued_or_stopped_counts_towards_neither_wall_time_nor_the_limit() {
    let (folder, supervisor) = (folder(&[]), supervisor(1));
    let process = shell_in(&folder, ": >started; until [ -e go ]; do sleep 0.01; done");
    let process = process.limits(within(1000));
    thread::scope(|scope| {
        let runs = [(); 2].map(|()| scope.spawn(|| supervisor.run(&process).unwrap()));
        eventually(|| folder.path().join("started").exists());
        let hold = supervisor.hold();
        thread::sleep(Duration::from_millis(1500));
        fs::write(folder.path().join("go"), "").unwrap();
        drop(hold);
        for finished in runs.map(|run| run.join().unwrap()) {
            assert!(finished.succeeded() && finished.wall < Duration::from_secs(1), "{finished:?}");
        }
    });
}

#[test]
fn measured_runs_on_one_core_are_kept_there_and_take_one_slot() {
    let (folder, supervisor) = (folder(&[]), supervisor(2));
    let core = rustix::thread::sched_getcpu();
    let script = "echo >>started; until [ -e built ]; do sleep 0.01; done
        grep Cpus_allowed_list /proc/self/status";
    let pinned = Process { core: Some(core), ..measured(shell_in(&folder, script)) };
    let build = "touch started; until [ $(wc -l <started) = 2 ]; do sleep 0.01; done; : >built";
    thread::scope(|scope| {
        scope.spawn(|| supervisor.run(&shell_in(&folder, build)));
        eventually(|| folder.path().join("started").exists());
        for run in [(); 2].map(|()| scope.spawn(|| supervisor.run(&pinned).unwrap())) {
            assert_eq!(run.join().unwrap().message(), format!("Cpus_allowed_list:\t{core}"));
        }
    });
}

#[test]
fn the_time_limit_still_applies_after_a_hold() {
    let (folder, supervisor) = (folder(&[]), supervisor(1));
    let process = shell_in(&folder, ": >started; sleep 60").limits(within(300));
    thread::scope(|scope| {
        let run = scope.spawn(|| supervisor.run(&process).unwrap());
        eventually(|| folder.path().join("started").exists());
        let hold = supervisor.hold();
        thread::sleep(2 * A_WHILE);
        drop(hold);
        let finished = run.join().unwrap();
        assert!(finished.ending == Ending::TimedOut && finished.wall < AGES / 2);
    });
}

#[test]
fn a_measured_run_borrows_one_busy_slot_and_gives_it_back() {
    let (older, newer, supervisor) = (folder(&[]), folder(&[]), supervisor(2));
    let background = format!("{SCATTER} wait");
    thread::scope(|scope| {
        scope.spawn(|| supervisor.run(&shell_in(&older, &background)));
        let older_pids = scattered(&older);
        scope.spawn(|| supervisor.run(&shell_in(&newer, &background)));
        let newer_pids = scattered(&newer);
        scope.spawn(|| {
            supervisor.run(&measured(shell_in(&older, "until [ -e go ]; do sleep 0.01; done")))
        });
        eventually(|| are_stopped(&newer_pids) && are_asleep(&older_pids));
        fs::write(older.path().join("go"), "").unwrap();
        eventually(|| are_asleep(&newer_pids));
        supervisor.cancel();
    });
}

#[test]
fn a_deadline_ends_running_waiting_and_later_processes_until_it_is_moved() {
    let supervisor = supervisor(1);
    let ending = |command| supervisor.run(&Process::shell(command)).unwrap().ending;
    thread::scope(|scope| {
        let runs = [(); 3].map(|()| scope.spawn(|| ending("sleep 20")));
        thread::sleep(A_WHILE);
        supervisor.set_deadline(Some(Instant::now() + A_WHILE));
        assert_eq!(runs.map(|run| run.join().unwrap()), [Ending::Cancelled; 3]);
    });
    assert_eq!(ending("true"), Ending::Cancelled);
    assert!(!supervisor.is_cancelled());
    supervisor.set_deadline(None);
    assert_eq!(ending("true"), Ending::Exited(0));
}

#[test]
fn a_deadline_that_is_lifted_at_once_still_ends_what_was_running() {
    let (folder, supervisor) = (folder(&[]), supervisor(1));
    thread::scope(|scope| {
        let run =
            scope.spawn(|| supervisor.run(&shell_in(&folder, ": >started; sleep 20")).unwrap());
        eventually(|| folder.path().join("started").exists());
        supervisor.set_deadline(Some(Instant::now()));
        supervisor.set_deadline(None);
        assert_eq!(run.join().unwrap().ending, Ending::Cancelled);
    });
}

#[test]
fn cancelling_is_for_good_and_reaches_stopped_and_waiting_processes() {
    let (folder, supervisor) = (folder(&[]), supervisor(1));
    let process = shell_in(&folder, &format!("{SCATTER} wait"));
    supervisor.set_deadline(None);
    thread::scope(|scope| {
        let runs = [(); 2].map(|()| scope.spawn(|| supervisor.run(&process).unwrap().ending));
        let pids = scattered(&folder);
        let _hold = supervisor.hold();
        supervisor.cancel();
        assert_eq!(runs.map(|run| run.join().unwrap()), [Ending::Cancelled; 2]);
        assert!(are_dead(&pids));
    });
    supervisor.set_deadline(None);
    assert!(supervisor.is_cancelled());
    assert_eq!(supervisor.run(&measured(Process::new("true"))).unwrap().ending, Ending::Cancelled);
}

#[test]
fn builds_survive_being_stopped_at_any_moment() {
    let (folder, supervisor) = (folder(&[("a.c", "int main(void) { return 0; }")]), supervisor(2));
    let build = |is_traced: bool| {
        let mut process =
            shell_in(&folder, "for i in 1 2 3 4; do timeout 20 cc a.c -o a$$ || exit; done");
        process.probes.trace_execs = is_traced.then_some(|_| true);
        supervisor.run(&process).unwrap()
    };
    thread::scope(|scope| {
        let builds = [false, true].map(|is_traced| scope.spawn(move || build(is_traced)));
        while !builds.iter().all(|build| build.is_finished()) {
            drop(supervisor.hold());
            supervisor.run(&measured(Process::new("true"))).unwrap();
        }
        for finished in builds.map(|build| build.join().unwrap()) {
            assert!(finished.succeeded(), "{}: {}", finished.ending, finished.message());
        }
    });
}
