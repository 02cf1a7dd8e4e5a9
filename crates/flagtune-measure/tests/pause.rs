//! A pause reaches every supervisor in a program, so this test has a program to itself.

use std::time::Duration;
use std::{fs, thread};

use flagtune_measure::{Instant, Limits, Pause, Process, Supervisor, without_pause};

#[test]
fn a_pause_stops_builds_runs_and_the_clock_and_voids_a_measurement() {
    let (folder, supervisor) = (flagtune_testkit::folder(&[]), Supervisor::new(2).unwrap());
    let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap_or_default();
    let counter = |log: &str, foreground| {
        let script = format!("until [ -e go ]; do echo >> {log}; sleep 0.01; done");
        let limits = Limits { time: Some(Duration::from_secs(60)), ..Limits::default() };
        Process { foreground, ..Process::shell(&script).cwd(folder.path()).limits(limits) }
    };
    let mut attempts = 0;
    thread::scope(|scope| {
        let build = scope.spawn(|| supervisor.run(&counter("build", false)).unwrap());
        let run = scope.spawn(|| {
            without_pause(|| {
                attempts += 1;
                supervisor.run(&counter("run", true)).unwrap()
            })
        });
        while read("build").is_empty() || read("run").is_empty() {
            thread::sleep(Duration::from_millis(5));
        }

        let pause = Pause::begin();
        thread::sleep(Duration::from_millis(100));
        let state = || (read("build"), read("run"), Instant::now());
        let before = state();
        thread::sleep(Duration::from_millis(200));
        let after = state();
        fs::write(folder.path().join("go"), "").unwrap();
        drop(pause);
        assert_eq!(before, after);
        assert!(build.join().unwrap().succeeded() && run.join().unwrap().succeeded());
    });
    assert_eq!(attempts, 2);
}
