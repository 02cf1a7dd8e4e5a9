//! An export folder that is read back, with no study.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use flagtune_measure::{cpu_model, huge_page_mode};
use flagtune_toolchain::export::{
    self, Answer, Folder, Format, LAUNCHER_FILE, RECIPE_FILE, profile_in,
};
use flagtune_toolchain::{BuildError, Compiler};

use super::recipe_file::RecipeFile;
use super::{Claim, Verification, verify};
use crate::config::{Config, FILE_NAME};
use crate::error::{Error, Result, refuse};
use crate::lab::{Baseline, Lab};
use crate::observer::{Observer, Progress};
use crate::provenance::{GLIBC, HUGE_PAGES, glibc};
use crate::recipe::Rung;
use crate::record::Gain;
use crate::variant::Variant;

/// Where `flagtune verify` looks for a recipe when there is no study.
pub const USUAL_EXPORT_FOLDER: &str = "flagtune";

/// A folder that [`Study::export_folder`](crate::Study::export_folder) wrote.
pub struct ExportFolder {
    path: PathBuf,
    /// The project's top folder, canonical.
    root: PathBuf,
    file: RecipeFile,
}

impl ExportFolder {
    /// Whether the folder at `path` holds a recipe.
    pub fn exists(path: &Path) -> bool {
        path.join(RECIPE_FILE).exists()
    }

    /// Reads the recipe in the folder at `path`, for the project in `project`.
    pub fn open(project: &Path, path: &Path) -> Result<Self> {
        refuse_a_file(path)?;
        let root = canonical(project)?;
        Ok(Self { file: RecipeFile::read(path, &root)?, path: path.into(), root })
    }

    /// The recipe's steps, each with the speedup so far.
    pub fn steps(&self) -> &[Rung] {
        &self.file.steps
    }

    /// The speedup when it was tuned, unless nothing beat the baseline.
    pub fn gain(&self) -> Option<Gain> {
        self.file.gain.as_ref().map(|measured| measured.gain())
    }

    /// Builds a private copy of the project from the folder's own files, and measures that against
    /// the project without the recipe. Without a `format`, the project's own is used.
    pub fn verify(&self, format: Option<Format>, observer: &dyn Observer) -> Result<Verification> {
        let Some(measured) = &self.file.gain else {
            refuse!(
                "{} holds no improvement, so there is no answer to verify",
                self.path.display()
            );
        };
        let config =
            Config::new(self.file.options()?, &self.root).map_err(|error| match error {
                Error::Usage(fault) if fault.starts_with(FILE_NAME) => {
                    Error::Usage(fault.replacen(FILE_NAME, RECIPE_FILE, 1))
                }
                other => other,
            })?;
        let folder = Folder::new(place_in_project(&self.root, &self.path)?, self.files()?);
        let format = config.subject.as_ref().map(|it| folder.format(format, it, &self.root));
        let (format, profile) = (format.transpose()?, profile_in(&self.path)?);
        let variant = self.variant(&config)?;
        let config = Config { reversed_patches: variant.delta.patches.clone(), ..config };

        observer.progress(&Progress::at("building the baseline"));
        Lab::with_temporary(&config, |lab| {
            observer.progress(&Progress::at("running the baseline"));
            let Baseline { mut bench, .. } = Baseline::measure(lab, &|note| observer.note(&note))?;
            let claim = Claim {
                variant,
                gain: measured.gain(),
                rounds: measured.rounds,
                code: measured.code,
                baseline_code: measured.baseline_code,
                changed: self.changes(bench.lab()),
                // The folder does not say which sources and paths the code was built from.
                knows_every_change: false,
            };
            let saved = |answer| Answer {
                profile: profile.clone(),
                folder: Some(folder.clone()),
                ..answer
            };
            verify(&mut bench, claim, format, &saved, observer)
        })
    }

    /// What the files that the recipe lists hold now.
    fn files(&self) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
        self.file.files.keys().map(|name| Ok((name.clone(), self.read(name)?))).collect()
    }

    fn read(&self, name: &Path) -> Result<Vec<u8>> {
        let path = self.path.join(name);
        fs::read(&path).map_err(|error| {
            let name = path.display();
            Error::Usage(format!("cannot read {name}, which must be committed too: {error}"))
        })
    }

    fn variant(&self, config: &Config) -> Result<Variant> {
        let (mut delta, compiler) = self.file.delta()?;
        if let Some(command) = compiler {
            let compiler = Compiler::detect(&command, &config.supervisor()?);
            delta.compiler = Some(compiler.map_err(BuildError::from)?);
        }
        for (source, name) in &self.file.patches {
            let Ok(diff) = String::from_utf8(self.read(name)?) else {
                refuse!("{} must be saved as UTF-8", self.path.join(name).display());
            };
            delta.patches.insert(source.clone(), diff);
        }
        let launcher = Path::new(LAUNCHER_FILE);
        let launcher =
            self.file.files.contains_key(launcher).then(|| self.read(launcher)).transpose()?;
        let launcher = launcher.map(|script| String::from_utf8_lossy(&script).into());
        // One that sets nothing is there only for the user's own scripts.
        let launcher = launcher.filter(|script| *script != export::launcher(&[]));
        Ok(Variant { delta, parameters: self.file.parameters.clone(), launcher })
    }

    /// How this machine differs from the one that the recipe was measured on.
    fn changes(&self, lab: &Lab) -> Vec<String> {
        let then = &self.file.measured_on;
        let compiler = lab.facts().and_then(|facts| facts.compiler.as_ref());
        let differences = [
            ("the CPU", then.cpu != cpu_model()),
            (GLIBC, then.glibc.is_some() && then.glibc != glibc()),
            (HUGE_PAGES, then.huge_pages.is_some() && then.huge_pages != huge_page_mode()),
            ("the compiler", then.compiler != compiler.map(ToString::to_string)),
        ];
        differences.into_iter().filter(|(_, differs)| *differs).map(|(it, _)| it.into()).collect()
    }
}

pub(super) fn refuse_a_file(folder: &Path) -> Result<()> {
    if folder.is_file() {
        refuse!("{} is a file; give the export's folder, such as `flagtune`", folder.display());
    }
    Ok(())
}

pub(super) fn canonical(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().map_err(Error::io(folder.display().to_string()))
}

/// The path below `root` of an export folder. One that is elsewhere belongs at the top.
pub(super) fn place_in_project(root: &Path, folder: &Path) -> Result<PathBuf> {
    let folder = canonical(folder)?;
    let name = || Path::new(folder.file_name().unwrap_or(USUAL_EXPORT_FOLDER.as_ref()));
    Ok(folder.strip_prefix(root).unwrap_or_else(|_| name()).into())
}
