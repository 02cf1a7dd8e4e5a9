use super::*;

#[test]
fn google_benchmarks_table_is_checked_for_names_and_counters_only() {
    let run = |load: f64, time: &str, iterations: u64, rate: &str, sum: u32| {
        format!(
            "2031-05-06T07:08:09+00:00\nRun on (2 X {iterations} MHz CPU s)\n\
             Load Average: {load}, 0.50, 0.25\n\
             Benchmark          Time             CPU   Iterations UserCounters...\n\
             BM_Sum/8  {time:>10} ns {time:>12} ns {iterations:>12} items_per_second={rate} sum={sum}\n\
             BM_Sum/8_cv {time:>8} % {time:>13} %             3 items_per_second={time}% sum=0.00%\n\
             BM_Sum_BigO {time:>8} N {time:>13} N\n"
        )
    };
    let oracle = learn(&[&run(0.5, "12.5", 56_000_000, "640M/s", 28)]);
    accepts(&oracle, &run(1.25, "0.611", 1_000_000_000, "13.09G/s", 28));
    rejects(&oracle, &run(0.5, "12.5", 56_000_000, "640M/s", 29));
    assert_eq!(oracle.summary().harnesses, ["Google Benchmark"]);
}

#[test]
fn google_benchmarks_json_is_checked_for_names_and_counters_only() {
    let run = |x: u32, sum: u32| {
        format!(
            "{{\n  \"mhz_per_cpu\": {x},\n  \"load_avg\": [{x},0.5],\n  \"name\": \"BM_Sum\",\n  \
             \"iterations\": {x},\n  \"real_time\": {x}.5e+01,\n  \"cpu_time\": {x}.5e+01,\n  \
             \"sum\": {sum}\n}}\n"
        )
    };
    let oracle = learn(&[&run(1, 28)]);
    accepts(&oracle, &run(2, 28));
    rejects(&oracle, &run(2, 29));
}

#[test]
fn criterions_verdicts_and_outliers_may_come_and_go() {
    let first = "Benchmarking sort: Collecting 100 samples in estimated 5.01 s (20k iterations)\n\
        sort      time:   [1.0210 ms 1.0250 ms 1.0300 ms]\n\n";
    let later = "\nWarning: Unable to complete 100 samples in 5.0s. You may wish to increase it.\n\
        Benchmarking sort: Collecting 100 samples in estimated 5.2 s (1.1M iterations)\n\
        sort      time:   [810.21 µs 812.50 µs 815.00 µs]\n   \
        change: [-21.1% -20.7% -20.2%] (p = 0.00 < 0.05)\n   Performance has improved.\n\
        Found 3 outliers among 100 measurements (3.00%)\n  3 (3.00%) high mild\n\n";
    let oracle = learn(&[first]);
    accepts(&oracle, later);
    rejects(&oracle, "");
    rejects(&oracle, &later.replace("sort ", "scan "));
}

#[test]
fn pytest_benchmarks_table_may_change_its_order_unit_and_width() {
    let run = |unit: &str, rows: &str, rule: usize, printed: &str, end: &str| {
        let rule = "-".repeat(rule);
        format!(
            "..{printed}\n\n{rule} benchmark: 2 tests {rule}\nName (time in {unit})  Min  Rounds\n\
             {rule}\n{rows}{rule}\n\nLegend:\n{end}\n"
        )
    };
    let slow = "test_a  1.2000 (1.0)  5\ntest_b  1,300.0000 (>1000.0)  5\n";
    let fast = "test_b  800.1000 (1.0)  70\ntest_a  900.2000 (1.13)  61\n";
    let printed = "mean 1.5000 2.5000";
    let oracle = learn(&[&run("ms", slow, 9, printed, "=== 2 passed in 10.01s ===")]);
    accepts(&oracle, &run("us", fast, 12, printed, "=== 2 passed in 9.50s ===="));
    rejects(&oracle, &run("us", fast, 12, "mean 1.5000 2.5001", "=== 2 passed in 9.50s ===="));
    rejects(&oracle, &run("us", fast, 12, printed, "=== 1 passed, 1 skipped in 9.50s ==="));
    assert_eq!(oracle.summary().harnesses, ["pytest-benchmark"]);
}
