//! Reading a table of pytest-benchmark's, whose columns the user chooses.

use regex::bytes::Captures;

/// The columns that can stand for a test's time, best first.
const TIMES: [&str; 3] = ["Median", "Mean", "Min"];

/// Each test's time with its unit, from a match of [`flagtune_check::PYTEST_BENCHMARK_TABLE`].
pub(super) fn times(table: &Captures) -> Vec<String> {
    let [unit, columns, rows] =
        ["unit", "columns", "rows"].map(|name| String::from_utf8_lossy(&table[name]));
    let place = TIMES.iter().find_map(|name| cells(&columns).position(|column| column == *name));
    let times = rows.lines().filter_map(|row| cells(row).nth(place?));
    times.map(|time| format!("{time} {unit}")).collect()
}

/// A line's cells without their remarks in brackets. They are counted from the right, since a
/// test's name may have spaces.
fn cells(line: &str) -> impl Iterator<Item = &str> {
    line.split_whitespace().rev().filter(|cell| !cell.starts_with('('))
}
