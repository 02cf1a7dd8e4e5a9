//! The programs of `benchmarks/peers/programs.toml`, and their prepared sources.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;

use super::inputs::Input;
use super::setting;
use crate::folder::{Folder, quote, quote_path, repository};
use crate::programs::fetch;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    pub name: String,
    pub language: Language,
    #[serde(default)]
    pub held_out: bool,
    /// Whether the short mode has it.
    #[serde(default)]
    pub short: bool,
    source: Source,
    setup: Option<String>,
    pub build: String,
    /// The files of the build that `run` needs, the program first.
    pub products: Vec<String>,
    script: Option<String>,
    pub run: String,
    tuning: Input,
    judging: Input,
}

#[derive(Deserialize, PartialEq)]
pub enum Language {
    C,
    #[serde(rename = "C++")]
    Cxx,
    Fortran,
    Rust,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Debian(String),
    /// The version of the crate that has the program's name.
    Crate(String),
}

pub fn all() -> Vec<Program> {
    #[derive(Deserialize)]
    struct List {
        program: Vec<Program>,
    }
    let text = fs::read_to_string(repository().join("benchmarks/peers/programs.toml")).unwrap();
    toml::from_str::<List>(&text).unwrap_or_else(|error| panic!("{error}")).program
}

/// The folder of the downloads and the results.
pub fn cache() -> PathBuf {
    let default = || Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
    std::path::absolute(env::var_os("FLAGTUNE_PROGRAMS").map_or_else(default, PathBuf::from))
        .unwrap()
}

impl Program {
    /// The first is the one that its own build uses.
    pub fn compilers(&self) -> &'static [&'static str] {
        match self.language {
            Language::C | Language::Cxx => &["gcc", "clang-19"],
            Language::Fortran => &["gcc"],
            Language::Rust => &["rustc"],
        }
    }

    pub fn split(&self) -> &'static str {
        if self.held_out { "held out" } else { "design" }
    }

    /// Its sources with the tuning input, ready to build. Only copies of them are built.
    pub fn sources(&self) -> PathBuf {
        cache().join(&self.name).join("sources")
    }

    /// This lies outside the sources, so that no entrant sees it.
    pub fn judging_input(&self) -> PathBuf {
        cache().join(&self.name).join("judging-input")
    }

    /// Where flagtune tunes it with this seed.
    pub fn study(&self, seed: u64) -> PathBuf {
        self.results().join(format!("study-{seed}"))
    }

    /// Its folder of answers. Those for another budget are kept apart.
    pub fn results(&self) -> PathBuf {
        let suffix = setting("budget").map(|seconds| format!("-{seconds}s")).unwrap_or_default();
        cache().join(format!("results{suffix}")).join(&self.name)
    }

    /// A copy of the sources. It keeps their times, or make would run configure again.
    pub fn copy(&self) -> Folder {
        let folder = Folder::new(&[]);
        folder.shell(&format!("cp -aT {} .", quote_path(&self.sources())));
        folder
    }

    /// Fetches and sets up the sources, and makes the inputs, unless that has been done.
    pub fn prepare(&self) {
        if self.judging_input().exists() {
            return;
        }
        eprintln!("Preparing {}", self.name);
        let sources = quote_path(&self.sources());
        let download = match &self.source {
            Source::Debian(package) => format!("apt-get source {package} && mv */ {sources}"),
            Source::Crate(version) => {
                let unpacked = quote_path(&fetch(&self.name, version));
                format!("cp -RT {unpacked} . && cargo fetch && cp -RT . {sources}")
            }
        };
        // A configure script records where it ran, so it runs where the sources stay.
        Folder::new(&[]).shell(&format!(
            "mkdir -p {sources} && rm -r {sources} && {download} && cd {sources} && {}",
            self.setup.as_deref().unwrap_or("true")
        ));
        let write = |name, bytes: &[u8]| fs::write(self.sources().join(name), bytes).unwrap();
        if let Some(script) = &self.script {
            write("script", script.as_bytes());
        }
        let copy = self.copy();
        write("input", &self.tuning.generate(1, &copy));
        // This comes last, since it marks the program as prepared.
        fs::write(self.judging_input(), self.judging.generate(2, &copy)).unwrap();
    }

    /// Tells `benchmarks/peers/build` and the drivers what to build and run.
    pub fn environment(&self) -> String {
        let [build, run] = [&self.build, &self.run].map(|line| quote(line));
        format!("export SOURCE={} BUILD={build} RUN={run}", quote_path(&self.sources()))
    }
}
