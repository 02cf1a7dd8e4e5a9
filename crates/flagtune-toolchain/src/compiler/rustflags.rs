//! The flags that a Cargo project gives to rustc.

use serde::{Deserialize, Serialize};

/// A project's rustflags. Cargo takes them from one origin alone, so adding to them without losing
/// any depends on which that is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rustflags {
    pub words: Vec<String>,
    pub origin: Origin,
}

/// Where rustflags come from. Each hides those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Origin {
    /// `build.rustflags`, or nowhere.
    #[default]
    Build,
    /// The `[target]` tables that match, which Cargo joins.
    Target,
    /// `RUSTFLAGS` or `CARGO_ENCODED_RUSTFLAGS`.
    Environment,
}
