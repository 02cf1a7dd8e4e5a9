//! Reading a study: its summary, its exports and its explanation.

mod aim;
mod blame;
mod csv;
mod explain;
mod format;
mod handover;
mod obstacle;
mod remeasure;
mod report;
mod struck;
mod summary;
mod text;

use std::path::Path;

use flagtune_learn::estimate::Estimate;
use flagtune_toolchain::InstructionSet;
use flagtune_toolchain::export::{self, Answer, Format};

pub(crate) use self::aim::Aim;
pub(crate) use self::blame::{Blame, Failure, RETRY};
pub use self::explain::Explanation;
pub use self::obstacle::Obstacle;
pub use self::report::REPORT_NAME;
pub(crate) use self::report::reporting_time;
pub use self::summary::{Inconclusive, Outcome, Rejections, Summary, WorkerTrials};
pub(crate) use self::text::field;
use crate::config::{Options, has_placeholder};
use crate::error::{Result, refuse};
use crate::profile::{Kept, Profile};
use crate::record::Leader;
use crate::space::Variant;
use crate::store::{Campaign, Lock, Store};
use crate::worker::{describe_changes, differing_files};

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
        let summary = self.store.current()?.map(|campaign| Summary::of(&self.store, campaign));
        Ok(Summary { running, ..summary.transpose()?.unwrap_or_default() })
    }

    /// The answer, or the best so far, in a form that a build system takes.
    pub fn export(&self, format: Format) -> Result<String> {
        let campaign = self.campaign()?;
        let variant = best_variant(&self.store, &campaign)?;
        let Some(answer) = best_answer(&self.store, &campaign)? else {
            if format != Format::Flags {
                refuse!(
                    "this study builds nothing; its parameters are in `flagtune status --json`"
                );
            }
            return Ok(crate::units::shell_words(&variant.settings()) + "\n");
        };
        Ok(export::render(format, &answer)?)
    }

    /// What a user of an export in `format` should know and cannot see in it. `folder` is theirs.
    pub fn caveats(&self, format: Format, folder: &Path) -> Result<Vec<String>> {
        let (campaign, summary) = (self.campaign()?, self.summary()?);
        let mut caveats = Vec::new();
        match summary.outcome {
            Outcome::Unfinished if summary.rounds == 0 => {
                caveats.push(
                    "The study is unfinished: this is the best so far, not a confirmed answer."
                        .into(),
                );
            }
            Outcome::NoImprovement => {
                caveats.push("The study found no improvement: this is the baseline.".into())
            }
            _ => {}
        }
        if format == Format::Flags {
            // The other formats can hold a comment, and open with this.
            caveats.extend(InstructionSet::needed_by(&summary.flags).map(|set| set.warning()));
        }
        if format == Format::Flags && summary.compiler != summary.baseline_compiler {
            caveats.extend(
                summary.compiler.map(|compiler| format!("These flags are for {compiler}.")),
            );
        }
        let in_runs = |name: &String| {
            campaign.setup.workloads.iter().any(|it| has_placeholder(&it.run, name))
        };
        let of_runs = summary
            .parameters
            .iter()
            .filter(|(name, _)| in_runs(name) && campaign.setup.subject.is_some());
        caveats.extend(of_runs.map(|(name, value)| format!("Run it with {name} = {value}.")));
        caveats.extend(changed_since(&campaign, folder));
        Ok(caveats)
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
        let mut recipe = best_variant(&self.store, &campaign)?.recipe;
        let hottest = campaign.setup.hot_files.first();
        let own = hottest.and_then(|(file, _)| recipe.files.remove(file)).unwrap_or_default();
        let flags =
            if recipe.compiler.is_none() { [recipe.flags, own].concat() } else { Vec::new() };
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

/// The leader, with its order of passes if it has one, and the logarithm of its speedup.
fn best_so_far(store: &Store, campaign: i64) -> Result<Option<(Variant, Estimate)>> {
    let (leader, variant) =
        store.latest_win(campaign)?.map(|win| (win.leader, win.variant)).unzip();
    let Leader { point, score, margin } = leader.unwrap_or_default();
    let gain = |difference: f64| Estimate { centre: -(score.total + difference), margin };
    Ok(match store.ordering(campaign)?.filter(|ordering| ordering.point == point) {
        Some(ordering) => Some((ordering.variant, gain(ordering.difference))),
        None => variant.map(|variant| (variant, gain(0.0))),
    })
}

/// A sentence that names the files in `folder` that are no longer those that were tuned.
fn changed_since(campaign: &Campaign, folder: &Path) -> Option<String> {
    let changed = differing_files(&campaign.provenance, folder);
    (!changed.is_empty())
        .then(|| format!("Changed since it was tuned: {}.", describe_changes(changed)))
}

/// What the exports of the [`best_variant`] are made from; `None` if nothing is built.
fn best_answer(store: &Store, campaign: &Campaign) -> Result<Option<Answer>> {
    Ok(match campaign.conclusion.as_ref().and_then(|conclusion| conclusion.proof.as_ref()) {
        Some(proof) => campaign.setup.printed_answer(proof),
        None => campaign.setup.answer(&best_variant(store, campaign)?),
    })
}

/// The proved answer, or the leader of an unfinished campaign, or else the baseline.
fn best_variant(store: &Store, campaign: &Campaign) -> Result<Variant> {
    let best = match &campaign.conclusion {
        Some(conclusion) => conclusion.proof.as_ref().map(|proof| proof.variant.clone()),
        None => best_so_far(store, campaign.id)?.map(|(variant, _)| variant),
    };
    Ok(best.unwrap_or_else(|| campaign.setup.baseline.clone()))
}
