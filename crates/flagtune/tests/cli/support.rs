//! A user's folder, and `flagtune` run in it.

use std::collections::BTreeMap;
use std::os::unix::fs::lchown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use flagtune_testkit::{Denied, deny, unprivileged_id};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

pub struct Project {
    folder: TempDir,
    /// For what a workload must write outside its private copy.
    outside: TempDir,
    variables: Vec<(String, String)>,
    host: Option<Host>,
}

/// A machine that denies some things, to a user who is not root.
struct Host {
    denied: Vec<Denied>,
    /// The user's home, which has the program too, since the checkout may be closed to them.
    home: TempDir,
}

/// How a command ended.
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self {
            folder: flagtune_testkit::folder(files),
            outside: TempDir::new().unwrap(),
            variables: Vec::new(),
            host: None,
        }
    }

    /// A study of one parameter, `mode`, whose first value is the baseline. The workload is the
    /// body of a shell `case` on it, and prints its own `cost`.
    pub fn with_modes(modes: &[&str], cases: &str, config: &str) -> Self {
        let config = format!(
            "run = 'sh work.sh {{mode}}'\nmetric = 'cost (\\S+)'\ntrials = 20\n{config}\n\
             [[parameter]]\nname = 'mode'\nvalues = {modes:?}\n"
        );
        Self::new(&[
            ("flagtune.toml", &config),
            ("work.sh", &format!("case $1 in\n{cases}\nesac\n")),
        ])
    }

    /// Sets a variable for every command.
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Runs every command as a user who is not root, on a machine that denies these things.
    pub fn denying(self, denied: &[Denied]) -> Self {
        let home = TempDir::new().unwrap();
        let (built, program) = (env!("CARGO_BIN_EXE_flagtune"), home.path().join("flagtune"));
        fs::hard_link(built, &program).or_else(|_| fs::copy(built, &program).map(drop)).unwrap();
        let files = WalkDir::new(self.folder.path()).into_iter().map(|it| it.unwrap().into_path());
        for path in files.chain([self.outside.path().into(), home.path().into()]) {
            lchown(path, unprivileged_id(), unprivileged_id()).unwrap();
        }
        Self { host: Some(Host { denied: denied.into(), home }), ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// What commands wrote to `$OUTSIDE/name`.
    pub fn outside(&self, name: &str) -> String {
        fs::read_to_string(self.outside.path().join(name)).unwrap_or_default()
    }

    /// Runs a shell command here, with `flagtune` on `PATH`.
    pub fn shell(&self, line: &str) -> Ran {
        // A test that hangs would say nothing of why.
        let line = format!("timeout 240 sh -c {}", shlex::try_quote(line).unwrap());
        self.spawn(&line).wait_with_output().unwrap().into()
    }

    pub fn spawn(&self, line: &str) -> Child {
        self.command(line).spawn().unwrap()
    }

    /// Starts a command in a process group of its own, as a terminal's shell does. The kernel drops
    /// Ctrl-Z for an orphaned group, which the tests' own group is when they run detached.
    pub fn spawn_job(&self, line: &str) -> Child {
        self.command(line).process_group(0).spawn().unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let built = Path::new(env!("CARGO_BIN_EXE_flagtune")).parent().unwrap();
        let binaries = self.host.as_ref().map_or(built, |host| host.home.path());
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(self.folder.path())
            .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .env("OUTSIDE", self.outside.path())
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if let Some(Host { denied, home }) = &self.host {
            deny(command.env("HOME", home.path()).env_remove("XDG_CACHE_HOME"), denied);
        }
        command
    }

    /// The summary of a `flagtune tune` that succeeds.
    #[track_caller]
    pub fn tune(&self, arguments: &str) -> Value {
        self.shell(&format!("flagtune tune --json {arguments}")).succeeds().json()
    }

    /// Waits until a running study has `count` trials.
    pub fn await_trials(&self, count: u64) {
        eventually("trials to finish", || {
            let status = self.shell("flagtune status --json");
            status.status == Some(0) && status.json()["trials"].as_u64() >= Some(count)
        });
    }

    /// The settings of each of the search's trials.
    pub fn searched(&self) -> Vec<String> {
        let csv = self.shell("flagtune export --format csv").succeeds().stdout;
        let rows = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap);
        rows.filter(|row| &row[2] == "search").map(|row| row[9].to_string()).collect()
    }

    /// Every file but the study's.
    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let listing = self.shell("find . -name .flagtune -prune -o -type f -print").succeeds();
        listing
            .stdout
            .lines()
            .map(|name| (name.into(), fs::read(self.path(name)).unwrap()))
            .collect()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// On stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = format!("{}{}", self.stdout, self.stderr);
        assert!(said.contains(text), "no `{text}` in:\n{said}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}

/// The top of the checkout.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

pub fn stop(child: Child, signal: Signal) -> Ran {
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait_with_output().unwrap().into()
}

/// How many trials were rejected for `cause`.
pub fn rejected(summary: &Value, cause: &str) -> u64 {
    let groups = summary["rejections"].as_array().unwrap().iter();
    groups
        .filter(|group| group["cause"] == cause)
        .map(|group| group["trials"].as_u64().unwrap())
        .sum()
}

/// Whether the process exists and is not a zombie.
pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// A C program whose code is smaller with the right flags, which needs no timing to show.
pub const SHRINKABLE: &str = r#"
#include <stdio.h>
int table[256];
int unused(int n) { int sum = 0; for (int i = 0; i < n; i++) sum += table[i] * table[n - i]; return sum; }
int main(int argc, char **argv) {
    int sum = 0;
    for (int i = 0; i < 200 + argc; i++) table[i] = i * i;
    for (int i = 0; i < 200 + argc; i++) sum += table[i] ^ i;
    printf("sum %d\n", sum);
    return argv == 0;
}
"#;

/// A program in the folder `app` that prints its `LEVEL`'s result, and a study of three levels. The
/// baseline is level 0. Level 1 is cheaper and right, and level 2 is cheaper still and wrong.
pub fn three_levels(run: &str) -> Project {
    let source = r#"#include <stdio.h>
        int main(int argc, char **argv) {
            fprintf(stderr, "ran\ncost %d\n", 9 - LEVEL);
            return printf("sum %d\n", 42 + (LEVEL == 2)) < 0;
        }"#;
    let config = format!(
        "sources = 'a.c'\nrun = {run:?}\nmetric = 'cost (.)'\ntrials = 3\nexclude = '*'\n\
         only = 'flags'\n[[parameter]]\nname = 'level'\nvalues = [0, 1, 2]\nflag = '-DLEVEL={{}}'"
    );
    Project::new(&[("app/a.c", source), ("app/flagtune.toml", &config)])
}
