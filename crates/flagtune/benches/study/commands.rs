//! How long each command takes, on a small and a large program that had no part in the design.

use crate::folder::quote;
use crate::peers::entrants::Answer;
use crate::peers::programs::PROGRAMS;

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

pub fn time_each() {
    let programs = PROGRAMS.iter().filter(|it| ["warp.c", "brotli"].contains(&it.name));
    let columns = programs.map(|program| {
        let folder = (program.folder)();
        let (sources, run, flags) = (program.sources, quote(program.run), program.flags);
        let arguments = format!("{sources} --run {run} -- {flags}");
        let plain = Answer::of_flags("cc", false, &[]).build;
        let build = format!("{}; {plain} && rm -r answer", program.environment());
        let lines = COMMANDS.map(|command| {
            format!("flagtune {} && rm -f flagtune.toml", command.replace("PROGRAM", &arguments))
        });
        let seconds = [build].into_iter().chain(lines).map(|line| folder.seconds(&line));
        (program.name, seconds.collect::<Vec<_>>())
    });
    let columns: Vec<_> = columns.collect();
    println!("| command | {} | {} |\n| --- | --- | --- |", columns[0].0, columns[1].0);
    for (row, command) in ["a clean build by hand"].into_iter().chain(COMMANDS).enumerate() {
        let command = command.trim_end_matches(" PROGRAM");
        println!("| {command} | {:.2} s | {:.2} s |", columns[0].1[row], columns[1].1[row]);
    }
}
