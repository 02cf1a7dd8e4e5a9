//! Walking `for` loops, and recognising those that count.

use std::ops::Range;

use super::{Binding, Counter, Value, Walker};
use crate::inline::Inlining;
use crate::place::{Place, Step};
use crate::poly::{Atom, Poly};
use crate::refusal::{Proved, refuse};
use crate::syntax::{Id, Index, Node};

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

pub(crate) struct Header<'u> {
    pub counter: usize,
    /// The counter, or the element of a range-based loop.
    pub variable: &'u Node,
    /// What a range-based loop runs over.
    pub container: Option<&'u Node>,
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

/// The variable that a `for` loop begins by setting, and its first value.
fn counted(node: &Node) -> Option<(Id, &Node)> {
    let start = node.inner.first()?;
    match &*start.inner {
        [variable] if start.is("DeclStmt") => Some((variable.id, variable.initialiser()?)),
        _ => start.setting().map(|(variable, first)| (variable.id, first)),
    }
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
        let header = self.header(node, inlining.is_none())?;
        let steady = start..self.trace.accesses.len();
        let is_fixed =
            |it: &Header| self.trace.counters[it.counter].bounds.iter().all(Poly::is_fixed);
        let has_effects = self.trace.accesses[start..].iter().any(|access| access.is_write);
        let Some(header) = header.filter(|header| is_fixed(header) && !has_effects) else {
            refuse!(
                "{} does not count up by one between bounds that stay the same, with a counter \
                 that nothing else uses",
                index.quote(node)
            );
        };
        if header.container.is_some() {
            self.element(node, header.counter)?;
        }
        self.branch(body)?;
        self.jumps = 0;
        let accesses = steady.end..self.trace.accesses.len();
        Ok(Sweep { statement, inlining, node, body, header, steady, accesses })
    }

    pub(super) fn inner_loop(&mut self, node: &'u Node) -> Proved<()> {
        let [start, condition @ .., step, body] = &*node.inner else {
            return self.not_understood(node);
        };
        self.scoped(node, |walker| {
            let header = walker.unanchored(|walker| walker.header(node, false))?;
            if node.is("CXXForRangeStmt") {
                let Some(header) = header else { return walker.not_understood(node) };
                return walker.repeat(|walker| {
                    walker.unanchored(|walker| walker.element(node, header.counter))?;
                    walker.branch(body)
                });
            }
            let is_bound = header.is_some() || walker.own_counter(node).is_some();
            if !is_bound {
                walker.head(std::slice::from_ref(start))?;
            }
            walker.head(condition)?;
            walker.repeat(|walker| {
                walker.branch(body)?;
                walker.head(std::slice::from_ref(step))
            })
        })
    }

    /// The variable that the loop begins by setting, if it is the loop's alone, and its first value.
    fn own_counter(&self, node: &'u Node) -> Option<(&'u Node, &'u Node)> {
        let (id, first) = counted(node)?;
        let variable = self.index.declaration(id).filter(|it| it.ty.integer().is_some())?;
        (node.inner[0].is("DeclStmt") || self.index.is_scratch(id)).then_some((variable, first))
    }

    /// Binds the loop's own counter, if it has one, and says how it counts, if that is regular.
    fn header(&mut self, node: &'u Node, is_in_host: bool) -> Proved<Option<Header<'u>>> {
        if node.is("CXXForRangeStmt") {
            return self.range_header(node);
        }
        let Some((variable, first)) = self.own_counter(node) else { return Ok(None) };
        let low = self.evaluate(first)?.integer();
        self.bind(variable, Value::Unknown, None)?;
        let [_, _, condition, step, body] = &*node.inner else { return Ok(None) };
        let (operator @ ("<" | "<="), [left, limit]) = (&*condition.operation, &*condition.inner)
        else {
            return Ok(None);
        };
        let high = self.evaluate(limit)?.integer();
        let Some((low, high)) = low.zip(high) else { return Ok(None) };

        let changes = |part: &Node| part.assigned().is_some_and(|it| it.names(variable.id));
        let adds_one = match (&*step.operation, &*step.inner) {
            ("+=", [_, amount]) => amount.bare().integer() == Some(1),
            (operator, _) => operator == "++",
        };
        let is_wide = variable.ty.integer().is_some_and(|integer| integer.bytes >= 4);
        let compares_exactly = left.ty.plain() == variable.ty.plain()
            || left.ty.integer().is_some() && low.constant().is_some_and(|low| low >= 0);
        // A search may have SIZE_MAX for its limit, and a guard's addresses would wrap around.
        let may_be_endless = variable.ty.integer().is_some_and(|integer| integer.bytes == 8)
            && high.constant().is_none()
            && (body.is_left_by("BreakStmt") || body.contains("ReturnStmt") && !is_in_host);
        let is_regular = !may_be_endless
            && left.names(variable.id)
            && compares_exactly
            && adds_one
            && changes(step)
            && (is_wide || high.constant().is_some_and(|high| high < 127))
            && !self.index.usage(variable.id).escapes
            && !body.descendants().chain(limit.descendants()).any(changes);
        if !is_regular {
            return Ok(None);
        }
        let past = Poly::from(i128::from(operator == "<="));
        let written = [
            self.as_written("=", first, &low, is_in_host),
            self.as_written(operator, limit, &high, is_in_host) + &past,
        ];
        let counter = self.count(Counter { bounds: [low, high + &past], written });
        self.give(variable, Value::Integer(Atom::Counter(counter).into()));
        Ok(Some(Header { counter, variable, container: None }))
    }

    fn count(&mut self, counter: Counter) -> usize {
        self.trace.counters.push(counter);
        self.trace.counters.len() - 1
    }

    /// A bound in the user's words, where those mean the same at the start of the region.
    fn as_written(&self, operator: &str, bound: &Node, value: &Poly, is_in_host: bool) -> Poly {
        let bare = bound.bare();
        let is_plain_number = bare.is("IntegerLiteral") && !bare.range.begin.is_from_macro;
        let is_constant = value.constant().is_some() && !bound.contains("DeclRefExpr");
        let is_movable = is_in_host || is_constant && bound.range.begin.file == Some(0);
        let is_converted = value.atoms().any(|atom| matches!(atom, Atom::Cast(..)));
        let text = (is_movable && !is_plain_number && !is_converted)
            .then(|| self.index.source.right_side(operator, bound));
        let is_primary = matches!(&*bare.kind, "DeclRefExpr" | "MemberExpr" | "CXXMemberCallExpr")
            && !bare.range.end.is_from_macro;
        match text.flatten().filter(|text| !text.contains('\n')) {
            Some(text) if is_primary => Atom::Text(text.into()).into(),
            Some(text) => Atom::Text(format!("({text})")).into(),
            None => value.clone(),
        }
    }

    fn range_header(&mut self, node: &'u Node) -> Proved<Option<Header<'u>>> {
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
                (Atom::Load(place.plain().then(Step::Size)).into(), place.then(Step::Elements))
            }
            (None, Some(length)) if container.ty.full().ends_with(']') => {
                (Poly::from(length), place)
            }
            _ => return Ok(None),
        };
        let bounds = [Poly::default(), size];
        let counter = self.count(Counter { written: bounds.clone(), bounds });
        self.bind(range, Value::Address(elements), None)?;
        Ok(Some(Header { counter, variable, container: Some(container) }))
    }

    /// Binds the element of a range-based loop.
    fn element(&mut self, node: &'u Node, counter: usize) -> Proved<()> {
        let (range, variable) = (&node.inner[1].inner[0], &node.inner[6].inner[0]);
        let elements = self.bindings[&range.id].place.clone();
        let item = elements.then(Step::index(Atom::Counter(counter).into()));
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
