//! What flagtune has on standard input goes to every run.

use crate::support::three_levels;

/// The result is printed only if the input is what the tests give.
const READS: &str =
    "if [ \"$(cksum)\" = \"$(seq 50000 | cksum)\" ]; then {exe}; else {exe} > /dev/null; fi";

#[test]
fn a_file_a_pipe_or_a_here_document_reaches_every_run_and_verify() {
    for line in [
        "flagtune tune < ../numbers",
        "flagtune tune --stdin ../numbers",
        "seq 50000 | flagtune tune",
        "(sleep 0.5; seq 50000) | flagtune tune",
        "bash -c 'flagtune tune <<< \"$(seq 50000)\"'",
    ] {
        let project = three_levels(READS);
        let ran = project.shell(&format!("seq 50000 > numbers; cd app; {line}")).succeeds();
        ran.says("level = 1").says("standard input (288894 bytes)");
        let verified = project.shell("cd app; flagtune verify --json").succeeds().json();
        assert_eq!(verified["changed"], serde_json::json!([]), "{line}");
    }
}

#[test]
fn other_input_starts_the_study_afresh() {
    let project = three_levels("cat > /dev/null; {exe}");
    let tune = |input| project.shell(&format!("cd app; echo {input} | flagtune tune")).succeeds();
    tune("a");
    tune("a").says("is finished");
    tune("b").says("standard input").says("starts afresh");
}

#[test]
fn a_pipe_that_the_baseline_does_not_read_is_left_alone() {
    let project = three_levels("{exe}");
    let ran = project.shell("cd app; echo for the script | { flagtune tune; cat; }").succeeds();
    assert!(!ran.says("for the script").stdout.contains("standard input"));
    let never_ends = "cd app; rm -r .flagtune; mkfifo ../pipe; flagtune tune 0<> ../pipe";
    project.shell(never_ends).succeeds().says("level = 1");
}

#[test]
fn only_the_start_of_an_endless_pipe_is_kept() {
    let project = three_levels("head -n 3; {exe}");
    project.shell("cd app; yes | flagtune tune").succeeds().says("level = 1");
    assert!(project.path("app/.flagtune/flagtune-stdin").metadata().unwrap().len() < 1 << 20);
}
