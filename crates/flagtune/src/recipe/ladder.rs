//! A recipe's steps in order, each with the gain that has been reached by then.

use serde::{Deserialize, Serialize};

use super::Kind;

/// One step of a recipe, as it was measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rung {
    /// What the step changes.
    pub kind: Kind,
    /// The step in a few words, such as its flags.
    pub what: String,
    /// The speedup over the baseline of this step together with those before it.
    pub speedup: f64,
    /// What a build or a run must have for it, such as a compiler or a processor.
    pub needs: Vec<String>,
}
