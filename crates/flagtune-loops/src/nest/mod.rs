//! Running the statements of a loop nest in another order.
//!
//! The [`model`] of a nest has its statements and the [`dependence`]s between them. A [`plan`] gives
//! each statement a new list of loops, which is a [`schedule`], and one check proves any schedule
//! legal. [`buffer`] then finds the values that need or deserve a place of their own, and [`write`]
//! works out the new bounds and the text. No operation changes, and each variable is updated in the
//! order that it was, so every bit of the result stays the same.

mod buffer;
mod cost;
mod dependence;
mod find;
mod interior;
mod model;
mod plan;
mod propose;
mod rewrite;
mod schedule;
mod write;

pub use self::cost::Machine;
pub use self::find::{Nest, Quest};
pub use self::rewrite::{Rewrite, Size, Transformation};
