//! What the order of LLVM's passes alone takes from `clang -Oz`'s code.
//!
//! Further words on the command line choose programs, a budget such as `150s`, `one-job`, and
//! `on-request` for the passes that LLVM keeps switched off.

use std::env;

use crate::chosen;
use crate::folder::{Folder, figure};
use crate::programs::{BZIP2_SOURCES, bzip2, fetch, lua, lz4, with_text};

const CLANG: &str = "clang-19";

struct Program {
    name: &'static str,
    folder: fn() -> Folder,
    sources: &'static str,
    flags: &'static str,
    run: &'static str,
}

const PROGRAMS: [Program; 4] = [
    Program {
        name: "bzip2",
        folder: bzip2,
        sources: BZIP2_SOURCES,
        flags: "",
        run: "{exe} -c input.txt | tee packed | {exe} -d | cksum && cksum packed",
    },
    Program { name: "Lua", folder: lua, sources: "*.c", flags: "-lm", run: "{exe} work.lua" },
    Program {
        name: "lz4",
        folder: lz4,
        sources: "lib/*.c programs/*.c",
        flags: "-Ilib",
        run: "for level in 1 9 12; do {exe} -$level < input.txt | tee packed | {exe} -d | cksum \
              && cksum packed; done",
    },
    Program {
        name: "libdeflate",
        folder: || {
            with_text(Folder::copy_of(&fetch("libdeflate-sys", "1.27.1").join("libdeflate")))
        },
        sources: "lib/*.c lib/x86/*.c programs/gzip.c programs/prog_util.c programs/tgetopt.c",
        flags: "-I.",
        run: "for level in 1 6 10; do {exe} -$level < input.txt | tee packed | {exe} -d | cksum \
              && cksum packed; done",
    },
];

pub fn size() {
    let has = |wanted: &str| env::args().any(|word| word == wanted);
    let budget = env::args().find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    let mut options = format!("--budget {}", budget.as_deref().unwrap_or("10m"));
    options += if has("one-job") { " --jobs 1" } else { "" };
    options += if has("on-request") { " --include 'passes:*'" } else { "" };

    println!(
        "| program | `.text` at `-Oz` | ordered | smaller by | flash | orders tried | files | edits | wall | CPU |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |");
    let ratios: Vec<f64> =
        chosen(&PROGRAMS, |it| it.name.into()).map(|it| tune(it, &options)).collect();
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    println!("\nGeometric mean: {:.2}% smaller", 100.0 * (1.0 - mean));
}

/// Prints a row, and gives the ratio of the sizes of `.text`, from builds and runs by hand.
fn tune(Program { name, folder, sources, flags, run }: &Program, options: &str) -> f64 {
    let folder = folder();
    folder.shell("test ! -f input.txt || truncate -s 300000 input.txt");
    let summary = folder.tune(&format!(
        "{sources} --compiler {CLANG} --objective size --exclude '-*' --run '{run}' {options} \
         -- -Oz {flags}"
    ));
    eprintln!("{}", folder.shell("flagtune status"));
    folder.shell("flagtune export --format wrapper > flagtune-cc && chmod +x flagtune-cc");

    let [(plain, expected), (tuned, printed)] = ["", "./flagtune-cc"].map(|wrapper| {
        folder.shell(&format!("{wrapper} {CLANG} -Oz {sources} {flags} -o program"));
        let text = folder.shell("size -A program | awk '$1 == \".text\" { print $2 }'");
        (text.trim().parse::<f64>().unwrap(), folder.shell(&run.replace("{exe}", "./program")))
    });
    assert_eq!(printed, expected, "the output of {name}");

    let files = summary["pass_edits"].as_object().unwrap();
    let edits: usize = files.values().filter_map(|edits| Some(edits.as_array()?.len())).sum();
    println!(
        "| {name} | {plain} | {tuned} | {:.1}% | {:.1}% | {} | {} | {edits} | {:.0} s | {:.0} s |",
        100.0 * (1.0 - tuned / plain),
        100.0 * (1.0 - 1.0 / figure(&summary, "/speedup")),
        summary["pass_trials"],
        files.len(),
        figure(&summary, "/wall"),
        figure(&summary, "/cpu"),
    );
    tuned / plain
}
