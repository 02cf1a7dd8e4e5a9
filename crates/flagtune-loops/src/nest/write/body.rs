//! The loops of a schedule, and the order of what is in their bodies.

use std::collections::BTreeSet;
use std::ops::Range;

use super::bounds::{Contents, Opening};
use super::{Code, Need, Scope, Writer};
use crate::linear::{System, necessary};
use crate::nest::schedule::{Kind, Level, is_blocked, is_open};
use crate::poly::{End, Poly};
use crate::proof::Ranges;

/// Each compiler warns of the other's pragma.
const INDEPENDENT: &str = "#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
";

impl Writer<'_, '_, '_> {
    /// The statements and loops at these places of the schedule.
    pub(super) fn body(&mut self, places: Range<usize>, scope: &Scope) -> Option<Code> {
        let (design, depth) = (self.design, scope.levels.len());
        let buffers = design.buffers.iter().enumerate().filter(|(_, it)| it.depth == depth);
        let mut parts = Vec::new();
        for item in design.schedule.items(places, depth) {
            for (number, _) in buffers.clone().filter(|(_, it)| it.places.start == item.start) {
                parts.push(self.fill(number, scope)?);
            }
            parts.push(self.item(item.clone(), scope)?);
            for (number, _) in buffers.clone().filter(|(_, it)| it.places.end == item.end) {
                parts.push(self.drain(number, scope)?);
            }
        }
        self.supplied(parts, scope)
    }

    /// The parts in turn, each after what it needs and no outer body can have.
    pub(super) fn supplied(&mut self, parts: Vec<Code>, scope: &Scope) -> Option<Code> {
        let outer = scope.levels.split_last().map(|(_, outer)| outer);
        self.supply_where(parts, scope, |writer, need| {
            writer.is_ready(need, &scope.levels)
                && outer.is_none_or(|it| !writer.is_ready(need, it))
        })
    }

    /// A copy's assignment, after the definitions that belong in loops which the copy goes without.
    pub(super) fn supplied_late(&mut self, assignment: Code, scope: &Scope) -> Option<Code> {
        self.supply_where(vec![assignment], scope, |writer, need| {
            !writer.is_ready(need, &scope.levels)
        })
    }

    fn supply_where(
        &mut self,
        parts: Vec<Code>,
        scope: &Scope,
        is_due: impl Fn(&Self, Need) -> bool,
    ) -> Option<Code> {
        let (mut code, mut supplied) = (Code::default(), BTreeSet::new());
        let mut pending = Vec::from_iter(parts.into_iter().rev());
        while let Some(mut part) = pending.pop() {
            part.needs.retain(|need| !supplied.contains(need));
            match part.needs.iter().copied().find(|need| is_due(self, *need)) {
                Some(need) => {
                    supplied.insert(need);
                    pending.extend([part, self.supply(need, scope)?]);
                }
                None => code.append(part),
            }
        }
        Some(code)
    }

    pub(super) fn is_ready(&self, need: Need, levels: &[Level]) -> bool {
        let are_open = |counters: &[usize]| counters.iter().all(|it| is_open(levels, *it));
        match need {
            Need::Bound(number) => self.bounds[number].is_ready(levels),
            Need::Variable(counter) => are_open(&self.model.chain(counter)),
            Need::Definition(statement) => are_open(&self.model.statement(statement).loops),
        }
    }

    fn supply(&mut self, need: Need, scope: &Scope) -> Option<Code> {
        match need {
            Need::Bound(number) => self.declare_bound(number),
            Need::Variable(counter) => self.set_variable(counter),
            Need::Definition(statement) => self.statement(statement, None, scope),
        }
    }

    fn item(&mut self, places: Range<usize>, scope: &Scope) -> Option<Code> {
        let (design, depth) = (self.design, scope.levels.len());
        let first = &design.schedule[places.start];
        let Some(level) = first.levels.get(depth) else {
            let mut domain = self.model.domain(&self.model.statement(first.statement).loops);
            domain.extend(first.limits().cloned());
            // The loops test all that their statements share, and one statement's domain is that.
            necessary(domain, &scope.known).is_empty().then_some(())?;
            return self.statement(first.statement, Some(places.start), scope);
        };
        let opening = self.open(level, &self.contents(places.clone(), depth), scope)?;
        let is_hot = places.contains(&design.hot);
        let inner = &design.schedule[design.hot].levels
            [(depth + 1).min(design.schedule[design.hot].levels.len())..];
        let starts_lanes =
            level.kind != Kind::Points && inner.iter().all(|it| it.kind == Kind::Points);
        let body = match is_hot && starts_lanes && design.plan.is_unrolled {
            true => self.versions(places.clone(), &opening.scope)?,
            false => self.body(places.clone(), &opening.scope)?,
        };
        let mut code = self.close(opening, body)?;
        if is_hot && design.threaded == Some(depth) {
            let own = Vec::from_iter(code.borrows.iter().cloned()).join(", ");
            let private = if own.is_empty() { own } else { format!(" private({own})") };
            code.items[0].insert_str(0, &format!("#pragma omp parallel for{private}\n"));
        } else if design.has_hints
            && level.only_value.is_none()
            && self.deserves_a_hint(places, depth)
        {
            self.has_used_hint = true;
            code.items[0].insert_str(0, INDEPENDENT);
        }
        Some(code)
    }

    pub(super) fn close(&mut self, opening: Opening, mut body: Code) -> Option<Code> {
        let Opening { header, setting, tests, needs, .. } = opening;
        body.append(needs);
        let is_loop = setting.is_none();
        body.items.splice(0..0, setting);
        if !tests.is_empty() {
            let head = format!("if ({})", self.test(&tests)?);
            body = body.wrapped(|it| self.style.block(&head, it));
        } else if !is_loop {
            body = body.wrapped(|it| self.style.block("", it));
        }
        let mut loops = self.model.shape.loops.iter();
        let is_bare = body.items.len() == 1
            && !body.needs_braces
            && !body.items[0].starts_with(['#', '{', '/'])
            && loops.any(|it| !it.node.inner[4].is("CompoundStmt"));
        Some(match (is_loop, is_bare) {
            (false, _) => body,
            (true, true) => body.wrapped(|it| self.style.bare_block(&header, it)),
            (true, false) => body.wrapped(|it| self.style.block(&header, it)),
        })
    }

    fn contents(&self, places: Range<usize>, depth: usize) -> Contents {
        let placed = &self.design.schedule[places];
        let loops = |it: usize| &self.model.statement(placed[it].statement).loops;
        let mut shared = loops(0).clone();
        shared.retain(|counter| (0..placed.len()).all(|it| loops(it).contains(counter)));
        let deepest = placed[0].levels[..=depth].iter().map(|level| level.counter).max();
        let around = Vec::from_iter(shared.iter().copied().filter(|it| Some(*it) <= deepest));
        Contents { constraints: self.model.domain(&shared), basis: self.model.ranges(&around) }
    }

    /// The body once for the blocks in which every lane does the same, and once for the others.
    fn versions(&mut self, places: Range<usize>, scope: &Scope) -> Option<Code> {
        let conditions = self.wholeness(scope);
        let whole = Scope { known: scope.known.clone().and(&conditions), ..scope.clone() };
        let general = self.body(places.clone(), scope)?;
        if conditions.is_empty() || !whole.known.is_possible() {
            return Some(general);
        }
        let (test, mut code) = (self.test(&conditions)?, self.body(places, &whole)?);
        let text = self.style.either(&test, &code.items.join("\n"), &general.items.join("\n"));
        code.append(general);
        Some(Code { items: vec![text], needs_braces: true, ..code })
    }

    /// What makes a block whole, and keeps the hot statements away from the edges of their arrays.
    /// The code relies only on what it tests, so this need not be exact.
    fn wholeness(&self, scope: &Scope) -> Vec<Poly> {
        let (model, hot) = (self.model, &self.design.schedule[self.design.hot]);
        let loops = &model.statement(hot.statement).loops;
        let inner = &hot.levels[scope.levels.len()..];
        let is_lane = |counter: usize| {
            let mut levels = inner.iter().rev();
            let is_last = levels
                .clone()
                .take_while(|it| is_blocked(&scope.levels, it.counter))
                .any(|it| it.counter == counter);
            is_last
                || levels.any(|it| {
                    it.only_value.as_ref().is_some_and(|value| {
                        it.counter == counter || value.coefficient(counter) != 0
                    })
                })
        };
        let is_on_lanes = |it: &Poly| it.counters().into_iter().any(is_lane);
        let mut edges = model.edges(loops);
        edges.extend(model.domain(loops).split_off(2 * loops.len()));
        edges.retain(is_on_lanes);
        let (lanes, mut given): (Vec<_>, Vec<_>) =
            model.ranges(loops).into_iter().partition(is_on_lanes);
        given.extend(hot.limits().cloned());
        let kept = Vec::from_iter(scope.levels.iter().map(Level::variable));
        let mut facts: System = scope.known.clone();
        let mut ranges = Ranges { domain: &given, kept: &kept, facts: &mut facts };
        let worst = lanes.iter().chain(&edges).filter_map(|it| ranges.extreme(it, End::Least));
        necessary(worst.collect(), &scope.known)
    }

    /// Whether the loop is innermost, has independent iterations, and writes more than its buffers.
    /// Clang may reorder the sums of a loop that has the pragma, so it must have none.
    fn deserves_a_hint(&self, places: Range<usize>, depth: usize) -> bool {
        let (design, trace) = (self.design, &self.model.region.trace);
        let writes_memory = |place: usize| {
            let accesses = self.model.accesses(design.schedule[place].statement);
            let mut writes = accesses.iter().filter(|it| it.is_write);
            writes.any(|it| !it.place.is_private() && self.buffer_for(place, it.node).is_none())
        };
        let is_free = |place: usize| {
            let placed = &design.schedule[place];
            let own = &self.model.statement(placed.statement).accesses;
            placed.levels.len() == depth + 1
                && !design.carried[place].contains(&depth)
                && !trace
                    .rounds
                    .iter()
                    .any(|round| own.start <= round.start && round.end <= own.end)
        };
        let is_an_edge = !design.schedule[places.start].levels[depth].limits.is_empty()
            && !places.contains(&design.hot);
        !trace.has_aggregates
            && trace.failures.is_empty()
            && !is_an_edge
            && places.clone().all(is_free)
            && places.into_iter().any(writes_memory)
    }
}
