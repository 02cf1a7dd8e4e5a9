//! Exports that the user has saved in the project, at its top or in an export folder.
//!
//! An answer replaces the saved one, and does not add to it. So the baseline is the build without it.

use std::fs;
use std::path::{Path, PathBuf};

use flagtune_measure::Supervisor;
use walkdir::WalkDir;

use super::apply::{replace, set_up_again};
use super::{OPENING, RECIPE_FILE, cmake, launcher, make, meson, wrapper};
use crate::Workspace;
use crate::build::{BuildError, Doing};
use crate::workspace::{Generator, files_below};

const FILE_NAMES: [&str; 4] =
    [make::FILE_NAME, cmake::FILE_NAME, meson::FILE_NAME, wrapper::FILE_NAME];

/// Folders that hold no export of the user's, though a study's may hold copies of one.
const PASSED_OVER: [&str; 3] = [".git", ".flagtune", "flagtune-scratch"];

/// The paths below `root` of the exports that are saved there.
pub fn saved_in(root: &Path) -> Vec<String> {
    let folders = [PathBuf::new()].into_iter().chain(export_folders(root));
    let files = folders.flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)));
    let exports = files.filter(|file| read(&root.join(file)).is_some());
    exports.map(|file| file.to_string_lossy().into()).collect()
}

/// Their paths below `root`.
fn export_folders(root: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(|entry| {
        entry.depth() == 0 || PASSED_OVER.iter().all(|name| entry.file_name() != *name)
    });
    let recipes = entries.flatten().filter(|it| it.depth() > 1 && it.file_name() == RECIPE_FILE);
    recipes.filter_map(move |it| Some(it.path().parent()?.strip_prefix(root).ok()?.into()))
}

/// Makes the launchers in the copy set nothing, while the workloads can still call them.
pub(crate) fn switch_off_launchers(copy: &Workspace) -> Result<(), BuildError> {
    let files =
        export_folders(copy.copy()).map(|it| copy.copy().join(it).join(launcher::LAUNCHER_FILE));
    let is_ours =
        |file: &PathBuf| fs::read_to_string(file).is_ok_and(|it| it.contains(launcher::OPENING));
    files.filter(is_ours).try_for_each(|file| replace(&file, launcher::launcher(&[]).as_bytes()))
}

/// Makes the exports in the copy do nothing, while the build can still use them.
pub(crate) fn switch_off(copy: &Workspace, supervisor: &Supervisor) -> Result<(), BuildError> {
    for file in saved_in(copy.copy()).into_iter().map(|file| copy.copy().join(file)) {
        let Some(text) = read(&file) else { continue };
        let idle = match file.file_name().and_then(|name| name.to_str()) {
            Some(meson::FILE_NAME) => meson::switched_off(&text),
            // It takes every command for one that has been through it already.
            Some(wrapper::FILE_NAME) => text.replacen('\n', "\nFLAGTUNE_APPLIED=1\n", 1),
            _ => String::new(),
        };
        replace(&file, idle.as_bytes())?;
    }
    for folder in copy.folders_of(Generator::Cmake) {
        let file = folder.join("CMakeCache.txt");
        if let Some(cache) = fs::read(&file).ok().and_then(|it| cmake::without_our_compilers(&it)) {
            replace(&file, &cache)?;
            forget_compilers(&folder)?;
        }
    }
    for folder in copy.folders_of(Generator::Meson) {
        let options = fs::read_to_string(folder.join(meson::SAVED_OPTIONS));
        if options.is_ok_and(|options| options.contains(meson::FILE_NAME)) {
            set_up_again(&folder, copy, supervisor)?;
        }
    }
    Ok(())
}

/// Makes a CMake folder as good as new to another compiler, and keeps its options.
fn forget_compilers(folder: &Path) -> Result<(), BuildError> {
    let is_detected = |file: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("CMake") && name.ends_with("Compiler.cmake")
    };
    let mut files = files_below(&folder.join("CMakeFiles")).filter(|file| is_detected(file));
    files.try_for_each(|file| fs::remove_file(&file).doing("remove", &file))
}

fn read(file: &Path) -> Option<String> {
    fs::read_to_string(file).ok().filter(|text| text.contains(OPENING))
}
