//! flagtune beside other tuners, with equal time and cores.
//!
//! Further words on the command line choose programs and entrants. `short` means one seed and the
//! main entrants, and `so-far` runs nothing new. Each study's result is kept as it comes.

mod credit;
pub mod entrants;
mod judge;
mod plot;
pub mod programs;
mod tables;

use std::path::Path;
use std::{env, fs};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::entrants::{Answer, ENTRANTS, Entrant};
use self::judge::{Judge, Verdict};
use self::programs::{PROGRAMS, Program};
use crate::chosen;

const SEEDS: u64 = 3;

/// One answer.
#[derive(Serialize, Deserialize)]
struct Point {
    program: String,
    entrant: String,
    /// Of the budget.
    share: f64,
    answer: Answer,
    /// Given once every study has run.
    #[serde(skip)]
    verdict: Verdict,
}

pub fn compare() {
    let is_asked = |wanted: &str| env::args().any(|word| word == wanted);
    let is_short = is_asked("short");
    let entrants: Vec<_> = chosen(&ENTRANTS, |it| it.name.into())
        .filter(|entrant| !is_short || entrant.is_main || is_asked(entrant.name))
        .map(|entrant| (entrant, entrant.key()))
        .collect();
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");

    let programs = chosen(&PROGRAMS, |it| it.name.into()).map(|program| {
        let kept = kept.join(format!("{}.{}s", program.name, program.budget_seconds));
        fs::create_dir_all(&kept).unwrap();
        (program, Judge::new(program, kept.clone()), kept)
    });
    let (mut programs, mut points) = (Vec::from_iter(programs), Vec::<Point>::new());
    // A seed at a time, so that a run that is cut short has covered every program.
    for seed in 0..if is_short { 1 } else { SEEDS } {
        for (program, judge, kept) in &mut programs {
            for (entrant, key) in &entrants {
                let file = kept.join(format!("{key}.{seed}.json"));
                let known = load(&file).or_else(|| is_asked("so-far").then(Vec::new));
                points.extend(known.unwrap_or_else(|| {
                    eprintln!("{} by {}, seed {seed}", program.name, entrant.name);
                    let points = enter(entrant, program, judge, seed);
                    save(&file, &points);
                    points
                }));
            }
        }
    }
    for (program, judge, _) in &mut programs {
        eprintln!("Judging the answers for {}", program.name);
        let own: Vec<_> = points.iter_mut().filter(|it| it.program == program.name).collect();
        let verdicts = judge.verdicts(&Vec::from_iter(own.iter().map(|it| &it.answer)));
        own.into_iter().zip(verdicts).for_each(|(point, verdict)| point.verdict = verdict);
    }
    tables::print(&points);
    credit::print(&points);
    fs::write(kept.join("peers.svg"), plot::draw(&points)).unwrap();
    eprintln!("The results and the plot are in {}", kept.display());
}

fn enter(entrant: &Entrant, program: &Program, judge: &mut Judge, seed: u64) -> Vec<Point> {
    let answers = entrant.tune(program, &judge.folder, seed);
    let point = |(&share, answer): (&f64, Answer)| {
        // Now, while the folder has what its command needs.
        judge.build(&answer);
        let (program, entrant) = (program.name.into(), entrant.name.into());
        Point { program, entrant, share, answer, verdict: Verdict::default() }
    };
    entrant.shares.iter().zip(answers).map(point).collect()
}

/// `None` if the file is missing, or was cut short.
fn load<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn save(file: &Path, value: &impl Serialize) {
    fs::write(file, serde_json::to_vec(value).unwrap()).unwrap();
}
