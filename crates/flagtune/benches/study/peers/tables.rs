//! The results, and how they stand against the targets.

use flagtune_learn::estimate::{mean, median};

use super::Point;
use super::entrants::{ENTRANTS, Entrant, Tuner};
use super::programs::{PROGRAMS, Program};

/// A program is behind if its whole interval is this far behind.
const BEHIND: f64 = 0.02;

/// An entrant's answers at one share of the budget, for some programs.
fn select<'a>(points: &'a [Point], entrant: &str, share: f64, of: &[&Program]) -> Vec<&'a Point> {
    let is_of = |point: &Point| of.iter().any(|program| program.name == point.program);
    points.iter().filter(|it| it.entrant == entrant && it.share == share && is_of(it)).collect()
}

/// The geometric mean of the speedups, if there are any.
pub fn speedup(points: &[&Point]) -> Option<f64> {
    (!points.is_empty())
        .then(|| mean(&Vec::from_iter(points.iter().map(|it| it.verdict.gain))).exp())
}

pub fn print(points: &[Point]) {
    let mut columns: Vec<(&str, f64)> = ENTRANTS.iter().map(|it| (it.name, 1.0)).collect();
    let auto = columns.iter().position(|(name, _)| *name == "auto").unwrap();
    columns.insert(auto, ("auto", 0.2));
    columns.retain(|(name, _)| points.iter().any(|point| point.entrant == *name));
    let row = |title: &str, of: &[&Program], cell: &dyn Fn(&[&Point]) -> String| {
        let cells = columns.iter().map(|(name, share)| cell(&select(points, name, *share, of)));
        println!("| {title} | {} |", cells.collect::<Vec<_>>().join(" | "));
    };
    let title = |&(name, share): &(&str, f64)| {
        if share == 1.0 { name.into() } else { format!("{name}, a fifth of the time") }
    };
    println!("| program | {} |", columns.iter().map(title).collect::<Vec<_>>().join(" | "));
    println!("|{}", " --- |".repeat(columns.len() + 1));

    let gain =
        |points: &[&Point]| speedup(points).map_or_else(String::new, |it| format!("{it:.2}x"));
    let all: Vec<_> =
        PROGRAMS.iter().filter(|it| points.iter().any(|point| point.program == it.name)).collect();
    for (is_held_out, title) in [(false, "**used in design**"), (true, "**held out**")] {
        let group: Vec<_> =
            all.iter().copied().filter(|it| it.is_held_out == is_held_out).collect();
        group.iter().for_each(|program| row(program.name, &[program], &gain));
        row(title, &group, &gain);
    }
    row("**all**", &all, &gain);
    for (title, fewest) in [("median flags", 0), ("of answers that have any", 1)] {
        row(title, &all, &|points| {
            let counts = points.iter().map(|it| it.answer.flags).filter(|&it| it >= fewest);
            let counts = Vec::from_iter(counts.map(|it| it as f64));
            if counts.is_empty() { String::new() } else { median(&counts).to_string() }
        });
    }
    row("studies", &all, &|points| points.len().to_string());
    row("wrong answers", &all, &|points| {
        points.iter().filter(|it| it.verdict.is_wrong).count().to_string()
    });
    row("budgets refused", &all, &|points| {
        points.iter().filter(|it| it.answer.was_refused).count().to_string()
    });
    row("most over budget", &all, &|points| {
        format!("{:.0}%", 100.0 * points.iter().map(|it| it.answer.overrun).fold(0.0, f64::max))
    });
    print_programs_behind(points, &all);
}

/// Those where `auto` loses to a peer on the same space, by more than the judge's noise.
fn print_programs_behind(points: &[Point], programs: &[&Program]) {
    let is_rival = |it: &&Entrant| matches!(it.tuner, Tuner::Peer(_)) && !it.is_wide;
    for program in programs {
        let estimate = |entrant: &str| {
            let own = select(points, entrant, 1.0, &[program]);
            // Seeds with the same answer share one measurement, and so its error.
            let pairs = own.iter().flat_map(|a| own.iter().map(move |b| (a.verdict, b.verdict)));
            let shared = pairs.filter(|(a, b)| a.gain == b.gain);
            let squares: f64 = shared.map(|(a, b)| a.margin * b.margin).sum();
            Some((speedup(&own)?.ln(), squares.sqrt() / own.len() as f64))
        };
        for peer in ENTRANTS.iter().filter(is_rival) {
            if let (Some(ours), Some(theirs)) = (estimate("auto"), estimate(peer.name))
                && theirs.0 - ours.0 - ours.1.hypot(theirs.1) > BEHIND.ln_1p()
            {
                let gap = 100.0 * (theirs.0 - ours.0).exp_m1();
                println!("\nOn {}, auto is {gap:.1}% behind {}.", program.name, peer.name);
            }
        }
    }
}
