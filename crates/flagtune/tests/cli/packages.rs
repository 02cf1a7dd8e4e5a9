//! What is shipped. `.ci/install` builds and installs the crates' packages, and `.ci/platforms` runs
//! the program on glibc 2.17.

use std::fs;
use std::process::Command;

use regex::Regex;

use crate::support::{Project, repository};

#[test]
fn each_package_holds_the_licence_and_every_file_that_its_code_includes() {
    let include = Regex::new(r#"(?m)^\s*[^#\s].*include_(?:str|bytes)!\(\s*"([^"]+)""#).unwrap();
    let mut checked = 0;
    for entry in fs::read_dir(repository().join("crates")).unwrap() {
        let folder = entry.unwrap().path();
        if fs::read_to_string(folder.join("Cargo.toml")).unwrap().contains("publish = false") {
            continue;
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["package", "--list", "--allow-dirty", "--offline"]).current_dir(&folder);
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let listing = String::from_utf8(output.stdout).unwrap();
        assert!(
            listing.lines().any(|name| name == "LICENSE"),
            "{folder:?} needs a link to LICENSE"
        );

        for source in
            listing.lines().filter(|name| name.starts_with("src/") && name.ends_with(".rs"))
        {
            let source = folder.join(source);
            for found in include.captures_iter(&fs::read_to_string(&source).unwrap()) {
                let file = source.with_file_name(&found[1]).canonicalize().unwrap();
                let is_packaged = listing.lines().any(|name| folder.join(name) == file);
                assert!(is_packaged, "{source:?} includes {file:?}, which is not in its package");
                checked += 1;
            }
        }
    }
    assert!(checked >= 10, "{checked}");
}

/// The name and version of each symbol that `nm --dynamic` lists with one of these letters.
fn glibc_symbols(file: &str, letters: &str) -> Vec<(String, u32)> {
    let symbol = Regex::new(&format!(r" [{letters}] (\w+)@+GLIBC_2\.(\d+)")).unwrap();
    let listing = Project::new(&[]).shell(&format!("nm --dynamic {file}")).succeeds().stdout;
    symbol.captures_iter(&listing).map(|it| (it[1].into(), it[2].parse().unwrap())).collect()
}

#[test]
fn the_program_needs_no_function_that_glibc_2_17_lacks() {
    // Old versions have these under other names, which their headers and `libc_nonshared.a` supply.
    let renamed = Regex::new("^([fl]?stat(at)?(64)?|fcntl64|__isoc23_.*)$").unwrap();
    if !flagtune_testkit::installed(&["nm", "gcc"]) {
        return;
    }
    // A later glibc still has each of its old symbols, under the version that brought it.
    let libraries = "$(gcc -print-file-name=libc.so.6) $(gcc -print-file-name=libm.so.6)";
    let mut old = glibc_symbols(libraries, "A-TV-Za-z");
    old.retain(|(_, version)| *version <= 17);
    let mut needed = glibc_symbols("\"$(command -v flagtune)\"", "U");
    assert!(needed.iter().any(|(name, _)| name == "malloc"));
    assert!(needed.iter().all(|(name, _)| name != "clone"), "the old one corrupts its caller");
    needed.retain(|(name, version)| {
        *version > 17 && !renamed.is_match(name) && old.iter().all(|(known, _)| known != name)
    });
    assert_eq!(needed, []);
}
