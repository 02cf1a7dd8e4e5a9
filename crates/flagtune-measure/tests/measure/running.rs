//! What a process is given, and what comes back.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;
use std::{env, fs, thread};

use flagtune_measure::{Ending, Process, Supervisor};
use flagtune_testkit::folder;

use crate::support::*;

#[test]
fn status_and_both_streams_come_back() {
    let finished = run(&Process::shell(r"printf 'out\0\377'; echo err >&2; exit 3"));
    assert_eq!(finished.ending.to_string(), "exited with status 3");
    assert_eq!(finished.stdout, b"out\0\xff");
    assert_eq!(finished.message(), "err");
}

#[test]
fn the_message_is_the_tail_of_stdout_when_stderr_is_blank() {
    let message = run(&Process::shell("seq 100000; echo >&2")).message();
    assert_eq!(message.lines().count(), 20);
    assert!(message.starts_with("99981\n") && message.ends_with("100000"));
}

#[test]
fn a_crash_is_named_and_dumps_no_core() {
    let finished = run(&Process::shell("ulimit -c; kill -SEGV $$"));
    assert_eq!(finished.ending.to_string(), "was killed by SIGSEGV");
    assert_eq!(finished.stdout, b"0\n");
}

#[test]
fn a_program_that_reads_stdin_finds_it_empty() {
    assert_eq!(succeed(&Process::shell("cat; readlink /proc/$$/fd/0")).stdout, b"/dev/null\n");
}

#[test]
fn the_environment_is_the_users_with_the_changes_asked_for() {
    let variables =
        |process: &Process| succeed(process).stdout.split(|&byte| byte == 0).count() - 1;
    let mut process = Process::new("env").arg("-0");
    assert_eq!(variables(&process), env::vars_os().count());
    process.env.push(("PATH".into(), None));
    assert_eq!(variables(&process), env::vars_os().count() - 1);
    process.clear_env = true;
    assert_eq!(succeed(&process.env("LANG", "fr_FR.UTF-8")).stdout, b"LANG=fr_FR.UTF-8\0");
}

#[test]
fn programs_are_found_from_the_processs_own_folder_and_path() {
    let folder =
        folder(&[("first/tool", "not executable"), ("é 'b'/tool", "#!/bin/sh\necho found")]);
    succeed(&shell_in(&folder, "chmod +x é*/tool"));
    let on_path = Process::new("tool").env("PATH", "missing:first:é 'b'");
    for process in [on_path, Process::new("é 'b'/tool")] {
        assert_eq!(succeed(&process.cwd(folder.path())).stdout, b"found\n");
    }
}

#[test]
fn what_cannot_start_is_an_error_that_names_the_cause_and_frees_the_slot() {
    let supervisor = supervisor(1);
    for (process, kind, text) in [
        (Process::new("no-such-cc"), ErrorKind::NotFound, "cannot run no-such-cc: "),
        (
            Process::new("true").cwd("/no/folder"),
            ErrorKind::NotFound,
            "cannot run true in /no/folder",
        ),
        (Process::new("/dev/null"), ErrorKind::PermissionDenied, "cannot run /dev/null"),
        (Process::new("true").arg("a\0b"), ErrorKind::InvalidInput, "cannot run true"),
    ] {
        let error = supervisor.run(&process).unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.to_string().starts_with(text), "{error}");
    }
    assert!(supervisor.run(&Process::new("true")).unwrap().succeeded());
    assert_eq!(Supervisor::new(0).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn no_descriptor_or_ignored_signal_leaks_into_a_child() {
    let _without_close_on_exec = rustix::pipe::pipe().unwrap();
    assert_eq!(succeed(&Process::shell("ls /proc/$$/fd; :")).stdout, b"0\n1\n2\n");
    assert_eq!(run(&Process::shell("kill -PIPE $$")).ending, Ending::Signalled(libc::SIGPIPE));
}

#[test]
fn programs_can_be_written_and_run_from_many_threads_at_once() {
    let (folder, supervisor) = (folder(&[]), supervisor(8));
    let write_and_run = |name: String| {
        let path = folder.path().join(&name);
        let file = fs::File::options().write(true).create_new(true).mode(0o755).open(path);
        file.unwrap().write_all(b"#!/bin/sh\n").unwrap();
        let finished = supervisor.run(&shell_in(&folder, &format!("./{name}"))).unwrap();
        assert!(finished.succeeded(), "{}", finished.message());
    };
    thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || (0..60).for_each(|run| write_and_run(format!("{thread}-{run}"))));
        }
    });
}

#[test]
fn sleeping_is_wall_time_and_a_descendants_work_is_cpu_time() {
    let folder = folder(&[]);
    program(&folder, "spin");
    let sleeper = succeed(&Process::shell("sleep 0.3"));
    assert!(sleeper.wall >= Duration::from_millis(300) && sleeper.cpu < Duration::from_millis(150));
    assert!(succeed(&shell_in(&folder, "./spin; :")).cpu >= Duration::from_millis(490));
}
