//! Where flagtune's gain comes from: each kind of step, each class, and each program's profile.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Entry;
use super::entrants::{ALLOWING, Answer, FLAGTUNE, accounts};
use super::programs::Program;

/// Words by which the steps of each class are known.
const CLASSES: [(&str, &[&str]); 4] = [
    ("allocator", &["mimalloc", "jemalloc", "tcmalloc"]),
    ("interposition", &["interposition", "Bsymbolic"]),
    ("static", &["-static"]),
    ("layout", &["layout"]),
];

/// Accounts with less of the time are left out.
const LEAST_SHARE: f64 = 0.03;

pub fn print(entries: &[Entry]) {
    print_groups("kind", entries, FLAGTUNE, |answer, name| {
        let mut steps = answer.summary["recipe"]["steps"].as_array()?.iter();
        // An effect's name may start with what its option needs.
        let last_word = name.rsplit(' ').next()?;
        let step =
            steps.rfind(|step| text(step, "what").split([' ', ',']).any(|it| it == last_word));
        Some(text(step?, "kind"))
    });
    print_groups("class", entries, ALLOWING, |_, name| {
        let class = CLASSES.iter().find(|(_, words)| words.iter().any(|it| name.contains(it)));
        class.map(|(class, _)| *class)
    });
}

/// What the steps of each group add to the rest of an entrant's answers.
fn print_groups(
    title: &str,
    entries: &[Entry],
    entrant: &str,
    group_of: impl for<'a> Fn(&'a Answer, &str) -> Option<&'a str>,
) {
    let own = Vec::from_iter(entries.iter().filter(|entry| entry.entrant == entrant));
    let mut groups = BTreeMap::<&str, BTreeMap<(usize, &str), f64>>::new();
    for (index, Entry { program, answer, .. }) in own.iter().enumerate() {
        for effect in &answer.effects {
            let Some(group) = group_of(answer, text(effect, "name")) else { continue };
            let gain = groups.entry(group).or_default().entry((index, &program.name)).or_default();
            *gain += effect["speedup"].as_f64().unwrap().ln();
        }
    }
    println!("\n| {title} | answers | mean over all programs | most |\n|{}", " --- |".repeat(4));
    for (group, gains) in groups {
        let mean = (gains.values().sum::<f64>() / own.len() as f64).exp();
        let ((_, program), most) = gains.iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
        println!("| `{group}` | {} | {mean:.3}x | {:.2}x, {program} |", gains.len(), most.exp());
    }
}

pub fn print_profiles(programs: &[&Program]) {
    println!("\n| program | where its own build's time goes |\n| --- | --- |");
    for program in programs {
        let accounts = accounts(program);
        let shares = accounts.as_array().unwrap().iter().filter_map(|account| {
            let share = account["share"].as_f64().filter(|share| *share >= LEAST_SHARE)?;
            Some(format!("{} {:.0}%", text(account, "name"), 100.0 * share))
        });
        println!("| {} | {} |", program.name, Vec::from_iter(shares).join(", "));
    }
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap()
}
