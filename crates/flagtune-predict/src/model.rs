//! Everything that was learnt for one family of compilers.

use std::collections::BTreeSet;
use std::thread;

use flagtune_learn::estimate::mean;
use flagtune_measure::dynamic::Kind;
use flagtune_toolchain::Family;
use serde::{Deserialize, Serialize};

use crate::features::Inputs;
use crate::file::{self, FileError};
use crate::learner::{Fitted, Learner, Table};
use crate::policy::Policy;
use crate::record::{Example, Record, fit_together};
use crate::tree::{Action, Tree};
use crate::validate::{Program, Score, leave_out};

/// A step counts as mattering to a function from this gain, which noise seldom reaches.
const CLEAR_GAIN: f64 = 0.05;

/// The prior scales an option's weight by no less and no more than this.
const PRIOR_FACTORS: [f64; 2] = [0.6, 1.7];

/// Predictors for one family of compilers, with the examples that they consult.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The only family that it is used with.
    pub family: Family,
    /// The compilers and processors that it was trained on.
    pub trained_on: BTreeSet<String>,
    /// How many programs its examples come from.
    pub programs: usize,
    tree: Tree,
    examples: Vec<Example>,
    /// The best first.
    predictors: Vec<(Score, Fitted)>,
}

/// Why records do not make a model.
#[derive(Debug, thiserror::Error)]
pub enum FitError {
    /// Validation needs one to learn from and one to leave out.
    #[error("training needs at least 2 programs with hot functions, and there are {0}")]
    TooFew(usize),
    /// One model serves one family.
    #[error("{0} was built by {1} and others by {2}, but a model is for one family of compilers")]
    Families(String, Family, Family),
    /// They were collected with different tables of actions.
    #[error("the programs were measured with no action in common; collect them again")]
    NoActions,
}

impl Model {
    /// The model inside this program, if there is one for the family.
    pub fn shipped(family: Family) -> Option<Self> {
        let text = match family {
            Family::Gcc => include_str!("../models/gcc.json"),
            Family::Clang => include_str!("../models/clang.json"),
            Family::Rustc => return None,
        };
        Some(Self::from_json(text).expect("a shipped model is sound"))
    }

    /// Validates every learner on every kind of features that most examples have, and fits each.
    /// Only the states that all records have are used.
    pub fn fit(records: &[Record], seed: u64) -> Result<Self, FitError> {
        let records: Vec<_> = records.iter().filter(|it| !it.examples.is_empty()).collect();
        let [first, _, ..] = records[..] else { return Err(FitError::TooFew(records.len())) };
        if let Some(other) = records.iter().find(|record| record.family != first.family) {
            return Err(FitError::Families(other.program.clone(), other.family, first.family));
        }
        let tree = records.iter().fold(first.tree.clone(), |tree, it| tree.shared_with(&it.tree));
        let programs = records.iter().map(|it| Some((it.program.clone(), it.examples_on(&tree)?)));
        let programs: Option<Vec<Program>> = programs.collect();
        let programs = programs.filter(|_| tree.is_sound()).ok_or(FitError::NoActions)?;
        let examples: Vec<Example> = programs.iter().flat_map(|(_, it)| it.clone()).collect();

        let fixed = leave_out(&tree, &programs, (Learner::Fixed, Inputs::Static), seed);
        let fixed = fixed.expect("every fold keeps a program");
        let fit = |entry @ (learner, inputs): (Learner, Inputs)| {
            let score = Score::new(entry, &leave_out(&tree, &programs, entry, seed)?, &fixed);
            Some((score, Fitted::new(learner, &tree, &Table::new(&examples, inputs), seed)?))
        };
        let mut predictors: Vec<(Score, Fitted)> = thread::scope(|scope| {
            let fits: Vec<_> = entries(&examples)
                .into_iter()
                .map(|entry| scope.spawn(move || fit(entry)))
                .collect();
            fits.into_iter().filter_map(|fit| fit.join().expect("fitting does not panic")).collect()
        });
        predictors.sort_by(|(a, _), (b, _)| b.speedup.total_cmp(&a.speedup));
        Ok(Self {
            family: first.family,
            trained_on: records.iter().map(|it| format!("{} on {}", it.compiler, it.cpu)).collect(),
            programs: programs.len(),
            tree,
            examples,
            predictors,
        })
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: &str) -> Result<Self, FileError> {
        file::read(text, Self::is_sound)
    }

    /// The text of its file.
    pub fn to_json(&self) -> String {
        file::write(self)
    }

    /// How many hot functions it was trained on.
    pub fn functions(&self) -> usize {
        self.examples.len()
    }

    /// How each predictor did on programs that were left out, the best first.
    pub fn scores(&self) -> impl Iterator<Item = &Score> {
        self.predictors.iter().map(|(score, _)| score)
    }

    /// The best of the predictors that are wanted.
    pub fn policy(&self, is_wanted: impl Fn(&Score) -> bool) -> Option<(&Score, Policy<'_>)> {
        let (score, fitted) = self.predictors.iter().find(|(score, _)| is_wanted(score))?;
        let table = Table::new(&self.examples, score.inputs);
        Some((score, Policy::new(&self.tree, fitted, table)))
    }

    /// Each action, with how much likelier than the usual one it was to make a function faster.
    /// The square root is taken, since the action's options share the credit.
    pub fn prior(&self) -> Vec<(&Action, f64)> {
        let mut tallies = vec![Vec::new(); self.tree.actions().len()];
        for gains in self.examples.iter().map(Example::gains) {
            for state in self.tree.states() {
                let step = self.tree.parent(state).map(|parent| gains[state] - gains[parent]);
                let tally = &mut tallies[self.tree.action_index(state)];
                tally.extend(step.map(|gain| f64::from(gain > CLEAR_GAIN)));
            }
        }
        let usual = mean(&tallies.concat());
        let tried = self.tree.actions().iter().zip(&tallies).filter(|(_, it)| !it.is_empty());
        let [least, most] = PRIOR_FACTORS;
        let factor = |tally| if usual > 0.0 { (mean(tally) / usual).sqrt() } else { 1.0 };
        tried.map(|(action, tally)| (action, factor(tally).clamp(least, most))).collect()
    }

    fn is_sound(&self) -> bool {
        let fits = |(score, fitted): &(Score, Fitted)| {
            let row = |it: &Example| score.inputs.row(&it.statics[0], it.dynamic.as_ref());
            self.examples.iter().find_map(row).is_some_and(|row| fitted.fits(row.len(), &self.tree))
        };
        fit_together(&self.tree, &self.examples) && self.predictors.iter().all(fits)
    }
}

/// The learners and inputs to compare. The simpler come first, and so win a tie.
fn entries(examples: &[Example]) -> Vec<(Learner, Inputs)> {
    let is_common = |kind: &Kind| {
        let has_it = |it: &&Example| it.dynamic.as_ref().is_some_and(|it| it.kind == *kind);
        2 * examples.iter().filter(has_it).count() > examples.len()
    };
    let kind = [Kind::Counted, Kind::Simulated].into_iter().find(is_common);
    let dynamic = kind.into_iter().flat_map(|it| [Inputs::Dynamic(it), Inputs::Combined(it)]);
    let inputs = std::iter::once(Inputs::Static).chain(dynamic);
    let entries = inputs.flat_map(|inputs| Learner::ALL.map(|learner| (learner, inputs)));
    entries.filter(|&(learner, inputs)| learner.can_use(inputs)).collect()
}
