//! One varying word is masked by itself.

use super::*;

#[test]
fn a_varying_word_is_masked_in_any_place_and_the_rest_is_compared() {
    let words = [
        ["5003", "5012", "5094"],
        ["w5003_a", "w5012_a", "w5094_a"],
        ["/tmp/x.8fK2aZ", "/tmp/x.QwErTy", "/tmp/x.123456"],
        ["part-ab3x-9.dat", "part-7-zz1k.dat", "part-q.dat"],
        ["0x7ffd5a3c1b20", "0x7ffe00c41f90", "0x7ffc9e1d0a40"],
        ["9f86d081884c", "123456789012", "e3b0c44298fc"],
    ];
    for place in ["# sum @", "sum @ #", "sum @ (#)", "#\nsum @", "{\"by\":\"#\",\"n\":@}", "# #,@"]
    {
        for [first, second, later] in words {
            let run = |word, sum| stdout(place.replace('#', word).replace('@', sum) + "\n");
            let oracle = learn_runs([run(first, "42"), run(second, "42")], 0.001);
            assert_eq!(oracle.check(&run(later, "42").in_run(9, 0.001)), Ok(()));
            assert!(oracle.check(&run(later, "41").in_run(9, 0.001)).is_err(), "{place} {later}");
        }
    }
}

#[test]
fn the_steady_parts_of_a_name_are_compared() {
    let oracle = learn(&["7 /tmp/n42-a8Xk2.dat\n", "7 /tmp/n42-Zp0qL.dat\n"]);
    accepts(&oracle, "7 /tmp/n42-00000.dat\n");
    rejects(&oracle, "7 /tmp/n41-a8Xk2.dat\n");
    rejects(&oracle, "7 /tmp/n42-a8Xk2.err\n");
    assert_eq!(oracle.summary().masked, ["7 /tmp/n42-<id>.dat"]);
}

#[test]
fn a_result_that_varies_widely_is_not_taken_for_an_id() {
    let many = |seed: u32| (1..20).map(|n| format!("{n} x{:x}\n", n * seed)).collect::<String>();
    for runs in [
        ["n 9 checksum 9f86d081\n", "n 9 checksum e3b0c442\n"],
        ["done\n9f86d081884c\n", "done\ne3b0c44298fc\n"],
        ["n 9 job PASSED\n", "n 9 job FAILED\n"],
        ["n 9 found 4003\n", "n 9 found 5012\n"],
        ["n 9 passed 7/10\n", "n 9 passed 7/12\n"],
        [&many(0x09e3_779b), &many(0x085e_bca6)],
    ] {
        let outputs = [0, 1].map(|run| stdout(runs[run as usize]).in_run(run, 0.001));
        assert!(Oracle::learn(&outputs, &Rules::default()).is_err(), "{runs:?}");
    }
}

#[test]
fn tests_are_left_only_the_fields_that_vary() {
    let oracle =
        learn_with(&["draw 17 sum 42 by PASS\n", "draw 903 sum 42 by FAIL\n"], &with_tests());
    accepts(&oracle, "draw 5 sum 42 by SKIP\n");
    rejects(&oracle, "draw 5 sum 41 by PASS\n");
    assert_eq!(oracle.summary().masked, ["draw <varies> sum 42 by <varies>"]);

    let oracle = learn_with(&["n=3: 1 2 3 sum 42\n", "n=3: 9 8 sum 42\n"], &with_tests());
    accepts(&oracle, "n=3: 4 sum 42\n");
    rejects(&oracle, "n=3: 4 sum 41\n");
    rejects(&oracle, "n=4: 1 2 3 sum 42\n");
}

#[test]
fn with_tests_lines_may_come_and_go_or_change_places_and_the_others_are_compared() {
    let oracle =
        learn_with(&["retry\nsum 42 in 0.5 s\n", "retry\nretry\nsum 42 in 0.7 s\n"], &with_tests());
    accepts(&oracle, "sum 42 in 0.1 s\n");
    rejects(&oracle, "retry\nsum 41 in 0.5 s\n");
    rejects(&oracle, "retry\nsum 42 in 0.5 s\nsingular matrix\n");

    let oracle = learn_with(&["rank 0: 5\nrank 1: 6\n", "rank 1: 6\nrank 0: 5\n"], &with_tests());
    accepts(&oracle, "rank 1: 6\nrank 0: 5\n");
    rejects(&oracle, "rank 0: 6\nrank 1: 5\n");
}
