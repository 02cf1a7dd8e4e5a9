//! flagtune beside other tuners, with equal time and cores.
//!
//! Further words on the command line choose programs and entrants, and `short` for one seed, a third
//! of the time and the main entrants. Each study's result is kept as it comes, and not made again.

mod entrants;
mod judge;
mod plot;
mod programs;
mod tables;

use std::path::Path;
use std::{env, fs};

use serde::{Deserialize, Serialize};

use self::entrants::{ENTRANTS, Entrant};
use self::judge::Judge;
use self::programs::{PROGRAMS, Program};
use crate::chosen;

/// How much is measured.
struct Mode {
    name: &'static str,
    seeds: u64,
    /// The part of each program's budget that it gets.
    scale: f64,
    /// The parts of that at which answers are judged.
    shares: &'static [f64],
}

const FULL: Mode = Mode { name: "full", seeds: 3, scale: 1.0, shares: &[0.2, 0.5, 1.0] };
const SHORT: Mode = Mode { name: "short", seeds: 1, scale: 1.0 / 3.0, shares: &[0.2, 1.0] };

/// One judged answer.
#[derive(Serialize, Deserialize)]
struct Point {
    program: String,
    entrant: String,
    /// Of the budget.
    share: f64,
    /// The command that built it.
    build: String,
    flags: usize,
    overrun: f64,
    /// The logarithm of its speedup over `-O3`, and half the width of the 95% interval.
    gain: f64,
    margin: f64,
    /// An answer that does not build, or prints something else, counts as no gain.
    is_wrong: bool,
}

pub fn compare() {
    let is_short = env::args().any(|word| word == "short");
    let mode = if is_short { &SHORT } else { &FULL };
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers").join(mode.name);
    fs::create_dir_all(&kept).unwrap();
    let is_named = |entrant: &Entrant| env::args().any(|word| word == entrant.name);
    let entrants: Vec<_> = chosen(&ENTRANTS, |it| it.name.into())
        .filter(|entrant| !is_short || entrant.is_main || is_named(entrant))
        .collect();

    let mut points = Vec::new();
    // A seed at a time, so that a run that is cut short has covered every program.
    for seed in 0..mode.seeds {
        for program in chosen(&PROGRAMS, |it| it.name.into()) {
            let mut judge = None;
            for entrant in &entrants {
                let file = kept.join(format!("{}.{}.{seed}.json", program.name, entrant.name));
                let known = fs::read(&file).ok().and_then(|it| serde_json::from_slice(&it).ok());
                points.extend(known.unwrap_or_else(|| {
                    let judge = judge.get_or_insert_with(|| Judge::new(program));
                    let judged = enter(entrant, program, judge, mode, seed);
                    fs::write(&file, serde_json::to_vec(&judged).unwrap()).unwrap();
                    judged
                }));
            }
        }
    }
    tables::print(&points);
    fs::write(kept.join("peers.svg"), plot::draw(&points)).unwrap();
    eprintln!("The results and the plot are in {}", kept.display());
}

fn enter(
    entrant: &Entrant,
    program: &Program,
    judge: &mut Judge,
    mode: &Mode,
    seed: u64,
) -> Vec<Point> {
    let answers = entrant.tune(program, &judge.folder, mode, seed);
    let judged = answers.into_iter().map(|(share, answer)| {
        let verdict = judge.gain(&answer.build);
        let (gain, margin) = verdict.map_or((0.0, 0.0), |it| (it.centre, it.margin));
        eprintln!("{} by {} at {share}: {:.3}x", program.name, entrant.name, gain.exp());
        Point {
            program: program.name.into(),
            entrant: entrant.name.into(),
            share,
            build: answer.build,
            flags: answer.flags,
            overrun: answer.overrun,
            gain,
            margin,
            is_wrong: verdict.is_none(),
        }
    });
    judged.collect()
}
