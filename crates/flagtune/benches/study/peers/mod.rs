//! flagtune beside other tuners, with equal time and cores.
//!
//! Further words on the command line choose programs and entrants. `short` means one seed and the
//! main entrants, and `so-far` runs nothing new. Each study's result is kept as it comes.

mod credit;
mod entrants;
mod judge;
mod plot;
pub mod programs;
mod tables;

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::entrants::{Answer, ENTRANTS, Entrant};
use self::judge::{Judge, Verdict};
use self::programs::{PROGRAMS, Program};
use crate::chosen;

const SEEDS: u64 = 3;

/// One judged answer.
#[derive(Serialize, Deserialize)]
struct Point {
    program: String,
    entrant: String,
    /// Of the budget.
    share: f64,
    answer: Answer,
    verdict: Verdict,
}

pub fn compare() {
    let is_asked = |wanted: &str| env::args().any(|word| word == wanted);
    let is_short = is_asked("short");
    let entrants: Vec<_> = chosen(&ENTRANTS, |it| it.name.into())
        .filter(|entrant| !is_short || entrant.is_main || is_asked(entrant.name))
        .collect();
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");

    let (mut points, mut judges) = (Vec::new(), HashMap::new());
    // A seed at a time, so that a run that is cut short has covered every program.
    for seed in 0..if is_short { 1 } else { SEEDS } {
        for program in chosen(&PROGRAMS, |it| it.name.into()) {
            let kept = kept.join(format!("{}.{}s", program.name, program.budget_seconds));
            fs::create_dir_all(&kept).unwrap();
            for entrant in &entrants {
                let file = kept.join(format!("{}.{seed}.json", entrant.key()));
                let known = load(&file).or_else(|| is_asked("so-far").then(Vec::new));
                points.extend(known.unwrap_or_else(|| {
                    let judge = judges.entry(program.name);
                    let judge = judge.or_insert_with(|| Judge::new(program, kept.clone()));
                    let judged = enter(entrant, program, judge, seed);
                    save(&file, &judged);
                    judged
                }));
            }
        }
    }
    tables::print(&points);
    credit::print(&points);
    fs::write(kept.join("peers.svg"), plot::draw(&points)).unwrap();
    eprintln!("The results and the plot are in {}", kept.display());
}

fn enter(entrant: &Entrant, program: &Program, judge: &mut Judge, seed: u64) -> Vec<Point> {
    let answers = entrant.tune(program, &judge.folder, seed);
    let verdicts = judge.verdicts(&answers);
    let judged = entrant.shares.iter().zip(answers).zip(verdicts);
    let point = |((&share, answer), verdict): ((&f64, Answer), Verdict)| {
        eprintln!("{} by {} at {share}: {:.3}x", program.name, entrant.name, verdict.gain.exp());
        Point { program: program.name.into(), entrant: entrant.name.into(), share, answer, verdict }
    };
    judged.map(point).collect()
}

/// `None` if the file is missing, or was cut short.
fn load<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn save(file: &Path, value: &impl Serialize) {
    fs::write(file, serde_json::to_vec(value).unwrap()).unwrap();
}
