//! Compilers, their options and candidate builds for flagtune.

mod build;
mod cargo;
mod compiler;
pub mod export;
mod options;
mod workspace;

pub use build::{
    BuildError, Built, CargoTarget, Compilation, Context, Exported, Facts, Installed, Linked,
    Method, Program, Recipe, Subject, Train, Unit, prepare, substitute,
};
pub use compiler::{Compiler, CompilerError, Family, Language};
pub use options::{
    Catalogue, CatalogueError, Class, Flags, Goal, Knob, LeftOut, Lever, Request, UnknownClass,
    Values, level,
};
pub use workspace::{Layout, Workspace};
