//! Judging a learner on programs that it has not seen.

use std::convert::Infallible;

use flagtune_learn::estimate::mean;
use serde::{Deserialize, Serialize};

use crate::features::Inputs;
use crate::learner::{Fitted, Learner, Table};
use crate::policy::Policy;
use crate::record::Example;
use crate::tree::{State, Tree};

/// The programs are dealt into this many parts, and each part is left out once.
const FOLDS: usize = 6;

/// The length of the shortlist that is judged.
const SHORTLIST: usize = 5;

/// Standard errors on each side of a 95% interval.
const ERRORS: f64 = 1.96;

/// How a learner did on the functions of programs that were left out of its training.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The learner.
    pub learner: Learner,
    /// The features that it had.
    pub inputs: Inputs,
    /// The geometric mean speedup of its predictions over the origin.
    pub speedup: f64,
    /// A 95% interval for its speedup over the fixed recipe.
    pub over_fixed: [f64; 2],
    /// The same mean for the best of its top five and the origin. Noise flatters this.
    pub top_five: f64,
    /// The share of functions that its prediction made over 5% slower.
    pub slowed: f64,
}

/// A program's name and its hot functions.
pub(crate) type Program = (String, Vec<Example>);

/// The gains of one function's prediction, and of the best of its shortlist.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    first: f64,
    listed: f64,
}

/// The outcomes by program and function; `None` if some fold leaves too little to learn from.
pub(crate) fn leave_out(
    tree: &Tree,
    programs: &[Program],
    (learner, inputs): (Learner, Inputs),
    seed: u64,
) -> Option<Vec<Vec<Outcome>>> {
    let mut outcomes = vec![Vec::new(); programs.len()];
    for fold in 0..FOLDS.min(programs.len()) {
        let (left_out, kept): (Vec<usize>, Vec<usize>) =
            (0..programs.len()).partition(|index| index % FOLDS == fold);
        let table = Table::new(kept.iter().flat_map(|&index| &programs[index].1), inputs);
        let fitted = Fitted::new(learner, tree, &table, seed)?;
        let policy = Policy::new(tree, &fitted, table);
        for index in left_out {
            let (name, examples) = &programs[index];
            let is_fair = |state| tree.action(state).found_for.as_ref() != Some(name);
            let allowed: Vec<bool> = tree.states().map(is_fair).collect();
            outcomes[index] = examples.iter().map(|it| walk(&policy, it, &allowed)).collect();
        }
    }
    Some(outcomes)
}

/// A function that lacks the policy's features gets what it advises for any function.
fn walk(policy: &Policy, example: &Example, allowed: &[bool]) -> Outcome {
    let forks = policy.tree().forks();
    let statics = |state: &State| Some(example.statics[forks.binary_search(state).ok()?].clone());
    let look = |states: &[State]| Ok::<_, Infallible>(states.iter().map(statics).collect());
    let Ok(opinion) = policy.walk(look, example.dynamic.as_ref(), allowed);
    let list = policy.shortlist(Some(opinion.end), &[(1.0, &opinion)], allowed, SHORTLIST);
    let gains = example.gains();
    Outcome { first: gains[list[0]], listed: list.iter().map(|&it| gains[it]).fold(0.0, f64::max) }
}

impl Score {
    pub(crate) fn new(
        (learner, inputs): (Learner, Inputs),
        outcomes: &[Vec<Outcome>],
        fixed: &[Vec<Outcome>],
    ) -> Self {
        let mean_of = |value: fn(&Outcome) -> f64| {
            mean(&outcomes.iter().flatten().map(value).collect::<Vec<_>>())
        };
        let leads = outcomes.iter().zip(fixed).map(|(own, fixed)| {
            own.iter().zip(fixed).map(|(own, fixed)| own.first - fixed.first).collect()
        });
        Self {
            learner,
            inputs,
            speedup: mean_of(|outcome| outcome.first).exp(),
            over_fixed: clustered_interval(&leads.collect::<Vec<_>>()).map(f64::exp),
            top_five: mean_of(|outcome| outcome.listed).exp(),
            slowed: mean_of(|outcome| f64::from(outcome.first < -0.05f64.ln_1p())),
        }
    }
}

/// An interval for the mean of values that come in two or more groups. A program's functions are
/// alike and share their runs, so it is the programs that are independent.
fn clustered_interval(groups: &[Vec<f64>]) -> [f64; 2] {
    let values = groups.concat();
    let centre = mean(&values);
    let surplus = |group: &Vec<f64>| group.iter().map(|value| value - centre).sum::<f64>();
    let squares: f64 = groups.iter().map(|group| surplus(group).powi(2)).sum();
    let correction = groups.len() as f64 / (groups.len() - 1) as f64;
    let margin = ERRORS * (correction * squares).sqrt() / values.len() as f64;
    [centre - margin, centre + margin]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeating_a_programs_function_does_not_narrow_the_interval() {
        let once = clustered_interval(&[vec![1.0], vec![2.0], vec![3.0]]);
        assert!((once[1] - 2.0 - ERRORS / 3f64.sqrt()).abs() < 1e-12, "{once:?}");
        let repeated = clustered_interval(&[vec![1.0; 9], vec![2.0; 9], vec![3.0; 9]]);
        assert!((repeated[1] - once[1]).abs() < 1e-12, "{repeated:?}");
    }
}
