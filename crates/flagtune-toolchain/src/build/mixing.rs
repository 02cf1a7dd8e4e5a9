//! Whether a file can stay with the baseline's compiler while another builds the rest.

use std::ffi::OsString;

use flagtune_measure::Records;

use super::{BuildError, Compilation, Doing, Program, link_flags};
use crate::{Compiler, Family, Language};

/// Why the baseline's object of `unit` cannot be linked with those that `other` makes, as a clause.
pub fn why_unmixable(
    program: &dyn Program,
    other: &Compiler,
    unit: &str,
) -> Result<Option<String>, BuildError> {
    for compilation in program.compilations(unit) {
        if !matches!(compilation.language, Language::C | Language::Cxx) {
            return Ok(Some("its modules suit only one compiler".into()));
        }
        if link_flags::lto(compilation.words()) == Some(true) {
            return Ok(Some("-flto leaves its code to the link".into()));
        }
        // A header may ask which compiler reads it.
        let (ours, theirs) = (records(&compilation)?, records(&compilation.with_compiler(other)?)?);
        if let Some(name) = ours.first_difference(&theirs) {
            return Ok(Some(format!("{} lays out its `{name}` otherwise", other.command)));
        }
    }
    Ok(None)
}

fn records(compilation: &Compilation) -> Result<Records, BuildError> {
    let folder = compilation.context.workspace.temporary_folder()?;
    // Without this, a class is described only in the file that defines its first method.
    let every_class = match compilation.compiler.family {
        Family::Clang => "-fstandalone-debug",
        _ => "-femit-class-debug-always",
    };
    let flags = ["-w", "-O0", "-g2", "-gno-split-dwarf", "-gz=none", every_class];
    let mut described = compilation.clone();
    described.flags.extend(flags.map(OsString::from));
    let object = described.object(folder.path())?;
    Records::read(&object).doing("read", &object)
}
