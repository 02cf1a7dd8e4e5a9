//! Which nodes have a stretch of text to themselves, so that a patch can copy or replace it.
//!
//! Only macros get in the way. All that one makes is said to be where it is used, so a node with an
//! end in a macro may be just a part of that.

use std::collections::HashMap;

use super::node::Location;
use super::{Id, Node, Source, Span};

#[derive(Default)]
pub(crate) struct OwnText(HashMap<Id, Span>);

impl OwnText {
    pub fn span(&self, node: &Node) -> Option<Span> {
        self.0.get(&node.id).cloned()
    }

    pub fn has(&self, node: &Node) -> bool {
        self.0.contains_key(&node.id)
    }

    /// Takes in the nodes of a statement that has its own text.
    pub fn add(&mut self, source: &Source, statement: &Node) {
        self.visit(source, statement, statement.range.begin.file, true);
    }

    fn visit(&mut self, source: &Source, node: &Node, file: Option<u32>, is_whole: bool) {
        let ends = [node.range.begin, node.range.end];
        if ends.iter().any(|end| end.file != file) {
            return;
        }
        let is_whole = is_whole || macros(node).next().is_none();
        let span = if is_whole { Some(source.span(node)) } else { argument_span(source, node) };
        self.0.extend(span.map(|span| (node.id, span)));
        let mut uses = HashMap::<usize, usize>::new();
        node.inner.iter().flat_map(macros).for_each(|at| *uses.entry(at).or_default() += 1);
        for child in &node.inner {
            let is_alone = macros(child).all(|at| uses[&at] == 1);
            self.visit(source, child, file, is_whole && is_alone && !shares_a_macro(node, child));
        }
    }
}

/// Where the macros are used that make the node's first and last tokens.
fn macros(node: &Node) -> impl Iterator<Item = usize> {
    let [begin, end] = [node.range.begin, node.range.end];
    let is_same = begin.offset == end.offset;
    let ends = [begin].into_iter().chain((!is_same).then_some(end));
    ends.filter(|it| it.is_from_macro).map(|it| it.offset)
}

/// Whether a macro that makes an end of the child also makes one of the parent's own tokens.
fn shares_a_macro(parent: &Node, child: &Node) -> bool {
    let same = |a: Location, b: Location| a.is_from_macro && a.offset == b.offset;
    let [begins, ends] =
        [same(parent.range.begin, child.range.begin), same(parent.range.end, child.range.end)];
    match &*parent.kind {
        "ImplicitCastExpr" | "ExprWithCleanups" | "MaterializeTemporaryExpr" | "ConstantExpr" => {
            false
        }
        "ParenExpr" => begins != ends,
        "BinaryOperator" | "CompoundAssignOperator" | "ConditionalOperator" => begins && ends,
        "ArraySubscriptExpr" | "MemberExpr" => ends,
        "UnaryOperator" => parent.range.begin.offset == parent.range.end.offset,
        "VarDecl" | "CStyleCastExpr" => begins,
        kind if kind.ends_with("Stmt") && kind != "CompoundStmt" => begins,
        _ => begins || ends,
    }
}

/// Where a node is written, if all of it is in one argument of a macro.
fn argument_span(source: &Source, node: &Node) -> Option<Span> {
    let written =
        |it: Location| Some(Location { offset: it.argument? as usize, is_from_macro: false, ..it });
    let span = source.between(written(node.range.begin)?, written(node.range.end)?);
    let is_inside = |it: Location| written(it).is_some_and(|it| span.contains(&it.offset));
    let mut ends = node.descendants().flat_map(|part| [part.range.begin, part.range.end]);
    (ends.all(is_inside) && source.is_one_argument(span.clone())).then_some(span)
}
