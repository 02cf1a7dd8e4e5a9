//! `flagtune fuse`: finding loops that can be fused, and keeping the patches that pay.

mod clang;
mod diff;
mod survey;
mod text;
mod trial;

use std::path::PathBuf;

pub use flagtune_fuse::Kind as FusionKind;
use serde::{Serialize, Serializer};

use crate::config::Config;
use crate::error::{Result, refuse};
use crate::lab::{Baseline, Lab};
use crate::observer::{Observer, Progress};
use crate::record::Gain;
use crate::store::Lock;

/// What `flagtune fuse` found. It displays as the account that goes with the patch.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Fused {
    /// A unified diff (`-p1`) of the confirmed fusions; empty if there is none.
    #[serde(serialize_with = "as_text")]
    pub patch: Vec<u8>,
    /// The speedup of the whole patch.
    #[serde(flatten)]
    pub gain: Gain,
    /// Every fusion that was proved legal.
    pub fusions: Vec<ProvedFusion>,
    /// The loops that were not.
    pub refusals: Vec<RefusedFusion>,
    /// What every run was checked for.
    pub checks: Vec<String>,
    /// What was not looked at, and why.
    pub notes: Vec<String>,
}

/// Where some loops are.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loops {
    /// Relative to the program's folder.
    pub file: PathBuf,
    /// Their function.
    pub function: String,
    /// The line of each.
    pub lines: Vec<usize>,
}

/// A legal fusion, and how it fared.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProvedFusion {
    /// The loops that become one.
    #[serde(flatten)]
    pub loops: Loops,
    /// How they do.
    pub kind: FusionKind,
    /// Whether the patch tests for overlapping arrays or unequal bounds at run time.
    pub guarded: bool,
    /// The share of the loops' memory traffic that it should save, if a middle loop visits none of
    /// the items and if it visits all.
    pub predicted: [f64; 2],
    /// Its speedup alone, if it was timed.
    pub measured: Option<Gain>,
    /// Why it is not in the patch; `None` if it is.
    pub left_out: Option<String>,
}

/// Loops that could not be proved safe to fuse.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RefusedFusion {
    /// The loops.
    #[serde(flatten)]
    pub loops: Loops,
    /// What stands in the way.
    pub reason: String,
}

impl Fused {
    /// Builds, checks and times each legal fusion in a private copy. No file of the user's changes.
    pub fn of(config: &Config, observer: &dyn Observer) -> Result<Self> {
        if config.subject.is_none() {
            refuse!("there is no program to fuse loops in; give sources, or --build and --run");
        }
        let stage = |stage: &str| observer.progress(&Progress::at(stage));
        let deadline = trial::deadline(config);
        let lock = Lock::take(&config.study_folder(), &config.root)?;
        stage("building the baseline");
        let lab = Lab::new(config.clone(), config.supervisor()?, lock.folder())?;
        let clang = clang::find(&lab)?;
        stage("running the baseline");
        let Baseline { mut bench, .. } = Baseline::measure(lab, &|note| observer.note(&note))?;

        stage("reading the loops");
        let mut fused = Self { checks: bench.checks(), ..Self::default() };
        let candidates =
            survey::candidates(bench.lab(), &clang, &bench.lab().scratch()?, &mut fused)?;
        trial::keep_those_that_pay(&mut bench, &candidates, deadline, &stage, &mut fused)?;
        Ok(fused)
    }
}

/// The legal fusions, the most promising first, each as a file, its diff and what that does.
///
/// The baseline must have been measured. A usage error says why none can be sought.
pub(crate) fn patches(lab: &Lab) -> Result<Vec<(String, String, String)>> {
    let clang = clang::find(lab)?;
    let candidates = survey::candidates(lab, &clang, &lab.scratch()?, &mut Fused::default())?;
    let patches = diff::alone_and_together(&candidates).into_iter().filter_map(|group| {
        let (file, text) = diff::diffs(&group)?.pop_first()?;
        Some((file, text, diff::describe(&group)))
    });
    Ok(patches.collect())
}

/// Why no fusions can be sought in this program, if that is so.
pub(crate) fn obstacle(lab: &Lab) -> Option<String> {
    clang::find(lab).err().map(|error| error.to_string())
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
