//! Asks `peers.py`, for the benchmark and for the tests that compare answers.

use std::io::Write;
use std::process::{Command, Stdio};

use flagtune_learn::{Column, Forest, Node, Row};
use serde_json::{Value, json};

/// Whether `python3` has the packages that the driver imports.
pub fn are_installed() -> bool {
    let probe =
        "import importlib.util as u; exit(not all(map(u.find_spec, ['shap', 'sklearn', 'scipy'])))";
    Command::new("python3").args(["-c", probe]).output().is_ok_and(|it| it.status.success())
}

pub const MISSING: &str = "python3 lacks the packages in benchmarks/requirements.txt";

pub fn ask(command: &str, request: &Value) -> Value {
    let mut python = Command::new("python3")
        .args(["-c", include_str!("peers.py"), command])
        .envs(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"].map(|name| (name, "1")))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("python3 starts");
    let sent = python.stdin.take().expect("a pipe").write_all(request.to_string().as_bytes());
    let output = python.wait_with_output().expect("python3 ends");
    assert!(sent.is_ok() && output.status.success(), "peers.py {command} failed");
    serde_json::from_slice(&output.stdout).expect("a JSON answer")
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn dense(columns: &[Column], row: &Row) -> Vec<f64> {
    let mut values: Vec<_> = columns.iter().map(|column| column.default_value()).collect();
    row.iter().for_each(|&(column, value)| values[column] = value);
    values
}

/// Has shap explain `rows` on these very trees, and the first `pair_rows` by pairs too.
/// It knows only thresholds, so a categorical column must have two values.
pub fn explain(forest: &Forest, rows: &[Vec<f64>], pair_rows: usize, repeats: usize) -> Value {
    let node = |node: &Node| {
        let Some(split) = node.split else { return json!([-1, -1, -1, 0, node.value, node.cover]) };
        let (threshold, above) = match (split.low.is_finite(), split.high.is_finite()) {
            (true, true) => (0.5, 1.0),
            // shap sends a value at its threshold down, where this split sends it up.
            (true, false) => (f64::from((split.low as f32).next_down()), f64::MAX),
            (false, _) => (split.high, f64::MAX),
        };
        let right = split.child(above);
        let left = 2 * split.outside + 1 - right;
        json!([left, right, split.column, threshold, node.value, node.cover])
    };
    let trees: Vec<Vec<_>> =
        forest.trees().iter().map(|it| it.iter().map(node).collect()).collect();
    ask(
        "explain",
        &json!({ "trees": trees, "rows": rows, "pair_rows": pair_rows, "repeats": repeats }),
    )
}

/// The largest differences from shap's answer, in values and in interaction values.
/// NaN where it gave none.
pub fn disagreement(forest: &Forest, rows: &[Vec<(usize, f64)>], answer: &Value) -> (f64, f64) {
    let items = |value: &Value| value.as_array().map_or(0, Vec::len);
    let (values, pairs) = (&answer["values"], &answer["pairs"]);
    let (mut in_values, mut in_pairs) = (Vec::new(), Vec::new());
    for (row, ours) in forest.shap_values(&rows[..items(values)]).iter().enumerate() {
        in_values.extend(ours.iter().enumerate().map(|(i, ours)| ours - number(&values[row][i])));
    }
    for (row, ours) in forest.interaction_values(&rows[..items(pairs)]).enumerate() {
        for (i, j) in (0..items(&pairs[row])).flat_map(|j| (0..j).map(move |i| (i, j))) {
            let ours = ours.binary_search_by_key(&(i, j), |it| it.0).map_or(0.0, |at| ours[at].1);
            in_pairs.push(ours - number(&pairs[row][i][j]));
        }
    }
    // `total_cmp` puts NaN on top, where `max` would drop it.
    let largest =
        |all: Vec<f64>| all.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(f64::NAN);
    (largest(in_values), largest(in_pairs))
}
