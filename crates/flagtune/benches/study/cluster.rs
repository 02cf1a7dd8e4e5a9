//! A simulated cluster: the real coordinator, protocol, store, strategy and worker processes, all
//! on this machine, with a workload that sleeps.

use std::collections::HashMap;
use std::thread;

use crate::chosen;
use crate::folder::{Folder, figure};

const PARAMETERS: usize = 12;

/// (workers, trials). Weak scaling is 8 trials a worker; strong scaling is each number of trials.
const SMALL: [(usize, usize); 8] =
    [(1, 8), (1, 32), (4, 32), (4, 128), (16, 128), (16, 512), (64, 512), (64, 2048)];
const LARGE: [(usize, usize); 4] = [(256, 2048), (256, 8192), (1024, 2048), (1024, 8192)];

/// A worker looks through its machine's processes for its own. Each gets a list to itself, as it
/// would on a node of its own.
const LAUNCHER: &str = "exec unshare --map-root-user --pid --fork --mount-proc {command}";

pub fn scaling() {
    // The small ones hardly use the processor, so they go on beside each other and the large.
    let all = [&SMALL[..], &LARGE].concat();
    let (small, large): (Vec<_>, Vec<_>) =
        chosen(&all, |(workers, trials)| format!("{workers}x{trials}"))
            .partition(|row| SMALL.contains(row));
    let mut rows: Vec<String> = thread::scope(|scope| {
        let small = Vec::from_iter(
            small
                .into_iter()
                .map(|&(workers, trials)| scope.spawn(move || simulate(workers, trials))),
        );
        let large =
            Vec::from_iter(large.into_iter().map(|&(workers, trials)| simulate(workers, trials)));
        small.into_iter().map(|row| row.join().unwrap()).chain(large).collect()
    });
    rows.insert(
        0,
        "| workers | trials | search time | workers busy | runs a trial | coordinator's memory |"
            .into(),
    );
    rows.insert(1, "| --- | --- | --- | --- | --- | --- |".into());
    println!("{}", rows.join("\n"));
}

fn simulate(workers: usize, trials: usize) -> String {
    let folder = Folder::new(&[]);
    let log = tempfile::NamedTempFile::new().unwrap();
    let each = |part: &dyn Fn(usize) -> String, joint| {
        (0..PARAMETERS).map(part).collect::<Vec<_>>().join(joint)
    };
    let cost = each(&|n| format!("({{p{n}}} - {0}) * ({{p{n}}} - {0})", 50 + 70 * n), " + ");
    let run = format!(
        "read start _ < /proc/uptime; sleep 10; read end _ < /proc/uptime; \
         echo $start $end {} >> {}; echo cost $((1000000 + {cost}))",
        each(&|n| format!("{{p{n}}}"), ","),
        log.path().display(),
    );
    let parameters = each(&|n| format!("[[parameter]]\nname = 'p{n}'\nrange = [0, 1000]\n"), "");
    let hosts: Vec<String> = (0..workers).map(|worker| format!("w{worker}")).collect();
    let config = format!(
        "run = '{run}'\nmetric = 'cost (\\d+)'\ntrials = {trials}\nno-mount = true\n{parameters}\
         [cluster]\nlauncher = '{LAUNCHER}'\nhosts = {hosts:?}\n"
    );
    folder.write("flagtune.toml", config);
    // The finish is one worker's job, and is no part of this.
    let summary = folder.search("");
    assert_eq!(
        (&summary["trials"], summary["workers"].as_array().unwrap().len()),
        (&trials.into(), workers)
    );

    let log = std::fs::read_to_string(log.path()).unwrap();
    let runs: Vec<(f64, f64, &str)> = (log.lines().map(|line| line.split(' ').collect::<Vec<_>>()))
        .map(|fields| (fields[0].parse().unwrap(), fields[1].parse().unwrap(), fields[2]))
        .collect();
    // A point's first run is its trial. The others are races and reruns of the leader.
    let mut first_runs = HashMap::new();
    for &(start, end, point) in &runs {
        first_runs.entry(point).or_insert((start, end));
    }
    first_runs.remove(runs[0].2);
    let extreme = |part: fn(&(f64, f64)) -> f64, pick: fn(f64, f64) -> f64| {
        first_runs.values().map(part).reduce(pick).unwrap()
    };
    let (begun, last_given, ended) =
        (extreme(|r| r.0, f64::min), extreme(|r| r.0, f64::max), extreme(|r| r.1, f64::max));
    let busy: f64 =
        runs.iter().map(|(start, end, _)| (end.min(last_given) - start.max(begun)).max(0.0)).sum();
    format!(
        "| {workers} | {trials} | {:.0} s | {:.1}% | {:.2} | {:.0} MB |",
        ended - begun,
        100.0 * busy / (workers as f64 * (last_given - begun)),
        runs.iter().filter(|run| (begun..ended).contains(&run.0)).count() as f64 / trials as f64,
        figure(&summary, "/search/own_peak_memory") / 1e6,
    )
}
