//! flagtune beside other tuners, with equal time and cores, on programs with their own builds.
//!
//! `docs/benchmarks.md` has the method, and the words that the command line takes.

mod duets;
mod entrants;
mod inputs;
mod judge;
mod kinds;
pub mod programs;
mod tables;

use std::path::Path;
use std::{env, fs};

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::entrants::{Answer, ENTRANTS, FLAGTUNE, SCRIPT};
use self::judge::{InDuets, Verdict};
use self::programs::Program;
use crate::chosen;
use crate::folder::{Folder, quote_path};

/// The budget is the longer of this many seconds and this many clean builds.
const LEAST_SECONDS: f64 = 60.0;
const LEAST_BUILDS: f64 = 15.0;

/// One study, judged.
struct Entry<'a> {
    program: &'a Program,
    entrant: &'static str,
    build_seconds: f64,
    budget: f64,
    answer: Answer,
    verdict: Verdict,
    /// Only flagtune's answers have them.
    in_duets: Option<InDuets>,
}

pub fn compare() {
    let all = programs::all();
    let programs = chosen(&all, |it| it.name.clone())
        .filter(|it| (it.short || !is_asked("short")) && (!it.held_out || !is_asked("design")));
    let programs = Vec::from_iter(programs);
    if is_asked("prepare") {
        return programs.into_iter().for_each(prepare_for_hand);
    }
    let entrants = chosen(&ENTRANTS, |&it| it.into())
        .filter(|it| !is_asked("short") || [FLAGTUNE, SCRIPT].contains(it) || is_asked(it));
    let entrants = Vec::from_iter(entrants.filter(|_| !is_asked("so-far")));
    // A seed at a time, so that a run that is cut short has covered every program.
    for seed in 0..setting("seeds").unwrap_or(1) {
        for program in &programs {
            entrants.iter().for_each(|entrant| study(program, entrant, seed));
        }
    }
    if is_asked("unjudged") {
        return;
    }
    let entries = Vec::from_iter(programs.iter().flat_map(|it| entries(it)));
    tables::print(&entries);
    kinds::print(&entries);
    if is_asked("profiles") {
        kinds::print_profiles(&programs);
    }
}

fn is_asked(wanted: &str) -> bool {
    env::args().any(|word| word == wanted)
}

/// The number in a word such as `seeds=3`.
fn setting(name: &str) -> Option<u64> {
    let value =
        env::args().find_map(|word| Some(word.strip_prefix(&format!("{name}="))?.to_owned()))?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} takes a whole number, not {value}")))
}

/// Leaves a copy of the sources to work in, and says how to tune it.
fn prepare_for_hand(program: &Program) {
    program.prepare();
    let folder = quote_path(&program.sources().with_file_name("by-hand"));
    let sources = quote_path(&program.sources());
    Folder::new(&[]).shell(&format!("test -e {folder} || cp -a {sources} {folder}"));
    println!(
        "cd {folder} && flagtune tune {}  # {}",
        entrants::arguments(program),
        program.split()
    );
}

/// The time of a clean build. The first call keeps that build as the baseline.
fn build_seconds(program: &Program) -> f64 {
    kept(&program.results().join("baseline.json"), || {
        program.prepare();
        let (folder, home) = (program.copy(), program.results().join("baseline"));
        let seconds = folder.seconds(&program.build);
        judge::keep(program, &folder, &home);
        assert!(judge::printed(&home).is_some(), "the workload fails in {}", home.display());
        seconds
    })
}

fn budget(program: &Program) -> f64 {
    let usual = || LEAST_SECONDS.max(LEAST_BUILDS * build_seconds(program)).round();
    setting("budget").map_or_else(usual, |seconds| seconds as f64)
}

/// Runs a study and keeps its answer, unless one is kept already.
fn study(program: &Program, entrant: &str, seed: u64) {
    let (results, name) = (program.results(), format!("{entrant}-{seed}"));
    let file = results.join(format!("{name}.json"));
    if load(&file).is_some_and(|it: Answer| it.version == entrants::version(entrant)) {
        return;
    }
    let (build_seconds, budget) = (build_seconds(program), budget(program));
    eprintln!("{} by {name}: {budget} s, and a build takes {build_seconds:.1} s", program.name);
    let (answer, built) = entrants::enter(entrant, program, budget, seed);
    let stale = if [FLAGTUNE, SCRIPT].contains(&entrant) { " duets-*.json" } else { "" };
    Folder::new(&[]).shell(&format!(
        "cd {} && rm -rf {name} {name}.json verdicts.json{stale}",
        quote_path(&results)
    ));
    if let Some(built) = built {
        judge::keep(program, &built, &results.join(name));
    }
    save(&file, &answer);
}

/// A program's kept answers, of every entrant.
fn entries(program: &Program) -> Vec<Entry<'_>> {
    let (results, mut entries, mut names) = (program.results(), Vec::new(), Vec::new());
    for entrant in ENTRANTS {
        let answers = (0..).map_while(|seed| {
            let name = format!("{entrant}-{seed}");
            Some((load(&results.join(format!("{name}.json")))?, name))
        });
        for (answer, name) in answers {
            let (build_seconds, budget) = (build_seconds(program), budget(program));
            let verdict = Verdict::default();
            let in_duets = (entrant == FLAGTUNE)
                .then(|| judge::in_duets(&results, &name, &name.replace(FLAGTUNE, SCRIPT)));
            entries.push(Entry {
                program,
                entrant,
                build_seconds,
                budget,
                answer,
                verdict,
                in_duets,
            });
            names.push(name);
        }
    }
    if !names.is_empty() {
        let verdicts = judge::verdicts(&results, &names);
        for (entry, name) in entries.iter_mut().zip(&names) {
            entry.verdict = verdicts.get(name).copied().unwrap_or_default();
        }
    }
    entries
}

/// What `file` holds, which is first worked out and saved if it holds nothing.
fn kept<T: Serialize + DeserializeOwned>(file: &Path, work_out: impl FnOnce() -> T) -> T {
    load(file).unwrap_or_else(|| {
        let value = work_out();
        save(file, &value);
        value
    })
}

/// `None` if the file is missing, or was cut short.
fn load<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn save(file: &Path, value: &impl Serialize) {
    fs::write(file, serde_json::to_vec(value).unwrap()).unwrap();
}
