//! An export folder that is read back, with no study.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use flagtune_measure::{Supervisor, cpu_model, huge_page_mode};
use flagtune_toolchain::export::{
    self, Answer, Folder, Format, LAUNCHER_FILE, RECIPE_FILE, profile_in,
};
use flagtune_toolchain::{BuildError, Compiler, Delta};

use super::recipe_file::{Measured, RecipeFile};
use super::{Claim, Stale, Verification, verify};
use crate::config::{Config, FILE_NAME, Options, OwnRecipe, TypedRecipe, USUAL_EXPORT_FOLDER};
use crate::error::{Error, Result, refuse};
use crate::lab::{Baseline, Lab};
use crate::observer::{Observer, Progress};
use crate::provenance::{GLIBC, HUGE_PAGES, glibc};
use crate::recipe::Rung;
use crate::record::Gain;
use crate::variant::Variant;

/// A folder that [`Study::export_folder`](crate::Study::export_folder) wrote.
pub struct ExportFolder {
    pub(super) path: PathBuf,
    /// The project's top folder, canonical.
    pub(super) root: PathBuf,
    pub(super) file: RecipeFile,
    /// The commands to measure in place of the recipe's own, if there are any.
    runs: Vec<String>,
}

impl ExportFolder {
    /// Whether the folder at `path` holds a recipe.
    pub fn exists(path: &Path) -> bool {
        path.join(RECIPE_FILE).exists()
    }

    /// Reads the recipe in the folder at `path`, for the project in `project`.
    pub fn open(project: &Path, path: &Path) -> Result<Self> {
        refuse_a_file(path)?;
        Self::of_recipe(project, path)
    }

    /// The same, where `path` may also be that of a recipe file in the folder, under any name.
    pub(crate) fn of_recipe(project: &Path, path: &Path) -> Result<Self> {
        let is_file = !path.is_dir() && path.extension().is_some_and(|it| it == "toml");
        let (folder, file) = match path.parent().filter(|_| is_file) {
            Some(folder) => (folder, path.into()),
            None => (path, path.join(RECIPE_FILE)),
        };
        let root = canonical(project)?;
        let file = RecipeFile::read(&file, &root)?;
        Ok(Self { path: folder.into(), root, file, runs: Vec::new() })
    }

    /// The folder, to be verified on these commands in place of its own, if there are any.
    pub fn with_workloads(self, runs: Vec<String>) -> Self {
        Self { runs, ..self }
    }

    /// The options of the first export among those to `--try`, which say what it was made for.
    pub fn options_of_tried(options: &Options, project: &Path) -> Result<Option<Options>> {
        for text in &options.own_recipes {
            if let OwnRecipe::Exported(path) = OwnRecipe::parse(text, project)? {
                return Self::of_recipe(project, &path)?.file.options().map(Some);
            }
        }
        Ok(None)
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
        let (measured, config, stale) = (self.measured("verify")?, self.config()?, self.stale()?);
        let is_unusable = |part: &&Stale| matches!(part, Stale::Patch { applies: false, .. });
        if let Some(patch) = stale.iter().find(is_unusable) {
            let failed = Verification::failed(patch.to_string(), measured.gain());
            return Ok(Verification { stale, ..failed });
        }
        let folder = Folder::new(place_in_project(&self.root, &self.path)?, self.files()?);
        let format = config.subject.as_ref().map(|it| folder.format(format, it, &self.root));
        let (format, profile) = (format.transpose()?, profile_in(&self.path)?);
        let variant = self.variant(&config.supervisor()?)?;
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
            Ok(Verification { stale, ..verify(&mut bench, claim, format, &saved, observer)? })
        })
    }

    /// The confirmed gain, which the `command` cannot do without.
    pub(super) fn measured(&self, command: &str) -> Result<&Measured> {
        let Some(measured) = &self.file.gain else {
            let path = self.path.display();
            refuse!("{path} holds no improvement, so there is no answer to {command}");
        };
        Ok(measured)
    }

    pub(super) fn config(&self) -> Result<Config> {
        Config::new(self.file.options()?.with_runs(&self.runs), &self.root).map_err(|error| {
            match error {
                Error::Usage(fault) if fault.starts_with(FILE_NAME) => {
                    Error::Usage(fault.replacen(FILE_NAME, RECIPE_FILE, 1))
                }
                other => other,
            }
        })
    }

    /// The recipe's compiler and flags, with those of single files given to all.
    pub(crate) fn as_typed(&self) -> Result<TypedRecipe> {
        let (Delta { flags, mut files, held, .. }, compiler) = self.file.delta()?;
        files.retain(|source, _| !held.contains(source));
        Ok(TypedRecipe {
            compiler,
            flags: flags.into_iter().chain(files.into_values().flatten()).collect(),
        })
    }

    /// What the files that the recipe lists hold now.
    fn files(&self) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
        self.file.files.keys().map(|name| Ok((name.clone(), self.read(name)?))).collect()
    }

    pub(super) fn read(&self, name: &Path) -> Result<Vec<u8>> {
        let path = self.path.join(name);
        fs::read(&path).map_err(|error| {
            let name = path.display();
            Error::Usage(format!("cannot read {name}, which must be committed too: {error}"))
        })
    }

    /// The diff of each source.
    pub(super) fn patches(&self) -> Result<BTreeMap<String, String>> {
        let read = |(source, name): (&String, &PathBuf)| match String::from_utf8(self.read(name)?) {
            Ok(diff) => Ok((source.clone(), diff)),
            Err(_) => refuse!("{} must be saved as UTF-8", self.path.join(name).display()),
        };
        self.file.patches.iter().map(read).collect()
    }

    pub(crate) fn variant(&self, supervisor: &Supervisor) -> Result<Variant> {
        let (mut delta, compiler) = self.file.delta()?;
        if let Some(command) = compiler {
            let compiler = Compiler::detect(&command, supervisor);
            delta.compiler = Some(compiler.map_err(BuildError::from)?);
        }
        delta.patches = self.patches()?;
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
            ("the workload", !self.runs.is_empty()),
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
