//! Search spaces and ask/tell strategies for flagtune.

mod domain;
mod enumerate;
mod kind;
mod point;
mod protocol;
mod random;
mod report;
mod settings;
mod space;

pub use domain::Domain;
pub use kind::{Kind, UnknownKind};
pub use point::{Point, Setting};
pub use protocol::{Ask, Observation, Outcome, Proposal, Strategy};
pub use report::{Report, Share};
pub use settings::{BanditSettings, Settings, SettingsError};
pub use space::{Dimension, Lever, Space, SpaceError};

/// Starts a search. `expected_trials` is a guess at how many trials fit the budget.
pub fn strategy(
    kind: Kind,
    space: &Space,
    _settings: &Settings,
    seed: u64,
    _expected_trials: usize,
) -> Box<dyn Strategy> {
    match kind {
        Kind::Auto | Kind::Random => Box::new(random::Random::new(space, seed)),
    }
}
