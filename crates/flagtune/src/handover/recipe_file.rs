//! `recipe.toml`: what an answer is, what it gained, and how to measure it again.
//!
//! Users commit this file, so every later release must read it. Add keys with defaults, or raise
//! the format. `tests/recipes` has a sample of each released format.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use flagtune_measure::CodeHash;
use flagtune_toolchain::Delta;
use flagtune_toolchain::export::RECIPE_FILE;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Handover;
use super::paths::Folders;
use crate::config::conceal;
use crate::config::{self, Options};
use crate::error::{Error, Result, refuse};
use crate::recipe::{Kind, Rung};
use crate::record::{Gain, WorkloadGain};
use crate::secrets::hide;

const FORMAT: u32 = 1;

const OPENING: &str = "\
# The recipe that flagtune found for this project. Commit this folder as it is.
# The other files open with how to use them. Apply any patch with `patch -p1`.
# To measure it again, run `flagtune verify` with this folder, from the project's top folder.
";

/// The options that steer a search or say where it runs. Measuring an answer needs none of them.
const LEFT_OUT: &[&str] = &[
    "budget", "trials", "strategy", "seed", "jobs", "search", "features", "model", "include",
    "exclude", "study", "json", "slurm", "ssh", "cluster", "versus", "try",
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) struct RecipeFile {
    format: u32,
    /// Absent if nothing beat the baseline.
    pub gain: Option<Measured>,
    #[serde(default, rename = "step", skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Rung>,
    #[serde(default, rename = "workload", skip_serializing_if = "Vec::is_empty")]
    workloads: Vec<WorkloadResult>,
    pub measured_on: Machine,
    /// With the keys of `flagtune.toml`.
    options: Map<String, Value>,
    /// The toolchain's [`Delta`], with its compiler's command and without its patches.
    #[serde(default, rename = "recipe")]
    delta: Map<String, Value>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, config::Value>,
    /// The file here that holds the patch of each source.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub patches: BTreeMap<String, PathBuf>,
    /// The other files that flagtune wrote here, each with its [`digest`].
    #[serde(default)]
    pub files: BTreeMap<PathBuf, String>,
    /// Whether the `[recipe]` table is no longer the one that the other files were made from.
    #[serde(skip)]
    pub is_edited: bool,
}

/// The answer's confirmed gain, and the builds that it was measured between.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) struct Measured {
    pub speedup: f64,
    pub interval: [f64; 2],
    pub rounds: usize,
    /// Whether the two runs of each round went on at once, on one core.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    shared_core: bool,
    pub code: Option<CodeHash>,
    pub baseline_code: Option<CodeHash>,
    /// The digest of the `[recipe]` table that was measured, which the user may edit.
    recipe: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct WorkloadResult {
    run: String,
    held_out: bool,
    speedup: f64,
    interval: [f64; 2],
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) struct Machine {
    pub cpu: String,
    /// The baseline's, with its version.
    pub compiler: Option<String>,
    /// These two are there if the recipe has memory settings.
    pub glibc: Option<String>,
    pub huge_pages: Option<String>,
    flagtune: String,
}

impl RecipeFile {
    /// The file for a handover, which lists no other files yet.
    pub fn new(handover: &Handover) -> Self {
        let Handover { options, setup, proof, steps } = handover;
        let mut options: Map<_, _> = serde_json::from_str(&conceal(options)).expect("a table");
        options.retain(|key, _| !LEFT_OUT.contains(&key.as_str()));
        let variant = proof.map_or(&setup.baseline, |proof| &proof.variant);
        let mut delta = table(&Delta { patches: BTreeMap::new(), ..variant.delta.clone() });
        delta["compiler"] = variant.delta.compiler.as_ref().map(|it| it.command.clone()).into();
        let defaults = table(&Delta::default());
        delta.retain(|key, value| defaults.get(key) != Some(value));
        [&mut options, &mut delta].into_iter().flat_map(Map::values_mut).for_each(remove_nulls);

        let has_memory = steps.iter().any(|step| step.kind == Kind::Memory);
        let step = |step: &Rung| Rung {
            what: hide(&step.what).into(),
            speedup: rounded(step.speedup),
            ..step.clone()
        };
        let workload = |WorkloadGain { run, held_out, gain, .. }: &WorkloadGain| WorkloadResult {
            run: hide(run).into(),
            held_out: *held_out,
            speedup: rounded(gain.speedup),
            interval: gain.interval.map(rounded),
        };
        Self {
            format: FORMAT,
            gain: proof.map(|proof| Measured {
                speedup: rounded(proof.gain.speedup),
                interval: proof.gain.interval.map(rounded),
                rounds: proof.rounds,
                shared_core: proof.shared_core,
                code: proof.code,
                baseline_code: proof.baseline_code,
                recipe: None,
            }),
            steps: steps.iter().map(step).collect(),
            workloads: proof.iter().flat_map(|proof| &proof.workloads).map(workload).collect(),
            measured_on: Machine {
                cpu: setup.cpu.clone(),
                compiler: setup.compiler.as_ref().map(ToString::to_string),
                glibc: setup.glibc.clone().filter(|_| has_memory),
                huge_pages: setup.huge_pages.clone().filter(|_| has_memory),
                flagtune: env!("CARGO_PKG_VERSION").into(),
            },
            options,
            delta,
            parameters: variant.parameters.clone(),
            patches: BTreeMap::new(),
            files: BTreeMap::new(),
            is_edited: false,
        }
    }

    /// Reads the file at `path`, for the project at the canonical path `root`.
    pub fn read(path: &Path, root: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let name = path.display();
        let text = match fs::read_to_string(path) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                refuse!("there is no {name}; write it with `flagtune export --output`")
            }
            Err(error) => refuse!("cannot read {name}: {error}"),
        };
        let invalid = |error: toml::de::Error| {
            Error::Usage(format!("{name}: {}", error.to_string().trim_end()))
        };
        let Header { format } = toml::from_str(&text).map_err(invalid)?;
        if format != FORMAT {
            refuse!("{name} has format {format}, which this flagtune does not know; upgrade it");
        }
        let file: Self = toml::from_str(&text).map_err(invalid)?;
        let descends = |path: &Path| path.components().all(|it| matches!(it, Component::Normal(_)));
        let paths = file.files.keys().chain(file.patches.values()).map(PathBuf::as_path);
        if let Some(path) = paths.chain(file.patches.keys().map(Path::new)).find(|it| !descends(it))
        {
            refuse!("{name} names {}, which is outside its folder", path.display());
        }
        let measured = file.gain.as_ref().and_then(|gain| gain.recipe.as_ref());
        let is_edited = measured.is_some_and(|measured| *measured != file.digest_of_the_recipe());
        let local = file.mapped(|value| Folders::new(root).localise(value));
        Ok(Self { is_edited, ..local.map_err(|error| Error::Usage(format!("{name}: {error}")))? })
    }

    /// The text of the file, for the project at the canonical path `root`.
    pub fn text(&self, root: &Path) -> Result<String> {
        let failed = |error: String| Error::Failed(format!("cannot write {RECIPE_FILE}: {error}"));
        let general = self.mapped(|value| Folders::new(root).generalise(value));
        let mut general = general.map_err(|error| failed(error.to_string()))?;
        let digest = general.digest_of_the_recipe();
        general.gain.iter_mut().for_each(|gain| gain.recipe = Some(digest.clone()));
        let text = toml::to_string(&general);
        Ok(format!("{OPENING}\n{}", text.map_err(|error| failed(error.to_string()))?))
    }

    fn digest_of_the_recipe(&self) -> String {
        let mut recipe = Value::from(self.delta.clone());
        recipe.sort_all_objects();
        digest(recipe.to_string().as_bytes())
    }

    fn mapped(&self, map: impl FnOnce(&mut Value)) -> serde_json::Result<Self> {
        let mut value = serde_json::to_value(self)?;
        map(&mut value);
        serde_json::from_value(value)
    }

    pub fn options(&self) -> Result<Options> {
        serde_json::from_value(self.options.clone().into())
            .map_err(|error| Error::Usage(format!("{RECIPE_FILE}: in [options], {error}")))
    }

    /// The delta without its compiler and its patches, and the command of that compiler.
    pub fn delta(&self) -> Result<(Delta, Option<String>)> {
        let invalid = |error| Error::Usage(format!("{RECIPE_FILE}: in [recipe], {error}"));
        let mut delta = table(&Delta::default());
        delta.extend(self.delta.clone());
        let compiler = serde_json::from_value(delta["compiler"].take()).map_err(invalid)?;
        Ok((serde_json::from_value(delta.into()).map_err(invalid)?, compiler))
    }
}

impl Measured {
    pub fn gain(&self) -> Gain {
        Gain { speedup: self.speedup, interval: self.interval }
    }
}

/// Tells a file that flagtune wrote from one that the user has changed.
pub(super) fn digest(contents: &[u8]) -> String {
    blake3::hash(contents).to_hex()[..16].into()
}

fn table(delta: &Delta) -> Map<String, Value> {
    serde_json::from_value(serde_json::json!(delta)).expect("a delta is a table")
}

/// TOML has no null, and reads a missing key as one.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        Value::Object(table) => {
            table.retain(|_, value| !value.is_null());
            table.values_mut().for_each(remove_nulls);
        }
        _ => {}
    }
}

fn rounded(speedup: f64) -> f64 {
    format!("{speedup:.3}").parse().expect("a number reads back")
}
