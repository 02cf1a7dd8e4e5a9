//! Which figures measure the run, and which are results that share their labels.

use super::*;

#[track_caller]
fn verdicts<const N: usize>(oracle: &Oracle, runs: [(String, f64); N]) -> [bool; N] {
    runs.map(|(text, seconds)| oracle.check(&stdout(text).in_run(9, seconds)).is_ok())
}

#[test]
fn a_number_that_is_steady_in_its_leading_digits_is_a_result_whatever_its_label() {
    let labels = [
        "mean speed = #",
        "latency: #",
        "latency # ms",
        "time step #",
        "elapsed # s",
        "flow rate #",
        "throughput # packets/s",
        "timestamp #",
        "job #",
        "n duration\n1 #",
    ];
    for label in labels {
        for noisy in [["748.51230", "748.51241", "748.51226"], ["748.51", "748.62", "748.43"]] {
            let line = |value: &str| format!("cells 9\n{}\n", label.replace('#', value));
            let runs = (0..).zip(noisy).map(|(run, value)| stdout(line(value)).in_run(run, 0.002));
            // With no label of a timing, a spread as wide as the second is refused.
            let Ok(oracle) = Oracle::learn(&runs.collect::<Vec<_>>(), &Rules::default()) else {
                assert!(noisy[0] == "748.51" && !label.contains("speed"), "{label}");
                continue;
            };
            let candidates = ["748.51235", "748512.3", "760.0", "0.0"].map(|it| (line(it), 0.001));
            assert_eq!(verdicts(&oracle, candidates), [true, false, false, false], "{label}");
        }
    }
}

#[test]
fn a_steady_figure_that_matches_the_runs_own_time_is_a_timing() {
    for (label, scale) in
        [("took # s", 1.0), ("elapsed #", 1e3), ("Total ticks: #", 1e6), ("#", 1.0)]
    {
        let line = |seconds: f64| {
            format!("sum 7\n{}\n", label.replace('#', &format!("{:.6}", seconds * scale)))
        };
        let oracle = learn_runs([0.500_102, 0.500_109].map(|it| stdout(line(it))), 0.503);
        let candidates = [(0.512, 0.52), (0.2, 0.21), (500.1, 0.503)];
        let candidates = candidates.map(|(printed, wall)| (line(printed), wall));
        assert_eq!(verdicts(&oracle, candidates), [true, true, false], "{label}");
    }
}

#[test]
fn a_sleep_within_the_run_is_a_timing_but_a_sum_that_merely_fits_into_it_is_not() {
    let oracle =
        |times: [&str; 2]| learn_runs(times.map(|it| stdout(format!("7 in {it} s\n"))), 2.0);
    let later = || [("7 in 0.31 s\n".into(), 2.0)];
    assert_eq!(verdicts(&oracle(["0.300062", "0.300071"]), later()), [true]);
    assert_eq!(verdicts(&oracle(["0.30006210", "0.30006214"]), later()), [false]);
}

#[test]
fn a_rate_that_agreed_by_chance_may_move_with_the_run_and_is_masked_once_it_varies() {
    let line = |rate: f64| format!("sum 7 speedup {rate:.1}\n");
    let oracle = learn_runs([900.0, 902.0].map(|it| stdout(line(it))), 1.0);
    assert!(oracle.is_in_doubt());
    let candidates = [(1800.0, 0.6), (1800.0, 1.0), (450.0, 0.6), (9e5, 0.6)];
    let candidates = candidates.map(|(rate, wall)| (line(rate), wall));
    assert_eq!(verdicts(&oracle, candidates), [true, false, false, false]);

    let oracle = learn_runs([900.0, 902.0, 860.0].map(|it| stdout(line(it))), 1.0);
    assert_eq!((oracle.is_in_doubt(), verdicts(&oracle, [(line(1800.0), 1.0)])), (false, [true]));
}

#[test]
fn a_coarse_timing_that_repeated_may_still_give_the_candidates_own_time() {
    let oracle = learn_runs([stdout("sum 7 time 0.08\n")], 0.083);
    let line = |time| format!("sum 7 time {time}\n");
    assert_eq!(verdicts(&oracle, [(line(0.04), 0.044), (line(0.04), 0.083)]), [true, false]);
}

#[test]
fn ticks_cycles_and_scores_that_follow_a_clock_are_masked() {
    let report = |seconds: f64, sum: u32| {
        let (ticks, score) = ((seconds * 1e7) as u64, 4000.0 / seconds);
        format!(
            "ticks {ticks}\nCycles = {}\nMark 2.0 : {score:.3} / heap\nscore {score:.2}\nsum {sum}\n",
            3 * ticks
        )
    };
    let oracle = learn_runs([0.0712, 0.0775].map(|it| stdout(report(it, 7))), 3.0);
    assert_eq!(verdicts(&oracle, [(report(0.02, 7), 2.9), (report(0.02, 8), 2.9)]), [true, false]);
    assert_eq!(oracle.summary().masked[2..], ["Mark 2.0 : <rate> / heap", "score <rate>"]);
}

#[test]
fn a_score_that_follows_the_metric_is_masked_and_one_that_follows_nothing_is_refused() {
    let rules = Rules { metric: Regex::new(r"rating (\S+)").ok(), ..Rules::default() };
    let run = |rating: f64, score: f64| format!("sum 7\nrating {rating:.3}\nscore {score:.3}\n");
    accepts(&learn_with(&[&run(50.0, 100.0), &run(53.0, 106.0)], &rules), &run(80.0, 160.0));
    assert!(Oracle::learn(&[run(50.0, 100.0), run(53.0, 105.0)].map(stdout), &rules).is_err());
    // These few digits would agree with any clock.
    refusal(&["took 0.02 s score 20\n", "took 0.03 s score 14\n"]);
}

#[test]
fn a_noisy_figure_that_may_be_a_result_is_held_to_its_spread() {
    for label in ["mean speed = #", "latency # s", "throughput\t#", "waiting time # minutes"] {
        let line = |value: f64| format!("cells 9\n{}\n", label.replace('#', &value.to_string()));
        let oracle = learn_runs([45.2, 46.9, 44.1].map(|it| stdout(line(it))), 0.5);
        let candidates = [48.3, 90.0, 22.0, f64::NAN].map(|it| (line(it), 0.5));
        assert_eq!(verdicts(&oracle, candidates), [true, false, false, false], "{label}");
    }
}

#[test]
fn a_unit_of_computing_settles_what_a_speed_or_latency_is() {
    for label in ["speed # MB/s", "Throughput: # M ops/s", "rate (GB/s): #", "latency # cycles"] {
        let line = |value: f64| format!("sum 7\n{}\n", label.replace('#', &value.to_string()));
        let oracle = learn_runs([45.2, 46.9].map(|it| stdout(line(it))), 0.5);
        assert_eq!(verdicts(&oracle, [(line(400.0), 0.5)]), [true], "{label}");
    }
}

#[test]
fn a_speed_that_stayed_while_the_runs_took_other_times_may_not_move_with_them() {
    let line = |speed: f64| format!("cells 9 mean speed {speed}\n");
    let verdict = |walls: [f64; 3]| {
        let runs = (0..).zip([3.001, 3.003, 3.002]).zip(walls);
        let runs: Vec<_> =
            runs.map(|((run, speed), wall)| stdout(line(speed)).in_run(run, wall)).collect();
        verdicts(&Oracle::learn(&runs, &Rules::default()).unwrap(), [(line(6.0), 0.5)])
    };
    assert_eq!((verdict([1.3, 1.0, 1.1]), verdict([1.3, 1.0, 1.001])), ([false], [true]));
}

#[test]
fn a_timing_that_repeated_is_masked_where_others_of_its_quantity_vary() {
    for layout in [
        "iter 1 time 0.25 took A s\niter 2 time 0.50 took B s\n",
        "phase time seconds\nread 0.25 A\nsolve 0.50 B\n",
        "[A s] at time 0.25\n[B s] done at time 0.50\n",
    ] {
        let log = |a, b| layout.replace('A', a).replace('B', b);
        let oracle = learn_runs([log("0.03", "0.41"), log("0.03", "0.43")].map(stdout), 2.0);
        let faster = log("0.01", "0.20");
        let candidates = [(faster.replace("0.25", "0.26"), 1.0), (faster, 1.0)];
        assert_eq!(verdicts(&oracle, candidates), [false, true], "{layout}");
    }
}

#[test]
fn a_stamp_from_the_monotonic_clock_is_masked_and_earns_its_line_no_tolerance() {
    let line = |stamp: f64, energy| format!("[{stamp:.4}] energy {energy}\n");
    let oracle = learn_runs([86_400.1, 86_401.2].map(|it| stdout(line(it, "1.500000"))), 0.5);
    let candidates = [(90_000.0, "1.500000"), (86_402.0, "1.500001")];
    assert_eq!(verdicts(&oracle, candidates.map(|(a, b)| (line(a, b), 0.5))), [true, false]);
}

#[test]
fn memory_that_varies_is_masked() {
    let table = |sum, rss| stdout(format!("n,sum,max_rss_kb\n9,{sum},{rss}\n"));
    let oracle = learn_runs([table(42, 1532), table(42, 1536)], 0.5);
    assert_eq!(oracle.summary().masked, ["9,42,<memory>"]);
    assert!(oracle.check(&table(42, 1900)).is_ok() && oracle.check(&table(41, 1532)).is_err());
}
