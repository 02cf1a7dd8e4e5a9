//! Search spaces and ask/tell strategies for flagtune.

mod auto;
mod bandit;
mod domain;
mod driver;
mod enumerate;
mod history;
mod kind;
mod point;
mod protocol;
mod random;
mod report;
mod settings;
mod space;
mod swtuner;
mod techniques;

pub use domain::Domain;
pub use kind::{Kind, UnknownKind};
pub use point::{Point, Setting};
pub use protocol::{Ask, Observation, Outcome, Proposal, Strategy};
pub use report::{Report, Share};
pub use settings::{BanditSettings, Settings, SettingsError};
pub use space::{Dimension, Lever, Space, SpaceError};

use driver::{Driver, Method};

/// Starts a search. `expected_trials` is a guess at how many trials fit the budget.
pub fn strategy(
    kind: Kind,
    space: &Space,
    settings: &Settings,
    seed: u64,
    expected_trials: usize,
) -> Box<dyn Strategy> {
    fn driven(method: impl Method + 'static, space: &Space, seed: u64) -> Box<dyn Strategy> {
        Box::new(Driver::new(method, space, seed))
    }
    match kind {
        Kind::Auto => driven(auto::Auto::new(space, settings, expected_trials), space, seed),
        Kind::Swtuner => driven(swtuner::Swtuner::new(settings), space, seed),
        Kind::Random => driven(random::Random, space, seed),
    }
}
