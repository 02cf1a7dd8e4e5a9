//! The ways to leave a default, few enough that each can be learned about.

use std::collections::HashMap;
use std::ops::Range;

use rand::Rng;

use crate::{Dimension, Domain, Setting, Space};

/// A choice with more alternatives than this shares moves among them.
const MAX_MOVES: usize = 64;
/// The number of moves in a compiler's space, which the priors are meant for. In a smaller space
/// each move is likelier to matter.
const USUAL_MOVES: f64 = 300.0;

/// Giving a dimension one other alternative, or any number on one side of its default.
pub(super) struct Move {
    pub(super) dimension: usize,
    pub(super) group: usize,
    /// How many times likelier to matter than an ordinary move.
    pub(super) weight: f64,
    /// The values that it stands for, from the nearest to the default to the farthest.
    near: f64,
    far: f64,
}

pub(super) struct Moves {
    space: Space,
    moves: Vec<Move>,
    by_dimension: Vec<Range<usize>>,
    groups: usize,
}

impl Moves {
    pub(super) fn new(space: &Space) -> Self {
        let (mut moves, mut by_dimension, mut groups) = (Vec::new(), Vec::new(), HashMap::new());
        for (index, dimension) in space.dimensions().iter().enumerate() {
            let next_group = groups.len();
            let group = *groups.entry(&dimension.group).or_insert(next_group);
            let spans = spans(dimension);
            // What only a lever may set is known to be strong.
            let weight = if dimension.weight == 0.0 { 10.0 } else { dimension.weight };
            let weight = weight / (spans.len() as f64).sqrt();
            by_dimension.push(moves.len()..moves.len() + spans.len());
            moves.extend(spans.into_iter().map(|(near, far)| Move {
                dimension: index,
                group,
                weight,
                near,
                far,
            }));
        }
        let scarcity = (USUAL_MOVES / moves.len() as f64).max(1.0);
        moves.iter_mut().for_each(|one| one.weight *= scarcity);
        Self { space: space.clone(), moves, by_dimension, groups: groups.len() }
    }

    pub(super) fn space(&self) -> &Space {
        &self.space
    }

    pub(super) fn all(&self) -> &[Move] {
        &self.moves
    }

    pub(super) fn groups(&self) -> usize {
        self.groups
    }

    /// The move that `setting` is a case of, or `None` for a default.
    pub(super) fn of(&self, (dimension, value): Setting) -> Option<usize> {
        self.by_dimension[dimension].clone().find(|&index| {
            let Move { near, far, .. } = self.moves[index];
            (near.min(far)..=near.max(far)).contains(&value)
        })
    }

    /// A case of the move. Numbers lean to the far end, since a limit acts only once it is crossed.
    pub(super) fn draw(&self, index: usize, rng: &mut impl Rng) -> Setting {
        let Move { dimension, near, far, .. } = self.moves[index];
        let domain = self.space.dimensions()[dimension].domain;
        let (start, end) = (domain.position_of(near), domain.position_of(far));
        let lean = if domain.is_ordered() { 0.5 } else { 1.0 };
        let value = domain.value_at(start + (end - start) * rng.random::<f64>().powf(lean));
        (dimension, value.clamp(near.min(far), near.max(far)))
    }
}

/// The nearest and farthest value of each of a dimension's moves.
fn spans(dimension: &Dimension) -> Vec<(f64, f64)> {
    let (default, (low, high)) = (dimension.default, dimension.domain.bounds());
    let (below, above) = match dimension.domain {
        Domain::Choice { count } if count <= MAX_MOVES => {
            let others = (0..count).map(|index| index as f64).filter(|&value| value != default);
            return others.map(|value| (value, value)).collect();
        }
        Domain::Real { .. } => (default.next_down(), default.next_up()),
        _ => (default - 1.0, default + 1.0),
    };
    let sides = [(low < default, (below, low)), (default < high, (above, high))];
    sides.into_iter().filter_map(|(exists, span)| exists.then_some(span)).collect()
}
