//! What a condition says of the counters, where it holds and where it does not.

use super::Walker;
use crate::poly::Poly;
use crate::refusal::Proved;
use crate::syntax::Node;

#[derive(Default)]
pub(super) struct Condition {
    pub if_true: Case,
    pub if_false: Case,
}

#[derive(Clone, Default)]
pub(super) struct Case {
    pub constraints: Vec<Poly>,
    /// Whether the constraints say all that there is to it.
    pub is_exact: bool,
}

impl Condition {
    /// The one polynomial that is not negative exactly where the condition holds.
    pub fn test(&self) -> Option<Poly> {
        let only = |case: &Case| match &*case.constraints {
            [only] if case.is_exact => Some(only.clone()),
            _ => None,
        };
        only(&self.if_true).or_else(|| Some(only(&self.if_false)?.negation()))
    }

    fn not(self) -> Self {
        Self { if_true: self.if_false, if_false: self.if_true }
    }
}

impl Case {
    fn exactly<const N: usize>(constraints: [Poly; N]) -> Self {
        Self { constraints: constraints.into(), is_exact: true }
    }

    /// Without the constraints that say nothing simple of a counter.
    pub fn on_counters(&self) -> Self {
        let usable = self.constraints.iter().filter(|it| it.is_affine() && !it.is_fixed());
        let constraints = Vec::from_iter(usable.cloned());
        Self { is_exact: self.is_exact && constraints.len() == self.constraints.len(), constraints }
    }
}

impl<'u> Walker<'_, 'u> {
    /// Walks code that runs in one case of a condition.
    pub(super) fn given<T>(
        &mut self,
        case: &Case,
        walk: impl FnOnce(&mut Self) -> Proved<T>,
    ) -> Proved<T> {
        let Case { constraints, is_exact } = case.on_counters();
        self.within(&constraints, is_exact, walk)
    }

    /// Evaluates a condition.
    pub(super) fn condition(&mut self, node: &'u Node) -> Proved<Condition> {
        self.nested(|walker| match (&*node.kind, &*node.operation, &*node.inner) {
            ("ParenExpr" | "ExprWithCleanups", _, [inner]) => walker.condition(inner),
            ("UnaryOperator", "!", [inner]) => Ok(walker.condition(inner)?.not()),
            ("BinaryOperator", "&&", [left, right]) => {
                let left = walker.condition(left)?;
                let right = walker.given(&left.if_true, |walker| walker.condition(right))?;
                Ok(both(left, right))
            }
            ("BinaryOperator", "||", [left, right]) => {
                let left = walker.condition(left)?;
                let right = walker.given(&left.if_false, |walker| walker.condition(right))?;
                Ok(both(left.not(), right.not()).not())
            }
            (
                "BinaryOperator",
                operator @ ("<" | "<=" | ">" | ">=" | "==" | "!="),
                [left, right],
            ) => {
                let sides = walker.evaluate(left)?.integer().zip(walker.evaluate(right)?.integer());
                // An unsigned side that has wrapped around is not what its polynomial says.
                let are_true = |(a, b): &(Poly, Poly)| {
                    walker.tests_sizes
                        && (!left.ty.is_unsigned()
                            || walker.is_never_negative(a) && walker.is_never_negative(b))
                };
                let sides = sides.filter(are_true);
                Ok(sides.map(|(a, b)| walker.compare(operator, a - &b)).unwrap_or_default())
            }
            _ => walker.evaluate(node).map(|_| Condition::default()),
        })
    }

    /// The condition that `difference` stands to 0 as the operator says.
    fn compare(&self, operator: &str, difference: Poly) -> Condition {
        let holds = |test: Poly| Condition {
            if_false: Case::exactly([test.negation()]),
            if_true: Case::exactly([test]),
        };
        match operator {
            ">=" => holds(difference),
            ">" => holds(difference - 1),
            "<=" => holds(-&difference),
            "<" => holds(difference).not(),
            "!=" => self.compare("==", difference).not(),
            // At an end of a counter's range, to differ is to be on one side.
            _ if self.is_never_negative(&difference) => holds(-&difference),
            _ if self.is_never_negative(&-&difference) => holds(difference),
            _ => Condition {
                if_true: Case::exactly([-&difference, difference]),
                if_false: Case::default(),
            },
        }
    }
}

fn both(left: Condition, right: Condition) -> Condition {
    let constraints = [left.if_true.constraints, right.if_true.constraints].concat();
    let is_exact = left.if_true.is_exact && right.if_true.is_exact;
    Condition { if_true: Case { constraints, is_exact }, if_false: Case::default() }
}
