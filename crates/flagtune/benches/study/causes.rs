//! Whether `explain` gives the true reason first: where that was planted, and in real programs.

use serde_json::Value;

use crate::folder::{Folder, figure, quote, repository};
use crate::peers::programs;

const BRANCHING: &str = "-O2 -fno-if-conversion -fno-if-conversion2 -fno-tree-loop-if-convert";

/// The arguments of `tune`, and the kinds of reason that are true of the planted cause.
const PLANTED: [(&str, &str, &[&str]); 10] = [
    ("wide.c", "-O3", &["vectors"]),
    ("bytes.c", "-O2", &["vectors"]),
    ("calls.c elsewhere.c", "-O2", &["inlined"]),
    ("division.c elsewhere.c", "-O2", &["division"]),
    ("bits.c", "-O2", &["removed", "instruction"]),
    ("floor.c", "-O2 -lm", &["removed", "instruction"]),
    ("faults.c", "-O2", &["page_faults"]),
    ("nodes.c --allow allocator", "-O2", &["allocator"]),
    ("columns.c", "-O3", &["patch"]),
    // The baseline's own flags stand, unless the user asks to try others.
    ("guess.c --try -fif-conversion", BRANCHING, &["branches"]),
];

const REAL: [&str; 5] = ["jq", "cmark", "libgsm", "raster3d", "mawk"];

pub fn planted() {
    println!("| program | speedup | first reason | planted |\n| --- | --- | --- | --- |");
    for (sources, flags, kinds) in crate::chosen(&PLANTED, |it| it.0.into()) {
        let folder = Folder::copy_of(&repository().join("benchmarks/causes"));
        let summary = folder.tune(&format!("{sources} --budget 15s -- {flags}"));
        let explanation: Value =
            serde_json::from_str(&folder.shell("flagtune explain --json")).unwrap();
        let first = &explanation["savings"][0]["reasons"][0];
        let is_true = kinds.iter().any(|kind| first["kind"] == *kind);
        let (speedup, text) =
            (figure(&summary, "/recipe/speedup"), first["text"].as_str().unwrap_or(""));
        println!("| {sources} | {speedup:.2}x | {text} | {} |", if is_true { "yes" } else { "no" });
    }
}

/// Prints each explanation, to be held against the disassembly.
pub fn real() {
    let all = Vec::from_iter(programs::all().into_iter().filter(|it| REAL.contains(&&*it.name)));
    for program in crate::chosen(&all, |it| it.name.clone()) {
        program.prepare();
        let (folder, [build, run]) =
            (program.copy(), [&program.build, &program.run].map(|it| quote(it)));
        let summary = folder.tune(&format!("--build {build} --run {run} --budget 60s"));
        let (speedup, seconds) =
            (figure(&summary, "/recipe/speedup"), folder.seconds("flagtune explain"));
        println!("### {}: {speedup:.2}x, explained in {seconds:.0} s\n", program.name);
        println!("{}", folder.shell("flagtune explain"));
    }
}
