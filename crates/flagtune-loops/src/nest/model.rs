//! A nest's statements, what their names mean, and which of them only define a value.

use std::collections::BTreeSet;

use super::interior::interior;
use crate::names::{self, Names};
use crate::place::Root;
use crate::poly::Poly;
use crate::proof::{Order, Prover, Ranges};
use crate::refusal::{Proved, refuse};
use crate::region::Region;
use crate::syntax::{Id, Index, Node};
use crate::walk::{Access, CountedLoop, Shape, Statement};

/// Statements are compared in pairs and loops in every order, so their numbers are bounded.
const MOST_STATEMENTS: usize = 80;
const DEEPEST: usize = 8;

pub(super) struct Model<'r, 'u> {
    pub region: &'r Region<'r, 'u>,
    pub shape: &'r Shape<'u>,
    /// With the guards under which different names mean different memory.
    pub prover: Prover<'r, 'u>,
    /// The statements that give a name to a cheap value that the nest never changes. They have no
    /// place in a schedule, and are written again wherever they are needed.
    definitions: BTreeSet<usize>,
}

/// What a name in a statement stands for, if the nest sets it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Meaning {
    /// The variable of the loop with this counter.
    Counter(usize),
    /// The variable that this statement brings into being.
    Declared(usize),
}

impl<'r, 'u> Model<'r, 'u> {
    pub fn new(region: &'r Region<'r, 'u>, shape: &'r Shape<'u>) -> Proved<Self> {
        if shape.statements.len() > MOST_STATEMENTS
            || shape.loops.iter().any(|it| it.outer.len() >= DEEPEST)
        {
            refuse!("the nest has more than {MOST_STATEMENTS} statements or {DEEPEST} levels");
        }
        let mut model =
            Self { region, shape, prover: region.prover(), definitions: BTreeSet::new() };
        model.keep_names_apart()?;
        model.bound_sizes()?;
        model.keep_objects_apart()?;
        for statement in 0..shape.statements.len() {
            if model.only_defines(statement) {
                model.definitions.insert(statement);
            }
        }
        Ok(model)
    }

    pub fn index(&self) -> &'r Index<'u> {
        self.region.site.index
    }

    pub fn statement(&self, statement: usize) -> &'r Statement<'u> {
        &self.shape.statements[statement]
    }

    pub fn is_definition(&self, statement: usize) -> bool {
        self.definitions.contains(&statement)
    }

    /// The statements that a schedule places.
    pub fn work(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.shape.statements.len()).filter(|it| !self.is_definition(*it))
    }

    pub fn accesses(&self, statement: usize) -> &'r [Access<'u>] {
        &self.region.trace.accesses[self.statement(statement).accesses.clone()]
    }

    pub fn counted(&self, counter: usize) -> &'r CountedLoop<'u> {
        let found = self.shape.loops.iter().find(|it| it.header.counter == counter);
        found.expect("the counter is that of one of the nest's loops")
    }

    /// The name of a loop's variable.
    pub fn name(&self, counter: usize) -> &'u str {
        &self.counted(counter).header.variable.name
    }

    /// A loop and those around it, the outermost first.
    pub fn chain(&self, counter: usize) -> Vec<usize> {
        [&self.counted(counter).outer[..], &[counter]].concat()
    }

    /// The two bounds of each of these loops.
    pub fn ranges(&self, loops: &[usize]) -> Vec<Poly> {
        loops.iter().flat_map(|&counter| self.region.trace.range(counter)).collect()
    }

    /// The points at which these loops run their body.
    pub fn domain(&self, loops: &[usize]) -> Vec<Poly> {
        let limits = loops.iter().flat_map(|&counter| &self.counted(counter).header.limits);
        self.ranges(loops).into_iter().chain(limits.cloned()).collect()
    }

    /// What holds away from the edges of the arrays, for the statements right inside these loops.
    pub fn edges(&self, loops: &[usize]) -> Vec<Poly> {
        let statements =
            (0..self.shape.statements.len()).filter(|it| self.statement(*it).loops == loops);
        let each = statements.flat_map(|statement| {
            self.accesses(statement).iter().flat_map(move |access| {
                let conditions =
                    access.domain.get(self.statement(statement).constraints..).unwrap_or_default();
                access
                    .place
                    .indices()
                    .flat_map(|it| interior(it).1)
                    .chain(conditions.iter().cloned())
            })
        });
        let is_own = |it: &Poly| {
            it.is_affine() && !it.is_fixed() && it.counters().iter().all(|it| loops.contains(it))
        };
        let (all, ranges) = (BTreeSet::from_iter(each.filter(is_own)), self.ranges(loops));
        // A condition that leaves a loop only a few iterations is that of an edge itself.
        let is_narrow = |it: &Poly| {
            all.contains(&-it)
                || ranges.iter().any(|bound| (it.clone() + bound).constant().is_some())
        };
        all.iter().filter(|it| !is_narrow(it)).cloned().collect()
    }

    /// The statement whose variable lives here.
    pub fn declaring(&self, root: &Root) -> Option<usize> {
        let declares = |it: &Statement| it.variable.as_ref().is_some_and(|(_, own)| own == root);
        self.shape.statements.iter().position(declares)
    }

    pub fn meaning(&self, statement: usize, variable: Id) -> Option<Meaning> {
        let loops = &self.statement(statement).loops;
        let counter = loops.iter().find(|&&it| self.counted(it).header.variable.id == variable);
        let declares = |it: &Statement| {
            loops.starts_with(&it.loops)
                && it.variable.as_ref().is_some_and(|it| it.0.id == variable)
        };
        let declared = || self.shape.statements[..=statement].iter().rposition(declares);
        counter.map(|it| Meaning::Counter(*it)).or_else(|| declared().map(Meaning::Declared))
    }

    /// What the names in one part of a statement mean.
    pub fn names_in(&self, statement: usize, part: &Node) -> BTreeSet<Meaning> {
        let named = part.descendants().filter_map(|it| it.referenced_decl.as_deref());
        named.filter_map(|it| self.meaning(statement, it.id)).collect()
    }

    /// The same for all of it, without its own variable.
    pub fn names(&self, statement: usize) -> BTreeSet<Meaning> {
        let own = self.statement(statement);
        let adjustments = own.adjustments.iter().flat_map(|(nodes, _)| nodes.iter().copied());
        let all = own.nodes.iter().chain(adjustments).flat_map(|it| self.names_in(statement, it));
        all.filter(|it| *it != Meaning::Declared(statement)).collect()
    }

    /// The counters behind these names; `None` if one of them is a variable that changes.
    pub fn counters_behind(&self, names: BTreeSet<Meaning>) -> Option<BTreeSet<usize>> {
        let behind = names.into_iter().map(|name| match name {
            Meaning::Counter(counter) => Some(self.counted(counter).header.value.counters()),
            Meaning::Declared(it) if self.is_definition(it) => self.counters_behind(self.names(it)),
            Meaning::Declared(_) => None,
        });
        Some(behind.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Whether the statement needs the variable that another brings into being.
    pub fn uses(&self, statement: usize, declaring: usize) -> bool {
        let root = self.statement(declaring).variable.as_ref().map(|(_, root)| root);
        let is_own = matches!(root, Some(Root::Local { .. }));
        statement == declaring
            || self.names(statement).contains(&Meaning::Declared(declaring))
            || is_own && self.accesses(statement).iter().any(|it| Some(&it.place.root) == root)
    }

    /// Scopes will nest in another way, so no name may hide another.
    fn keep_names_apart(&self) -> Proved<()> {
        let root = self.shape.loops[0].node;
        names::keep_meanings(&names::free(self.index(), root), &names::declared(root))?;
        for (number, statement) in self.shape.statements.iter().enumerate() {
            let earlier = self.shape.statements[..number].iter();
            let earlier = earlier.filter(|it| statement.loops.starts_with(&it.loops));
            let variables = earlier.filter_map(|it| Some(&*it.variable.as_ref()?.0.name));
            let counters = statement.loops.iter().map(|&counter| self.name(counter));
            let mut inside = Names::from_iter(statement.nodes.iter().flat_map(names::declared));
            let opaque = statement.nodes.iter().filter(|_| statement.variable.is_none());
            inside.extend(opaque.flat_map(|it| names::scratch(self.index(), it)));
            let own = statement.variable.iter().map(|(it, _)| &*it.name);
            let mut seen = BTreeSet::new();
            let mut all =
                variables.chain(counters).chain(own).chain(inside.iter().map(String::as_str));
            if let Some(name) = all.find(|name| !name.is_empty() && !seen.insert(*name)) {
                refuse!("`{name}` hides another variable of the nest; rename one of them");
            }
        }
        Ok(())
    }

    /// Has it tested that the integers behave as those of mathematics.
    fn bound_sizes(&mut self) -> Proved<()> {
        let trace = &self.region.trace;
        let loops = self.shape.loops.iter().flat_map(|it| self.domain(&[it.header.counter]));
        let conditions = trace.accesses.iter().flat_map(|it| it.domain.iter().cloned());
        let signs = trace.signs.iter().map(|(it, _)| it.clone());
        let mut all = Vec::from_iter(loops.chain(conditions).chain(signs));
        all.extend(trace.choices.values().cloned());
        all.extend(
            self.shape.statements.iter().filter_map(|it| Some(it.adjustments.as_ref()?.1.clone())),
        );
        let mut seen = BTreeSet::new();
        all.retain(|it| seen.insert(it.clone()));
        let is_sound = all.iter().all(|it| self.prover.require_modest(it))
            && trace
                .signs
                .iter()
                .all(|(it, domain)| Ranges::over(domain, &mut self.prover).ensure(it));
        if !is_sound {
            refuse!(
                "a bound or a condition uses a value that cannot be computed and tested before the \
                 loops; give it a variable of its own there"
            );
        }
        Ok(())
    }

    fn keep_objects_apart(&mut self) -> Proved<()> {
        let accesses = &self.region.trace.accesses;
        if let Some(lost) = accesses.iter().find(|it| it.place.root == Root::Unknown) {
            refuse!(
                "where {} leads cannot be told beforehand; index an array that stays the same instead",
                self.index().quote(lost.node)
            );
        }
        let all = self.prover.shared(0..accesses.len());
        for write in all.iter().filter(|it| it.is_write) {
            let mut others = all.iter().filter(|it| it.place.root != write.place.root);
            others.try_for_each(|other| self.prover.keep_apart(write, other, Order::Any))?;
        }
        Ok(())
    }

    /// Whether nothing in the nest writes what the access reads.
    pub fn is_steady(&self, read: &Access) -> bool {
        let mut writes =
            self.prover.writes().into_iter().filter(|it| it.place.root == read.place.root);
        writes.all(|write| self.prover.never_meet(write, read, Order::Any))
    }

    fn only_defines(&self, number: usize) -> bool {
        let statement = self.statement(number);
        let Some((variable, root)) = &statement.variable else { return false };
        let (ty, node) = (&variable.ty, &statement.nodes[0]);
        let is_kept = match self.index().opening(node) {
            Some((.., is_kept)) => is_kept,
            None => {
                ty.is_reference()
                    || ty.is_const()
                    || self.index().usage(variable.id).keeps_its_value()
            }
        };
        let value = node.inner.last().filter(|it| it.is_expression());
        let is_steady = |access: &Access| match access.place.root {
            Root::Local { .. } => {
                access.place.root == *root
                    || self.declaring(&access.place.root).is_some_and(|it| self.is_definition(it))
            }
            _ => !access.is_write && self.is_steady(access),
        };
        statement.adjustments.is_some() && self.counters_behind(self.names(number)).is_some()
            || is_kept
                && (ty.is_arithmetic() || ty.is_pointer() || ty.is_reference())
                && statement.operations == 0
                && value.is_some_and(|it| !self.region.trace.impure.contains(&it.id))
                && self.counters_behind(self.names(number)).is_some()
                && self.accesses(number).iter().all(is_steady)
    }
}
