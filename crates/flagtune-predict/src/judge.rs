//! Telling from a function's code at a few forks which of them is the fastest.
//!
//! Most of what one recipe gains over another comes from the few functions where it lets the
//! compiler vectorise a loop, or keeps it from doing so. That cannot be foreseen from the code as
//! it was, but it is plain in the code that each recipe gives. So those are compared, by one linear
//! model for all pairs: each recipe by itself has too few such functions to learn from.

use flagtune_learn::ridge;
use serde::{Deserialize, Serialize};

use crate::features::logarithm;
use crate::learner::Table;
use crate::network::best;
use crate::record::Example;
use crate::statics::static_names;
use crate::tree::{State, Tree};

/// How many forks are compared. Each costs a compile.
const RIVALS: usize = 3;

/// The features are many, and most of them move together.
const PENALTY: f64 = 30.0;

/// A smaller change to the code says less about its time than the recipe's average does.
const LEAST_GAIN: f64 = 0.1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Judge {
    /// The fork of the state that did best on average, and the other forks that did best.
    pub rivals: Vec<State>,
    /// What a rise in the logarithm of each static feature adds to the gain.
    slopes: Vec<f64>,
}

impl Judge {
    /// `None` if the tree has only one fork.
    pub fn fit(tree: &Tree, table: &Table) -> Option<Self> {
        let total = |state: State| table.gains.iter().map(|gains| gains[state]).sum::<f64>();
        let mut forks: Vec<(usize, State)> = tree.forks().into_iter().enumerate().collect();
        forks.sort_by(|(_, a), (_, b)| total(*b).total_cmp(&total(*a)));
        let usual = tree.fork_of(best(tree.states(), total)?);
        forks.sort_by_key(|&(_, fork)| fork != usual);
        forks.truncate(RIVALS);

        let pairs = (1..forks.len()).flat_map(|later| (0..later).map(move |early| (early, later)));
        let differences = pairs.flat_map(|(early, later)| {
            let ((from, before), (to, after)) = (forks[early], forks[later]);
            // A rejected build says nothing of this function's code.
            table.examples.iter().filter_map(move |Example { statics, speedups, .. }| {
                let gain = (speedups[after]? / speedups[before]?).ln();
                Some((change(&statics[from], &statics[to]).collect(), gain))
            })
        });
        let slopes = ridge(static_names().len(), differences, PENALTY);
        let rivals = forks.iter().map(|&(_, state)| state).collect();
        (forks.len() > 1).then_some(Self { rivals, slopes })
    }

    /// The rival whose code a state's is most like: the last on the way to it.
    pub fn rival_of(&self, tree: &Tree, state: State) -> Option<State> {
        tree.ancestry(state).find(|step| self.rivals.contains(step))
    }

    /// The one of `others` whose code looks clearly faster than the `usual` code, if any does.
    pub fn prefers(&self, usual: &[f64], others: &[(State, Vec<f64>)]) -> Option<State> {
        let gain = |code| change(usual, code).zip(&self.slopes).map(|(a, b)| a * b).sum::<f64>();
        let gains = others.iter().map(|(state, code)| (*state, gain(code)));
        let clear = gains.filter(|(_, gain)| *gain > LEAST_GAIN);
        clear.max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(state, _)| state)
    }

    /// Whether one that was read from a file is for this tree.
    pub fn fits(&self, tree: &Tree) -> bool {
        let forks = tree.forks();
        self.slopes.len() == static_names().len()
            && self.rivals.len() > 1
            && self.rivals.iter().all(|rival| forks.contains(rival))
    }
}

fn change(before: &[f64], after: &[f64]) -> impl Iterator<Item = f64> {
    before.iter().zip(after).map(|(before, after)| logarithm(*after) - logarithm(*before))
}
