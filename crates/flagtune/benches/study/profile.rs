//! `flagtune profile` beside `perf` and `likwid-bench`.

use flagtune::Roofline;
use flagtune_learn::estimate::median;
use flagtune_measure::{Probes, Process, Supervisor};
use serde_json::Value;

use crate::folder::{Folder, figure};
use crate::programs::{bzip2, lua};

/// A program's name, its folder, its build and its workload.
type Program = (&'static str, fn() -> Folder, &'static str, &'static str);

const PROGRAMS: [Program; 2] = [
    ("bzip2", bzip2, "make -j2 bzip2", "./bzip2 -c input.txt"),
    ("Lua", lua, "make -j2", "./lua work.lua"),
];

const PAIRS: usize = 21;

pub fn shares() {
    println!("| program | function | flagtune | perf |\n| --- | --- | --- | --- |");
    for (name, folder, build, run) in PROGRAMS {
        let folder = folder();
        let command =
            format!("flagtune profile --json --threshold 3% --build '{build}' --run '{run}'");
        let profile: Value = serde_json::from_str(&folder.shell(&command)).unwrap();
        let repeats = (3.0 / figure(&profile, "/cpu_seconds")).ceil();
        let report = folder.shell(&format!(
            "{build} >&2 && perf record -q -o perf.data -e cpu-clock:u sh -c \
             'for i in $(seq {repeats}); do {run}; done >/dev/null' \
             && perf report -q -i perf.data --stdio --sort symbol"
        ));
        for function in profile["functions"].as_array().unwrap() {
            let symbol = function["name"].as_str().unwrap();
            let rows = report.lines().filter_map(|row| row.split_once("%  [.] "));
            let own = rows.filter(|(_, rest)| rest.split(['.', ' ']).next() == Some(symbol));
            let theirs: f64 = own.map(|(share, _)| share.trim().parse::<f64>().unwrap()).sum();
            let ours = 100.0 * figure(function, "/share");
            println!("| {name} | `{symbol}` | {ours:.1}% | {theirs:.1}% |");
        }
        println!("| {name} | time added by sampling | {:+.1}% | |", overhead(&folder, run));
    }
}

/// The median over alternating pairs of runs, in per cent.
fn overhead(folder: &Folder, run: &str) -> f64 {
    let supervisor = Supervisor::new(1).unwrap();
    let plain = Process::shell(run).cwd(folder.shell("pwd").trim_end());
    let probes = Probes { sample: true, stacks: true, ..Probes::default() };
    let sampled = Process { probes, ..plain.clone() };
    let seconds = |process| supervisor.run(process).unwrap().wall.as_secs_f64();
    let ratios: Vec<_> = (0..PAIRS).map(|_| seconds(&sampled) / seconds(&plain)).collect();
    100.0 * (median(&ratios) - 1.0)
}

/// Each side's best of five, taken in turn. For x86-64 with FMA.
pub fn peaks() {
    let mut rows: Vec<(String, f64, f64)> = Vec::new();
    for _ in 0..5 {
        let Roofline { machine, one_core, all_cores, .. } = Roofline::measure().unwrap();
        let vectors = if machine.contains("AVX-512") { "avx512" } else { "avx" };
        let mut round = Vec::new();
        for peaks in [one_core, all_cores] {
            let cores = peaks.cores;
            let mut row = |name: &str, ours: f64, theirs: f64| {
                round.push((format!("{name} | {cores}"), ours, theirs));
            };
            let streaming = |bytes| {
                let rate = |kind| likwid(&format!("{kind}_{vectors}"), bytes, cores, "MByte/s:");
                rate("load").max(rate("update"))
            };
            let kernel = format!("peakflops_{vectors}_fma");
            row("Gflop/s", peaks.flops, likwid(&kernel, 16384 * cores as u64, cores, "MFlops/s:"));
            let mut smaller = u64::MAX;
            for cache in &peaks.caches {
                let bytes = (cache.bytes / 2).min(smaller.saturating_mul(8));
                row(&format!("L{}, GB/s", cache.level), cache.bandwidth, streaming(bytes));
                smaller = cache.bytes;
            }
            row("memory, GB/s", peaks.memory, streaming(512 << 20));
        }
        for (new, best) in round.iter_mut().zip(&rows) {
            (new.1, new.2) = (new.1.max(best.1), new.2.max(best.2));
        }
        rows = round;
    }
    println!("| peak | cores | flagtune | likwid-bench | ratio |\n| --- | --- | --- | --- | --- |");
    for (name, ours, theirs) in rows {
        println!("| {name} | {:.1} | {:.1} | {:.2} |", ours / 1e9, theirs / 1e9, ours / theirs);
    }
}

/// The rate after `label`, in units a second, from a run over 4 GiB in all.
fn likwid(kernel: &str, bytes: u64, cores: usize, label: &str) -> f64 {
    let passes = ((4 << 30) / bytes).max(4);
    let command = format!("likwid-bench -t {kernel} -i {passes} -W N:{bytes}B:{cores}");
    let output = Folder::new(&[]).shell(&command);
    let rate = output.lines().find_map(|line| line.strip_prefix(label)).unwrap();
    1e6 * rate.trim().parse::<f64>().unwrap()
}
