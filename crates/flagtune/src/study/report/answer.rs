//! What a report opens with.

use std::path::Path;
use std::time::Duration;

use flagtune_report::Answer;
use flagtune_toolchain::export::{self, Format};

use super::change;
use crate::error::Result;
use crate::record::{Setup, Track};
use crate::store::Campaign;
use crate::study::answers::Answers;
use crate::study::export::printed;
use crate::study::{RecipeOutcome, Study, Summary, changed_since};
use crate::units::{count, shell_words, span};

impl Study {
    pub(super) fn answer(
        &self,
        campaign: &Campaign,
        summary: &Summary,
        folder: &Path,
    ) -> Result<Answer> {
        let answers = Answers::read(&self.store, campaign)?;
        let plain = answers.best(Track::Plain);
        let has_answer = plain.is_some();
        let exports = printed(campaign, plain).filter(|_| has_answer).map(|answer| {
            let natural = answer.format(folder);
            // The flags are on the page already.
            let others = Format::all().filter(|it| ![natural, Format::Flags].contains(it));
            let formats = Some(natural).filter(|it| *it != Format::Flags).into_iter().chain(others);
            // A format that cannot say this answer refuses it.
            let texts =
                formats.filter_map(|it| Some((it.to_string(), export::render(it, &answer).ok()?)));
            texts.collect()
        });
        let is_unexplained = campaign.conclusion.as_ref().is_some_and(|it| it.effects.is_empty());
        let hint =
            (summary.recipe.outcome == RecipeOutcome::Improved && is_unexplained).then(|| {
                "To see what each setting is worth, run `flagtune explain`, then `flagtune report`."
                    .into()
            });
        let needs = summary.needs().map(|needs| needs.warning());
        let cure = summary.inconclusive.as_ref().map(|it| it.cure.clone());
        let obstacles = summary.obstacles.iter().map(ToString::to_string);
        let notes = needs.into_iter().chain(cure).chain(obstacles).chain(summary.notes.clone());
        let notes = notes
            .chain(summary.recipe.omissions())
            .chain(changed_since(campaign, folder))
            .chain(hint);
        Ok(Answer {
            claim: summary.claim(summary.recipe.track()),
            evidence: summary.evidence(summary.recipe.track()),
            ladder: summary.recipe.lines(),
            plain: (!summary.recipe.is_plain).then(|| summary.claim(Track::Plain)),
            figures: figures(summary, &campaign.setup),
            settings: if has_answer { settings(summary) } else { Vec::new() },
            checked: summary.checked.clone(),
            exports: exports.unwrap_or_default(),
            notes: notes.collect(),
        })
    }
}

fn figures(summary: &Summary, setup: &Setup) -> Vec<(String, String)> {
    let mut figures = Vec::new();
    if let [only] = &summary.recipe.workloads[..] {
        figures.push((setup.objective.to_string(), change(only, setup)));
    }
    if let Some([before, after]) = summary.footprints.filter(|_| summary.recipe.is_plain) {
        let sizes = [("flash", before.flash, after.flash), ("static RAM", before.ram, after.ram)];
        let changed = sizes.into_iter().filter(|(_, before, after)| before != after);
        figures.extend(
            changed.map(|(name, before, after)| (name.into(), format!("{before} → {after} B"))),
        );
    }
    let spent = span(Duration::from_secs_f64(summary.spent));
    figures.push(("search".into(), format!("{} in {spent}", count(summary.trials, "trial"))));
    figures
}

fn settings(summary: &Summary) -> Vec<(String, String)> {
    let mut settings = Vec::new();
    if summary.compiler != summary.baseline_compiler {
        settings.extend(summary.compiler.clone().map(|it| ("Use this compiler".into(), it)));
    }
    if !summary.flags.is_empty() {
        let place = match &summary.baseline_flags {
            Some(flags) => format!("Add these flags after `{}`", shell_words(flags)),
            None => "Add these flags after your build's own".into(),
        };
        settings.push((place, shell_words(&summary.flags)));
    }
    if !summary.held.is_empty() {
        settings.push(("But not on these files".into(), shell_words(&summary.held)));
    }
    let files = summary.files.iter();
    settings.extend(files.map(|(file, flags)| (format!("Then, on `{file}`"), shell_words(flags))));
    let passes = summary.passes.iter();
    settings.extend(passes.map(|(file, it)| (format!("Run these passes on `{file}`"), it.clone())));
    if summary.pgo {
        let place = "Build with a profile; each export lists the steps";
        settings.push((place.into(), "flagtune export --format wrapper".into()));
    }
    if !summary.parameters.is_empty() {
        let values = summary.parameters.iter().map(|(name, value)| format!("{name}={value}"));
        settings.push(("Set these parameters".into(), shell_words(&values.collect::<Vec<_>>())));
    }
    settings
}
