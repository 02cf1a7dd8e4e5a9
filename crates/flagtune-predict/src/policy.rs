//! Choosing the next action for a function, and a few states that are worth trying.

use crate::features::{Dynamic, Inputs};
use crate::learner::{Fitted, Table};
use crate::network::{self, best};
use crate::tree::{State, Tree};

/// The share of the forest's weight that is spread over all examples. The best of dozens of noisy
/// means is too often best by luck, and this leans towards what helps most functions.
const CAUTION: f64 = 0.2;

/// Any change to a function's code moves its time by about this much, which says nothing of the next
/// function. Only a gain beyond it is a reason to list a state.
const CHANCE_GAIN: f64 = 0.05;

/// A further state must add this much to the expected gain to be worth a build.
const LEAST_ADDED_GAIN: f64 = 1e-4;

/// One of a model's predictors, ready to be asked.
pub struct Policy<'a> {
    tree: &'a Tree,
    forks: Vec<State>,
    fitted: &'a Fitted,
    inputs: Inputs,
    table: Table,
}

/// What a policy makes of a function at one fork.
#[derive(Clone, Debug)]
pub struct Opinion {
    /// Where to go; the fork itself, to stop.
    pub next: State,
    /// How much each training function is like it.
    weights: Vec<f64>,
}

impl<'a> Policy<'a> {
    pub(crate) fn new(
        tree: &'a Tree,
        fitted: &'a Fitted,
        inputs: Inputs,
        mut table: Table,
    ) -> Self {
        if let Fitted::Nearest(pca) = fitted {
            table.rows.iter_mut().flatten().for_each(|row| *row = pca.project(row));
        }
        Self { tree, forks: tree.forks(), fitted, inputs, table }
    }

    /// The states that it moves between.
    pub fn tree(&self) -> &'a Tree {
        self.tree
    }

    /// Otherwise its advice is the same for every function.
    pub fn reads_features(&self) -> bool {
        *self.fitted != Fitted::Fixed
    }

    /// Whether there is a choice to make at `state`, and so a need for features.
    pub fn is_fork(&self, state: State) -> bool {
        self.forks.contains(&state)
    }

    /// The next step from `state`, for a function that has these features there. `allowed` says of
    /// each state whether the function may end in it.
    ///
    /// `None` if the features are not of the kind that it was trained on, or there is no choice.
    pub fn step(
        &self,
        state: State,
        statics: &[f64],
        dynamic: Option<&Dynamic>,
        allowed: &[bool],
    ) -> Option<Opinion> {
        let fork = self.forks.binary_search(&state).ok()?;
        let (rows, row) = (&self.table.rows[fork], self.inputs.row(statics, dynamic)?);
        let goals = self.tree.states().filter(|&goal| allowed[goal]);
        let goals = goals.filter(|&goal| self.tree.step_towards(state, goal).is_some());
        let weights = match self.fitted {
            Fitted::Fixed => self.even_weights(),
            Fitted::Nearest(pca) => nearest(rows, &pca.project(&row)),
            Fitted::Forest(forest) => {
                let weights = forest.weights(rows, &row).into_iter();
                weights.map(|own| (1.0 - CAUTION) * own + CAUTION / rows.len() as f64).collect()
            }
            Fitted::Neat(pca, network) => {
                let scores = network.scores(&network::inputs(pca, &row, fork, self.forks.len()));
                let open: Vec<State> =
                    goals.filter_map(|goal| self.tree.step_towards(state, goal)).collect();
                let moves = network::moves(self.tree, state).filter(|next| open.contains(next));
                let next = best(moves, |next| scores[self.tree.action_index(next)])?;
                return Some(Opinion { next, weights: self.even_weights() });
            }
        };
        // A step that loses by itself may open the way to the best state, so this looks ahead.
        let goal = best(goals, |goal| self.expectation(&weights, |_, gains| gains[goal]))?;
        Some(Opinion { next: self.tree.step_towards(state, goal)?, weights })
    }

    /// Up to `count` allowed states to try, from `first` if there is one. Each is the one that adds
    /// most to the best of those before it, for functions like those of the `opinions`, which come
    /// with their shares of the time. Without opinions, it is for any function.
    pub fn shortlist(
        &self,
        first: Option<State>,
        opinions: &[(f64, &Opinion)],
        allowed: &[bool],
        count: usize,
    ) -> Vec<State> {
        let total: f64 = opinions.iter().map(|(share, _)| share).sum();
        let mut weights = self.even_weights();
        if total > 0.0 {
            for (example, weight) in weights.iter_mut().enumerate() {
                let parts = opinions.iter().map(|(share, it)| share * it.weights[example]);
                *weight = parts.sum::<f64>() / total;
            }
        }
        let open = || self.tree.states().filter(|&state| allowed[state]);
        let mut next = first
            .or_else(|| best(open(), |state| self.expectation(&weights, |_, gains| gains[state])));
        // Whoever measures the list can always keep the baseline.
        let (mut list, mut reached) = (Vec::new(), vec![0.0f64; weights.len()]);
        while let Some(state) = next.filter(|_| list.len() < count) {
            list.push(state);
            for (reached, gains) in reached.iter_mut().zip(&self.table.gains) {
                *reached = reached.max(gains[state]);
            }
            let added = |state: State| {
                self.expectation(&weights, |example, gains| {
                    (gains[state] - reached[example] - CHANCE_GAIN).max(0.0)
                })
            };
            next = best(open(), added).filter(|&state| added(state) > LEAST_ADDED_GAIN);
        }
        list
    }

    /// The weighted mean of a value that is made from each example's index and gains.
    fn expectation(&self, weights: &[f64], value: impl Fn(usize, &[f64]) -> f64) -> f64 {
        let examples = weights.iter().zip(&self.table.gains).enumerate();
        examples.map(|(example, (weight, gains))| weight * value(example, gains)).sum()
    }

    fn even_weights(&self) -> Vec<f64> {
        vec![1.0 / self.table.gains.len() as f64; self.table.gains.len()]
    }
}

/// All of the weight on the row that is closest to `query`.
fn nearest(rows: &[Vec<f64>], query: &[f64]) -> Vec<f64> {
    let closeness =
        |index: usize| -rows[index].iter().zip(query).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    let closest = best(0..rows.len(), closeness);
    (0..rows.len()).map(|index| f64::from(Some(index) == closest)).collect()
}
