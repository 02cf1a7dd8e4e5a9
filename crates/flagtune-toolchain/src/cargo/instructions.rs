//! An answer as Cargo takes it: a file for `--config`, and the shell commands that use it.

use std::fmt::Write;

use toml::{Table, Value};

use super::{c_code, overrides};
use crate::build::profile::{MERGED, Phase, merge_command};
use crate::build::substitute::{quote, quote_all, substitute, substitute_word};
use crate::compiler::{CRoute, Origin, Rustflags};
use crate::export::{Answer, WRAPPER_NAME};
use crate::{BuildError, CargoTarget, Subject};

/// What the export's commands call the export.
pub(crate) const FILE_NAME: &str = "flagtune-cargo.toml";

/// What they call the instrumented program.
const TRAINEE: &str = "flagtune-instrumented";

/// Keeps code that training seldom reached from being optimised for size.
const FOR_SPEED: &str = "-Cllvm-args=-pgso=false";

pub(super) struct Instructions {
    pub target: CargoTarget,
    pub pgo: bool,
    /// The user's arguments for Cargo, less the choice of profile.
    args: Vec<String>,
    profile: String,
    settings: Table,
    own: Rustflags,
    added: Vec<String>,
    /// Whether some of the delta's settings are kept from some packages.
    holds_packages: bool,
    /// The flags for the C and C++ of build scripts, and how they get there.
    c_code: Option<(CRoute, Vec<String>)>,
    /// The key of a `[target]` table that matches, and that the project is unlikely to have: where
    /// one file gives flags as a string and another as an array, Cargo refuses to merge them.
    platform: String,
}

impl Instructions {
    pub fn new(answer: &Answer) -> Result<Self, BuildError> {
        let (Subject::Cargo { target, args }, Some(compiler)) =
            (&answer.subject, &answer.baseline_compiler)
        else {
            return Err(BuildError::Refused(
                "--format cargo is for Cargo projects: use flags, make, cmake, meson or wrapper"
                    .into(),
            ));
        };
        let delta = &answer.delta;
        if delta.compiler.as_ref().is_some_and(|other| other.identity != compiler.identity) {
            return Err(BuildError::Refused(
                "a Cargo project is built by its own toolchain: leave out --compiler".into(),
            ));
        }
        let args: Vec<_> = args.iter().map(|arg| substitute_word(arg, &delta.parameters)).collect();
        let (profile, args) = take_profile(args, target);
        let flags = [&*answer.baseline_flags, &delta.flags].concat();
        let (mut settings, mut added) = overrides::of_program(&flags);
        added.extend(delta.pgo.then(|| FOR_SPEED.into()));
        let mut packages = Table::new();
        for (package, flags) in delta.files.iter().filter(|(_, flags)| !flags.is_empty()) {
            packages.insert(package.clone(), overrides::of_package(package, flags)?.into());
        }
        let held = &compiler.packages.held;
        let holds_packages = !held.is_empty() && !settings.is_empty();
        if holds_packages {
            // It would optimise their code again, and Cargo cannot leave a package out of it.
            settings.remove("lto");
        }
        if !settings.is_empty() {
            for (package, flags) in held {
                packages.insert(package.clone(), overrides::of_package(package, flags)?.into());
            }
        }
        let c_code = compiler.packages.c_code.as_ref();
        let c_code = c_code.map(|tuning| (tuning.route.clone(), c_code::flags(tuning, &flags)));
        let c_code = c_code.filter(|(_, flags)| !flags.is_empty());
        // Cargo runs a build script again when rustflags change, whatever the script says it reads.
        added.extend(
            c_code.iter().map(|(_, flags)| format!("--cfg=flagtune_c=\"{}\"", flags.concat())),
        );
        if !packages.is_empty() {
            settings.insert("package".into(), packages.into());
        }
        let own = compiler.rustflags.clone().unwrap_or_default();
        let platform = match compiler.architecture() {
            arch @ ("x86_64" | "aarch64") => format!("cfg(all(target_arch = \"{arch}\"))"),
            // In other triples the first part is not a `target_arch`.
            _ => "cfg(not(any()))".into(),
        };
        Ok(Self {
            target: target.clone(),
            pgo: delta.pgo,
            args,
            profile,
            settings,
            own,
            added,
            c_code,
            holds_packages,
            platform,
        })
    }

    /// The text of the configuration file.
    pub fn config(&self) -> String {
        let table =
            |key: &str, value: Value| Value::from(Table::from_iter([(key.to_owned(), value)]));
        let mut config = Table::new();
        if !self.settings.is_empty() {
            config.insert("profile".into(), table(&self.profile, self.settings.clone().into()));
        }
        if self.adds_rustflags() {
            // Cargo joins this table with the project's own, but lets it hide `build.rustflags`.
            let repeated =
                if self.own.origin == Origin::Target { &[][..] } else { &self.own.words };
            let rustflags = table("rustflags", [repeated, &self.added].concat().into());
            config.insert("target".into(), table(&self.platform, rustflags));
        }
        if let Some((CRoute::Variables, flags)) = &self.c_code {
            let variables = c_code::VARIABLES.map(|name| (name.into(), flags.join(" ").into()));
            config.insert("env".into(), Table::from_iter(variables).into());
        }
        config.to_string()
    }

    /// The shell command, if any, that must come before the others in the same shell.
    pub fn preparation(&self) -> Option<String> {
        match self.c_code.as_ref()? {
            (CRoute::Path { names, hold }, flags) => Some(c_code::stand_ins(names, hold, flags)),
            (CRoute::Variables, _) => None,
        }
    }

    /// One of the project's own rustflags that a command of rustc lacks, if there is any.
    pub fn dropped_from(&self, arguments: &[String]) -> Option<&String> {
        self.own.words.iter().find(|word| !arguments.contains(word))
    }

    /// The shell command that builds with the configuration at `file`, and any `$profile`.
    pub fn command(&self, file: &str, phase: Option<Phase>) -> String {
        let (option, name) = match &self.target {
            CargoTarget::Bin(name) => ("--bin", name),
            CargoTarget::Bench(name) => ("--bench", name),
        };
        let own = ["--profile", &self.profile, option, name, "--config", file].map(String::from);
        let command = format!("cargo build {}", quote_all(&[&own, &*self.args].concat()));
        self.with_rustflags(command, phase)
    }

    /// Shell that stands in for `cargo`, and gives each of its commands the configuration and any
    /// `$profile`. Both arguments are words of shell.
    pub fn shim(&self, cargo: &str, file: &str) -> String {
        let run = |phase| {
            self.with_rustflags(format!("exec {cargo} $toolchain --config {file}"), phase)
                + " \"$@\""
        };
        let with_profile = self.pgo.then(|| {
            format!(
                "[ -e \"$profile/{MERGED}\" ] && {}\n\
                 echo \"flagtune: warning: there is no profile in $profile\" >&2\n",
                run(Some(Phase::Use))
            )
        });
        format!(
            "toolchain=\ncase $1 in +*) toolchain=$1 && shift ;; esac\n{}\n{}{}\n",
            self.preparation().unwrap_or_default(),
            with_profile.unwrap_or_default(),
            run(None)
        )
    }

    /// Adds to a Cargo command the flags that the configuration file cannot carry.
    fn with_rustflags(&self, mut command: String, phase: Option<Phase>) -> String {
        let pgo_flag = phase.map(|phase| match phase {
            Phase::Generate => "-Cprofile-generate=$profile".to_owned(),
            Phase::Use => format!("-Cprofile-use=$profile/{MERGED}"),
        });
        if self.own.origin == Origin::Environment && self.adds_rustflags() {
            let words = self.own.words.iter().chain(&self.added).map(|word| quote(word));
            let words: Vec<_> = words.chain(pgo_flag.map(|flag| format!("\"{flag}\""))).collect();
            let format = vec!["%s"; words.len()].join("\\037");
            command = format!(
                "CARGO_ENCODED_RUSTFLAGS=\"$(printf '{format}' {})\" {command}",
                words.join(" ")
            );
        } else if let Some(flag) = pgo_flag {
            let key = self.platform.replace('"', "\\\"");
            let _ = write!(command, " --config \"target.'{key}'.rustflags=['''{flag}''']\"");
        }
        match self.c_code {
            Some((CRoute::Path { .. }, _)) => format!("PATH=\"$compilers:$PATH\" {command}"),
            _ => command,
        }
    }

    fn adds_rustflags(&self) -> bool {
        !self.added.is_empty()
    }

    /// The commands of a build with a profile.
    fn training_steps(&self, file: &str, training: &[String]) -> Vec<String> {
        let kind = self.target.kind();
        let executable =
            format!(r#"sed -n '/"kind":\["{kind}"\]/s/.*"executable":"\([^"]*\)".*/\1/p'"#);
        let generate = self.command(file, Some(Phase::Generate));
        let mut steps = vec![
            "profile=\"$PWD/target/flagtune-profile\"".to_owned(),
            format!("exe=$({generate} --message-format=json-render-diagnostics | {executable})"),
            r#"rm -rf "$profile" && mkdir -p "$profile""#.to_owned(),
            format!(r#"ln -s "$exe" "$profile/{TRAINEE}""#),
        ];
        let values = [("exe".to_owned(), TRAINEE.to_owned())].into();
        let runs = training.iter().map(|command| quote(&substitute(command, &values)));
        steps.extend(runs.map(|command| format!("PATH=\"$profile:$PATH\" sh -c {command}")));
        steps.extend([merge_command(), self.command(file, Some(Phase::Use))]);
        steps
    }
}

impl CargoTarget {
    /// Its kind, as Cargo's messages spell it.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Bin(_) => "bin",
            Self::Bench(_) => "bench",
        }
    }

    pub(super) fn name(&self) -> &str {
        let (Self::Bin(name) | Self::Bench(name)) = self;
        name
    }
}

/// Whether giving an answer's flags to every run of rustc would build something else than it does.
pub(crate) fn goes_beyond_rustc(answer: &Answer) -> bool {
    Instructions::new(answer)
        .is_ok_and(|instructions| instructions.c_code.is_some() || instructions.holds_packages)
}

/// The export: the configuration, under comments that hold the commands.
pub(crate) fn render(answer: &Answer) -> Result<String, BuildError> {
    let instructions = Instructions::new(answer)?;
    let needs = answer.instruction_set().map(|it| format!(" {}\n#", it.warning()));
    let (file, first_step) = match answer.folder {
        Some(_) => (answer.path_of(FILE_NAME), "Beside Cargo.toml,".into()),
        None => (FILE_NAME.into(), format!("Save this as {FILE_NAME} beside Cargo.toml, and")),
    };
    let mut text =
        format!("# Tuned by flagtune.{} {first_step} build with:\n", needs.unwrap_or_default());
    let steps = match answer.folder.as_ref().filter(|_| answer.profile.is_some()) {
        _ if !instructions.pgo => vec![instructions.command(&file, None)],
        Some(folder) => vec![
            format!("profile=\"$PWD\"/{}", quote(&folder.path.to_string_lossy())),
            instructions.command(&file, Some(Phase::Use)),
        ],
        None => instructions.training_steps(&file, &answer.training),
    };
    let steps: Vec<_> = instructions.preparation().into_iter().chain(steps).collect();
    for line in steps.iter().flat_map(|step| step.lines()) {
        let _ = writeln!(text, "# $ {line}");
    }
    if steps.len() > 1 {
        let file = quote(&file);
        let _ = writeln!(text, "# To run them all: sh -ec \"$(sed -n 's/^# \\$ //p' {file})\"");
    }
    if instructions.adds_rustflags() && !instructions.own.words.is_empty() {
        let fate = match instructions.own.origin {
            Origin::Build => "are repeated below, since a [target] table hides build.rustflags",
            Origin::Target => "still apply, since Cargo joins [target] tables",
            Origin::Environment => {
                "came from the environment, which hides those below unless it is unset"
            }
        };
        let _ = writeln!(text, "# The project's rustflags {:?} {fate}.", instructions.own.words);
    }
    Ok(format!("{text}\n{}", instructions.config()))
}

/// The script of an export folder that runs any command with the configuration in force.
pub(crate) fn render_wrapper(answer: &Answer) -> Result<String, BuildError> {
    let script = quote(&format!("./{}", answer.path_of(WRAPPER_NAME)));
    let shim =
        Instructions::new(answer)?.shim("\"$FLAGTUNE_CARGO\"", &format!("\"$here/{FILE_NAME}\""));
    Ok(format!(
        r#"#!/bin/sh
# Tuned by flagtune. This gives {FILE_NAME} to each Cargo that a command runs, as in:
#     {script} cargo build --release

case $0 in /*) here=${{0%/*}} ;; *) here=$PWD/${{0%/*}} ;; esac
here=$(cd -P "${{here%/.flagtune-bin}}" && pwd)
if [ "${{0##*/}}" != cargo ]; then
    FLAGTUNE_CARGO=${{FLAGTUNE_CARGO:-$(command -v cargo)}}
    export FLAGTUNE_CARGO
    mkdir -p "$here/.flagtune-bin" && echo '*' > "$here/.flagtune-bin/.gitignore" || exit
    [ -e "$here/.flagtune-bin/cargo" ] || ln -s ../{WRAPPER_NAME} "$here/.flagtune-bin/cargo" || exit
    PATH=$here/.flagtune-bin:$PATH exec "$@"
fi
profile=$here
{shim}"#
    ))
}

/// The values of an option, given as `--name value` or `--name=value`.
pub(super) fn option_values<'a>(args: &'a [String], name: &str) -> Vec<&'a str> {
    let value = |(index, arg): (usize, &'a String)| match arg.strip_prefix(name)? {
        "" => args.get(index + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    };
    args.iter().enumerate().filter_map(value).collect()
}

/// The profile that the arguments choose, and the other arguments.
fn take_profile(args: Vec<String>, target: &CargoTarget) -> (String, Vec<String>) {
    let usual = match target {
        CargoTarget::Bin(_) => "release",
        CargoTarget::Bench(_) => "bench",
    };
    let mut profile = usual.to_owned();
    let mut others = Vec::new();
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--release" | "-r" => profile = "release".into(),
            "--profile" => profile = args.next().unwrap_or_default(),
            _ => match arg.strip_prefix("--profile=") {
                Some(name) => profile = name.into(),
                None => others.push(arg),
            },
        }
    }
    (profile, others)
}
