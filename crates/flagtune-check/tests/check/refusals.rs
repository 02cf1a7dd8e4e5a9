//! What a refusal says, and that its advice works.

use proptest::prelude::*;

use super::*;

/// The rules that pasting a refusal's `--ignore` options gives.
fn advised(refusal: &str) -> Rules {
    let options = refusal.lines().find(|line| line.starts_with("  --ignore ")).expect(refusal);
    let words = shlex::split(options).unwrap();
    let ignore = words.chunks(2).map(|option| Regex::new(&option[1]).unwrap()).collect();
    Rules { ignore, ..Rules::default() }
}

fn report(draw: u32, sum: u32) -> String {
    let polls = "waiting for the disk (try 1)\n".repeat(draw as usize % 3);
    let list = "x".repeat(draw as usize % 4).replace('x', "3, ");
    format!(
        "peak {draw} kB, sum {sum}\nrow 1 {draw} {sum}\nrow 2 {draw} {sum}\n{polls}\
         Mark 2.0 : {draw}.5 / heap in 0.{draw} s\nqueue [{list}] of {sum}\nlimit 64 kB\n"
    )
}

#[test]
fn every_line_that_varies_is_listed_with_options_that_remove_no_result() {
    let runs = [&report(17, 42)[..], &report(903, 42), &report(58, 42)];
    let message = refusal(&runs);
    for part in ["peak 17", "peak 903", "row 1", "Mark 2.0", "queue", "waiting for", "and 1 more"] {
        assert!(message.contains(part), "{message}");
    }
    let oracle = learn_with(&runs, &advised(&message));
    accepts(&oracle, &report(4445, 42));
    for right in ["sum 42", "4445 42", "of 42", "64 kB", "2.0"] {
        let wrong = right.replace('2', "3").replace("64", "65");
        rejects(&oracle, &report(4445, 42).replacen(right, &wrong, 1));
    }
}

#[test]
fn no_ignore_is_offered_that_would_also_remove_a_result() {
    assert!(!refusal(&["42\n17\n", "42\n903\n"]).contains("--ignore"));
    let runs = ["n 1 is 42\nn 2 is 17\n", "n 1 is 42\nn 2 is 903\n"];
    let oracle = learn_with(&runs, &advised(&refusal(&runs)));
    accepts(&oracle, "n 1 is 42\nn 2 is 5\n");
    rejects(&oracle, "n 1 is 41\nn 2 is 5\n");
}

#[test]
fn a_secret_is_hidden_before_an_excerpt_is_cut() {
    let find = |text: &[u8]| {
        Regex::new("hush[a-z]{99}").unwrap().find_iter(text).map(|it| it.range()).collect()
    };
    let rules = Rules { find_secrets: Some(find), ..Rules::default() };
    let secret = format!("hush{}", "z".repeat(99));
    let line = |time, sum| format!("{secret} took {time} s, sum {sum} {secret}\n");
    let oracle = learn_with(&[&line(1.5, 7), &line(1.7, 7)], &rules);
    let messages = [
        oracle.summary().to_string(),
        oracle.check(&stdout(line(1.5, 8))).unwrap_err().to_string(),
        Oracle::learn(&[line(1.5, 7), line(1.5, 90)].map(stdout), &rules)
            .err()
            .unwrap()
            .to_string(),
    ];
    for message in messages {
        assert!(message.contains("<secret>") && !message.contains("zz"), "{message}");
        assert!(!message.contains("hush"), "{message}");
    }
}

proptest! {
    #![proptest_config(flagtune_testkit::seeded())]

    #[test]
    fn with_tests_any_runs_are_learnt_and_pass(
        runs in prop::collection::vec("(a|b1|7|0\\.5|12:30| ms|time|[ ,./\n\n-]){0,12}\0?", 1..4),
    ) {
        let runs: Vec<_> = runs.iter().map(|run| stdout(format!("sum 42\n{run}"))).collect();
        // Describing what varies must not fail either.
        let _ = Oracle::learn(&runs, &Rules::default());
        if let Ok(oracle) = Oracle::learn(&runs, &with_tests()) {
            for run in &runs {
                prop_assert_eq!(oracle.check(run), Ok(()));
                let mut wrong = run.clone();
                wrong.streams[0].bytes[5] = b'3';
                prop_assert!(oracle.check(&wrong).is_err());
            }
        }
    }
}
