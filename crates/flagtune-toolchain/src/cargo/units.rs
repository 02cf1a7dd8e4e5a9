//! The packages whose code is in the program, from the log of a full build.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::instructions::Product;
use super::messages::{Artifact, Invocation, Log};
use super::settings::Settings;
use crate::build::{Doing, depfile};
use crate::options::spelling;
use crate::{BuildError, Language, Unit};

/// Flags that only name files.
const BOOKKEEPING: [&str; 3] = ["-Cmetadata", "-Cextra-filename", "-Cincremental"];

pub(super) struct Units {
    /// The baseline's flags for each package.
    flags: BTreeMap<String, Vec<String>>,
    /// The package of each crate.
    packages: HashMap<String, String>,
    /// How each crate in the program was compiled, and what came of it.
    pub crates: Vec<(Invocation, Artifact)>,
    /// The manifest and the dep-info file of each crate of the user's, build scripts included.
    local: Vec<(PathBuf, PathBuf)>,
    /// The target's own dep-info file.
    dep_info: PathBuf,
    /// Whether the baseline optimises across packages, which blurs their borders.
    pub has_lto: bool,
    /// The unit of each function that a build script compiled, or `None` if it is not tuned.
    pub c_functions: HashMap<String, Option<String>>,
}

impl Units {
    /// Follows `--extern` from the target, which leaves out build scripts and macros.
    pub fn from_log(log: &Log, product: &Product) -> Result<Self, BuildError> {
        let (artifact, _) = log.image(product)?;
        let root =
            log.invocations.iter().rfind(|run| artifact.is_made_by(run)).ok_or_else(|| {
                BuildError::Refused(format!(
                    "`cargo build --verbose` did not show how {} is built",
                    artifact.package()
                ))
            })?;
        let lto = root.codegen().find(|flag| spelling::split(flag).0 == "-Clto");
        let lto = lto.map(|flag| if flag == "-Clto" { "-Clto=fat".into() } else { flag });
        let mut units = Self {
            flags: BTreeMap::new(),
            packages: HashMap::new(),
            crates: Vec::new(),
            local: Vec::new(),
            c_functions: HashMap::new(),
            dep_info: root.dep_info(),
            has_lto: lto.as_ref().is_some_and(|flag| flag != "-Clto=off"),
        };
        let artifact_of = |run| log.artifacts.iter().find(|artifact| artifact.is_made_by(run));
        let mut unvisited: HashMap<_, _> =
            log.invocations.iter().map(|run| (run.library(), run)).collect();
        let mut pending = vec![root];
        while let Some(run) = pending.pop() {
            let used = run.uses().filter_map(|library| unvisited.remove(&library));
            pending.extend(used.filter(|run| !run.is_macro()));
            if let Some(artifact) = artifact_of(run) {
                let package = artifact.package();
                units.crates.push((run.clone(), artifact.clone()));
                units.packages.insert(run.crate_name.clone(), package.into());
                units.flags.entry(package.into()).or_insert_with(|| flags(run, lto.as_ref()));
            }
        }
        for run in &log.invocations {
            let local = artifact_of(run).filter(|artifact| artifact.is_local());
            units
                .local
                .extend(local.map(|artifact| (artifact.manifest_path.clone(), run.dep_info())));
        }
        Ok(units)
    }

    /// Cargo does not time packages, so each gets an equal share of the whole build.
    pub fn packages(&self, build_time: Duration) -> Vec<Unit> {
        let unit = |(package, flags): (&String, &Vec<String>)| Unit {
            source: package.clone(),
            language: Language::Rust,
            flags: flags.clone(),
            build_time: build_time.div_f64(self.flags.len() as f64),
        };
        self.flags.iter().map(unit).collect()
    }

    pub fn has(&self, package: &str) -> bool {
        self.flags.contains_key(package)
    }

    /// The packages that a profile gives a lower level than some other has, each with its level and
    /// its number of code generation units.
    pub fn held(&self, settings: &Settings) -> BTreeMap<String, Vec<String>> {
        let last = |flags: &[String], name: &str| {
            flags.iter().rfind(|flag| spelling::split(flag).0 == name).cloned().unwrap_or_default()
        };
        let rank = |flags: &[String]| {
            // The levels for size are as high as 2.
            spelling::split(&last(flags, "-Copt-level"))
                .1
                .and_then(|it| it.parse().ok())
                .unwrap_or(2)
        };
        let highest: u8 = self.flags.values().map(|flags| rank(flags)).max().unwrap_or_default();
        let held = self.flags.iter().filter(|(package, flags)| {
            rank(flags) < highest && settings.overrides_level(package, &rank(flags).to_string())
        });
        let kept = |flags| ["-Copt-level", "-Ccodegen-units"].map(|name| last(flags, name)).into();
        held.map(|(package, flags)| (package.clone(), kept(flags))).collect()
    }

    pub fn package_of(&self, crate_name: &str) -> Option<&String> {
        self.packages.get(crate_name)
    }

    /// The user's manifests and sources, as processes see them.
    pub fn sources(&self, workspace_root: &Path) -> Result<Vec<PathBuf>, BuildError> {
        let mut files = Vec::new();
        for (manifest, dep_info) in &self.local {
            let text = fs::read_to_string(dep_info).doing("read", dep_info)?;
            // That path leads into Cargo's folder, where any candidate may have been built last.
            if *dep_info == self.dep_info && text.contains("# env-dep:CARGO_BIN_EXE_") {
                return Err(BuildError::Refused(
                    "the benchmark runs one of the package's programs: tune that with --bin".into(),
                ));
            }
            let rule = text.lines().next().and_then(|line| Some(&line[line.find(".d:")?..]));
            let sources = depfile::prerequisites(rule.unwrap_or_default().as_bytes());
            files.extend(sources.iter().map(|source| workspace_root.join(source)));
            files.push(manifest.clone());
        }
        Ok(files)
    }
}

/// A crate's flags, with those that Cargo leaves unsaid or says only to the last crate.
fn flags(run: &Invocation, lto: Option<&String>) -> Vec<String> {
    let mut flags: Vec<_> =
        run.codegen().filter(|flag| !BOOKKEEPING.contains(&spelling::split(flag).0)).collect();
    let checks = flags.iter().any(|flag| flag == "-Cdebug-assertions=on");
    let overflow = if checks { "-Coverflow-checks=on" } else { "-Coverflow-checks=off" };
    flags.splice(0..0, ["-Copt-level=0", "-Ccodegen-units=16", overflow].map(String::from));
    flags.extend(lto.cloned());
    flags
}
