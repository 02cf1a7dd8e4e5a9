use super::*;

/// Fills `#` with a varying field and `@` with a result.
fn fill(template: &str, field: &str, result: &str) -> String {
    template.replace('#', field).replace('@', result) + "\n"
}

const TIMED: &[&str] = &[
    "result @ in # s",
    "result=@ time=#",
    "time=# result=@",
    "@ (#ms)",
    "Time for 1000 iterations: #\n@",
    "time[3] = # -> @",
    "checksum @ seconds #",
    "sum time: #, sum: @",
    r#"{"elapsedMs": #, "answer": @}"#,
    "kernel (s): # @",
    "@ at # GFLOP/s",
    "Mop/s total = #; @",
    "bytes_per_second=# n=@",
    "@ took 5 ms ± #",
    "times: 0.1, #, 0.3 sum @",
    "real\t0m#s\n@",
    "n,seconds,checksum\n10,#,@",
    "| n | Time (s) | Sum |\n|---|---|---|\n| 10 | # | @ |",
    "size time result\n10 # @",
    "Kernel   Best Rate MB/s  Avg time   Check\nCopy:    #            0.1        @",
    "Name            Time    Sum\nquick sort      #    @",
];

#[test]
fn a_timing_that_varies_is_masked_and_the_result_beside_it_is_not() {
    for template in TIMED {
        let oracle = learn(&[&fill(template, "1.52", "42"), &fill(template, "1.61", "42")]);
        accepts(&oracle, &fill(template, "0.7", "42"));
        rejects(&oracle, &fill(template, "0.7", "43"));
        assert_eq!(oracle.summary().masked_fields, 1, "{template}");
    }
}

#[test]
fn a_result_that_varies_beside_a_timing_is_never_masked() {
    for template in TIMED {
        refusal(&[&fill(template, "1.52", "42"), &fill(template, "1.61", "57")]);
    }
}

#[test]
fn a_timing_that_repeated_comes_with_an_ignore_that_spares_the_result() {
    for template in TIMED {
        let baseline = fill(template, "1.52", "42");
        let check =
            |field, result| learn(&[&baseline]).check(&stdout(fill(template, field, result)));
        assert_eq!(check("0.70", "43").unwrap_err().suggested_ignore, None, "{template}");

        let mismatch = check("0.70", "42").unwrap_err();
        let pattern = mismatch.suggested_ignore.clone().unwrap_or_else(|| panic!("{template}"));
        assert_eq!(
            shlex::split(mismatch.to_string().split("--ignore").nth(1).unwrap()).unwrap(),
            [&*pattern]
        );
        let oracle = learn_with(&[&baseline], &ignoring(&pattern));
        accepts(&oracle, &fill(template, "0.70", "42"));
        accepts(&oracle, &fill(template, "12.25", "42"));
        rejects(&oracle, &fill(template, "0.70", "43"));
    }
}

#[test]
fn one_ignore_covers_every_timing_that_repeated() {
    let run = |t| format!("n time sum\n1 {t} 7\n2 {t} 8\n\n5 6 7\ntotal {t} s, {t} MB/s\n");
    let mismatch = learn(&[&run(0.5)]).check(&stdout(run(0.4))).unwrap_err();
    let oracle = learn_with(&[&run(0.5)], &ignoring(&mismatch.suggested_ignore.unwrap()));
    accepts(&oracle, &run(0.3));
    rejects(&oracle, &run(0.3).replace("5 6 7", "5 9 7"));
}

#[test]
fn words_near_a_result_do_not_make_it_a_timing() {
    for template in [
        "s=#",
        "error rate: #",
        "velocity # m/s",
        "time step 5: energy #",
        "Result of timed run: #",
        "sum over time: #",
        "took 12 ms #",
        "time 12 x #",
        "x # ms=3",
        "item(s): #",
        "n time\n1 2\n\n3 #",
    ] {
        refusal(&[&fill(template, "1.52", ""), &fill(template, "1.61", "")]);
    }
}

#[test]
fn a_masked_timing_may_change_its_unit_and_padding() {
    let oracle = learn(&["[  1.02 s] sum=7\n", "[  1.05 s] sum=7\n"]);
    for text in
        ["[980.11 ms] sum=7\n", "[12µs]     sum=7\n", "[1m2.5s] sum=7\n", "[ 1,250 ns] sum=7\n"]
    {
        accepts(&oracle, text);
    }
    for text in ["[  1.02 kg] sum=7\n", "[  nan s] sum=7\n", "[] sum=7\n", "[  1.02 s] sum=7 8\n"] {
        rejects(&oracle, text);
    }
    assert_eq!(oracle.summary().masked, ["[  <time>] sum=7"]);
}

#[test]
fn dates_and_ids_are_masked_whole() {
    for (shown, [a, b, c]) in [
        ("<date>", ["2031-12-31T23:59:58Z", "2031-12-31T23:59:59Z", "2032-01-01T00:00:00Z"]),
        (
            "<date>",
            ["Wed Dec 31 23:59:58 2031", "Wed Dec 31 23:59:59 2031", "Thu Jan  1 00:00:00 2032"],
        ),
        ("[<date>]", ["[09:59:58.1]", "[09:59:59.2]", "[10:00:00.0]"]),
        (
            "timestamp <date>",
            ["timestamp 1956527998.1", "timestamp 1956527998.2", "timestamp 1956529000.0"],
        ),
        ("pid <id>", ["pid 998", "pid 999", "pid 1000"]),
        ("run id: <id>", ["run id: 3fa9", "run id: 1234", "run id: beef"]),
    ] {
        let oracle = learn(&[&format!("{a} x 5\n"), &format!("{b} x 5\n")]);
        accepts(&oracle, &format!("{c} x 5\n"));
        rejects(&oracle, &format!("{c} x 6\n"));
        assert_eq!(oracle.summary().masked, [format!("{shown} x 5")]);
    }
}

#[test]
fn many_masked_fields_on_one_line_or_many_are_all_learned() {
    for separator in [" ", "\n"] {
        let run = |time| format!("sum=7 time={time}{separator}").repeat(20_000);
        let oracle = learn(&[&run(1.5), &run(1.6)]);
        accepts(&oracle, &run(0.25));
        assert_eq!(oracle.summary().masked_fields, 20_000);
        assert!(oracle.summary().to_string().len() < 400);
    }
}
