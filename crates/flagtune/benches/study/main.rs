//! The figures in `docs/benchmarks.md`: `cargo bench --bench study [-- NAME...]`.
//!
//! Each benchmark drives the `flagtune` command as a user would. Run them on an idle machine.

mod causes;
mod cluster;
mod commands;
mod folder;
mod fusion;
mod layout;
mod loops;
mod passes;
mod peers;
mod prediction;
mod profile;
mod programs;
mod projects;
mod report;
mod sources;
mod trial_cost;

const BENCHMARKS: [(&str, fn()); 22] = [
    ("examples", sources::examples),
    ("by-hand", sources::by_hand),
    ("false-gains", sources::false_gains),
    ("memory", sources::memory),
    ("report", report::long_studies),
    ("projects", projects::real_projects),
    ("throughput", trial_cost::throughput),
    ("scale", trial_cost::scale),
    ("passes", passes::size),
    ("layout", layout::large_program),
    ("causes", causes::planted),
    ("real-causes", causes::real),
    ("shares", profile::shares),
    ("peaks", profile::peaks),
    ("fusion", fusion::particles),
    ("nests", loops::nests),
    ("product", loops::product),
    ("real-nests", loops::real_programs),
    ("prediction", prediction::against_search),
    ("cluster", cluster::scaling),
    ("commands", commands::time_each),
    ("peers", peers::compare),
];

fn main() {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, run) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n## {name}\n");
            run();
        }
    }
}

/// The items that the command line names, or all of them.
fn chosen<T>(items: &[T], name: fn(&T) -> String) -> impl Iterator<Item = &T> {
    let is_named = move |item: &T| std::env::args().any(|word| word == name(item));
    let any = items.iter().any(is_named);
    items.iter().filter(move |item| !any || is_named(item))
}
