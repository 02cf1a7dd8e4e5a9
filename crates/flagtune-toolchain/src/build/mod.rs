//! Builds candidates.
//!
//! Sources and projects both become a [graph](graph) of compile, archive and link steps. A candidate
//! is a [replay](replay) of that graph with the tuned flags last, in which every step whose command
//! and inputs have been seen before is answered from a [store](store).

pub(crate) mod attribute;
pub(crate) mod built;
mod bystanders;
pub(crate) mod commands;
mod compilation;
mod delta;
pub(crate) mod depfile;
mod error;
pub(crate) mod exceptions;
mod exported;
mod fortran;
mod freedom;
pub(crate) mod graph;
mod hardening;
pub(crate) mod inspect;
mod install;
pub(crate) mod invocation;
mod layout;
mod ledger;
pub(crate) mod link_flags;
mod mixing;
pub(crate) mod plain_path;
pub(crate) mod profile;
mod project;
mod proof;
mod record;
mod replacement;
mod replay;
mod seeds;
mod sources;
pub(crate) mod store;
pub(crate) mod substitute;
pub(crate) mod tool;
pub(crate) mod untuned;
mod whole;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flagtune_measure::{Image, Samples, Supervisor};
use serde::{Deserialize, Serialize};

use crate::cargo::Cargo;
use crate::export::{Answer, Format};
use crate::python::maturin_manifest;
use crate::{Compiler, Language, Workspace};

pub use attribute::Linked;
pub use built::Built;
pub use compilation::Compilation;
pub use delta::Delta;
pub(crate) use delta::{QUIET_CLANG, overriding};
pub use error::BuildError;
pub(crate) use error::Doing;
pub use exported::Exported;
pub use freedom::{Freedom, Freedoms, WHOLE_VECTORS, may_call_builtin};
pub use hardening::hardened_apart;
pub use install::{Installed, Installer};
use layout::NO_LAYOUT_VARIABLE;
pub use layout::{
    LAYOUT_FILE, LAYOUT_PROFILE, Reorderer, find_bolt, layout_flags, reordering_time,
};
pub use link_flags::{is_link_only, link_with, links_statically};
pub use mixing::why_unmixable;
pub use profile::{Profile, why_no_profiles};
pub use replacement::Replacement;
use replay::IMAGE_SHARE;
pub(crate) use replay::image_store;
pub use replay::{Compiled, Orderable};
pub use substitute::substitute;

/// What is tuned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    /// Files that one compiler command turns into a program.
    Sources {
        /// Sources, objects and libraries, relative to the root or absolute.
        sources: Vec<String>,
        /// The baseline's flags, with its level.
        flags: Vec<String>,
        /// Any driver of the compiler; by default `$CC` or `cc`, or their like for the language.
        compiler: Option<String>,
    },
    /// Whatever a shell command builds.
    Project {
        /// The command.
        build: String,
    },
    /// A target of a Cargo package.
    Cargo {
        /// The target.
        target: CargoTarget,
        /// More arguments for Cargo.
        args: Vec<String>,
    },
}

/// A target of a Cargo package, by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CargoTarget {
    /// A program.
    Bin(String),
    /// A benchmark.
    Bench(String),
}

/// Where and within what limits candidates are built.
#[derive(Clone)]
pub struct Context {
    /// The private copy.
    pub workspace: Arc<Workspace>,
    /// Runs the compilers.
    pub supervisor: Supervisor,
    /// A folder inside the study for objects, which outlives the workspace.
    pub cache: PathBuf,
    /// The bytes of disk that objects and images may take, beyond those in use.
    pub cache_limit: u64,
    /// The bytes of memory that one step of a candidate's build may take.
    pub memory_limit: Option<u64>,
    /// The baseline's values for `{name}` in the build command or the flags.
    pub parameters: BTreeMap<String, String>,
    /// The flags of the user's parameters at their defaults, placed before every delta's.
    pub baseline_flags: Vec<String>,
    /// Any text that changes when the training does, such as its commands. Kept profiles are void
    /// once it has changed.
    pub training: String,
    /// The files that the training reads, which are known once it has run. A change to any of them
    /// voids kept profiles too.
    pub training_inputs: Arc<OnceLock<Vec<PathBuf>>>,
}

/// A source file that can have flags of its own.
#[derive(Clone, Debug)]
pub struct Unit {
    /// As the user typed it; in a project, relative to the root; in Cargo, the package.
    pub source: String,
    /// Its language.
    pub language: Language,
    /// The baseline's flags for it, without inputs and outputs.
    pub flags: Vec<String>,
    /// How long the baseline took to compile it.
    pub build_time: Duration,
}

/// What building the baseline showed.
#[derive(Clone, Debug)]
pub struct Facts {
    /// The baseline's compiler, unless it is one that flagtune does not know.
    pub compiler: Option<Compiler>,
    /// The source files that are tuned.
    pub units: Vec<Unit>,
    /// The others that are in the program, each with a phrase that says why it is left alone.
    pub untuned: BTreeMap<String, String>,
    /// Objects and archives whose code is not tuned, by paths that this process can read, each with
    /// what to call it.
    pub untuned_code: BTreeMap<PathBuf, String>,
    /// How long the baseline took to archive and link.
    pub link_time: Duration,
    /// Whether the build leaves static libraries, whose objects need machine code even under LTO.
    pub leaves_archives: bool,
    /// The programs and shared libraries that a project's build leaves, whether or not they are used, by
    /// their paths below the root.
    pub products: BTreeMap<PathBuf, Image>,
    /// The user's files that the build read, by their original absolute paths.
    pub dependencies: BTreeSet<PathBuf>,
    /// How candidates are built.
    pub method: Method,
}

/// How candidates are built.
#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    /// By running only the steps that they change.
    Replay,
    /// By running the user's whole build.
    WholeBuild {
        /// Why steps cannot be replayed.
        reason: String,
    },
    /// By Cargo, which has its own cache.
    Cargo,
}

/// Installs and runs an instrumented build, so that it writes its profile.
pub type Train<'a> = &'a dyn Fn(&Built) -> Result<(), BuildError>;

/// A subject whose baseline has been built.
pub trait Program: Send + Sync {
    /// What is known of the build.
    fn facts(&self) -> &Facts;

    /// The programs and shared libraries that a project's build leaves, relative to the root.
    fn images(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The baseline's build.
    fn baseline(&self) -> Built;

    /// Keeps the images among `used` (relative paths; `None` for all) and settles the [`Method`].
    ///
    /// Called once, before any build. Fails if the workloads use none of the images.
    fn narrow(&mut self, used: Option<&BTreeSet<PathBuf>>) -> Result<(), BuildError>;

    /// Builds a candidate, in parallel and under time limits scaled from the baseline's.
    ///
    /// It calls `train` only if the delta needs a profile and no kept one fits.
    fn build(&self, delta: &Delta, train: Train) -> Result<Built, BuildError>;

    /// Readies a [`Unit::source`] for compiling with the delta's flags and edited pass pipelines.
    ///
    /// [Refuses](BuildError::Refused), with a phrase that says why, unless it is Clang's to compile
    /// and its unedited pipeline gives plain Clang's code.
    fn orderable(&self, _delta: &Delta, _source: &str) -> Result<Orderable<'_>, BuildError> {
        Err(BuildError::Refused("it is not compiled by Clang".into()))
    }

    /// Builds afresh from the rendered export alone, with the project's own tools.
    ///
    /// It uses the answer's profile, unless the build cannot find that one's files and another has
    /// to be trained. [`Built::profile`] tells which.
    fn build_exported(
        &self,
        format: Format,
        answer: &Answer,
        train: Train,
    ) -> Result<Exported, BuildError>;

    /// The same, but from a [plain](crate::export::Plain) export if the build turns out to take one.
    fn build_plainest(
        &self,
        format: Format,
        answer: &Answer,
        train: Train,
    ) -> Result<Exported, BuildError> {
        self.build_exported(format, answer, train)
    }

    /// A copy of the folder as the baseline's own build left it, if that can stand for a build from
    /// the export of no change. Called before any candidate is installed.
    fn copy_of_baseline(&self) -> Result<Option<Exported>, BuildError> {
        Ok(None)
    }

    /// What puts its builds where the run command finds them.
    fn installer(&self) -> &Installer;

    /// The samples in each [`Unit::source`]; empty if they cannot be told apart, as under LTO.
    fn attribute(
        &self,
        built: &Built,
        samples: &Samples,
    ) -> Result<BTreeMap<String, u64>, BuildError> {
        attribute::attribute(built, samples, attribute::linked)
    }

    /// The image of `built` that workloads see at `path`, if there is one.
    fn linked(&self, built: &Built, path: &Path) -> Result<Option<Linked>, BuildError> {
        built.image_at(path).map(attribute::linked).transpose()
    }

    /// How the baseline compiles a [`Unit::source`]: once as a rule, but a package has crates.
    fn compilations(&self, unit: &str) -> Vec<Compilation>;
}

/// Builds the baseline.
pub fn prepare(subject: &Subject, context: Context) -> Result<Box<dyn Program>, BuildError> {
    crate::export::switch_off_launchers(&context.workspace)?;
    match subject {
        Subject::Sources { sources, flags, compiler } => {
            Ok(Box::new(sources::Sources::prepare(sources, flags, compiler.as_deref(), context)?))
        }
        Subject::Cargo { .. } => {
            Ok(Box::new(Cargo::prepare(subject, "Cargo.toml".as_ref(), context)?))
        }
        Subject::Project { build } => {
            match maturin_manifest(build, &context.workspace.layout().root) {
                Some(manifest) => Ok(Box::new(Cargo::prepare(subject, &manifest, context)?)),
                None => Ok(Box::new(project::Project::prepare(build, context)?)),
            }
        }
    }
}

/// A regular expression that is written in this crate, and so is known to be valid.
fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("a valid pattern")
}
