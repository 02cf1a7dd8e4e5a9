//! How a candidate differs from the baseline.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Compiler, Passes};

/// Compiles and links get the same flags, and this keeps Clang from warning of the other's.
pub(crate) const QUIET_CLANG: &str = "-Qunused-arguments";

/// How a candidate differs from the baseline, which is the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delta {
    /// A compiler to use instead of the baseline's.
    pub compiler: Option<Compiler>,
    /// Flags after the baseline's, on every compile and link.
    pub flags: Vec<String>,
    /// Flags after those, by [`Unit::source`](super::Unit::source).
    pub files: BTreeMap<String, Vec<String>>,
    /// Sources that get no profile, and of the flags for every compile only those on which all files
    /// must agree, such as macros. They still get their own.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub held: BTreeSet<String>,
    /// The held sources that the baseline's compiler builds, although the delta has another.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unreplaced: BTreeSet<String>,
    /// The order of LLVM's passes, where it is not Clang's own, by source.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub passes: BTreeMap<String, Passes>,
    /// A unified diff for `patch -p1`, by the path below the root of the file that it changes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub patches: BTreeMap<String, String>,
    /// Whether to optimise with a profile of the workloads.
    pub pgo: bool,
    /// The image whose code a [`Reorderer`](super::Reorderer) is to reorder: in a project its path below
    /// the root, and otherwise its file name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<String>,
    /// Values for `{name}` in the build command or the sources' flags.
    pub parameters: BTreeMap<String, String>,
}

impl Delta {
    /// Leaves these sources as the baseline builds them.
    pub fn hold<'a>(&mut self, sources: impl IntoIterator<Item = &'a String>) {
        for source in sources {
            self.files.remove(source);
            self.passes.remove(source);
            self.held.insert(source.clone());
            self.unreplaced.extend(self.compiler.is_some().then(|| source.clone()));
        }
    }

    /// The `baseline`'s parameters with this delta's values.
    pub(crate) fn parameters_over(
        &self,
        baseline: &BTreeMap<String, String>,
    ) -> BTreeMap<String, String> {
        baseline.clone().into_iter().chain(self.parameters.clone()).collect()
    }
}

/// Flags that win over earlier ones without a warning: each macro is undefined before it is set.
pub(crate) fn overriding<'a>(flags: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for flag in flags {
        let definition = flag.strip_prefix("-D").filter(|rest| !rest.is_empty());
        let name = definition.and_then(|definition| definition.split(['=', '(']).next());
        words.extend(name.map(|name| format!("-U{name}")));
        words.push(flag.clone());
    }
    words
}
