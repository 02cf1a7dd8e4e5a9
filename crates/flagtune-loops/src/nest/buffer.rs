//! The small arrays and variables that a schedule needs, or gains from.
//!
//! A variable whose statements are now in different loops is expanded, with an element for each
//! lane. A sum in memory is replaced by a copy for as long as its loop runs. An operand is packed
//! into the order in which it is read.

use std::collections::BTreeSet;
use std::ops::Range;

use super::cost::{Walk, walk};
use super::dependence::same;
use super::model::Model;
use super::schedule::{Kind, Level, Schedule, block_size, is_blocked, is_open, lane};
use crate::linear::Shadow;
use crate::poly::{End, Poly};
use crate::proof::{Facts, Prover, Ranges, meeting};
use crate::refusal::{Proved, refuse};
use crate::syntax::{Id, Node};
use crate::walk::Access;

pub(super) struct Buffer<'u> {
    pub role: Role,
    /// The variable, or one of the accesses, that it stands for; and the statement that has it.
    pub node: &'u Node,
    pub statement: usize,
    /// It lives around these places of the schedule, inside this many loops.
    pub places: Range<usize>,
    pub depth: usize,
    pub dimensions: Vec<Dimension>,
    /// The points at which it is copied from memory, and back.
    pub domain: Vec<Poly>,
    /// The accesses that it replaces, each with its place in the schedule.
    pub replaces: BTreeSet<(usize, Id)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Expansion,
    Accumulator,
    /// The only kind that is on the heap.
    Panel,
}

pub(super) struct Dimension {
    pub counter: usize,
    pub index: Poly,
    pub length: Poly,
}

pub(super) struct Buffers<'a, 'r, 'u> {
    model: &'a Model<'r, 'u>,
    schedule: &'a Schedule,
    /// The counter whose lanes are meant to share a vector.
    vector: Option<usize>,
    pub prover: Prover<'r, 'u>,
    pub all: Vec<Buffer<'u>>,
}

impl<'a, 'r, 'u> Buffers<'a, 'r, 'u> {
    /// With the expansions that the schedule needs, and every accumulator that it allows.
    pub fn new(
        model: &'a Model<'r, 'u>,
        schedule: &'a Schedule,
        vector: Option<usize>,
        prover: Prover<'r, 'u>,
    ) -> Proved<Self> {
        let mut buffers = Self { model, schedule, vector, prover, all: Vec::new() };
        for declaring in model.work().filter(|it| model.statement(*it).variable.is_some()) {
            buffers.expand(declaring, schedule.all(), 0)?;
        }
        for place in schedule.all() {
            for write in model.accesses(schedule[place].statement).iter().filter(|it| it.is_write) {
                buffers.accumulate(place, write);
            }
        }
        Ok(buffers)
    }

    /// Finds the bodies, within this one, in which the variable must live.
    fn expand(&mut self, declaring: usize, body: Range<usize>, depth: usize) -> Proved<()> {
        let (model, schedule) = (self.model, self.schedule);
        let declares =
            |item: &Range<usize>| item.clone().any(|it| schedule[it].statement == declaring);
        let mut users = schedule.items(body, depth);
        users.retain(|item| item.clone().any(|it| model.uses(schedule[it].statement, declaring)));
        let Some(first) = users.first().filter(|it| schedule[it.start].levels.len() > depth) else {
            return Ok(());
        };
        // A variable from outside the skewed loops lives on from one front to the next.
        let outlives = schedule[first.start].levels[depth].kind == Kind::Fronts
            && model.statement(declaring).loops.len() == 1;
        if users.iter().all(declares) && !outlives {
            return users.into_iter().try_for_each(|item| self.expand(declaring, item, depth + 1));
        }
        let (statement, outer) =
            (model.statement(declaring), &schedule[first.start].levels[..depth]);
        let (variable, _) = statement.variable.as_ref().expect("the statement declares one");
        let mut counters =
            Vec::from_iter(statement.loops.iter().copied().filter(|it| !is_open(outer, *it)));
        if !variable.ty.is_arithmetic() || !counters.iter().all(|it| is_blocked(outer, *it)) {
            refuse!("`{}` would need a copy for each iteration", variable.name);
        }
        let places = first.start..users[users.len() - 1].end;
        self.sort_for_vectors(&mut counters);
        self.all.push(Buffer {
            role: Role::Expansion,
            node: variable,
            statement: declaring,
            places,
            depth,
            dimensions: counters.into_iter().map(lanes).collect(),
            domain: Vec::new(),
            replaces: BTreeSet::new(),
        });
        Ok(())
    }

    /// Takes the outermost loop in which the write stays with one element for each lane.
    fn accumulate(&mut self, place: usize, write: &'r Access<'u>) {
        let levels = &self.schedule[place].levels;
        let Some(counters) = self.counters(place, write) else { return };
        for (depth, level) in levels.iter().enumerate() {
            let outer = &levels[..depth];
            let mut inner =
                Vec::from_iter(counters.iter().copied().filter(|it| !is_open(outer, *it)));
            let repeats = level.kind == Kind::Points
                && level.only_value.is_none()
                && !counters.contains(&level.counter);
            if repeats && inner.iter().all(|it| is_blocked(outer, *it)) {
                self.sort_for_vectors(&mut inner);
                if self.add(
                    Role::Accumulator,
                    place,
                    write,
                    depth,
                    inner.into_iter().map(lanes).collect(),
                ) {
                    return;
                }
            }
        }
    }

    /// Packs what the statement at this place reads along the lanes of `vector`, and reads again.
    pub fn pack(&mut self, place: usize, vector: usize) {
        let (model, levels) = (self.model, &self.schedule[place].levels);
        let reads = model.accesses(self.schedule[place].statement).iter().filter(|it| !it.is_write);
        for read in reads.filter(|it| walk(it, vector) != Walk::Still) {
            let Some(counters) = self.counters(place, read) else { continue };
            let reuses = |depth: &usize| {
                is_blocked(&levels[..*depth], vector) && !counters.contains(&levels[*depth].counter)
            };
            let Some(depth) = (0..levels.len()).find(reuses) else { continue };
            let (outer, before) = (&levels[..depth], self.prover.guards.clone());
            let domain = model.domain(&model.statement(self.schedule[place].statement).loops);
            let mut inner = Vec::from_iter(counters.into_iter().filter(|it| !is_open(outer, *it)));
            self.sort_for_vectors(&mut inner);
            let dimensions = inner.into_iter().map(|counter| {
                if is_blocked(outer, counter) {
                    return Some(lanes(counter));
                }
                let (own, mut ranges) =
                    (Poly::counter(counter), Ranges::over(&domain, &mut self.prover));
                let (least, most) =
                    (ranges.extreme(&own, End::Least)?, ranges.extreme(&own, End::Most)?);
                let length = most - &least + 1;
                ranges.ensure(&(length.clone() - 1)).then(|| Dimension {
                    counter,
                    index: own - &least,
                    length,
                })
            });
            let dimensions = dimensions.collect::<Option<Vec<_>>>().filter(|it| it.len() > 1);
            if !dimensions.is_some_and(|it| self.add(Role::Panel, place, read, depth, it)) {
                self.prover.guards = before;
            }
        }
    }

    fn sort_for_vectors(&self, counters: &mut [usize]) {
        counters.sort_by_key(|counter| Some(*counter) == self.vector);
    }

    /// The counters that an access needs, if a patch can copy it to where the statement is not.
    fn counters(&self, place: usize, access: &Access) -> Option<BTreeSet<usize>> {
        let number = self.schedule[place].statement;
        let is_taken = self.all.iter().any(|it| it.replaces.contains(&(place, access.node.id)));
        let is_sure =
            access.is_exact && access.domain.len() == self.model.statement(number).constraints;
        let is_plain = access.node.ty.is_arithmetic()
            && access.place.is_regular()
            && !access.place.is_private();
        if is_taken || !is_sure || !is_plain || !self.can_replace(access) {
            return None;
        }
        // A variable that no pointer leads to is in a register already.
        let is_variable = access
            .node
            .named()
            .is_some_and(|it| !self.model.index().is_exposed(it.id) && !it.ty.is_reference());
        let named = self.model.counters_behind(self.model.names_in(number, access.node))?;
        let is_moved = |it: &Node| {
            it.is("VarDecl")
                && self.model.meaning(number, it.id).is_none()
                && self.is_set_inside(number, it)
        };
        let has_locals = access.node.descendants().filter_map(Node::named).any(is_moved);
        (!is_variable && !has_locals).then(|| &named | &access.place.counters())
    }

    /// Whether the statement itself declares the variable, or uses it as its own.
    fn is_set_inside(&self, statement: usize, variable: &Node) -> bool {
        let mut parts = self.model.statement(statement).nodes.iter().flat_map(Node::descendants);
        parts.any(|it| {
            it.id == variable.id
                || self.model.index().opening(it).is_some_and(|it| it.0.id == variable.id)
        })
    }

    fn can_replace(&self, access: &Access) -> bool {
        let trace = &self.model.region.trace;
        trace.own_text.has(access.node) && !trace.impure.contains(&access.node.id)
    }

    /// Whether the access, and all like it, can use a copy for as long as the loop at this depth runs.
    fn add(
        &mut self,
        role: Role,
        place: usize,
        access: &'r Access<'u>,
        depth: usize,
        dimensions: Vec<Dimension>,
    ) -> bool {
        let (model, schedule) = (self.model, self.schedule);
        let (statement, levels) = (schedule[place].statement, &schedule[place].levels);
        let outer = Vec::from_iter(levels[..depth].iter().map(Level::variable));
        let loops = &model.statement(statement).loops;
        // A limit on an inner loop's block cannot be known yet, so the copy goes without it.
        let is_usable =
            |it: &&Poly| it.counters().iter().all(|it| outer.contains(it) || loops.contains(it));
        let mut copied = model.domain(loops);
        copied.extend(schedule[place].limits().filter(is_usable).cloned());
        let shadow = Shadow::of(&copied, |it| {
            outer.contains(&it) || dimensions.iter().any(|own| own.counter == it)
        });
        let known = self.prover.known().and(&schedule.facts());
        let meets = |other: &Access, limits: &[Poly]| {
            let executions = meeting(access, other, &mut known.clone())?.and(&copied);
            Some(same(executions.and(&Vec::from_iter(limits.iter().map(Poly::later))), &outer))
        };
        let is_shared = |it: &Dimension| {
            meets(access, &copied).is_some_and(|both| both.allows(&(Poly::advance(it.counter) - 1)))
        };
        if !shadow.is_exact || role == Role::Accumulator && dimensions.iter().any(is_shared) {
            return false;
        }

        let (places, mut replaces) = (schedule.item_around(place, depth), BTreeSet::new());
        for other_place in places.clone() {
            let limits = Vec::from_iter(schedule[other_place].limits().cloned());
            let is_within = schedule[other_place].levels.starts_with(levels);
            for other in model.accesses(schedule[other_place].statement) {
                let is_taken =
                    self.all.iter().any(|it| it.replaces.contains(&(other_place, other.node.id)));
                let is_like = is_within
                    && other.place.plain() == access.place.plain()
                    && other.node.ty.plain() == access.node.ty.plain();
                if is_like
                    && !is_taken
                    && self.can_replace(other)
                    && (role == Role::Accumulator || !other.is_write)
                {
                    replaces.insert((other_place, other.node.id));
                } else if other.place.root == access.place.root
                    && (role == Role::Accumulator || other.is_write)
                    && meets(other, &limits).is_some_and(|it| it.is_possible())
                {
                    return false;
                }
            }
        }
        let (node, domain) = (access.node, shadow.constraints);
        self.all.push(Buffer {
            role,
            node,
            statement,
            places,
            depth,
            dimensions,
            domain,
            replaces,
        });
        true
    }
}

fn lanes(counter: usize) -> Dimension {
    Dimension { counter, index: lane(counter), length: block_size(counter) }
}
