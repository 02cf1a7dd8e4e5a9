//! The 28 static features by which a model tells functions apart.

use crate::graph::{Block, Callee, EdgeKind, Function, Instruction, Kind, Operation};

/// The name of each of the [`features`].
pub const FEATURE_NAMES: [&str; 28] = [
    "blocks",
    "blocks_with_one_successor",
    "blocks_with_two_successors",
    "blocks_with_many_successors",
    "blocks_with_one_predecessor",
    "blocks_with_two_predecessors",
    "blocks_with_many_predecessors",
    "blocks_one_in_one_out",
    "blocks_one_in_two_out",
    "blocks_two_in_one_out",
    "blocks_two_in_two_out",
    "blocks_many_in_many_out",
    "small_blocks",
    "medium_blocks",
    "large_blocks",
    "edges",
    "critical_edges",
    "abnormal_edges",
    "direct_calls",
    "conditional_branches",
    "assignments",
    "integer_operations",
    "float_operations",
    "instructions",
    "instructions_per_block",
    "phis_per_block",
    "arguments_per_phi",
    "blocks_without_phis",
];

/// Stands for any number of edges above two.
const MANY: usize = 3;

/// A function's static features, in the order of [`FEATURE_NAMES`].
///
/// Entering and leaving the function are not edges. Phis and unconditional jumps are not
/// instructions. An assignment is any instruction that computes or moves a value, apart from a
/// call. A fused multiply-add is two operations, and an operation on vectors is one.
pub fn features(function: &Function) -> [f64; 28] {
    let blocks = &function.blocks;
    let predecessors = function.predecessors();
    let degrees = blocks
        .iter()
        .zip(&predecessors)
        .map(|(block, from)| (from.len().min(MANY), block.edges.len().min(MANY)));
    let with_successors = |count| degrees.clone().filter(|&(_, out)| out == count).count();
    let with_predecessors = |count| degrees.clone().filter(|&(into, _)| into == count).count();
    let with_both = |into, out| degrees.clone().filter(|&degree| degree == (into, out)).count();
    let blocks_that = |test: fn(&Block) -> bool| blocks.iter().filter(|block| test(block)).count();

    let edges = blocks.iter().flat_map(|block| &block.edges);
    let forks = blocks.iter().filter(|block| block.edges.len() > 1).flat_map(|block| &block.edges);
    let instructions = blocks.iter().flat_map(|block| &block.instructions);
    let that = |test: fn(&Operation) -> bool| {
        instructions.clone().filter(|it| test(&it.operation)).count()
    };
    let operations =
        |kind| instructions.clone().map(|it| binary_operations(function, it, kind)).sum();
    let phis = blocks.iter().flat_map(|block| &block.phis);

    // Each is a count, or the ratio of two.
    let count = |count: usize| count as f64;
    let mean = |total: usize, over: usize| total as f64 / over.max(1) as f64;
    [
        count(blocks.len()),
        count(with_successors(1)),
        count(with_successors(2)),
        count(with_successors(MANY)),
        count(with_predecessors(1)),
        count(with_predecessors(2)),
        count(with_predecessors(MANY)),
        count(with_both(1, 1)),
        count(with_both(1, 2)),
        count(with_both(2, 1)),
        count(with_both(2, 2)),
        count(with_both(MANY, MANY)),
        count(blocks_that(|block| block.instructions.len() < 15)),
        count(blocks_that(|block| (15..=500).contains(&block.instructions.len()))),
        count(blocks_that(|block| block.instructions.len() > 500)),
        count(edges.clone().count()),
        count(forks.filter(|edge| predecessors[edge.to].len() > 1).count()),
        count(edges.filter(|edge| edge.kind == EdgeKind::Abnormal).count()),
        count(that(|it| matches!(it, Operation::Call(Callee::Named(_) | Callee::Maths(_))))),
        count(that(|it| matches!(it, Operation::Branch(_)))),
        count(that(is_assignment)),
        count(operations(Kind::Integer)),
        count(operations(Kind::Float)),
        count(that(|_| true)),
        mean(that(|_| true), blocks.len()),
        mean(phis.clone().count(), blocks.len()),
        mean(phis.clone().map(|phi| phi.incoming.len()).sum(), phis.count()),
        count(blocks_that(|block| block.phis.is_empty())),
    ]
}

fn is_assignment(operation: &Operation) -> bool {
    use Operation::{Branch, Call, Other, Return, Switch};
    !matches!(operation, Call(_) | Branch(_) | Switch | Return | Other)
}

fn binary_operations(function: &Function, instruction: &Instruction, wanted: Kind) -> usize {
    let kind = match instruction.result.map(|result| function.values[result].ty.kind) {
        // What GCC declares by a typedef that cannot be traced is nearly always an integer.
        Some(Kind::Other) => Some(Kind::Integer),
        kind => kind,
    };
    match instruction.operation {
        Operation::Binary(_) if kind == Some(wanted) => 1,
        Operation::MultiplyAdd if wanted == Kind::Float => 2,
        _ => 0,
    }
}
