//! The options of an installed compiler that are worth searching, and how to spell them.
//!
//! The data files say what each option is (`table`). The compiler says which of them it has and
//! what state they are in (`help`, `native`, `probe`). The baseline's own flags say which must be
//! left alone (`baseline`). `discover` puts the three together.

mod baseline;
mod cache;
mod class;
mod classify;
mod discover;
mod draft;
mod edits;
mod flags;
mod help;
mod levers;
mod naming;
mod native;
mod probe;
mod screen;
pub(crate) mod spelling;
mod table;
mod values;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use class::{Class, UnknownClass};
pub use classify::classes_of;
pub use flags::Flags;
pub use native::standard_levels;
pub use spelling::level;

use crate::{CompilerError, Language};

/// What the options are wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// A faster program.
    Speed,
    /// A smaller one.
    Size,
    /// One within a limit on the other, or the trade-off between them.
    Both,
}

impl Goal {
    /// The items that serve it. For both aims they alternate, so that each has its best early.
    fn choose<'a, T>(self, speed: &'a [T], size: &'a [T]) -> Vec<&'a T> {
        let lists: &[&[T]] = match self {
            Self::Speed => &[speed],
            Self::Size => &[size],
            Self::Both => &[speed, size],
        };
        let ranks = 0..speed.len().max(size.len());
        ranks.flat_map(|rank| lists.iter().filter_map(move |list| list.get(rank))).collect()
    }
}

/// The program and the user's wishes, as far as they shape a [`Catalogue`].
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Each distinct list of flags that the units are compiled with, without inputs and outputs.
    pub baselines: &'a [Vec<String>],
    /// The languages of those units.
    pub languages: &'a BTreeSet<Language>,
    /// The classes to try besides [`Class::Safe`].
    pub allow: &'a BTreeSet<Class>,
    /// Whether to keep the baseline's instruction set.
    pub portable: bool,
    /// A level or a processor whose instructions are the most that may be used.
    pub target: Option<&'a str>,
    /// Whether the program calls `fma`, and so has a use for the instruction.
    pub calls_fma: bool,
    /// Flags to try whatever the tables say.
    pub include: &'a [String],
    /// Globs of options not to try.
    pub exclude: &'a [String],
    /// What to optimise.
    pub goal: Goal,
    /// A folder in which to keep the compiler's answers.
    pub cache: Option<&'a Path>,
}

/// The options of one compiler for one program. Made by [`Catalogue::discover`].
#[derive(Clone, Debug, PartialEq)]
pub struct Catalogue {
    /// What the search may change.
    pub knobs: Vec<Knob>,
    /// What it may not, and why.
    pub left_out: Vec<LeftOut>,
    /// Known strong moves, most promising first.
    pub levers: Vec<Lever>,
    /// The patterns of [`Request::exclude`] that match none of the compiler's options.
    pub idle_exclusions: Vec<String>,
    companions: flags::Companions,
    /// What each knob was made from.
    drafts: Vec<draft::Draft>,
    /// The key of each flag that the baseline has, but for its level.
    spelled: BTreeSet<String>,
}

/// One option and the values to try for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Knob {
    /// Stable and unique, as a user would say it: `-funroll-loops`, `--param=max-unroll-times`.
    pub name: String,
    /// Shared by options that act on the same thing.
    pub group: String,
    /// What it may change besides speed and size.
    pub class: Class,
    /// Whether every file and the link must agree on it.
    pub whole_program: bool,
    /// A prior that it matters: 1 is ordinary, and 0 leaves it to levers.
    pub weight: f64,
    /// What it can be set to.
    pub values: Values,
}

/// The values of a [`Knob`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Values {
    /// The words of each choice. The first is empty, and leaves the baseline as it is.
    Choice(Vec<Vec<String>>),
    /// A whole number.
    Integer {
        /// The words that spell it; the number is appended to the last.
        prefix: Vec<String>,
        /// The least value to try.
        low: i64,
        /// The greatest value to try.
        high: i64,
        /// The baseline's value, which is spelled with no words.
        default: i64,
        /// Whether ratios between values matter, not differences.
        log: bool,
    },
}

/// An option that is not tried.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    /// The option.
    pub name: String,
    /// Why not, as a phrase that follows the name.
    pub reason: String,
}

/// Settings that often pay together, to be tried on top of the best so far.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lever {
    /// A few words; for the lever of an allowed class, that class.
    pub name: String,
    /// Knob indices and their values.
    pub settings: Vec<(usize, i64)>,
    /// Whether it slows every later build, and so is tried only on the search's answer.
    pub late: bool,
}

/// Why there is no [`Catalogue`].
#[derive(Debug, thiserror::Error)]
pub enum CatalogueError {
    /// Time ran out, or the user interrupted.
    #[error("interrupted while asking the compiler about its options")]
    Cancelled,
    /// The compiler could not be started.
    #[error(transparent)]
    Compiler(CompilerError),
    /// The compiler fails without any option of ours.
    #[error("`{command}` cannot compile a trivial program; check its installation:\n{message}")]
    Broken {
        /// The compiler.
        command: String,
        /// Its own words.
        message: String,
    },
    /// A flag given with `--include` cannot be used.
    #[error("cannot use `--include {flag}`: {message}")]
    Include {
        /// As the user gave it.
        flag: String,
        /// The reason, in the compiler's words where it has any.
        message: String,
    },
    /// The compiler does not know the [target](Request::target).
    #[error(
        "`{command}` does not know the --target {target}; name a level such as x86-64-v3, or a \
         processor that its -march takes, such as haswell"
    )]
    Target {
        /// The compiler.
        command: String,
        /// As the user gave it.
        target: String,
    },
    /// A temporary file could not be written.
    #[error("cannot write a test program to the temporary folder; check TMPDIR: {0}")]
    Io(#[from] io::Error),
}

impl From<CompilerError> for CatalogueError {
    fn from(error: CompilerError) -> Self {
        match error {
            CompilerError::Cancelled => Self::Cancelled,
            other => Self::Compiler(other),
        }
    }
}
