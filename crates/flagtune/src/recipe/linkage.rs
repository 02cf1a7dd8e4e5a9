//! Steps that change which libraries a program is linked with.

use serde::{Deserialize, Serialize};

use super::{Kind, Recipe, Step};

/// The name of the step that brings another allocator, whether it is linked in or preloaded.
pub(crate) const ALLOCATOR: &str = "allocator";

/// Flags that only some builds can take, and that the search therefore never sets. They are for the
/// link, or choose the compiler of the C that is linked into a Rust program.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Linkage {
    pub kind: Kind,
    /// What it sets, such as `allocator`. A recipe has one step for each.
    pub name: String,
    /// The step in a few words.
    pub what: String,
    pub flags: Vec<String>,
    /// What a machine must have for it to work.
    pub needs: Option<String>,
}

impl Recipe {
    pub fn is_wholly_static(&self) -> bool {
        self.steps().any(|step| match step {
            Step::Linkage(Linkage { flags, .. }) => {
                flags.iter().any(|flag| flag == "-static" || flag == "-static-pie")
            }
            _ => false,
        })
    }

    /// Whether it asks for an allocator that its program could not load.
    pub fn has_unloadable_allocator(&self) -> bool {
        self.is_wholly_static() && self.steps().any(|it| it.name() == Some(ALLOCATOR))
    }
}
