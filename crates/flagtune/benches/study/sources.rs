//! Tuning source files: the gain, the truth of the interval, and what flagtune itself costs.

use serde_json::Value;

use crate::chosen;
use crate::folder::{Folder, figure, gain, overhead, repository, words};
use crate::programs::{BZIP2_SOURCES, bzip2, lua};

pub fn examples_folder() -> Folder {
    Folder::copy_of(&repository().join("examples"))
}

pub fn examples() {
    const BUDGET: f64 = 20.0;
    let folder = examples_folder();
    println!(
        "| example | speedup over `-O3` | flags | trials | wall time | first trial | own CPU, of all CPU | of wall time |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    for example in ["ripple.c", "lattice.f90", "machine.c"] {
        // Fills the cache of the compiler's options, as any earlier study would have.
        folder.shell(&format!("flagtune space {example}"));
        let summary = folder.tune(&format!("{example} --budget {BUDGET}"));
        println!(
            "| `{example}` | {} | {} | {} | {:.2} s | {:.2} s | {} |",
            gain(&summary),
            words(&summary["flags"]).len(),
            summary["trials"],
            figure(&summary, "/wall"),
            figure(&summary, "/search/first_trial_after"),
            overhead(&summary),
        );
    }
}

/// Rebuilds each answer with plain compiler commands, and times it with nothing of flagtune's.
pub fn by_hand() {
    println!(
        "| program | flagtune says | by hand | wall time | own CPU, of all CPU | of wall time | flags |\n| --- | --- | --- | --- | --- | --- | --- |"
    );
    for (name, folder, sources, arguments) in
        [("bzip2", bzip2(), BZIP2_SOURCES, "-c input.txt"), ("Lua", lua(), "*.c", "work.lua")]
    {
        let summary =
            folder.tune(&format!("{sources} --run '{{exe}} {arguments}' --budget 90s -- -lm"));
        let sources = folder.shell(&format!("echo {sources}"));
        build(&folder, &sources, &Value::Null, "plain");
        build(&folder, &sources, &summary, "tuned");
        folder.shell(&format!(
            "./plain {arguments} > expected && ./tuned {arguments} | cmp - expected"
        ));

        let workload = format!("{{exe}} {arguments}");
        let by_hand =
            flagtune::Gain::from(folder.speedups("plain", &["tuned".into()], &workload, 60)[0]);
        let (flags, files) = (words(&summary["flags"]).join(" "), &summary["files"]);
        println!(
            "| {name} | {} | {by_hand} | {:.1} s | {} | `{flags}` {files} |",
            gain(&summary),
            figure(&summary, "/wall"),
            overhead(&summary)
        );
    }
}

fn build(folder: &Folder, sources: &str, answer: &Value, program: &str) {
    let flags = words(&answer["flags"]).join(" ");
    let mut objects = String::new();
    for source in sources.split_whitespace() {
        let own = words(&answer["files"][source]).join(" ");
        folder.shell(&format!("cc -O3 {flags} {own} -c {source} -o {source}.o"));
        objects += &format!("{source}.o ");
    }
    folder.shell(&format!("cc -O3 {objects} -lm {flags} -o {program}"));
}

/// The program has code for flags to change, but its time is all in one sleep, or in a loop of assembly.
pub fn false_gains() {
    const SEEDS: usize = 100;
    let spin = r#"asm volatile(".p2align 6; mov $45000000, %%ecx; 1: imul %%eax, %%eax; dec %%ecx; jnz 1b" ::: "eax", "ecx", "cc")"#;
    let workloads = [("sleeping", "usleep(5000)"), ("busy", spin)];
    for (name, wait) in chosen(&workloads, |it| it.0.into()) {
        let source = format!(
            "#include <stdio.h>\n#include <unistd.h>\nint table[64];\nint main(int argc, char **argv) {{\n\
            int sum = 0;\nfor (int i = 0; i < 60 + argc; i++) sum += table[i] = i % 3 ? i * i : sum;\n\
            {wait};\nprintf(\"%d\\n\", sum);\n}}\n"
        );
        let folder = Folder::new(&[("idle.c", &source)]);
        let is_improved = |seed: &usize| {
            let summary = folder.tune(&format!("idle.c --budget 2s --seed {seed}"));
            summary["recipe"]["outcome"] == "improved"
        };
        let improved = (0..SEEDS).filter(is_improved).count();
        println!("A {name} workload was called improved in {improved} of {SEEDS} seeds.");
    }
}

/// Real builds of a small program over GCC's whole space.
pub fn memory() {
    let source = "#include <stdio.h>\nint table[256];\nint main(int argc, char **argv) {\nint sum = 0;\n\
        for (int i = 0; i < 200 + argc; i++) sum += table[i] = i % 3 ? i * i : sum;\nprintf(\"%d\\n\", sum);\n}\n";
    let folder = Folder::new(&[("small.c", source)]);
    println!("| trials | wall time | own peak memory | study on disk |\n| --- | --- | --- | --- |");
    for trials in [1000, 10_000] {
        let summary = folder.tune(&format!("small.c --objective size --trials {trials}"));
        println!(
            "| {} | {:.0} s | {:.0} MB | {} |",
            summary["trials"],
            figure(&summary, "/wall"),
            figure(&summary, "/search/own_peak_memory") / 1e6,
            folder.shell("du -sh .flagtune | cut -f1").trim(),
        );
    }
}
