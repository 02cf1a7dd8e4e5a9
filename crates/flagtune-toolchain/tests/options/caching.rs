//! The same space comes out whatever the state of the cache, and whatever the locale.

use std::fs;

use flagtune_testkit::folder;
use tempfile::TempDir;

use super::*;

/// A compiler that is a shell script.
pub(super) fn wrapper(body: &str) -> (TempDir, String) {
    let folder = folder(&[("body", &format!("#!/bin/sh\n{body}\n"))]);
    // A file that this process wrote could still be open in another test's child, and not run.
    run(folder.path(), "install", &split("body compiler"));
    let command = folder.path().join("compiler").to_str().unwrap().into();
    (folder, command)
}

#[test]
fn a_warm_discovery_never_runs_the_compiler_and_a_damaged_cache_is_rebuilt() {
    let (folder, command) = wrapper(r#"echo >> "$0.calls"; exec cc "$@""#);
    let calls = || fs::metadata(format!("{command}.calls")).unwrap().len();
    let ask = Ask { cache: folder.path().join("cache"), ..Ask::default() };
    let cold = ask.of(&command);
    let after_cold = calls();
    assert_eq!(ask.of(&command), cold);
    assert_eq!(calls(), after_cold + 1, "one call identifies the compiler");

    let owner = fs::read_dir(&ask.cache).unwrap().next().unwrap().unwrap().path();
    for file in fs::read_dir(owner).unwrap().map(|entry| entry.unwrap().path()) {
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("enabled", "disabled"))
            .unwrap();
    }
    assert_eq!(ask.of(&command), cold);
}

#[test]
fn an_unwritable_cache_is_harmless() {
    let unwritable = Ask { cache: "/dev/null/cache".into(), ..Ask::default() };
    assert_eq!(unwritable.of("cc"), Ask::default().of("cc"));
}

#[test]
fn a_compiler_that_cannot_compile_is_reported_in_its_own_words() {
    let (_folder, command) =
        wrapper(r#"case "$1" in -v) exec cc "$@";; esac; echo no licence >&2; exit 1"#);
    assert!(Ask::default().attempt(&command).unwrap_err().to_string().contains("no licence"));
}

#[test]
fn a_translated_compiler_gives_the_same_space() {
    const GERMAN: [(&str, &str); 3] =
        [("LC_ALL", "C.UTF-8"), ("LANG", "de_DE.UTF-8"), ("LANGUAGE", "de")];
    let Some(gcc) = gcc() else { return };
    let help = Command::new(&gcc).envs(GERMAN).args(["-Q", "--help=optimizers"]).output().unwrap();
    if help.stdout.starts_with(b"The following") {
        return flagtune_testkit::skip("GCC's translations are not installed");
    }
    // Leaves the untranslated answers in the shared cache, for the second process.
    let untranslated = Ask::default().of(&gcc);
    if flagtune_testkit::in_environment("a_translated_compiler", &GERMAN) {
        let empty = folder(&[]);
        let translated = Ask { cache: empty.path().into(), ..Ask::default() }.of(&gcc);
        assert_eq!(translated, untranslated);
        assert!(!reachable(&translated).contains("-fgcse"));
    }
}
