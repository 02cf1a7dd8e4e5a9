//! The runs of instructions in which samples have landed.
//!
//! A sample lands a little after the instruction that was slow, but nearly always in the same basic
//! block. So a block says more of where the time went than any one instruction does.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::path::Path;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, MemorySize, OpKind, Register};

use super::code::{Code, with_code};
use super::functions::{Function, function_at, functions};

/// A basic block of x86-64 code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// Where it is in its file.
    pub offsets: Range<u64>,
    /// Where its last instruction is.
    pub last: u64,
    /// Its instructions, in order.
    pub operations: Vec<Operation>,
    /// Where it goes next.
    pub exit: Exit,
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    /// In lower case, without the `v` by which AVX marks its own form of an instruction.
    pub name: String,
    /// `None` unless it works on all of a vector register.
    pub lanes: Option<Lanes>,
    /// Whether it reads or writes a place on the stack.
    pub uses_stack: bool,
}

/// The values that a vector instruction works on at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lanes {
    /// The bytes of all of them together.
    pub width: usize,
    /// The bytes of each.
    pub each: usize,
    /// Whether they are floating-point numbers.
    pub are_real: bool,
}

/// How a block ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It may go back to its own start, so it is a whole loop.
    Repeats,
    /// It goes one of two ways.
    Branches,
    /// It jumps to a computed address, as an interpreter does.
    Dispatches,
    /// It always goes on in the same way, or returns.
    Continues,
}

/// The blocks that hold these sampled offsets in a file, each with the sum of their weights. There are
/// none for other processors, or for code with no symbol.
///
/// # Errors
///
/// `InvalidData` if it is not an ELF file.
pub fn sampled_blocks(path: &Path, samples: &BTreeMap<u64, f64>) -> io::Result<Vec<(Block, f64)>> {
    let linked = functions(path)?;
    let sampled = BTreeSet::from_iter(samples.keys().filter_map(|&it| function_at(&linked, it)));
    with_code(path, |code| {
        let blocks = sampled.into_iter().flat_map(|index| blocks_of(&linked[index], code));
        let weighed = blocks.map(|block| {
            let weight: f64 = samples.range(block.offsets.clone()).map(|(_, it)| it).sum();
            (block, weight)
        });
        weighed.filter(|(_, weight)| *weight > 0.0).collect()
    })
}

fn blocks_of(function: &Function, code: &Code) -> Vec<Block> {
    let start = function.file_offset;
    code.x86_at(start..start + function.size).map_or_else(Vec::new, |bytes| split(bytes, start))
}

/// Jumps are relative, so offsets can stand for addresses.
fn split(bytes: &[u8], start: u64) -> Vec<Block> {
    let instructions = Vec::from_iter(Decoder::with_ip(64, bytes, start, DecoderOptions::NONE));
    let targets = BTreeSet::from_iter(instructions.iter().map(Instruction::near_branch_target));
    let goes_on = |it: &Instruction| {
        matches!(
            it.flow_control(),
            FlowControl::Next | FlowControl::Call | FlowControl::IndirectCall
        )
    };
    let runs = instructions.chunk_by(|one, next| goes_on(one) && !targets.contains(&next.ip()));
    let block = |run: &[Instruction]| {
        let (first, last) = (run[0], run[run.len() - 1]);
        let exit = match last.flow_control() {
            FlowControl::ConditionalBranch if last.near_branch_target() == first.ip() => {
                Exit::Repeats
            }
            FlowControl::ConditionalBranch => Exit::Branches,
            FlowControl::IndirectBranch => Exit::Dispatches,
            _ => Exit::Continues,
        };
        let operations = run.iter().map(Operation::new).collect();
        Block { offsets: first.ip()..last.next_ip(), last: last.ip(), operations, exit }
    };
    runs.map(block).collect()
}

impl Operation {
    fn new(instruction: &Instruction) -> Self {
        let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
        let operands = 0..instruction.op_count();
        let registers = operands.clone().map(|operand| instruction.op_register(operand));
        let width = registers.filter(|it| it.is_vector_register()).map(Register::size).max();
        // This tells the type of the operands even where none is in memory.
        let size = instruction.memory_size();
        let lanes = width.filter(|_| size.is_packed() || size.is_broadcast()).map(|width| Lanes {
            width,
            each: size.element_size(),
            are_real: matches!(size.element_type(), MemorySize::Float32 | MemorySize::Float64),
        });
        let in_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory) && name != "lea";
        Self {
            name: name.strip_prefix('v').unwrap_or(&name).into(),
            lanes,
            uses_stack: in_memory && instruction.memory_base() == Register::RSP,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_loop_is_one_block_whose_lanes_are_those_of_its_instructions() {
        // xor eax, eax; then vmulpd on ymm, addss, paddw, a load from the stack and jne back; jmp rax.
        let code =
            b"\x31\xc0\xc5\xfd\x59\xc1\xf3\x0f\x58\xc1\x66\x0f\xfd\xc1\x8b\x04\x24\x75\xef\xff\xe0";
        let blocks = split(code, 100);
        let outline = Vec::from_iter(blocks.iter().map(|it| (it.offsets.clone(), it.exit)));
        let expected =
            [(100..102, Exit::Continues), (102..119, Exit::Repeats), (119..121, Exit::Dispatches)];
        assert_eq!(outline, expected);
        let operations = blocks[1].operations.iter();
        let seen =
            operations.map(|it| (&*it.name, it.lanes.map(|it| (it.width, it.each)), it.uses_stack));
        let expected = [
            ("mulpd", Some((32, 8)), false),
            ("addss", None, false),
            ("paddw", Some((16, 2)), false),
            ("mov", None, true),
            ("jne", None, false),
        ];
        assert_eq!(Vec::from_iter(seen), expected);
    }

    proptest! {
        #![proptest_config(flagtune_testkit::seeded())]

        #[test]
        fn any_bytes_are_split_with_no_gap(bytes in prop::collection::vec(any::<u8>(), 1..80)) {
            let blocks = split(&bytes, 7);
            prop_assert_eq!(blocks[0].offsets.start, 7);
            prop_assert!(blocks.is_sorted_by(|a, b| a.offsets.end == b.offsets.start));
            prop_assert_eq!(blocks[blocks.len() - 1].offsets.end, 7 + bytes.len() as u64);
        }
    }
}
