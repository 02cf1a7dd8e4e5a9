//! How values change from one iteration to the next: induction variables, addresses and strides.
//!
//! Each integer and pointer is written as a polynomial, in two passes. The first leaves every phi
//! unknown, which shows what one iteration adds to it. The second uses that to write an induction
//! variable as `start + step * iteration`.

use std::collections::{HashMap, HashSet};

use crate::graph::{
    BlockId, Callee, Function, Instruction, Kind, Operand, Operation, Operator, Phi, Term,
    Transfer, Type, ValueId,
};
use crate::nest::{LoopId, Nest};
use crate::polynomial::{Polynomial, Symbol};

/// An array: the pointer that leads to it, and how many tables of row pointers lie between.
pub type Array = (ValueId, usize);

pub struct Evolution<'a> {
    pub function: &'a Function,
    pub nest: &'a Nest,
    /// `None` for a value that is its own symbol.
    forms: Vec<Option<Polynomial>>,
    /// The innermost loop in which each symbol may change.
    homes: Vec<Option<LoopId>>,
    definitions: Vec<Option<(BlockId, &'a Instruction)>>,
    /// Whether each loop runs code that might write anywhere.
    opaque: Vec<bool>,
}

/// What the second pass knows from the first.
struct FirstPass<'a> {
    evolution: Evolution<'a>,
    /// The addresses written in each loop, and in the whole function.
    stores: HashSet<(Option<LoopId>, Polynomial)>,
}

impl<'a> Evolution<'a> {
    pub fn new(function: &'a Function, nest: &'a Nest) -> Self {
        let evolution = Self::evaluate(function, nest, None);
        let mut stores = HashSet::new();
        for &block in &nest.order {
            for instruction in &function.blocks[block].instructions {
                if let Operation::Memory(Transfer { to: Some(to), .. }) = &instruction.operation {
                    let address = evolution.sum(to);
                    let scopes = nest.outwards(nest.loop_of[block]).map(Some).chain([None]);
                    stores.extend(scopes.map(|scope| (scope, address.clone())));
                }
            }
        }
        Self::evaluate(function, nest, Some(&FirstPass { evolution, stores }))
    }

    fn evaluate(function: &'a Function, nest: &'a Nest, first: Option<&FirstPass>) -> Self {
        let mut this = Self::unevaluated(function, nest);
        for (id, value) in function.values.iter().enumerate() {
            this.forms[id] =
                value.constant.as_ref().map(|parts| this.sum(parts)).filter(Polynomial::is_small);
        }
        let mut loads = HashMap::new();
        for &block in &nest.order {
            for phi in &function.blocks[block].phis {
                this.forms[phi.result] = this.phi(phi, block, first).filter(Polynomial::is_small);
            }
            for instruction in &function.blocks[block].instructions {
                let Some(result) = instruction.result else { continue };
                this.forms[result] =
                    this.arithmetic(instruction, result).filter(Polynomial::is_small);
                if let Some(first) = first {
                    this.find_home(instruction, result, first, &mut loads);
                }
            }
        }
        this
    }

    fn unevaluated(function: &'a Function, nest: &'a Nest) -> Self {
        let count = function.values.len();
        let (mut homes, mut definitions) = (vec![None; count], vec![None; count]);
        let mut opaque = vec![false; nest.loops.len()];
        for (id, block) in function.blocks.iter().enumerate() {
            let home = nest.loop_of[id];
            block.phis.iter().for_each(|phi| homes[phi.result] = home);
            for instruction in &block.instructions {
                if let Some(result) = instruction.result {
                    (homes[result], definitions[result]) = (home, Some((id, instruction)));
                }
                if is_opaque(instruction) {
                    nest.outwards(home).for_each(|id| opaque[id] = true);
                }
            }
        }
        Self { function, nest, forms: vec![None; count], homes, definitions, opaque }
    }

    fn phi(&self, phi: &Phi, block: BlockId, first: Option<&FirstPass>) -> Option<Polynomial> {
        let incoming = phi.incoming.iter();
        let Some(id) = self.nest.loop_of[block].filter(|&id| self.nest.loops[id].header == block)
        else {
            return self.common_form(incoming.map(|&(_, operand)| operand));
        };
        let first = &first.filter(|_| self.nest.loops[id].natural)?.evolution;
        let from = |inside| {
            incoming.clone().filter(move |it| self.nest.contains(id, it.0) == inside).map(|it| it.1)
        };
        let step = &first.common_form(from(true))? - &Symbol::Value(phi.result).into();
        if first.varies(&step, id) {
            return None;
        }
        let step = step.substitute(|symbol| match symbol {
            Symbol::Value(value) => self.form(Operand::Value(value)),
            Symbol::Iteration(_) => symbol.into(),
        })?;
        Some(&self.common_form(from(false))? + &(&step * &Symbol::Iteration(id).into()))
    }

    fn common_form(&self, mut operands: impl Iterator<Item = Operand>) -> Option<Polynomial> {
        let form = self.form(operands.next()?);
        operands.all(|other| self.form(other) == form).then_some(form)
    }

    fn arithmetic(&self, instruction: &Instruction, result: ValueId) -> Option<Polynomial> {
        let ty = self.function.values[result].ty;
        if ty.kind == Kind::Float || ty.lanes.is_some() {
            return None;
        }
        match (&instruction.operation, &instruction.operands[..]) {
            (Operation::Sum(terms), _) => Some(self.sum(terms)),
            (Operation::Convert, &[source]) => {
                let from = self.type_of(source);
                // Narrowing to 32 bits is how compilers mix `int` with `size_t`; below that it wraps.
                let wraps = ty.bytes.is_some_and(|bytes| bytes < 4) && ty.bytes != from.bytes;
                (from.kind != Kind::Float && !wraps).then(|| self.form(source))
            }
            (&Operation::Binary(operator), &[left, right]) => {
                // GCC subtracts 1 from an `unsigned` by adding 4294967295.
                let signed = |operand| match (operand, ty.bytes) {
                    (Operand::Integer(constant), Some(bytes @ 1..8)) => {
                        (constant << (64 - 8 * bytes) >> (64 - 8 * bytes)).into()
                    }
                    _ => self.form(operand),
                };
                match (operator, right) {
                    (Operator::Add, _) => Some(&signed(left) + &signed(right)),
                    (Operator::Subtract, _) => Some(&signed(left) - &signed(right)),
                    (Operator::Multiply, _) => Some(&signed(left) * &signed(right)),
                    (Operator::ShiftLeft, Operand::Integer(bits @ 0..32)) => {
                        Some(&signed(left) * &(1 << bits).into())
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Recognises a value that a loop computes or loads again though it does not change.
    ///
    /// A compiler must reload `v->data` after any store that might alias it. Here only a store to
    /// that very address, or an opaque call, is taken to change it.
    fn find_home(
        &mut self,
        instruction: &Instruction,
        result: ValueId,
        first: &FirstPass,
        loads: &mut HashMap<(Option<LoopId>, Polynomial), ValueId>,
    ) {
        let scope = self.homes[result];
        match &instruction.operation {
            Operation::Memory(Transfer { from: Some(from), volatile: false, .. }) => {
                let (address, written) = (self.sum(from), first.evolution.sum(from));
                let overwritten = |scope: Option<LoopId>| {
                    scope.is_some_and(|id| self.opaque[id])
                        || first.stores.contains(&(scope, written.clone()))
                };
                if overwritten(scope) {
                    return;
                }
                let home = self
                    .nest
                    .outwards(scope)
                    .find(|&id| self.varies(&address, id) || overwritten(Some(id)));
                // Two loads give one value wherever nothing overwrites it.
                let stable = if overwritten(home) { scope } else { home };
                self.homes[result] = home;
                self.forms[result] =
                    Some(Symbol::Value(*loads.entry((stable, address)).or_insert(result)).into());
            }
            Operation::Binary(_) | Operation::Convert | Operation::Pure | Operation::Compare(_)
                if self.forms[result].is_none() =>
            {
                let changes =
                    |id| instruction.operands.iter().any(|&it| self.varies(&self.form(it), id));
                let home = self.nest.outwards(scope).find(|&id| changes(id));
                self.homes[result] = home;
            }
            _ => {}
        }
    }

    pub fn form(&self, operand: Operand) -> Polynomial {
        match operand {
            Operand::Integer(constant) => constant.into(),
            Operand::Value(value) => {
                self.forms[value].clone().unwrap_or_else(|| Symbol::Value(value).into())
            }
        }
    }

    pub fn sum(&self, terms: &[Term]) -> Polynomial {
        terms.iter().fold(Polynomial::default(), |sum, term| {
            &sum + &(&self.form(term.operand) * &self.form(term.scale))
        })
    }

    pub fn type_of(&self, operand: Operand) -> Type {
        operand.value().map(|value| self.function.values[value].ty).unwrap_or_default()
    }

    pub fn definition(&self, value: ValueId) -> Option<(BlockId, &'a Instruction)> {
        self.definitions[value]
    }

    /// The address from which `value` was loaded.
    pub fn source(&self, value: ValueId) -> Option<Polynomial> {
        let Operation::Memory(transfer) = &self.definitions[value]?.1.operation else {
            return None;
        };
        Some(self.sum(transfer.from.as_ref()?))
    }

    pub fn is_opaque(&self, id: LoopId) -> bool {
        self.opaque[id]
    }

    fn symbol_varies(&self, symbol: Symbol, id: LoopId) -> bool {
        match symbol {
            Symbol::Value(value) => self.nest.within(self.homes[value], id),
            Symbol::Iteration(other) => self.nest.within(Some(other), id),
        }
    }

    pub fn varies(&self, form: &Polynomial, id: LoopId) -> bool {
        form.symbols().any(|symbol| self.symbol_varies(symbol, id))
    }

    /// What each iteration of a loop adds to `form`, if that is always the same.
    pub fn stride(&self, form: &Polynomial, id: LoopId) -> Option<Polynomial> {
        let regular = form
            .symbols()
            .all(|it| matches!(it, Symbol::Iteration(_)) || !self.symbol_varies(it, id));
        let (_, stride) = form.linear_in(Symbol::Iteration(id))?;
        (regular && !self.varies(&stride, id)).then_some(stride)
    }

    /// The pointer to which an address adds offsets.
    pub fn base(&self, address: &Polynomial) -> Option<ValueId> {
        let mut pointers = address.terms().filter_map(|term| match term {
            (&[Symbol::Value(value)], 1)
                if self.function.values[value].ty.kind == Kind::Pointer =>
            {
                Some(value)
            }
            _ => None,
        });
        pointers.next().filter(|_| pointers.next().is_none())
    }

    /// The array that an address is in. All rows of a `double **` are one array.
    pub fn array(&self, address: &Polynomial) -> Option<Array> {
        const MAX_DIMENSIONS: usize = 8;
        let mut base = self.base(address)?;
        for tables in 0..MAX_DIMENSIONS {
            match self
                .source(base)
                .filter(|from| from.symbols().any(|it| matches!(it, Symbol::Iteration(_))))
            {
                Some(table) => base = self.base(&table)?,
                None => return Some((base, tables)),
            }
        }
        None
    }
}

/// Whether an instruction might read or write any memory.
pub fn is_opaque(instruction: &Instruction) -> bool {
    matches!(
        instruction.operation,
        Operation::Other | Operation::Call(Callee::Named(_) | Callee::Indirect)
    )
}
