//! Which compiler a command is.
//!
//! Names say little (`cc`, `mpicc`, a link into ccache), so the command is asked for its
//! predefined macros.

mod drivers;
mod instruction_set;
mod language;
mod packages;
mod rustflags;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use flagtune_measure::{Ending, Finished, Limits, Process, Supervisor};
use serde::{Deserialize, Serialize};

use crate::build::exceptions::Exceptions;

pub use instruction_set::InstructionSet;
pub use language::Language;
pub(crate) use packages::{CCompiler, CRoute, CTuning, Counting, Packages};
pub(crate) use rustflags::{Origin, Rustflags};

/// Generous, since a compiler on a cluster's shared disk can be slow to start.
const QUERY_TIME: Duration = Duration::from_secs(60);

/// Compilers that define `__GNUC__` for compatibility but do not take GCC's options.
const GCC_IMITATORS: [&str; 4] = ["__INTEL_COMPILER", "__NVCOMPILER", "__PGI", "_CRAYC"];

/// Compilers that take the same options.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// `gcc`, `g++` and `gfortran`.
    Gcc,
    /// `clang` and `clang++`.
    Clang,
    /// The Rust compiler.
    Rustc,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gcc => "GCC",
            Self::Clang => "Clang",
            Self::Rustc => "rustc",
        })
    }
}

/// An installed compiler.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiler {
    /// The program, as the user or the build named it.
    pub command: String,
    /// Whose options it takes.
    pub family: Family,
    /// Its version, such as `12.2.0`.
    pub version: String,
    /// The triple that it builds for.
    pub target: String,
    /// A digest that changes when the compiler is replaced or upgraded.
    pub identity: String,
    /// What a Cargo project adds to each use of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rustflags: Option<Rustflags>,
    /// The packages of a Cargo project that cannot take a delta as it stands.
    #[serde(default, skip_serializing_if = "Packages::is_empty")]
    pub(crate) packages: Packages,
    /// The command by which a Meson project calls it, by Meson's name for each language.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) meson_commands: BTreeMap<String, Vec<String>>,
    /// The uses of it in a project that cannot take a delta as it stands.
    #[serde(default, skip_serializing_if = "Exceptions::is_empty")]
    pub(crate) exceptions: Exceptions,
}

/// Why a command cannot serve as the compiler.
#[derive(Debug, thiserror::Error)]
pub enum CompilerError {
    /// No executable has that name.
    #[error("the compiler `{0}` was not found: install it, or name another with --compiler")]
    NotFound(String),
    /// It exists but cannot be executed.
    #[error("cannot start the compiler `{command}`: {source}")]
    Start {
        /// The compiler.
        command: String,
        /// The system's reason.
        source: io::Error,
    },
    /// It runs, but is of no [`Family`].
    #[error(
        "`{command}` is not GCC, Clang or rustc: name one of those with --compiler, or tune its \
         options as parameters of a --build command\n{message}"
    )]
    Unknown {
        /// The program.
        command: String,
        /// What it answered.
        message: String,
    },
    /// The compiler's driver for a language is not installed.
    #[error(
        "`{command}` has no {language} compiler beside it: install one, or name it with --compiler"
    )]
    NoDriver {
        /// The compiler.
        command: String,
        /// The language that it lacks.
        language: Language,
    },
    /// Time ran out, or the user interrupted.
    #[error("interrupted while asking the compiler about itself")]
    Cancelled,
}

impl Compiler {
    /// Identifies a compiler from any of its drivers or wrappers: `gcc-12`, `c++`, `mpifort`.
    pub fn detect(command: &str, supervisor: &Supervisor) -> Result<Self, CompilerError> {
        let path = which::which(command).map_err(|_| CompilerError::NotFound(command.into()))?;
        let is_rustc =
            path.file_name().and_then(OsStr::to_str).is_some_and(|n| n.starts_with("rustc"));
        let args: &[&str] =
            if is_rustc { &["-vV"] } else { &["-v", "-dM", "-E", "-x", "c", "/dev/null"] };
        let answer = ask(query(command).args(args), supervisor)?;
        let stdout = String::from_utf8_lossy(&answer.stdout);
        let stderr = String::from_utf8_lossy(&answer.stderr);
        let described = if is_rustc { describe_rustc(&stdout) } else { describe(&stdout, &stderr) };
        let Some(description) = described else {
            let message = if answer.succeeded() { String::new() } else { answer.message() };
            return Err(CompilerError::Unknown { command: command.into(), message });
        };
        Ok(Self {
            command: command.into(),
            identity: description.identity(&path),
            family: description.family,
            version: description.version,
            target: description.target,
            rustflags: None,
            packages: Packages::default(),
            meson_commands: BTreeMap::new(),
            exceptions: Exceptions::default(),
        })
    }

    /// The same compiler's driver for a language: `g++-12` for `gcc-12`, `mpifort` for `mpicc`.
    pub fn driver(&self, language: Language) -> Result<String, CompilerError> {
        drivers::siblings(&self.command, self.family, language)
            .into_iter()
            .find(|sibling| which::which(sibling).is_ok())
            .ok_or_else(|| CompilerError::NoDriver { command: self.command.clone(), language })
    }

    /// The first part of [`version`](Self::version), or 0 if that is no number.
    pub fn major_version(&self) -> u32 {
        self.version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
    }

    /// The first part of [`target`](Self::target), such as `x86_64`.
    pub fn architecture(&self) -> &str {
        self.target.split('-').next().unwrap_or_default()
    }

    /// Whether it takes the same options as another compiler, and builds for the same machine.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.family, &self.target) == (other.family, &other.target)
    }

    /// Whether it builds for another kind of machine than this one.
    pub fn is_cross(&self) -> bool {
        self.architecture() != std::env::consts::ARCH || !self.target.contains("linux")
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} {})", self.command, self.family, self.version)
    }
}

/// A compiler process whose answer is parsed: untranslated, unwrapped and never from ccache.
pub(crate) fn query(command: &str) -> Process {
    let mut process =
        Process::new(command).limits(Limits { time: Some(QUERY_TIME), ..Limits::default() });
    for (name, value) in
        [("LC_ALL", "C"), ("LANGUAGE", "C"), ("COLUMNS", "1000"), ("CCACHE_DISABLE", "1")]
    {
        process.env.push((name.into(), Some(value.into())));
    }
    process
}

/// Runs a [`query`] to its end.
pub(crate) fn ask(process: Process, supervisor: &Supervisor) -> Result<Finished, CompilerError> {
    let command = process.program.to_string_lossy().into_owned();
    let finished =
        supervisor.run(&process).map_err(|source| CompilerError::Start { command, source })?;
    if finished.ending == Ending::Cancelled { Err(CompilerError::Cancelled) } else { Ok(finished) }
}

/// The names and values in the output of `-dM -E`.
pub(crate) fn macros(text: &str) -> BTreeMap<&str, &str> {
    text.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' ')).collect()
}

/// What a compiler says of itself.
struct Description {
    family: Family,
    version: String,
    target: String,
    /// The version with the vendor's patch level.
    build: String,
    /// The program that does the work, behind any driver or wrapper.
    backend: Option<PathBuf>,
}

impl Description {
    fn identity(&self, driver: &Path) -> String {
        let stamps: Vec<_> = [Some(driver), self.backend.as_deref()]
            .into_iter()
            .filter_map(|path| path?.metadata().ok())
            .map(|file| (file.len(), file.mtime(), file.mtime_nsec()))
            .collect();
        let facts = format!("{} {} {stamps:?}", self.build, self.target);
        blake3::hash(facts.as_bytes()).to_hex()[..32].into()
    }
}

fn describe(definitions: &str, log: &str) -> Option<Description> {
    let macros = macros(definitions);
    let (family, parts) = if macros.contains_key("__clang__") {
        (Family::Clang, ["__clang_major__", "__clang_minor__", "__clang_patchlevel__"])
    } else if GCC_IMITATORS.iter().any(|name| macros.contains_key(name)) {
        return None;
    } else {
        (Family::Gcc, ["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"])
    };
    let version: Option<Vec<_>> = parts.iter().map(|part| macros.get(part).copied()).collect();
    let backend_command = log.lines().find(|line| line.starts_with(' ') && line.contains("cc1"));
    Some(Description {
        family,
        version: version?.join("."),
        target: field(log, "Target: ")?,
        build: log.lines().find(|line| line.contains(" version "))?.into(),
        backend: backend_command.and_then(|line| shlex::Shlex::new(line).next()).map(Into::into),
    })
}

fn describe_rustc(text: &str) -> Option<Description> {
    Some(Description {
        family: Family::Rustc,
        version: field(text, "release: ")?,
        target: field(text, "host: ")?,
        build: text.into(),
        backend: None,
    })
}

/// The rest of the first line that starts with `label`.
pub(crate) fn field(text: &str, label: &str) -> Option<String> {
    text.lines().find_map(|line| line.strip_prefix(label)).map(|value| value.trim().into())
}
