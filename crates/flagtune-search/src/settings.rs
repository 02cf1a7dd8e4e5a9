//! The constants of each method.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The constants of every method, one table each. Where a paper gives one, it is the default, but
/// for [`LinucbSettings::recentre`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// The parts of `auto`.
    pub auto: AutoSettings,
    /// The bandit that shares trials among techniques.
    pub bandit: BanditSettings,
    /// SWTuner's forest and pruning.
    pub swtuner: SwtunerSettings,
    /// yaTuner's stages.
    pub yatuner: YatunerSettings,
    /// Bayesian optimisation, alone or within yaTuner.
    pub bayes: BayesSettings,
    /// LinUCB, alone or within yaTuner.
    pub linucb: LinucbSettings,
}

/// The parts of `auto`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AutoSettings {
    /// The parts to leave out, to measure what they add.
    pub without: Vec<AutoPart>,
}

/// A part that `auto` can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AutoPart {
    /// The known strong options, and predictions.
    Levers,
    /// Joining changes that won at the same time.
    Merge,
    /// Trying together what is expected to gain.
    Recombination,
    /// Taking back what is not known to gain.
    Split,
    /// Changing very many options at once when nothing else gains.
    Leap,
    /// Reading from a build's hash that its options did nothing.
    Hashes,
}

/// The constants of the bandit that shares trials among techniques.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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

/// The constants of SWTuner's forest and pruning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SwtunerSettings {
    /// How many trees the forest has.
    pub trees: usize,
    /// The share of the trials that is held out for R² and the SHAP values.
    pub validation_share: f64,
    /// Whether candidates that are predicted above the execution threshold are skipped.
    pub skip: bool,
    /// How many times the options are pruned.
    pub rounds: usize,
    /// The share of the options that a round keeps for their own importance.
    pub keep: f64,
    /// How many interquartile ranges above the third quartile an interaction must be to keep a
    /// partner.
    pub outlier_factor: f64,
    /// No round leaves fewer options than this.
    pub fewest_options: usize,
}

impl Default for SwtunerSettings {
    fn default() -> Self {
        Self {
            trees: 30,
            validation_share: 0.2,
            skip: true,
            rounds: 4,
            keep: 0.5,
            outlier_factor: 7.5,
            fewest_options: 8,
        }
    }
}

/// The constants of yaTuner's stages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct YatunerSettings {
    /// The most runs of the baseline in the test run.
    pub baseline_runs: usize,
    /// How many runs before those are discarded.
    pub warmup: usize,
    /// The share of the baseline's runs that is dropped, slowest first.
    pub trim: f64,
    /// Whether the slower half of the baseline's runs is replaced by a mirror of the faster.
    pub symmetrise: bool,
    /// How many runs each tested value gets.
    pub runs: usize,
    /// The significance level of the screens.
    pub alpha: f64,
    /// The most trials of a Bayesian stage after its random samples.
    pub epochs: usize,
    /// What sets the params that survive.
    pub params: ParamMethod,
    /// The most trials of the LinUCB stage.
    pub rounds: usize,
}

impl Default for YatunerSettings {
    fn default() -> Self {
        Self {
            baseline_runs: 500,
            warmup: 0,
            trim: 0.0,
            symmetrise: false,
            runs: 5,
            alpha: 0.05,
            epochs: 50,
            params: ParamMethod::Linucb,
            rounds: 200,
        }
    }
}

/// The constants of Bayesian optimisation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BayesSettings {
    /// How many random trials come first.
    pub samples: usize,
    /// How many candidates are scored for each trial.
    pub candidates: usize,
}

impl Default for BayesSettings {
    fn default() -> Self {
        Self { samples: 10, candidates: 200 }
    }
}

/// The constants of LinUCB.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct LinucbSettings {
    /// The most values of one dimension, evenly spaced.
    pub arms: usize,
    /// The weight of an arm's uncertainty in its score.
    pub alpha: f64,
    /// The arm is picked at random among this many with the highest scores.
    pub among_best: usize,
    /// How far the baseline of the rewards moves towards each cost. The paper's stays put, as at 0.
    pub recentre: f64,
}

impl Default for LinucbSettings {
    fn default() -> Self {
        Self { arms: 30, alpha: 0.25, among_best: 4, recentre: 0.1 }
    }
}

/// How yaTuner sets the params that survive their screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ParamMethod {
    /// A contextual bandit for each param.
    Linucb,
    /// Bayesian optimisation.
    Bayes,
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
        within("bandit.population", self.bandit.population, 4..=1000)?;
        within("swtuner.trees", self.swtuner.trees, 1..=1000)?;
        within("swtuner.validation-share", self.swtuner.validation_share, 0.05..=0.9)?;
        within("swtuner.rounds", self.swtuner.rounds, 0..=100)?;
        within("swtuner.keep", self.swtuner.keep, 0.01..=1.0)?;
        within("swtuner.outlier-factor", self.swtuner.outlier_factor, 0.0..=1000.0)?;
        within("swtuner.fewest-options", self.swtuner.fewest_options, 1..=100_000)?;
        within("yatuner.baseline-runs", self.yatuner.baseline_runs, 2..=100_000)?;
        within("yatuner.warmup", self.yatuner.warmup, 0..=1000)?;
        within("yatuner.trim", self.yatuner.trim, 0.0..=0.5)?;
        within("yatuner.runs", self.yatuner.runs, 2..=1000)?;
        within("yatuner.alpha", self.yatuner.alpha, 0.0..=1.0)?;
        within("yatuner.epochs", self.yatuner.epochs, 1..=100_000)?;
        within("yatuner.rounds", self.yatuner.rounds, 1..=100_000)?;
        within("bayes.samples", self.bayes.samples, 0..=100_000)?;
        within("bayes.candidates", self.bayes.candidates, 1..=100_000)?;
        within("linucb.arms", self.linucb.arms, 2..=1000)?;
        within("linucb.alpha", self.linucb.alpha, 0.0..=100.0)?;
        within("linucb.recentre", self.linucb.recentre, 0.0..=1.0)?;
        within("linucb.among-best", self.linucb.among_best, 1..=1000)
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
