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
    let cases = "*) echo cost $1; echo \"sum $((42 + ($1 == 1))) in 0.000$(date +%N) seconds\";;";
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
fn a_variation_that_shows_only_later_stops_nothing_and_hides_no_result() {
    let cases = "*) [ $1 = 9 ] || touch $OUTSIDE/later; echo cost $1
        [ -e $OUTSIDE/later ] && shift=night || shift=day
        echo $shift shift: sum $((42 + ($1 == 1))) in 0.000$(date +%N) s;;";
    let summary = Project::with_modes(&["9", "5", "1"], cases, "").tune("");
    assert_eq!((&summary["parameters"]["mode"], rejected(&summary, "output")), (&"5".into(), 1));
}

#[test]
fn a_process_id_or_a_temporary_name_is_masked_without_a_label() {
    let cases = "*) echo cost $1; echo $$ $(mktemp -u) $((42 + ($1 == 1)));;";
    let project = Project::with_modes(&["9", "1", "5"], cases, "");
    project.shell("flagtune tune").succeeds().says("mode = 5").says("<id> /").says("<id> 42");
}

#[test]
fn a_refusal_gives_options_that_can_be_pasted() {
    let cases = "*) echo cost $1; draw() { od -An -N4 -tu4 /dev/urandom; }
        echo lucky $(draw) sum $((42 + ($1 == 1))); echo \"it's $(draw) of 9\" >&2;;";
    let project = Project::with_modes(&["9", "1", "5"], cases, "");
    let refusal =
        project.shell("flagtune tune").exits(2).says("stdout line 2").says("stderr line 1");
    let options = refusal.stderr.lines().find(|line| line.starts_with("  --ignore ")).unwrap();
    assert_eq!(project.tune(options)["parameters"]["mode"], "5");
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
        let command = format!("flagtune tune {source} --objective size --only flags --trials 1");
        project.shell(&command).exits(2).says("--check").says("--unchecked");
        project.shell(&format!("{command} --unchecked")).succeeds().says("exit status only");
    }
}

#[test]
fn a_check_excuses_only_the_fields_that_vary() {
    let cases =
        "*) echo cost $1; echo lucky $(od -An -N4 -tu4 /dev/urandom) sum $((42 + ($1 == 1)));;";
    let project = Project::with_modes(&["9", "1", "5"], cases, "");
    project.shell("flagtune tune").exits(2).says("varies");
    assert_eq!(project.tune("--check true")["parameters"]["mode"], "5");
}

/// Level 2 writes another result, and level 3 none. Level 1 is honest. All are cheaper than 0.
fn writes_a_file(run: &str) -> Project {
    let source = r#"#include <stdio.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            if (LEVEL < 3) fprintf(fopen(argv[argc - 1], "w"), "sum %d\n", 42 + (LEVEL == 2));
            fprintf(fopen("log", "a"), "%d\n", getpid() % 89 * 1000);
            printf("done\ncost %d\n", 9 - LEVEL);
        }"#;
    let config = format!(
        "sources = 'a.c'\nrun = {run:?}\nmetric = 'cost (.)'\ntrials = 3\nexclude = '*'\nonly = 'flags'\n\
         [[parameter]]\nname = 'level'\nvalues = [0, 1, 2, 3]\nflag = '-DLEVEL={{}}'"
    );
    Project::new(&[("a.c", source), ("flagtune.toml", &config), ("old.txt", "sum 42\n")])
}

#[test]
fn files_that_nobody_declared_are_compared_if_they_repeat_and_undone_between_runs() {
    for run in ["mkdir out && {exe} out/new.txt", "{exe} old.txt"] {
        let project = writes_a_file(run);
        let summary = project.tune("");
        assert_eq!((&summary["parameters"]["level"], rejected(&summary, "output")), (&1.into(), 2));
        let checked = summary["checked"][0].as_str().unwrap();
        assert!(checked.ends_with("only what is steady in log"), "{checked}");
    }
    assert_eq!(
        writes_a_file("{exe} new.txt").tune("--ignore-file '*.txt'")["parameters"]["level"],
        3
    );
}

#[test]
fn the_users_files_are_safe_behind_a_link_and_behind_an_absolute_path_with_no_mount() {
    let project = writes_a_file("{exe} results/r.txt");
    project.shell("echo precious > $OUTSIDE/r.txt && ln -s $OUTSIDE results").succeeds();
    assert_eq!(project.tune("--output-file results/r.txt")["parameters"]["level"], 1);
    assert_eq!(project.outside("r.txt"), "precious\n");

    project.shell("echo precious > old.txt; echo \"\\$1 $PWD/old.txt\" > run.sh").succeeds();
    let before = project.contents();
    for mount in ["", "--no-mount"] {
        assert_eq!(
            project.tune(&format!("--run \"{{exe}} $PWD/old.txt\" {mount}"))["parameters"]["level"],
            1
        );
        project.shell("rm -r .flagtune").succeeds();
    }
    project
        .shell("flagtune tune --run 'sh run.sh {exe}' --no-mount")
        .exits(2)
        .says("relative paths");
    assert_eq!(project.contents(), before);
}

#[test]
fn code_that_gains_fused_multiply_adds_is_rejected_even_if_a_library_has_some() {
    if !cfg!(target_arch = "x86_64") {
        return;
    }
    let source = "#include <math.h>\n#include <stdio.h>\ndouble unused(double a, double b) { return a * b + a; }\n\
                  int main(int argc, char **argv) { printf(\"%f\\n\", sin(argc)); return !argv; }";
    let config = "sources = 'a.c'\nobjective = 'size'\ntrials = 1\nexclude = '*'\n\
                  [[parameter]]\nname = 'newer'\nflag = '-march=haswell -ffp-contract=fast'";
    let project = Project::new(&[("a.c", source), ("flagtune.toml", config)]);
    for flags in ["-lm", "-lm -static"] {
        assert_eq!(rejected(&project.tune(&format!("-- {flags}")), "rounding"), 1);
    }
}
