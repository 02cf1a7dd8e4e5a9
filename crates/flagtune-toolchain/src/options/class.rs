//! What an option may change besides speed and size.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A kind of risk that the user accepts with `--allow`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// None: always tried.
    #[default]
    Safe,
    /// The last digits of results: fused multiply-add, vector maths libraries.
    Rounding,
    /// Algebra that floating point does not obey. Includes [`Rounding`](Self::Rounding).
    FastMath,
    /// The assumption that no value is NaN or infinite.
    FiniteMath,
    /// A build that depends on a training run.
    Pgo,
    /// Layouts and conventions shared with other code.
    Abi,
    /// Guarantees of the language. Includes [`Interposition`](Self::Interposition).
    Semantics,
    /// Defences against attacks on bugs.
    Unharden,
    /// Calls inside a shared library that another library can no longer replace.
    Interposition,
    /// Another allocator than the C library's, without that one's checks of the heap.
    Allocator,
    /// The system's libraries inside the program, where they no longer get their updates.
    Static,
    /// Code that BOLT has reordered, which GNU `strip` breaks.
    Layout,
    /// More cores, for loops whose iterations are proved independent.
    Threads,
    /// Passes that their compiler ships turned off, and that are known to produce wrong code.
    Experimental,
}

impl Class {
    /// The classes that `--allow` can add.
    pub const OPTIONAL: [Self; 13] = [
        Self::Rounding,
        Self::FastMath,
        Self::FiniteMath,
        Self::Pgo,
        Self::Abi,
        Self::Semantics,
        Self::Unharden,
        Self::Interposition,
        Self::Allocator,
        Self::Static,
        Self::Layout,
        Self::Threads,
        Self::Experimental,
    ];

    /// Whether a user who allowed these classes has allowed this one.
    pub fn is_allowed_by(self, allowed: &BTreeSet<Self>) -> bool {
        self == Self::Safe
            || allowed.contains(&self)
            || (self == Self::Rounding && allowed.contains(&Self::FastMath))
            || (self == Self::Interposition && allowed.contains(&Self::Semantics))
    }

    fn choices() -> String {
        Self::OPTIONAL.map(Self::name).join(", ")
    }

    /// What `--allow` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Safe => "safe",
            Self::Rounding => "rounding",
            Self::FastMath => "fast-math",
            Self::FiniteMath => "finite-math",
            Self::Pgo => "pgo",
            Self::Abi => "abi",
            Self::Semantics => "semantics",
            Self::Unharden => "unharden",
            Self::Interposition => "interposition",
            Self::Allocator => "allocator",
            Self::Static => "static",
            Self::Layout => "layout",
            Self::Threads => "threads",
            Self::Experimental => "experimental",
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A word that names no [`Class`].
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a class; choose from {choices}", choices = Class::choices())]
pub struct UnknownClass(String);

impl FromStr for Class {
    type Err = UnknownClass;

    fn from_str(text: &str) -> Result<Self, UnknownClass> {
        let mut classes = Self::OPTIONAL.into_iter().chain([Self::Safe]);
        classes.find(|class| class.name() == text).ok_or_else(|| UnknownClass(text.into()))
    }
}
