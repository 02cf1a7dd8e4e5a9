//! Python extensions: which backend builds one, and where its build for flagtune goes.

use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::build::inspect::mentions;

/// The folder of a project that has what its commands need. Its name is no identifier, or
/// setuptools might take it for a package.
pub const FOLDER: &str = "flagtune-python";

/// Where the backend builds, so that generated sources outlast the build and keep their names.
pub const BUILD_FOLDER: &str = "flagtune-python/out/build";

/// What makes setuptools build there, given in the file that `DIST_EXTRA_CONFIG` names.
pub fn setuptools_settings() -> String {
    format!("[build]\nbuild_base = {BUILD_FOLDER}\nforce = 1\n")
}

/// Words by which a project's files give setuptools something to compile.
const EXTENSION_KEYS: [&str; 3] = ["ext_modules", "ext-modules", "cffi_modules"];

/// What pip calls to build an extension.
#[derive(Clone, Debug, PartialEq)]
pub enum Backend {
    /// setuptools, with any Cython or pybind11.
    Setuptools,
    /// scikit-build-core, which runs CMake.
    ScikitBuild,
    /// meson-python.
    Meson,
    /// maturin, which runs Cargo.
    Maturin {
        /// The crate's `Cargo.toml`, relative to the project's top folder.
        manifest: PathBuf,
    },
}

impl Backend {
    /// That of the project at `root`; `None` if it is no Python project, or has no extension.
    pub fn of(root: &Path) -> Option<Self> {
        let project = Pyproject::read(root);
        let name = project.text(&["build-system", "build-backend"]).unwrap_or("setuptools");
        match name.split(['.', ':']).next()? {
            "scikit_build_core" => Some(Self::ScikitBuild),
            "mesonpy" => Some(Self::Meson),
            "maturin" => {
                let setting = |key| project.text(&["tool", "maturin", key]);
                let manifest = PathBuf::from(setting("manifest-path").unwrap_or("Cargo.toml"));
                // maturin also packs plain programs, which are tuned as any other of Cargo's.
                let is_library = mentions(&root.join(&manifest), &["cdylib", "pyo3"]);
                (is_library && setting("bindings") != Some("bin"))
                    .then_some(Self::Maturin { manifest })
            }
            "setuptools" => ["setup.py", "pyproject.toml"]
                .into_iter()
                .any(|file| mentions(&root.join(file), &EXTENSION_KEYS))
                .then_some(Self::Setuptools),
            _ => None,
        }
    }

    /// Its name on the package index.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Setuptools => "setuptools",
            Self::ScikitBuild => "scikit-build-core",
            Self::Meson => "meson-python",
            Self::Maturin { .. } => "maturin",
        }
    }
}

/// Whether a build command is of the kind that `init` writes for an extension.
pub(crate) fn builds_extension(command: &str) -> bool {
    command.contains(&format!("{FOLDER}/"))
}

/// The manifest of the crate that a command has maturin build, if it does.
pub(crate) fn maturin_manifest(command: &str, root: &Path) -> Option<PathBuf> {
    match builds_extension(command).then(|| Backend::of(root))?? {
        Backend::Maturin { manifest } => Some(manifest),
        _ => None,
    }
}

/// Whether setuptools would take a new top folder of this name for a package. It then refuses to
/// build a project that leaves it to find the packages.
pub(crate) fn would_be_a_package(root: &Path, name: &str) -> bool {
    let project = Pyproject::read(root);
    let keys = ["packages", "py-modules", "package-dir"];
    let names_packages = keys.iter().any(|key| project.get(&["tool", "setuptools", key]).is_some())
        || ["setup.py", "setup.cfg"]
            .iter()
            .any(|file| mentions(&root.join(file), &["packages", "py_modules", "package_dir"]));
    Backend::of(root) == Some(Backend::Setuptools)
        && project.get(&["project"]).is_some()
        && !names_packages
        && !root.join("src").is_dir()
        && name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// A `pyproject.toml`. It is empty if that is missing or malformed, which pip reports better.
struct Pyproject(Value);

impl Pyproject {
    fn read(root: &Path) -> Self {
        let text = fs::read_to_string(root.join("pyproject.toml")).unwrap_or_default();
        Self(text.parse::<Table>().unwrap_or_default().into())
    }

    fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.0, |table, key| table.get(key))
    }

    fn text(&self, keys: &[&str]) -> Option<&str> {
        self.get(keys)?.as_str()
    }
}

#[cfg(test)]
mod tests {
    use flagtune_testkit::folder;

    use super::*;

    #[test]
    fn a_folder_upsets_only_a_project_that_leaves_setuptools_to_find_its_packages() {
        let upsets = |setup, name| {
            let files = [("pyproject.toml", "project.name = 'a'"), ("setup.py", setup)];
            would_be_a_package(folder(&files).path(), name)
        };
        assert!(upsets("setup(ext_modules=[a])", "flagtune"));
        assert!(!upsets("setup(ext_modules=[a])", "flagtune-export"));
        assert!(!upsets("setup(ext_modules=[a], packages=['a'])", "flagtune"));
    }

    #[test]
    fn pure_python_and_a_packed_program_are_no_extensions() {
        let backend = |files: &[_]| Backend::of(folder(files).path()).map(|it| it.name());
        assert_eq!(backend(&[("setup.py", "setup(ext_modules=[a])")]), Some("setuptools"));
        assert_eq!(backend(&[("setup.py", "setup(name='a')")]), None);
        let maturin = "build-system.build-backend = 'maturin'\ntool.maturin.manifest-path = 'a/b'";
        let with_crate = |manifest| backend(&[("pyproject.toml", maturin), ("a/b", manifest)]);
        assert_eq!(with_crate("lib.crate-type = ['cdylib']"), Some("maturin"));
        assert_eq!(with_crate("[[bin]]"), None);
    }
}
