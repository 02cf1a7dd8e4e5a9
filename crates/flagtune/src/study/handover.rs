//! Handing a study's answer over as a folder.

use std::path::Path;

use super::{Study, changed_since};
use crate::error::{Result, refuse};
use crate::handover::{Handover, Written};
use crate::recipe::{Kind, Rung};
use crate::record::{Proof, Setup};
use crate::units::shell_words;

impl Study {
    /// Writes all that the answer needs to the folder `output`, for the project in `project`.
    ///
    /// The files of an earlier export there are replaced, and no others.
    pub fn export_folder(&self, project: &Path, output: &Path) -> Result<Written> {
        let campaign = self.campaign()?;
        let Some(conclusion) = &campaign.conclusion else {
            refuse!("the study is unfinished, so no answer is confirmed yet; run `flagtune tune`");
        };
        let (options, setup, proof) =
            (&campaign.options, &campaign.setup, conclusion.proof.as_ref());
        let steps = Vec::from_iter(proof.map(|proof| only_rung(proof, setup)));
        let mut written = Handover { options, setup, proof, steps }.write(project, output)?;
        if proof.is_none() {
            written.notes.push("The study found no improvement: this is the baseline.".into());
        }
        written.notes.extend(changed_since(&campaign, project));
        Ok(written)
    }
}

/// A proof measures the whole answer, so that is its one step.
fn only_rung(proof: &Proof, setup: &Setup) -> Rung {
    let instruction_set = setup.answer(&proof.variant).and_then(|it| it.instruction_set());
    let compiler = proof.variant.recipe.compiler.as_ref().map(|it| it.command.clone());
    Rung {
        kind: Kind::Flags,
        what: shell_words(&proof.variant.settings()),
        speedup: proof.gain.speedup,
        needs: compiler.into_iter().chain(instruction_set.map(|it| it.to_string())).collect(),
    }
}
