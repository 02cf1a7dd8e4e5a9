//! Reading a study: its summary, its exports and its explanation.

mod answers;
mod csv;
mod explain;
mod export;
mod ladder;
mod remeasure;
mod report;
mod struck;
mod summary;
mod text;

use std::path::Path;

use self::answers::Answers;
pub use self::explain::Explanation;
pub use self::ladder::{RecipeOutcome, RecipeSummary};
pub use self::report::REPORT_NAME;
pub(crate) use self::report::reporting_time;
pub use self::summary::{Inconclusive, Outcome, Rejections, Summary, WorkerTrials};
use crate::config::Options;
use crate::error::{Result, refuse};
use crate::profile::{Kept, Profile};
use crate::provenance::{describe_changes, differing_files};
use crate::recipe::Kind;
use crate::record::Track;
use crate::store::{Campaign, Lock, Store};

/// A study on disk. It can be read while it is being tuned.
pub struct Study {
    store: Store,
    /// The kinds of step that exports may have, if any are named, and those that they may not.
    only: Vec<Kind>,
    without: Vec<Kind>,
    /// The commands to measure again in place of the study's own, if there are any.
    runs: Vec<String>,
}

impl From<Store> for Study {
    fn from(store: Store) -> Self {
        Self { store, only: Vec::new(), without: Vec::new(), runs: Vec::new() }
    }
}

impl Study {
    /// Opens the study in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        Store::open(folder).map(Self::from)
    }

    /// Whether `folder` holds a study.
    pub fn exists(folder: &Path) -> bool {
        Store::exists(folder)
    }

    /// The folder that holds it.
    pub fn folder(&self) -> &Path {
        self.store.folder()
    }

    /// The answer, or the best so far.
    pub fn summary(&self) -> Result<Summary> {
        let running = Lock::is_held(self.store.folder());
        let summary = self.store.current()?.map(|campaign| Summary::of(&self.store, &campaign));
        Ok(Summary { running, ..summary.transpose()?.unwrap_or_default() })
    }

    /// Where the baseline's time goes, if the very program that was tuned has been profiled.
    pub fn profile(&self) -> Result<Option<Profile>> {
        let Some(campaign) = self.store.current()? else { return Ok(None) };
        Kept::load(self.store.folder(), &campaign)
    }

    /// The options that it was tuned with.
    pub fn options(&self) -> Result<Options> {
        Ok(self.campaign()?.options)
    }

    /// What `train` can learn from: the program's options, and the answer's flags for its hottest
    /// file, of which there are none if it is another compiler's. `None` until it is finished.
    pub(crate) fn lesson(&self) -> Result<Option<(Options, Vec<String>)>> {
        let Some(campaign) = self.store.current()?.filter(|it| it.conclusion.is_some()) else {
            return Ok(None);
        };
        let answer = Answers::read(&self.store, &campaign)?.best(Track::Plain).cloned();
        let mut delta = answer.map_or(campaign.setup.baseline.clone(), |it| it.variant).delta;
        let hottest = campaign.setup.hot_files.first();
        let own = hottest.and_then(|(file, _)| delta.files.remove(file)).unwrap_or_default();
        let flags = if delta.compiler.is_none() { [delta.flags, own].concat() } else { Vec::new() };
        Ok(Some((campaign.options, flags)))
    }

    fn campaign(&self) -> Result<Campaign> {
        match self.store.current()? {
            Some(campaign) => Ok(campaign),
            None if Lock::is_held(self.store.folder()) => {
                refuse!("tuning is still at the baseline; ask again after its first trial")
            }
            None => refuse!("the study has no trials yet; run `flagtune tune`"),
        }
    }
}

/// A sentence that names the files in `folder` that are no longer those that were tuned.
fn changed_since(campaign: &Campaign, folder: &Path) -> Option<String> {
    let changed = differing_files(&campaign.provenance, folder);
    (!changed.is_empty())
        .then(|| format!("Changed since it was tuned: {}.", describe_changes(changed)))
}
