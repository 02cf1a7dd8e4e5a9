//! Benchmark harnesses, whose reports change with speed in more than their timings.
//!
//! Faster code runs for more iterations, and outlier counts and verdicts come and go, so the usual
//! rule of masking only what was seen to vary would reject the best candidates.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::Output;

pub struct Harness {
    pub name: &'static str,
    signature: Regex,
    /// Used like `--ignore` patterns.
    pub measurements: Vec<Regex>,
    /// Matches measurements that take several lines, and whose lines alone could pass for results.
    pub table: Option<Regex>,
}

const GOOGLE_BENCHMARK: &str =
    r#"(?m)^Benchmark +Time +CPU +Iterations|^ +"(?:mhz_per_cpu|cpu_scaling_enabled)": "#;
const GOOGLE_MEASUREMENTS: &[&str] = &[
    r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S*$",
    r"^(?:Run on \(\d+ X |Load Average: |\*\*\*WARNING\*\*\* ).*",
    r"(?: +[-+.e\d]+ (?:[num]?s|%)){2} +\d+",
    r"_(?:BigO|RMS)(?<only>(?: +[-+.e\d]+ \S+){2})",
    // Counters that are rates, or their inverses.
    r"=(?<only>[-+.e\d]+[a-zA-Z]{0,2}/?s)\b",
    r"^\S+_(?:stddev|cv)(?<only> .*)",
    r#"^ +"(?:date|host_name|mhz_per_cpu|load_avg|iterations|\w+_per_second)": .*"#,
    r#"^ +"(?:(?:real|cpu)_(?:time|coefficient)|big_o|rms)": .*"#,
];

const CRITERION: &str = r"time: +\[(?:[.\d]+ (?:[pnum]|µ)?s ?){3}\]";
const CRITERION_MEASUREMENTS: &[&str] = &[
    r"^ +(?:change|thrpt):.*",
    r"^ +time: +\[[^\]]*%.*",
    r"time: +(?<only>\[[^\]]*\])",
    r"^ +(?:No change in performance detected|Change within noise threshold)\.$",
    r"^ +Performance has (?:improved|regressed)\.$",
    r"^Found \d+ outliers among .*",
    r"^ +\d+ \([.\d]+%\) (?:low|high) (?:mild|severe)$",
    r"^Benchmarking .*",
    r"^Warning: Unable to complete \d+ samples .*",
    r"^ +(?:Compiling|Finished|Running|Blocking) .*",
    r"^ *$",
];

/// One of pytest-benchmark's tables, with groups for its `unit` of time, `columns` and `rows`. Its
/// widths, units and the order of its rows all follow the timings.
pub const PYTEST_BENCHMARK_TABLE: &str = concat!(
    r"(?m)^-* benchmark.*: \d+ tests -*\n",
    r"Name \(time in (?<unit>[num]?s)\)(?<columns>.*)\n-+\n",
    r"(?<rows>(?:.+\n)+?)-+$",
);

/// The last line of pytest's report, whose rule is as long as the time leaves room for.
const PYTEST_MEASUREMENTS: &[&str] =
    &[r"^(?<only_rule>=* ?)\d+ passed.*(?<only_time> in [.\d]+s(?: \([:\d]+\))? ?=*)$"];

/// The harnesses that wrote some of this output.
pub fn recognise(output: &Output) -> Vec<&'static Harness> {
    static HARNESSES: LazyLock<[Harness; 3]> = LazyLock::new(|| {
        let compile = |pattern: &str| Regex::new(pattern).expect("a valid pattern");
        [
            ("Google Benchmark", GOOGLE_BENCHMARK, GOOGLE_MEASUREMENTS, None),
            ("Criterion", CRITERION, CRITERION_MEASUREMENTS, None),
            (
                "pytest-benchmark",
                PYTEST_BENCHMARK_TABLE,
                PYTEST_MEASUREMENTS,
                Some(PYTEST_BENCHMARK_TABLE),
            ),
        ]
        .map(|(name, signature, measurements, table)| Harness {
            name,
            signature: compile(signature),
            measurements: measurements.iter().copied().map(compile).collect(),
            table: table.map(compile),
        })
    });
    let wrote = |it: &&Harness| output.streams.iter().any(|s| it.signature.is_match(&s.bytes));
    HARNESSES.iter().filter(wrote).collect()
}
