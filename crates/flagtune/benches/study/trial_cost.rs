//! What a trial costs in a project, beside what the project's own tools take.

use std::collections::BTreeSet;

use flagtune_learn::estimate::median;
use serde_json::Value;

use crate::chosen;
use crate::folder::{Folder, figure};
use crate::projects::{BZIP2, LUA};

/// The trials of a study's search.
struct Search {
    trials: usize,
    /// The flags of each trial that gave new code, and the seconds since the trial before it.
    distinct: Vec<(String, f64)>,
    seconds: f64,
}

impl Search {
    fn of(folder: &Folder, summary: &Value) -> Self {
        let csv = folder.shell("flagtune export --format csv");
        let rows = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap);
        let (baseline, rest): (Vec<_>, Vec<_>) = rows.partition(|row| &row[2] == "baseline");
        let mut codes = BTreeSet::from(["", &baseline[0][8]]);
        let mut search = Self { trials: 0, distinct: Vec::new(), seconds: 0.0 };
        let begun = figure(summary, "/search/first_trial_after");
        for row in rest.iter().take_while(|row| &row[2] == "search") {
            let ended = row[1].parse::<f64>().unwrap() - begun;
            if codes.insert(&row[8]) {
                let flags = row[9].trim_start_matches('\'').into();
                search.distinct.push((flags, ended - search.seconds));
            }
            (search.trials, search.seconds) = (search.trials + 1, ended);
        }
        search
    }

    /// The seconds that `command` takes with the flags of each of `count` evenly spaced trials.
    fn by_hand(&self, folder: &Folder, count: usize, command: impl Fn(&str) -> String) -> Vec<f64> {
        let sample = self.distinct.iter().step_by(self.distinct.len().div_ceil(count));
        sample.map(|(flags, _)| folder.seconds(&command(flags))).collect()
    }
}

/// A search, runs included, against clean builds with an even sample of its candidates' flags.
/// Those are not run.
pub fn throughput() {
    let projects =
        [(BZIP2, "bzip2", "-Wall -Winline -O2 -g -D_FILE_OFFSET_BITS=64"), (LUA, "lua", "-O2")];
    println!(
        "| project | study | trials | distinct | a minute | clean `make -j2` a minute | ratio |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    for &study in chosen(&["building", "racing"], |study| study.to_string()) {
        for ((name, folder, arguments), target, own_flags) in chosen(&projects, |row| row.1.into())
        {
            let folder = folder();
            let arguments = match study {
                // Clean builds are not run, so here runs are short, and none is raced: the metric
                // that is added to the run command never changes.
                "building" => {
                    folder.shell("test ! -f input.txt || truncate -s 300000 input.txt");
                    format!("{arguments}' | cksum; echo cost 1' --metric 'cost (1)'")
                }
                _ => arguments.to_string(),
            };
            let search = Search::of(&folder, &folder.search(&format!("{arguments} --trials 80")));
            let times = search.by_hand(&folder, 8, |flags| {
                format!("make clean && make -j2 {target} CFLAGS='{own_flags} {flags}'")
            });
            let theirs = 60.0 * times.len() as f64 / times.iter().sum::<f64>();
            let (trials, distinct) = (search.trials, search.distinct.len());
            let ours = 60.0 * distinct as f64 / search.seconds;
            let ratio = ours / theirs;
            println!(
                "| {name} | {study} | {trials} | {distinct} | {ours:.0} | {theirs:.0} | {ratio:.1}x |"
            );
        }
    }
}

/// A project in which one of `files` holds all the time.
fn generated(files: usize) -> Folder {
    let rules = "CFLAGS = -O2\napp: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) $^ -o $@\n";
    let hot = "#include <stdio.h>\nunsigned table[4096];\nint main(int argc, char **argv) {\n\
        unsigned sum = 0;\nfor (int round = 0; round < 200; round++)\n\
        for (int i = 0; i < 4095 + argc; i++) sum += table[i] += i % 3 ? i * round : sum >> 3;\n\
        printf(\"%u\\n\", sum);\n}\n";
    let folder = Folder::new(&[("Makefile", rules), ("hot.c", hot)]);
    for file in 1..files {
        let body = format!("int t = {file}; while (n--) t = t * 31 + n; return t;");
        folder.write(&format!("cold{file}.c"), format!("int f{file}(int n) {{ {body} }}"));
    }
    folder
}

/// With one job, so that a trial's wall time is its whole cost. Trials that gave no new code cost
/// less, and are left out.
pub fn scale() {
    println!("| files | median trial | median by hand | first trial | own peak memory |");
    println!("| --- | --- | --- | --- | --- |");
    for &files in chosen(&[200, 2000], usize::to_string) {
        let folder = generated(files);
        let arguments =
            "--build 'make -j2' --run ./app --jobs 1 --trials 60 --portable --exclude=-flto";
        let summary = folder.search(arguments);
        let search = Search::of(&folder, &summary);
        let trials: Vec<f64> = search.distinct.iter().map(|(_, seconds)| *seconds).collect();
        folder.shell("make -j2");
        let by_hand = search.by_hand(&folder, trials.len(), |flags| {
            format!("cc -O2 {flags} -c hot.c && cc *.o -o app && ./app")
        });
        println!(
            "| {files} | {:.0} ms | {:.0} ms | {:.1} s | {:.0} MB |",
            1e3 * median(&trials),
            1e3 * median(&by_hand),
            figure(&summary, "/search/first_trial_after"),
            figure(&summary, "/search/own_peak_memory") / 1e6,
        );
    }
}
