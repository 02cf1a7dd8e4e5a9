//! An answer as Cargo takes it: a file for `--config`, and the shell commands that use it.

use std::fmt::Write;

use toml::{Table, Value};

use super::c_build::{CBuild, is_for_c};
use super::{c_code, overrides};
use crate::build::profile::{MERGED, Phase, merge_command};
use crate::build::substitute::{quote, quote_all, substitute, substitute_word};
use crate::compiler::{Counting, Origin, Rustflags};
use crate::export::{Answer, WRAPPER_NAME, python};
use crate::{BuildError, CargoTarget, Family, Subject};

/// What the export's commands call the export.
pub(crate) const FILE_NAME: &str = "flagtune-cargo.toml";

/// What they call the instrumented program.
const TRAINEE: &str = "flagtune-instrumented";

/// Keeps code that training seldom reached from being optimised for size.
const FOR_SPEED: &str = "-Cllvm-args=-pgso=false";

/// What Cargo is asked for.
pub(super) enum Product {
    Target(CargoTarget),
    /// The library of a Python extension, for which this shell command has maturin run Cargo.
    Extension(String),
}

pub(super) struct Instructions {
    pub product: Product,
    pub pgo: bool,
    /// The user's arguments for Cargo, less the choice of profile.
    args: Vec<String>,
    profile: String,
    settings: Table,
    own: Rustflags,
    added: Vec<String>,
    /// Whether some of the delta's settings are kept from some packages.
    holds_packages: bool,
    c_code: Option<CBuild>,
    /// The key of a `[target]` table that matches, and that the project is unlikely to have: where
    /// one file gives flags as a string and another as an array, Cargo refuses to merge them.
    platform: String,
}

impl Instructions {
    pub fn new(answer: &Answer) -> Result<Self, BuildError> {
        let delta = &answer.delta;
        let (compiler, product, (profile, args)) =
            match (&answer.subject, &answer.baseline_compiler) {
                (Subject::Cargo { target, args }, Some(compiler)) => {
                    let args = args.iter().map(|arg| substitute_word(arg, &delta.parameters));
                    (
                        compiler,
                        Product::Target(target.clone()),
                        take_profile(args.collect(), target.usual_profile()),
                    )
                }
                (Subject::Project { build }, Some(compiler))
                    if compiler.family == Family::Rustc =>
                {
                    let profile = compiler.packages.profile.clone().unwrap_or("release".into());
                    (
                        compiler,
                        Product::Extension(substitute(build, &delta.parameters)),
                        (profile, Vec::new()),
                    )
                }
                _ => {
                    return Err(BuildError::Refused(
                    "--format cargo is for Cargo projects: use flags, make, cmake, meson or wrapper"
                        .into(),
                ));
                }
            };
        if delta.compiler.as_ref().is_some_and(|other| other.identity != compiler.identity) {
            return Err(BuildError::Refused(
                "a Cargo project is built by its own toolchain: leave out --compiler".into(),
            ));
        }
        let flags = [&*answer.baseline_flags, &delta.flags].concat();
        let for_rustc = Vec::from_iter(flags.iter().filter(|flag| !is_for_c(flag)).cloned());
        let (mut settings, mut added) = overrides::of_program(&for_rustc);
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
        let c_code = c_code.and_then(|tuning| CBuild::new(tuning, delta, &flags));
        added.extend(c_code.as_ref().map(CBuild::marker));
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
            product,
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
        if let Some(CBuild { flags, .. }) = self.c_code.as_ref().filter(|it| !it.is_on_path()) {
            let variables = c_code::VARIABLES.map(|name| (name.into(), flags.join(" ").into()));
            config.insert("env".into(), Table::from_iter(variables).into());
        }
        config.to_string()
    }

    /// The shell command, if any, that must come before the others in the same shell.
    pub fn preparation(&self) -> Option<String> {
        self.c_code.as_ref()?.preparation()
    }

    /// What tells this build of the C and C++ from any that needs another profile.
    pub fn c_marker(&self) -> Option<String> {
        self.c_code.as_ref().filter(|it| it.counting.is_some()).map(CBuild::marker)
    }

    /// How the C and C++ is profiled, if it is.
    pub fn c_counting(&self) -> Option<&Counting> {
        self.c_code.as_ref()?.counting.as_ref()
    }

    /// One of the project's own rustflags that a command of rustc lacks, if there is any.
    pub fn dropped_from(&self, arguments: &[String]) -> Option<&String> {
        self.own.words.iter().find(|word| !arguments.contains(word))
    }

    /// The shell command that builds with the configuration at `file`, and any `$profile`.
    pub fn command(&self, target: &CargoTarget, file: &str, phase: Option<Phase>) -> String {
        let (option, name) = match target {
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
        let run = |phase| self.handing_over(cargo, file, phase);
        let with_profile = self.pgo.then(|| {
            format!(
                "[ -e \"$profile/{MERGED}\" ] && {}\n\
                 echo \"flagtune: warning: there is no profile in $profile\" >&2\n",
                run(Some(Phase::Use))
            )
        });
        self.shim_opening() + &with_profile.unwrap_or_default() + &run(None) + "\n"
    }

    /// The same for a build in one `phase`, whatever is in `$profile`.
    pub fn shim_in(&self, cargo: &str, file: &str, phase: Option<Phase>) -> String {
        self.shim_opening() + &self.handing_over(cargo, file, phase) + "\n"
    }

    fn shim_opening(&self) -> String {
        let preparation = self.preparation().unwrap_or_default();
        format!("toolchain=\ncase $1 in +*) toolchain=$1 && shift ;; esac\n{preparation}\n")
    }

    /// The last command of a shim.
    fn handing_over(&self, cargo: &str, file: &str, phase: Option<Phase>) -> String {
        let command = format!("exec {cargo} $toolchain --config {file}");
        let command = self.with_rustflags(command, phase) + " \"$@\"";
        if !matches!(self.product, Product::Extension(_)) || !self.adds_rustflags() {
            return command;
        }
        // maturin may pass on the project's rustflags in this variable, which hides the file's.
        let (name, added) = ("CARGO_ENCODED_RUSTFLAGS", self.encoded(&self.added, phase));
        format!(
            "{{ [ -z \"${{{name}-}}\" ] || {name}=${name}$(printf '\\037'){added}; {command}; }}"
        )
    }

    /// Adds to a Cargo command the flags that the configuration file cannot carry.
    fn with_rustflags(&self, mut command: String, phase: Option<Phase>) -> String {
        if self.own.origin == Origin::Environment && self.adds_rustflags() {
            let all = self.encoded(&[&*self.own.words, &self.added].concat(), phase);
            command = format!("CARGO_ENCODED_RUSTFLAGS={all} {command}");
        } else if phase.is_some() {
            let key = self.platform.replace('"', "\\\"");
            let flags = self.profile_flags(phase).join("''', '''");
            let _ = write!(command, " --config \"target.'{key}'.rustflags=['''{flags}''']\"");
        }
        self.c_code.as_ref().map(|it| it.variables(phase)).unwrap_or_default() + &command
    }

    /// A word of shell with these flags and those of the `phase`, as Cargo's variable takes them.
    fn encoded(&self, flags: &[String], phase: Option<Phase>) -> String {
        let for_profile = self.profile_flags(phase).into_iter().map(|flag| format!("\"{flag}\""));
        let words = Vec::from_iter(flags.iter().map(|word| quote(word)).chain(for_profile));
        let format = vec!["%s"; words.len()].join("\\037");
        format!("\"$(printf '{format}' {})\"", words.join(" "))
    }

    /// The rustflags of a phase, each for the inside of double quotes.
    fn profile_flags(&self, phase: Option<Phase>) -> Vec<String> {
        match phase {
            Some(Phase::Generate) => {
                let for_c = self.c_counting().into_iter().flat_map(Counting::rustflags);
                ["-Cprofile-generate=$profile".into()].into_iter().chain(for_c).collect()
            }
            Some(Phase::Use) => vec![format!("-Cprofile-use=$profile/{MERGED}")],
            None => Vec::new(),
        }
    }

    fn adds_rustflags(&self) -> bool {
        !self.added.is_empty()
    }

    /// The commands of a build with a profile.
    fn training_steps(&self, target: &CargoTarget, file: &str, training: &[String]) -> Vec<String> {
        let kind = target.kind();
        let executable =
            format!(r#"sed -n '/"kind":\["{kind}"\]/s/.*"executable":"\([^"]*\)".*/\1/p'"#);
        let generate = self.command(target, file, Some(Phase::Generate));
        let mut steps = vec![
            "profile=\"$PWD/target/flagtune-profile\"".to_owned(),
            format!("exe=$({generate} --message-format=json-render-diagnostics | {executable})"),
            r#"rm -rf "$profile" && mkdir -p "$profile""#.to_owned(),
            format!(r#"ln -s "$exe" "$profile/{TRAINEE}""#),
        ];
        let values = [("exe".to_owned(), TRAINEE.to_owned())].into();
        let runs = training.iter().map(|command| quote(&substitute(command, &values)));
        steps.extend(runs.map(|command| format!("PATH=\"$profile:$PATH\" sh -c {command}")));
        steps.extend(self.c_counting().map(Counting::finish_command));
        steps.extend([merge_command(), self.command(target, file, Some(Phase::Use))]);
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

    fn usual_profile(&self) -> &'static str {
        match self {
            Self::Bin(_) => "release",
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
    let Product::Target(target) = &instructions.product else {
        let usage = extension_usage(answer, &instructions)?;
        return Ok(format!(
            "# Tuned by flagtune.{} {usage}\n\n{}",
            needs.unwrap_or_default(),
            instructions.config()
        ));
    };
    let (file, first_step) = match answer.folder {
        Some(_) => (answer.path_of(FILE_NAME), "Beside Cargo.toml,".into()),
        None => (FILE_NAME.into(), format!("Save this as {FILE_NAME} beside Cargo.toml, and")),
    };
    let mut text =
        format!("# Tuned by flagtune.{} {first_step} build with:\n", needs.unwrap_or_default());
    let steps = match answer.folder.as_ref().filter(|_| answer.profile.is_some()) {
        _ if !instructions.pgo => vec![instructions.command(target, &file, None)],
        Some(folder) => vec![
            format!("profile=\"$PWD\"/{}", quote(&folder.path.to_string_lossy())),
            instructions.command(target, &file, Some(Phase::Use)),
        ],
        None => instructions.training_steps(target, &file, &answer.training),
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

/// How pip comes to build an extension with the export.
fn extension_usage(answer: &Answer, instructions: &Instructions) -> Result<String, BuildError> {
    if answer.folder.is_some() {
        Ok(format!("{} gives this file to Cargo.", answer.path_of(WRAPPER_NAME)))
    } else if instructions.pgo || instructions.preparation().is_some() {
        Err(BuildError::Refused(
            "one file cannot give this answer to pip: use `flagtune export --output flagtune`"
                .into(),
        ))
    } else {
        Ok("Save this as .cargo/config.toml, or merge it into yours, and build with pip.".into())
    }
}

/// The script of an export folder that runs any command with the configuration in force.
pub(crate) fn render_wrapper(answer: &Answer) -> Result<String, BuildError> {
    let script = quote(&format!("./{}", answer.path_of(WRAPPER_NAME)));
    let usage = match python::is_extension(answer) {
        true => python::usage(&script).replace('\n', "\n# "),
        false => format!("    {script} cargo build --release"),
    };
    let shim =
        Instructions::new(answer)?.shim("\"$FLAGTUNE_CARGO\"", &format!("\"$here/{FILE_NAME}\""));
    Ok(format!(
        r#"#!/bin/sh
# Tuned by flagtune. This gives {FILE_NAME} to each Cargo that a command runs, as in:
# {usage}

case $0 in /*) here=${{0%/*}} ;; *) here=$PWD/${{0%/*}} ;; esac
here=$(cd -P "${{here%/.flagtune-bin}}" && pwd)
if [ "${{0##*/}}" != cargo ]; then
    FLAGTUNE_CARGO=${{FLAGTUNE_CARGO:-$(command -v cargo)}}
    export FLAGTUNE_CARGO
    # maturin would take this in place of the Cargo on PATH.
    unset CARGO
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
pub(super) fn take_profile(args: Vec<String>, usual: &str) -> (String, Vec<String>) {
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
