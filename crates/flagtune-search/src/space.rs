//! What can be tuned: dimensions, the dependencies between them, and levers.

use std::collections::HashMap;
use std::sync::Arc;

use rand::Rng;

use crate::domain::Domain;
use crate::point::{Point, Setting, lookup};

/// One thing to tune.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Dimension {
    /// Unique within its space.
    pub name: String,
    /// The values that it can take.
    pub domain: Domain,
    /// The baseline's value: a choice's index, or the number.
    pub default: f64,
    /// Dimensions of one group are related, and are mutated together.
    pub group: String,
    /// How likely it is to matter; 1 is ordinary. At 0, `auto` moves it only through levers.
    pub weight: f64,
    /// It has an effect only while this other dimension has this value.
    pub requires: Option<Setting>,
    /// It acts only through the built code, so an unchanged fingerprint says that it did nothing.
    pub in_code: bool,
}

impl Dimension {
    /// An ordinary parameter: in no group, always in effect, and not part of any built code.
    pub fn new(name: impl Into<String>, domain: Domain, default: f64) -> Self {
        let (name, group) = (name.into(), String::new());
        Self { name, domain, default, group, weight: 1.0, requires: None, in_code: false }
    }

    fn fault(&self) -> Option<&'static str> {
        let (low, high) = self.domain.bounds();
        if !low.is_finite() || !high.is_finite() {
            Some("needs a finite range")
        } else if low > high {
            Some("has no values: give it at least one, with the low end first")
        } else if matches!(self.domain, Domain::Real { log: true, .. }) && low <= 0.0 {
            Some("is on a logarithmic scale, so its range must start above 0")
        } else if self.domain.nearest(self.default) != self.default {
            Some("has a default that is not one of its values")
        } else if !(self.weight.is_finite() && self.weight >= 0.0) {
            Some("needs a finite weight of 0 or more")
        } else {
            None
        }
    }
}

/// A move that is known to be strong. `auto` tries each in order, on top of the best so far.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Lever {
    /// What to call it.
    pub name: String,
    /// What it sets.
    pub settings: Vec<Setting>,
}

/// Why dimensions and levers do not make a space.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` {fault}")]
pub struct SpaceError {
    name: String,
    fault: &'static str,
}

impl SpaceError {
    fn new(name: &str, fault: &'static str) -> Self {
        Self { name: name.to_owned(), fault }
    }
}

/// Every configuration that a search may try. Clones share their memory.
#[derive(Clone, Debug)]
pub struct Space(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    dimensions: Vec<Dimension>,
    levers: Vec<Lever>,
    by_name: HashMap<String, usize>,
    parents_first: Vec<usize>,
}

impl Space {
    /// Checks the dimensions and levers against each other.
    pub fn new(dimensions: Vec<Dimension>, levers: Vec<Lever>) -> Result<Self, SpaceError> {
        let exists = |&(index, value): &Setting| {
            dimensions.get(index).is_some_and(|dimension| dimension.domain.nearest(value) == value)
        };
        let mut by_name = HashMap::new();
        for (index, dimension) in dimensions.iter().enumerate() {
            let name = &dimension.name;
            if let Some(fault) = dimension.fault() {
                return Err(SpaceError::new(name, fault));
            }
            if !dimension.requires.iter().all(exists) {
                return Err(SpaceError::new(name, "requires a value that no dimension has"));
            }
            if by_name.insert(name.clone(), index).is_some() {
                return Err(SpaceError::new(name, "is defined twice: rename one of them"));
            }
        }
        let known = |setting: &Setting| setting.0 < dimensions.len();
        if let Some(lever) = levers.iter().find(|lever| !lever.settings.iter().all(known)) {
            return Err(SpaceError::new(&lever.name, "sets a dimension that does not exist"));
        }
        let parents_first = order_by_depth(&dimensions)?;
        Ok(Self(Arc::new(Parts { dimensions, levers, by_name, parents_first })))
    }

    /// The dimensions, in the order that settings index them.
    pub fn dimensions(&self) -> &[Dimension] {
        &self.0.dimensions
    }

    /// The levers, in the order that they are tried.
    pub fn levers(&self) -> &[Lever] {
        &self.0.levers
    }

    /// The index of the dimension called `name`.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.0.by_name.get(name).copied()
    }

    /// The value of `dimension` at `point`.
    pub fn value(&self, point: &Point, dimension: usize) -> f64 {
        self.value_in(point.settings(), dimension)
    }

    /// `point` with `settings` applied; of two for one dimension, the later wins.
    ///
    /// Values are clamped and rounded into their domains, and NaN stands for the default.
    /// Dimensions that would have no effect return to their defaults.
    ///
    /// # Panics
    ///
    /// If a setting names a dimension that the space does not have.
    pub fn with(&self, point: &Point, settings: impl IntoIterator<Item = Setting>) -> Point {
        let dimensions = self.dimensions();
        let mut merged = point.settings().to_vec();
        merged.extend(
            (settings.into_iter())
                .map(|(index, value)| (index, dimensions[index].domain.nearest(value))),
        );
        merged.sort_by_key(|setting| setting.0);
        merged.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            if same {
                kept.1 = later.1;
            }
            same
        });
        merged.retain(|&(index, value)| !value.is_nan() && value != dimensions[index].default);
        let in_effect = merged.iter().filter(|setting| self.is_active_in(&merged, setting.0));
        Point::from_canonical(in_effect.copied().collect())
    }

    /// The settings that turn `from` into `to`.
    pub(crate) fn difference(&self, from: &Point, to: &Point) -> Vec<Setting> {
        let differs = |&&(index, value): &&Setting| self.value(from, index) != value;
        let reset = (from.settings().iter())
            .filter(|setting| lookup(to.settings(), setting.0).is_none())
            .map(|&(index, _)| (index, self.dimensions()[index].default));
        to.settings().iter().filter(differs).copied().chain(reset).collect()
    }

    /// The dimensions that have several values and an effect at `point`.
    pub(crate) fn free_at(&self, point: &Point) -> impl Iterator<Item = usize> {
        let free = |&index: &usize| {
            self.dimensions()[index].domain.count() > 1 && self.is_active(point, index)
        };
        (0..self.dimensions().len()).filter(free)
    }

    /// The settings without which `dimension` has no effect.
    pub(crate) fn requirements(&self, dimension: usize) -> impl Iterator<Item = Setting> {
        requirements(self.dimensions(), dimension)
    }

    /// Whether `dimension` has any effect at `point`.
    pub(crate) fn is_active(&self, point: &Point, dimension: usize) -> bool {
        self.is_active_in(point.settings(), dimension)
    }

    /// Every dimension's index, each after the one that it requires.
    pub(crate) fn parents_first(&self) -> &[usize] {
        &self.0.parents_first
    }

    /// `point` with each of `dimensions` drawn afresh.
    pub(crate) fn sample(
        &self,
        point: &Point,
        dimensions: impl IntoIterator<Item = usize>,
        rng: &mut impl Rng,
    ) -> Point {
        let draw = |index: usize| (index, self.dimensions()[index].domain.sample(rng));
        self.with(point, dimensions.into_iter().map(draw))
    }

    fn value_in(&self, settings: &[Setting], dimension: usize) -> f64 {
        lookup(settings, dimension).unwrap_or(self.dimensions()[dimension].default)
    }

    fn is_active_in(&self, settings: &[Setting], dimension: usize) -> bool {
        requirements(self.dimensions(), dimension)
            .all(|(parent, value)| self.value_in(settings, parent) == value)
    }
}

/// What `dimension` requires, then what that requires, and so on.
fn requirements(dimensions: &[Dimension], dimension: usize) -> impl Iterator<Item = Setting> {
    std::iter::successors(dimensions[dimension].requires, |&(parent, _)| {
        dimensions[parent].requires
    })
}

fn order_by_depth(dimensions: &[Dimension]) -> Result<Vec<usize>, SpaceError> {
    let count = dimensions.len();
    let depth = |index| requirements(dimensions, index).take(count).count();
    if let Some(index) = (0..count).find(|&index| depth(index) == count) {
        return Err(SpaceError::new(&dimensions[index].name, "has circular requirements"));
    }
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_cached_key(|&index| depth(index));
    Ok(order)
}
