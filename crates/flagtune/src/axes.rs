//! The options and parameters that a search can set, and the way between its points and recipes.

use std::collections::HashMap;

use flagtune_search::{Dimension, Domain, Lever, Point, Setting, Space};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::recipe::{Pick, Recipe, Step};
use crate::secrets::hide;

/// One of a compiler's options or of the user's parameters, as a dimension of the search.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub dimension: Dimension,
    /// The words for each value of a choice; empty for a number.
    pub labels: Vec<String>,
    /// For an option that may change floating-point results, the best value that does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact: Option<f64>,
    /// The compiler that has this option, if that is not the baseline's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
}

impl Axis {
    pub fn is_option(&self) -> bool {
        self.dimension.in_code
    }

    /// The step that gives it this value.
    pub fn step(&self, value: f64) -> Step {
        let name = self.dimension.name.clone();
        let label = self.labels.get(value as usize).cloned();
        let value = label.map_or(Pick::Number(value), Pick::Choice);
        if self.is_option() {
            Step::Option { name, value, file: None }
        } else {
            Step::Parameter { name, value }
        }
    }

    /// The coordinate of a value; `None` if it is not one that this axis offers.
    fn coordinate(&self, value: &Pick) -> Option<f64> {
        match (value, &self.dimension.domain) {
            (Pick::Choice(choice), _) => {
                let exact = self.labels.iter().position(|label| label == choice);
                // A step that was stored has its secrets hidden.
                let hidden = || self.labels.iter().position(|label| hide(label) == *choice);
                exact.or_else(hidden).map(|index| index as f64)
            }
            (Pick::Number(_), Domain::Choice { .. }) => None,
            (Pick::Number(number), _) => Some(*number),
        }
    }
}

/// The options of one compiler, followed by the user's parameters.
#[derive(Clone)]
pub(crate) struct Axes {
    axes: Vec<Axis>,
    space: Space,
    /// The index of each parameter, then of each option, by its name.
    indices: [HashMap<String, usize>; 2],
}

impl Axes {
    /// Those of `all` that apply with this compiler, where `None` is the baseline's.
    pub fn of(all: &[Axis], compiler: Option<&str>) -> Result<Self> {
        let applies = |axis: &&Axis| !axis.is_option() || axis.compiler.as_deref() == compiler;
        let axes: Vec<Axis> = all.iter().filter(applies).cloned().collect();
        let mut indices: [HashMap<_, _>; 2] = Default::default();
        for (index, axis) in axes.iter().enumerate() {
            indices[usize::from(axis.is_option())].insert(axis.dimension.name.clone(), index);
        }
        let dimensions = axes.iter().map(|axis| axis.dimension.clone()).collect();
        Ok(Self { space: space(dimensions, Vec::new())?, axes, indices })
    }

    pub fn all(&self) -> &[Axis] {
        &self.axes
    }

    /// The space with no levers.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The axis that a step sets, whatever its value.
    pub fn index_of(&self, step: &Step) -> Option<usize> {
        match step {
            Step::Parameter { name, .. } => self.indices[0].get(name).copied(),
            Step::Option { name, .. } => self.indices[1].get(name).copied(),
            _ => None,
        }
    }

    /// The axis and the coordinate that a step sets; `None` if the search could not propose it.
    pub fn setting(&self, step: &Step) -> Option<Setting> {
        let (Step::Option { value, .. } | Step::Parameter { value, .. }) = step else {
            return None;
        };
        let index = self.index_of(step)?;
        Some((index, self.axes[index].coordinate(value)?))
    }

    /// What a search sees of a recipe: its settings for the whole program.
    pub fn point(&self, recipe: &Recipe) -> Point {
        let shared = recipe.steps().filter(|step| step.file().is_none());
        self.space.with(&Point::default(), shared.filter_map(|step| self.setting(step)))
    }

    pub fn steps(&self, point: &Point) -> impl Iterator<Item = Step> {
        point.settings().iter().map(|&(index, value)| self.axes[index].step(value))
    }

    /// How many points there are.
    pub fn size(&self) -> usize {
        let values = self.axes.iter().map(|axis| match axis.dimension.domain {
            Domain::Choice { count } => count,
            Domain::Integer { low, high, .. } => high.abs_diff(low) as usize + 1,
            Domain::Real { .. } => usize::MAX,
        });
        values.fold(1, usize::saturating_mul)
    }
}

pub(crate) fn space(dimensions: Vec<Dimension>, levers: Vec<Lever>) -> Result<Space> {
    Space::new(dimensions, levers).map_err(|error| Error::Usage(error.to_string()))
}
