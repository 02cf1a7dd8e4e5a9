//! Hosts that deny a system call, as old kernels, containers and cluster file systems do.

use flagtune_testkit::{Denied, installed, skip};
use rustix::io::Errno;
use rustix::process::Signal;

use crate::support::{Project, Ran, SHRINKABLE, is_alive, stop, three_levels};

/// Neither ptrace, nor anything with which the kernel could protect a file.
const BARE: [Denied; 3] = [Denied::Ptrace, Denied::Landlock, Denied::UserNamespaces];

const SMALLER: &str = "--objective size --only flags --trials 2";

#[test]
fn linux_4_18_tunes_and_ends_what_leaves_the_process_group() {
    let stray = "setsid sh -c 'echo $$ >> $OUTSIDE/strays; exec sleep 600' > /dev/null 2>&1";
    let project = three_levels(&format!("{stray} & sleep 0.05; cat ../data && {{exe}}"));
    project.write("data", "input\n");
    let project = project.denying(&[Denied::NewCalls]);
    project.shell("cd app; flagtune tune").succeeds().says("level = 1");
    let strays = project.outside("strays");
    assert!(!strays.is_empty() && !strays.lines().any(is_alive), "{strays}");
}

fn profiles_a_script_with_a_thread_and_a_loaded_library(denied: &[Denied]) {
    let build = "cc -O1 -pthread a.c -o app -ldl; cc -O1 -DLIBRARY -fPIC -shared a.c -o library.so";
    let files = [("a.c", include_str!("dlopen.c")), ("build", build), ("run", "./app; true")];
    let project = Project::new(&files).denying(denied);
    let line = "flagtune profile --json --build 'sh build' --run 'sh run' --peak-gflops 10 \
                --peak-bandwidth 20";
    let profile = project.shell(line).succeeds().json();
    let functions = profile["functions"].as_array().unwrap();
    for (name, share) in [("in_library", 0.5), ("in_program", 0.3), ("in_thread", 0.2)] {
        let function = functions.iter().find(|it| it["name"] == name).expect(name);
        assert!((function["share"].as_f64().unwrap() - share).abs() < 0.08, "{profile:#}");
    }
    assert_eq!(profile["functions"][0]["callers"][0]["name"], "main");
}

#[test]
fn a_profile_needs_no_perf_events() {
    profiles_a_script_with_a_thread_and_a_loaded_library(&[Denied::PerfEvents]);
}

#[test]
fn a_profile_needs_neither_perf_events_nor_ptrace() {
    profiles_a_script_with_a_thread_and_a_loaded_library(&[Denied::PerfEvents, Denied::Ptrace]);
}

#[test]
fn a_static_program_that_cannot_be_sampled_is_said_to_be() {
    let project =
        Project::new(&[("a.c", SHRINKABLE)]).denying(&[Denied::PerfEvents, Denied::Ptrace]);
    if project.shell("cc -static a.c").status != Some(0) {
        return skip("there is no static C library");
    }
    // Where the kernel cannot protect the files, it is refused before that, and for the same cause.
    let ran = project.shell("flagtune profile a.c -- -static").says("statically linked");
    assert_ne!(ran.status, Some(0));
}

/// The wrong level is found out only if what it wrote is compared.
#[test]
fn without_ptrace_writes_outside_the_project_are_still_redirected_and_compared() {
    for (run, denied) in [
        ("{exe} > made; env -i /bin/mv made ../notes; sed -i s/sum/total/ ../notes", &BARE[..]),
        ("{exe} > $OUTSIDE/result", &[Denied::Ptrace]),
    ] {
        let project = three_levels(run);
        project.write("notes", "mine\n");
        let project = project.denying(denied);
        let before = project.contents();
        project.shell("cd app; flagtune tune").succeeds().says("level = 1").says("ptrace");
        assert_eq!((project.contents(), project.outside("result")), (before, String::new()));
    }
}

#[test]
fn without_ptrace_a_static_program_runs_only_where_the_kernel_protects_the_files() {
    let source = r#"#include <stdio.h>
        int main(void) { fopen("../notes", "w"); return 0; }"#;
    let attempt = |denied| {
        let project = three_levels("./static; {exe}");
        project.write("static.c", source);
        project.write("notes", "mine\n");
        let project = project.denying(denied);
        let can_link = project.shell("cc -static static.c -o app/static").status == Some(0);
        let can_mount = project.shell("unshare -Urm true").status == Some(0);
        let ran = can_link.then(|| project.shell("cd app; flagtune tune"));
        project.shell("cat notes").says("mine");
        ran.map(|ran| (ran, can_mount))
    };
    for denied in [&BARE[..], &BARE[..2]] {
        match attempt(denied) {
            None => return skip("there is no static C library"),
            Some((ran, true)) => ran.succeeds().says("level = 1").says("that static or"),
            Some((ran, false)) => ran.exits(2).says("starts static, which is statically linked"),
        };
    }
}

#[test]
fn a_project_is_tuned_exported_and_verified_in_a_clone_with_everything_denied() {
    if !installed(&["make"]) {
        return;
    }
    let makefile = "CFLAGS = -O3\napp: a.o\n\t$(CC) $(CFLAGS) a.o -o app\n";
    let project = Project::new(&[("app/a.c", SHRINKABLE), ("app/Makefile", makefile)]);
    let others =
        [Denied::NewCalls, Denied::PerfEvents, Denied::FileLocks(Errno::NOSYS.raw_os_error())];
    let project = project.denying(&[&BARE[..], &others].concat());
    let tune = format!("cd app; flagtune tune --build make --run ./app {SMALLER}");
    let tuned = project.shell(&tune).succeeds().says("x smaller");
    assert!(!tuned.stderr.contains("whole build"), "{}", tuned.stderr);
    project.shell("cd app; flagtune explain && flagtune export --output flagtune").succeeds();
    let clone = "mkdir clone; cp -r app/* clone; cd clone; flagtune verify";
    project.shell(clone).succeeds().says("Verified");
}

#[test]
fn an_account_that_has_never_run_cargo_needs_no_mount() {
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n";
    let project = Project::new(&[
        ("app/Cargo.toml", manifest),
        ("app/src/main.rs", "fn main() { print!(\"1\") }"),
    ]);
    let tune = "flagtune tune --bin app --no-mount --objective size --only flags --trials 1";
    project.shell(&format!("export CARGO_HOME=$PWD/.cargo; cd app; {tune}")).succeeds();
}

/// A study that goes on until it is stopped, on a file system whose locks fail with `error`.
fn endless_study(error: Errno) -> Project {
    let config = "run = 'sleep 0.05; echo cost {n}'\nmetric = 'cost (.+)'\nbudget = '200s'\n\
                  [[parameter]]\nname = 'n'\nrange = [1, 100000]\ndefault = 100000\n";
    Project::new(&[("flagtune.toml", config)]).denying(&[Denied::FileLocks(error.raw_os_error())])
}

#[test]
fn without_file_locks_a_study_has_one_writer_and_many_readers_and_survives_a_kill() {
    let project = endless_study(Errno::NOSYS);
    let status = || project.shell("flagtune status --json").succeeds().json();
    let first = project.spawn("exec flagtune tune");
    project.await_trials(2);
    assert_eq!(status()["running"], true);
    project.shell("flagtune tune").exits(1).says(&format!("process {} on", first.id()));
    stop(first, Signal::KILL);
    let killed = status();
    assert_eq!(killed["running"], false);

    let second = project.spawn("exec flagtune tune");
    project.await_trials(killed["trials"].as_u64().unwrap() + 1);
    // This is what a process on another node does to a claim that has fallen silent.
    project.shell("rmdir .flagtune/flagtune-claims/*").succeeds();
    Ran::from(second.wait_with_output().unwrap()).exits(1).says("took over");
}

#[test]
fn a_claim_from_another_node_holds_for_as_long_as_it_is_renewed() {
    for error in [Errno::NOLCK, Errno::OPNOTSUPP] {
        let project = endless_study(error);
        let claim = ".flagtune/flagtune-claims/node7@41@another-boot@1@1";
        project.shell(&format!("mkdir -p {claim}")).succeeds();
        let renewer = project.spawn(&format!("while sleep 0.1; do touch {claim}; done"));
        let refused = project.shell("flagtune tune --trials 1");
        stop(renewer, Signal::KILL);
        refused.exits(1).says("process 41 on node7");
        project
            .shell(&format!("touch -d '1 hour ago' {claim}; flagtune tune --trials 1"))
            .succeeds();
    }
}
