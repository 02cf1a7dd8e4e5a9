//! Walking a nest of counted loops, and listing the statements that can be moved within it.
//!
//! Whatever is not a counted loop is one statement, however much is inside it.

use std::ops::Range;
use std::slice;

use super::header::Header;
use super::{Value, Walker};
use crate::place::Root;
use crate::poly::Poly;
use crate::refusal::{Proved, refuse};
use crate::syntax::Node;

#[derive(Default)]
pub(crate) struct Shape<'u> {
    /// In the order of the source, as are the statements.
    pub loops: Vec<CountedLoop<'u>>,
    pub statements: Vec<Statement<'u>>,
    /// Variables that are declared with no value, and that each of their uses first sets. They could
    /// as well be declared before the nest.
    pub spares: Vec<&'u Node>,
}

pub(crate) struct CountedLoop<'u> {
    pub node: &'u Node,
    /// Its limits include the conditions that all of its body depends on.
    pub header: Header<'u>,
    /// The counters of the loops around it, the outermost first.
    pub outer: Vec<usize>,
}

pub(crate) struct Statement<'u> {
    /// One statement or variable; or the rest of a body that cannot be taken apart.
    pub nodes: &'u [Node],
    /// The declaration that a variable is a part of.
    pub declaration: Option<&'u Node>,
    /// The variable that it brings into being, and where that lives.
    pub variable: Option<(&'u Node, Root)>,
    /// The later statements that settle the variable's value, as a clamp does, and that value.
    pub adjustments: Option<(Vec<&'u Node>, Poly)>,
    /// The counters of the loops around it, the outermost first.
    pub loops: Vec<usize>,
    pub accesses: Range<usize>,
    /// How many constraints were in the domain when it was walked.
    pub constraints: usize,
    /// As the trace counts them.
    pub operations: usize,
}

impl<'u> Walker<'_, 'u> {
    /// What the root's start sets besides its counter is taken to be set before the nest.
    pub fn nest(&mut self, root: &'u Node) -> Proved<Shape<'u>> {
        self.must_be_as_built(root)?;
        let source = self.index.source;
        if source.words(source.span(root)).any(|it| it == "decltype" || it.contains("typeof")) {
            refuse!(
                "the loops use `decltype` or `typeof`, whose variables the syntax tree leaves out"
            );
        }
        self.tests_sizes = true;
        self.trace.own_text.add(self.index.source, root);
        let mut shape = Shape::default();
        if !self.counted_loop(root, &[], &mut shape)? {
            refuse!(
                "{} does not count by a fixed step between bounds that stay the same, with a \
                 counter that nothing else uses and no `break`",
                self.index.quote(root)
            );
        }
        Ok(shape)
    }

    /// The loop's header, if a patch can write it anew and take its body apart.
    fn counted_header(&mut self, node: &'u Node) -> Proved<Option<Header<'u>>> {
        let Some(body) = node.inner.last().filter(|_| node.is("ForStmt")) else { return Ok(None) };
        if body.is_left_by("BreakStmt")
            || node.range.begin.is_from_macro
            || !self.can_take_apart(body)
        {
            return Ok(None);
        }
        let effects = self.effects;
        let header = self.scoped(node, |walker| walker.header(node, true))?;
        Ok(header.filter(|it| {
            self.constraints(it).iter().chain([&it.value]).all(Poly::is_affine)
                && it.variable.ty.integer().is_some_and(|integer| integer.bytes >= 4)
                && self.effects == effects
        }))
    }

    /// Whether the statement is a counted loop, which has then been walked.
    fn counted_loop(
        &mut self,
        node: &'u Node,
        outer: &[usize],
        shape: &mut Shape<'u>,
    ) -> Proved<bool> {
        let Some(header) = self.counted_header(node)? else { return Ok(false) };
        let body = &node.inner[4];
        let (constraints, loops) = (self.constraints(&header), [outer, &[header.counter]].concat());
        let position = shape.loops.len();
        shape.loops.push(CountedLoop { node, header, outer: outer.into() });
        self.within(&constraints, true, |walker| {
            walker.scoped(body, |walker| walker.body(body.statements(), &loops, position, shape))
        })?;
        self.jumps = 0;
        Ok(true)
    }

    /// Whether each statement of a body has its own text.
    fn can_take_apart(&self, body: &Node) -> bool {
        let has_text = |it: &Node| self.trace.own_text.has(it);
        has_text(body) && body.statements().iter().all(has_text)
    }

    /// Walks the statements of the loop that is at `position` in the shape.
    fn body(
        &mut self,
        statements: &'u [Node],
        loops: &[usize],
        position: usize,
        shape: &mut Shape<'u>,
    ) -> Proved<()> {
        let mut adjusting: Vec<&Node> = Vec::new();
        for (number, node) in statements.iter().enumerate() {
            let rest = &statements[number + 1..];
            if node.is("NullStmt") || adjusting.iter().any(|it| it.id == node.id) {
                continue;
            }
            let mut earlier = shape.statements.iter().filter(|it| it.loops.starts_with(loops));
            let has_done_nothing = earlier.all(|it| it.loops == loops && self.only_declares(it));
            if has_done_nothing && let Some((limits, inside)) = self.skipping(node, rest)? {
                self.narrow(&limits);
                shape.loops[position].header.limits.extend(limits);
                match inside {
                    Some(inside) => return self.body(inside, loops, position, shape),
                    None => continue,
                }
            }
            let settings = node.start().map(|(_, settings)| settings).unwrap_or_default();
            let is_loop = self.counts(node)?;
            // What a loop's start sets lasts beyond the loop.
            if node.is_left_by("ContinueStmt") || !is_loop && !settings.is_empty() {
                shape.statements.push(self.movable(&statements[number..], loops)?);
                break;
            }
            let parts = match &*node.kind {
                _ if is_loop => settings,
                "DeclStmt" if !node.range.begin.is_from_macro => node.inner.iter().collect(),
                _ => vec![node],
            };
            for part in parts {
                let is_like = |it: &&Node| it.name != part.name || it.ty.plain() == part.ty.plain();
                if part.is("VarDecl")
                    && part.inner.is_empty()
                    && part.ty.is_arithmetic()
                    && self.index.is_scratch(part.id)
                    && shape.spares.iter().all(is_like)
                {
                    shape.spares.push(part);
                    continue;
                }
                let mut statement = self.movable(slice::from_ref(part), loops)?;
                statement.declaration = part.is("VarDecl").then_some(node);
                self.adjust(&mut statement, node, rest)?;
                adjusting.extend(statement.adjustments.iter().flat_map(|it| &it.0));
                shape.statements.push(statement);
            }
            if is_loop && !self.counted_loop(node, loops, shape)? {
                return self.not_understood(node);
            }
        }
        Ok(())
    }

    /// Whether the statement is a counted loop. Only its header is walked, and then forgotten.
    fn counts(&mut self, node: &'u Node) -> Proved<bool> {
        let (accesses, signs) = (self.trace.accesses.len(), self.trace.signs.len());
        let header = self.counted_header(node)?;
        self.trace.forget_accesses_from(accesses);
        self.trace.signs.truncate(signs);
        Ok(header.is_some())
    }

    fn only_declares(&self, statement: &Statement) -> bool {
        let mut parts = statement.nodes.iter().flat_map(|node| &node.inner);
        statement.variable.is_some() && parts.all(|it| !self.trace.impure.contains(&it.id))
    }

    /// If the statement skips the rest of the body unless the counters meet some limits: those, and
    /// the statements that it holds itself.
    #[expect(clippy::type_complexity, reason = "it is taken apart at once")]
    fn skipping(
        &mut self,
        node: &'u Node,
        rest: &[Node],
    ) -> Proved<Option<(Vec<Poly>, Option<&'u [Node]>)>> {
        let ("IfStmt", [condition, branch]) = (&*node.kind, &*node.inner) else { return Ok(None) };
        let continues = matches!(branch.statements(), [only] if only.is("ContinueStmt"));
        if !continues && (!rest.is_empty() || !self.can_take_apart(branch)) {
            return Ok(None);
        }
        let (accesses, effects) = (self.trace.accesses.len(), self.effects);
        let condition = self.condition(condition)?;
        let case = if continues { condition.if_false } else { condition.if_true }.on_counters();
        if !case.is_exact || self.effects > effects {
            self.trace.forget_accesses_from(accesses);
            return Ok(None);
        }
        Ok(Some((case.constraints, (!continues).then(|| branch.statements()))))
    }

    /// Walks what will be moved as one.
    fn movable(&mut self, nodes: &'u [Node], loops: &[usize]) -> Proved<Statement<'u>> {
        let (start, operations) = (self.trace.accesses.len(), self.trace.operations);
        let variable = match nodes {
            [variable] if variable.is("VarDecl") => Some(variable),
            [node] if node.is("DeclStmt") => return self.not_understood(node),
            [node] => self.index.opening(node).map(|(variable, ..)| variable),
            _ => None,
        };
        // Only the variables that several statements share need to be traced.
        self.is_editable = variable.is_some();
        for node in nodes {
            if node.kind.ends_with("Decl") { self.declare(node) } else { self.run(node) }?;
        }
        self.is_editable = false;
        let variable = variable.map(|it| (it, self.bindings[&it.id].place.root.clone()));
        // What `std::max` picks is taken for a copy, so later reads through the reference go unseen.
        if let Some((reference, Root::Hidden(_))) = variable {
            refuse!(
                "{} may refer to either of two places; make it a copy",
                self.index.quote(reference)
            );
        }
        Ok(Statement {
            nodes,
            declaration: None,
            variable,
            adjustments: None,
            loops: loops.into(),
            accesses: start..self.trace.accesses.len(),
            constraints: self.domain.len(),
            operations: self.trace.operations - operations,
        })
    }

    /// Takes in the statements, among the `rest` after `node`, that clamp an integer before its use.
    fn adjust(
        &mut self,
        statement: &mut Statement<'u>,
        node: &'u Node,
        rest: &'u [Node],
    ) -> Proved<()> {
        let Some((variable, _)) = statement.variable else { return Ok(()) };
        let uses = |it: &&Node| it.descendants().any(|part| part.names(variable.id));
        let changes =
            |it: &Node| it.descendants().filter_map(Node::assigned).any(|it| it.names(variable.id));
        let Some(last) = rest.iter().rposition(changes) else { return Ok(()) };
        let (first, before) = (statement.nodes[0].inner.last(), &rest[..=last]);
        let adjustments = Vec::from_iter(before.iter().filter(uses));
        // They will move up to the declaration, so nothing that they use may be set on the way.
        let passed = before.iter().filter(|it| !uses(it)).chain([node]).flat_map(Node::descendants);
        let set = passed.filter_map(|it| it.assigned().map_or(Some(it), Node::named));
        let set = Vec::from_iter(set.map(|it| it.id).filter(|id| *id != variable.id));
        let mut parts = adjustments.iter().flat_map(|it| it.descendants()).filter_map(Node::named);
        if variable.ty.plain() != "int" && variable.ty.plain() != "long"
            || node.is("ForStmt")
            || self.index.usage(variable.id).escapes
            || node.inner.iter().any(|it| it.is("VarDecl") && it.id != variable.id && uses(&it))
            || before.iter().any(|it| it.is_left_by("ContinueStmt"))
            || parts.any(|it| set.contains(&it.id))
        {
            return Ok(());
        }
        let Some(first) =
            first.filter(|it| it.is_expression() && !self.trace.impure.contains(&it.id))
        else {
            return Ok(());
        };
        let (accesses, effects) = (self.trace.accesses.len(), self.effects);
        let mut value = self.evaluate(first)?.integer();
        for adjustment in &adjustments {
            value = self.adjusted(adjustment, variable, value)?;
        }
        let value = value.filter(|_| self.effects == effects);
        match &value {
            Some(_) => statement.accesses.end = self.trace.accesses.len(),
            None => self.trace.forget_accesses_from(accesses),
        }
        self.give(variable, Value::of(value.clone()));
        statement.adjustments = value.map(|value| (adjustments, value));
        Ok(())
    }

    /// The variable's value after a statement that does nothing but set it.
    fn adjusted(
        &mut self,
        node: &'u Node,
        variable: &Node,
        value: Option<Poly>,
    ) -> Proved<Option<Poly>> {
        let Some(value) = value else { return Ok(None) };
        self.give(variable, Value::Integer(value.clone()));
        Ok(match (&*node.kind, &*node.operation, &*node.inner) {
            ("CompoundStmt", _, [only]) => self.adjusted(only, variable, Some(value))?,
            ("IfStmt", _, [condition, branches @ ..])
                if branches.len() == 1 + usize::from(node.has_else) =>
            {
                let test = self.condition(condition)?.test();
                let mut after = [Some(value.clone()), Some(value)];
                for (branch, value) in branches.iter().zip(&mut after) {
                    *value =
                        self.perhaps(|walker| walker.adjusted(branch, variable, value.take()))?;
                }
                let [then, otherwise] = after;
                self.choose(test, then, otherwise).integer()
            }
            (_, operator, [target, amount])
                if target.names(variable.id) && amount.ty.plain() == variable.ty.plain() =>
            {
                match (operator, self.evaluate(amount)?.integer()) {
                    ("=", amount) => amount,
                    ("+=", Some(amount)) => Some(value + &amount),
                    ("-=", Some(amount)) => Some(value - &amount),
                    _ => None,
                }
            }
            _ => None,
        })
    }
}
