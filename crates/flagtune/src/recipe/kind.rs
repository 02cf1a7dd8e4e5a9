//! The kinds of step that a recipe can have.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What a step of a recipe changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Another installed compiler, or another version.
    Compiler,
    /// The instruction set.
    Isa,
    /// Options, for the program or for one file.
    Flags,
    /// The order of LLVM's passes.
    Passes,
    /// Link-time optimisation.
    Lto,
    /// A profile of the workloads.
    Pgo,
    /// Calls through the PLT, static linking, symbol binding or the linker.
    Link,
    /// Huge pages, malloc's thresholds or the allocator.
    Memory,
    /// OpenMP's threads, their binding and their waiting.
    Runtime,
    /// The order of the code in the linked program.
    Layout,
    /// A patch that restructures loops.
    Loops,
}

impl Kind {
    /// Every kind, in order.
    pub const ALL: [Self; 11] = [
        Self::Compiler,
        Self::Isa,
        Self::Flags,
        Self::Passes,
        Self::Lto,
        Self::Pgo,
        Self::Link,
        Self::Memory,
        Self::Runtime,
        Self::Layout,
        Self::Loops,
    ];

    /// The kind of step that a compiler's flag, or the name of its option, makes.
    pub(crate) fn of_option(option: &str) -> Self {
        let is_any = |names: &[&str]| names.iter().any(|name| option.starts_with(name));
        if is_any(&["-march", "-mcpu", "-Ctarget-cpu"]) {
            Self::Isa
        } else if ["-flto", "-Clto"].contains(&option.split('=').next().unwrap_or(option)) {
            Self::Lto
        } else if is_any(&["-fplt", "-fno-plt", "-Wl,-Bsymbolic"])
            || option.ends_with("semantic-interposition")
        {
            Self::Link
        } else {
            Self::Flags
        }
    }

    /// Whether it is among the `only` kinds, if any are named, and not among those to go `without`.
    pub(crate) fn is_chosen(self, only: &[Self], without: &[Self]) -> bool {
        (only.is_empty() || only.contains(&self)) && !without.contains(&self)
    }

    /// What the command line calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compiler => "compiler",
            Self::Isa => "isa",
            Self::Flags => "flags",
            Self::Passes => "passes",
            Self::Lto => "lto",
            Self::Pgo => "pgo",
            Self::Link => "link",
            Self::Memory => "memory",
            Self::Runtime => "runtime",
            Self::Layout => "layout",
            Self::Loops => "loops",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A word that names no kind of step.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a kind of step; choose from {all}", all = Kind::ALL.map(Kind::name).join(", "))]
pub struct UnknownKind(String);

impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(text: &str) -> Result<Self, UnknownKind> {
        let named = Self::ALL.into_iter().find(|kind| kind.name() == text);
        named.ok_or_else(|| UnknownKind(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_has_one_name_on_the_command_line_and_in_files() {
        for kind in Kind::ALL {
            assert_eq!(kind.to_string().parse::<Kind>().unwrap(), kind);
            assert_eq!(serde_json::to_value(kind).unwrap(), kind.name());
        }
        let error = "profile".parse::<Kind>().unwrap_err().to_string();
        assert!(error.starts_with("`profile` is not a kind of step; choose from compiler, isa,"));
    }
}
