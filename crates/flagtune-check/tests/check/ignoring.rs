use super::*;

#[test]
fn ignore_removes_only_what_it_matches() {
    let oracle =
        learn_with(&["in /tmp/a1   sum 7\n", "in /tmp/zz9  sum 7\n"], &ignoring(r"/tmp/\S+"));
    accepts(&oracle, "in /tmp/other sum 7\n");
    rejects(&oracle, "in /tmp/other sum 8\n");
}

#[test]
fn wholly_ignored_lines_may_come_and_go() {
    let oracle = learn_with(&["log a\n7\n", "7\nlog b\r\nlog c"], &ignoring("^log .$"));
    accepts(&oracle, "7\n");
    let mismatch = oracle.check(&stdout("log a\nlog b\n8\n")).unwrap_err();
    assert_eq!(mismatch.line, Some(3));
}

#[test]
fn a_pattern_never_reaches_past_its_line() {
    rejects(&learn_with(&["7 note\n8\n"], &ignoring(r"note[\s\d]*")), "7 note\n9\n");
}

#[test]
fn ignoring_a_column_leaves_the_others_under_their_headings() {
    let runs = ["host time sum\nn1 0.5 7\n", "host time sum\nn2 0.6 7\n"];
    let oracle = learn_with(&runs, &ignoring(r"^n\d"));
    accepts(&oracle, "host time sum\nn3 0.1 7\n");
    rejects(&oracle, "host time sum\nn3 0.1 8\n");
}

#[test]
fn the_metric_is_masked_even_if_it_repeated_but_the_rest_of_its_match_is_not() {
    let rules = Rules { metric: Regex::new(r"sum \d+\nscore +([\d.]+)").ok(), ..Rules::default() };
    let oracle = learn_with(&["sum 7\nscore  91.5 points\n"], &rules);
    accepts(&oracle, "sum 7\nscore 120.0 points\n");
    rejects(&oracle, "sum 8\nscore 120.0 points\n");
    assert_eq!(oracle.summary().masked, ["score  <time> points"]);
    let alone = Rules { metric: Regex::new(r"score (\d+)").ok(), ..Rules::default() };
    assert!(Oracle::learn(&[stdout("score 5\n")], &alone).is_err());
}
