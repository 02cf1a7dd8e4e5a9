//! Nelder-Mead from a random simplex around the best point, one evaluation at a time.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::Scope;
use crate::Point;

/// A simplex needs a trial for each axis before it moves at all, so it takes at most this many.
const MAX_AXES: usize = 12;
/// How many other results may arrive before an awaited one is taken to be lost.
const PATIENCE: usize = 24;
/// How many steps in a row may land on known points before the simplex counts as collapsed.
const MAX_KNOWN_STEPS: usize = 16;

/// Runs one simplex after another.
#[derive(Default)]
pub(super) struct NelderMead {
    simplex: Option<Simplex>,
    /// How many results had been told at the last proposal.
    proposed_at: usize,
}

impl NelderMead {
    /// The next point that the simplex needs, or `None` while it waits for results.
    pub(super) fn propose(&mut self, scope: &Scope, rng: &mut StdRng) -> Option<Point> {
        let history = scope.history;
        let lost = history.told() > self.proposed_at + PATIENCE;
        self.simplex.take_if(|simplex| !simplex.fits(scope));
        for _ in 0..MAX_KNOWN_STEPS {
            let simplex = match &mut self.simplex {
                Some(simplex) => simplex,
                none => none.insert(Simplex::around(scope, rng)?),
            };
            let points = simplex.needed().map(|position| simplex.point(scope, position));
            let points: Vec<Point> = points.collect();
            if let Some(point) = points.iter().find(|point| history.is_new(point)) {
                self.proposed_at = history.told();
                return Some(point.clone());
            }
            let cost = |point| history.cost(point).or(lost.then_some(f64::INFINITY));
            simplex.advance(&points.iter().map(cost).collect::<Option<Vec<f64>>>()?);
        }
        self.simplex = None;
        None
    }
}

type Position = Vec<f64>;

#[derive(Clone)]
struct Vertex {
    position: Position,
    cost: f64,
}

/// What the simplex is waiting to learn the cost of.
enum Step {
    Corners(Vec<Position>),
    Reflection(Position),
    Expansion(Position, Vertex),
    Contraction(Position, f64),
}

struct Simplex {
    /// Gives the values of the dimensions that are not axes.
    base: Point,
    axes: Vec<usize>,
    /// Cheapest first.
    vertices: Vec<Vertex>,
    step: Step,
}

impl Simplex {
    fn around(scope: &Scope, rng: &mut StdRng) -> Option<Self> {
        let mut ordered = scope.dimensions.to_vec();
        ordered.retain(|&index| scope.domain(index).is_ordered());
        let axes: Vec<usize> =
            ordered.choose_multiple(rng, scope.reach.min(MAX_AXES)).copied().collect();
        let origin: Position = axes.iter().map(|&axis| scope.position(scope.base, axis)).collect();
        let size = rng.random_range(0.05..0.4);
        let mut corners = vec![origin; axes.len() + 1];
        for (axis, corner) in corners[1..].iter_mut().enumerate() {
            corner[axis] += if corner[axis] < 0.5 { size } else { -size };
        }
        let (base, step) = (scope.base.clone(), Step::Corners(corners));
        (!axes.is_empty()).then_some(Self { base, axes, vertices: Vec::new(), step })
    }

    /// Whether the base is still the same, but for the axes.
    fn fits(&self, scope: &Scope) -> bool {
        let changes = scope.history.space().difference(&self.base, scope.base);
        changes.iter().all(|change| self.axes.contains(&change.0))
            && self.axes.iter().all(|axis| scope.dimensions.contains(axis))
    }

    fn needed(&self) -> impl Iterator<Item = &Position> {
        match &self.step {
            Step::Corners(corners) => corners.iter(),
            Step::Reflection(position)
            | Step::Expansion(position, _)
            | Step::Contraction(position, _) => std::slice::from_ref(position).iter(),
        }
    }

    fn point(&self, scope: &Scope, position: &Position) -> Point {
        let space = scope.history.space();
        let value = |(&axis, &at): (&usize, &f64)| {
            // Rounding must not turn the base itself into a new point.
            let unmoved = at == scope.position(&self.base, axis);
            (!unmoved).then(|| (axis, scope.domain(axis).value_at(at)))
        };
        space.with(&self.base, self.axes.iter().zip(position).filter_map(value))
    }

    /// Takes the costs of the [needed](Self::needed) positions, and decides what is needed next.
    fn advance(&mut self, costs: &[f64]) {
        let vertex =
            |(position, &cost): (&Position, _)| Vertex { position: position.clone(), cost };
        let measured: Vec<Vertex> = self.needed().zip(costs).map(vertex).collect();
        let (trial, worst) = (measured[0].clone(), self.axes.len());
        self.step = match &self.step {
            Step::Corners(_) => {
                self.vertices = measured;
                self.reflection()
            }
            Step::Reflection(_) if trial.cost < self.vertices[0].cost => {
                Step::Expansion(self.along(2.0), trial)
            }
            Step::Reflection(_) if trial.cost < self.vertices[worst - 1].cost => self.accept(trial),
            Step::Reflection(_) if trial.cost < self.vertices[worst].cost => {
                Step::Contraction(self.along(0.5), trial.cost)
            }
            Step::Reflection(_) => Step::Contraction(self.along(-0.5), self.vertices[worst].cost),
            Step::Expansion(_, reflected) => {
                self.accept(if trial.cost < reflected.cost { trial } else { reflected.clone() })
            }
            Step::Contraction(_, to_beat) if trial.cost < *to_beat => self.accept(trial),
            Step::Contraction(..) => self.shrinkage(),
        };
    }

    fn accept(&mut self, vertex: Vertex) -> Step {
        self.vertices[self.axes.len()] = vertex;
        self.reflection()
    }

    fn reflection(&mut self) -> Step {
        self.vertices.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        Step::Reflection(self.along(1.0))
    }

    fn shrinkage(&self) -> Step {
        let best = &self.vertices[0].position;
        let halfway = |vertex: &Vertex| {
            vertex.position.iter().zip(best).map(|(&at, &best)| at.midpoint(best)).collect()
        };
        Step::Corners(self.vertices.iter().map(halfway).collect())
    }

    /// The position `factor` times as far beyond the centre of the others as the worst vertex is
    /// before it.
    fn along(&self, factor: f64) -> Position {
        let (others, worst) = self.vertices.split_at(self.axes.len());
        let coordinate = |axis: usize| {
            let sum: f64 = others.iter().map(|vertex| vertex.position[axis]).sum();
            let centre = sum / others.len() as f64;
            (centre + factor * (centre - worst[0].position[axis])).clamp(0.0, 1.0)
        };
        (0..self.axes.len()).map(coordinate).collect()
    }
}
