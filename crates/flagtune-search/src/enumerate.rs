//! Walks through every point of a space, for when random draws stop finding new ones.

use crate::point::Point;
use crate::space::Space;

/// An odometer over the dimensions. Its wheels do not turn while their dimension has no effect,
/// so each point comes once.
pub(crate) struct Enumerator {
    space: Space,
    /// The rank of each dimension's value, or `None` after the last point.
    ranks: Option<Vec<u64>>,
}

impl Enumerator {
    pub(crate) fn new(space: &Space) -> Self {
        Self { space: space.clone(), ranks: Some(vec![0; space.dimensions().len()]) }
    }
}

impl Iterator for Enumerator {
    type Item = Point;

    fn next(&mut self) -> Option<Point> {
        let (space, ranks) = (&self.space, self.ranks.as_mut()?);
        let domain = |index: usize| space.dimensions()[index].domain;
        let values =
            ranks.iter().enumerate().map(|(index, &rank)| (index, domain(index).nth(rank)));
        let point = space.with(&Point::default(), values);
        for &index in space.parents_first().iter().rev() {
            if ranks[index] + 1 < domain(index).count() && space.is_active(&point, index) {
                ranks[index] += 1;
                return Some(point);
            }
            ranks[index] = 0;
        }
        self.ranks = None;
        Some(point)
    }
}
