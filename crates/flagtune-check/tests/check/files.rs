//! The files that a run writes.

use super::*;

fn learnt(runs: &[Output]) -> Result<Oracle, String> {
    Oracle::learn(runs, &Rules::default()).map_err(|error| error.to_string())
}

#[test]
fn a_log_of_varying_length_stops_nothing_and_what_is_steady_in_it_is_compared() {
    let run = |polls: u32, first: u32, last: u32, cells: u32| {
        let polls: String = (0..polls).map(|n| format!("step {} e {n}\n", 7 * polls + n)).collect();
        let log = format!("cells {cells}\nstep 0 e {first}\n{polls}step 99 e {last}\n");
        with_files("done\n", &[("run.log", log)])
    };
    let oracle = learnt(&[run(2, 1, 42, 9), run(4, 1, 42, 9)]).unwrap();
    assert_eq!(oracle.check(&run(0, 1, 42, 9)).and(oracle.check(&run(8, 1, 42, 9))), Ok(()));
    for wrong in [run(3, 2, 42, 9), run(3, 1, 41, 9), run(3, 1, 42, 8)] {
        assert_eq!(oracle.check(&wrong).unwrap_err().stream, "run.log");
    }
    assert!(oracle.summary().to_string().ends_with("only what is steady in run.log"));
}

#[test]
fn a_file_that_varies_widely_is_refused_only_if_it_may_be_the_result() {
    for (printed, name, label, is_refused) in [
        ("done", "seed.txt", "", false),
        ("done", ".state/last", "", false),
        ("sum 7", "grid.dat", "", false),
        ("sum 7", "output.log", "energy", false),
        ("done", "output.log", "energy", true),
        ("done", "grid.dat", "", true),
        ("sum 7", "grid.dat", "energy", true),
        ("sum 7", "result.txt", "", true),
        ("sum 7", "out/grid.dat", "", true),
    ] {
        let runs = [17, 903].map(|n| with_files(printed, &[(name, format!("{label} {n}\n"))]));
        let refusal = learnt(&runs).err();
        assert_eq!(refusal.is_some(), is_refused, "{printed} {name} {label}");
        assert!(refusal.is_none_or(|it| it.contains(&format!("--ignore-file {name}"))));

        let declared = Rules { result_files: vec![name.into()], ..Rules::default() };
        assert!(Oracle::learn(&runs, &declared).is_err());
    }
}

#[test]
fn files_with_random_names_are_paired_up() {
    let run = |name, text| with_files("done\n", &[(name, text)]);
    let oracle = learnt(&[run("parts/a8Xk2.dat", "42"), run("parts/Zp0qL.dat", "42")]).unwrap();
    assert_eq!(oracle.check(&run("parts/m3Nn1.dat", "42")), Ok(()));
    assert_eq!(oracle.check(&run("parts/m3Nn1.dat", "41")).unwrap_err().stream, "parts/*.dat");
    assert_eq!(oracle.check(&run("m3Nn1.dat", "42")).unwrap_err().found, "no file");
}

#[test]
fn files_that_only_some_runs_write_may_come_and_go() {
    let run =
        |names: &[&str]| with_files("sum 7\n", &Vec::from_iter(names.iter().map(|&it| (it, "x"))));
    let oracle = learnt(&[run(&["a.txt"]), run(&["a.txt", "dump-1.tmp"])]).unwrap();
    assert_eq!(oracle.check(&run(&["a.txt", "dump-1.tmp", "dump-2.tmp"])), Ok(()));
    assert_eq!(oracle.check(&run(&["a.txt", "b.txt"])).unwrap_err().stream, "b.txt");
    let refusal = learnt(&[run(&[]), run(&["result-3.csv"])]).err().unwrap();
    assert!(refusal.contains("--ignore-file 'result-*.csv'"), "{refusal}");
}

#[test]
fn a_hundred_thousand_files_are_all_compared_and_briefly_described() {
    let file = |n: u32| Stream { name: format!("f{n}"), bytes: n.to_string().into() };
    let mut run: Output = (0..100_000).map(file).collect();
    let oracle = learnt(&[run.clone(), run.clone()]).unwrap();
    assert!(oracle.summary().to_string().contains("f4 (1 byte), and 99995 more compared"));
    run.streams.reverse();
    assert_eq!(oracle.check(&run), Ok(()));
    run.streams[0].bytes.push(b'0');
    assert_eq!(oracle.check(&run).unwrap_err().stream, "f99999");
}
