//! Each crate's package holds what it needs to build. `.ci/install` builds and installs them.

use std::fs;
use std::process::Command;

use regex::Regex;

use crate::support::repository;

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
