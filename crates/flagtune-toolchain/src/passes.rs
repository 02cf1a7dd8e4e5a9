//! The order of LLVM's passes, for which Clang has no option.
//!
//! A source is compiled in three steps instead: Clang writes unoptimised bitcode, `opt` runs a
//! pipeline on it, and Clang generates code from the result.

use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;

use flagtune_measure::Supervisor;
use flagtune_pipeline::{Edit, Pipeline, Repertoire};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::compiler::{ask, query};
use crate::{BuildError, Compiler, Family};

/// Turns Clang's own optimiser off, but not its code generator's.
pub(crate) const NO_PASSES: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];

/// Passes go by the order of a value's uses, which bitcode keeps only when asked.
pub(crate) const TO_BITCODE: [&str; 3] = ["-emit-llvm", "-Xclang", "-emit-llvm-uselists"];

/// Prints the pipeline to stdout, and the command of the compiler proper to stderr.
pub(crate) const PRINT_PIPELINE: [&str; 8] =
    ["-v", "-w", "-mllvm", "-print-pipeline-passes", "-c", "-x", "ir", "/dev/null"];

/// Prefixes of the flags for which Clang sets up passes in ways that a pipeline's text cannot say.
pub(crate) const OWN_PASSES: [&str; 14] = [
    "--coverage",
    "-coverage",
    "-fauto-profile",
    "-fcs-profile",
    "-ffat-lto-objects",
    "-flto",
    "-fmemory-profile",
    "-fpass-plugin",
    "-fplugin",
    "-fprofile-",
    "-fpseudo-probe",
    "-fsanitize=",
    "-fsanitize-coverage",
    "-ftest-coverage",
];

/// What `-O3` gives the inliner and the unroller. The printed pipeline leaves it out.
const LEVEL_3: [&str; 3] = [
    "-inlinedefault-threshold=250",
    "-locally-hot-callsite-threshold=525",
    "-unroll-threshold-default=300",
];

/// The order of passes for one source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passes {
    /// How it differs from Clang's own.
    pub edits: Vec<Edit>,
    /// The whole of it, for `opt -passes=`.
    pub pipeline: String,
    /// The options that set `opt` up as Clang sets itself up.
    pub options: Vec<String>,
}

impl Passes {
    /// All of `opt`'s arguments but its input and output.
    pub(crate) fn arguments(&self) -> Vec<String> {
        self.options.iter().cloned().chain([format!("-passes={}", self.pipeline)]).collect()
    }
}

impl fmt::Display for Passes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.edits.iter().map(Edit::to_string).collect::<Vec<_>>().join(", "))
    }
}

/// The passes that edits may touch, and the edits known to pay. Of these, use one that is
/// [experimental](flagtune_pipeline::Pass::experimental) only with the user's permission.
pub fn repertoire() -> &'static Repertoire {
    static REPERTOIRE: LazyLock<Repertoire> = LazyLock::new(|| {
        toml::from_str(include_str!("../data/passes.toml")).expect("the tests read this file")
    });
    &REPERTOIRE
}

/// Whether a file that is compiled with this flag must keep Clang's own passes.
pub fn rules_out_ordering(flag: &str) -> bool {
    OWN_PASSES.iter().any(|prefix| flag.starts_with(prefix))
}

/// The `opt` of the same version as `compiler`. A refusal is a phrase that says why there is none.
pub fn find_opt(compiler: &Compiler, supervisor: &Supervisor) -> Result<PathBuf, BuildError> {
    let refuse = |why: String| Err(BuildError::Refused(why));
    if compiler.family != Family::Clang {
        return refuse(format!("{} runs its passes in a fixed order", compiler.family));
    }
    let says = |command: &str, option: &str| {
        let answer = ask(query(command).arg(option), supervisor)?;
        Ok::<_, BuildError>(String::from_utf8_lossy(&answer.stdout).into_owned())
    };
    let version = &compiler.version;
    let fix = format!("install LLVM {version}'s tools");
    let Ok(opt) = which::which(says(&compiler.command, "-print-prog-name=opt")?.trim()) else {
        return refuse(format!("{} has no `opt` beside it; {fix}", compiler.command));
    };
    if !says(&opt.to_string_lossy(), "--version")?.contains(&format!("version {version}")) {
        return refuse(format!("{} is of another version than Clang; {fix}", opt.display()));
    }
    Ok(opt)
}

/// The options for `opt` that follow from what `clang -v` logged.
pub(crate) fn opt_options(compiler: &Compiler, log: &str) -> Vec<String> {
    // LLVM 21 renamed glibc's vector library.
    let libmvec = if compiler.major_version() < 21 { "LIBMVEC-X86" } else { "LIBMVEC" };
    let command = log.lines().find(|line| line.contains(" -cc1 ")).unwrap_or_default();
    let words = shlex::split(command).unwrap_or_default();
    let level = words.iter().rfind(|word| word.starts_with("-O"));
    let is_level_3 = level.is_some_and(|level| level == "-O3" || level == "-Ofast");
    let own = words.windows(2).filter_map(|pair| match (pair[0].as_str(), pair[1].as_str()) {
        ("-mllvm", "-print-pipeline-passes") => None,
        ("-mllvm", option) => Some(option.into()),
        ("-mrelocation-model", model) => Some(format!("-relocation-model={model}")),
        (_, "-fveclib=libmvec") => Some(format!("-vector-library={libmvec}")),
        _ => None,
    });
    LEVEL_3.into_iter().filter(|_| is_level_3).map(String::from).chain(own).collect()
}

/// The pipelines that a printed one may stand for, likeliest first.
pub(crate) fn readings(printed: &str) -> Vec<Pipeline> {
    // LLVM 19 prints this pass like any other, but runs it only on the few loops that ask for it.
    static ON_DEMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(indvars),simple-loop-unswitch<[^>]*>").expect("a valid pattern")
    });
    let printed = printed.trim();
    let texts = [ON_DEMAND.replace(printed, "$1"), printed.into()];
    let mut readings: Vec<_> = texts.iter().filter_map(|text| text.parse().ok()).collect();
    readings.dedup();
    readings
}
