use proptest::prelude::*;

use super::*;

#[test]
fn by_default_every_byte_counts() {
    let oracle = learn(&["x = 1.50\n"]);
    accepts(&oracle, "x = 1.50\n");
    for other in ["x = 1.5\n", "x  = 1.50\n", "x = 1.50", "x = 1.50\r\n", "x = 1.50\n\n", ""] {
        rejects(&oracle, other);
    }
    assert_eq!(oracle.summary().to_string(), "stdout (9 bytes) compared exactly");
}

#[test]
fn truncated_output_is_a_mismatch_under_any_tolerance() {
    let oracle = learn_with(&["1.5\n2.5001\n"], &tolerating(0.1));
    let message = |text| oracle.check(&stdout(text)).unwrap_err().to_string();
    assert_eq!(message("1.5\n"), "stdout line 2: expected `2.5001`, found the end of the output");
    assert!(message("1.5\n2.5").ends_with("found `2.5` then the end of the output"));
}

#[test]
fn binary_output_gets_no_tolerance_and_is_shown_in_hex() {
    let oracle = Oracle::learn(&[stdout(b"\0\xff\n1.51")], &tolerating(0.1)).unwrap();
    let mismatch = oracle.check(&stdout(b"\0\xff\n1.52")).unwrap_err();
    assert_eq!(mismatch.to_string(), "stdout: expected 31 at byte 6, found 32 at byte 6");
}

#[test]
fn a_missing_file_is_a_mismatch_even_if_it_was_empty() {
    let mut with_file = stdout("done\n");
    with_file.streams.push(Stream { name: "out.dat".into(), bytes: Vec::new() });
    let oracle = Oracle::learn(&[with_file.clone()], &Rules::default()).unwrap();
    assert_eq!(oracle.check(&stdout("done\n")).unwrap_err().stream, "out.dat");
    assert_eq!(learn(&["done\n"]).check(&with_file).unwrap_err().stream, "out.dat");
}

#[test]
fn a_message_shows_a_short_printable_excerpt_around_the_difference() {
    let line = |middle| format!("{0}\x1b[2J {middle} {0}\n", "a ".repeat(50_000));
    let message = learn(&[&line("right")]).check(&stdout(line("wrong"))).unwrap_err().to_string();
    assert!(message.contains(r"\u{1b}[2J right") && message.contains("wrong"), "{message}");
    assert!(message.len() < 350 && !message.contains(char::is_control), "{message}");
}

#[test]
fn a_program_with_nothing_to_compare_is_told_the_ways_out() {
    let only_timings = ["Elapsed time: 0.51 s\n", "Elapsed time: 0.53 s\n"];
    for runs in [&[""][..], &["\n \n"], &only_timings] {
        let message = refusal(runs);
        for way in ["--output-file", "--check", "--unchecked"] {
            assert!(message.contains(way), "{message}");
        }
    }
    assert!(Oracle::learn(&[stdout("42\n")], &ignoring(".*")).is_err());
    learn(&["PASSED in 0.51 s\n", "PASSED in 0.53 s\n"]);
}

proptest! {
    #![proptest_config(flagtune_testkit::seeded())]

    #[test]
    fn one_baseline_run_admits_only_itself(a in prop::collection::vec(any::<u8>(), 0..80), at: prop::sample::Index, byte: u8) {
        let a = [b"x", &a[..]].concat();
        let mut b = a.clone();
        b[at.index(a.len())] = byte;
        let oracle = Oracle::learn(&[stdout(&a)], &Rules::default()).unwrap();
        prop_assert_eq!(oracle.check(&stdout(&b)).is_ok(), a == b);
    }

    #[test]
    fn the_runs_that_were_learned_from_always_pass(
        shape in "(time|sum|id|µs| ms|#|#|[ ,:=|()\n.e-]){1,20}",
        values in prop::collection::vec("1\\.0000[0-9]{1,3}|[0-9]{1,2}", 3),
    ) {
        let runs: Vec<_> = values.iter().map(|value| stdout(shape.replace('#', value))).collect();
        let rules = Rules { metric: Regex::new(r"e(\S+\s?)").ok(), ..ignoring("d[ ,]") };
        if let Ok(oracle) = Oracle::learn(&runs, &rules) {
            prop_assert!(runs.iter().all(|run| oracle.check(run).is_ok()));
        }
    }
}
