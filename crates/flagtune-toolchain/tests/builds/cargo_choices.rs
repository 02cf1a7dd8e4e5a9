//! What a Cargo project has chosen for itself, and the C that its build scripts compile.

use flagtune_toolchain::export::{Answer, Folder, Format, render};
use flagtune_toolchain::{Built, Compiler, Delta, c_compiler_flags, why_no_profiles};

use crate::cargo::{answer, assert_export_reproduces, assert_rustflags_are_kept, project, tune};
use crate::rig::{LEVEL, Rig, flags};

#[test]
fn rustflags_from_an_included_file_are_kept() {
    for shared in
        ["build.rustflags = '--cfg needed'", "target.'cfg(unix)'.rustflags = ['--cfg=needed']"]
    {
        let rig = project(&[
            (".cargo/config.toml", "include = [{ path = '../../shared.toml' }]"),
            ("../shared.toml", shared),
        ]);
        if rig.by_hand("cargo check -v 2>&1 | grep -c needed; rm -rf target") == "0\n" {
            return flagtune_testkit::skip("this Cargo has no `include`");
        }
        assert_rustflags_are_kept(&rig);
        let shared = rig.layout.root.with_file_name("shared.toml");
        assert!(tune(&rig).program.facts().dependencies.contains(&shared));
    }
}

#[test]
fn a_wrapper_that_is_no_cache_is_part_of_the_build() {
    let rig = project(&[
        (".cargo/config.toml", "build.rustc-wrapper = './add-flags'"),
        ("add-flags", "#!/bin/sh\nexec \"$@\" --cfg needed"),
    ]);
    rig.by_hand("chmod +x add-flags");
    assert_rustflags_are_kept(&rig);
}

#[test]
fn a_candidate_fails_if_cargo_drops_the_projects_rustflags() {
    let config = "../.cargo/config.toml";
    let rig = project(&[(config, "target.'cfg(unix)'.rustflags = ['--cfg=needed']")]);
    let tuning = tune(&rig);
    rig.write(config, "");
    let error = tuning.try_build(&flags("-Copt-level=2")).unwrap_err().to_string();
    assert!(error.contains("leaves out the project's own `--cfg=needed`"), "{error}");
}

#[test]
fn a_package_that_is_held_at_a_lower_level_stays_out_of_lto() {
    let config = "[profile.release.package.hot-loop]\nopt-level = 0";
    let rig = project(&[(".cargo/config.toml", config)]);
    let tuning = tune(&rig);
    assert_eq!(tuning.units(), ["my-app"]);
    assert!(tuning.program.facts().untuned["hot-loop"].starts_with("held at opt-level=0"));
    let delta = flags("-Copt-level=z -Ccodegen-units=1 -Clto=fat");
    assert_export_reproduces(&rig, &answer(&tuning, &delta), &tuning.build(&delta));
    assert!(render(Format::Flags, &answer(&tuning, &delta)).is_err());
    let log = rig.by_hand(
        "unset CARGO_TARGET_DIR; rm -r target; cargo build -rv --config flagtune-cargo.toml 2>&1",
    );
    let command = |name| log.lines().find(|line| line.contains(name)).unwrap();
    let (held, tuned) = (command("--crate-name hot_loop"), command("--crate-name my_app"));
    assert!(!held.contains("opt-level") && !held.contains("codegen-units=1 "), "{held}");
    assert!(tuned.contains("opt-level=z") && !tuned.contains("-C lto"), "{tuned}");
}

/// A package whose build script runs these shell commands to make `tuned.o` and `other.o`,
/// each from a `source` like [`LEVEL`].
fn with_c(commands: &str, source: &str) -> Rig {
    let script = format!(
        r##"fn main() {{
            let commands = r#"set -e; c=$PWD; cd "$OUT_DIR"; {commands}; ar rcs libown.a *.o"#;
            assert!(std::process::Command::new("sh").args(["-c", commands]).status().unwrap().success());
            println!("cargo:rustc-link-search={{}}", std::env::var("OUT_DIR").unwrap());
            println!("cargo:rustc-link-lib=static=own\ncargo:rerun-if-changed=tuned.c");
        }}"##
    );
    let main = r#"
        extern "C" { fn tuned() -> *const std::ffi::c_char; fn other() -> *const std::ffi::c_char; }
        fn main() {
            let [tuned, other] = unsafe { [tuned(), other()].map(|it| std::ffi::CStr::from_ptr(it)) };
            print!("{tuned:?} {other:?}");
        }"#;
    let [tuned, other] = ["tuned", "other"].map(|name| source.replace("level", name));
    project(&[
        ("build.rs", &script),
        ("src/main.rs", main),
        ("tuned.c", &tuned),
        ("other.c", &other),
    ])
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_c_of_a_build_script_follows_the_level() {
    let by_variable = r#"echo cargo:rerun-if-env-changed=CFLAGS
        for f in tuned other; do cc -O2 -fPIC $CFLAGS -c "$c/$f.c"; done"#;
    let directly = r#"cc -O2 -march=x86-64 -fPIC -c "$c/tuned.c"; cc -fPIC -c "$c/other.c""#;
    // The `cc` crate takes a level from Cargo in this way.
    let own_choice = directly.replace("cc -fPIC", "cc -O$OPT_LEVEL -ffast-math -fPIC");
    let no_vectors = own_choice.replace("-ffast-math", "-mno-avx");
    for (commands, other) in
        [(by_variable, "size"), (directly, "none"), (&own_choice, "speed"), (&no_vectors, "speed")]
    {
        let rig = with_c(commands, LEVEL);
        let tuning = tune(&rig);
        let facts = tuning.program.facts();
        assert_eq!(tuning.units()[..3], ["hot-loop", "my-app", "my-app's tuned.c"]);
        assert_eq!(facts.untuned.contains_key("my-app's other.c"), other != "size");

        let delta = flags("-Copt-level=s");
        let (built, answer) = (tuning.build(&delta), answer(&tuning, &delta));
        assert_eq!(tuning.output(&built), format!("\"size\" \"{other}\""));
        assert_eq!(render(Format::Cargo, &answer).unwrap().contains("[env]"), other == "size");
        assert!(render(Format::Flags, &answer).unwrap_err().to_string().contains("--format cargo"));
        assert_export_reproduces(&rig, &answer, &built);
    }
}

/// Says which compiler built it. Training takes the branch that a compiler would guess is not taken.
const COMPILER: &str = r#"
    volatile int level_state;
    const char *level(void) {
        for (int i = 0; i < 1000; i++)
            if (level_state == 0) level_state = i >> 20; else level_state = level_state * i / 7;
    #ifdef __clang__
        return "clang";
    #else
        return "gcc";
    #endif
    }"#;

#[cfg(target_arch = "x86_64")]
#[test]
fn the_c_is_trained_with_the_rust_by_either_compiler_and_a_clone_finds_its_profile() {
    let Some(clang) = flagtune_testkit::clang() else { return };
    let commands = r#"echo cargo:rerun-if-env-changed=CFLAGS
        for f in tuned other; do gcc -O2 -fPIC $CFLAGS -c "$c/$f.c"; done"#;
    let rig = with_c(commands, COMPILER);
    let tuning = tune(&rig);
    let rustc = tuning.program.facts().compiler.as_ref().unwrap();
    if let Some(why) = why_no_profiles(rustc, &rig.supervisor) {
        return flagtune_testkit::skip(&why);
    }
    let clang = Compiler::detect(&clang, &rig.supervisor).unwrap();
    let with_clang = c_compiler_flags(&clang, &[], rustc, &rig.supervisor);
    let train = |built: &Built| {
        tuning.output(built);
        Ok(())
    };
    for (flags, name, counts) in [
        (Vec::new(), "gcc", "c-profile/my-app/for-tuned.c.gcda"),
        (with_clang, "clang", "c-profile/default.profdata"),
    ] {
        let held = ["my-app's other.c".into()].into();
        let delta = Delta { flags, held, pgo: true, ..Delta::default() };
        let built = tuning.program.build(&delta, &train).unwrap();
        assert_eq!(tuning.output(&built), format!("\"{name}\" \"gcc\""));

        let answer = Answer { profile: built.profile().cloned(), ..answer(&tuning, &delta) };
        let folder = Folder::render(&answer, &rig.layout.root, "out".as_ref()).unwrap();
        assert!(folder.files.keys().all(|name| !name.ends_with("for-other.c.gcda")));
        let clone = with_c(commands, COMPILER);
        for (name, contents) in &folder.files {
            let file = clone.path("out").join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, contents).unwrap();
        }
        let code = |before: &str| {
            clone.by_hand(&format!(
                "unset CARGO_TARGET_DIR; {before} && out/flagtune-cc cargo build --release"
            ));
            clone.code("target/release/my-app")
        };
        assert_eq!(code("chmod +x out/flagtune-cc"), built.image().code);
        assert_ne!(code(&format!("rm out/{counts} && touch tuned.c")), built.image().code);
    }
}
