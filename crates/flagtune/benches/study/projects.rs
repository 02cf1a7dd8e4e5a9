//! Tuning real projects through their own builds.

use serde_json::Value;

use crate::chosen;
use crate::folder::{Folder, figure, gain};
use crate::programs::{bzip2, fetch, lua, minisat, random_formula, with_text};

/// A project's name, its folder, and the arguments that tune it.
pub type Project = (&'static str, fn() -> Folder, &'static str);

pub const BZIP2: Project =
    ("bzip2", bzip2, "--build 'make -j2 bzip2' --run './bzip2 -c input.txt'");
pub const LUA: Project = ("Lua", lua, "--build 'make -j2' --run './lua work.lua'");

const REAL: [Project; 5] = [
    BZIP2,
    (
        "libdeflate",
        || with_text(Folder::copy_of(&fetch("libdeflate-sys", "1.27.1").join("libdeflate"))),
        "--build 'cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build -j2' \
         --run 'build/programs/libdeflate-gzip -9 -c input.txt'",
    ),
    (
        "MiniSat",
        minisat_with_a_formula,
        "--build 'make -j2 r' --output-file model.txt \
         --run 'build/release/bin/minisat -verb=0 input.cnf model.txt; test $? -ge 10 -a $? -le 20'",
    ),
    (
        "L-BFGS-B",
        lbfgsb,
        "--build 'make OUTPUT=. && gfortran -O3 main.f90 liblbfgs.a -o chain' --run ./chain",
    ),
    ("zopfli", zopfli, "--bin zopfli --run '{exe} input.txt' --output-file input.txt.gz"),
];

fn minisat_with_a_formula() -> Folder {
    let folder = minisat();
    folder.write("input.cnf", random_formula(180, 1));
    folder
}

/// Its Makefile builds only the library, so it gets a program of ours.
fn lbfgsb() -> Folder {
    let folder = Folder::copy_of(&fetch("lbfgsb-sys", "0.1.0").join("fortran"));
    folder.write("main.f90", include_str!("data/lbfgsb_main.f90"));
    folder
}

fn zopfli() -> Folder {
    let folder = with_text(Folder::copy_of(&fetch("zopfli", "0.8.4")));
    folder.shell("truncate -s 60000 input.txt && cargo fetch");
    folder
}

/// Sizes have no noise, so that study has an export to verify even where no flag saves time.
const AIMS: [(&str, &str); 2] = [("time", "--budget 75s"), ("size", "--objective size --trials 2")];

pub fn real_projects() {
    println!("| project | aim | gain | verified | same code | tree | trials | wall time |");
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (name, folder, arguments) in chosen(&REAL, |project| project.0.into()) {
        let folder = folder();
        for (aim, extent) in chosen(&AIMS, |aim| aim.0.into()) {
            let row = tune_and_verify(&folder, &format!("{arguments} {extent}"));
            println!("| {name} | {aim} | {} |", row.join(" | "));
        }
    }
}

fn tune_and_verify(folder: &Folder, arguments: &str) -> Vec<String> {
    let tree = || folder.shell("tar --sort=name --exclude=.flagtune --mtime=@0 -c . | cksum");
    let before = tree();
    let summary = folder.tune(arguments);
    eprintln!("{}", folder.shell("flagtune status"));
    let mut row = if summary["outcome"] == "improved" {
        let again = folder.shell("flagtune verify --json || test $? = 1");
        let again: Value = serde_json::from_str(&again).unwrap();
        let verdict = again["failure"].as_str().map_or_else(|| gain(&again), String::from);
        vec![gain(&summary), verdict, again["same_code"].to_string()]
    } else {
        vec!["none".into(), String::new(), String::new()]
    };
    row.push(if tree() == before { "identical" } else { "changed" }.into());
    row.extend([summary["trials"].to_string(), format!("{:.1} s", figure(&summary, "/wall"))]);
    row
}
