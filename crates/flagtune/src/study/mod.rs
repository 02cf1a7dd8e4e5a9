//! Reading a study: its summary, its exports and its explanation.

mod aim;
mod csv;
mod remeasure;
mod summary;
mod text;

use std::path::Path;

use flagtune_toolchain::export::{self, Format};

pub(crate) use self::aim::Aim;
pub use self::remeasure::Verification;
pub use self::summary::{Outcome, Rejections, Summary, WorkerTrials};
use crate::error::{Result, refuse};
use crate::space::Variant;
use crate::store::{Campaign, Lock, Store};

/// A study on disk. It can be read while it is being tuned.
pub struct Study {
    store: Store,
}

impl From<Store> for Study {
    fn from(store: Store) -> Self {
        Self { store }
    }
}

impl Study {
    /// Opens the study in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        Store::open(folder).map(Self::from)
    }

    /// The answer, or the best so far.
    pub fn summary(&self) -> Result<Summary> {
        let running = Lock::is_held(self.store.folder());
        let summary = self.store.current()?.map(|campaign| Summary::of(&self.store, campaign));
        Ok(Summary { running, ..summary.transpose()?.unwrap_or_default() })
    }

    /// The answer, or the best so far, in a form that a build system takes.
    pub fn export(&self, format: Format) -> Result<String> {
        let campaign = self.campaign()?;
        let variant = best_variant(&self.store, &campaign)?;
        let Some(answer) = campaign.setup.answer(&variant) else {
            if format != Format::Flags {
                refuse!(
                    "this study builds nothing; its parameters are in `flagtune status --json`"
                );
            }
            return Ok(crate::units::shell_words(&variant.settings()) + "\n");
        };
        Ok(export::render(format, &answer)?)
    }

    fn campaign(&self) -> Result<Campaign> {
        match self.store.current()? {
            Some(campaign) => Ok(campaign),
            None => refuse!("the study has no trials yet; run `flagtune tune`"),
        }
    }
}

/// The proved answer, or the leader of an unfinished campaign, or else the baseline.
fn best_variant(store: &Store, campaign: &Campaign) -> Result<Variant> {
    let best = match &campaign.conclusion {
        Some(conclusion) => conclusion.proof.as_ref().map(|proof| proof.variant.clone()),
        None => store.latest_win(campaign.id)?.map(|win| win.variant),
    };
    Ok(best.unwrap_or_else(|| campaign.setup.baseline.clone()))
}
