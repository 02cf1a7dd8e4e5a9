//! Search spaces and ask/tell strategies for flagtune. Nothing here knows a compiler or does I/O,
//! and a seed decides every choice.
//!
//! A [`Space`] lists what can be tuned, and a [`Point`] is one configuration of it. [`minimize`]
//! searches a space with a closure as the objective. A caller that runs trials in parallel, stores
//! them or races contenders talks to a [`Strategy`] instead. [`explain`] says what mattered.
//!
//! Trials are few and costly, so a strategy never waits for a result, never proposes a point twice,
//! and leaves it to the caller to say which point leads: one noisy run is not enough to tell.

mod auto;
mod bandit;
mod bayes;
mod domain;
mod driver;
mod enumerate;
mod explain;
mod history;
mod kind;
mod linucb;
mod minimize;
mod point;
mod protocol;
mod random;
mod report;
mod sample;
mod settings;
mod space;
mod swtuner;
mod techniques;
mod yatuner;

pub use domain::Domain;
pub use explain::{Explanation, Importance, Interaction, explain};
pub use kind::{Kind, UnknownKind};
pub use minimize::{MinimizeError, Minimum, minimize};
pub use point::{Point, Setting};
pub use protocol::{Ask, Observation, Outcome, Proposal, Strategy};
pub use report::{Report, Round, Screen, Share, TestRun};
pub use settings::{
    AutoPart, AutoSettings, BanditSettings, BayesSettings, LinucbSettings, ParamMethod, Settings,
    SettingsError, SwtunerSettings, YatunerSettings,
};
pub use space::{Dimension, Lever, Space, SpaceError};

use driver::{Driver, Method};

/// Starts a search. `expected_trials` is a guess at how many trials fit the budget, which the
/// strategies that have stages share among them. `settings` must be [valid](Settings::validate).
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
        Kind::Swtuner => {
            driven(swtuner::Swtuner::new(space, settings, seed, expected_trials), space, seed)
        }
        Kind::Yatuner => {
            driven(yatuner::Yatuner::new(space, settings, expected_trials), space, seed)
        }
        Kind::Bayes => driven(bayes::Bayes::new(space, &settings.bayes), space, seed),
        Kind::Linucb => driven(linucb::Linucb::new(&settings.linucb), space, seed),
        Kind::Random => driven(random::Random, space, seed),
    }
}
