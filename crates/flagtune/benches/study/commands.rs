//! How long each command takes, on a small and a large program that had no part in the design.

use crate::folder::{Folder, quote};
use crate::programs::{fetch, kernels, with_text};

/// In order, since the later ones read the study. `PROGRAM` stands for the program's arguments.
const COMMANDS: [&str; 11] = [
    "init",
    "space PROGRAM",
    "profile PROGRAM",
    "fuse PROGRAM",
    "predict PROGRAM",
    "tune --objective size --trials 2 PROGRAM",
    "status",
    "export",
    "report",
    "explain",
    "verify",
];

/// The library has no `main`, so it gets ours.
fn brotli() -> Folder {
    let folder = with_text(Folder::copy_of(&fetch("brotli-sys", "0.3.2").join("brotli")));
    folder.write("brotli.c", include_str!("data/brotli_main.c"));
    folder.shell("truncate -s 800k input.txt");
    folder
}

pub fn time_each() {
    let programs = [
        ("warp.c", kernels(), "warp.c", "{exe} 1"),
        ("brotli", brotli(), "brotli.c common/*.c dec/*.c enc/*.c", "{exe} < input.txt"),
    ];
    let columns = programs.map(|(name, folder, sources, run)| {
        let arguments = format!("{sources} --run {} -- -Iinclude -lm", quote(run));
        let build = format!(
            "ls {sources} | xargs -n1 -P $(nproc) cc -O3 -Iinclude -c && cc *.o -lm && rm *.o a.out"
        );
        let lines = COMMANDS.map(|command| {
            format!("flagtune {} && rm -f flagtune.toml", command.replace("PROGRAM", &arguments))
        });
        let seconds = [build].into_iter().chain(lines).map(|line| folder.seconds(&line));
        (name, seconds.collect::<Vec<_>>())
    });
    println!("| command | {} | {} |\n| --- | --- | --- |", columns[0].0, columns[1].0);
    for (row, command) in ["a clean build by hand"].into_iter().chain(COMMANDS).enumerate() {
        let command = command.trim_end_matches(" PROGRAM");
        println!("| {command} | {:.2} s | {:.2} s |", columns[0].1[row], columns[1].1[row]);
    }
}
