//! The parts of a Cargo project that cannot take a delta as it stands.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::build::exceptions::Hold;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Packages {
    /// Those that a profile holds at a lower level than the rest, with the flags that keep them so.
    pub held: BTreeMap<String, Vec<String>>,
    /// Present if build scripts compile C or C++ that a delta can reach.
    pub c_code: Option<CTuning>,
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
