//! The names of the strategies.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which strategy to search with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Levers first, then a bandit over techniques that are made for few, costly trials.
    #[default]
    Auto,
    /// SWTuner: a bandit over general techniques, a forest that skips poor candidates, and
    /// rounds of pruning by SHAP values.
    Swtuner,
    /// yaTuner: options are screened one at a time by t-tests, and the survivors then searched.
    Yatuner,
    /// Bayesian optimisation with a Gaussian process.
    Bayes,
    /// A contextual bandit for each dimension.
    Linucb,
    /// Every dimension drawn at random.
    Random,
}

impl Kind {
    /// Every strategy.
    pub const ALL: [Self; 6] =
        [Self::Auto, Self::Swtuner, Self::Yatuner, Self::Bayes, Self::Linucb, Self::Random];

    /// The name that configuration files and the command line use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Swtuner => "swtuner",
            Self::Yatuner => "yatuner",
            Self::Bayes => "bayes",
            Self::Linucb => "linucb",
            Self::Random => "random",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that no strategy has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no strategy `{0}`: choose one of {names}", names = Kind::ALL.map(Kind::name).join(", "))]
pub struct UnknownKind(String);

impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(name: &str) -> Result<Self, UnknownKind> {
        let found = Self::ALL.into_iter().find(|kind| kind.name() == name);
        found.ok_or_else(|| UnknownKind(name.to_owned()))
    }
}
