//! Recording the programs that a build executes.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::thread;

use flagtune_measure::{Ending, ExecFilter, Probes, Process};
use flagtune_testkit::{folder, installed};

use crate::support::*;

const SOURCES: [(&str, &str); 2] =
    [("a.c", "int b(void); int main(void) { return b(); }"), ("b.c", "int b(void) { return 0; }")];

fn traced(process: Process, keep: ExecFilter) -> Process {
    Process { probes: Probes { trace_execs: Some(keep), ..Probes::default() }, ..process }
}

fn is_cc(program: &Path) -> bool {
    program.ends_with("cc")
}

fn assert_build_is_recorded(command: &str, build_file: (&str, &str)) {
    let folder = folder(&[SOURCES[0], SOURCES[1], build_file]);
    let build = shell_in(&folder, command).env("MARK", "a=b");
    let mut execs = succeed(&traced(build, is_cc)).execs;
    assert_eq!(execs.len(), 3);
    execs[..2].sort_by_key(|exec| exec.args.clone());
    assert_eq!(execs[0].args, ["-c", "a.c"]);
    assert_eq!(execs[1].args, ["-c", "b.c"]);
    assert_eq!(execs[2].args, ["a.o", "b.o", "-o", "app"]);
    for exec in execs {
        assert!(exec.succeeded && exec.parent.is_none() && !exec.wall.is_zero());
        assert_eq!(exec.cwd, folder.path().canonicalize().unwrap());
        assert!(exec.env.contains(&("MARK".into(), "a=b".into())));
    }
}

#[test]
fn a_parallel_make_is_recorded() {
    if installed(&["make"]) {
        let rules = "app: a.o b.o\n\tcc $^ -o $@\n%.o: %.c\n\tcc -c $<\n";
        assert_build_is_recorded("make -j4", ("Makefile", rules));
    }
}

#[test]
fn ninja_is_recorded_with_the_response_file_that_it_deletes() {
    if installed(&["ninja"]) {
        let rules = "rule cc\n command = cc -c $in\n\
            rule link\n command = cc @rsp -o $out\n rspfile = rsp\n rspfile_content = $in\n\
            build a.o: cc a.c\nbuild b.o: cc b.c\nbuild app: link a.o b.o\n";
        assert_build_is_recorded("ninja", ("build.ninja", rules));
    }
}

#[test]
fn scripts_and_links_keep_the_path_that_they_were_called_by() {
    let folder =
        folder(&[("a (b) c", "#!/bin/sh -e\n./link -c 'exit 0'\nexec ./link -c 'exit 1'\n")]);
    let root = folder.path().canonicalize().unwrap();
    symlink("/bin/sh", root.join("link")).unwrap();
    let command = "chmod +x a*; './a (b) c' '' './a (b) c'; ./link -c : ./link";
    let is_local = |program: &Path| program.ends_with("link") || program.ends_with("a (b) c");
    let execs = succeed(&traced(shell_in(&root, command), is_local)).execs;

    assert_eq!(execs[0].program.as_os_str(), root.join("a (b) c"));
    assert_eq!(execs[0].args, ["", "./a (b) c"]);
    assert_eq!(execs[3].program.as_os_str(), root.join("link"));
    assert_eq!(execs[3].args, ["-c", ":", "./link"]);
    let outline: Vec<_> = execs.iter().map(|exec| (exec.parent, exec.succeeded)).collect();
    assert_eq!(outline, [(None, false), (Some(0), true), (Some(0), false), (None, true)]);
}

#[test]
fn response_files_are_split_as_the_compiler_splits_them() {
    let words = r#"-DA='x  y' "-DB=\"q\"" -DC=a\ b'\\'c @more"#;
    let folder = folder(&[("a.c", "A B C D"), ("words", words), ("more", "-DD=\"it's'\"\n")]);
    let preprocess = Process::new("cc").cwd(folder.path());
    let original = succeed(&traced(preprocess.clone().args(["-E", "-P", "a.c", "@words"]), is_cc));
    let args = &original.execs[0].args;
    assert_eq!(args[3..], ["-DA=x  y", "-DB=\"q\"", "-DC=a b\\c", "-DD=it's'"]);
    assert_eq!(succeed(&preprocess.args(args)).stdout, original.stdout);
}

#[test]
fn response_files_are_read_inside_the_view() {
    let folder = folder(&[("copy/words", "new"), ("original/words", "old")]);
    let Some(view) = view(&[bind(&folder, "copy", "original")]) else { return };
    symlink(folder.path().join("original/words"), folder.path().join("link")).unwrap();
    let process = Process::new("true").args(["@original/words", "@link"]).cwd(folder.path());
    let execs = succeed(&traced(Process { view: Some(view), ..process }, |_| true)).execs;
    assert_eq!(execs[0].args, ["new", "new"]);
}

#[test]
fn a_traced_process_ends_as_it_would_untraced() {
    let ending = |command| run(&traced(Process::shell(command), |_| true)).ending;
    assert_eq!(ending("trap 'exit 7' USR1; kill -USR1 $$"), Ending::Exited(7));
    assert_eq!(ending("kill -SEGV $$"), Ending::Signalled(libc::SIGSEGV));
    let missing = supervisor(1).run(&traced(Process::new("/no/such/program"), |_| true));
    assert_eq!(missing.unwrap_err().kind(), ErrorKind::NotFound);
    let hung = run(&traced(Process::new("sleep").arg("60").limits(within(200)), |_| true));
    assert_eq!(hung.ending, Ending::TimedOut);
    assert!(!hung.execs[0].succeeded);
}

#[test]
fn a_traced_tree_can_be_held_and_cancelled() {
    let (folder, supervisor) = (folder(&[]), supervisor(1));
    let mut process = traced(shell_in(&folder, &format!("{SCATTER} wait")), |_| true);
    process.probes.peak_memory = true;
    thread::scope(|scope| {
        let running = scope.spawn(|| supervisor.run(&process).unwrap());
        let pids = scattered(&folder);
        let hold = supervisor.hold();
        eventually(|| are_stopped(&pids));
        drop(hold);
        eventually(|| are_asleep(&pids));
        let _hold = supervisor.hold();
        supervisor.cancel();
        assert_eq!(running.join().unwrap().ending, Ending::Cancelled);
        assert!(are_dead(&pids));
    });
}

#[test]
fn tracers_take_only_their_own_children() {
    let supervisor = supervisor(6);
    thread::scope(|scope| {
        for status in 0..6 {
            let supervisor = &supervisor;
            scope.spawn(move || {
                let mut process =
                    Process::shell(&format!("/bin/true & /bin/true; wait; exit {status}"));
                let is_traced = status % 2 == 0;
                process.probes.trace_execs = is_traced.then_some(|_| true);
                for _ in 0..40 {
                    let finished = supervisor.run(&process).unwrap();
                    assert_eq!(finished.ending, Ending::Exited(status));
                    let parents: Vec<_> = finished.execs.iter().map(|exec| exec.parent).collect();
                    assert_eq!(
                        parents,
                        if is_traced { &[None, Some(0), Some(0)][..] } else { &[] }
                    );
                }
            });
        }
    });
}
