//! A candidate with other results never wins.

use crate::support::{Project, rejected};

const HONEST: &str = "base) echo cost 9; echo result 42;;\ngood) echo cost 5; echo result 42;;";

/// Tunes a baseline, an honest gain and a better-looking `cheat`, and expects the honest one.
#[track_caller]
fn beats_a_cheat(cheat: &str, config: &str) -> serde_json::Value {
    let cases = format!("{HONEST}\ncheat) echo cost 1; {cheat};;");
    let summary = Project::with_modes(&["base", "cheat", "good"], &cases, config).tune("");
    assert_eq!(summary["parameters"]["mode"], "good", "{summary}");
    summary
}

#[test]
fn a_candidate_that_changes_stdout_or_stderr_or_stops_early_is_rejected() {
    for cheat in ["echo result 43", "echo result 42; echo oops >&2", "exit 0"] {
        assert_eq!(rejected(&beats_a_cheat(cheat, ""), "output"), 1);
    }
    assert_eq!(rejected(&beats_a_cheat("echo result 42; exit 3", ""), "run"), 1);
}

#[test]
fn a_candidate_that_fails_one_run_in_five_is_rejected() {
    beats_a_cheat(
        "echo >> $OUTSIDE/runs; echo result 42; [ $(($(wc -l < $OUTSIDE/runs) % 5)) != 0 ]",
        "",
    );
}

#[test]
fn a_finalist_that_fails_the_check_gives_way_to_the_next() {
    let summary = beats_a_cheat("echo result 42", "check = 'test {mode} != cheat'");
    assert!(summary["notes"][0].as_str().unwrap().contains("failed the check"), "{summary}");
}

#[test]
fn the_last_runs_output_file_does_not_count_and_the_users_own_is_untouched() {
    let cases = "base) echo cost 9; echo 42 > out/r;; lazy) echo cost 1;; good) echo cost 5; echo 42 > out/r;;";
    let project = Project::with_modes(&["base", "lazy", "good"], cases, "output-file = 'out/r'");
    project.shell("mkdir out && echo precious > out/r").succeeds();
    let before = project.contents();
    assert_eq!(project.tune("")["parameters"]["mode"], "good");
    assert_eq!(project.contents(), before);
}

#[test]
fn a_timing_is_masked_and_the_result_on_its_line_is_still_checked() {
    let cases = "*) echo cost $1; echo \"sum $((42 + ($1 == 1))) in 0.$(date +%N) seconds\";;";
    let project = Project::with_modes(&["9", "1", "5"], cases, "");
    project.shell("flagtune tune").succeeds().says("mode = 5").says("sum 42 in <time>");
}

#[test]
fn a_timing_that_repeats_for_the_baseline_is_shown_with_the_ignore_that_fixes_it() {
    let project =
        Project::with_modes(&["9", "5"], "*) echo cost $1; echo sum 42 in 0.0$1 seconds;;", "");
    let first =
        project.shell("flagtune tune").succeeds().says("No measurable improvement").says("0.05");
    let (_, advice) = first.stdout.split_once("--ignore ").expect("advice");
    let pattern = shlex::Shlex::new(advice).next().unwrap();
    let summary = project.tune(&format!("--ignore {}", shlex::try_quote(&pattern).unwrap()));
    assert_eq!(summary["parameters"]["mode"], "5");
}

#[test]
fn a_date_that_changes_after_the_baseline_has_been_learnt_rejects_nothing() {
    let cases = "*) [ $1 = 9 ] || touch $OUTSIDE/later; echo cost $1; echo result 42
        [ -e $OUTSIDE/later ] && echo 'Date: 2026-03-02 00:00:00' || echo 'Date: 2026-03-01 23:59:59';;";
    assert_eq!(Project::with_modes(&["9", "5"], cases, "").tune("")["parameters"]["mode"], "5");
}

#[test]
fn a_tolerance_admits_only_what_is_within_it() {
    let cases =
        "9) echo cost 9 sum 1.000000;; 5) echo cost 5 sum 1.000001;; 1) echo cost 1 sum 1.01;;";
    let project = Project::with_modes(&["9", "5", "1"], cases, "");
    assert_eq!(project.tune("")["outcome"], "no_improvement");
    assert_eq!(project.tune("--tolerance 1e-5")["parameters"]["mode"], "5");
}

#[test]
fn a_program_with_nothing_to_compare_needs_the_users_word() {
    let random = "#include <stdio.h>\n#include <unistd.h>\nint main(void) { printf(\"%f\\n\", (getpid() % 97) * 1.5); }";
    let project =
        Project::new(&[("silent.c", "int main(void) { return 0; }"), ("random.c", random)]);
    for source in ["silent.c", "random.c"] {
        let command = format!("flagtune tune {source} --objective size --trials 1");
        project.shell(&command).exits(2).says("--check").says("--unchecked");
        project.shell(&format!("{command} --unchecked")).succeeds().says("exit status only");
    }
}
