//! Walking `for` loops.

use std::ops::Range;

use super::header::{Header, counted};
use super::{Binding, Counter, Value, Walker};
use crate::inline::Inlining;
use crate::place::{Place, Step};
use crate::poly::Poly;
use crate::refusal::{Proved, refuse};
use crate::syntax::{Index, Node};

/// A loop that runs its body once for each item of a range that is known beforehand.
pub(crate) struct Sweep<'u> {
    /// The loop, or the call that runs it.
    pub statement: &'u Node,
    pub inlining: Option<Inlining<'u>>,
    pub node: &'u Node,
    pub body: &'u Node,
    pub header: Header<'u>,
    /// What the header and the call's arguments read.
    pub steady: Range<usize>,
    pub accesses: Range<usize>,
}

/// The `for` loop that a statement is, or that is all of the function which it calls.
pub(crate) fn swept_loop<'u>(index: &Index<'u>, statement: &'u Node) -> Option<&'u Node> {
    let is_for = |node: &&Node| node.is("ForStmt") || node.is("CXXForRangeStmt");
    let called = || {
        let (last, before) = Inlining::callee(index, statement)?.body()?.inner.split_last()?;
        let mut variables = before.iter().flat_map(|it| &it.inner);
        let declares_counter = before.iter().all(|it| it.is("DeclStmt"))
            && variables
                .all(|it| it.inner.is_empty() && counted(last).is_some_and(|c| c.0 == it.id));
        declares_counter.then_some(last)
    };
    Some(statement).filter(is_for).or_else(|| called().filter(is_for))
}

impl<'u> Walker<'_, 'u> {
    pub fn sweep(&mut self, statement: &'u Node) -> Proved<Sweep<'u>> {
        let index = self.index;
        let Some((node, body)) =
            swept_loop(index, statement).and_then(|it| Some((it, it.inner.last()?)))
        else {
            return self.not_understood(statement);
        };
        if body.is_left_by("BreakStmt") {
            refuse!("{} can exit early", index.quote(node));
        }
        self.must_be_as_built(statement)?;
        self.must_be_as_built(node)?;
        let start = self.trace.accesses.len();
        let mut inlining = None;
        if node.id != statement.id {
            let call = Inlining::new(index, statement, &[self.host])?;
            self.pass_arguments(call.function, &statement.bare().inner[1..], statement, false)?;
            inlining = Some(call);
        }
        self.trace.own_text.add(index.source, node);
        let header = self.header(node, inlining.is_none())?;
        let steady = start..self.trace.accesses.len();
        let is_plain = |it: &Header| {
            self.trace.counters[it.counter].bounds.iter().all(Poly::is_fixed)
                && it.value == Poly::counter(it.counter)
                && it.limits.is_empty()
                && node.start().is_none_or(|(_, others)| others.is_empty())
        };
        let has_effects = self.trace.accesses[start..].iter().any(|access| access.is_write);
        let Some(header) = header.filter(|header| is_plain(header) && !has_effects) else {
            refuse!(
                "{} does not count up by one between bounds that stay the same, with a counter \
                 that nothing else uses",
                index.quote(node)
            );
        };
        self.narrow(&self.trace.range(header.counter));
        if header.container.is_some() {
            self.element(node, header.counter)?;
        }
        self.branch(body)?;
        (self.jumps, self.domain) = Default::default();
        let accesses = steady.end..self.trace.accesses.len();
        Ok(Sweep { statement, inlining, node, body, header, steady, accesses })
    }

    pub(super) fn inner_loop(&mut self, node: &'u Node) -> Proved<()> {
        let [_, condition @ .., step, body] = &*node.inner else {
            return self.not_understood(node);
        };
        let (start, others) = node.start().unwrap_or((&node.inner[0], Vec::new()));
        others.into_iter().try_for_each(|it| self.unanchored(|walker| walker.run(it)))?;
        self.scoped(node, |walker| {
            let header = walker.unanchored(|walker| walker.header(node, false))?;
            let range = Vec::from_iter(header.iter().flat_map(|it| walker.constraints(it)));
            if node.is("CXXForRangeStmt") {
                let Some(header) = header else { return walker.not_understood(node) };
                return walker.repeat(|walker| {
                    walker.narrow(&range);
                    walker.unanchored(|walker| walker.element(node, header.counter))?;
                    walker.branch(body)
                });
            }
            if header.is_none() {
                if walker.own_counter(node).is_none() {
                    walker.head(std::slice::from_ref(start))?;
                }
                walker.head(condition)?;
            }
            walker.repeat(|walker| {
                walker.narrow(&range);
                walker.branch(body)?;
                walker.head(std::slice::from_ref(step))
            })
        })
    }

    pub(super) fn count(&mut self, bounds: [Poly; 2]) -> usize {
        self.trace.counters.push(Counter { bounds });
        self.trace.counters.len() - 1
    }

    pub(super) fn range_header(&mut self, node: &'u Node) -> Proved<Option<Header<'u>>> {
        let [start, range, .., element, _] = &*node.inner else { return Ok(None) };
        let ([range], [variable]) = (&*range.inner, &*element.inner) else { return Ok(None) };
        let Some(container) = range.initialiser().filter(|_| start.kind.is_empty()) else {
            return Ok(None);
        };
        let begin = node.inner[2].descendants().find(|it| it.is("MemberExpr"));
        let length: Option<i128> =
            container.ty.full().split(['[', ']']).nth(1).and_then(|it| it.parse().ok());
        let place = self.evaluate(container)?.place();
        let (size, elements): (Poly, Place) = match (begin, length) {
            (Some(begin), _)
                if self.is_container_method(begin.referenced_member_decl, container) =>
            {
                if !place.is_fixed() {
                    return Ok(None);
                }
                (self.size(&place), place.then(Step::Elements))
            }
            (None, Some(length)) if container.ty.full().ends_with(']') => {
                (Poly::from(length), place)
            }
            _ => return Ok(None),
        };
        let counter = self.count([Poly::default(), size]);
        self.bind(range, Value::Address(elements), None)?;
        let (value, limits) = (Poly::counter(counter), Vec::new());
        Ok(Some(Header { counter, variable, value, limits, container: Some(container) }))
    }

    /// Binds the element of a range-based loop.
    fn element(&mut self, node: &'u Node, counter: usize) -> Proved<()> {
        let (range, variable) = (&node.inner[1].inner[0], &node.inner[6].inner[0]);
        let elements = self.bindings[&range.id].place.clone();
        let item = elements.then(Step::index(Poly::counter(counter)));
        let Some(initialiser) = variable.initialiser().filter(|_| variable.is("VarDecl")) else {
            return self.not_understood(variable);
        };
        // The iterator's own `*` stands for the item, whatever conversions are around it.
        let is_star = |it: &&Node| &*it.operation == "*" || it.is("CXXOperatorCallExpr");
        let Some(star) = initialiser.descendants().find(is_star) else {
            return self.not_understood(variable);
        };
        self.bindings.insert(star.id, Binding { place: item, is_hidden: true, wording: None });
        self.declare(variable)
    }
}
