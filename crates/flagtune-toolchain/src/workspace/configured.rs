//! Build folders that were configured with absolute paths.
//!
//! Running `ninja` in a copy of one regenerates, and builds, the folder that it was made for. Such
//! a folder is pointed at the copy, or refused where that cannot be done safely.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use regex::bytes::{Captures, Regex};

use super::{Workspace, files_below};
use crate::build::{BuildError, Doing};

/// Generated build files are far smaller.
const MAX_TEXT: u64 = 256 << 20;

/// A tool that writes build folders.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Generator {
    Cmake,
    Meson,
    Autoconf,
}

impl Generator {
    /// The file, relative to a build folder, that says where the folder was, and how it says so.
    fn record(self) -> (&'static str, &'static str) {
        match self {
            Self::Cmake => ("CMakeCache.txt", r"(?m)^CMAKE_CACHEFILE_DIR:INTERNAL=(.+)$"),
            Self::Meson => ("meson-info/meson-info.json", r#""build": "([^"]+)""#),
            Self::Autoconf => ("config.status", r"(?m)^ac_pwd='(.+)'$"),
        }
    }

    pub fn has_configured(self, folder: &Path) -> bool {
        folder.join(self.record().0).is_file()
    }

    /// The path that a build folder believes itself to have.
    fn recorded_path(self, folder: &Path) -> Option<PathBuf> {
        let (file, pattern) = self.record();
        let text = fs::read(folder.join(file)).ok()?;
        let path = Regex::new(pattern).ok()?.captures(&text)?.get(1)?.as_bytes();
        Some(std::ffi::OsStr::from_bytes(path).into())
    }
}

/// The configured build folders below `root`, relative to it.
pub(crate) fn configured_folders(root: &Path) -> Vec<(Generator, PathBuf)> {
    let recognise = |file: PathBuf| {
        let generators = [Generator::Cmake, Generator::Meson, Generator::Autoconf];
        let generator = generators.into_iter().find(|it| file.ends_with(it.record().0))?;
        let depth = Path::new(generator.record().0).components().count();
        Some((generator, file.ancestors().nth(depth)?.strip_prefix(root).ok()?.to_path_buf()))
    };
    files_below(root).filter_map(recognise).collect()
}

/// Makes sure that no build folder in the copy leads out of it.
pub(super) fn relocate(workspace: &Workspace) -> Result<(), BuildError> {
    for (generator, relative) in configured_folders(workspace.copy()) {
        let folder = workspace.copy().join(&relative);
        let Some(recorded) = generator.recorded_path(&folder) else { continue };
        if workspace.resolve(&recorded) == workspace.seen_root().join(&relative) {
            continue;
        }
        let old_root = recorded.ancestors().nth(relative.components().count());
        // Meson keeps its paths in binary files, and each tool escapes odd characters its own way.
        let movable = old_root.filter(|old_root| {
            generator != Generator::Meson
                && recorded.ends_with(&relative)
                && [old_root, workspace.seen_root()].into_iter().all(is_plain)
        });
        match movable {
            Some(old_root) => rewrite(&folder, old_root, workspace.seen_root())
                .doing("point at the private copy", &folder)?,
            None if workspace.layout().complete => {
                return Err(BuildError::Refused(format!(
                    "the build folder `{}` is configured for {}, so building a copy of it here \
                     would write there: delete it or move it out of the project, and have --build \
                     configure it",
                    Path::new(".").join(relative).display(),
                    recorded.display()
                )));
            }
            // No build is expected here, so the folder only has to be made harmless.
            None => {
                for driver in ["build.ninja", "Makefile"].map(|name| folder.join(name)) {
                    if driver.is_file() {
                        fs::remove_file(&driver).doing("remove", &driver)?;
                    }
                }
            }
        }
    }
    Ok(())
}

fn is_plain(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    bytes.len() > 1 && bytes.iter().all(|c| c.is_ascii_alphanumeric() || b"/._+-".contains(c))
}

/// Replaces a path in the text files of a folder, keeping their times.
fn rewrite(folder: &Path, old: &Path, new: &Path) -> io::Result<()> {
    let [old, new] = [old, new].map(|path| regex::escape(&path.to_string_lossy()));
    // The new path may contain the old one, and a nested folder may have been rewritten already.
    let mention =
        Regex::new(&format!(r"(?-u)(?:{new}|{old})([^\w.+-]|$)")).map_err(io::Error::other)?;
    let new = new.replace('\\', "");
    for file in files_below(folder) {
        let metadata = file.metadata()?;
        let text = if metadata.len() <= MAX_TEXT { fs::read(&file)? } else { continue };
        if !text.contains(&0) && mention.is_match(&text) {
            let moved = |found: &Captures| [new.as_bytes(), &found[1]].concat();
            // Replaced, not overwritten, since it may be read-only.
            fs::remove_file(&file)?;
            fs::write(&file, mention.replace_all(&text, moved))?;
            fs::set_permissions(&file, metadata.permissions())?;
            File::open(&file)?.set_modified(metadata.modified()?)?;
        }
    }
    Ok(())
}
