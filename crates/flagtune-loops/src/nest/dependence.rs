//! Which executions of a nest's statements must stay in their order, and whether a schedule keeps that.

use std::collections::{BTreeMap, BTreeSet};

use super::model::Model;
use super::schedule::{Level, Schedule};
use crate::linear::System;
use crate::place::Root;
use crate::poly::Poly;
use crate::proof::meeting;
use crate::refusal::{Proved, refuse};
use crate::walk::Access;

const MOST_PAIRS: usize = 1500;

pub(super) struct Dependences<'r, 'u> {
    all: Vec<Dependence<'r, 'u>>,
    /// The counters along which some iteration depends on another, with all other counters equal; each
    /// with the two statements.
    serial: BTreeSet<(usize, [usize; 2])>,
}

/// Executions of two accesses that touch the same memory, one of them writing it.
struct Dependence<'r, 'u> {
    /// Each with its statement. The first runs first, and the other has the [later](Poly::later) counters.
    ends: [(usize, &'r Access<'u>); 2],
    executions: System,
}

/// For each statement in a schedule, the depths of the loops whose iterations depend on each other
/// through it.
pub(super) type Carried = Vec<BTreeSet<usize>>;

impl<'r, 'u> Dependences<'r, 'u> {
    pub fn of(model: &mut Model<'r, 'u>) -> Proved<Self> {
        let mut objects = BTreeMap::<&Root, Vec<(usize, &Access)>>::new();
        for statement in model.work() {
            let mut seen = BTreeSet::new();
            let accesses = model.accesses(statement).iter();
            for access in
                accesses.filter(|it| seen.insert((it.place.plain(), &it.domain, it.is_write)))
            {
                objects.entry(&access.place.root).or_default().push((statement, access));
            }
        }
        let pairs = objects
            .values()
            .flat_map(|all| all.iter().flat_map(move |a| all.iter().map(move |b| [*a, *b])));
        let pairs = Vec::from_iter(
            pairs.filter(|[a, b]| a.1.is_write || b.1.is_write).take(MOST_PAIRS + 1),
        );
        if pairs.len() > MOST_PAIRS {
            refuse!("the nest has too many reads and writes to analyse");
        }

        let mut dependences = Self { all: Vec::new(), serial: BTreeSet::new() };
        for ends @ [(first, a), (second, b)] in pairs {
            let Some(mut executions) = meeting(a, b, &mut model.prover) else { continue };
            // Each iteration of the loops around its declaration has a variable of its own.
            if let Root::Local { .. } = a.place.root {
                let declaring = model.declaring(&a.place.root).map(|it| &model.statement(it).loops);
                executions = same(executions, declaring.map_or(&[], Vec::as_slice));
            }
            let loops = model.statement(first).loops.iter().zip(&model.statement(second).loops);
            let shared = Vec::from_iter(loops.take_while(|(a, b)| a == b).map(|(it, _)| *it));
            for (depth, &counter) in shared.iter().enumerate() {
                let ahead =
                    same(executions.clone(), &shared[..depth]).and([&(Poly::advance(counter) - 1)]);
                if ahead.is_possible() {
                    let is_alone = same(ahead.clone(), &shared[depth + 1..]).is_possible();
                    dependences.serial.extend(is_alone.then_some((counter, [first, second])));
                    dependences.all.push(Dependence { ends, executions: ahead });
                }
            }
            let executions = same(executions, &shared);
            if first < second && executions.is_possible() {
                dependences.all.push(Dependence { ends, executions });
            }
        }
        Ok(dependences)
    }

    /// Whether these statements alone keep the loop from being vectorised, even if it were innermost.
    pub fn is_serial(&self, counter: usize, is_among: impl Fn(usize) -> bool) -> bool {
        self.serial.iter().any(|(it, ends)| *it == counter && ends.iter().all(|end| is_among(*end)))
    }

    /// Whether the statement depends on itself, or on a later one, in an earlier iteration of the loop.
    pub fn recurs(&self, statement: usize, chain: &[usize]) -> bool {
        let Some((&counter, outer)) = chain.split_last() else { return false };
        self.all.iter().any(|Dependence { ends: [(first, _), (second, _)], executions }| {
            (*second..=*first).contains(&statement)
                && same(executions.clone(), outer).allows(&(Poly::advance(counter) - 1))
        })
    }

    /// Proves that the schedule runs the ends of every dependence in their order.
    pub fn check(&self, model: &Model, schedule: &Schedule) -> Proved<Carried> {
        let mut carried = vec![BTreeSet::new(); schedule.len()];
        let sizes = schedule.facts();
        for Dependence { ends: [(first, a), (second, b)], executions } in &self.all {
            let pairs = schedule
                .places_of(*first)
                .flat_map(|p| schedule.places_of(*second).map(move |q| (p, q)));
            for (p, q) in pairs {
                let later = Vec::from_iter(schedule[q].limits().map(Poly::later));
                let executions =
                    executions.clone().and(&sizes).and(schedule[p].limits()).and(&later);
                let shared = &schedule[p].levels[..schedule.shared_depth(p, q)];
                if !keeps_order(executions, shared, p < q, &mut carried[p]) {
                    let [a, b] = [a, b].map(|it| model.prover.describe(it));
                    refuse!("{b} must stay after {a}");
                }
            }
        }
        Ok(carried)
    }
}

/// The executions in which these counters are equal.
pub(super) fn same(executions: System, counters: &[usize]) -> System {
    executions.and_zero(&Vec::from_iter(counters.iter().map(|it| Poly::advance(*it))))
}

/// `shared` are the loops around both ends, inside which the first is written first or it is not.
fn keeps_order(
    mut executions: System,
    shared: &[Level],
    is_written_first: bool,
    carried: &mut BTreeSet<usize>,
) -> bool {
    for (depth, level) in shared.iter().enumerate() {
        let advance = Poly::advance(level.variable());
        if executions.allows(&(-&advance - &level.step())) {
            return false;
        }
        if !carried.contains(&depth) && executions.allows(&(advance.clone() - &level.step())) {
            carried.insert(depth);
        }
        executions = executions.and_zero([&advance]);
        if !executions.is_possible() {
            return true;
        }
    }
    is_written_first || !executions.is_possible()
}
