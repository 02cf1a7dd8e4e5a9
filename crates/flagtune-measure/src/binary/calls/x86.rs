//! Calls on x86-64.
//!
//! Constants are followed through registers from one instruction to the next. That is enough for
//! the size of a buffer, which compilers load just before the call that takes it.

use std::collections::HashSet;

use iced_x86::{DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use super::{Arguments, Decoder, Target, Text};

pub(super) const DECODER: Decoder = Decoder { branches, slot_of_stub };

/// The numbers of the registers that hold arguments: rdi, rsi, rdx, rcx, r8 and r9.
const ARGUMENTS: [usize; 6] = [7, 6, 2, 1, 8, 9];

/// The numbers of those that a call may change.
const SCRATCH: [usize; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];

#[derive(Clone, Copy)]
enum Value {
    Constant(u64),
    /// Whatever is at this address, which may be a slot of the global offset table.
    Loaded(u64),
}

#[derive(Default)]
struct Registers {
    values: [Option<Value>; 16],
    /// Code that is optimised for size loads a constant by way of the stack.
    pushed: Option<Value>,
}

fn instructions(bytes: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    iced_x86::Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).into_iter()
}

fn branches(text: &Text, report: &mut dyn FnMut(u64, Target, Arguments)) {
    let all = || instructions(text.bytes, text.address);
    let joins: HashSet<u64> = all().map(|it| it.near_branch_target()).collect();
    let mut registers = Registers::default();
    for instruction in all() {
        if joins.contains(&instruction.ip()) {
            registers.forget_scratch();
        }
        if let Some(target) = registers.target(&instruction) {
            let arguments = ARGUMENTS.map(|number| match registers.values[number] {
                Some(Value::Constant(constant)) => Some(constant),
                _ => None,
            });
            report(instruction.ip(), target, arguments);
        }
        registers.follow(&instruction);
    }
}

fn slot_of_stub(stub: &[u8], address: u64) -> Option<u64> {
    let jump = instructions(stub, address).take(2).find(|it| it.mnemonic() == Mnemonic::Jmp)?;
    jump.is_ip_rel_memory_operand().then(|| jump.ip_rel_memory_address())
}

impl Registers {
    fn target(&self, instruction: &Instruction) -> Option<Target> {
        match (instruction.mnemonic(), instruction.op0_kind()) {
            (_, OpKind::NearBranch64) => Some(Target::Address(instruction.near_branch_target())),
            (Mnemonic::Call | Mnemonic::Jmp, _) => match self.operand(instruction, 0)? {
                Value::Loaded(slot) => Some(Target::Slot(slot)),
                Value::Constant(address) => Some(Target::Address(address)),
            },
            (_, OpKind::MemoryESRDI) if instruction.has_rep_prefix() => Some(Target::BlockCopy),
            _ => None,
        }
    }

    fn operand(&self, instruction: &Instruction, index: u32) -> Option<Value> {
        match instruction.op_kind(index) {
            OpKind::Register => self.values[number(instruction.op_register(index))?],
            OpKind::Memory if instruction.is_ip_rel_memory_operand() => {
                Some(Value::Loaded(instruction.ip_rel_memory_address()))
            }
            _ => instruction.try_immediate(index).ok().map(Value::Constant),
        }
    }

    fn follow(&mut self, instruction: &Instruction) {
        let pushed = self.pushed.take();
        let written = instruction.op0_register();
        let value = match instruction.mnemonic() {
            Mnemonic::Call | Mnemonic::Jmp | Mnemonic::Ret => return self.forget_scratch(),
            Mnemonic::Push => return self.pushed = self.operand(instruction, 0),
            Mnemonic::Cmp | Mnemonic::Test => return,
            _ if written.size() < 4 => None,
            Mnemonic::Pop => pushed,
            Mnemonic::Mov => self.operand(instruction, 1),
            Mnemonic::Or => (self.operand(instruction, 1))
                .filter(|value| matches!(value, Value::Constant(u64::MAX))),
            _ => None,
        };
        if let Some(number) = number(written) {
            self.values[number] = value;
        }
    }

    fn forget_scratch(&mut self) {
        SCRATCH.into_iter().for_each(|number| self.values[number] = None);
    }
}

/// The number of the general register that this one is a part of.
fn number(register: Register) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number())
}
