//! Tuning the order of LLVM's passes.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Project, eventually, stop};

/// Loops that `-O2` unrolls, so that a smaller order is easy to find.
const MIX: &str = "
    unsigned table[64];
    unsigned mix(const unsigned *values, int count) {
        unsigned sum = 0;
        for (int i = 0; i < count; i++) sum += table[i & 63] += values[i] * 31 ^ sum;
        for (int i = 1; i < count; i++) sum ^= values[i - 1] + table[values[i] & 63];
        return sum;
    }";

const MAIN: &str = r#"
    int printf(const char *, ...);
    unsigned mix(const unsigned *values, int count);
    int main(int argc, char **argv) {
        unsigned values[] = {3, 1, 4, 1, 5, 9};
        printf("%u\n", mix(values, argc + 5));
    }"#;

/// Leaves nothing but the order to tune.
const ORDER_ALONE: &str = "mix.c main.c --objective size --exclude '-*'";

fn project() -> Option<Project> {
    let project = || Project::new(&[("mix.c", MIX), ("main.c", MAIN)]);
    flagtune_testkit::installed(&["clang-19", "opt-19"]).then(project)
}

/// Adds `./clang`, whose `opt` is a script with this body.
fn with_opt(project: &Project, body: &str) {
    let opt = project.path("opt");
    let clang = format!(
        "#!/bin/sh\ncase $* in *-print-prog-name=opt) exec echo {} ;; esac\nexec clang-19 \"$@\"\n",
        opt.display()
    );
    project.write("clang", &clang);
    project.write("opt", &format!("#!/bin/sh\n{body}\nexec opt-19 \"$@\"\n"));
    project.shell("chmod +x clang opt").succeeds();
}

fn edits<'a>(summary: &'a Value, file: &str) -> Vec<&'a str> {
    summary["pass_edits"][file].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

fn flash_by_hand(project: &Project, clang: &str) -> Value {
    let build = format!(
        "flagtune export --format wrapper > flagtune-cc && chmod +x flagtune-cc && \
         ./flagtune-cc {clang} -O2 mix.c main.c -o tuned && ./tuned >&2 && \
         size tuned | awk 'NR == 2 {{ print $1 + $2 }}'"
    );
    project.shell(&build).succeeds().json()
}

#[test]
fn an_order_is_found_exported_explained_and_verified() {
    let Some(project) = project() else { return };
    let summary = project.tune(&format!("{ORDER_ALONE} --compiler clang-19 --trials 16 -- -O2"));
    assert_eq!((&summary["outcome"], &summary["flags"]), (&json!("improved"), &json!([])));
    assert!(summary["passes"]["mix.c"].as_str().unwrap().contains("always-inline"));
    let edit = edits(&summary, "mix.c")[0];
    project.shell("flagtune status").succeeds().says("pass order").says(edit);
    project.shell("flagtune verify").succeeds().says("the same as was tuned");
    project.shell("flagtune explain").succeeds().says("the pass order");
    project.shell("flagtune export --format flags").exits(2).says("--format wrapper");
    assert_eq!(flash_by_hand(&project, "clang-19"), summary["footprints"][1]["flash"]);
}

#[test]
fn an_order_for_which_opt_crashes_hangs_or_changes_the_output_never_wins() {
    let Some(project) = project() else { return };
    // Files share the tries by the time that they take, so only one has code.
    project.write("mix.c", &format!("{MIX}{MAIN}"));
    project.write("main.c", "int unused;");
    project.write("wrong.ll", "define i32 @main() { ret i32 0 }\n");
    // Faults go by the order in which pipelines first appear. The wrong program is the smallest.
    let faults = r#"
        for word; do case $word in -passes=*) echo "$word" >> "$OUTSIDE/seen" ;; esac; done
        rank() { awk '!rank[$0] { rank[$0] = ++all } END { print rank[$0] }' "$OUTSIDE/seen"; }
        fault() { grep -qs "$1" "$OUTSIDE/log" && exit 1; echo "$1" >> "$OUTSIDE/log"; }
        [ "$1" = --version ] || case $(rank) in
            2) fault crash; kill -SEGV $$ ;;
            3) fault hang; sleep 99 ;;
            1[0-4]) echo wrong >> "$OUTSIDE/log"; exec opt-19 "${0%opt}wrong.ll" -o "$word" ;;
        esac"#;
    with_opt(&project, faults);

    let summary = project
        .tune(&format!("{ORDER_ALONE} --compiler \"$PWD/clang\" --jobs 1 --trials 24 -- -O2"));
    let log = project.outside("log");
    assert!(["crash", "hang", "wrong"].iter().all(|fault| log.contains(fault)), "{log}");
    assert_eq!((&summary["outcome"], &summary["notes"]), (&json!("improved"), &json!([])));
    // With a sound `opt`, this is the program that was confirmed.
    with_opt(&project, "");
    assert_eq!(flash_by_hand(&project, "./clang"), summary["footprints"][1]["flash"]);
}

#[test]
fn a_killed_search_shows_its_best_order_and_carries_on_within_the_budget() {
    let Some(project) = project() else { return };
    let arguments = format!("{ORDER_ALONE} --compiler clang-19 --jobs 1");
    let child = project.spawn(&format!("exec flagtune tune {arguments} --budget 1h -- -O2"));
    eventually("an order to be kept", || {
        let status = project.shell("flagtune status --json");
        status.status == Some(0) && !edits(&status.json(), "mix.c").is_empty()
    });
    stop(child, Signal::KILL);
    let before = project.shell("flagtune status --json").succeeds().json();
    assert!(before["outcome"] == "unfinished" && before["speedup"].as_f64() > Some(1.0));

    let tried = before["pass_trials"].as_u64().unwrap();
    let after = project.tune(&format!("{arguments} --trials {} -- -O2", tried + 1));
    assert_eq!(after["outcome"], "improved");
    assert!(after["pass_trials"].as_u64() > Some(tried));
    assert!(after["speedup"].as_f64().unwrap() > 0.999 * before["speedup"].as_f64().unwrap());
}

#[test]
fn only_an_exclusion_that_matches_no_pass_is_called_idle() {
    let Some(project) = project() else { return };
    let ran = project.shell(&format!(
        "flagtune tune {ORDER_ALONE} --compiler clang-19 --trials 1 \
         --exclude passes:licm --exclude passes:lcim 2>&1 | grep -o '[^ ]* matches no option' | xargs echo only"
    ));
    ran.succeeds().says("only passes:lcim matches no option\n");
}

#[test]
fn space_lists_the_passes_and_space_and_the_summary_say_when_there_is_no_opt() {
    let Some(project) = project() else { return };
    let space = |more: &str| {
        project
            .shell(&format!("flagtune space mix.c main.c --exclude '-m*' --exclude '-f*' {more}"))
    };
    let listed = space("--compiler clang-19 --include passes:newgvn --exclude passes:licm --json");
    let listed = listed.succeeds().json();
    let has = |list: &str, name: &str| {
        listed[list].as_array().unwrap().iter().any(|it| it["name"] == name)
    };
    assert!(has("options", "passes:gvn") && has("options", "passes:newgvn"));
    assert!(has("left_out", "passes:licm") && has("left_out", "passes:iroutliner"));
    let allowed = space("--compiler clang-19 --allow experimental").succeeds().stdout;
    let outliner = allowed.lines().find(|line| line.contains("passes:iroutliner")).unwrap();
    assert!(outliner.starts_with("tried") && outliner.contains("experimental"), "{outliner}");
    space("--compiler clang-19 --include passes:asan").exits(2).says("names no pass");

    with_opt(&project, "");
    project.shell("rm opt").succeeds();
    space("--compiler \"$PWD/clang\"").succeeds().says("has no `opt` beside it");
    let tune = "mix.c main.c --compiler \"$PWD/clang\" --exclude '-m*' --exclude '-f*'";
    let summary = project.tune(&format!("{tune} --objective size --trials 1"));
    assert!(summary["recipe"].to_string().contains("has no `opt` beside it"), "{summary}");
}

#[test]
fn neither_an_order_nor_a_flag_takes_the_check_from_a_fortified_call() {
    let Some(project) = project() else { return };
    let source = r#"
        #include <stdio.h>
        #include <string.h>
        static int put(char *to, const char *text) {
            int hash = 0;
            for (char *at = strcpy(to, text); *at; at++) hash = 31 * hash + *at;
            return printf("%s %d\n", to, hash);
        }
        int small(const char *text) { char buffer[16]; return put(buffer, text); }
        int large(const char *text) { char buffer[32]; return put(buffer, text); }
        int main(int argc, char **argv) { return !small(argv[1]) || !large(argv[1]); }"#;
    project.write("a.c", source);
    let flags = "-O2 -D_FORTIFY_SOURCE=2";
    for (space, trials) in [("", 20), ("--include=-fno-inline --exclude passes", 1)] {
        let summary = project.tune(&format!(
            "a.c --run '{{exe}} hi' --compiler clang-19 --objective size --exclude '-*' {space} \
             --trials {trials} -- {flags}"
        ));
        assert_eq!(summary["rejections"][0]["cause"] == "dropped", trials == 1, "{summary}");
        project.shell("flagtune export --format wrapper > cc && chmod +x cc").succeeds();
        project.shell(&format!("./cc clang-19 {flags} a.c && nm a.out")).says("__strcpy_chk");
    }
}

#[test]
fn a_sanitizer_in_a_response_file_keeps_clangs_own_passes() {
    let Some(project) = project() else { return };
    let summary = project.tune(&format!("{ORDER_ALONE} --compiler clang-19 --trials 12 -- -O2"));
    assert!(!edits(&summary, "mix.c").is_empty(), "{summary}");
    project.write("options", "-g '-fsanitize=address'");
    project.shell("flagtune export --format wrapper > cc && chmod +x cc").succeeds();
    let built = project.shell("./cc clang-19 -O2 @options -c mix.c && nm mix.o").succeeds();
    built.says("keeps Clang's own passes").says("__asan");
}
