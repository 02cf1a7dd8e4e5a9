//! Writing a schedule as C.
//!
//! Statements keep their own text, and loops their own variables. Each loop's bounds come from the
//! constraints on what is inside it. Whatever they leave open is tested before the statement runs, so
//! a bound need only be one that loses no iteration.

mod body;
mod bounds;
mod buffers;
mod frame;
mod statement;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use self::bounds::Bound;
pub(super) use self::frame::Written;
use super::buffer::Buffer;
use super::dependence::Carried;
use super::model::Model;
use super::plan::Plan;
use super::schedule::{Level, Schedule};
use crate::linear::System;
use crate::names::Names;
use crate::place::Place;
use crate::poly::Atom;
use crate::proof::Prover;
use crate::style::Style;
use crate::syntax::Node;

/// A legal schedule with all that has been settled about it.
pub(super) struct Design<'a, 'r, 'u> {
    pub model: &'a Model<'r, 'u>,
    pub plan: &'a Plan,
    pub schedule: &'a Schedule,
    pub carried: &'a Carried,
    pub buffers: &'a [Buffer<'u>],
    /// The place in the schedule of the hot loop's last statement, in its main part.
    pub hot: usize,
    /// The parameters of the templates around the nest, with the arguments that it was proved for.
    pub arguments: &'a [(&'u Node, &'u Node)],
    /// Whether the compiler is told which innermost loops have independent iterations.
    pub has_hints: bool,
    /// The depth of the loop around the hot statement that runs on threads, if one does.
    pub threaded: Option<usize>,
}

struct Writer<'a, 'r, 'u> {
    design: &'a Design<'a, 'r, 'u>,
    model: &'a Model<'r, 'u>,
    prover: Prover<'r, 'u>,
    style: Style<'r>,
    /// The new names, by what they are for.
    names: BTreeMap<Purpose, String>,
    /// The declarations of the variables that hold fixed values.
    copies: Vec<String>,
    /// The fixed places that the compiler would read again after each write.
    reloaded: BTreeSet<Place>,
    bounds: Vec<Bound>,
    has_used_hint: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    /// The variable of a new loop, a block's size, or the copy of a fixed value.
    Atom(Atom),
    Bound(usize),
    Buffer(usize),
    Other(&'static str),
}

/// Where some code goes.
#[derive(Clone)]
struct Scope {
    levels: Vec<Level>,
    known: System,
}

/// A declaration that some code relies on. It goes in the outermost body that can have it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Bound(usize),
    /// The source's variable for a counter that is not simply that variable.
    Variable(usize),
    Definition(usize),
}

#[derive(Default)]
struct Code {
    /// Statements, each with its comments and pragmas.
    items: Vec<String>,
    /// Whether it needs braces even if it is one statement.
    needs_braces: bool,
    needs: BTreeSet<Need>,
    /// The variables from outside the nest that it uses as its own.
    borrows: Names,
}

impl Code {
    fn of(text: String) -> Self {
        Self { items: vec![text], ..Self::default() }
    }

    fn append(&mut self, other: Self) {
        self.items.extend(other.items);
        self.needs_braces |= other.needs_braces;
        self.needs.extend(other.needs);
        self.borrows.extend(other.borrows);
    }

    /// One statement that is made of this code.
    fn wrapped(self, wrap: impl FnOnce(&str) -> String) -> Self {
        Self { items: vec![wrap(&self.items.join("\n"))], needs_braces: false, ..self }
    }
}
