//! Pipelines of compiler passes, edits to them, and a search over those edits. Nothing here knows
//! a compiler or does I/O.
//!
//! A candidate is never a [`Pipeline`] of its own, but a list of [`Edit`]s whose places all name the
//! pipeline that the compiler starts with. So any part of a list is a candidate too, which lets an
//! answer be shortened, and an edit that paid in one file means the same in every other.
//!
//! ```
//! use flagtune_pipeline::{Pass, Pipeline, Repertoire};
//!
//! let passes = ["hoist", "sink"].map(|name| (name.into(), Pass::default())).into();
//! let repertoire = Repertoire { passes, ..Repertoire::default() };
//! let start: Pipeline = "check,function(hoist,fold)".parse()?;
//! let edits = ["drop hoist".parse()?, "insert sink after fold".parse()?, "drop check".parse()?];
//!
//! // Only what the repertoire lists can be dropped.
//! assert_eq!(start.edited(&edits, &repertoire).to_string(), "check,function(fold,sink)");
//! # Ok::<(), flagtune_pipeline::SyntaxError>(())
//! ```

mod apply;
mod climb;
mod edit;
mod experience;
mod mutate;
mod pipeline;
mod repertoire;

pub use climb::{Climb, Finding, Memory, Proposal, Step};
pub use edit::{Edit, Place};
pub use pipeline::Pipeline;
pub use repertoire::{Aim, Pass, Repertoire, Seeds};

/// Text that is not a [`Pipeline`] or an [`Edit`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not {expected}")]
pub struct SyntaxError {
    text: String,
    expected: &'static str,
}
