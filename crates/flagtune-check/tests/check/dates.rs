//! Dates that give the time of the run, and dates that are data.

use super::*;

/// Each is the same moment at the start, and a minute later.
const STAMPS: &[[&str; 2]] = &[
    ["2031-12-31 23:59", "2032-01-01 00:00"],
    ["2032-01-01T01:59+02:00", "2032-01-01T02:00+02:00"],
    ["2031-12-31T23", "2032-01-01T00"],
    ["2031-12-31", "2032-01-01"],
    ["12/31/31", "01/01/32"],
    ["31.12.2031", "01.01.2032"],
    ["31-Dec-2031 23:59", "01-Jan-2032 00:00"],
    ["Dec 31 23:59", "Jan  1 00:00"],
    ["Wednesday, December 31, 2031", "Thursday, January 1, 2032"],
    ["23:59", "00:00"],
    ["11:59 PM", "12:00 AM"],
    ["01:59:30", "02:00:30"],
    ["run_20311231-2359.log", "run_20320101-0000.log"],
    ["235930.125", "000030.250"],
    ["1956527970", "1956528030"],
];

#[test]
fn the_current_date_may_move_on_though_it_never_varied() {
    for [before, after] in STAMPS {
        let run = |stamp, sum| stdout(format!("[{stamp}] sum {sum}\n"));
        let oracle = learn_runs([run(before, 7)], 0.1);
        assert_eq!(oracle.check(&run(after, 7).in_run(60, 0.1)), Ok(()));
        assert!(oracle.check(&run(after, 8).in_run(60, 0.1)).is_err(), "{after}");
        // Before that time has come, it is a wrong result.
        assert!(oracle.check(&run(after, 7).in_run(0, 0.1)).is_err(), "{after}");
    }
}

#[test]
fn a_date_that_is_data_stays_compared() {
    for (right, wrong) in [("2019-03-04", "2019-03-05"), ("2019-03-04", "2032-01-01"), ("59", "0")]
    {
        let oracle = learn_runs([stdout(format!("sum 7 due {right}\n"))], 0.1);
        assert!(oracle.check(&stdout(format!("sum 7 due {wrong}\n")).in_run(60, 0.1)).is_err());
    }
}

#[test]
fn a_stamp_from_another_clock_is_masked_once_it_has_varied() {
    for [before, after] in &STAMPS[..12] {
        let oracle = learn(&[&format!("{before} sum 7\n"), &format!("{after} sum 7\n")]);
        assert_eq!(oracle.summary().masked, ["<date> sum 7"]);
    }
}

#[test]
fn what_only_looks_like_a_date_is_not_masked() {
    for runs in [["12:30.5\n", "12:41.5\n"], ["Decoded 12 2048\n", "Decoded 13 2048\n"]] {
        assert!(refusal(&runs).contains("varies"));
    }
}

#[test]
fn todays_date_is_no_result() {
    let run = stdout("2031-12-31 23:59\n").in_run(0, 0.1);
    assert!(Oracle::learn(&[run], &Rules::default()).is_err());
}
