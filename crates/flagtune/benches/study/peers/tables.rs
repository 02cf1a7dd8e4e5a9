//! The results, and how they stand against the targets.

use std::collections::BTreeSet;

use flagtune_learn::estimate::{Estimate, mean, median};
use serde::Deserialize;
use serde_json::Value;

use super::Entry;
use super::entrants::{ENTRANTS, FLAGTUNE};
use super::judge::{InDuets, Verdict};

/// flagtune should be no further behind the script on any program.
const MOST_BEHIND: f64 = 0.03;

pub fn print(entries: &[Entry]) {
    let all = Vec::from_iter(entries);
    println!("| program | {} |", ENTRANTS.join(" | "));
    println!("|{}", " --- |".repeat(ENTRANTS.len() + 1));
    for split in ["design", "held out"] {
        let group = Vec::from_iter(entries.iter().filter(|it| it.program.split() == split));
        for own in group.chunk_by(|a, b| a.program.name == b.program.name) {
            row(&own[0].program.name, own, |it| show(gain(it)));
        }
        row(&format!("**{split}**"), &group, mean_gain);
    }
    row("**all**", &all, mean_gain);
    let count = |title, is_counted: fn(&Entry) -> bool| {
        row(title, &all, |own| own.iter().filter(|it| is_counted(it)).count().to_string());
    };
    count("studies", |_| true);
    count("that failed", |it| it.answer.summary.is_null());
    count("wrong answers", |it| it.verdict.is_wrong);
    let longest = |own: &[&Entry]| {
        let shares = own.iter().map(|it| it.answer.seconds / it.budget);
        format!("{:.0}%", 100.0 * shares.fold(0.0, f64::max))
    };
    row("most of a budget used", &all, longest);
    print_duets(&by(&all, FLAGTUNE));
    print_answers(&by(&all, FLAGTUNE));
}

fn by<'a>(entries: &[&'a Entry], entrant: &str) -> Vec<&'a Entry<'a>> {
    entries.iter().copied().filter(|it| it.entrant == entrant).collect()
}

/// A cell for each entrant that has some of the entries.
fn row(title: &str, entries: &[&Entry], cell: impl Fn(&[&Entry]) -> String) {
    let cells = ENTRANTS.map(|entrant| by(entries, entrant));
    let cells = cells.map(|own| if own.is_empty() { String::new() } else { cell(&own) });
    println!("| {title} | {} |", cells.join(" | "));
}

/// The mean over one program's seeds. They share the baseline's runs, so the margin does not shrink.
fn gain(entries: &[&Entry]) -> Estimate {
    let (gains, margins): (Vec<_>, Vec<_>) =
        entries.iter().map(|it| (it.verdict.gain, it.verdict.margin)).unzip();
    Estimate { centre: mean(&gains), margin: mean(&margins) }
}

fn show(gain: Estimate) -> String {
    format!("{:.2}x ({:.2} to {:.2})", gain.centre.exp(), gain.low().exp(), gain.high().exp())
}

/// The geometric mean over programs, and how many they are.
fn mean_gain(entries: &[&Entry]) -> String {
    let programs = entries.chunk_by(|a, b| a.program.name == b.program.name);
    let gains = Vec::from_iter(programs.map(|own| gain(own).centre));
    format!("{:.3}x, of {}", mean(&gains).exp(), gains.len())
}

/// flagtune's answers against the script's, and how far duets agree with runs in turn.
fn print_duets(entries: &[&Entry]) {
    println!("\n| program | flagtune, in turn | in duets | against the script, in duets |");
    println!("|{}", " --- |".repeat(4));
    let cell = |it: Verdict| show(Estimate { centre: it.gain, margin: it.margin });
    let against_script =
        |it: Verdict| cell(it) + if it.gain.exp() < 1.0 - MOST_BEHIND { " **behind**" } else { "" };
    for Entry { program, verdict, in_duets, .. } in entries {
        let Some(InDuets { over_baseline, over_script }) = *in_duets else { continue };
        let last = over_script.map(against_script).unwrap_or_default();
        println!("| {} | {} | {} | {last} |", program.name, cell(*verdict), cell(over_baseline));
    }
}

/// The length of flagtune's answers, and how soon it found them.
fn print_answers(entries: &[&Entry]) {
    let improved = entries.iter().filter(|it| it.answer.summary["recipe"]["outcome"] == "improved");
    let (mut builds, mut flags, mut effects) = (Vec::new(), Vec::new(), Vec::new());
    println!(
        "\n| program | clean build | builds to 90% of the gain | flags | flagtune's answer, and what each step adds to the rest |"
    );
    println!("|{}", " --- |".repeat(5));
    for Entry { program, build_seconds, answer, .. } in improved {
        let steps = answer.summary["recipe"]["steps"].as_array().unwrap();
        let options = (steps.iter())
            .filter(|step| matches!(step["kind"].as_str(), Some("isa" | "flags" | "lto" | "link")))
            .flat_map(|step| step["what"].as_str().unwrap().split_whitespace());
        let count = options.filter(|word| word.starts_with('-')).count();
        // A gain that no trial led with is charged the whole study.
        let soon = seconds_to_most_gain(&answer.trials).unwrap_or(answer.seconds) / build_seconds;
        let text = Vec::from_iter(answer.effects.iter().map(show_effect)).join(", ");
        println!("| {} | {build_seconds:.1} s | {soon:.1} | {count} | {text} |", program.name);
        effects.extend(&answer.effects);
        builds.push(soon);
        flags.push(count as f64);
    }
    if !flags.is_empty() {
        println!("| **median** | | {:.1} | {} | |", median(&builds), median(&flags));
    }
    let paying = effects.iter().filter(|effect| pays(effect)).count();
    println!("\nOf {} steps, {paying} lose speed beyond doubt when taken out.", effects.len());
    let versions = BTreeSet::from_iter(entries.iter().map(|it| &it.answer.version));
    println!("\nThe digests of the builds of flagtune that gave these: {versions:?}");
}

fn pays(effect: &Value) -> bool {
    effect["interval"][0].as_f64().unwrap() > 1.0
}

/// A step that is not shown to pay is in italics.
fn show_effect(effect: &Value) -> String {
    let (name, speedup) = (effect["name"].as_str().unwrap(), effect["speedup"].as_f64().unwrap());
    let mark = if pays(effect) { "" } else { "*" };
    format!("`{name}` {mark}{speedup:.2}x{mark}")
}

/// When a leader first had 90% of the last leader's gain, by the search's own estimates.
fn seconds_to_most_gain(trials: &str) -> Option<f64> {
    #[derive(Deserialize)]
    struct Trial {
        seconds: f64,
        speedup: Option<f64>,
        leads: bool,
    }
    let trials = csv::Reader::from_reader(trials.as_bytes()).into_deserialize::<Trial>();
    let leaders = trials.map(Result::unwrap).filter(|trial| trial.leads);
    let gains = Vec::from_iter(leaders.filter_map(|it| Some((it.seconds, it.speedup? - 1.0))));
    let (_, last) = gains.last()?;
    gains.iter().find(|(_, gain)| *gain >= 0.9 * last).map(|&(seconds, _)| seconds)
}
