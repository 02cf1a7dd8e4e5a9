//! What a strategy says of its own work.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a search has done so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The trials of each technique, most used first.
    pub techniques: Vec<Share>,
    /// How many candidates were not tried because a model predicted them to be poor.
    pub skipped: usize,
    /// The sum of those candidates' predicted costs: an estimate, never a measurement.
    pub skipped_cost: f64,
}

/// One technique's part in a search.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// The technique.
    pub technique: String,
    /// How many of its proposals were measured.
    pub trials: usize,
    /// How many of those became the best so far.
    pub wins: usize,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: usize = self.techniques.iter().map(|share| share.trials).sum();
        let describe = |share: &Share| {
            let percent = 100.0 * share.trials as f64 / total as f64;
            format!("{} {percent:.0}% ({} new best)", share.technique, share.wins)
        };
        let shares: Vec<String> = self.techniques.iter().map(describe).collect();
        write!(f, "techniques: {}", if total == 0 { "none yet".into() } else { shares.join(", ") })
    }
}
