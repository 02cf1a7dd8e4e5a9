//! A bound that the compiler has to fetch again in each iteration.

use super::{Advice, Adviser, Change};
use crate::exit::test;
use crate::graph::{Callee, Operand, Operation, ValueId};
use crate::nest::LoopId;

/// How many instructions may lie between a load and the test, as in `(end - begin) / 8`.
const MAX_STEPS: usize = 5;

impl Adviser<'_> {
    pub(super) fn reloaded_bound(&self, id: LoopId) -> Option<Advice> {
        let evolution = self.evolution;
        let counts = |operand| {
            evolution.stride(&evolution.form(operand), id).is_some_and(|it| !it.is_zero())
        };
        self.exits[id].edges.iter().find_map(|&(block, _)| {
            let (_, [left, right]) = test(evolution, block)?;
            let (_, bound) =
                [(left, right), (right, left)].into_iter().find(|&(it, _)| counts(it))?;
            let change = if self.measures_string(bound, id, MAX_STEPS) {
                Change::HoistBound { callee: Some("strlen".into()) }
            } else if !evolution.varies(&evolution.form(bound), id)
                && self.is_loaded(bound.value()?, id, MAX_STEPS)
                && self.accesses(id).iter().any(|access| access.writes)
            {
                Change::HoistBound { callee: None }
            } else {
                return None;
            };
            self.at(id, None, change)
        })
    }

    /// Whether a value comes from a load inside the loop.
    fn is_loaded(&self, value: ValueId, id: LoopId, steps: usize) -> bool {
        self.evolution.definition(value).is_some_and(|(block, instruction)| {
            self.evolution.nest.contains(id, block)
                && (matches!(instruction.operation, Operation::Memory(_))
                    || steps > 0
                        && instruction.uses().take(2).any(|it| self.is_loaded(it, id, steps - 1)))
        })
    }

    /// Whether a value comes from the length, taken inside the loop, of one and the same string.
    fn measures_string(&self, operand: Operand, id: LoopId, steps: usize) -> bool {
        let definition = operand.value().and_then(|value| self.evolution.definition(value));
        let inside =
            definition.filter(|&(block, _)| steps > 0 && self.evolution.nest.contains(id, block));
        inside.is_some_and(|(_, instruction)| {
            match (&instruction.operation, &instruction.operands[..]) {
                (Operation::Call(Callee::Named(name)), &[string]) => {
                    name == "strlen" && !self.evolution.varies(&self.evolution.form(string), id)
                }
                (Operation::Convert, &[inner])
                | (Operation::Binary(_), &[inner, Operand::Integer(_)]) => {
                    self.measures_string(inner, id, steps - 1)
                }
                _ => false,
            }
        })
    }
}
