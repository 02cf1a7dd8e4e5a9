//! Assembles a function from names, which a dump may use before it defines them.

use std::collections::{HashMap, HashSet};

use crate::graph::{
    Block, BlockId, Edge, EdgeKind, Function, Operand, Phi, Term, Type, Value, ValueId,
};

#[derive(Default)]
pub struct Builder {
    pub function: Function,
    values: HashMap<String, ValueId>,
    /// Until [`Self::finish`], edges and phis hold these numbers in place of blocks.
    labels: HashMap<String, usize>,
    labelled: HashMap<usize, BlockId>,
}

impl Builder {
    pub fn new(symbol: &str) -> Self {
        Self {
            function: Function { symbol: symbol.into(), ..Function::default() },
            ..Self::default()
        }
    }

    /// The value with this name. `describe` is called at its first mention.
    pub fn named(&mut self, name: &str, describe: impl FnOnce() -> Value) -> ValueId {
        if let Some(&value) = self.values.get(name) {
            return value;
        }
        let value = self.add(describe());
        self.values.insert(name.into(), value);
        value
    }

    /// A value of which only the type is known.
    pub fn unknown(&mut self, ty: Type) -> ValueId {
        self.add(Value { ty, ..Value::default() })
    }

    pub fn constant_address(&mut self, parts: Vec<Term>) -> Operand {
        Operand::Value(self.add(Value {
            ty: Type::POINTER,
            constant: Some(parts),
            ..Value::default()
        }))
    }

    fn add(&mut self, value: Value) -> ValueId {
        self.function.values.push(value);
        self.function.values.len() - 1
    }

    fn label(&mut self, name: &str) -> usize {
        let next = self.labels.len();
        *self.labels.entry(name.into()).or_insert(next)
    }

    pub fn start_block(&mut self, name: &str) {
        let label = self.label(name);
        self.labelled.insert(label, self.function.blocks.len());
        self.function.blocks.push(Block::default());
    }

    /// The block being read. LLVM's entry block may have no label to start it.
    pub fn block(&mut self) -> &mut Block {
        let blocks = &mut self.function.blocks;
        let last = blocks.len().max(1) - 1;
        blocks.resize_with(last + 1, Block::default);
        &mut blocks[last]
    }

    pub fn add_edge(&mut self, label: &str, kind: EdgeKind) {
        let to = self.label(label);
        self.block().edges.push(Edge { to, kind });
    }

    pub fn add_phi(&mut self, result: ValueId, incoming: Vec<(&str, Operand)>) {
        let incoming = incoming.into_iter().map(|(from, it)| (self.label(from), it)).collect();
        self.block().phis.push(Phi { result, incoming });
    }

    pub fn finish(mut self) -> Function {
        self.block();
        for block in &mut self.function.blocks {
            // Several cases of a switch may share a target, which is one edge.
            let mut seen = HashSet::new();
            block.edges.retain_mut(|edge| {
                self.labelled.get(&edge.to).is_some_and(|&to| {
                    edge.to = to;
                    seen.insert(to)
                })
            });
            for phi in &mut block.phis {
                seen.clear();
                phi.incoming.retain_mut(|(from, _)| {
                    *from = self.labelled.get(from).copied().unwrap_or(0);
                    seen.insert(*from)
                });
            }
        }
        self.function
    }
}
