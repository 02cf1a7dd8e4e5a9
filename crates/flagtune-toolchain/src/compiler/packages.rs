//! The parts of a Cargo project that cannot take a delta as it stands.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Compiler;
use crate::build::exceptions::Hold;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Packages {
    /// Those that a profile holds at a lower level than the rest, with the flags that keep them so.
    pub held: BTreeMap<String, Vec<String>>,
    /// Present if build scripts compile C or C++ that a delta can reach.
    pub c_code: Option<CTuning>,
    /// The profile that maturin has Cargo build an extension with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
}

impl Packages {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// How the C and C++ of build scripts is tuned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CTuning {
    pub route: CRoute,
    /// Whether the processor that a delta may name has AVX2. A C compiler may not know its name.
    pub native_has_avx2: bool,
    /// Present if one compiler builds all of it, and scripts on `PATH` can stand in for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler: Option<Box<CCompiler>>,
    /// The baseline's level for each source. The `cc` crate would give even one that is left alone
    /// the level of its package.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub levels: BTreeMap<String, String>,
    /// The sources that are left alone for a flag of their own.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub own_choices: BTreeSet<String>,
    /// Whether there are no others.
    #[serde(default)]
    pub is_all_left_alone: bool,
}

/// The compiler that build scripts run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CCompiler {
    pub compiler: Compiler,
    /// Those by which they call it.
    pub names: BTreeSet<String>,
    pub hold: Hold,
    /// `None` unless it can be trained in the same run as the Rust.
    pub counting: Option<Counting>,
}

/// How a C compiler's profile is made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Counting {
    /// By the runtime of this GCC, which writes a file for each source.
    Gcc(String),
    /// By rustc's runtime, from whose files this `llvm-profdata` makes one that Clang can read.
    Clang(String),
}

impl Compiler {
    /// The compiler of a Cargo project's build scripts, if another could take its place.
    pub fn of_build_scripts(&self) -> Option<&Self> {
        Some(&self.packages.c_code.as_ref()?.compiler.as_ref()?.compiler)
    }
}

/// How flags get to the compiler that a build script runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CRoute {
    /// In `CFLAGS` and `CXXFLAGS`, which Cargo's configuration can set.
    Variables,
    /// Through scripts with these names on `PATH`, which can also leave some files alone.
    Path { names: BTreeSet<String>, hold: Hold },
}
