//! Compilers, their options and candidate builds for flagtune.

mod build;
mod cargo;
mod compiler;
pub mod export;
mod options;
mod passes;
mod patch;
pub mod python;
mod workspace;

pub use build::{
    BuildError, Built, CargoTarget, Compilation, Compiled, Context, Delta, Exported, Facts,
    Freedom, Freedoms, Installed, Installer, Linked, Method, Orderable, Profile, Program,
    Reorderer, Replacement, Subject, Train, Unit, WHOLE_VECTORS, find_bolt, hardened_apart,
    is_link_only, layout_flags, link_with, links_statically, may_call_builtin, prepare,
    reordering_time, substitute, why_no_profiles, why_unmixable,
};
pub use cargo::c_compiler_flags;
pub use compiler::{Compiler, CompilerError, Family, InstructionSet, Language};
pub use flagtune_pipeline::Edit;
pub use options::spelling::words_by_flag;
pub use options::{
    Catalogue, CatalogueError, Class, Flags, Goal, Knob, LeftOut, Lever, Request, UnknownClass,
    Values, classes_of, level, standard_levels,
};
pub use passes::{Passes, find_opt, repertoire, rules_out_ordering};
pub use patch::{PatchError, apply_patch, reverse_patch, touches_line};
pub use workspace::{
    FileObserver, Layout, Place, Workspace, below, copy_file, is_tool_state, remove,
};
