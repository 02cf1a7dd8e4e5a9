//! Finds the loops of a C or C++ file that can be fused, proves it, and writes the patch.
//!
//! Clang's syntax tree and the source text go in; [`Fusion`]s and [`Refusal`]s come out. Nothing is
//! run here, so whether a fusion pays is for the caller to measure.
//!
//! A run of statements is walked symbolically, into the functions that it calls, which gives every
//! read and write as a place whose indices are polynomials. A fusion reorders some pairs of them.
//! Each such pair must be proved never to meet, or be kept apart by a condition that the patch tests
//! at run time, with the original loops as the other branch. The walk knows a fixed list of
//! constructs, so an unforeseen one can only cause a refusal.

mod adjacent;
mod find;
mod inline;
mod names;
mod patch;
mod place;
mod poly;
mod proof;
mod refusal;
mod region;
mod rewrite;
mod staged;
mod syntax;
mod traffic;
mod walk;

pub use crate::find::{Assumptions, Findings};
pub use crate::patch::{Fusion, Kind, apply, unified_diff};
pub use crate::refusal::Refusal;
pub use crate::syntax::Unit;
pub use crate::traffic::Traffic;

/// The arguments with which Clang prints what [`Unit::read`] takes.
pub const DUMP_ARGUMENTS: [&str; 4] =
    ["-fsyntax-only", "-Wno-everything", "-Xclang", "-ast-dump=json"];

/// The arguments with which a compiler prints what [`Unit::compared`] takes.
pub const PREPROCESS_ARGUMENTS: [&str; 3] = ["-E", "-dD", "-w"];
