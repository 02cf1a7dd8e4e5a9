use std::time::Duration;

use flagtune_testkit::folder;
use proptest::prelude::*;

use super::*;

fn config(toml: &str) -> Result<Config> {
    let folder = folder(&[("a.c", ""), ("src/b.c", ""), ("src/c.c", ""), ("notes.txt", "")]);
    Config::new(Options::from_toml(toml)?, folder.path())
}

fn sources_and_flags(toml: &str) -> (Vec<String>, Vec<String>) {
    match config(toml).unwrap().subject {
        Some(Subject::Sources { sources, flags, .. }) => (sources, flags),
        _ => panic!("not sources"),
    }
}

#[test]
fn a_bare_number_of_per_cent_is_asked_about() {
    for line in ["tolerance = 5", "tolerance = '5'", "max_regression = 5.0"] {
        let doubt = Options::from_toml(line).unwrap_err().to_string();
        assert!(doubt.contains("write 5% (or 0.05), or else 500%"), "{doubt}");
    }
    for (text, share) in [("'500%'", 5.0), ("'5%'", 0.05), ("1e-6", 1e-6)] {
        let options = Options::from_toml(&format!("tolerance = {text}")).unwrap();
        assert_eq!(options.or(Options::default()).tolerance, Some(Share(share)));
    }
}

#[test]
fn o3_is_added_only_when_the_flags_name_no_level() {
    assert_eq!(sources_and_flags("sources = 'a.c'\nflags = '-I inc'").1, ["-O3", "-I", "inc"]);
    assert_eq!(sources_and_flags("sources = 'a.c'\nflags = ['-Os']").1, ["-Os"]);
}

#[test]
fn globs_in_the_file_are_expanded() {
    assert_eq!(sources_and_flags("sources = ['a.c', 'src/*.c']").0, ["a.c", "src/b.c", "src/c.c"]);
}

#[test]
fn a_file_saved_on_windows_reads_like_any_other() {
    let clean = "sources = ['a.c']\nbudget = 90\n\n[[parameter]]\nname = 'n'\nflag = '-DN'\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let read = |text: &str| Options::read(folder(&[(FILE_NAME, text)]).path()).unwrap();
    assert_eq!(read(&windows).into_table(), read(clean).into_table());
    assert_eq!(read(clean).budget, Some(Span(Duration::from_secs(90))));
}

#[test]
fn a_mistyped_key_is_shown_with_its_line_and_the_valid_keys() {
    let error = Options::from_toml("sources = 'a.c'\nbudgte = '5s'\n").unwrap_err().to_string();
    assert!(
        error.contains("line 2") && error.contains("budgte") && error.contains("`budget`"),
        "{error}"
    );
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let folder = folder(&[(FILE_NAME, &"# padding\n".repeat(120_000))]);
    assert!(Options::read(folder.path()).unwrap_err().to_string().contains("limit of 1 MiB"));
}

#[test]
fn the_command_line_wins_over_the_file() {
    let file =
        Options::from_toml("build = 'make'\nrun = './a'\nseed = 1\nportable = true").unwrap();
    let given = Options { sources: vec!["a.c".into()], seed: Some(2), ..Options::default() };
    let merged = given.or(file);
    assert_eq!((merged.build, merged.seed, merged.portable), (None, Some(2), true));
    assert_eq!(merged.run, ["./a"]);
}

#[test]
fn options_that_cannot_work_are_refused_with_the_fix() {
    let many: String = (0..1001).map(|n| format!("[[parameter]]\nname = 'p{n}'\n")).collect();
    for (toml, message) in [
        ("", "flagtune init"),
        ("sources = 'missing.c'", "no source file missing.c"),
        ("sources = 'notes.txt'", "flags go after"),
        ("sources = 'a.c'\nbuild = 'make'", "only one of"),
        ("sources = 'a.c'\nrun = './a.out'", "write {exe}"),
        ("build = 'make'", "--run"),
        ("sources = 'a.c'\nmaximize = true", "--metric"),
        ("sources = 'a.c'\nobjective = 'speed'", "counter:NAME"),
        ("sources = 'a.c'\nmetric = '('", "--metric"),
        ("sources = 'a.c'\nignore = '['", "--ignore"),
        ("sources = 'a.c'\ntolerance = -1", "from zero up"),
        ("sources = 'a.c'\nbudget = 'soon'", "such as 90s"),
        ("sources = 'a.c'\njobs = 0", "--jobs"),
        ("sources = 'a.c'\ntrials = 0", "--trials"),
        ("sources = 'a.c'\noutput-file = '../out'", "inside the current folder"),
        ("sources = 'a.c'\n[[parameter]]\nname = 'n'", "`n` is never used"),
        ("sources = 'a.c'\n[[workload]]\nrun = '{exe}'\nweight = 0", "weight"),
        (&format!("sources = 'a.c'\n{many}"), "limit of 1000"),
    ] {
        match config(toml) {
            Err(Error::Usage(error)) => assert!(error.contains(message), "{toml}: {error}"),
            other => panic!("{toml}: {:?}", other.map(drop)),
        }
    }
}

proptest! {
    #![proptest_config(flagtune_testkit::seeded())]

    #[test]
    fn merging_keeps_every_value(
        run in "\\PC{1,20}", millis in 1..100_000_000u64, share in 0.0..1e6f64, seed: u64,
    ) {
        let options = Options {
            run: vec![run],
            budget: Some(Span(Duration::from_millis(millis))),
            tolerance: Some(Share(share)),
            seed: Some(seed),
            ..Options::default()
        };
        let merged = Options::default().or(options.clone());
        prop_assert_eq!(format!("{merged:?}"), format!("{options:?}"));
    }
}
