//! Running code symbolically, into calls too, to list what it reads and writes.
//!
//! The walk knows a fixed list of constructs and refuses all others. It takes every integer or
//! pointer at a fixed place to keep its value, unless it is told otherwise; [`Region`] checks that
//! against the writes that were found, and walks again.
//!
//! [`Region`]: crate::region::Region

mod call;
mod condition;
mod expression;
mod header;
mod integers;
mod library;
mod loops;
mod nest;
mod statement;
mod trace;
mod wording;

use std::collections::{BTreeSet, HashMap};

pub(crate) use self::loops::{Sweep, swept_loop};
pub(crate) use self::nest::{CountedLoop, Shape, Statement};
pub(crate) use self::trace::{
    Access, Anchor, Counter, Domain, Expansion, Failure, Subscript, Trace,
};
use self::wording::Wording;
use crate::place::{Place, Root, Step};
use crate::poly::{Atom, Poly};
use crate::refusal::{Proved, refuse};
use crate::syntax::{Id, Index, Node};

/// Accesses are compared in pairs, so their number is bounded, as are the walk's length and depth.
const MOST_ACCESSES: usize = 4000;
const MOST_NODES: usize = 100_000;
const DEEPEST: usize = 200;

#[derive(Clone, Debug)]
enum Value {
    Integer(Poly),
    /// A pointer to the place, or an expression that names it.
    Address(Place),
    Unknown,
}

impl Value {
    fn integer(self) -> Option<Poly> {
        match self {
            Self::Integer(poly) => Some(poly),
            _ => None,
        }
    }

    fn place(self) -> Place {
        match self {
            Self::Address(place) => place,
            _ => Root::Unknown.into(),
        }
    }

    fn of(poly: Option<Poly>) -> Self {
        poly.filter(Poly::is_modest).map_or(Self::Unknown, Self::Integer)
    }
}

/// What a variable that the walk has seen declared stands for.
struct Binding {
    place: Place,
    /// No patch can name it, as it is inside a macro or a function that stays a call.
    is_hidden: bool,
    /// How a patch can say it all the same.
    wording: Option<Wording>,
}

/// The function that is being walked.
struct Frame {
    this: Place,
    this_wording: Option<Wording>,
    /// Each with the one test that leads to it, unless it is the function's last statement.
    returned: Vec<(Value, Option<Poly>)>,
    /// Whether a patch has the names of this function in scope.
    is_in_scope: bool,
}

pub(crate) struct Walker<'a, 'u> {
    index: &'a Index<'u>,
    host: &'u Node,
    /// Fixed places that do not keep their values.
    changing: &'a BTreeSet<Place>,
    pub trace: Trace<'u>,
    /// Whether the patch will test the size of every integer that a bound or a condition uses. Only
    /// then can conditions, clamps and rows behind pointers be followed.
    tests_sizes: bool,
    domain: Domain,
    bindings: HashMap<Id, Binding>,
    /// The values of the conditional expressions that name objects, as they do in C++.
    chosen: HashMap<Id, Value>,
    /// Of the variables that never change.
    values: Vec<(Root, Value)>,
    frame: Frame,
    callers: Vec<&'u Node>,
    /// Whether a patch may put code before the statements that are being walked.
    is_editable: bool,
    anchor: Option<usize>,
    block: usize,
    expansion: Option<usize>,
    /// How many conditions, and jumps that may have been taken, stand before this point.
    doubts: usize,
    jumps: usize,
    /// How many of those conditions the domain does not hold.
    unknowns: usize,
    /// How many writes, and calls that may fail, have been walked.
    effects: usize,
    /// Whether a choice has been made that is not yet in the trace.
    has_chosen: bool,
    serial: usize,
    depth: usize,
}

impl<'a, 'u> Walker<'a, 'u> {
    pub fn new(index: &'a Index<'u>, host: &'u Node, changing: &'a BTreeSet<Place>) -> Self {
        let this = Root::This.into();
        Self {
            index,
            host,
            changing,
            trace: Trace::new(),
            tests_sizes: false,
            domain: Domain::default(),
            bindings: HashMap::new(),
            chosen: HashMap::new(),
            values: Vec::new(),
            frame: Frame { this, this_wording: None, returned: Vec::new(), is_in_scope: true },
            callers: Vec::new(),
            is_editable: false,
            anchor: None,
            block: 0,
            expansion: None,
            doubts: 0,
            jumps: 0,
            unknowns: 0,
            effects: 0,
            has_chosen: false,
            serial: 0,
            depth: 0,
        }
    }

    fn not_understood<T>(&self, node: &Node) -> Proved<T> {
        refuse!("{} is not understood ({})", self.index.quote(node), node.kind)
    }

    fn must_be_as_built(&self, statement: &Node) -> Proved<()> {
        match self.index.dispute(statement) {
            Some(difference) => refuse!("{} {difference}", self.index.quote(statement)),
            None => Ok(()),
        }
    }

    fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> Proved<T>) -> Proved<T> {
        self.serial += 1;
        if self.depth > DEEPEST
            || self.serial > MOST_NODES
            || self.trace.accesses.len() > MOST_ACCESSES
        {
            refuse!("the loops and the functions that they call are too large to analyse");
        }
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        result
    }

    /// Walks code that may not run.
    fn perhaps<T>(&mut self, walk: impl FnOnce(&mut Self) -> Proved<T>) -> Proved<T> {
        self.within(&[], false, walk)
    }

    /// Walks code that runs only where the constraints hold, and if `is_exact` wherever they do.
    fn within<T>(
        &mut self,
        constraints: &[Poly],
        is_exact: bool,
        walk: impl FnOnce(&mut Self) -> Proved<T>,
    ) -> Proved<T> {
        let outer = (self.domain.clone(), self.doubts, self.unknowns);
        self.narrow(constraints);
        self.doubts += 1;
        self.unknowns += usize::from(!is_exact);
        let result = walk(self);
        (self.domain, self.doubts, self.unknowns) = outer;
        result
    }

    fn narrow(&mut self, constraints: &[Poly]) {
        if !constraints.is_empty() {
            self.domain = self.domain.iter().chain(constraints).cloned().collect();
        }
    }

    fn doubt(&self) -> usize {
        self.doubts + self.jumps
    }

    fn temporary(&mut self) -> Place {
        self.serial += 1;
        Root::Hidden(self.serial).into()
    }

    fn touch(&mut self, place: &Place, node: &'u Node, is_write: bool) -> Proved<()> {
        if node.ty.is_watched() {
            refuse!("{} is volatile or atomic", self.index.quote(node));
        }
        if !matches!(place.root, Root::Hidden(_)) {
            self.effects += usize::from(is_write);
            self.trace.accesses.push(Access {
                place: place.clone(),
                node,
                is_write,
                is_certain: self.doubt() == 0,
                domain: self.domain.clone(),
                is_exact: self.unknowns + self.jumps == 0,
            });
        }
        Ok(())
    }

    fn load(&mut self, place: Place, node: &'u Node) -> Proved<Value> {
        self.touch(&place, node, false)?;
        let known = self.values.iter().rev().find(|(root, _)| *root == place.root);
        if let Some((_, value)) = known.filter(|_| place.steps.is_empty()) {
            return Ok(value.clone());
        }
        let place = place.plain();
        if node.ty.is_pointer() && !place.is_fixed() {
            return Ok(self.row(&place).map_or(Value::Unknown, Value::Address));
        }
        let is_followed = node.ty.is_pointer() || node.ty.integer().is_some();
        if !is_followed || !place.is_fixed() || self.changing.contains(&place) {
            return Ok(Value::Unknown);
        }
        self.trace.assumed.push(self.trace.accesses.len() - 1);
        Ok(match node.ty.is_pointer() {
            true => {
                Value::Address(Place::from(Root::Target(place.into())).then(Step::index(0.into())))
            }
            false => Value::Integer(self.typed(Atom::Load(place), node.ty.plain())),
        })
    }

    /// Where the pointer leads that has just been read, if it is in a table with one for each row.
    fn row(&mut self, pointer: &Place) -> Option<Place> {
        let position = pointer.first_varying().filter(|_| self.tests_sizes)?;
        let (table, inside) = (pointer.prefix(position), &pointer.steps[position + 1..]);
        let row = pointer.steps[position].at()?.clone();
        if !table.is_fixed() || !inside.iter().all(|step| matches!(step, Step::Field(_))) {
            return None;
        }
        self.trace.row_pointers.push(self.trace.accesses.len() - 1);
        let rows = Place::from(Root::Rows(table.into(), inside.into()));
        Some(rows.then(Step::index(row)).then(Step::index(0.into())))
    }

    fn typed(&mut self, atom: Atom, ty: &str) -> Poly {
        self.trace.types.entry(atom.clone()).or_insert_with(|| ty.into());
        atom.into()
    }

    /// The number of a fixed container's elements.
    fn size(&mut self, container: &Place) -> Poly {
        self.typed(Atom::Load(container.plain().then(Step::Size)), "unsigned long")
    }

    /// Says what a variable that has just been bound holds, until it is bound again.
    fn give(&mut self, variable: &Node, value: Value) {
        self.values.push((self.bindings[&variable.id].place.root.clone(), value));
    }

    /// Brings a variable or parameter into being, with its first value.
    fn bind(&mut self, variable: &'u Node, value: Value, wording: Option<Wording>) -> Proved<()> {
        let (usage, ty) = (self.index.usage(variable.id), &variable.ty);
        self.trace.has_aggregates |= !(ty.is_arithmetic() || ty.is_pointer() || ty.is_reference());
        let is_hidden = !self.is_editable;
        let is_steady = variable.ty.is_reference() || usage.keeps_its_value();
        let place = if variable.ty.is_reference() {
            value.place()
        } else {
            self.serial += 1;
            let root = match self.block {
                _ if is_hidden => Root::Hidden(self.serial),
                // Between the loops, and so in scope in those that follow.
                0 => Root::Variable(variable.id),
                _ => Root::Local { serial: self.serial, escapes: usage.escapes },
            };
            if is_steady {
                self.values.push((root.clone(), value));
            }
            let place = root.into();
            self.touch(&place, variable, true)?;
            place
        };
        let wording = wording.filter(|_| is_steady);
        self.bindings.insert(variable.id, Binding { place, is_hidden, wording });
        Ok(())
    }
}
