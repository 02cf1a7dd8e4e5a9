use super::*;

#[test]
fn reals_are_compared_within_the_tolerance() {
    for (expected, found) in [
        ("1.25, 2.5", "1.2500001, 2.5"),
        ("(1.25).", "(1.2499999)."),
        ("1.0D+00", "9.9999999D-01"),
        ("1.E+00", "1.0"),
        ("r =  1.2e-16", "r = -5e-17"),
        ("0", "3e-17"),
        ("1", "0.9999999"),
        ("0.0", "-0.0"),
        ("0", "-0"),
        ("nan", "-NaN"),
        ("inf", "+Infinity"),
        ("1.5-2.5", "1.5-2.5000001"),
        ("1.5+1e-17i", "1.5-1e-17i"),
        ("1.6e-19", "1.6000001e-19"),
    ] {
        accepts(&learn_with(&[expected], &tolerating(1e-6)), found);
        rejects(&learn(&[expected]), found);
    }
}

#[test]
fn a_tolerance_loosens_nothing_else() {
    for (expected, found) in [
        ("1.25", "1.26"),
        ("1.25", "-1.25"),
        ("1.25", "nan"),
        ("nan", "1.25"),
        ("inf", "-inf"),
        ("inf", "1e+308"),
        ("1e+999", "2e+999"),
        ("1.6e-19", "3.2e-19"),
        ("1.0e-12", "1.9e-12"),
        ("100000000", "100000001"),
        ("123456789e12", "123456788e12"),
        ("0x1.0000000p+0", "0x1.0000001p+0"),
        ("ab100000000", "ab100000001"),
        ("1.20000000.3", "1.20000001.3"),
        ("1.5 ms", "1.5 s"),
        ("a b", "a  b"),
    ] {
        rejects(&learn_with(&[expected], &tolerating(1e-6)), found);
    }
}

#[test]
fn an_absolute_tolerance_replaces_the_default() {
    let absolute = |limit| Rules { absolute_tolerance: Some(limit), ..tolerating(1e-6) };
    accepts(&learn_with(&["1e-9"], &absolute(1e-8)), "-1e-9");
    rejects(&learn_with(&["1.2e-16"], &absolute(0.0)), "-5e-17");
}

#[test]
fn a_sum_that_varies_in_its_last_digits_is_held_to_its_spread() {
    let oracle = learn(&["sum 1234.56789012345 n 7\n", "sum 1234.56789012347 n 7\n"]);
    accepts(&oracle, "sum 1234.56789012361 n 7\n");
    rejects(&oracle, "sum 1234.56789013345 n 7\n");
    rejects(&oracle, "sum nan n 7\n");
    rejects(&oracle, "sum 1234.56789012345 n 8\n");
    assert!(oracle.summary().masked.is_empty() && oracle.summary().noise.is_some());
}

#[test]
fn more_runs_narrow_the_allowance() {
    let runs = ["1.0000001", "1.0000002", "1.0000001", "1.0000002", "1.0000001"];
    accepts(&learn(&runs[..2]), "1.0000021");
    rejects(&learn(&runs), "1.0000021");
}

#[test]
fn a_sibling_that_repeated_shares_the_allowance_but_an_unlike_line_does_not() {
    let run = |a, b, pi| format!("row 0: {a}\nrow 1: {b}\npi {pi}\n");
    let oracle = learn(&[&run(2.000001, 3.000001, 3.5000001), &run(2.000002, 3.000001, 3.5000001)]);
    accepts(&oracle, &run(2.000001, 3.000003, 3.5000001));
    rejects(&oracle, &run(2.000001, 3.001, 3.5000001));
    rejects(&oracle, &run(2.000001, 3.000001, 3.5000002));
}

#[test]
fn a_residual_that_varies_must_stay_tiny() {
    let oracle = learn(&["residual 1.2e-16\n", "residual -5e-17\n"]);
    accepts(&oracle, "residual 0\n");
    rejects(&oracle, "residual 1e-9\n");
}

#[test]
fn rounding_noise_is_not_masked_by_a_label() {
    rejects(&learn(&["time 2.50000000000001\n", "time 2.50000000000002\n"]), "time 2.6\n");
}

#[test]
fn wide_variation_shows_the_line_and_the_options_that_fit() {
    let message = refusal(&["ok\npi 3.139\n", "ok\npi 3.144\n"]);
    for part in ["line 2", "`pi 3.139`", "`pi 3.144`", "--ignore", "--tolerance", "--unchecked"] {
        assert!(message.contains(part), "{message}");
    }
    for runs in [["hits 1000001", "hits 1000002"], ["a\nb\n", "b\na\n"], ["a\n", "a\na\n"]] {
        assert!(!refusal(&runs).contains("--tolerance"));
    }
    let oracle = learn_with(&["pi 3.139\n", "pi 3.144\n"], &tolerating(0.01));
    accepts(&oracle, "pi 3.15\n");
    rejects(&oracle, "pi 3.2\n");
}
