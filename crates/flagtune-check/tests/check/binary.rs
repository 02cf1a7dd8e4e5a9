//! Binary output that varies in a few places.

use super::*;

fn file(parts: &[&[u8]]) -> Output {
    with_files("done\n", &[("result.bin", parts.concat())])
}

#[test]
fn varying_bytes_of_a_header_are_masked_and_the_rest_is_compared() {
    let run = |id: &[u8], sum: u8| file(&[b"\0HEAD", id, b"\0 the data \0", &[sum]]);
    for ids in [[&b"a8Xk"[..], b"Zp0q", b"m3Nn"], [b"a8Xk", b"Zp0", b"m3Nn11"]] {
        let oracle = learn_runs([run(ids[0], 42), run(ids[1], 42)], 0.1);
        assert_eq!(oracle.check(&run(ids[2], 42)), Ok(()));
        assert!(oracle.check(&run(ids[2], 41)).is_err());
        assert_eq!(oracle.summary().masked, ["result.bin: <bytes 5 to 9>"]);
    }
}

#[test]
fn a_time_stamp_may_move_on_though_it_never_varied() {
    let gzip = |second: i64| [b"\x1f\x8b\x08\0", &(second as u32).to_le_bytes()[..]].concat();
    let tar = |second: i64| {
        let mut header = vec![0; 512];
        header.splice(136..155, format!("{second:011o}\0{:06o}\0", second % 97).bytes());
        header.splice(257..262, *b"ustar");
        header
    };
    for header in [&gzip as &dyn Fn(i64) -> Vec<u8>, &tar] {
        let run = |after: i64, sum: u8| file(&[&header(NEW_YEARS_EVE + after), &[sum]]);
        let oracle = learn_runs([run(0, 42)], 0.1);
        assert_eq!(oracle.check(&run(70_000, 42).in_run(70_000, 0.1)), Ok(()));
        assert!(oracle.check(&run(70_000, 41).in_run(70_000, 0.1)).is_err());
        assert!(oracle.check(&run(70_000, 42).in_run(5, 0.1)).is_err());
    }
}

#[test]
fn an_array_of_reals_is_held_to_its_rounding_noise() {
    let run = |scale: f64| {
        let reals = (1..200).flat_map(|n| (f64::from(n).sqrt() * scale).to_ne_bytes());
        file(&[&reals.collect::<Vec<_>>()])
    };
    let oracle = learn_runs([run(1.0), run(1.0 + 1e-15)], 0.1);
    assert_eq!(oracle.check(&run(1.0 + 3e-15)), Ok(()));
    assert!(oracle.check(&run(1.0 + 1e-9)).is_err());
    let refusal = Oracle::learn(&[run(1.0), run(1.1)], &Rules::default()).err().unwrap();
    assert!(refusal.to_string().contains("--ignore-file result.bin"), "{refusal}");
}

#[test]
fn a_double_that_gives_the_runs_time_may_change_its_leading_bytes() {
    let run = |seconds: f64| file(&[b"\0HEAD", &seconds.to_ne_bytes(), b"\0 the data \0"]);
    let oracle = learn_runs([run(0.912_345), run(0.923_456)], 1.0);
    assert_eq!(oracle.check(&run(0.19).in_run(9, 0.2)), Ok(()));
    assert!(oracle.check(&run(0.19).in_run(9, 1.0)).is_err());
}
