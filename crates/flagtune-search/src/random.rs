//! Random search.

use rand::rngs::StdRng;

use crate::driver::Method;
use crate::history::History;
use crate::{Point, Proposal};

const ATTEMPTS: usize = 32;

/// Draws every dimension afresh for every trial.
pub(crate) struct Random;

impl Method for Random {
    fn propose(&mut self, history: &History, rng: &mut StdRng) -> Option<Proposal> {
        let space = history.space();
        let draw = || Some(space.sample(&Point::default(), 0..space.dimensions().len(), rng));
        history.first_new(ATTEMPTS, draw).map(|point| Proposal::new(point, "random"))
    }
}
