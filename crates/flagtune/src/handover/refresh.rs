//! Making an export folder's profile and patches anew for today's sources, with no search for options.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::verify::rounds_to_check;
use super::write::refuse_users_files;
use super::{ExportFolder, Handover, Stale, Written};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::lab::{Attempt, Baseline, Bench, Lab, Rounds, blame};
use crate::loops::{self, FilePatch};
use crate::observer::{Observer, Progress};
use crate::plan::FEWEST_ROUNDS;
use crate::provenance::setup;
use crate::recipe::{Kind, Rung};
use crate::record::Gain;
use crate::text::field;
use crate::units::shell_words;
use crate::variant::Variant;

/// How long the hot loops are searched for patches in place of stale ones.
const SEARCHING_TIME: Duration = Duration::from_secs(60);

/// What `flagtune refresh` did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Refreshed {
    /// The speedup now.
    #[serde(flatten)]
    pub gain: Gain,
    /// The speedup that the folder had on record.
    pub before: Gain,
    /// What was stale.
    pub stale: Vec<Stale>,
    /// The sources whose stale patch was dropped, since no new one gains anything.
    pub unpatched: Vec<String>,
    /// The folder as it is now.
    #[serde(flatten)]
    pub written: Written,
}

impl ExportFolder {
    /// Trains a new profile, replaces stale patches, confirms the recipe on fresh runs and writes the
    /// folder again. If the recipe no longer holds, that is an error, and the folder stays as it is.
    pub fn refresh(&self, observer: &dyn Observer) -> Result<Refreshed> {
        let (measured, config, stale) = (self.measured("refresh")?, self.config()?, self.stale()?);
        refuse_users_files(&self.path, &self.file.files, &self.file.files)?;
        let mut variant = self.variant(&config.supervisor()?)?;
        let mut unpatched = Vec::new();
        for part in &stale {
            if let Stale::Patch { source, .. } = part {
                variant.delta.patches.remove(source);
                unpatched.push(source.clone());
            }
        }
        let config = Config { reversed_patches: variant.delta.patches.clone(), ..config };
        let fault = format!("{} stays as it is; tune again, since its recipe", self.path.display());

        observer.progress(&Progress::at("building the baseline"));
        Lab::with_temporary(&config, |lab| {
            observer.progress(&Progress::at("running the baseline"));
            let Baseline { mut bench, .. } = Baseline::measure(lab, &|note| observer.note(&note))?;
            let mut steps = self.file.steps.clone();
            if self.file.is_edited {
                let what = format!("an edited recipe: {}", shell_words(&variant.settings()));
                steps = vec![Rung { kind: Kind::Flags, what, speedup: 1.0, needs: Vec::new() }];
                for class in bench.lab().forbidden_classes(&variant) {
                    observer
                        .note(&format!("`tune` would need --allow {class} for the edited recipe."));
                }
            }
            if !unpatched.is_empty() {
                observer.progress(&Progress::at("restructuring loops"));
                let patches = find_patches(&mut bench, &variant, &unpatched);
                for FilePatch { file, diff, .. } in blame(patches, &format!("{fault} fails"))? {
                    unpatched.retain(|source| *source != file);
                    variant.patch(file, diff);
                }
                restate_patches(&mut steps, &variant);
            }

            observer.progress(&Progress::at("building the recipe"));
            let evidence = bench.lab().build_for_release(variant, None).and_then(|answer| {
                observer.progress(&Progress::at("measuring on fresh runs"));
                bench.prove(&answer, rounds_to_check(measured.gain(), measured.rounds))
            });
            let evidence = blame(evidence, &format!("{fault} fails"))?;
            let gain = evidence.proof.gain;
            if !evidence.holds {
                let why = if evidence.breaks_limits { "breaks a limit" } else { "is no sure gain" };
                return Err(Error::Failed(format!("{fault} measures {gain}, and {why}")));
            }
            // The earlier steps were not measured again, but none can be worth more than all.
            steps.iter_mut().for_each(|step| step.speedup = step.speedup.min(gain.speedup));
            steps.last_mut().into_iter().for_each(|last| last.speedup = gain.speedup);
            let (options, setup) = (&config.options, &setup(&bench));
            let handover = Handover { options, setup, proof: Some(&evidence.proof), steps };
            let written = handover.write(&self.root, &self.path)?;
            Ok(Refreshed { gain, before: measured.gain(), stale, unpatched, written })
        })
    }
}

/// The patches to these `sources` that gain the most on top of `recipe`; none if none gains.
fn find_patches(
    bench: &mut Bench,
    recipe: &Variant,
    sources: &[String],
) -> Attempt<Vec<FilePatch>> {
    // Each form of the loops would otherwise need a training run.
    let mut build = recipe.clone();
    (build.delta.pgo, build.delta.layout) = (false, None);
    build.delta.patches.clear();
    let offer = loops::offer(bench, &[build.clone()], Some(SEARCHING_TIME))?;
    let restructured = offer.restructured.into_iter().map(|(_, patches)| patches);
    let choices = restructured.chain(offer.fusions.into_iter().map(|fusion| vec![fusion]));
    let choices = choices.filter_map(|mut patches| {
        patches.retain(|patch| sources.contains(&patch.file));
        let mut variant = build.clone();
        patches.iter().for_each(|it| variant.patch(it.file.clone(), it.diff.clone()));
        (!patches.is_empty()).then_some((patches, variant))
    });
    let reference = bench.lab().build(build.clone())?;
    let rounds = || Rounds::exactly(3 * FEWEST_ROUNDS);
    let compared = bench.compare_variants(&reference, choices, rounds)?.into_iter();
    let gaining = compared.filter(|(_, it)| it.shows_improvement(bench.scorer()));
    let gains = gaining.map(|(patches, it)| (patches, it.gain(bench.scorer()).centre));
    Ok(gains.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(patches, _)| patches).unwrap_or_default())
}

/// The ladder names loops by their lines, which have moved.
fn restate_patches(steps: &mut Vec<Rung>, variant: &Variant) {
    let sources = Vec::from_iter(variant.delta.patches.keys().cloned());
    steps.retain(|step| step.kind != Kind::Loops || !sources.is_empty());
    for step in steps.iter_mut().filter(|step| step.kind == Kind::Loops) {
        step.what = format!("restructure the loops in {}", sources.join(", "));
        step.needs = sources.iter().map(|source| format!("the patch of {source}")).collect();
    }
}

impl fmt::Display for Refreshed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let folder = self.written.folder.display();
        writeln!(out, "Refreshed: {folder} gives the same output, and the gain holds\n")?;
        field(out, "now", [self.gain])?;
        field(out, "before", [self.before])?;
        field(out, "was stale", &self.stale)?;
        let dropped = self.unpatched.iter().map(|source| format!("the patch of {source}"));
        field(out, "dropped", dropped)?;
        field(out, "commit", [&self.written])
    }
}
