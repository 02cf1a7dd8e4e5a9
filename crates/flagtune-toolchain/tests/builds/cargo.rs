//! Cargo projects, built by the real Cargo.

use std::collections::BTreeSet;
use std::path::PathBuf;

use flagtune_measure::Probes;
use flagtune_testkit::{in_environment, skip};
use flagtune_toolchain::export::{Answer, Folder, Format, render};
use flagtune_toolchain::{BuildError, Built, CargoTarget, Context, Delta, Family, Subject, level};

use crate::rig::{Rig, Tuning, flags, words};

const MANIFEST: &str = r#"
    [package]
    name = "my-app"
    version = "0.1.0"
    edition = "2021"
    [dependencies]
    hot-loop = { path = "hot" }
    [build-dependencies]
    helper = { path = "helper" }
    [[bench]]
    name = "speed"
    harness = false"#;

const HOT: &str = "
    #[inline(never)]
    pub fn mix(rounds: u64) -> u64 {
        (0..rounds).fold(1, |total, round| match total % 7 {
            0 => total / 3 + 1,
            _ => total.wrapping_mul(31) ^ round,
        })
    }";

const MAIN: &str = r#"
    fn main() {
        let rounds = std::env::args().nth(1).map_or(3, |text| text.parse().unwrap());
        println!("{} {}", hot_loop::mix(rounds), cfg!(needed));
    }"#;

const TUNED: &str = "-Copt-level=2 -Clto=thin -Cllvm-args=-align-all-functions=6";

/// Runs the commands in an export's comments.
const BY_HAND: &str = r#"sh -ec "$(sed -n 's/^# \$ //p' flagtune-cargo.toml)""#;

pub fn project(more: &[(&str, &str)]) -> Rig {
    let package = |name| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'");
    let files = [
        ("Cargo.toml", MANIFEST),
        ("build.rs", r#"fn main() { std::fs::read("table.txt").unwrap(); }"#),
        ("table.txt", ""),
        ("src/main.rs", MAIN),
        ("benches/speed.rs", r#"fn main() { println!("bench {}", hot_loop::mix(3)); }"#),
        ("hot/Cargo.toml", &package("hot-loop")),
        ("hot/src/lib.rs", HOT),
        ("helper/Cargo.toml", &package("helper")),
        ("helper/src/lib.rs", ""),
    ];
    Rig::named("my app's", &[&files, more].concat())
}

fn bin(args: &str) -> Subject {
    Subject::Cargo { target: CargoTarget::Bin("my-app".into()), args: words(args) }
}

pub fn tune(rig: &Rig) -> Tuning {
    Tuning::new(&bin(""), rig.context()).unwrap()
}

pub fn answer(tuning: &Tuning, delta: &Delta) -> Answer {
    Answer {
        subject: bin(""),
        baseline_compiler: tuning.program.facts().compiler.clone(),
        baseline_flags: Vec::new(),
        delta: delta.clone(),
        training: vec!["cd src && {exe} 1000".into()],
        profile: None,
        plain: None,
        folder: None,
    }
}

/// Follows the export in the user's own folder, as the user would.
pub fn assert_export_reproduces(rig: &Rig, answer: &Answer, tuned: &Built) {
    rig.write("flagtune-cargo.toml", &render(Format::Cargo, answer).unwrap());
    rig.by_hand(&format!("unset CARGO_TARGET_DIR; {BY_HAND}"));
    assert_eq!(rig.code("target/release/my-app"), tuned.image().code);
}

/// Checks that a project which needs `--cfg needed` has it in a candidate and in the export.
pub fn assert_rustflags_are_kept(rig: &Rig) {
    let tuning = tune(rig);
    let tuned = tuning.build(&flags("-Cllvm-args=-align-all-functions=6"));
    assert_ne!(tuned.image().code, tuning.program.baseline().image().code);
    assert_eq!(tuning.output(&tuned), "29762 true\n");
    assert_export_reproduces(
        rig,
        &answer(&tuning, &flags("-Cllvm-args=-align-all-functions=6")),
        &tuned,
    );
}

#[test]
fn candidates_are_built_without_touching_or_copying_the_users_target_folder() {
    for mount in [true, false] {
        let rig = project(&[("target/release/my-app", "the user's own"), ("target/old", "")])
            .mounting(mount);
        let before = rig.snapshot();
        let tuning = tune(&rig);
        // The baseline is installed there, and the user's own file must not be.
        let installed = tuning.context.workspace.copy().join("target/release/my-app");
        assert!(std::fs::read(installed).unwrap().starts_with(b"\x7fELF"));
        assert!(!tuning.context.workspace.copy().join("target/old").exists());
        let tuned = tuning.build(&flags(TUNED));
        assert_ne!(tuned.image().code, tuning.program.baseline().image().code);
        assert_eq!(tuning.output(&tuned), "29762 false\n");
        assert_eq!(tuning.run(&tuned, "target/release/my-app"), "29762 false\n");
        assert_eq!(rig.snapshot(), before);
    }
}

#[test]
fn the_units_are_the_packages_in_the_program() {
    let rig = project(&[(
        ".cargo/config.toml",
        "[profile.release]\nopt-level = 2\npackage.my-app.opt-level = 3",
    )]);
    let mut tuning = tune(&rig);
    let facts = tuning.program.facts();
    assert_eq!(facts.compiler.as_ref().unwrap().family, Family::Rustc);
    let units: Vec<_> =
        facts.units.iter().map(|unit| (&*unit.source, level(&unit.flags))).collect();
    assert_eq!(units, [("hot-loop", Some("-Copt-level=2")), ("my-app", Some("-Copt-level=3"))]);
    for file in [".cargo/config.toml", "Cargo.toml", "hot/src/lib.rs", "build.rs", "table.txt"] {
        assert!(facts.dependencies.contains(&rig.path(file)), "{file}");
    }
    assert!(matches!(tuning.program.narrow(Some(&BTreeSet::new())), Err(BuildError::Refused(_))));
    tuning.program.narrow(Some(&[PathBuf::from("target/release/my-app")].into())).unwrap();
}

#[test]
fn the_export_builds_the_tuned_code_with_one_packages_own_settings() {
    let rig = project(&[]);
    let tuning = tune(&rig);
    let delta =
        Delta { files: [("hot-loop".into(), words("-Copt-level=z"))].into(), ..flags(TUNED) };
    let (tuned, answer) = (tuning.build(&delta), answer(&tuning, &delta));
    assert_ne!(tuned.image().code, tuning.build(&flags(TUNED)).image().code);
    let exported = tuning.program.build_exported(Format::Cargo, &answer, &|_| Ok(())).unwrap();
    assert_eq!(exported.built.image().code, tuned.image().code);
    assert_export_reproduces(&rig, &answer, &tuned);
    assert!(render(Format::Cmake, &answer).unwrap_err().to_string().contains("--format cargo"));
}

#[test]
fn build_rustflags_from_a_parent_folder_are_kept() {
    assert_rustflags_are_kept(&project(&[(
        "../.cargo/config.toml",
        "build.rustflags = '--cfg needed'",
    )]));
}

#[test]
fn rustflags_from_target_tables_are_kept_and_given_once() {
    // rustc refuses a second `--diagnostic-width`.
    let config = "[target.'cfg(unix)']\nrustflags = ['--cfg', 'needed', '--diagnostic-width=99']";
    assert_rustflags_are_kept(&project(&[(".cargo/config.toml", config)]).mounting(false));
}

#[test]
fn rustflags_from_the_environment_are_kept() {
    if in_environment("rustflags_from_the_environment", &[("RUSTFLAGS", "--cfg needed")]) {
        assert_rustflags_are_kept(&project(&[]));
    }
}

#[test]
fn a_benchmark_keeps_one_path_whatever_cargo_calls_it() {
    let rig = project(&[]);
    let subject = Subject::Cargo { target: CargoTarget::Bench("speed".into()), args: Vec::new() };
    let tuning = Tuning::new(&subject, rig.context()).unwrap();
    let (baseline, tuned) = (tuning.program.baseline(), tuning.build(&flags("-Copt-level=z")));
    assert_ne!(tuned.image().code, baseline.image().code);
    let [first, second] =
        [baseline, tuned].map(|built| tuning.run(&built, r#"echo "$EXE"; "$EXE""#));
    assert!(first.ends_with("/speed\nbench 29762\n") && first == second, "{first}{second}");
}

#[test]
fn a_member_of_a_larger_workspace_never_writes_the_lock_file() {
    for mount in [true, false] {
        let rig =
            project(&[("../Cargo.toml", "[workspace]\nmembers = [\"my app's\"]")]).mounting(mount);
        let error = Tuning::new(&bin(""), rig.context()).err().unwrap().to_string();
        assert!(
            error.contains("generate-lockfile") && !rig.path("../Cargo.lock").exists(),
            "{error}"
        );
        rig.by_hand("cargo generate-lockfile --offline");
        let tuning = tune(&rig);
        assert!(
            tuning
                .program
                .facts()
                .dependencies
                .contains(&rig.layout.root.with_file_name("Cargo.lock"))
        );
    }
}

#[test]
fn samples_are_credited_to_the_hot_package() {
    let rig = project(&[]);
    let tuning = tune(&rig);
    let baseline = tuning.program.baseline();
    let installed = tuning.program.installer().install(&baseline, false).unwrap();
    let mut process =
        tuning.context.workspace.shell(r#""$EXE" 50000000"#).env("EXE", installed.exe().unwrap());
    process.probes = Probes { sample: true, ..Probes::default() };
    let Ok(finished) = rig.supervisor.run(&process) else { return skip("sampling is forbidden") };
    let shares = tuning.program.attribute(&baseline, &finished.samples).unwrap();
    assert!(shares["hot-loop"] * 2 > finished.samples.total(), "{shares:?}");
}

#[test]
fn a_profile_changes_the_code_and_the_export_trains_the_same_one() {
    let rig = project(&[(".cargo/config.toml", "build.rustflags = ['--cfg', 'needed']")]);
    let tuning = tune(&rig);
    let delta = Delta { pgo: true, ..Delta::default() };
    let train = |built: &Built| {
        tuning.run(built, r#""$EXE" 1000"#);
        Ok(())
    };
    let tuned = match tuning.program.build(&delta, &train) {
        Err(BuildError::Failed { message, .. }) if message.contains("llvm-profdata") => {
            return skip(&message);
        }
        built => built.unwrap(),
    };
    assert_ne!(tuned.image().code, tuning.program.baseline().image().code);
    assert_eq!(tuning.output(&tuned), "29762 true\n");
    assert_export_reproduces(&rig, &answer(&tuning, &delta), &tuned);

    let aligned = Delta { pgo: true, ..flags("-Cllvm-args=-align-all-functions=6") };
    assert_eq!(tuning.build(&aligned).profile(), tuned.profile());
    let answer = Answer { profile: tuned.profile().cloned(), ..answer(&tuning, &delta) };
    let elsewhere = project(&[]);
    let exported = tune(&elsewhere).program.build_exported(Format::Cargo, &answer, &|_| panic!());
    assert_eq!(exported.unwrap().built.image().code, tuned.image().code);

    // This folder has lost its profile.
    let folder = Folder::render(&answer, &rig.layout.root, "out".as_ref()).unwrap();
    for (name, text) in
        folder.files.iter().filter(|(name, _)| name.extension() != Some("profdata".as_ref()))
    {
        rig.write(&format!("out/{}", name.display()), str::from_utf8(text).unwrap());
    }
    let said =
        rig.by_hand("chmod +x out/flagtune-cc && out/flagtune-cc cargo check --release 2>&1");
    assert!(said.contains("warning: there is no profile"), "{said}");
}

#[test]
fn cargos_cache_stays_within_its_limit() {
    let rig = project(&[]);
    let tuning = Tuning::new(&bin(""), Context { cache_limit: 0, ..rig.context() }).unwrap();
    let kilobytes = || {
        rig.by_hand("du -sk --apparent-size .flagtune/scratch/*/cargo | cut -f1")
            .trim()
            .parse::<u64>()
            .unwrap()
    };
    let one_build = kilobytes();
    for alignment in 1..=9 {
        tuning.build(&flags(&format!("-Cllvm-args=-align-all-functions={alignment}")));
        assert!(kilobytes() < 7 * one_build);
    }
}

#[test]
fn bad_input_is_an_error_that_names_its_cause() {
    let error = |rig: &Rig, subject: &Subject| {
        Tuning::new(subject, rig.context()).err().unwrap().to_string()
    };
    let broken = error(&project(&[("src/main.rs", "fn main() { missing() }")]), &bin(""));
    assert!(
        broken.contains("cannot find function `missing`") && !broken.contains("--crate-name"),
        "{broken}"
    );
    assert!(error(&Rig::new(&[]), &bin("")).contains("no Cargo.toml"));
    assert!(error(&project(&[]), &bin("--target-dir=x")).contains("--target-dir"));
    let unknown = Subject::Cargo { target: CargoTarget::Bin("other".into()), args: Vec::new() };
    assert!(error(&project(&[]), &unknown).contains("my-app"));
    let spawning = project(&[(
        "benches/speed.rs",
        r#"fn main() { println!(env!("CARGO_BIN_EXE_my-app")); }"#,
    )]);
    let bench = Subject::Cargo { target: CargoTarget::Bench("speed".into()), args: Vec::new() };
    assert!(error(&spawning, &bench).contains("--bin"));
}
