//! Making one loop of several that follow each other.

mod adjacent;
mod find;
mod piece;
mod ranges;
mod staged;
mod traffic;

pub use self::find::Findings;
pub use self::traffic::Traffic;
use crate::patch::{Change, Edit};
use crate::region::Region;

/// How loops are fused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Their bodies run in one loop.
    Adjacent,
    /// The first's body runs on an item when the code between them first visits it, or else in the last.
    Staged,
    /// As `Staged`, and the last's body runs on an item as soon as its only visit is over.
    StagedOnce,
}

/// Loops of the main file that can become one.
#[derive(Clone, Debug, PartialEq)]
pub struct Fusion {
    /// How the loops are fused.
    pub kind: Kind,
    /// The function that they are in.
    pub function: String,
    /// Its name for the linker.
    pub symbol: String,
    /// The line of each loop.
    pub lines: Vec<usize>,
    /// Whether the patch tests something at run time, and runs the original loops if that fails.
    pub is_guarded: bool,
    /// What the loops move.
    pub traffic: Traffic,
    /// What it does to the file.
    pub change: Change,
}

impl Fusion {
    fn new(kind: Kind, region: &Region, is_guarded: bool, edits: Vec<Edit>) -> Self {
        Self {
            kind,
            function: region.site.host.name.to_string(),
            symbol: region.site.host.mangled_name.to_string(),
            lines: region.lines(),
            is_guarded,
            traffic: Traffic::of(region),
            change: Change { span: region.span.clone(), edits },
        }
    }
}
