//! The commands for a Python extension, and the folder that they need.
//!
//! pip installs each build into a folder of the private copy, and so never into the user's
//! environment. A workload first reads a script that makes Python import from there.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use flagtune_toolchain::python::{BUILD_FOLDER, Backend, FOLDER, setuptools_settings};
use regex::bytes::Regex;
use walkdir::WalkDir;

use crate::config::Options;
use crate::error::{Error, Result, refuse};
use crate::observer::{Observer, Progress};
use crate::units::shell_words;

/// The ways in which pip can get a build's requirements. The first needs no network. In the second
/// it keeps those that it has fetched, since trials need their headers.
const ENVIRONMENTS: [&str; 2] = ["--no-build-isolation --check-build-dependencies", "--no-clean"];

/// Keeps pip, and the pip that it starts, from writing to the user's environment and cache.
const NO_WRITES: &str = "PYTHONDONTWRITEBYTECODE=1 PIP_NO_CACHE_DIR=1";

const SETUPTOOLS_FILE: &str = "setuptools.cfg";

const PYTEST: &str = "python3 -m pytest -q -p no:cacheprovider";

/// By default each benchmark takes a second, which would leave time for few trials.
const BRIEF_BENCHMARKS: &str = "--benchmark-only --benchmark-max-time=0.05";

/// Scripts and tests are looked for this many levels down.
const DEPTH: usize = 4;

/// Writes the folder, and adds a build and a workload to the `given` options.
pub(super) fn configure(
    backend: &Backend,
    mut given: Options,
    root: &Path,
    observer: &dyn Observer,
) -> Result<Options> {
    write_folder(backend, root)?;
    if given.run.is_empty() {
        given.run.extend(workload(root));
    }
    if given.run.is_empty() {
        observer.note(&format!(
            "Add a workload, such as run = [\"{}\"].",
            activated("python3 bench.py")
        ));
    }
    let commands = given.run.iter_mut().chain(&mut given.held_out).chain(&mut given.check);
    commands.chain(&mut given.start).for_each(|command| *command = activated(command));
    given.input.extend(environments(root));

    observer.progress(&Progress::at("building the extension"));
    let with = |environment| Options { build: Some(build(backend, environment)), ..given.clone() };
    let [installed, isolated] = ENVIRONMENTS.map(with);
    let attempt = |options| super::with_build(options, root, |_| Ok(()));
    match attempt(&installed) {
        Ok(()) => return Ok(installed),
        Err(Error::Interrupted) => return Err(Error::Interrupted),
        Err(_) => {}
    }
    observer.note(&match attempt(&isolated) {
        Ok(()) => {
            "pip fetches the build's requirements for each whole build. To save that, install \
                   them and put --no-build-isolation in place of --no-clean."
                .into()
        }
        Err(error) => super::needs_attention(&error),
    });
    Ok(isolated)
}

fn activated(command: &str) -> String {
    format!(". {FOLDER}/activate; {command}")
}

fn build(backend: &Backend, environment: &str) -> String {
    let (variable, setting) = match backend {
        Backend::Setuptools => {
            (format!(" DIST_EXTRA_CONFIG=\"$PWD/{FOLDER}/{SETUPTOOLS_FILE}\""), String::new())
        }
        Backend::ScikitBuild | Backend::Meson => {
            (String::new(), format!(" --config-settings=build-dir={BUILD_FOLDER}"))
        }
        Backend::Maturin { .. } => Default::default(),
    };
    format!(
        "rm -rf {FOLDER}/out && mkdir {FOLDER}/out && \
         {NO_WRITES}{variable} python3 -m pip install \
         --disable-pip-version-check --no-deps {environment}{setting} --target {FOLDER}/out/packages ."
    )
}

/// Files that an earlier `init` wrote may stay, but no other is replaced.
fn write_folder(backend: &Backend, root: &Path) -> Result<()> {
    let settings = setuptools_settings();
    let mut files = vec![
        ("activate", include_str!("activate")),
        ("sitecustomize.py", include_str!("sitecustomize.py")),
        (".gitignore", "/out/\n"),
    ];
    files.extend((*backend == Backend::Setuptools).then_some((SETUPTOOLS_FILE, &*settings)));
    let folder = root.join(FOLDER);
    for (name, text) in files {
        let path = folder.join(name);
        if path.symlink_metadata().is_err() {
            let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&path, text));
            written.map_err(Error::io(format!("cannot write {FOLDER}/{name}")))?;
        } else if fs::read(&path).ok().as_deref() != Some(text.as_bytes()) {
            refuse!("{FOLDER}/{name} exists already; move it away first");
        }
    }
    Ok(())
}

/// The virtual environments in the top folder, which are too large to copy for each build.
fn environments(root: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    entries.filter(|it| is_environment(&it.path())).map(|it| it.file_name().into())
}

fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").exists()
}

/// The project's pytest-benchmark suite, or else a script with `bench` in its name, or its tests.
fn workload(root: &Path) -> Option<String> {
    static TAKES_FIXTURE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"def test\w*\([^)]*\bbenchmark\b").expect("a valid regex"));
    let files = python_files(root);
    let is_suite =
        |file: &&String| fs::read(root.join(file)).is_ok_and(|it| TAKES_FIXTURE.is_match(&it));
    let suite = Vec::from_iter(files.iter().filter(is_suite));
    if !suite.is_empty() {
        return Some(format!("{PYTEST} {BRIEF_BENCHMARKS} {}", shell_words(suite)));
    }
    let named = |start| {
        let has_name =
            |file: &&String| file.rsplit('/').next().is_some_and(|it| it.starts_with(start));
        files.iter().filter(has_name).min_by_key(|file| file.len())
    };
    let script = named("bench").map(|file| format!("python3 {}", shell_words([file])));
    script.or_else(|| {
        let test = Path::new(named("test_")?);
        let folder = test.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(test);
        Some(format!("{PYTEST} {}", shell_words([&folder.to_str()?.to_owned()])))
    })
}

/// The project's own, relative to `root`.
fn python_files(root: &Path) -> Vec<String> {
    let entries = WalkDir::new(root).min_depth(1).max_depth(DEPTH).sort_by_file_name();
    let own = entries.into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.')
            && !["build", "target", FOLDER].contains(&&*name)
            && !is_environment(entry.path())
    });
    let files = own.flatten().filter(|it| it.path().extension().is_some_and(|it| it == "py"));
    files.filter_map(|it| Some(it.path().strip_prefix(root).ok()?.to_str()?.into())).collect()
}
