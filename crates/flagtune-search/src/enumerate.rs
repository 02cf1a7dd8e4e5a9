//! Walks through every point of a space, for when random draws stop finding new ones.

use crate::{Point, Space};

/// An odometer over some dimensions. A wheel does not turn while its dimension has no effect, so
/// each point comes once.
pub(crate) struct Enumerator {
    space: Space,
    /// Holds the values of the dimensions that do not turn.
    fixed: Point,
    /// The dimensions that turn, each after the one that it requires.
    wheels: Vec<usize>,
    /// The rank of each wheel's value, or `None` after the last point.
    ranks: Option<Vec<u64>>,
}

impl Enumerator {
    pub(crate) fn new(space: &Space, fixed: Point, wheels: Vec<usize>) -> Self {
        Self { space: space.clone(), fixed, ranks: Some(vec![0; wheels.len()]), wheels }
    }

    /// Starts over if `point` has other values for the dimensions that do not turn.
    pub(crate) fn start_from(&mut self, point: &Point) {
        let mut fixed = point.settings().to_vec();
        fixed.retain(|setting| !self.wheels.contains(&setting.0));
        if fixed != self.fixed.settings() {
            let wheels = std::mem::take(&mut self.wheels);
            *self = Self::new(&self.space, Point::from_canonical(fixed), wheels);
        }
    }
}

impl Iterator for Enumerator {
    type Item = Point;

    fn next(&mut self) -> Option<Point> {
        let (space, ranks) = (&self.space, self.ranks.as_mut()?);
        let domain = |index: usize| space.dimensions()[index].domain;
        let values = self.wheels.iter().zip(&*ranks);
        let values = values.map(|(&index, &rank)| (index, domain(index).nth(rank)));
        let point = space.with(&self.fixed, values);
        for (&index, rank) in self.wheels.iter().zip(ranks).rev() {
            if *rank + 1 < domain(index).count() && space.is_active(&point, index) {
                *rank += 1;
                return Some(point);
            }
            *rank = 0;
        }
        self.ranks = None;
        Some(point)
    }
}
