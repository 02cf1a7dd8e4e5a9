//! What a model is told about a function.

use std::str::FromStr;
use std::sync::LazyLock;
use std::{array, fmt};

use flagtune_measure::dynamic::Kind;
use serde::{Deserialize, Serialize};

use crate::statics::INSTRUCTIONS;

/// Three decimals are all that a measurement holds, and keep files small.
pub(crate) fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

/// Of 1 plus `count`. Most counts are small and whole, and a prediction takes 100,000 of these.
pub(crate) fn logarithm(count: f64) -> f64 {
    static SMALL: LazyLock<[f64; 512]> = LazyLock::new(|| array::from_fn(|n| (n as f64).ln_1p()));
    let whole = count as u32;
    let known = SMALL.get(whole as usize).filter(|_| f64::from(whole) == count);
    known.copied().unwrap_or_else(|| count.ln_1p())
}

/// What a run says of a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dynamic {
    /// How the events were counted.
    pub kind: Kind,
    /// A logarithmic rate for each of the kind's events; `None` where it could not be counted.
    pub rates: Vec<Option<f64>>,
}

impl Dynamic {
    /// NaN stands for a rate that is missing.
    pub fn new(kind: Kind, rates: &[f64]) -> Self {
        let rates = rates.iter().map(|&rate| rate.is_finite().then(|| rounded(rate)));
        Self { kind, rates: rates.collect() }
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.rates.len() == self.kind.events().len()
    }
}

/// Which of a function's features are used, as a user asks for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FeatureSet {
    /// Those of its code.
    Static,
    /// Those of a run.
    Dynamic,
    /// Both.
    Combined,
}

impl fmt::Display for FeatureSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Static => "static",
            Self::Dynamic => "dynamic",
            Self::Combined => "combined",
        })
    }
}

impl FromStr for FeatureSet {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut sets = [Self::Static, Self::Dynamic, Self::Combined].into_iter();
        sets.find(|set| set.to_string() == text).ok_or("expected static, dynamic or combined")
    }
}

/// The features that a predictor was trained on. It is never given others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Inputs {
    /// Those of the code.
    Static,
    /// Those of a run, counted in this way.
    Dynamic(Kind),
    /// Both.
    Combined(Kind),
}

impl Inputs {
    /// Which features these are.
    pub fn set(self) -> FeatureSet {
        match self {
            Self::Static => FeatureSet::Static,
            Self::Dynamic(_) => FeatureSet::Dynamic,
            Self::Combined(_) => FeatureSet::Combined,
        }
    }

    /// How a run's events must be counted; `None` if no run is needed.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Static => None,
            Self::Dynamic(kind) | Self::Combined(kind) => Some(kind),
        }
    }

    pub(crate) fn are_met_by(self, dynamic: Option<&Dynamic>) -> bool {
        self.kind().is_none_or(|kind| dynamic.is_some_and(|dynamic| dynamic.kind == kind))
    }

    /// The numbers that a learner takes; `None` if the features are not of this kind.
    pub(crate) fn row(self, statics: &[f64], dynamic: Option<&Dynamic>) -> Option<Vec<f64>> {
        let mut row = Vec::new();
        if self.set() != FeatureSet::Dynamic {
            // Nearly every count grows with the function, so its shape is in their ratios.
            let size = logarithm(*statics.get(INSTRUCTIONS)?);
            row.extend(
                statics.iter().map(|&count| logarithm(count)).flat_map(|it| [it, it - size]),
            );
        }
        if self.set() != FeatureSet::Static {
            let rates = &dynamic.filter(|_| self.are_met_by(dynamic))?.rates;
            row.extend(rates.iter().map(|rate| rate.unwrap_or(f64::NAN)));
        }
        Some(row)
    }
}

impl fmt::Display for Inputs {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = self.kind().map(|kind| format!(" ({kind})")).unwrap_or_default();
        formatter.pad(&format!("{}{kind}", self.set()))
    }
}
