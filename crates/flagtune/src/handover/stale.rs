//! Whether a committed profile or patch still belongs to the sources.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use flagtune_toolchain::{Delta, apply_patch, reverse_patch};
use serde::Serialize;

use super::ExportFolder;
use crate::error::{Error, Result};
use crate::provenance::{describe_changes, source_digest};

/// Lists the sources that a folder's profile and patches were made from.
pub(super) const ORIGINS_FILE: &str = "sources.toml";

const OPENING: &str = "\
# The digests of the sources that this folder was made from, by which `flagtune verify` knows when
# a profile or a patch has gone stale.
";

/// A part of an export folder that was made for other sources, or another recipe. `flagtune refresh` makes it anew.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stale {
    /// The compiler's profile, or that of the code's layout.
    Profile {
        /// The sources that are no longer those that it was taken on.
        changed: Vec<String>,
    },
    /// The files for the build, since the `[recipe]` table that they were made from has been edited.
    Recipe,
    /// A patch.
    Patch {
        /// Its name in the folder.
        file: PathBuf,
        /// The source that it changes.
        source: String,
        /// Whether `patch` would still take it.
        applies: bool,
    },
}

/// The text of the [`ORIGINS_FILE`] for a delta that was made from these `sources`, if it needs one.
pub(super) fn origins(delta: &Delta, sources: &BTreeMap<String, String>) -> Option<String> {
    let matters =
        |(name, _): &(&String, _)| has_profile(delta) || delta.patches.contains_key(*name);
    let origins = BTreeMap::from_iter(sources.iter().filter(matters));
    let table = toml::to_string(&origins).expect("a table of strings");
    (!origins.is_empty()).then(|| format!("{OPENING}\n{table}"))
}

fn has_profile(delta: &Delta) -> bool {
    delta.pgo || delta.layout.is_some()
}

impl ExportFolder {
    /// What no longer fits the project's sources. Nothing is built to find that out.
    pub fn stale(&self) -> Result<Vec<Stale>> {
        let patches = self.patches()?;
        let mut changed = Vec::new();
        for (name, then) in self.origins()? {
            // A missing file may be one that the build generates.
            let now = source_digest(&self.root, &name, &patches);
            changed.extend(now.is_some_and(|now| now != then).then_some(name));
        }
        let mut stale = Vec::from_iter(self.file.is_edited.then_some(Stale::Recipe));
        for (source, diff) in &patches {
            let text = fs::read(self.root.join(source)).unwrap_or_default();
            // Once it has been applied, it is a part of the source like any other.
            let is_applied = reverse_patch(&text, diff).is_ok();
            let applies = apply_patch(&text, diff).is_ok();
            if !is_applied && (!applies || changed.contains(source)) {
                let file = self.file.patches[source].clone();
                stale.push(Stale::Patch { file, source: source.clone(), applies });
            }
        }
        if has_profile(&self.file.delta()?.0) && !changed.is_empty() {
            stale.insert(0, Stale::Profile { changed });
        }
        Ok(stale)
    }

    /// Empty for a folder that needs none, or that an earlier release wrote.
    fn origins(&self) -> Result<BTreeMap<String, String>> {
        let name = Path::new(ORIGINS_FILE);
        if !self.file.files.contains_key(name) {
            return Ok(BTreeMap::new());
        }
        toml::from_slice(&self.read(name)?).map_err(|error| {
            let (path, fault) = (self.path.join(name), error.to_string());
            Error::Usage(format!("{}: {}", path.display(), fault.trim_end()))
        })
    }
}

impl fmt::Display for Stale {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Recipe => {
                write!(out, "[recipe] has been edited, but the files for the build have not")
            }
            Self::Profile { changed } => {
                write!(out, "the profile is older than {}", describe_changes(changed.clone()))
            }
            Self::Patch { file, source, applies: true } => {
                write!(out, "{} was proved for an earlier {source}", file.display())
            }
            Self::Patch { file, source, applies: false } => {
                write!(out, "{} no longer applies to {source}", file.display())
            }
        }
    }
}
