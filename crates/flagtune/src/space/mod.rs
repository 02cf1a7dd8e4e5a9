//! The space that is searched: the compilers' options and the user's parameters as dimensions, and
//! the way back from a point to something that can be built.

mod candidate;
mod instruction_set;
mod passes;
mod variant;

use flagtune_search::{Dimension, Domain, Lever, Point, Space};
use flagtune_toolchain::{Catalogue, Class, Compiler, Flags, Knob, Values};

pub(crate) use self::candidate::{Atom, Candidate};
pub(crate) use self::passes::{PASSES, PassChoice};
pub(crate) use self::variant::{Variant, names_a_processor};
use crate::config::{Parameter, Value};
use crate::error::{Error, Result};
use crate::record::Axis;

/// The dimension that chooses the compiler, when there are several. It comes first.
const COMPILER: usize = 0;

/// One compiler and its options.
pub(crate) struct Branch {
    pub compiler: Compiler,
    pub catalogue: Catalogue,
    /// `None` unless it is Clang.
    pub passes: Option<PassChoice>,
}

/// What a dimension stands for.
#[derive(Clone, Copy)]
enum Meaning {
    Compiler,
    Knob { branch: usize, knob: usize },
    Parameter(usize),
}

pub(crate) struct TuningSpace {
    pub space: Space,
    pub levers: Vec<Lever>,
    /// Levers that make every build slow, and so are tried once, on the search's answer.
    pub late_levers: Vec<Lever>,
    pub branches: Vec<Branch>,
    parameters: Vec<Parameter>,
    meanings: Vec<Meaning>,
}

impl TuningSpace {
    /// The first branch is the baseline's compiler.
    pub fn new(branches: Vec<Branch>, parameters: Vec<Parameter>) -> Result<Self> {
        let several = branches.len() > 1;
        let mut dimensions = Vec::new();
        let mut meanings = Vec::new();
        if several {
            let domain = Domain::Choice { count: branches.len() };
            dimensions
                .push(Dimension { weight: 0.0, ..Dimension::new(Axis::COMPILER, domain, 0.0) });
            meanings.push(Meaning::Compiler);
        }

        let (mut ranked_levers, mut late_levers) = (Vec::new(), Vec::new());
        for (index, Branch { compiler, catalogue, .. }) in branches.iter().enumerate() {
            let chosen = several.then_some((COMPILER, index as f64));
            let prefix = if index == 0 { String::new() } else { format!("{}: ", compiler.command) };
            for (rank, lever) in catalogue.levers.iter().enumerate() {
                let own =
                    lever.settings.iter().map(|&(knob, v)| (dimensions.len() + knob, v as f64));
                let name = format!("{prefix}{}", lever.name);
                let settings = chosen.into_iter().chain(own).collect();
                match lever.late {
                    true => late_levers.push(Lever { name, settings }),
                    false => ranked_levers.push((rank, Lever { name, settings })),
                }
            }
            for (knob, option) in catalogue.knobs.iter().enumerate() {
                dimensions.push(Dimension { requires: chosen, ..dimension_of(option, &prefix) });
                meanings.push(Meaning::Knob { branch: index, knob });
            }
        }
        for (index, parameter) in parameters.iter().enumerate() {
            dimensions.push(parameter.dimension.clone());
            meanings.push(Meaning::Parameter(index));
        }

        // Each compiler shows its best move before any shows its second best.
        ranked_levers.sort_by_key(|(rank, _)| *rank);
        let levers: Vec<_> = ranked_levers.into_iter().map(|(_, lever)| lever).collect();
        let space =
            Space::new(dimensions, levers.clone()).map_err(|e| Error::Usage(e.to_string()))?;
        Ok(Self { space, levers, late_levers, branches, parameters, meanings })
    }

    /// `candidate` with a late lever pulled, and so with Clang's own pass order; `None` if the lever
    /// is another compiler's.
    pub fn pull(&self, candidate: &Candidate, lever: &Lever) -> Option<Candidate> {
        let pulled = |point| self.space.with(point, lever.settings.iter().copied());
        let point = pulled(&candidate.point);
        let files = candidate.files.iter().map(|(file, own)| (file.clone(), pulled(own))).collect();
        (self.branch_index(&point) == self.branch_index(&candidate.point)).then_some(Candidate {
            point,
            files,
            passes: Default::default(),
            ..candidate.clone()
        })
    }

    /// For each compiler that `point` does not choose, its first lever's settings for the whole
    /// program.
    pub fn other_compilers(&self, point: &Point) -> Vec<Point> {
        let pulled =
            self.levers.iter().map(|it| self.space.with(&Point::default(), it.settings.clone()));
        let others = (0..self.branches.len()).filter(|&index| index != self.branch_index(point));
        let first = |index| pulled.clone().find(|point| self.branch_index(point) == index);
        others.filter_map(first).map(|point| self.on_file(&point, &Point::default())).collect()
    }

    /// The dimension of one of the baseline compiler's knobs.
    pub fn dimension_of_knob(&self, knob: usize) -> usize {
        usize::from(self.branches.len() > 1) + knob
    }

    /// Whether files may differ in this dimension.
    pub fn is_per_file(&self, dimension: usize) -> bool {
        self.knob(dimension).is_some_and(|knob| !knob.whole_program)
    }

    /// The compiler that `point` chooses; `None` when only parameters are tuned.
    pub fn branch(&self, point: &Point) -> Option<&Branch> {
        self.branches.get(self.branch_index(point))
    }

    pub fn variant(&self, candidate: &Candidate) -> Variant {
        let Candidate { point, files, passes, pgo, instruction_set } = candidate;
        let mut variant = Variant::default();
        let recipe = &mut variant.recipe;
        (recipe.passes, recipe.pgo) = (passes.clone(), *pgo);
        if let Some(Branch { compiler, catalogue, .. }) = self.branch(point) {
            recipe.compiler = (self.branch_index(point) != 0).then(|| compiler.clone());
            let mut settings = self.knob_settings(point);
            let is_replaced = |(knob, _): &mut (usize, i64)| {
                instruction_set.is_some() && names_a_processor(&catalogue.knobs[*knob].name)
            };
            if settings.extract_if(.., is_replaced).count() > 0 {
                recipe.flags.extend(instruction_set.iter().flatten().cloned());
            }
            let Flags { program, unit } = catalogue.flags(&settings);
            recipe.flags.extend(program);
            if files.is_empty() {
                recipe.flags.extend(unit);
            }
            for (file, own) in files {
                let unit = catalogue.flags(&self.knob_settings(&self.on_file(point, own))).unit;
                if !unit.is_empty() {
                    recipe.files.insert(file.clone(), unit);
                }
            }
        }
        let first_parameter = self.meanings.len() - self.parameters.len();
        for (index, parameter) in self.parameters.iter().enumerate() {
            variant
                .set(parameter, parameter.value(self.space.value(point, first_parameter + index)));
        }
        variant
    }

    /// The settings of `point` that hold for the whole program, with the rest from `own`.
    pub fn on_file(&self, point: &Point, own: &Point) -> Point {
        let shared = point.settings().iter().filter(|(dimension, _)| !self.is_per_file(*dimension));
        let local = own.settings().iter().filter(|(dimension, _)| self.is_per_file(*dimension));
        self.space.with(&Point::default(), shared.chain(local).copied())
    }

    pub fn axes(&self) -> Vec<Axis> {
        let dimensions = self.space.dimensions().iter().cloned().enumerate();
        dimensions
            .map(|(index, dimension)| Axis {
                dimension,
                labels: self.labels(index),
                exact: self.exact_value(index),
            })
            .collect()
    }

    /// See [`Axis::exact`]. An instruction set is inexact only for its fused multiply-add.
    fn exact_value(&self, dimension: usize) -> Option<f64> {
        let class = self.knob(dimension)?.class;
        let is_unfused = |words: &String| words.split(' ').any(|word| word == "-mno-fma");
        let unfused = self.labels(dimension).iter().position(is_unfused);
        matches!(class, Class::Rounding | Class::FastMath | Class::FiniteMath)
            .then(|| unfused.map_or(self.space.dimensions()[dimension].default, |it| it as f64))
    }

    /// The words of each value of a choice; empty for a number.
    fn labels(&self, dimension: usize) -> Vec<String> {
        match self.meanings[dimension] {
            Meaning::Compiler => self.branches.iter().map(|b| b.compiler.command.clone()).collect(),
            Meaning::Parameter(index) => {
                self.parameters[index].choices().iter().map(Value::to_string).collect()
            }
            Meaning::Knob { branch, knob } => {
                match &self.branches[branch].catalogue.knobs[knob].values {
                    Values::Choice(values) => values.iter().map(|words| words.join(" ")).collect(),
                    Values::Integer { .. } => Vec::new(),
                }
            }
        }
    }

    fn branch_index(&self, point: &Point) -> usize {
        if self.branches.len() > 1 { self.space.value(point, COMPILER) as usize } else { 0 }
    }

    fn knob_settings(&self, point: &Point) -> Vec<(usize, i64)> {
        let settings = point.settings().iter();
        settings
            .filter_map(|&(dimension, value)| match self.meanings[dimension] {
                Meaning::Knob { knob, .. } => Some((knob, value as i64)),
                Meaning::Compiler | Meaning::Parameter(_) => None,
            })
            .collect()
    }
}

fn dimension_of(knob: &Knob, prefix: &str) -> Dimension {
    let (domain, default) = match knob.values {
        Values::Choice(ref values) => (Domain::Choice { count: values.len() }, 0.0),
        Values::Integer { low, high, default, log, .. } => {
            (Domain::Integer { low, high, log }, default as f64)
        }
    };
    Dimension {
        group: knob.group.clone(),
        weight: knob.weight,
        in_code: true,
        ..Dimension::new(format!("{prefix}{}", knob.name), domain, default)
    }
}
