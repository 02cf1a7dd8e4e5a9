//! Telling two kept builds apart where runs in turn are too noisy: both run at once, on one core.

use std::path::Path;
use std::thread;

use flagtune_learn::estimate::Estimate;
use flagtune_measure::{Process, Supervisor};

use crate::folder::Folder;

const ROUNDS: usize = 10;

/// The logarithm of the speedup from one build to the other, by their processor times.
pub fn speedup(before: &Path, after: &Path) -> Estimate {
    let supervisor = Supervisor::new(1).unwrap();
    let gains = (0..ROUNDS).map(|round| {
        // Where a file lies in memory changes its speed, so each run is of a new copy.
        let mut copies = [before, after].map(Folder::copy_of);
        copies.rotate_left(round % 2);
        let core = Some(rustix::thread::sched_getcpu());
        let run = |copy: &Folder| {
            let workload = Process::shell("sh workload > /dev/null").cwd(copy.path());
            let finished = supervisor.run(&Process { core, foreground: true, ..workload }).unwrap();
            assert!(finished.succeeded(), "{}", finished.message());
            finished.cpu.as_secs_f64().ln()
        };
        let mut times = thread::scope(|scope| {
            copies.each_ref().map(|copy| scope.spawn(|| run(copy))).map(|it| it.join().unwrap())
        });
        times.rotate_left(round % 2);
        times[0] - times[1]
    });
    Estimate::of(&Vec::from_iter(gains)).unwrap()
}
