//! A study's answer in the forms that a build takes.

use std::path::Path;

use flagtune_toolchain::InstructionSet;
use flagtune_toolchain::export::{self, Answer, Format};

use super::answers::Answers;
use super::{Outcome, Study, changed_since, ladder};
use crate::config::{Workload, has_placeholder};
use crate::error::{Result, refuse};
use crate::handover::{Handover, Written};
use crate::recipe::Kind;
use crate::record::{Proof, Track};
use crate::store::Campaign;
use crate::units::shell_words;

impl Study {
    /// The study, with exports that take the best measured recipe whose kinds of step are all among
    /// `only`, if that names any, and not among `without`.
    pub fn narrowed(self, only: Vec<Kind>, without: Vec<Kind>) -> Self {
        Self { only, without, ..self }
    }

    /// The plain answer, or the best so far, in a form that a build system takes.
    pub fn export(&self, format: Format) -> Result<String> {
        let campaign = self.campaign()?;
        let chosen = self.chosen(&campaign, Track::Plain)?;
        match printed(&campaign, chosen.as_ref()) {
            Some(answer) => Ok(export::render(format, &answer)?),
            None if format == Format::Flags => {
                let variant = chosen.map_or(campaign.setup.baseline, |proof| proof.variant);
                Ok(shell_words(&variant.settings()) + "\n")
            }
            None => {
                refuse!("this study builds nothing; its parameters are in `flagtune status --json`")
            }
        }
    }

    /// Bare flags if they can say the plain answer, or else what the build in `folder` takes.
    pub fn simplest_format(&self, folder: &Path) -> Result<Format> {
        let campaign = self.campaign()?;
        let answer = printed(&campaign, self.chosen(&campaign, Track::Plain)?.as_ref());
        Ok(answer.map_or(Format::Flags, |answer| answer.simplest_format(folder)))
    }

    /// What a user of an export in `format` should know and cannot see in it. `folder` is theirs.
    pub fn caveats(&self, format: Format, folder: &Path) -> Result<Vec<String>> {
        let (campaign, summary) = (self.campaign()?, self.summary()?);
        let chosen = self.chosen(&campaign, Track::Plain)?;
        let mut caveats = Vec::from_iter(self.standing_of(chosen.as_ref(), &campaign));
        let variant = chosen.as_ref().map_or(&campaign.setup.baseline, |proof| &proof.variant);
        if format == Format::Flags {
            // The other formats can hold a comment, and open with these.
            caveats
                .extend(InstructionSet::needed_by(&variant.delta.flags).map(|set| set.warning()));
            let compiler = variant.delta.compiler.as_ref();
            caveats.extend(compiler.map(|it| format!("These flags are for {}.", it.command)));
        }
        let in_runs = |name: &String| {
            campaign
                .setup
                .workloads
                .iter()
                .flat_map(Workload::commands)
                .any(|it| has_placeholder(it, name))
        };
        let parameters = variant.parameters.iter();
        let of_runs =
            parameters.filter(|(name, _)| in_runs(name) && campaign.setup.subject.is_some());
        caveats.extend(of_runs.map(|(name, value)| format!("Run it with {name} = {value}.")));
        let whole = &summary.recipe;
        if !whole.is_plain && summary.outcome != Outcome::Unfinished {
            let steps: Vec<_> = whole.steps.iter().map(|step| &*step.what).collect();
            caveats.push(format!(
                "The whole recipe ({}) gives {:.2}x, where this gives {:.2}x; `flagtune export --output flagtune` writes it.",
                steps.join(", "),
                whole.gain.speedup,
                chosen.map_or(1.0, |proof| proof.gain.speedup),
            ));
        }
        caveats.extend(changed_since(&campaign, folder));
        Ok(caveats)
    }

    /// Writes all that the whole answer needs to the folder `output`, for the project in `project`.
    ///
    /// The files of an earlier export there are replaced, and no others.
    pub fn export_folder(&self, project: &Path, output: &Path) -> Result<Written> {
        let campaign = self.campaign()?;
        if campaign.conclusion.is_none() {
            refuse!("the study is unfinished, so no answer is confirmed yet; run `flagtune tune`");
        }
        let answers = Answers::read(&self.store, &campaign)?;
        let proof = answers.narrowed(Track::Whole, &self.only, &self.without);
        let (options, setup, proof) = (&campaign.options, &campaign.setup, proof.as_ref());
        let steps = proof.map(|proof| ladder::rungs(proof, &answers.trials)).unwrap_or_default();
        let mut written = Handover { options, setup, proof, steps }.write(project, output)?;
        written.notes.extend(self.standing_of(proof, &campaign));
        written.notes.extend(answers.passed_over(proof, &self.only, &self.without).map(|it| {
            format!(
                "`{}` measured about {:.2}x, but its profile was not kept. To get it, give the same kinds to `flagtune tune`.",
                it.recipe, it.gain.speedup
            )
        }));
        if proof.is_some_and(|it| it.variant.delta.pgo && it.profile.is_none()) {
            let note = "This study has kept no profile, so the build needs one to be trained, as the \
                        exports say. Run `flagtune tune` again to have one in the folder.";
            written.notes.push(note.into());
        }
        written.notes.extend(changed_since(&campaign, project));
        Ok(written)
    }

    fn chosen(&self, campaign: &Campaign, track: Track) -> Result<Option<Proof>> {
        Ok(Answers::read(&self.store, campaign)?.narrowed(track, &self.only, &self.without))
    }

    /// A sentence for an export that is not of a confirmed answer.
    fn standing_of(&self, chosen: Option<&Proof>, campaign: &Campaign) -> Option<String> {
        let has_gain = campaign.conclusion.as_ref().map(|conclusion| conclusion.best().is_some());
        Some(match (chosen, has_gain) {
            (Some(proof), _) if proof.rounds > 0 => return None,
            (_, None) => {
                "The study is unfinished: this is the best so far, not a confirmed answer.".into()
            }
            (_, Some(false)) => "The study found no improvement: this is the baseline.".into(),
            (None, Some(true)) => {
                "No recipe of these kinds that this export can hold beat the baseline: this is the baseline.".into()
            }
            (Some(proof), Some(true)) => format!(
                "This recipe measured about {:.2}x in a trial, but was not confirmed; `flagtune verify DIR` does that for an exported folder.",
                proof.gain.speedup
            ),
        })
    }
}

/// What the exports of an answer are made from, where `None` is the baseline. It is `None` itself if
/// nothing is built.
pub(super) fn printed(campaign: &Campaign, answer: Option<&Proof>) -> Option<Answer> {
    let setup = &campaign.setup;
    answer.map_or_else(|| setup.answer(&setup.baseline), |proof| setup.printed_answer(proof))
}
