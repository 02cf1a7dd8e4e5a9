//! What the tests share.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use flagtune_measure::{Bind, Finished, Instant, Limits, Process, Supervisor, View};
use flagtune_testkit::skip;

/// Far longer than any test should take.
pub const AGES: Duration = Duration::from_secs(30);

pub fn supervisor(slots: usize) -> Supervisor {
    let supervisor = Supervisor::new(slots).unwrap();
    supervisor.set_deadline(Some(Instant::now() + AGES));
    supervisor
}

pub fn run(process: &Process) -> Finished {
    supervisor(1).run(process).unwrap()
}

#[track_caller]
pub fn succeed(process: &Process) -> Finished {
    let finished = run(process);
    assert!(finished.succeeded(), "{}: {}", finished.ending, finished.message());
    finished
}

pub fn shell_in(folder: impl AsRef<Path>, command: &str) -> Process {
    Process::shell(command).cwd(folder.as_ref())
}

pub fn within(milliseconds: u64) -> Limits {
    Limits { time: Some(Duration::from_millis(milliseconds)), ..Limits::default() }
}

/// Builds one of the programs beside these tests into `folder`.
pub fn program(folder: impl AsRef<Path>, name: &str) -> PathBuf {
    let source = format!("{}/tests/measure/programs/{name}.c", env!("CARGO_MANIFEST_DIR"));
    let program = folder.as_ref().canonicalize().unwrap().join(name);
    succeed(&Process::new("cc").args(["-O1", "-pthread", &source, "-o"]).arg(&program));
    program
}

pub fn bind(folder: impl AsRef<Path>, source: &str, target: &str) -> Bind {
    let folder = folder.as_ref();
    Bind { source: folder.join(source), target: folder.join(target), read_only: false }
}

/// Skips where user namespaces are forbidden.
pub fn view(binds: &[Bind]) -> Option<View> {
    View::new(&[bind("/", "dev", "dev")]).inspect_err(|error| skip(&error.to_string())).ok()?;
    Some(View::new(binds).unwrap())
}

#[track_caller]
pub fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < AGES / 2, "it never happened");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Leaves four sleepers, and lists their ids and its own in `pids`: one in the shell's group, one in
/// a group of its own, one in a session of its own, and a daemon with no parent, pipes or variables.
pub const SCATTER: &str = r#"
    sleeper='echo $$ >>pids; exec sleep 60'
    echo $$ >pids
    sh -c "$sleeper" &
    timeout 60 sh -c "$sleeper" &
    setsid sh -c "$sleeper" &
    (setsid env -i /bin/sh -c "$sleeper" >/dev/null 2>&1 &)
    until [ $(wc -l <pids) = 5 ]; do sleep 0.01; done
    : >scattered
"#;

/// Waits for [`SCATTER`] to finish in `folder`.
pub fn scattered(folder: impl AsRef<Path>) -> Vec<u32> {
    eventually(|| folder.as_ref().join("scattered").exists());
    let pids = fs::read_to_string(folder.as_ref().join("pids")).unwrap();
    pids.lines().map(|pid| pid.parse().unwrap()).collect()
}

fn state(pid: u32) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

pub fn are_dead(pids: &[u32]) -> bool {
    pids.iter().all(|&pid| matches!(state(pid), None | Some('Z' | 'X')))
}

pub fn are_stopped(pids: &[u32]) -> bool {
    pids.iter().all(|&pid| matches!(state(pid), Some('T' | 't')))
}

pub fn are_asleep(pids: &[u32]) -> bool {
    pids.iter().all(|&pid| state(pid) == Some('S'))
}
