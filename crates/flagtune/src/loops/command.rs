//! `flagtune loops`: the best patch for the hot loops, under the program's own build.

use std::collections::BTreeMap;

use flagtune_loops::Rewrite;
pub use flagtune_loops::Transformation;
use flagtune_measure::Instant;
use serde::Serialize;

use super::search::{Search, patch};
use super::survey::{FoundNest, Scope, Survey};
use super::trial::{self, Timing};
use super::{Loops, ProvedFusion, as_text, heat, prepare};
use crate::config::Config;
use crate::error::Result;
use crate::lab::blame;
use crate::observer::{Observer, Progress};
use crate::record::Gain;

/// The share of the time left that goes on the search. The rest confirms what it finds.
const SEARCHING: f64 = 0.6;

/// What `flagtune loops` found. It displays as the account that goes with the patch.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Restructured {
    /// A unified diff (`-p1`) of the confirmed changes; empty if there is none.
    #[serde(serialize_with = "as_text")]
    pub patch: Vec<u8>,
    /// The speedup of the whole patch.
    #[serde(flatten)]
    pub gain: Gain,
    /// The hot nests, the hottest first.
    pub nests: Vec<HotNest>,
    /// Every fusion that was proved legal.
    pub fusions: Vec<ProvedFusion>,
    /// What every run was checked for.
    pub checks: Vec<String>,
    /// What was not looked at, and what the patch needs.
    pub notes: Vec<String>,
}

/// A hot loop with the loops around it, and how they fared.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HotNest {
    /// The loops, the outermost first.
    #[serde(flatten)]
    pub loops: Loops,
    /// The innermost one's share of the time, where the program could be sampled.
    pub share: Option<f64>,
    /// How many variants of it were timed.
    pub tried: usize,
    /// The best of them, if one seemed to pay.
    pub rewrite: Option<Rewritten>,
    /// The whole program's speedup with that alone.
    pub measured: Option<Gain>,
    /// Why the patch has nothing for it, and what would change that; `None` if it has.
    pub left_out: Option<String>,
}

/// A new form of a nest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Rewritten {
    /// What is done to the loops.
    pub transformations: Vec<Transformation>,
    /// The sizes of their blocks, by the names that the patch gives them.
    pub sizes: BTreeMap<String, u64>,
    /// Whether it tests sizes or overlap at run time, and otherwise runs the original loops.
    pub guarded: bool,
}

impl Restructured {
    /// Builds, checks and times rewrites of the hot nests in a private copy. No file of the user's changes.
    pub fn of(config: &Config, observer: &dyn Observer) -> Result<Self> {
        let deadline = trial::deadline(config);
        let (_lock, mut bench, clang) = prepare(config, observer)?;
        let baseline = bench.lab().baseline.variant.clone();
        let scope = Scope::Nests(heat::machine(bench.lab(), &baseline));
        let mut survey = blame(Survey::of(&mut bench, &clang, scope), "the program fails")?;

        observer.progress(&Progress::at("trying the hot nests' variants"));
        let now = Instant::now();
        let until = deadline.map(|it| now + it.saturating_duration_since(now).mul_f64(SEARCHING));
        let outcome = blame(
            Search::new(&mut bench, &survey.nests, until).run(&[baseline]),
            "the program fails",
        )?;
        // A nest's form on threads competes with its best form on one.
        let mut rewrites = Vec::new();
        for wants_threads in [false, true] {
            let chosen = outcome.rewrites(&survey.nests, wants_threads).into_iter().enumerate();
            let chosen = Vec::from_iter(
                chosen
                    .filter_map(|(nest, it)| Some((nest, it?)))
                    .filter(|it| !rewrites.contains(it)),
            );
            rewrites.extend(chosen);
        }
        let patches =
            Vec::from_iter(rewrites.iter().map(|(nest, it)| patch(&survey.nests[*nest], it)));
        let all = Vec::from_iter(patches.iter().chain(survey.fusions.iter().map(|it| &it.patch)));
        let mut kept = trial::keep_those_that_pay(&mut bench, &all, deadline, observer)?;

        let fusions = survey
            .fusions
            .iter()
            .zip(kept.timings.split_off(rewrites.len()))
            .map(ProvedFusion::new)
            .collect();
        let mut timed = Vec::from_iter(rewrites.into_iter().zip(kept.timings));
        timed.sort_by_key(|(_, timing)| timing.left_out.is_some());
        let in_patch = Vec::from_iter(
            timed
                .iter()
                .filter(|it| it.1.left_out.is_none())
                .map(|((nest, it), _)| (&survey.nests[*nest], it)),
        );
        let nests = survey.nests.iter().zip(&outcome.nests).enumerate().map(
            |(number, (found, (tried, _)))| {
                let own = timed
                    .iter()
                    .find(|((nest, _), _)| *nest == number)
                    .map(|((_, rewrite), timing)| (rewrite, timing));
                let covering = in_patch.iter().find(|(other, it)| {
                    other.file.path == found.file.path && found.nest.lines.contains(&it.line)
                });
                HotNest::new(found, survey.has_shares, *tried, own, covering.map(|(_, it)| it.line))
            },
        );
        let nests = nests.collect();
        if in_patch.iter().any(|(_, it)| it.transformations.contains(&Transformation::Threads)) {
            survey
                .notes
                .push("Compile and link with -fopenmp, or the patch runs on one thread.".into());
        }
        Ok(Self {
            patch: kept.patch,
            gain: kept.gain,
            nests,
            fusions,
            checks: bench.checks(),
            notes: survey.notes,
        })
    }
}

impl HotNest {
    /// `covering` is the line of a loop around it that the patch changes.
    fn new(
        found: &FoundNest,
        has_share: bool,
        tried: usize,
        own: Option<(&Rewrite, &Timing)>,
        covering: Option<usize>,
    ) -> Self {
        let left_out = match (own, covering, &found.nest.obstacle) {
            (Some((_, timing)), ..) => timing.left_out.clone(),
            (None, Some(line), _) => {
                Some(format!("the rewrite of the loop on line {line} includes it"))
            }
            (None, None, Some(obstacle)) => Some(obstacle.clone()),
            _ if found.nest.rewrites.is_empty() => {
                Some("no other order is likely to be faster".into())
            }
            _ if tried == 0 => Some("the --budget ran out before its turn".into()),
            _ => Some(
                "no variant is measurably faster; `flagtune tune` also tries wider vectors".into(),
            ),
        };
        let rewrite = own.map(|(it, _)| Rewritten {
            transformations: it.transformations.iter().copied().collect(),
            sizes: it.sizes.iter().map(|size| (size.name.clone(), size.value)).collect(),
            guarded: it.is_guarded,
        });
        let (share, measured) =
            (has_share.then_some(found.nest.share), own.and_then(|it| it.1.measured));
        Self { loops: found.loops(), share, tried, rewrite, measured, left_out }
    }
}
