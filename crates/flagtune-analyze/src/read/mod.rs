//! Turns a compiler's text into graphs.

mod builder;
mod builtin;
mod gimple;
mod llvm;
mod text;

use flagtune_toolchain::Family;

use crate::graph::Function;

/// The functions defined in a dump that was written with [`dump_flags`](crate::dump_flags).
///
/// Compilers add syntax with every release, so this cannot fail: a statement that is not
/// understood becomes [`Operation::Other`](crate::graph::Operation::Other).
pub fn parse(family: Family, dump: &str) -> Vec<Function> {
    match family {
        Family::Gcc => gimple::parse(dump),
        Family::Clang | Family::Rustc => llvm::parse(dump),
    }
}
