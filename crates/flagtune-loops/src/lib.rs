//! Finds how the loops of a C or C++ file can be fused or restructured, proves it, and writes the patch.
//!
//! Clang's syntax tree and the source text go in. [`Fusion`]s, [`Nest`]s with their [`Rewrite`]s, and
//! [`Refusal`]s come out. Nothing is run here, so whether a change pays is for the caller to measure.
//!
//! Loops are walked symbolically, into the functions that they call. That gives every read and write
//! as a place whose indices are polynomials, with the linear constraints under which it happens. A
//! change reorders some pairs of them. Each such pair must be proved never to meet, or be kept apart
//! by a condition that the patch tests at run time, with the original loops as the other branch. The
//! walk knows a fixed list of constructs, so an unforeseen one can only cause a refusal.

mod assumptions;
mod formula;
mod fusion;
mod inline;
mod linear;
mod names;
mod nest;
mod patch;
mod place;
mod poly;
mod proof;
mod refusal;
mod region;
mod style;
mod syntax;
mod walk;

pub use crate::assumptions::Assumptions;
pub use crate::fusion::{Findings, Fusion, Kind, Traffic};
pub use crate::nest::{Machine, Nest, Quest, Rewrite, Size, Transformation};
pub use crate::patch::{Change, apply, unified_diff};
pub use crate::refusal::Refusal;
pub use crate::syntax::Unit;

/// The arguments with which Clang prints what [`Unit::read`] takes.
pub const DUMP_ARGUMENTS: [&str; 4] =
    ["-fsyntax-only", "-Wno-everything", "-Xclang", "-ast-dump=json"];

/// The arguments with which a compiler prints what [`Unit::compared`] takes.
pub const PREPROCESS_ARGUMENTS: [&str; 3] = ["-E", "-dD", "-w"];
