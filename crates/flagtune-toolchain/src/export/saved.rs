//! Exports that the user has saved in the project.
//!
//! An answer replaces the saved one, and does not add to it. So the baseline is the build without it.

use std::fs;
use std::path::Path;

use flagtune_measure::Supervisor;

use super::apply::{replace, set_up_again};
use super::{OPENING, cmake, make, meson, wrapper};
use crate::Workspace;
use crate::build::BuildError;
use crate::workspace::Generator;

const FILE_NAMES: [&str; 4] =
    [make::FILE_NAME, cmake::FILE_NAME, meson::FILE_NAME, wrapper::FILE_NAME];

/// The names of the exports that are saved in `folder`.
pub fn saved_in(folder: &Path) -> Vec<&'static str> {
    FILE_NAMES.into_iter().filter(|name| read(&folder.join(name)).is_some()).collect()
}

/// Makes the exports in the copy do nothing, while the build can still use them.
pub(crate) fn switch_off(copy: &Workspace, supervisor: &Supervisor) -> Result<(), BuildError> {
    for name in FILE_NAMES {
        let file = copy.copy().join(name);
        let Some(text) = read(&file) else { continue };
        let idle = match name {
            meson::FILE_NAME => meson::switched_off(&text),
            // It takes every command for one that has been through it already.
            wrapper::FILE_NAME => text.replacen('\n', "\nFLAGTUNE_APPLIED=1\n", 1),
            _ => String::new(),
        };
        replace(&file, idle.as_bytes())?;
    }
    for folder in copy.folders_of(Generator::Meson) {
        let options = fs::read_to_string(folder.join(meson::SAVED_OPTIONS));
        if options.is_ok_and(|options| options.contains(meson::FILE_NAME)) {
            set_up_again(&folder, copy, supervisor)?;
        }
    }
    Ok(())
}

fn read(file: &Path) -> Option<String> {
    fs::read_to_string(file).ok().filter(|text| text.contains(OPENING))
}
