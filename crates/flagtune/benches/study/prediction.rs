//! The shipped models, on programs that are not in their corpus.

use flagtune_learn::estimate::mean;
use serde_json::Value;

use crate::chosen;
use crate::folder::{Folder, figure, gain};
use crate::programs::{BZIP2_SOURCES, bzip2, kernels, lua};
use crate::sources::examples_folder;

/// A program and a compiler.
const CASES: [(&str, &str); 12] = [
    ("ripple.c", "gcc"),
    ("lattice.f90", "gcc"),
    ("machine.c", "gcc"),
    ("ripple.c", "clang-19"),
    ("machine.c", "clang-19"),
    ("bzip2", "gcc"),
    ("lua", "gcc"),
    ("swarm.c", "gcc"),
    ("tracer.cpp", "g++"),
    ("tide.f90", "gcc"),
    ("warp.c", "gcc"),
    ("warp.c", "clang-19"),
];

/// Each case's name, its folder, and the arguments that describe it.
fn cases() -> impl Iterator<Item = (String, Folder, String)> {
    let name = |(program, compiler): &(&str, &str)| format!("{program}/{compiler}");
    chosen(&CASES, name).map(move |case @ &(program, compiler)| {
        let (folder, arguments) = match program {
            "bzip2" => (bzip2(), format!("{BZIP2_SOURCES} --run '{{exe}} -c input.txt'")),
            "lua" => (lua(), "*.c --run '{exe} work.lua' -- -lm".into()),
            "ripple.c" | "lattice.f90" | "machine.c" => (examples_folder(), program.into()),
            kernel => (kernels(), format!("{kernel} --run '{{exe}} 1' -- -lm")),
        };
        (name(case), folder, format!("--compiler {compiler} {arguments}"))
    })
}

/// The best of five predictions, against a search that has no model.
pub fn against_search() {
    println!(
        "| program | best of five | in all | reading the model | predicting | 60 s search | share of its gain |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    let (mut predicted, mut searched) = (Vec::new(), Vec::new());
    for (name, folder, arguments) in cases() {
        let wall = folder
            .seconds(&format!("flagtune predict --json --top 5 --verify {arguments} > .json"));
        let prediction: Value = serde_json::from_str(&folder.shell("cat .json")).unwrap();
        let search = folder.tune(&format!("--model none --budget 60s {arguments}"));
        predicted.push(proved_gain(&prediction));
        searched.push(proved_gain(&search));
        let reading = figure(&prediction, "/reading_seconds");
        println!(
            "| {name} | {} | {wall:.0} s | {:.1} ms | {:.1} ms | {} | {} |",
            gain(&prediction),
            1e3 * reading,
            1e3 * (figure(&prediction, "/seconds") - reading),
            gain(&search),
            share(proved_gain(&prediction), proved_gain(&search)),
        );
    }
    let (predicted, searched) = (mean(&predicted), mean(&searched));
    println!(
        "| geometric mean | {:.3}x | | | | {:.3}x | {} |",
        predicted.exp(),
        searched.exp(),
        share(predicted, searched)
    );
}

/// The logarithm of the speedup; 0 where the advice is to keep the baseline.
fn proved_gain(result: &Value) -> f64 {
    if result["outcome"] == "improved" { figure(result, "/speedup").ln() } else { 0.0 }
}

fn share(gain: f64, of: f64) -> String {
    if of > 0.0 { format!("{:.0}%", 100.0 * gain.exp_m1() / of.exp_m1()) } else { "".into() }
}
