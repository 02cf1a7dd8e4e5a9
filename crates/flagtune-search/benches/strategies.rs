//! Compares the strategies on the simulated compiler of the tests: what each gains, and what each
//! costs the tuner in a long search.

#[path = "../tests/search/compiler.rs"]
mod compiler;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/search/study.rs"]
mod study;

use std::time::Instant;

use flagtune_learn::estimate::Estimate;
use flagtune_search::{AutoPart, Kind, Settings, explain};

use crate::compiler::Compiler;
use crate::study::{over_seeds, plain_bandit, search, search_with};

fn main() {
    let mut entrants = Kind::ALL.map(|kind| (kind.name(), kind, Settings::default())).to_vec();
    entrants.push(("plain bandit", Kind::Swtuner, plain_bandit()));
    // Names on the command line choose among the entrants.
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|word| word == name);

    let ideal = over_seeds(|seed| -Compiler::new(seed).ideal().ln()).exp();
    println!("speedup after 50, 100 and 200 trials (at best {ideal:.2}); time a trial");
    for (name, kind, settings) in entrants.iter().filter(|entrant| is_chosen(entrant.0)) {
        let speedups = [50, 100, 200].map(|trials| {
            let gain = |seed| {
                -search_with(*kind, settings, &Compiler::new(seed), seed, trials).0.best_cost().ln()
            };
            over_seeds(gain).exp()
        });
        let trials = if matches!(kind, Kind::Bayes | Kind::Yatuner) { 1000 } else { 10_000 };
        let start = Instant::now();
        search_with(*kind, settings, &Compiler::new(0), 0, trials);
        let each = start.elapsed() / trials as u32;
        println!("{name:13} {speedups:.2?}  {each:.2?} over {trials} trials");
    }

    if is_chosen("parts") {
        parts_of_auto();
    }

    if is_chosen("explain") {
        let compiler = Compiler::new(0);
        let log = search(Kind::Auto, &compiler, 0, 2000).log;
        let log: Vec<_> = log.into_iter().cycle().take(100_000).collect();
        let start = Instant::now();
        explain(study::Problem::space(&compiler), &log, 0);
        println!("explain: {:.2?} for {} trials", start.elapsed(), log.len());
    }
}

/// What leaving out each part of `auto` changes, on the same compilers.
fn parts_of_auto() {
    const SEEDS: u64 = 100;
    let gains = |without: &[AutoPart], trials| {
        let mut settings = Settings::default();
        settings.auto.without = without.into();
        let gain = |seed| {
            -search_with(Kind::Auto, &settings, &Compiler::new(seed), seed, trials)
                .0
                .best_cost()
                .ln()
        };
        Vec::from_iter((0..SEEDS).map(gain))
    };
    let whole = [50, 200].map(|trials| (trials, gains(&[], trials)));
    println!("the speed of auto's answer without a part, after 50 and 200 trials");
    use AutoPart::*;
    for part in [Levers, Hashes, Recombination, Split, Leap, Merge] {
        let changes = whole.each_ref().map(|(trials, whole)| {
            let pairs = gains(&[part], *trials).into_iter().zip(whole);
            let change =
                Estimate::of(&Vec::from_iter(pairs.map(|(own, whole)| own - whole))).unwrap();
            format!("{:+.1}% ± {:.1}", 100.0 * change.centre.exp_m1(), 100.0 * change.margin)
        });
        println!("| {part:?} | {} |", changes.join(" | "));
    }
}
