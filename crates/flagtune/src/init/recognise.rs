//! Telling what kind of project a folder holds.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use flagtune_toolchain::Language;
use regex::bytes::Regex;
use serde_json::Value;

use crate::config::Options;
use crate::error::{Error, Result, refuse};

/// The project's kind, and the options that build it for release.
pub(super) fn project(folder: &Path) -> Result<Option<(&'static str, Options)>> {
    let has = |name: &str| folder.join(name).exists();
    let build = |command: String| Options { build: Some(command), ..Options::default() };
    // A `build` that is there may hold sources, or be set up for debugging.
    let out = if has("build") { "build-release" } else { "build" };
    Ok(Some(if has("Cargo.toml") {
        ("Cargo", cargo(folder)?)
    } else if has("CMakeLists.txt") {
        let configure = format!("cmake -S . -B {out} -DCMAKE_BUILD_TYPE=Release");
        ("CMake", build(format!("{configure} && cmake --build {out} --parallel $(nproc)")))
    } else if has("meson.build") {
        ("Meson", build(format!("meson setup {out} --buildtype=release && meson compile -C {out}")))
    } else if ["GNUmakefile", "makefile", "Makefile"].into_iter().any(has) {
        // Many handwritten Makefiles break under -j, and trials are built in parallel anyway.
        ("make", build("make".into()))
    } else if has("configure") {
        ("autotools", build("./configure && make -j$(nproc)".into()))
    } else if has("configure.ac") {
        ("autotools", build("autoreconf -fi && ./configure && make -j$(nproc)".into()))
    } else {
        return Ok(sources(folder).map(|options| ("source-only", options)));
    }))
}

fn cargo(folder: &Path) -> Result<Options> {
    let metadata = Command::new("cargo")
        .args(["metadata", "--no-deps", "--format-version=1"])
        .current_dir(folder)
        .output();
    let metadata = metadata.map_err(Error::io("cannot run cargo"))?;
    let Ok(workspace) = serde_json::from_slice::<Value>(&metadata.stdout) else {
        refuse!(
            "cargo cannot read the project: {}",
            String::from_utf8_lossy(&metadata.stderr).trim_end()
        );
    };
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let default_members = list(&workspace["workspace_default_members"]);
    let is_default = |package: &Value| default_members.contains(&package["id"]);
    let mut packages = list(&workspace["packages"]);
    packages.sort_by_key(|package| !is_default(package));
    let options = |package: &Value, kind: &str| {
        let mut targets = list(&package["targets"]);
        targets.retain(|target| target["kind"][0] == kind);
        let main = [&package["default_run"], &package["name"]];
        targets.sort_by_key(|target| main.map(|name| target["name"] != *name));
        let name = targets.first()?["name"].as_str().map(String::from);
        let flags = match is_default(package) {
            true => Vec::new(),
            false => vec!["--package".into(), package["name"].as_str()?.into()],
        };
        let (bin, bench) = if kind == "bin" { (name, None) } else { (None, name) };
        Some(Options { bin, bench, flags, ..Options::default() })
    };
    let mut groups = packages.chunk_by(|a, b| is_default(a) == is_default(b));
    let first = |group: &[Value], kind| group.iter().find_map(|package| options(package, kind));
    match groups.find_map(|group| first(group, "bin").or_else(|| first(group, "bench"))) {
        Some(options) => Ok(options),
        None => refuse!("the Cargo project has no binary or benchmark to run; add one"),
    }
}

/// The sources here and in `src`, with only the first of those that start a program.
fn sources(folder: &Path) -> Option<Options> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\s*(?:(?:int\s+)?main\s*\(|(?i:program)\s+\w+\s*$)")
            .expect("a valid regex")
    });
    let entries = ["", "src"].into_iter().flat_map(|sub| {
        let entries = fs::read_dir(folder.join(sub)).into_iter().flatten().flatten();
        entries.map(move |entry| Path::new(sub).join(entry.file_name()))
    });
    let mut files: Vec<_> = entries
        .filter(|file| Language::of_source(file).is_some_and(|l| l != Language::Rust))
        .collect();
    files.sort();
    let (programs, parts): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| fs::read(folder.join(file)).is_ok_and(|text| START.is_match(&text)));
    let sources =
        programs.into_iter().take(1).chain(parts).map(|file| file.to_string_lossy().into_owned());
    let include = folder.join("include").is_dir().then_some("-Iinclude");
    let flags = include.into_iter().chain(["-lm"]).map(String::from).collect();
    Some(Options { sources: sources.collect(), flags, ..Options::default() })
        .filter(|found| !found.sources.is_empty())
}
