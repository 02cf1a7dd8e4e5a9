//! Saying an expression again, just before the statement that computes it.

use super::{Subscript, Walker};
use crate::syntax::Node;

#[derive(Clone)]
pub(super) struct Wording {
    /// Safe to use as an operand.
    pub text: String,
    pub reads: Vec<usize>,
}

impl<'u> Walker<'_, 'u> {
    /// Records the operand that has just been evaluated, from the access numbered `start` on.
    pub(super) fn note_subscript(
        &mut self,
        parent: &Node,
        position: usize,
        start: usize,
    ) -> Option<usize> {
        let Wording { text, reads } =
            self.wording(&parent.inner[position], Some((parent, position)), start)?;
        self.trace.subscripts.push(Subscript { anchor: self.anchor?, text, reads });
        Some(self.trace.subscripts.len() - 1)
    }

    /// Words the expression that has just been evaluated, if it has no effects and cannot fault
    /// where the original would not.
    pub(super) fn wording(
        &self,
        node: &Node,
        operand_of: Option<(&Node, usize)>,
        start: usize,
    ) -> Option<Wording> {
        let is_certain = self.trace.anchors[self.anchor?].doubt == self.doubt();
        let has_effects = self.trace.accesses[start..].iter().any(|access| access.is_write)
            || node.descendants().any(|part| part.assigned().is_some());
        if has_effects || !is_certain && node.descendants().any(may_fault) {
            return None;
        }
        let mut reads = (start..self.trace.accesses.len()).collect();
        let is_hidden = |part: &Node| {
            part.named().and_then(|it| self.bindings.get(&it.id)).is_some_and(|it| it.is_hidden)
        };
        let written = operand_of
            .filter(|_| self.frame.is_in_scope && !node.descendants().any(is_hidden))
            .and_then(|(parent, position)| self.index.source.operand(parent, position));
        let text = match written {
            // An argument's conversion to its parameter's type is not in its text.
            Some(text) if node.ty.plain() != node.bare().ty.plain() => {
                match node.ty.is_arithmetic() {
                    true => format!("(({})({text}))", node.ty.plain()),
                    false => self.print(node, &mut reads)?,
                }
            }
            Some(text) if node.named().is_some() && !node.range.end.is_from_macro => text.into(),
            Some(text) => format!("({text})"),
            None => self.print(node, &mut reads)?,
        };
        Some(Wording { text, reads })
    }

    /// For what is inside a macro or another function.
    fn print(&self, node: &Node, reads: &mut Vec<usize>) -> Option<String> {
        let mut recall = |wording: &Option<Wording>| {
            let wording = wording.as_ref()?;
            reads.extend(&wording.reads);
            Some(wording.text.clone())
        };
        match (&*node.kind, &*node.operation, &*node.inner) {
            ("IntegerLiteral", ..) if node.ty.plain() == "int" => Some(node.integer()?.to_string()),
            ("IntegerLiteral", ..) => Some(format!("(({}){})", node.ty.plain(), node.integer()?)),
            ("DeclRefExpr", ..) => match self.bindings.get(&node.named()?.id) {
                Some(binding) if binding.is_hidden => recall(&binding.wording),
                _ => self.frame.is_in_scope.then_some(node.named()?.name.to_string()),
            },
            ("CXXThisExpr", ..) if self.frame.is_in_scope => Some("this".into()),
            ("CXXThisExpr", ..) => recall(&self.frame.this_wording),
            ("ParenExpr", _, [inner])
            | (_, "LValueToRValue" | "NoOp" | "ArrayToPointerDecay", [inner]) => {
                self.print(inner, reads)
            }
            (_, "IntegralCast" | "FloatingToIntegral" | "IntegralToFloating", [inner])
                if node.ty.is_arithmetic() =>
            {
                Some(format!("(({}){})", node.ty.plain(), self.print(inner, reads)?))
            }
            ("MemberExpr", _, [object]) if !node.name.is_empty() => {
                let operator = if node.is_arrow { "->" } else { "." };
                Some(format!("{}{operator}{}", self.print(object, reads)?, node.name))
            }
            ("ArraySubscriptExpr", _, [array, index]) => {
                Some(format!("{}[{}]", self.print(array, reads)?, self.print(index, reads)?))
            }
            ("CXXOperatorCallExpr", _, [operator, array, index])
                if operator.named().is_some_and(|it| &*it.name == "operator[]") =>
            {
                Some(format!("{}[{}]", self.print(array, reads)?, self.print(index, reads)?))
            }
            ("UnaryOperator", operator @ ("-" | "*" | "&"), [operand]) => {
                Some(format!("({operator}{})", self.print(operand, reads)?))
            }
            ("BinaryOperator", operator, [left, right]) if node.ty.integer().is_some() => Some(
                format!("({} {operator} {})", self.print(left, reads)?, self.print(right, reads)?),
            ),
            _ => None,
        }
    }
}

fn may_fault(node: &Node) -> bool {
    node.is_arrow
        || node.kind.ends_with("CallExpr")
        || node.is("ArraySubscriptExpr")
        || matches!(&*node.operation, "/" | "%")
        || node.is("UnaryOperator") && &*node.operation == "*"
}
