//! Compilers, their options and candidate builds for flagtune.

mod compiler;
mod options;

pub use compiler::{Compiler, CompilerError, Family, Language};
pub use options::{
    Catalogue, CatalogueError, Class, Flags, Goal, Knob, LeftOut, Lever, Request, UnknownClass,
    Values, level,
};
