//! Choosing a state for a function, and a few more that are worth trying.

use std::sync::OnceLock;
use std::{iter, mem};

use crate::features::Dynamic;
use crate::forest::columns;
use crate::judge::Judge;
use crate::learner::{Fitted, Table};
use crate::network::{self, best};
use crate::tree::{ORIGIN, State, Tree};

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
    table: Table<'a>,
    /// By fork, once it is reached: the training functions, as the learner looks among them.
    neighbours: Vec<OnceLock<Vec<Vec<f64>>>>,
}

/// What a policy makes of a function.
#[derive(Clone, Debug)]
pub struct Opinion {
    /// The state that it should be compiled in.
    pub end: State,
    /// How much each training function is like it.
    weights: Vec<f64>,
}

/// A function's static features at each of the states asked for; `None` where they cannot be had.
pub type Sight = Vec<Option<Vec<f64>>>;

impl<'a> Policy<'a> {
    pub(crate) fn new(tree: &'a Tree, fitted: &'a Fitted, table: Table<'a>) -> Self {
        let forks = tree.forks();
        Self { tree, neighbours: vec![OnceLock::new(); forks.len()], forks, fitted, table }
    }

    /// The states that it moves between.
    pub fn tree(&self) -> &'a Tree {
        self.tree
    }

    /// Otherwise its advice is the same for every function.
    pub fn reads_features(&self) -> bool {
        *self.fitted != Fitted::Fixed
    }

    /// Chooses a state for a function, whose code it sees through `look`. `allowed` says of each
    /// state whether the function may end in it, and holds for some.
    ///
    /// Where features cannot be had, or are not of the kind that it was trained on, it goes by what
    /// it has seen so far.
    pub fn walk<E>(
        &self,
        mut look: impl FnMut(&[State]) -> Result<Sight, E>,
        dynamic: Option<&Dynamic>,
        allowed: &[bool],
    ) -> Result<Opinion, E> {
        if let Fitted::Judge(judge) = self.fitted {
            return self.compare(judge, look, allowed);
        }
        let mut opinion = Opinion { end: ORIGIN, weights: self.even_weights() };
        while let Ok(fork) = self.forks.binary_search(&opinion.end) {
            let statics = look(&[opinion.end])?.pop().flatten();
            let row = statics.and_then(|statics| self.table.inputs.row(&statics, dynamic));
            let Some(next) = row.and_then(|row| self.step(fork, &row, allowed)) else {
                opinion.end = self.best_for(&opinion.weights, |state| allowed[state]);
                break;
            };
            if mem::replace(&mut opinion, next).end == opinion.end {
                break;
            }
        }
        Ok(opinion)
    }

    /// One step from a fork, or none, for a function that has this row there.
    fn step(&self, fork: usize, row: &[f64], allowed: &[bool]) -> Option<Opinion> {
        let towards = |goal: State| self.tree.step_towards(self.forks[fork], goal);
        let is_goal = |state: State| allowed[state] && towards(state).is_some();
        let (neighbours, rows) = (&self.neighbours[fork], self.table.rows_at(fork));
        let weights = match self.fitted {
            Fitted::Fixed | Fitted::Judge(_) => self.even_weights(),
            Fitted::Nearest(pca) => {
                let scores = neighbours.get_or_init(|| rows.map(|it| pca.project(&it)).collect());
                nearest(scores, &pca.project(row))
            }
            Fitted::Forest(forest) => {
                let columns = neighbours.get_or_init(|| columns(rows, self.table.gains.len()));
                let weights = forest.weights(columns, row);
                let spread = CAUTION / weights.len() as f64;
                weights.into_iter().map(|own| (1.0 - CAUTION) * own + spread).collect()
            }
            Fitted::Neat(pca, network) => {
                let scores = network.scores(&network::inputs(pca, row, fork, self.forks.len()));
                let goals = self.tree.states().filter(|&state| is_goal(state));
                let open: Vec<State> = goals.filter_map(towards).collect();
                let moves = network::moves(self.tree, self.forks[fork]);
                let moves = moves.filter(|next| open.contains(next));
                let end = best(moves, |next| scores[self.tree.action_index(next)])?;
                return Some(Opinion { end, weights: self.even_weights() });
            }
        };
        // A step that loses by itself may open the way to the best state, so this looks ahead.
        Some(Opinion { end: towards(self.best_for(&weights, is_goal))?, weights })
    }

    /// The best state on average, or the best of those that follow a rival with faster code.
    fn compare<E>(
        &self,
        judge: &Judge,
        mut look: impl FnMut(&[State]) -> Result<Sight, E>,
        allowed: &[bool],
    ) -> Result<Opinion, E> {
        let weights = self.even_weights();
        let mut end = self.best_for(&weights, |state| allowed[state]);
        let rival_of = |state| judge.rival_of(self.tree, state).filter(|_| allowed[state]);
        let Some(usual) = rival_of(end) else { return Ok(Opinion { end, weights }) };
        let is_open = |rival| self.tree.states().any(|state| rival_of(state) == Some(rival));
        let others = judge.rivals.iter().copied().filter(|&rival| rival != usual && is_open(rival));
        let rivals: Vec<State> = iter::once(usual).chain(others).collect();

        let mut seen = rivals.iter().copied().zip(look(&rivals)?);
        if let Some((_, Some(usual))) = seen.next() {
            let others: Vec<_> = seen.filter_map(|(state, code)| Some((state, code?))).collect();
            if let Some(better) = judge.prefers(&usual, &others) {
                end = self.best_for(&weights, |state| rival_of(state) == Some(better));
            }
        }
        Ok(Opinion { end, weights })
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
        let mut next = first.or_else(|| Some(self.best_for(&weights, |state| allowed[state])));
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

    /// The open state that did best on the training functions, as they are weighted.
    fn best_for(&self, weights: &[f64], is_open: impl Fn(State) -> bool) -> State {
        let open = self.tree.states().filter(|&state| is_open(state));
        best(open, |state| self.expectation(weights, |_, gains| gains[state])).unwrap_or(ORIGIN)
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
