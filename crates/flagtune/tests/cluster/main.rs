//! Studies on a real Slurm and through a real sshd, both started here on loopback.

mod launcher;
mod slurm;
mod ssh;
#[allow(dead_code, reason = "shared with the other tests of the command line")]
#[path = "../cli/support.rs"]
mod support;

use std::collections::BTreeSet;
use std::fs;

use support::{Project, SHRINKABLE, eventually, is_alive};

/// Quick heartbeats, so that silence is noticed within a test's patience.
const CLUSTER: &str = "[cluster]\nheartbeat = '1s'\n";

/// A study with slow trials, whose workload notes the worker that runs it.
fn slow_study(trials: usize, cluster: &str) -> Project {
    let config = format!(
        "run = 'echo $PPID >> $OUTSIDE/workers-$FLAGTUNE_NODES; sleep 0.15; echo cost $((1 + ({{n}} - 700) * ({{n}} - 700)))'\n\
         metric = 'cost (\\d+)'\ntrials = {trials}\n[[parameter]]\nname = 'n'\nrange = [0, 1000]\n{CLUSTER}{cluster}"
    );
    Project::new(&[("flagtune.toml", &config)])
}

fn make_project(cluster: &str) -> Project {
    let config =
        format!("build = 'make'\nrun = './a'\nobjective = 'size'\ntrials = 10\n{CLUSTER}{cluster}");
    let makefile = "a: a.c\n\tcc -O3 -I$(CURDIR) a.c -o a\n";
    Project::new(&[("flagtune.toml", &config), ("a.c", SHRINKABLE), ("Makefile", makefile)])
}

/// The process of the latest worker on `node` of a [`slow_study`].
fn worker_on(project: &Project, node: &str) -> String {
    project.outside(&format!("workers-{node}")).lines().last().expect("a run").into()
}

fn assert_workers_end(project: &Project, nodes: &[&str]) {
    let noted: String =
        nodes.iter().map(|node| project.outside(&format!("workers-{node}"))).collect();
    // An id may have gone to another process since.
    let is_worker = |pid: &str| {
        is_alive(pid)
            && fs::read(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|line| line.ends_with(b"worker\0"))
    };
    eventually("the workers to end", || !noted.lines().any(is_worker));
}

/// Every trial in `kept` is still there, the study has `total`, and none was run twice or blamed.
fn assert_whole(project: &Project, kept: &[String], total: usize) {
    let all = project.searched();
    assert!(all.starts_with(kept));
    assert_eq!((all.len(), all.iter().collect::<BTreeSet<_>>().len()), (total, total));
    let summary = project.shell("flagtune status --json").json();
    assert_eq!(
        (&summary["outcome"], &summary["rejections"]),
        (&"improved".into(), &serde_json::json!([]))
    );
}

fn worker_names(summary: &serde_json::Value) -> Vec<&str> {
    summary["workers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|worker| worker["name"].as_str().unwrap())
        .collect()
}
