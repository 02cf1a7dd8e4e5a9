//! What a strategy says of its own work.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most survivors of a screen that are printed by name.
const NAMED_SURVIVORS: usize = 12;

/// What a search has done so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The trials of each technique, most used first.
    pub techniques: Vec<Share>,
    /// SWTuner's finished rounds of pruning.
    pub rounds: Vec<Round>,
    /// How many candidates were not tried because a model predicted them to be poor. Skipped
    /// candidates are never told, so a resumed search counts from 0.
    pub skipped: usize,
    /// The sum of those candidates' predicted costs: an estimate, never a measurement.
    pub skipped_cost: f64,
    /// yaTuner's sample of the baseline.
    pub test_run: Option<TestRun>,
    /// yaTuner's screens.
    pub screens: Vec<Screen>,
}

/// One technique's part in a search.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// The technique.
    pub technique: String,
    /// How many of its proposals were measured.
    pub trials: usize,
    /// How many of those improved on the best so far.
    pub wins: usize,
}

impl Share {
    /// The technique that a trial's label counts towards: `lever: x` and `lever: y` are `lever`.
    pub fn technique_of(label: &str) -> &str {
        label.split_once(':').map_or(label, |(family, _)| family)
    }
}

/// One round of pruning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// How many options were in play.
    pub options: usize,
    /// How many stayed.
    pub kept: usize,
    /// The fit of the forest to held-out trials, if their costs varied.
    pub r2: Option<f64>,
}

/// The sample of the baseline that flags are tested against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestRun {
    /// Its size.
    pub runs: usize,
    /// The p-value of a Kolmogorov-Smirnov test that it is normal, if it varies at all.
    pub normality: Option<f64>,
}

/// A screen that tests options one at a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Screen {
    /// `flags` or `params`.
    pub name: String,
    /// How many options there are to test.
    pub options: usize,
    /// How many have been tested.
    pub tested: usize,
    /// The names of those that passed.
    pub survivors: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: usize = self.techniques.iter().map(|share| share.trials).sum();
        let describe = |share: &Share| {
            let percent = 100.0 * share.trials as f64 / total as f64;
            format!("{} {percent:.0}% ({} new best)", share.technique, share.wins)
        };
        let shares: Vec<String> = self.techniques.iter().map(describe).collect();
        write!(
            f,
            "techniques: {}",
            if total == 0 { "none yet".into() } else { shares.join(", ") }
        )?;
        for (index, Round { options, kept, r2 }) in self.rounds.iter().enumerate() {
            write!(f, "\nround {}: kept {kept} of {options} options", index + 1)?;
            r2.iter().try_for_each(|r2| write!(f, ", R² {r2:.2}"))?;
        }
        if self.skipped > 0 {
            write!(f, "\nskipped: {} candidates that were predicted to be poor", self.skipped)?;
        }
        if let Some(TestRun { runs, normality }) = self.test_run {
            write!(f, "\ntest run: {runs} of the baseline's runs")?;
            normality.iter().try_for_each(|p| write!(f, ", normality p = {p:.2}"))?;
        }
        self.screens.iter().try_for_each(|screen| write!(f, "\n{screen}"))
    }
}

impl fmt::Display for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, options, tested, survivors } = self;
        write!(f, "{name}: tested {tested} of {options}, kept {}", survivors.len())?;
        let (named, rest) = survivors.split_at(survivors.len().min(NAMED_SURVIVORS));
        if !named.is_empty() {
            write!(f, ": {}{}", named.join(" "), if rest.is_empty() { "" } else { " ..." })?;
        }
        Ok(())
    }
}
