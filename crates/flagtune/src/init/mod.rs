//! Writing a first `flagtune.toml`.

mod python;
mod recognise;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use flagtune_toolchain::python::{Backend, FOLDER};
use serde::Serialize;

use crate::config::{Config, FILE_NAME, Options};
use crate::error::{Error, Result, refuse};
use crate::lab::Lab;
use crate::objective::Quantity;
use crate::observer::{Observer, Progress};
use crate::secrets;

/// What each key that `init` may set is for. Keys are written in this order.
const EXPLAINED: [(&str, &str); 7] = [
    ("sources", "The program's source files. Globs work."),
    ("flags", "Flags for the compiler, with -O3 added if they name no level; or for Cargo."),
    ("build", "Your release build, as a shell command. It runs in a private copy of this folder."),
    ("bin", "The Cargo target to tune, with the release profile as the baseline."),
    ("bench", "The Cargo target to tune, with the bench profile as the baseline."),
    ("run", "The workload: a shell command that prints its results, ideally in 0.05 to 2 s."),
    ("objective", "What is optimised."),
];

/// Keys that are worth knowing, with an example of each.
const SUGGESTED: [(&str, &str, &str); 7] = [
    ("budget", "\"5m\"", "The total time. Without it, one is chosen from the build and run times."),
    ("objective", "\"size\"", "Instead of time: size, ram, memory or counter:NAME."),
    ("metric", "'solved in ([0-9.]+)'", "Or a figure that the program prints."),
    ("ignore-file", "[\"*.log\"]", "Files that the workload writes, and that are no results."),
    ("check", "\"make test\"", "Your tests, run on the finalists."),
    ("allow", "[\"pgo\", \"rounding\"]", "Options that are not tried by default."),
    ("portable", "true", "Keep the instruction set, for programs that run on other machines."),
];

const PARAMETER: &str = r#"
# Your own parameters: {tile} in a command is replaced by the value, and `flag` goes to the compiler.
# [[parameter]]
# name = "tile"
# values = [8, 16, 32]
# flag = "-DTILE={}"
"#;

/// What [`init`] wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Initialised {
    /// The new file.
    pub path: PathBuf,
    /// The folder of scripts that a Python extension's commands need.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// The kind of project, such as "CMake".
    pub project: String,
    /// The workloads that the file names; empty if the user must add one.
    pub run: Vec<String>,
}

/// Writes a commented `flagtune.toml` for the project in `folder`, keeping the `given` options.
/// A project is built once, in a temporary copy, to find its programs.
pub fn init(given: Options, folder: &Path, observer: &dyn Observer) -> Result<Initialised> {
    let path = folder.join(FILE_NAME);
    if path.symlink_metadata().is_ok() {
        refuse!("{FILE_NAME} exists already; edit it, or move it away first");
    }
    let given = Options { json: false, ..given };
    let extension = Backend::of(folder).filter(|_| !given.names_a_program());
    let (project, (mut options, others)) = match &extension {
        Some(backend) => {
            (backend.name(), (python::configure(backend, given, folder, observer)?, Vec::new()))
        }
        None => {
            let (project, options) = with_program(given, folder)?;
            (project, with_workload(options, folder, observer))
        }
    };

    // The file is made to be committed.
    let typed = serde_json::to_string(&options).expect("options are plain data");
    let hidden = secrets::hide_in_json(&typed);
    if hidden != typed {
        options = serde_json::from_str(&hidden).map_err(|it| Error::Failed(it.to_string()))?;
        observer.note(&format!(
            "A secret is left out of {FILE_NAME}. A command there can take it from a variable, as in `--token $CI_TOKEN`."
        ));
    }
    let run = options.run.clone();
    let written = File::create_new(&path)
        .and_then(|mut file| file.write_all(render(options, &others).as_bytes()));
    written.map_err(Error::io(format!("cannot write {FILE_NAME}")))?;
    let folder = extension.map(|_| folder.join(FOLDER));
    Ok(Initialised { path, folder, project: project.into(), run })
}

/// The kind of project, and the options with those that name its program.
fn with_program(given: Options, folder: &Path) -> Result<(&'static str, Options)> {
    Ok(match recognise::project(folder)? {
        _ if given.names_a_program() => ("given", given),
        Some((project, found)) => (project, given.or(found)),
        None => refuse!(
            "found no Cargo.toml, CMakeLists.txt, meson.build, configure script, Makefile, Python \
             extension or source file here; name the build with `flagtune init --build CMD`"
        ),
    })
}

/// The options with a workload if one can be found, and the commands for the build's other programs.
fn with_workload(
    mut options: Options,
    folder: &Path,
    observer: &dyn Observer,
) -> (Options, Vec<String>) {
    let mut others = Vec::new();
    if options.run.is_empty() && options.build.is_some() {
        observer.progress(&Progress::at("building the project to find its programs"));
        match programs(&options, folder) {
            Ok(Some(found)) => others = found,
            Ok(None) => options.objective = options.objective.or(Some(Quantity::Size)),
            Err(error) => observer.note(&needs_attention(&error)),
        }
        options.run.extend((!others.is_empty()).then(|| others.remove(0)));
    } else if options.run.is_empty() {
        options.run.push(if options.bench.is_some() { "{exe} --bench" } else { "{exe}" }.into());
    }
    (options, others)
}

fn needs_attention(error: &Error) -> String {
    format!("`build` needs your attention: {error}")
}

/// Runs the build in a temporary copy, and lends `work` the result.
fn with_build<T>(
    options: &Options,
    folder: &Path,
    work: impl FnOnce(Lab) -> Result<T>,
) -> Result<T> {
    let build_only = Options {
        build: options.build.clone(),
        objective: Some(Quantity::Size),
        ..Options::default()
    };
    let (input, writable) = (options.input.clone(), options.writable.clone());
    let config =
        Config::new(Options { input, writable, no_mount: options.no_mount, ..build_only }, folder)?;
    Lab::with_temporary(&config, work)
}

/// Commands for the programs that the build makes, likeliest workload first. `None` if they are for
/// another processor.
fn programs(options: &Options, folder: &Path) -> Result<Option<Vec<String>>> {
    with_build(options, folder, |lab| {
        if lab.baseline.image().is_some_and(|image| !image.runs_here) {
            return Ok(None);
        }
        // Libtool's script, one folder up, finds the libraries that were just built.
        let command = |path: PathBuf| {
            format!("./{}", path.display()).replace("/.libs/lt-", "/").replace("/.libs/", "/")
        };
        let images = lab.images().into_iter().map(command);
        let mut programs: Vec<String> =
            images.filter(|path| !path.ends_with(".so") && !path.contains(".so.")).collect();
        programs.sort_by_key(|path| (!path.contains("bench"), path.contains("test"), path.len()));
        Ok(Some(programs.iter().map(|path| crate::units::shell_words([path])).collect()))
    })
}

fn render(options: Options, other_programs: &[String]) -> String {
    let needs_run = options.run.is_empty() && options.objective.is_none();
    let mut table = options.into_table();
    let is_unset = |(key, ..): &&(&str, &str, &str)| !table.contains_key(*key);
    let suggested: Vec<_> = SUGGESTED.iter().filter(is_unset).collect();
    let line = |key: &str, value| {
        let value = toml::Value::try_from(value).expect("the command line gives plain values");
        format!("{key} = {value}\n")
    };

    let mut text = String::from(
        "# Run `flagtune tune` in this folder. Every command-line option is a key here too.\n",
    );
    for (key, purpose) in EXPLAINED {
        match table.remove(key) {
            Some(value) => text += &format!("\n# {purpose}\n{}", line(key, value)),
            None if key == "run" && needs_run => {
                text += &format!("\n# {purpose}\n# run = [\"./program input\"]\n")
            }
            None => {}
        }
        if key == "run" && !other_programs.is_empty() {
            let shown = other_programs.iter().take(12).map(|name| name.escape_debug().to_string());
            text += &format!("# The build also makes: {}\n", shown.collect::<Vec<_>>().join(", "));
        }
    }
    text.extend(table.into_iter().map(|(key, value)| format!("\n{}", line(&key, value))));
    text.extend(
        suggested
            .iter()
            .map(|(key, example, purpose)| format!("\n# {purpose}\n# {key} = {example}\n")),
    );
    text + PARAMETER
}

impl std::fmt::Display for Initialised {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let scripts = self.folder.as_ref().map(|_| format!(" and {FOLDER}/")).unwrap_or_default();
        writeln!(out, "Wrote {FILE_NAME}{scripts} for the {} project.", self.project)?;
        match self.run.first() {
            Some(run) => {
                writeln!(out, "Check that `{run}` is a typical workload, then run `flagtune tune`.")
            }
            None => writeln!(out, "Look it over, then run `flagtune tune`."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_commented_example_is_valid_once_it_is_switched_on() {
        let options =
            Options { build: Some("make \"all\"\n# not a comment".into()), ..Options::default() };
        let text = render(options.clone(), &["./a\nb = ".into()]);
        assert_eq!(Options::from_toml(&text).unwrap().into_table(), options.clone().into_table());

        let example = regex::Regex::new(r"(?m)^# ([a-z-]+ = |\[\[)").unwrap();
        let all = Options::from_toml(&example.replace_all(&render(options, &[]), "$1")).unwrap();
        assert_eq!(all.into_table().len(), SUGGESTED.len() + ["build", "run", "parameter"].len());
    }
}
