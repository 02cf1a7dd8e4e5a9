//! The paper's policy: a network, evolved by NEAT, that scores each action.

use flagtune_learn::Pca;
use flagtune_learn::neat::{Batch, Network, Settings, evolve};

use crate::learner::{Table, whitened};
use crate::tree::{ORIGIN, State, Tree};

/// A network whose fitness is the geometric mean speedup of the states where its walks end.
pub(crate) fn fit(tree: &Tree, table: &Table, pca: &Pca, seed: u64) -> Network {
    let (forks, count) = (tree.forks(), table.gains.len());
    let rows = table.rows(tree).into_iter().enumerate().flat_map(|(fork, rows)| {
        let forks = forks.len();
        rows.into_iter().map(move |row| inputs(pca, &row, fork, forks))
    });
    let batch = Batch::new(&rows.collect::<Vec<_>>());
    let moves: Vec<Vec<State>> = forks.iter().map(|&fork| moves(tree, fork).collect()).collect();

    let fitness = |network: &Network| {
        let scores = network.evaluate(&batch);
        let gains = table.gains.iter().enumerate().map(|(example, gains)| {
            let mut state = ORIGIN;
            while let Ok(fork) = forks.binary_search(&state) {
                let score = |next| scores[tree.action_index(next)][fork * count + example];
                match best(moves[fork].iter().copied(), |next| score(next).into()) {
                    Some(next) if next != state => state = next,
                    _ => break,
                }
            }
            gains[state]
        });
        gains.sum::<f64>() / count as f64
    };
    let inputs = pca.components() + forks.len();
    evolve(inputs, tree.actions().len(), &Settings::paper(), seed, fitness).network
}

/// A function's principal components, and which fork it is at.
pub(crate) fn inputs(pca: &Pca, row: &[f64], fork: usize, forks: usize) -> Vec<f64> {
    let mut inputs = whitened(pca, row);
    inputs.extend((0..forks).map(|index| f64::from(index == fork)));
    inputs
}

/// The states one step on, and the fork itself: to choose its action twice running is to stop.
pub(crate) fn moves(tree: &Tree, fork: State) -> impl Iterator<Item = State> {
    std::iter::once(fork).chain(tree.children(fork))
}

/// The state with the highest score; of equals, the first, which has the fewest flags.
pub(crate) fn best(
    states: impl Iterator<Item = State>,
    score: impl Fn(State) -> f64,
) -> Option<State> {
    let scored = states.map(|state| (state, score(state)));
    scored.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(state, _)| state)
}
