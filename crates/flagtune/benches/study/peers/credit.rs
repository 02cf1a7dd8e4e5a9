//! Which of `auto`'s parts found the gains, by the search's own estimates.

use std::collections::BTreeMap;

use flagtune_search::Share;
use serde::Deserialize;

use super::Point;

/// A row of the CSV export.
#[derive(Deserialize)]
struct Trial {
    stage: String,
    technique: String,
    speedup: Option<f64>,
    leads: bool,
}

#[derive(Default)]
struct Credit {
    trials: usize,
    wins: usize,
    /// The logarithm of what its wins added to the leader.
    gain: f64,
}

pub fn print(points: &[Point]) {
    let studies: Vec<_> =
        points.iter().filter(|it| it.entrant == "auto" && it.share == 1.0).collect();
    let mut credits = BTreeMap::<String, Credit>::new();
    for study in &studies {
        let mut leader = 1.0;
        for trial in csv::Reader::from_reader(study.answer.trials.as_bytes()).deserialize() {
            let Trial { stage, technique, speedup, leads } = trial.unwrap();
            let before = leader;
            leader = speedup.filter(|_| leads).unwrap_or(leader);
            if stage == "search" {
                let credit = credits.entry(part_of(&technique).into()).or_default();
                credit.trials += 1;
                credit.wins += usize::from(leader > before);
                credit.gain += (leader / before).ln();
            }
        }
    }
    println!(
        "\n| part of auto | trials | new leaders | gain in an average study |\n|{}",
        " --- |".repeat(4)
    );
    for (part, Credit { trials, wins, gain }) in credits {
        let gain = 100.0 * (gain / studies.len() as f64).exp_m1();
        println!("| {part} | {trials} | {wins} | {gain:.1}% |");
    }
}

fn part_of(technique: &str) -> &str {
    match technique {
        "lever: native + unroll" => "the first lever",
        _ if technique.starts_with("lever: predicted") => "predictions",
        _ if technique.starts_with("lever") => "other levers",
        _ => Share::technique_of(technique),
    }
}
