//! A bound that the compiler has to fetch again in each iteration.

use super::{Advice, Adviser, Change};
use crate::exit::test;
use crate::graph::{Callee, Operand, Operation, ValueId};
use crate::nest::LoopId;
use crate::polynomial::Polynomial;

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
            } else if self.is_reloaded_needlessly(bound, id) {
                Change::HoistBound { callee: None }
            } else {
                return None;
            };
            self.at(id, None, change)
        })
    }

    /// Whether the loop loads a bound that its stores may alias, but show no sign of changing.
    fn is_reloaded_needlessly(&self, bound: Operand, id: LoopId) -> bool {
        let evolution = self.evolution;
        let loads =
            bound.value().map(|value| self.loads_behind(value, id, MAX_STEPS)).unwrap_or_default();
        let stores: Vec<_> = self.accesses(id).into_iter().filter(|access| access.writes).collect();
        // `while (i < ends[0]) ends[k]++` may well mean to move its own bound.
        let same_array = |load: &Polynomial, store: &Polynomial| {
            evolution.base(load) == evolution.base(store) && (load - store).constant().is_none()
        };
        !loads.is_empty()
            && !stores.is_empty()
            && !evolution.varies(&evolution.form(bound), id)
            && !loads.iter().any(|load| stores.iter().any(|store| same_array(load, &store.address)))
    }

    /// The addresses of the loads inside the loop from which a value comes.
    fn loads_behind(&self, value: ValueId, id: LoopId, steps: usize) -> Vec<Polynomial> {
        let definition = self.evolution.definition(value);
        let inside =
            definition.filter(|&(block, _)| steps > 0 && self.evolution.nest.contains(id, block));
        match (inside, self.evolution.source(value)) {
            (None, _) => Vec::new(),
            (Some(_), Some(address)) => vec![address],
            (Some((_, instruction)), None) => instruction
                .uses()
                .take(2)
                .flat_map(|it| self.loads_behind(it, id, steps - 1))
                .collect(),
        }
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
