//! Times the forest and TreeSHAP beside scikit-learn and shap, on one thread each.
//!
//! `cargo bench -p flagtune-learn --bench models [-- CASE]`

mod peers;

use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, fs};

use flagtune_learn::{Column, Data, Forest, GaussianProcess};
use peers::{dense, number};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::{Value, json};

const OPTIONS: usize = 191;
const TREES: usize = 30;
const EXPLAINED: usize = 200;

struct Case {
    name: &'static str,
    rows: usize,
    /// How many of the options are integers from 0 to 63. The rest are switches.
    integers: usize,
    /// The chance that a row draws an option afresh rather than leaving it at its default.
    density: f64,
    /// How many of the explained rows shap is given, for values and for interaction values.
    peer_rows: (usize, usize),
    repeats: usize,
}

const CASES: [Case; 3] = [
    Case { name: "dense", rows: 800, integers: 0, density: 1.0, peer_rows: (200, 2), repeats: 5 },
    Case { name: "sparse", rows: 800, integers: 60, density: 0.1, peer_rows: (10, 1), repeats: 5 },
    Case { name: "large", rows: 8000, integers: 0, density: 1.0, peer_rows: (100, 0), repeats: 1 },
];

fn main() -> ExitCode {
    if !peers::are_installed() {
        eprintln!("{}", peers::MISSING);
        return ExitCode::FAILURE;
    }
    let Some(name) = env::args().skip(1).find(|argument| !argument.starts_with('-')) else {
        // A process for each case keeps their peak memory apart.
        let program = env::current_exe().expect("this program's path");
        let passes = |case: &Case| {
            Command::new(&program).arg(case.name).status().is_ok_and(|it| it.success())
        };
        return if CASES.iter().all(passes) { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    };
    let Some(case) = CASES.iter().find(|case| case.name == name) else {
        eprintln!("the cases are {}", CASES.map(|case| case.name).join(", "));
        return ExitCode::FAILURE;
    };
    compare(case);
    ExitCode::SUCCESS
}

/// A run time that 20 options move by ever less, with one interaction and 1% noise.
fn generate(case: &Case, rows: usize, rng: &mut StdRng) -> Data {
    let mut columns = vec![Column::Categorical { count: 2, default: 0 }; OPTIONS];
    columns[OPTIONS - case.integers..].fill(Column::Numeric {
        low: 0.0,
        high: 63.0,
        log: false,
        default: 8.0,
    });
    let mut data = Data::new(columns.clone());
    for _ in 0..rows {
        let top = |column| if column < OPTIONS - case.integers { 1 } else { 63 };
        let mut row = Vec::new();
        for column in 0..OPTIONS {
            if rng.random_bool(case.density) {
                row.push((column, f64::from(rng.random_range(0..=top(column)))));
            }
        }
        let values = dense(&columns, &row);
        let level = |rank: usize| values[rank * 10] / f64::from(top(rank * 10));
        let effects: f64 =
            (0..20).map(|rank| 0.2 * (-0.7f64).powi(rank as i32) * level(rank)).sum();
        let noise: f64 = rng.sample(StandardNormal);
        data.push(&row, 1.0 + effects - 0.08 * level(0) * level(3) + 0.01 * noise);
    }
    data
}

fn compare(case: &Case) {
    let mut rng = StdRng::seed_from_u64(1);
    let (data, held_out) =
        (generate(case, case.rows, &mut rng), generate(case, EXPLAINED, &mut rng));
    let explained = held_out.rows();
    let idle = status_bytes("VmRSS:");
    let (forest, fit) = measured(case.repeats, || Forest::fit(&data, TREES, 1).expect("rows"));
    let (_, values) = measured(case.repeats, || forest.shap_values(explained));
    let (_, pairs) = measured(1, || forest.interaction_values(explained).map(black_box).count());

    let table =
        |data: &Data| data.rows().iter().map(|row| dense(data.columns(), row)).collect::<Vec<_>>();
    let request = json!({
        "rows": table(&data), "targets": data.targets(), "trees": TREES, "repeats": case.repeats,
        "held_out_rows": table(&held_out), "held_out_targets": held_out.targets(),
    });
    let sklearn = peers::ask("fit", &request);
    let (value_rows, pair_rows) = case.peer_rows;
    let shap = peers::explain(&forest, &table(&held_out)[..value_rows], pair_rows, case.repeats);

    println!("\n{}: {} rows of {OPTIONS} options, {TREES} trees", case.name, case.rows);
    println!(
        "{:<24}{:>12}{:>12}{:>8}{:>10}{:>10}",
        "", "ours ms", "peer ms", "ratio", "ours MB", "peer MB"
    );
    report("fit", (&fit, 1), (&sklearn["cost"], 1));
    report("values, a row", (&values, EXPLAINED), (&shap["values_cost"], value_rows));
    report("interactions, a row", (&pairs, EXPLAINED), (&shap["pairs_cost"], pair_rows));
    println!(
        "MB before fitting: ours {:.0}, peer {:.0}",
        idle / 1e6,
        number(&sklearn["idle"]) / 1e6
    );
    let score = |seed| Forest::fit(&data, TREES, seed)?.r_squared(&held_out);
    let ours: Vec<_> = (0..case.repeats as u64).filter_map(score).collect();
    println!("held-out R² by seed: ours {ours:.3?}, peer {:.3?}", numbers(&sklearn["r_squared"]));
    let (in_values, in_pairs) = peers::disagreement(&forest, explained, &shap);
    println!("largest difference from shap: values {in_values:.0e}, interactions {in_pairs:.0e}");
    let theirs: Vec<_> = (0..value_rows).map(|row| numbers(&shap["values"][row])).collect();
    let [ours, theirs] =
        [forest.shap_values(explained), theirs].map(|it| sum_error(&forest, &held_out, &it));
    println!(
        "largest gap between the values' sum and the prediction: ours {ours:.0e}, peer {theirs:.0e}"
    );
    time_search_steps(&forest, &data);
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().expect("a list").iter().map(number).collect()
}

/// Shapley values sum to the prediction, so this says which side is wrong where they disagree.
fn sum_error(forest: &Forest, data: &Data, values: &[Vec<f64>]) -> f64 {
    let errors = data.rows().iter().zip(values).map(|(row, values)| {
        (forest.expected_value() + values.iter().sum::<f64>() - forest.predict(row).mean).abs()
    });
    errors.max_by(f64::total_cmp).expect("rows")
}

/// What a search pays for each trial. These have no peer.
fn time_search_steps(forest: &Forest, data: &Data) {
    let milliseconds = |cost: Value| 1e3 * number(&cost["seconds"]);
    let (_, cost) = measured(3, || forest.predict_all(data.rows().iter().map(Vec::as_slice)));
    println!("forest: {:.1} µs a prediction", 1e3 * milliseconds(cost) / data.len() as f64);

    let mut process = GaussianProcess::new(data.columns().into());
    let mut observations = data.rows().iter().zip(data.targets());
    let mut learn = |count| {
        observations.by_ref().take(count).for_each(|(row, &target)| process.observe(row, target));
        milliseconds(measured(1, || process.posterior().noise()).1)
    };
    let (fit, update) = (learn(200), learn(1));
    let posterior = process.posterior();
    let (_, cost) = measured(1, || {
        data.rows().iter().map(|row| posterior.expected_improvement(row)).sum::<f64>()
    });
    let each = 1e3 * milliseconds(cost) / data.len() as f64;
    println!(
        "Gaussian process of 200 rows: fit {fit:.0} ms, update {update:.2} ms, {each:.0} µs a prediction"
    );
}

/// The work's result, its least time, and the process's peak memory so far.
fn measured<T>(repeats: usize, mut work: impl FnMut() -> T) -> (T, Value) {
    let runs = (0..repeats).map(|_| {
        let start = Instant::now();
        (black_box(work()), start.elapsed())
    });
    let (result, time) = runs.min_by_key(|(_, time)| *time).expect("a run");
    (result, json!({ "seconds": time.as_secs_f64(), "peak": status_bytes("VmHWM:") }))
}

fn status_bytes(key: &str) -> f64 {
    let status = fs::read_to_string("/proc/self/status").expect("this process's status");
    let field = status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    1024.0 * field.and_then(|kilobytes| kilobytes.parse::<f64>().ok()).expect("a size")
}

/// Each side is a cost and the number of items that it covered. One that was not run shows as NaN.
fn report(task: &str, ours: (&Value, usize), peer: (&Value, usize)) {
    let [(our_time, our_peak), (peer_time, peer_peak)] = [ours, peer].map(|(cost, items)| {
        let part = |key| cost[key].as_f64().unwrap_or(f64::NAN);
        (1e3 * part("seconds") / items as f64, part("peak") / 1e6)
    });
    let ratio = peer_time / our_time;
    println!(
        "{task:<24}{our_time:>12.2}{peer_time:>12.2}{ratio:>7.1}x{our_peak:>10.0}{peer_peak:>10.0}"
    );
}
