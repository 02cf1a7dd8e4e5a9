//! What Clang saw, and the text that it saw it in.

mod dump;
mod index;
mod members;
mod node;
mod own_text;
mod preprocessed;
mod source;
mod tokens;
mod types;
mod usage;

pub use self::dump::Unit;
pub(crate) use self::index::{Function, Index};
pub(crate) use self::node::{Id, Node};
pub(crate) use self::own_text::OwnText;
pub(crate) use self::source::{Source, Span};
pub(crate) use self::types::{Type, integer};
