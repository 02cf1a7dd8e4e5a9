//! An answer as a list of steps.

mod kind;
mod ladder;

pub use self::kind::{Kind, UnknownKind};
pub use self::ladder::Rung;
