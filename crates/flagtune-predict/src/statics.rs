//! A function's static features: the paper's 28, and some counts of what its instructions do.
//!
//! The paper's describe the shape of the graph. They cannot tell whether a loop was vectorised or
//! how much it reads, on which most options' worth depends.

use flagtune_analyze::graph::{Callee, Kind, Operation, Operator, Type};
use flagtune_analyze::{FEATURE_NAMES, Function, features};

use crate::features::rounded;

/// The place of the count of instructions.
pub(crate) const INSTRUCTIONS: usize = 23;

/// Whether an instruction counts, given what it does and the type that it makes or moves.
type Test = fn(&Operation, Type) -> bool;

const COUNTS: [(&str, Test); 16] = [
    ("loads", |it, _| matches!(it, Operation::Memory(transfer) if transfer.from.is_some())),
    ("stores", |it, _| matches!(it, Operation::Memory(transfer) if transfer.to.is_some())),
    ("narrow_transfers", |it, ty| matches!((it, ty.bytes), (Operation::Memory(_), Some(1 | 2)))),
    ("float_transfers", |it, ty| matches!((it, ty.kind), (Operation::Memory(_), Kind::Float))),
    ("integer_vectors", |_, ty| ty.lanes.is_some() && ty.kind != Kind::Float),
    ("float_vectors", |_, ty| ty.lanes.is_some() && ty.kind == Kind::Float),
    ("wide_vectors", |_, ty| ty.lanes.is_some() && ty.bytes > Some(16)),
    ("vector_stores", |it, ty| {
        ty.lanes.is_some() && matches!(it, Operation::Memory(transfer) if transfer.to.is_some())
    }),
    ("multiplications", |it, _| matches!(it, Operation::Binary(Operator::Multiply))),
    ("divisions_and_roots", |it, _| {
        matches!(it, Operation::Binary(Operator::Divide) | Operation::SquareRoot)
    }),
    ("bit_operations", |it, _| {
        matches!(it, Operation::Binary(Operator::ShiftLeft | Operator::Other))
    }),
    ("comparisons", |it, _| matches!(it, Operation::Compare(_))),
    ("conversions", |it, _| matches!(it, Operation::Convert)),
    ("selects_and_intrinsics", |it, _| matches!(it, Operation::Pure)),
    ("switches", |it, _| matches!(it, Operation::Switch)),
    ("maths_calls", |it, _| matches!(it, Operation::Call(Callee::Maths(_)))),
];

/// The name of each of the [`static_features`].
pub fn static_names() -> Vec<&'static str> {
    let counts = COUNTS.iter().map(|(name, _)| *name);
    FEATURE_NAMES.into_iter().chain(counts).chain(["one_block_loops"]).collect()
}

/// What a function's code says of it.
pub fn static_features(function: &Function) -> Vec<f64> {
    let instructions = function.blocks.iter().flat_map(|block| &block.instructions);
    let typed = instructions.map(|instruction| {
        let value = match &instruction.operation {
            Operation::Memory(transfer) => Some(transfer.value),
            _ => instruction.result,
        };
        (&instruction.operation, value.map(|it| function.values[it].ty).unwrap_or_default())
    });
    let counts = COUNTS.map(|(_, test)| typed.clone().filter(|&(it, ty)| test(it, ty)).count());
    let blocks = function.blocks.iter().enumerate();
    let loops = blocks.filter(|(id, block)| block.edges.iter().any(|edge| edge.to == *id)).count();
    let counts = counts.into_iter().chain([loops]).map(|count| count as f64);
    features(function).map(rounded).into_iter().chain(counts).collect()
}

#[cfg(test)]
mod tests {
    use flagtune_toolchain::Family;

    use super::*;

    #[test]
    fn a_vectorised_loop_has_the_counts_worked_out_here() {
        let dump = "
define void @halve(ptr %a) {
entry:
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %element = getelementptr double, ptr %a, i64 %i
  %old = load <4 x double>, ptr %element
  %new = fmul <4 x double> %old, %old
  store <4 x double> %new, ptr %element
  %next = add i64 %i, 4
  %done = icmp eq i64 %next, 100
  br i1 %done, label %exit, label %body
exit:
  ret void
}";
        let values = static_features(&flagtune_analyze::parse(Family::Clang, dump)[0]);
        let named = static_names().into_iter().zip(values).skip(FEATURE_NAMES.len());
        let counted: Vec<_> = named.filter(|(_, count)| *count > 0.0).collect();
        let expected = [
            ("loads", 1.0),
            ("stores", 1.0),
            ("float_transfers", 2.0),
            ("float_vectors", 3.0),
            ("wide_vectors", 3.0),
            ("vector_stores", 1.0),
            ("multiplications", 1.0),
            ("comparisons", 1.0),
            ("one_block_loops", 1.0),
        ];
        assert_eq!(counted, expected);
        assert_eq!(static_names()[INSTRUCTIONS], "instructions");
    }
}
