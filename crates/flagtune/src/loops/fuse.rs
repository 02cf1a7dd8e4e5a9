//! `flagtune fuse`: finding loops that can be fused, and keeping the patches that pay.

pub use flagtune_loops::Kind as FusionKind;
use serde::Serialize;

use super::survey::{LegalFusion, Scope, Survey};
use super::trial::{self, Timing};
use super::{Loops, as_text, prepare};
use crate::config::Config;
use crate::error::Result;
use crate::lab::blame;
use crate::observer::Observer;
use crate::record::Gain;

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
        let deadline = trial::deadline(config);
        let (_lock, mut bench, clang) = prepare(config, observer)?;
        let survey = blame(Survey::of(&mut bench, &clang, Scope::Fusions), "the program fails")?;
        let patches = Vec::from_iter(survey.fusions.iter().map(|it| &it.patch));
        let kept = trial::keep_those_that_pay(&mut bench, &patches, deadline, observer)?;
        Ok(Self {
            patch: kept.patch,
            gain: kept.gain,
            fusions: survey.fusions.iter().zip(kept.timings).map(ProvedFusion::new).collect(),
            refusals: survey.refusals,
            checks: bench.checks(),
            notes: survey.notes,
        })
    }
}

impl ProvedFusion {
    pub(super) fn new((LegalFusion { patch, fusion }, timing): (&LegalFusion, Timing)) -> Self {
        let (file, function) = (patch.file.path.clone(), fusion.function.clone());
        Self {
            loops: Loops { file, function, lines: fusion.lines.clone() },
            kind: fusion.kind,
            guarded: fusion.is_guarded,
            predicted: [0.0, 1.0].map(|visited| fusion.traffic.saving(fusion.kind, visited)),
            measured: timing.measured,
            left_out: timing.left_out,
        }
    }
}
