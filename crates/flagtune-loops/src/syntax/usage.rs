//! How each variable is used, anywhere in the unit.

use std::collections::HashMap;

use super::{Id, Node};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    /// It is given a value after its declaration.
    pub is_assigned: bool,
    /// A pointer or a reference to it is made.
    pub escapes: bool,
    /// It is used outside the loops and blocks that first set it.
    pub carries_values: bool,
}

impl Usage {
    pub fn keeps_its_value(self) -> bool {
        !self.is_assigned && !self.escapes
    }
}

/// What is done with the object that an expression names.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    Write,
    Other,
}

#[derive(Default)]
pub(super) struct Survey {
    pub usage: HashMap<Id, Usage>,
    /// The assignments that begin a variable's spell of use, and whether it then keeps that value.
    pub openings: HashMap<Id, bool>,
    /// The variables that the enclosing loops and blocks have set, each with its opening.
    spells: Vec<(Id, Id)>,
}

impl Survey {
    pub fn add(&mut self, declaration: &Node) {
        self.visit(declaration, Purpose::Other);
    }

    fn is_set(&self, variable: Id) -> bool {
        self.spells.iter().any(|(set, _)| *set == variable)
    }

    fn open(&mut self, variable: Id, assignment: &Node, may_carry: bool) {
        let usage = self.usage.entry(variable).or_default();
        usage.is_assigned = true;
        usage.carries_values |= may_carry;
        self.openings.insert(assignment.id, true);
        self.spells.push((variable, assignment.id));
    }

    /// Whether the statement sets a variable that is not yet set, for the rest of its block.
    fn try_to_open(&mut self, statement: &Node, may_carry: bool) -> bool {
        let setting = statement.setting().filter(|(variable, _)| !self.is_set(variable.id));
        if let Some((variable, value)) = setting {
            self.visit(value, Purpose::Other);
            self.open(variable.id, statement, may_carry);
        }
        setting.is_some()
    }

    fn visit(&mut self, node: &Node, purpose: Purpose) {
        match (&*node.kind, &*node.inner) {
            ("DeclRefExpr", _) => {
                let Some(variable) = node.named() else { return };
                let usage = self.usage.entry(variable.id).or_default();
                usage.is_assigned |= purpose == Purpose::Write;
                usage.escapes |= purpose == Purpose::Other;
                match self.spells.iter().rfind(|(it, _)| *it == variable.id) {
                    Some(&(_, opening)) if purpose == Purpose::Write => {
                        self.openings.insert(opening, false);
                    }
                    Some(_) => {}
                    None => usage.carries_values = true,
                }
            }
            ("ForStmt", [start, rest @ ..]) if let Some(own) = node.counter_setting() => {
                for part in start.comma_parts() {
                    match part.setting().filter(|_| part.id == own.id) {
                        Some((counter, first)) => {
                            self.visit(first, Purpose::Other);
                            let is_nested = self.is_set(counter.id);
                            self.open(counter.id, own, is_nested || node.can_be_entered());
                        }
                        // The loop's block has taken it for an opening.
                        None if self.openings.contains_key(&part.id) => {}
                        None => self.visit(part, Purpose::Read),
                    }
                }
                rest.iter().for_each(|part| self.visit(part, Purpose::Read));
                self.spells.pop();
            }
            ("CompoundStmt", statements) => {
                let outer = self.spells.len();
                let last_entry = statements.iter().rposition(Node::can_be_entered);
                for (position, statement) in statements.iter().enumerate() {
                    let may_carry = last_entry > Some(position);
                    for setting in statement.start().map(|it| it.1).unwrap_or_default() {
                        self.try_to_open(setting, may_carry || statement.can_be_entered());
                    }
                    if !self.try_to_open(statement, may_carry) {
                        self.visit(statement, Purpose::Read);
                    }
                }
                self.spells.truncate(outer);
            }
            (_, [target, values @ ..]) if node.assigned().is_some() => {
                self.visit(target, Purpose::Write);
                if node.is_object() && purpose == Purpose::Other {
                    self.visit(target, Purpose::Other);
                }
                values.iter().for_each(|value| self.visit(value, Purpose::Other));
            }
            ("ArraySubscriptExpr", [array, index])
                if &*array.operation == "ArrayToPointerDecay" =>
            {
                array.inner.iter().for_each(|array| self.visit(array, purpose));
                self.visit(index, Purpose::Other);
            }
            (kind, children) => {
                let purpose = match (kind, &*node.operation) {
                    (_, "LValueToRValue" | "ToVoid") | ("UnaryExprOrTypeTraitExpr", _) => {
                        Purpose::Read
                    }
                    ("IfStmt" | "CaseStmt" | "DefaultStmt", _) => Purpose::Read,
                    _ if node.is_loop() => Purpose::Read,
                    ("ParenExpr", _) | (_, ",") => purpose,
                    // A write to one of two variables is as good as one through a pointer.
                    ("ConditionalOperator", _) if purpose == Purpose::Read => purpose,
                    ("MemberExpr", _) if node.is_object() => purpose,
                    _ => Purpose::Other,
                };
                children.iter().for_each(|child| self.visit(child, purpose));
            }
        }
    }
}
