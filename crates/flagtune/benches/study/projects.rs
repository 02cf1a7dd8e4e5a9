//! Tuning projects through their own builds: the gain, and what a trial costs.

use std::collections::BTreeSet;
use std::env;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::Value;

use crate::folder::{Folder, figure, gain};
use crate::programs::{bzip2, fetch, lua, with_text};

/// A project's name, its folder, and the arguments that tune it.
type Project = (&'static str, fn() -> Folder, &'static str);

const BZIP2: Project = ("bzip2", bzip2, "--build 'make -j2 bzip2' --run './bzip2 -c input.txt'");
const LUA: Project = ("Lua", lua, "--build 'make -j2' --run './lua work.lua'");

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
        minisat,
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

/// With a random 3-SAT problem at the hardest ratio of clauses to variables.
fn minisat() -> Folder {
    const VARIABLES: i32 = 180;
    const CLAUSES: i32 = VARIABLES * 426 / 100;
    let mut random = SmallRng::seed_from_u64(1);
    let mut literal = || random.random_range(1..=VARIABLES) * if random.random() { 1 } else { -1 };
    let clauses = (0..CLAUSES).map(|_| format!("{} {} {} 0\n", literal(), literal(), literal()));
    let folder = Folder::copy_of(&fetch("minisat", "0.4.4").join("lib/minisat"));
    folder
        .write("input.cnf", format!("p cnf {VARIABLES} {CLAUSES}\n{}", String::from_iter(clauses)));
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

/// The items that the command line names, or all of them.
fn chosen<T>(items: &[T], name: fn(&T) -> &str) -> impl Iterator<Item = &T> {
    let is_named = move |item: &T| env::args().any(|word| word == name(item));
    let any = items.iter().any(is_named);
    items.iter().filter(move |item| !any || is_named(item))
}

pub fn real_projects() {
    println!("| project | aim | gain | verified | same code | tree | trials | wall time |");
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (name, folder, arguments) in chosen(&REAL, |project| project.0) {
        let folder = folder();
        for (aim, extent) in chosen(&AIMS, |aim| aim.0) {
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

/// The trials of a study's search.
struct Search {
    /// The flags of each.
    candidates: Vec<String>,
    /// How many different programs they gave.
    distinct: usize,
    seconds: f64,
}

impl Search {
    fn of(folder: &Folder, summary: &Value) -> Self {
        let csv = folder.shell("flagtune export --format csv");
        let rows = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap);
        let (baseline, rest): (Vec<_>, Vec<_>) = rows.partition(|row| &row[2] == "baseline");
        let rows: Vec<_> = rest.into_iter().take_while(|row| &row[2] == "search").collect();
        let codes =
            rows.iter().map(|row| &row[8]).filter(|code| !["", &baseline[0][8]].contains(code));
        let ended: f64 = rows[rows.len() - 1][1].parse().unwrap();
        Self {
            candidates: rows.iter().map(|row| row[9].trim_start_matches('\'').into()).collect(),
            distinct: codes.collect::<BTreeSet<_>>().len(),
            seconds: ended - figure(summary, "/search/first_trial_after"),
        }
    }
}

/// A search, runs included, against clean builds of an even sample of its own candidates, which
/// are not run and are all counted as distinct.
pub fn throughput() {
    const SAMPLE: usize = 5;
    println!("| project | trials | distinct | a minute | clean `make -j2` a minute | ratio |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for ((name, folder, arguments), target) in [(BZIP2, "bzip2"), (LUA, "lua")] {
        let folder = folder();
        let search = Search::of(&folder, &folder.tune(&format!("{arguments} --budget 70s")));
        let clean = |flags: &String| {
            folder.seconds(&format!("make clean && make -j2 {target} CFLAGS='-O2 {flags}'"))
        };
        let sample = search.candidates.iter().step_by(search.candidates.len().div_ceil(SAMPLE));
        let times: Vec<f64> = sample.map(clean).collect();
        let theirs = 60.0 * times.len() as f64 / times.iter().sum::<f64>();
        let ours = 60.0 * search.distinct as f64 / search.seconds;
        let (trials, distinct) = (search.candidates.len(), search.distinct);
        println!(
            "| {name} | {trials} | {distinct} | {ours:.0} | {theirs:.0} | {:.1}x |",
            ours / theirs
        );
    }
}

/// A project in which one of `files` holds all the time.
fn generated(files: usize) -> Folder {
    let rules = "CFLAGS = -O2\napp: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) $^ -o $@\n";
    let hot = "#include <stdio.h>\nunsigned table[4096];\nint main(int argc, char **argv) {\n\
        unsigned sum = 0;\nfor (int round = 0; round < 2000; round++)\n\
        for (int i = 0; i < 4095 + argc; i++) sum += table[i] += i % 3 ? i * round : sum >> 3;\n\
        printf(\"%u\\n\", sum);\n}\n";
    let folder = Folder::new(&[("Makefile", rules), ("hot.c", hot)]);
    for file in 1..files {
        let body = format!("int t = {file}; while (n--) t = t * 31 + n; return t;");
        folder.write(&format!("cold{file}.c"), format!("int f{file}(int n) {{ {body} }}"));
    }
    folder
}

/// With one job, so that a trial's wall time is its whole cost.
pub fn scale() {
    const REPEATS: usize = 10;
    println!(
        "| files | a trial | hot file, link and run by hand | first trial | own peak memory |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for files in [200, 2000] {
        let folder = generated(files);
        let arguments = "--build 'make -j2' --run ./app --jobs 1 --trials 40 --exclude '-flto'";
        let summary = folder.tune(arguments);
        let search = Search::of(&folder, &summary);
        folder.shell("make -j2");
        let by_hand =
            (0..REPEATS).map(|_| folder.seconds("cc -O2 -c hot.c && cc *.o -o app && ./app"));
        println!(
            "| {files} | {:.0} ms | {:.0} ms | {:.1} s | {:.0} MB |",
            1e3 * search.seconds / search.candidates.len() as f64,
            1e3 * by_hand.sum::<f64>() / REPEATS as f64,
            figure(&summary, "/search/first_trial_after"),
            figure(&summary, "/search/own_peak_memory") / 1e6,
        );
    }
}
