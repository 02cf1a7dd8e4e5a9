//! The constants of each method.

use serde::{Deserialize, Serialize};

/// The constants of every method, one table each. The defaults are the papers'.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// The bandit that shares trials among techniques.
    pub bandit: BanditSettings,
}

/// The constants of the bandit that shares trials among techniques.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BanditSettings {
    /// The weight of the bonus for techniques that have had few trials.
    pub exploration: f64,
    /// How many of the latest trials count.
    pub window: usize,
    /// The share of the dimensions that uniform mutation changes.
    pub uniform_rate: f64,
    /// The share of the dimensions that normal mutation changes.
    pub normal_rate: f64,
    /// The share of the dimensions that differential evolution changes.
    pub crossover_rate: f64,
    /// How many of the best points differential evolution breeds from.
    pub population: usize,
}

impl Default for BanditSettings {
    fn default() -> Self {
        Self {
            exploration: 0.05,
            window: 500,
            uniform_rate: 0.1,
            normal_rate: 0.3,
            crossover_rate: 0.2,
            population: 30,
        }
    }
}

/// A setting that is out of its range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("search.{key} must be {expected}")]
pub struct SettingsError {
    key: &'static str,
    expected: String,
}

impl Settings {
    /// Checks that every constant is within its range.
    pub fn validate(&self) -> Result<(), SettingsError> {
        within("bandit.exploration", self.bandit.exploration, 0.0..=100.0)?;
        within("bandit.window", self.bandit.window, 1..=100_000)?;
        within("bandit.uniform-rate", self.bandit.uniform_rate, 0.0..=1.0)?;
        within("bandit.normal-rate", self.bandit.normal_rate, 0.0..=1.0)?;
        within("bandit.crossover-rate", self.bandit.crossover_rate, 0.0..=1.0)?;
        within("bandit.population", self.bandit.population, 4..=1000)
    }
}

fn within<T: PartialOrd + std::fmt::Display>(
    key: &'static str,
    value: T,
    range: std::ops::RangeInclusive<T>,
) -> Result<(), SettingsError> {
    if range.contains(&value) {
        return Ok(());
    }
    let expected = format!("from {} to {}, not {value}", range.start(), range.end());
    Err(SettingsError { key, expected })
}
