//! Steps that change which libraries a program is linked with.

use serde::{Deserialize, Serialize};

use super::Kind;

/// Flags for the link that only some builds can take, and that the search therefore never sets.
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
