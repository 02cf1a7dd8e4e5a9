//! Errors name the cause and the fix, and lose nothing.

use std::fs;

use crate::support::{Project, SHRINKABLE};

#[test]
fn a_missing_compiler_is_named() {
    let project = Project::new(&[("a.c", SHRINKABLE)]);
    project.shell("flagtune tune a.c --compiler no-such-cc").exits(2).says("no-such-cc");
    project
        .shell("tuner=$(command -v flagtune); PATH=/nowhere $tuner tune a.c")
        .exits(2)
        .says("compiler");
}

#[test]
fn a_baseline_that_fails_to_build_or_run_shows_its_own_message() {
    let fails =
        "#include <stdio.h>\nint main(void) { fputs(\"no input given\\n\", stderr); return 4; }";
    let project =
        Project::new(&[("broken.c", "int main(void) { return misspelt; }"), ("fails.c", fails)]);
    project.shell("flagtune tune broken.c").exits(1).says("misspelt");
    project.shell("flagtune tune fails.c").exits(1).says("no input given").says("status 4");
}

#[test]
fn a_baseline_that_fails_the_check_or_lacks_the_metric_stops_before_the_search() {
    let project = Project::new(&[("a.c", SHRINKABLE)]);
    project
        .shell("flagtune tune a.c --check 'echo 3 tests failed; false'")
        .exits(1)
        .says("3 tests failed");
    project
        .shell("flagtune tune a.c --metric 'speed (\\d+)'")
        .exits(2)
        .says("--metric finds no number");
    project.shell("flagtune tune a.c --output-file out.txt").exits(2).says("out.txt");
    project.shell("flagtune tune a.c -O2").exits(2).says("compiler flags go last");
}

#[test]
fn a_budget_too_small_for_a_build_or_a_trial_says_so() {
    let project = Project::new(&[("a.c", SHRINKABLE)]);
    project.shell("flagtune tune a.c --budget 5ms").exits(2).says("too small").says("--budget");
    project
        .shell("flagtune tune a.c --budget 3s --run 'sleep 0.5; {exe}'")
        .exits(2)
        .says("too small");
}

#[test]
fn a_damaged_or_newer_study_is_left_as_it_is() {
    let project = Project::with_modes(&["2", "1"], "*) echo cost $1;;", "");
    project.tune("");
    let path = project.path(".flagtune/study.db");
    let sound = fs::read(&path).unwrap();
    // The format's version is the big-endian number at offset 60 of an SQLite file.
    let newer = [&sound[..63], &[99], &sound[64..]].concat();
    let scribbled = [&sound[..4096], &vec![7; sound.len() - 4096]].concat();
    for (bytes, message) in [
        (newer, "newer flagtune"),
        (scribbled, "damaged"),
        (sound[..sound.len() / 2].to_vec(), "damaged"),
        (b"this is no database, whatever its name says".to_vec(), "damaged"),
    ] {
        fs::write(&path, &bytes).unwrap();
        for command in ["tune", "status", "export"] {
            project.shell(&format!("flagtune {command}")).exits(1).says(message).says("--study");
        }
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn commands_that_need_a_study_say_how_to_make_one() {
    let project = Project::new(&[("a.c", SHRINKABLE)]);
    for command in ["status", "export", "verify"] {
        project.shell(&format!("flagtune {command}")).exits(2).says("flagtune tune");
    }
    project.shell("flagtune tune a.c --study .").exits(2).says("a folder of its own");
    assert_eq!(project.contents().len(), 1);
}
