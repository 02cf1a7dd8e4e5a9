//! Exports that stand together in a folder of the project, rather than alone at its top.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Answer, Format, natural_format, profile_files, python, render};
use crate::build::substitute::quote;
use crate::build::{BuildError, LAYOUT_FILE, LAYOUT_PROFILE, Profile, Subject};
use crate::python::would_be_a_package;

/// The file that describes an export folder, and by which one is known.
pub const RECIPE_FILE: &str = "recipe.toml";

/// The formats that a project may take, by a file at its top.
const BUILD_FILES: [(&str, Format); 3] =
    [("Makefile", Format::Make), ("CMakeLists.txt", Format::Cmake), ("meson.build", Format::Meson)];

/// The files of an export folder that a build reads.
#[derive(Clone, Debug)]
pub struct Folder {
    /// Where it is, below the project's top folder.
    pub path: PathBuf,
    /// What each file holds, by its path below that.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// A file of the project, by which the wrapper knows the top folder.
    pub(super) landmark: Option<String>,
}

impl Folder {
    /// A folder that was written earlier.
    pub fn new(path: PathBuf, files: BTreeMap<PathBuf, Vec<u8>>) -> Self {
        Self { path, files, landmark: None }
    }

    /// The wrapper, any profile, and the files for the build system of the project at `root`.
    pub fn render(answer: &Answer, root: &Path, path: &Path) -> Result<Self, BuildError> {
        let Some(name) = path.to_str().filter(|name| !name.contains(char::is_control)) else {
            return Err(BuildError::Refused(format!("no build file can name the folder {path:?}")));
        };
        let top = name.split('/').next().unwrap_or(name);
        if python::is_extension(answer) && would_be_a_package(root, top) {
            return Err(BuildError::Refused(format!(
                "setuptools would take the folder {top} for a package, and then refuse to build: \
                 give --output {top}-export"
            )));
        }
        let landmark = landmark(root, &answer.subject);
        let mut folder = Self { path: path.into(), files: BTreeMap::new(), landmark };
        let answer = &Answer { folder: Some(folder.clone()), ..relative_to(root, answer) };
        let mut formats = match natural_format(&answer.subject, root) {
            Format::Wrapper if python::is_extension(answer) => Vec::new(),
            Format::Flags | Format::Wrapper => {
                let present = BUILD_FILES.iter().filter(|(file, _)| root.join(file).is_file());
                present.map(|(_, format)| *format).collect()
            }
            format => vec![format],
        };
        // A makefile cannot tell where it is if its path has a space, or a character of make's own.
        formats.retain(|format| *format != Format::Make || name.is_empty() || quote(name) == name);
        let mut add = |format: Format, text: String| {
            folder.files.extend(format.file_name().map(|name| (name.into(), text.into())));
        };
        add(Format::Wrapper, render(Format::Wrapper, answer)?);
        for format in formats {
            // A format that cannot say this answer refuses it, and leaves it to the wrapper.
            render(format, answer).into_iter().for_each(|text| add(format, text));
        }
        folder.files.extend(profile_files(answer));
        Ok(folder)
    }

    /// The format to build from: the `wanted` one, or else the best that the folder has.
    pub fn format(
        &self,
        wanted: Option<Format>,
        subject: &Subject,
        root: &Path,
    ) -> Result<Format, BuildError> {
        let natural = Some(natural_format(subject, root)).filter(|it| self.text(*it).is_ok());
        let format = wanted.or(natural).unwrap_or(Format::Wrapper);
        self.text(format)?;
        format.can_rebuild(subject).map(|()| format)
    }

    /// The script that reorders the code, and its profile.
    pub fn layout(&self) -> Profile {
        let file = |name: &str| Some((name.into(), self.files.get(Path::new(name))?.clone()));
        Profile::new([LAYOUT_FILE, LAYOUT_PROFILE].into_iter().filter_map(file))
    }

    pub(crate) fn text(&self, format: Format) -> Result<String, BuildError> {
        match format.file_name().and_then(|name| self.files.get(Path::new(name))) {
            Some(text) => Ok(String::from_utf8_lossy(text).into()),
            None => Err(BuildError::Refused(format!(
                "{} has no file for --format {format}",
                self.path.display()
            ))),
        }
    }
}

/// Whether a file of an export must be executable.
pub fn is_script(contents: &[u8]) -> bool {
    contents.starts_with(b"#!")
}

/// A file that the build is known to start from, by its path below `root`.
fn landmark(root: &Path, subject: &Subject) -> Option<String> {
    let named = match subject {
        Subject::Sources { sources, .. } => sources.clone(),
        Subject::Project { build } => shlex::split(build).unwrap_or_default(),
        Subject::Cargo { .. } => Vec::new(),
    };
    let in_folders = named.iter().map(|folder| format!("{folder}/Makefile"));
    // A Makefile comes last, since it may be generated and so be missing from a clone.
    let usual = ["CMakeLists.txt", "meson.build", "configure", "setup.py", "Makefile"];
    let names = usual.map(String::from).into_iter().chain(in_folders);
    let mut files =
        names.chain(named.clone()).map(|name| root.join(name)).filter(|it| it.is_file());
    files.find_map(|file| Some(file.strip_prefix(root).ok()?.to_str()?.into()))
}

/// The answer with no mention of `root`, since a clone of the project is somewhere else.
fn relative_to(root: &Path, answer: &Answer) -> Answer {
    let prefix = format!("{}/", root.display());
    let relative = |source: String| source.strip_prefix(&prefix).unwrap_or(&source).to_owned();
    let mut answer = answer.clone();
    let delta = answer.delta.clone();
    answer.delta.files = delta.files.into_iter().map(|(it, own)| (relative(it), own)).collect();
    answer.delta.passes = delta.passes.into_iter().map(|(it, own)| (relative(it), own)).collect();
    answer.delta.held = delta.held.into_iter().map(relative).collect();
    answer.delta.unreplaced = delta.unreplaced.into_iter().map(relative).collect();
    answer.training.iter_mut().for_each(|command| *command = command.replace(&prefix, "./"));
    answer
}
