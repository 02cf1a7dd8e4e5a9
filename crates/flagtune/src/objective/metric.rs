//! Reading the figure that a program prints about itself.

use std::sync::LazyLock;

use flagtune_check::{Output, PYTEST_BENCHMARK_TABLE};
use flagtune_learn::estimate::mean;
use regex::bytes::Regex;
use serde_json_path::JsonPath;

use super::pytest;
use crate::error::{Error, Result};

const NUMBER: &str = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?";

/// Harnesses that run faster code for more iterations, so that wall time says nothing.
const HARNESSES: [(&str, &str); 4] = [
    ("Google Benchmark", r"(?m)^\S+ +([\d.]+) [num]?s +[\d.]+ [num]?s +\d+"),
    ("Google Benchmark", r#""real_time": *([\d.e+-]+)"#),
    ("Criterion", r"time: +\[[\d.]+ \S+ ([\d.]+) \S+ [\d.]+ \S+\]"),
    ("the Rust test harness", r"bench: +([\d,.]+) ns/iter"),
];

/// A number, and the prefix of a unit of time or rate after it. Harnesses change the prefix as the
/// code gets faster, and 900 µs must not lose to 1.1 ms.
static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let grouped = r"[-+]?\d{1,3}(?:,\d{3})+(?:\.\d+)?\b";
    let unit = r"(?<time>[pnuµμm])s(?:ec)?\b|(?<rate>[kKMGT]i?)(?:B|elem)?/s\b";
    Regex::new(&format!("(?<number>{grouped}|{NUMBER}) ?(?:{unit})?")).expect("a valid regex")
});

/// Where a program's own figure is in its output.
#[derive(Clone, Debug)]
pub(crate) struct Metric {
    /// Matches the figure, so that the output check can leave it out.
    pub pattern: Regex,
    form: Form,
}

/// How the figures are read.
#[derive(Clone, Debug)]
enum Form {
    /// Each match of the pattern has one.
    Text,
    Json(JsonPath),
    /// Each match is a table of pytest-benchmark's.
    PytestTable,
}

impl Metric {
    /// A JSON path if it starts like one, which as a regex would never match; else a regex.
    pub fn new(text: &str) -> Result<Self> {
        let invalid = |error: &dyn std::error::Error| Error::Usage(format!("--metric: {error}"));
        if !(text.starts_with("$.") || text.starts_with("$[")) {
            return Ok(Self {
                pattern: Regex::new(text).map_err(|e| invalid(&e))?,
                form: Form::Text,
            });
        }
        let path = JsonPath::parse(text).map_err(|error| invalid(&error))?;
        let mut names = text.rsplit(['.', '[', ']', '\'', '"', '$', '*']);
        let key = names.find(|name| name.contains(char::is_alphabetic)).unwrap_or_default();
        let pattern = format!(r#""{}"\s*:[\s\[]*({NUMBER})"#, regex::escape(key));
        Ok(Self { pattern: Regex::new(&pattern).map_err(|e| invalid(&e))?, form: Form::Json(path) })
    }

    /// The name and metric of the benchmark harness that printed `output`, if one did.
    pub fn of_harness(output: &Output) -> Option<(&'static str, Self)> {
        let pattern = Regex::new(PYTEST_BENCHMARK_TABLE).expect("a valid regex");
        let pytest = ("pytest-benchmark", Self { pattern, form: Form::PytestTable });
        let others = HARNESSES.iter().flat_map(|(name, text)| Some((*name, Self::new(text).ok()?)));
        others.chain([pytest]).find(|(_, metric)| metric.read(output).is_some())
    }

    /// The figure, from the first stream that has it. Several matches give their geometric mean,
    /// or their plain mean unless all are positive.
    pub fn read(&self, output: &Output) -> Option<f64> {
        let mut streams = output.streams.iter().map(|stream| self.figures(&stream.bytes));
        let figures = streams.find(|figures| !figures.is_empty())?;
        let figure = match figures[..] {
            [only] => only,
            _ if figures.iter().all(|&figure| figure > 0.0) => {
                mean(&figures.iter().map(|figure| figure.ln()).collect::<Vec<_>>()).exp()
            }
            _ => mean(&figures),
        };
        figure.is_finite().then_some(figure)
    }

    fn figures(&self, bytes: &[u8]) -> Vec<f64> {
        let matches = self.pattern.captures_iter(bytes);
        match &self.form {
            Form::Text => matches
                .filter_map(|groups| {
                    let place = groups.iter().skip(1).flatten().next().or(groups.get(0))?;
                    figure_at(&bytes[place.start()..], place.len())
                })
                .collect(),
            Form::Json(path) => {
                let documents = serde_json::Deserializer::from_slice(bytes).into_iter();
                let numbers = |document| {
                    Vec::from_iter(path.query(&document).into_iter().filter_map(|it| it.as_f64()))
                };
                documents.map_while(Result::ok).flat_map(numbers).collect()
            }
            Form::PytestTable => matches
                .flat_map(|table| pytest::times(&table))
                .filter_map(|time| figure_at(time.as_bytes(), time.len()))
                .collect(),
        }
    }
}

/// The first figure that starts within `length` bytes, in seconds or units a second.
fn figure_at(bytes: &[u8], length: usize) -> Option<f64> {
    const ROOM_FOR_A_UNIT: usize = 48;
    let nearby = &bytes[..bytes.len().min(length + ROOM_FOR_A_UNIT)];
    let groups = FIGURE.captures(nearby).filter(|groups| groups.get_match().start() < length)?;
    let text = |name| groups.name(name).and_then(|group| str::from_utf8(group.as_bytes()).ok());
    let number: f64 = text("number")?.replace(',', "").replace(['d', 'D'], "e").parse().ok()?;
    let scale = match text("time").or(text("rate")) {
        Some("p") => 1e-12,
        Some("n") => 1e-9,
        Some("u" | "µ" | "μ") => 1e-6,
        Some("m") => 1e-3,
        Some(prefix) => {
            let base: f64 = if prefix.ends_with('i') { 1024.0 } else { 1000.0 };
            base.powi("KMGT".find(&prefix[..1].to_uppercase())? as i32 + 1)
        }
        None => 1.0,
    };
    Some(number * scale)
}

#[cfg(test)]
mod tests {
    use flagtune_check::Stream;
    use proptest::prelude::*;

    use super::*;

    fn printed(text: &str) -> Output {
        Output::from_iter([Stream { name: "stdout".into(), bytes: text.into() }])
    }

    fn read(metric: &str, text: &str) -> Option<f64> {
        Metric::new(metric).unwrap().read(&printed(text))
    }

    #[test]
    fn a_figure_is_found_by_group_whole_match_or_json_path() {
        assert_eq!(read(r"score: (\S+)", "n 3\nscore: 1.5D+01\n"), Some(15.0));
        assert_eq!(read(r"score: \d+", "score: 12\n"), Some(12.0));
        assert_eq!(read(r"ops (\S+)", "ops 1,234,567\n"), Some(1_234_567.0));
        assert_eq!(read("$.a[1].t", r#"{"a": [{"t": 1}, {"t": -2.5}]}"#), Some(-2.5));
        assert_eq!(read(r"score: (\S+)", "score: nan after 3 steps\n"), None);
    }

    #[test]
    fn several_figures_give_their_geometric_mean() {
        let mean = read("$.a[*].t", r#"{"a": [{"t": 2}, {"t": 8}]}"#).unwrap();
        assert!((mean - 4.0).abs() < 1e-12);
    }

    #[test]
    fn a_change_of_unit_keeps_figures_in_order() {
        assert!(read(r"took ([\d.]+)", "took 900 µs") < read(r"took ([\d.]+)", "took 1.1 ms"));
        assert!(read(r"at ([\d.]+)", "at 900 MiB/s") < read(r"at ([\d.]+)", "at 1.1 GiB/s"));
    }

    #[test]
    fn benchmark_harnesses_are_known_by_their_output() {
        let harness = |text| {
            let output = printed(text);
            Metric::of_harness(&output).map(|(name, metric)| (name, metric.read(&output).unwrap()))
        };
        let google = "BM_sum/8        250 ms          249 ms      3\n";
        assert_eq!(harness(google), Some(("Google Benchmark", 0.25)));
        assert_eq!(harness("sum   time:   [1.9 s 2.0 s 2.1 s]\n"), Some(("Criterion", 2.0)));
        assert_eq!(harness("time: 2.0 s\n"), None);
    }

    #[test]
    fn pytest_benchmarks_medians_are_read_in_each_tables_own_unit_and_columns() {
        let tables = "\
            --- benchmark: 2 tests ---\n\
            Name (time in ms)  Min  Median  Outliers  OPS (Kops/s)  Rounds\n---\n\
            test_a[b (1.0)]  0.5000 (1.0)  1.0000 (1.0)  3;118  1.0000 (1.0)  9\n\
            test_a[10]  900.0000 (>1000.0)  8,000.0000 (>1000.0)  1;1  0.0001 (0.00)  5\n---\n\n\
            --- benchmark 'g 1': 1 tests ---\n\
            Name (time in us)  OPS  Mean\n---\ntest_b  8.0000  125,000.0000\n---\n";
        let (name, metric) = Metric::of_harness(&printed(tables)).unwrap();
        assert_eq!(name, "pytest-benchmark");
        assert!((metric.read(&printed(tables)).unwrap() - 0.1).abs() < 1e-12);
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn any_printed_number_reads_back(number in -1e30..1e30f64, scientific: bool) {
            let text = if scientific { format!("x={number:e};") } else { format!("x={number};") };
            prop_assert_eq!(read("x=([^;]+)", &text), Some(number));
        }
    }
}
