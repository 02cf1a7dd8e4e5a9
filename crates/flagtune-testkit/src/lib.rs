//! Helpers shared by flagtune's tests.

mod host;

use std::io::Write;
use std::{env, fs, io, thread};

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

pub use host::{Denied, deny, unprivileged_id};

/// Says that the current test is skipped.
///
/// # Panics
///
/// Under `CI=true`, where every test must run.
pub fn skip(reason: &str) {
    assert!(env::var("CI").as_deref() != Ok("true"), "cannot skip under CI: {reason}");
    let test = thread::current();
    // Not `eprintln!`, which the test harness hides for a passing test.
    let _ = writeln!(io::stderr(), "skipped {}: {reason}", test.name().unwrap_or("a test"));
}

/// Whether every program is on `PATH`; [skips](skip) if not.
#[must_use]
pub fn installed(programs: &[&str]) -> bool {
    let missing = programs.iter().find(|program| which::which(program).is_err());
    missing.inspect(|program| skip(&format!("{program} is not installed"))).is_none()
}

/// The name of an installed Clang; [skips](skip) if there is none.
pub fn clang() -> Option<String> {
    let versioned = (14..=30).rev().map(|version| format!("clang-{version}"));
    let found = versioned.chain(["clang".into()]).find(|name| which::which(name).is_ok());
    if found.is_none() {
        skip("clang is not installed");
    }
    found
}

/// A temporary folder holding the given `(path, text)` files.
pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().expect("a temporary folder");
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().expect("a file has a parent")).expect("a new folder");
        fs::write(path, text).expect("a new file");
    }
    folder
}

/// Makes a property test try the same cases every time.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Whether this process has these variables. If not, runs the named test again in one that does.
///
/// Tests share their process's environment, so none of them may change it.
///
/// # Panics
///
/// If the test fails there.
#[must_use]
pub fn in_environment(test: &str, variables: &[(&str, &str)]) -> bool {
    if variables.iter().all(|(name, value)| env::var(name).as_deref() == Ok(value)) {
        return true;
    }
    let mut again = std::process::Command::new(env::current_exe().expect("the test program"));
    let output = again.arg(test).envs(variables.iter().copied()).output().expect("a new process");
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}
