//! The schedules that are worth considering for a hot loop, whether or not they are legal.

use std::collections::BTreeSet;
use std::ops::Range;

use super::dependence::Dependences;
use super::model::Model;
use super::schedule::{Kind, Level, Placed, Schedule, block_size, front, is_blocked, lane, origin};
use crate::linear::{System, necessary};
use crate::place::Root;
use crate::poly::{Atom, Poly};

/// The furthest that a stencil may reach along the loop that is skewed.
const WIDEST_REACH: i128 = 4;

#[derive(Clone)]
pub(super) struct Plan {
    pub method: Method,
    /// The loops around the hot statements.
    pub order: Vec<Level>,
    /// Whether blocks are small enough for the compiler to unroll, and to keep in registers.
    pub is_unrolled: bool,
    /// Whether operands are copied so that each block's lanes lie side by side.
    pub packs: bool,
}

/// Plans with the same method differ in details that only a measurement can tell apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// The loops stay in their order.
    Tidy,
    /// The hot loop's recurrences get a loop of their own, so that the rest can be vectorised.
    Distribute,
    /// The outermost loop moves inside this one.
    Interchange(usize),
    /// The lanes of `vector`, and of any loop that is jammed with it, move innermost.
    Block { vector: usize, jammed: Option<usize> },
    /// The outermost loop's lanes advance together, each some iterations behind the last.
    Skew,
}

/// The nest as seen from one of its loops.
pub(super) struct Planner<'a, 'r, 'u> {
    pub model: &'a Model<'r, 'u>,
    pub dependences: &'a Dependences<'r, 'u>,
    /// The hot loop and those around it.
    pub chain: Vec<usize>,
}

impl Planner<'_, '_, '_> {
    /// The hot loop's own statements.
    pub fn hot(&self) -> impl Iterator<Item = usize> + Clone {
        self.model.work().filter(|it| self.model.statement(*it).loops == self.chain)
    }

    pub fn tidy(&self) -> Plan {
        plan(Method::Tidy, points(&self.chain))
    }

    /// Those that move the outermost loop. The nest inside that has the others.
    pub fn plans(&self) -> Vec<Plan> {
        let (root, inner) = (self.chain[0], &self.chain[1..]);
        if inner.is_empty() {
            return vec![plan(Method::Distribute, vec![Level::blocks(root), Level::points(root)])];
        }
        let interchanges = (1..self.chain.len()).map(|last| {
            let order = [&inner[..last], &[root], &inner[last..]].concat();
            plan(Method::Interchange(self.chain[last]), points(&order))
        });
        let mut plans = Vec::from_iter(interchanges);
        let spread = self.spread();
        for &vector in &spread {
            let others = spread.iter().copied().filter(|it| *it != vector);
            for jammed in others.map(Some).chain([None]) {
                plans.extend(self.blockings(&spread, vector, jammed));
            }
        }
        let order = [vec![Level::blocks(root)], points(&self.chain)].concat();
        plans.push(Plan { is_unrolled: inner.len() == 1, ..plan(Method::Skew, order) });
        plans
    }

    /// The counters along which the hot statements write different places. The others accumulate.
    fn spread(&self) -> Vec<usize> {
        let writes = self.hot().flat_map(|it| self.model.accesses(it)).filter(|it| it.is_write);
        let counters = writes.flat_map(|write| match &write.place.root {
            root @ Root::Local { .. } => {
                let loops = self.model.declaring(root).map(|it| &self.model.statement(it).loops);
                loops.filter(|it| **it != self.chain).into_iter().flatten().copied().collect()
            }
            _ => write.place.counters(),
        });
        let counters = BTreeSet::from_iter(counters);
        self.chain.iter().copied().filter(|it| counters.contains(it)).collect()
    }

    fn blockings(&self, spread: &[usize], vector: usize, jammed: Option<usize>) -> Vec<Plan> {
        let lanes = Vec::from_iter(jammed.into_iter().chain([vector]));
        let level =
            |&it: &usize| if lanes.contains(&it) { Level::blocks(it) } else { Level::points(it) };
        let sums = Vec::from_iter(self.chain.iter().copied().filter(|it| !spread.contains(it)));
        let outer = Vec::from_iter(spread.iter().map(level));
        let inner = Vec::from_iter(points(&sums).into_iter().chain(points(&lanes)));
        let method = Method::Block { vector, jammed };
        let moves_root = outer[0] != Level::points(self.chain[0]);
        let strips = plan(method, [&outer[..], &inner].concat());
        let unrolled = Plan { is_unrolled: true, ..strips.clone() };

        let mut first = outer.clone();
        first.sort_by_key(|level| level.counter != vector);
        let is_reused = spread.len() > 1 && !sums.is_empty();
        let packed = Plan { packs: true, order: [first, inner].concat(), ..unrolled.clone() };
        let mut plans = Vec::from_iter(is_reused.then_some(packed));
        plans.extend(moves_root.then_some(unrolled));
        for base in plans.clone() {
            // Which lanes a compiler wants innermost depends on the compiler.
            if jammed.is_some() {
                let mut swapped = base.clone();
                swapped.order.swap(base.order.len() - 2, base.order.len() - 1);
                plans.push(swapped);
            }
            // A second level of tiles keeps a long sum's operands in the cache.
            if let Some(&sum) = sums.first().filter(|_| is_reused) {
                plans.push(Plan {
                    order: [vec![Level::blocks(sum)], base.order.clone()].concat(),
                    ..base
                });
            }
        }
        plans.extend(moves_root.then_some(strips));
        plans
    }

    /// The ways to carry a plan out. The first that is legal is the best.
    pub fn schedules(&self, plan: &Plan) -> Vec<Schedule> {
        match plan.method {
            Method::Distribute => Vec::from_iter(self.distributed()),
            Method::Skew => {
                let has_ends =
                    self.model.work().any(|it| self.model.statement(it).loops.len() == 1);
                let ways = (1..=WIDEST_REACH).flat_map(|reach| [(reach, false), (reach, true)]);
                ways.filter(|(_, lags_ends)| has_ends || !lags_ends)
                    .filter_map(|(reach, it)| self.skewed(reach, it))
                    .collect()
            }
            Method::Block { .. } => {
                let has_others = self.model.shape.loops.len() > self.chain.len();
                let depths = has_others.then_some(true).into_iter().chain([false]);
                let arranged =
                    depths.map(|is_deep| self.squared(self.arranged(&plan.order, is_deep)));
                arranged.map(|it| if plan.is_unrolled { it } else { self.peeled(it) }).collect()
            }
            _ => vec![self.peeled(self.arranged(&plan.order, false))],
        }
    }

    /// Each statement gets the loops of the order that it is in. With `is_deep`, the lanes also move
    /// inside those of its other loops that cannot be vectorised.
    fn arranged(&self, order: &[Level], is_deep: bool) -> Schedule {
        let place = |statement: usize| {
            let loops = &self.model.statement(statement).loops;
            let mut levels =
                Vec::from_iter(order.iter().filter(|it| loops.contains(&it.counter)).cloned());
            let own = Vec::from_iter(loops.iter().copied().filter(|it| !self.chain.contains(it)));
            let mut related =
                self.model.shape.loops.iter().map(|it| self.model.chain(it.header.counter));
            let is_serial = |chain: Vec<usize>| {
                own.first().is_some_and(|it| chain.contains(it))
                    && self.dependences.is_serial(chain[chain.len() - 1], |_| true)
            };
            let is_lane = |it: &&Level| it.kind == Kind::Points && is_blocked(order, it.counter);
            let lanes = levels.iter().rev().take_while(is_lane).count();
            let position = levels.len() - if is_deep && related.any(is_serial) { lanes } else { 0 };
            levels.splice(position..position, points(&own));
            Placed { statement, levels }
        };
        Schedule(self.model.work().map(place).collect())
    }

    /// Splits a triangular loop into the part that all lanes of a block run, and the ragged ends.
    /// Those keep the lanes outside, so that one may still use what the lane before has finished.
    fn squared(&self, schedule: Schedule) -> Schedule {
        let Some(hot) = schedule.iter().find(|it| self.hot().any(|hot| hot == it.statement)) else {
            return schedule;
        };
        let common = hot.levels.iter().enumerate().find_map(|(depth, level)| {
            let lanes = Vec::from_iter(hot.levels[depth + 1..].iter().map(|it| it.counter));
            let range = self.model.region.trace.range(level.counter);
            let common = range.clone().map(|it| in_every_lane(it, &lanes, &hot.levels[..depth]));
            let ends = [0, 1].map(|end| (common[end] != range[end]).then(|| common[end].clone()));
            let is_known = common.iter().flat_map(Poly::counters).all(|it| !lanes.contains(&it));
            (level.kind == Kind::Points && is_known && ends != [None, None])
                .then_some((level.counter, ends))
        });
        let Some((counter, ends)) = common else { return schedule };
        let is_inside = |it: &Placed| self.model.statement(it.statement).loops.contains(&counter);
        let start = schedule.iter().position(is_inside).unwrap_or_default();
        let places = start..start + schedule[start..].iter().take_while(|it| is_inside(it)).count();
        split(&schedule, places, counter, ends, |levels| {
            levels.sort_by_key(|it| it.counter >= counter)
        })
    }

    /// Splits the innermost hot loop into its edges, and the part in which no test for them is needed.
    fn peeled(&self, schedule: Schedule) -> Schedule {
        let mut hot = schedule.iter().filter(|it| self.hot().any(|hot| hot == it.statement));
        let Some(level) = hot.next().and_then(|it| it.levels.last()) else { return schedule };
        let counter = level.counter;
        let known = System::default().and(&self.model.domain(&self.chain));
        let ends = [1, -1].map(|sign| {
            let mut edges = self.model.edges(&self.chain);
            edges.retain(|it| it.coefficient(counter) == sign);
            necessary(edges, &known).pop()
        });
        let hot = Vec::from_iter(
            schedule.all().filter(|&it| self.hot().any(|hot| hot == schedule[it].statement)),
        );
        let is_whole = hot.iter().all(|&it| schedule[it].levels == schedule[hot[0]].levels);
        match ends != [None, None] && is_whole && level.limits.is_empty() {
            true => split(&schedule, hot[0]..hot[hot.len() - 1] + 1, counter, ends, |_| {}),
            false => schedule,
        }
    }

    fn distributed(&self) -> Option<Schedule> {
        let counter = self.chain[0];
        let (mut part, mut recurred) = (0, None);
        let placed = self.model.work().map(|statement| {
            let recurs = self.dependences.recurs(statement, &self.chain);
            part += usize::from(recurred.replace(recurs).is_some_and(|before| before != recurs));
            let own = points(&self.model.statement(statement).loops[1..]);
            let levels =
                [vec![Level::blocks(counter), Level { part, ..Level::points(counter) }], own];
            Placed { statement, levels: levels.concat() }
        });
        Some(Schedule(placed.collect())).filter(|_| part > 0)
    }

    /// The loops right inside the outermost become one, each `reach` iterations behind the one before.
    /// The statements beside them run for a whole block at once, or with `lags_ends` as each lane
    /// starts and ends.
    fn skewed(&self, reach: i128, lags_ends: bool) -> Option<Schedule> {
        let (model, root) = (self.model, self.chain[0]);
        let sweeps =
            model.shape.loops.iter().filter(|it| it.outer == [root]).map(|it| it.header.counter);
        let sweeps = Vec::from_iter(sweeps);
        let delay =
            |sweep: usize| reach * sweeps.iter().take_while(|it| **it != sweep).count() as i128;
        let lag = Poly::from(reach * sweeps.len() as i128);
        let ends = |end: usize| {
            let bounds = sweeps
                .iter()
                .map(|&it| model.region.trace.counters[it].bounds[end].clone() + delay(it));
            let bounds = Vec::from_iter(bounds);
            let gaps = bounds.iter().map(|it| (it.clone() - &bounds[0]).constant());
            let gaps = gaps.collect::<Option<Vec<_>>>()?.into_iter();
            Some(bounds[0].clone() + if end == 0 { gaps.min() } else { gaps.max() }?)
                .filter(Poly::is_fixed)
        };
        let (first, last) = (ends(0)?, ends(1)? - 1);
        let limits =
            vec![front() - &first, lag.clone() * &(block_size(root) - 1) + &last - &front()];
        let fronts = Level { kind: Kind::Fronts, limits, ..Level::points(root) };
        let place = |statement: usize| {
            let own = model.statement(statement);
            let mut levels = [vec![Level::blocks(root)], points(&own.loops)].concat();
            if let Some(&sweep) = own.loops.get(1) {
                let gap =
                    Poly::counter(sweep) - &(front() - &(lag.clone() * &lane(root)) - delay(sweep));
                levels[2] = Level::points_where(sweep, gap);
                levels.insert(1, fronts.clone());
            } else if lags_ends {
                let is_early = model
                    .work()
                    .take_while(|it| *it < statement)
                    .all(|it| model.statement(it).loops.len() == 1);
                let gap =
                    lag.clone() * &lane(root) + if is_early { &first } else { &last } - &front();
                levels[1] = Level::points_where(root, gap);
                levels.insert(1, fronts.clone());
            }
            // With no loop left to continue, it would skip the next sweep too.
            let skips =
                own.loops.len() <= 2 && own.nodes.iter().any(|it| it.is_left_by("ContinueStmt"));
            (!skips).then_some(Placed { statement, levels })
        };
        model.work().map(place).collect::<Option<_>>().map(Schedule)
    }
}

/// Splits the counter's loop at these places into up to three, of which the middle one meets both of
/// the `ends`. In the other two, `rearrange` may change that loop and those inside it.
fn split(
    schedule: &Schedule,
    places: Range<usize>,
    counter: usize,
    [low, high]: [Option<Poly>; 2],
    rearrange: impl Fn(&mut [Level]),
) -> Schedule {
    let head = low.iter().map(|low| (vec![low.negation()], true));
    let middle = (low.iter().chain(&high).cloned().collect(), false);
    let tail =
        high.iter().map(|high| (low.iter().cloned().chain([high.negation()]).collect(), true));
    let mut all = schedule[..places.start].to_vec();
    for (limits, is_ragged) in head.chain([middle]).chain(tail) {
        for mut placed in schedule[places.clone()].iter().cloned() {
            let depth = placed.levels.iter().position(|it| it.variable() == counter);
            let depth = depth.expect("the statement is in the loop");
            placed.levels[depth].limits.clone_from(&limits);
            if is_ragged {
                rearrange(&mut placed.levels[depth..]);
            }
            all.push(placed);
        }
    }
    Schedule([&all, &schedule[places.end..]].concat())
}

fn plan(method: Method, order: Vec<Level>) -> Plan {
    Plan { method, order, is_unrolled: false, packs: false }
}

fn points(counters: &[usize]) -> Vec<Level> {
    counters.iter().map(|it| Level::points(*it)).collect()
}

/// What a constraint comes to if it is to hold in every lane of those counters that are blocked.
fn in_every_lane(constraint: Poly, counters: &[usize], outer: &[Level]) -> Poly {
    constraint.replace(&mut |atom| match *atom {
        Atom::Counter(it) if counters.contains(&it) && is_blocked(outer, it) => {
            let is_last_worst = constraint.coefficient(it) < 0;
            Some(if is_last_worst { origin(it) + &block_size(it) - 1 } else { origin(it) })
        }
        _ => None,
    })
}
