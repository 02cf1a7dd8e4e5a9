//! Walking statements.

use std::ops::Range;

use super::call::is_early_return;
use super::condition::Condition;
use super::trace::Block;
use super::{Anchor, Value, Walker};
use crate::refusal::{Proved, refuse};
use crate::syntax::Node;

impl<'u> Walker<'_, 'u> {
    /// Walks a statement that stands between swept loops, and returns its accesses.
    pub fn interlude(&mut self, statement: &'u Node) -> Proved<Range<usize>> {
        if statement.is_left_by("BreakStmt") || statement.is_left_by("ContinueStmt") {
            refuse!("{} can exit early", self.index.quote(statement));
        }
        self.must_be_as_built(statement)?;
        self.trace.own_text.add(self.index.source, statement);
        let start = self.trace.accesses.len();
        self.is_editable = true;
        self.statement(statement)?;
        (self.is_editable, self.anchor) = (false, None);
        Ok(start..self.trace.accesses.len())
    }

    pub(super) fn statement(&mut self, node: &'u Node) -> Proved<()> {
        self.nested(|walker| {
            if !walker.is_editable {
                return walker.run(node);
            }
            let start = walker.trace.accesses.len();
            let anchor = walker.trace.anchors.len();
            walker.trace.anchors.push(Anchor {
                statement: node,
                block: walker.block,
                expansion: walker.expansion,
                accesses: start..start,
                doubt: walker.doubt(),
            });
            walker.anchor = Some(anchor);
            let is_sealed = walker.is_sealed(node);
            walker.is_editable = !is_sealed;
            walker.run(node)?;
            walker.is_editable = true;
            if is_sealed || node.is_expression() || node.is("DeclStmt") {
                let last = walker.trace.accesses.last().map(|access| access.node);
                let assigns_last = node.assigned().zip(last).is_some_and(|(a, b)| a.id == b.id);
                let end = walker.trace.accesses.len() - usize::from(assigns_last);
                walker.trace.anchors[anchor].accesses.end = end;
            }
            Ok(())
        })
    }

    /// Whether no code can be put inside the statement.
    fn is_sealed(&self, node: &Node) -> bool {
        let source = self.index.source;
        let branches = || {
            let branches = match &*node.kind {
                "CompoundStmt" => &node.inner[..],
                "DoStmt" => &node.inner[..1],
                _ => &node.inner[node.inner.len().saturating_sub(1 + usize::from(node.has_else))..],
            };
            let starts_inside = |branch: &Node| {
                let before = source.bytes[..branch.range.begin.offset].trim_ascii_end();
                !branch.range.begin.is_from_macro
                    || [&b")"[..], b"else", b"do"].iter().any(|it| before.ends_with(it))
            };
            source.are_separate(branches)
                && match node.is("CompoundStmt") {
                    true => !node.range.end.is_from_macro,
                    false => branches.iter().all(starts_inside),
                }
        };
        let nests = node.is_loop() || node.is("IfStmt") || node.is("CompoundStmt");
        node.is("SwitchStmt") || nests && (node.range.begin.is_from_macro || !branches())
    }

    pub(super) fn run(&mut self, node: &'u Node) -> Proved<()> {
        match (&*node.kind, &*node.inner) {
            _ if let Some((variable, value, is_kept)) = self.index.opening(node) => {
                let value = self.evaluate(value)?;
                self.bind(variable, Value::Unknown, None)?;
                if is_kept {
                    self.give(variable, value);
                }
                Ok(())
            }
            (_, [left, right]) if &*node.operation == "," && self.anchor.is_none() => {
                [left, right].into_iter().try_for_each(|part| self.run(part))
            }
            _ if node.is_expression() => self.effect(node),
            ("CompoundStmt", statements) => self.block(node, statements),
            ("NullStmt", _) => Ok(()),
            ("DeclStmt", variables) => variables.iter().try_for_each(|it| self.declare(it)),
            ("IfStmt", parts) => {
                let (head, branches) = parts.split_at(parts.len() - 1 - usize::from(node.has_else));
                let condition = match head {
                    [condition] => self.condition(condition)?,
                    _ => self.head(head).map(|()| Condition::default())?,
                };
                if let Some(anchor) = self.anchor.filter(|_| self.is_editable) {
                    self.trace.anchors[anchor].accesses.end = self.trace.accesses.len();
                }
                for (branch, case) in branches.iter().zip([&condition.if_true, &condition.if_false])
                {
                    self.given(case, |walker| walker.branch(branch))?;
                }
                if let Some((_, test)) =
                    self.frame.returned.last_mut().filter(|_| is_early_return(node))
                {
                    *test = condition.test();
                }
                Ok(())
            }
            ("ForStmt" | "CXXForRangeStmt", _) => self.inner_loop(node),
            ("WhileStmt", [head @ .., body]) => {
                self.head(head)?;
                self.repeat(|walker| walker.branch(body))
            }
            ("DoStmt", [body, condition]) => self.repeat(|walker| {
                walker.branch(body)?;
                walker.head(std::slice::from_ref(condition))
            }),
            ("SwitchStmt", [head @ .., body]) => {
                head.iter().try_for_each(|part| self.statement(part))?;
                self.perhaps(|walker| walker.statement(body))
            }
            ("CaseStmt" | "DefaultStmt", [.., labelled]) => self.statement(labelled),
            ("BreakStmt" | "ContinueStmt", _) => {
                self.jumps += 1;
                Ok(())
            }
            ("ReturnStmt", value) if !self.callers.is_empty() => {
                let value = value.first().map(|value| self.evaluate(value)).transpose()?;
                self.frame.returned.push((value.unwrap_or(Value::Unknown), None));
                self.jumps += 1;
                Ok(())
            }
            ("ReturnStmt" | "GotoStmt", _) => refuse!("{} exits early", self.index.quote(node)),
            (kind, _) if kind.starts_with("OMP") => {
                refuse!("{} is an OpenMP construct", self.index.quote(node))
            }
            _ => self.not_understood(node),
        }
    }

    pub(super) fn block(&mut self, node: &'u Node, statements: &'u [Node]) -> Proved<()> {
        self.scoped(node, |walker| statements.iter().try_for_each(|it| walker.statement(it)))
    }

    pub(super) fn scoped<T>(
        &mut self,
        node: &'u Node,
        walk: impl FnOnce(&mut Self) -> Proved<T>,
    ) -> Proved<T> {
        let (start, block) = (self.trace.accesses.len(), self.trace.blocks.len());
        self.trace.blocks.push(Block { node: Some(node), accesses: start..start, end: block });
        let outer = std::mem::replace(&mut self.block, block);
        let result = walk(self);
        self.block = outer;
        self.trace.blocks[block].accesses.end = self.trace.accesses.len();
        self.trace.blocks[block].end = self.trace.blocks.len();
        result
    }

    /// A branch or a loop's body, which is a block even without braces.
    pub(super) fn branch(&mut self, node: &'u Node) -> Proved<()> {
        self.block(node, std::slice::from_ref(node))
    }

    /// Walks parts of a statement's header, before which no code can be put.
    pub(super) fn head(&mut self, parts: &'u [Node]) -> Proved<()> {
        let mut parts = parts.iter().filter(|part| !part.kind.is_empty());
        self.unanchored(|walker| {
            parts.try_for_each(|it| walker.scoped(it, |walker| walker.run(it)))
        })
    }

    pub(super) fn unanchored<T>(&mut self, walk: impl FnOnce(&mut Self) -> Proved<T>) -> Proved<T> {
        let anchor = self.anchor.take();
        let result = walk(self);
        self.anchor = anchor;
        result
    }

    /// Walks a loop's body. A `break` in it casts no doubt on what follows the loop.
    pub(super) fn repeat(&mut self, walk: impl FnOnce(&mut Self) -> Proved<()>) -> Proved<()> {
        let (jumps, start) = (self.jumps, self.trace.accesses.len());
        self.perhaps(walk)?;
        self.trace.rounds.push(start..self.trace.accesses.len());
        self.jumps = jumps + self.frame.returned.len();
        Ok(())
    }

    pub(super) fn declare(&mut self, variable: &'u Node) -> Proved<()> {
        let is_harmless = |part: &Node| {
            part.is_expression()
                || matches!(&*part.kind, "UnusedAttr" | "AlignedAttr" | "FullComment")
        };
        if !variable.is("VarDecl")
            || !self.index.is_automatic(variable.id)
            || variable.ty.has_variable_length()
            || !variable.inner.iter().all(is_harmless)
        {
            return self.not_understood(variable);
        }
        let Some(initialiser) = variable.initialiser() else {
            return self.bind(variable, Value::Unknown, None);
        };
        let start = self.trace.accesses.len();
        let value = self.evaluate(initialiser)?;
        let wording = self.wording(initialiser, None, start);
        self.bind(variable, value, wording)
    }
}
