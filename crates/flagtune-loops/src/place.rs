//! Where in memory an expression leads.

use std::collections::BTreeSet;

use crate::poly::Poly;
use crate::syntax::Id;

/// An object, and the way from it to one of its parts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub root: Root,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Root {
    /// A variable that outlives an iteration.
    Variable(Id),
    /// A variable that does not, by a number of its own.
    Local {
        serial: usize,
        escapes: bool,
    },
    /// A temporary, or a variable that no patch can name.
    Hidden(usize),
    /// The array that an unchanging pointer leads into.
    Target(Box<Place>),
    /// The rows that an unchanging table of pointers leads to, as one array of two dimensions. The
    /// steps lead from an element of the table to its pointer.
    Rows(Box<Place>, Vec<Step>),
    /// What a reference is bound to.
    Referent(Box<Place>),
    This,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Field(Id),
    Base(String),
    /// The elements of a standard container. Nothing that resizes one is understood, so they stay put.
    Elements,
    /// Their number.
    Size,
    Index {
        /// `None` if it is irregular.
        at: Option<Poly>,
        /// The subscript in the trace that computes exactly this index.
        subscript: Option<usize>,
    },
}

impl Step {
    pub fn index(at: Poly) -> Self {
        Self::Index { at: Some(at), subscript: None }
    }

    pub fn is_fixed(&self) -> bool {
        !matches!(self, Self::Index { at, .. } if !at.as_ref().is_some_and(Poly::is_fixed))
    }

    pub fn at(&self) -> Option<&Poly> {
        match self {
            Self::Index { at, .. } => at.as_ref(),
            _ => None,
        }
    }
}

impl From<Root> for Place {
    fn from(root: Root) -> Self {
        Self { root, steps: Vec::new() }
    }
}

impl Place {
    pub fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Where a pointer to this place leads after `distance` is added to it.
    pub fn moved(mut self, distance: Option<Poly>, by: Option<usize>) -> Self {
        let stays = distance == Some(Poly::default());
        match self.steps.last_mut() {
            _ if stays && by.is_none() => {}
            Some(Step::Index { at, subscript }) if *at == Some(Poly::default()) => {
                (*at, *subscript) = (distance, by);
            }
            _ if stays => {}
            Some(Step::Index { at, subscript }) => {
                (*at, *subscript) = (at.take().zip(distance).map(|(at, more)| at + &more), None);
            }
            _ => return Root::Unknown.into(),
        }
        self
    }

    /// Whether it lasts no longer than one iteration.
    pub fn is_private(&self) -> bool {
        matches!(self.root, Root::Local { .. } | Root::Hidden(_))
    }

    /// Whether it is the same memory throughout the region.
    pub fn is_fixed(&self) -> bool {
        let is_lost = matches!(self.root, Root::Unknown | Root::Rows(..));
        !self.is_private() && !is_lost && self.steps.iter().all(Step::is_fixed)
    }

    /// The first `length` steps, in a form that is equal however they were written.
    pub fn prefix(&self, length: usize) -> Self {
        let plain = |step: &Step| match step {
            Step::Index { at, .. } => Step::Index { at: at.clone(), subscript: None },
            other => other.clone(),
        };
        Self { root: self.root.clone(), steps: self.steps[..length].iter().map(plain).collect() }
    }

    pub fn plain(&self) -> Self {
        self.prefix(self.steps.len())
    }

    /// The position of the first step that varies.
    pub fn first_varying(&self) -> Option<usize> {
        self.steps.iter().position(|step| !step.is_fixed())
    }

    /// The counters that its indices depend on.
    pub fn counters(&self) -> BTreeSet<usize> {
        self.indices().flat_map(Poly::counters).collect()
    }

    /// Those of its indices that are known.
    pub fn indices(&self) -> impl Iterator<Item = &Poly> {
        self.steps.iter().filter_map(Step::at)
    }

    /// Whether every index is a known sum of products of counters and fixed values.
    pub fn is_regular(&self) -> bool {
        let is_odd = |step: &Step| matches!(step, Step::Index { at: None, .. });
        !self.steps.iter().any(is_odd) && self.indices().all(Poly::is_regular)
    }

    pub fn last_field(&self) -> Option<Id> {
        self.steps.iter().rev().find_map(|step| match step {
            Step::Field(field) => Some(*field),
            _ => None,
        })
    }

    /// Visits every place whose value this one's address depends on.
    pub fn loads<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        match &self.root {
            Root::Target(pointer) => {
                visit(pointer);
                pointer.loads(visit);
            }
            Root::Referent(holder) | Root::Rows(holder, _) => holder.loads(visit),
            _ => {}
        }
        self.indices().for_each(|at| at.loads(visit));
    }
}
