//! Finds return addresses in sampled stacks, with a file's unwind tables.

use std::io;
use std::path::Path;

use addr2line::gimli::{
    AArch64, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindSection, UnwindTableRow, X86_64,
};
use object::{Object, ObjectSection};

use super::elf::{address_at, with_elf};
use crate::probe::{Place, Stack};

/// DWARF's numbers for the stack pointer, the frame pointer and the return address.
const REGISTERS: [Register; 3] = if cfg!(target_arch = "aarch64") {
    [AArch64::SP, AArch64::X29, AArch64::X30]
} else {
    [X86_64::RSP, X86_64::RBP, X86_64::RA]
};

/// For each of the stacks that were sampled in the file at `path`, the instruction that called the
/// sampled function, if the file's tables and the copied part of the stack show it.
///
/// # Errors
///
/// `InvalidData` if it is not an ELF file.
pub fn callers(path: &Path, stacks: &[&Stack]) -> io::Result<Vec<Option<Place>>> {
    with_elf(path, |file| {
        let Some(frames) = file.section_by_name(".eh_frame") else {
            return Ok(vec![None; stacks.len()]);
        };
        let index = file.section_by_name(".eh_frame_hdr");
        let bases = BaseAddresses::default()
            .set_eh_frame(frames.address())
            .set_eh_frame_hdr(index.as_ref().map_or(0, ObjectSection::address));
        let frames = EhFrame::new(frames.data()?, NativeEndian);
        let index = index.and_then(|section| {
            EhFrameHdr::new(section.data().ok()?, NativeEndian).parse(&bases, 8).ok()
        });
        let mut context = UnwindContext::new();
        let caller = |stack: &&Stack| {
            let address = address_at(file, stack.place.offset)?;
            // A static program is linked without an index.
            let entry = match index.as_ref().and_then(|index| index.table()) {
                Some(it) => it.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset),
                None => frames.fde_for_address(&bases, address, EhFrame::cie_from_offset),
            };
            let rules = entry.ok()?.unwind_info_for_address(&frames, &bases, &mut context, address);
            let Place { file, offset } = return_address(rules.ok()?, stack)?;
            // The call may be its function's last instruction.
            Some(Place { file: file.clone(), offset: offset.checked_sub(1)? })
        };
        Ok(stacks.iter().map(caller).collect())
    })
}

fn return_address<'a>(rules: &UnwindTableRow<usize>, stack: &'a Stack) -> Option<&'a Place> {
    let [stack_pointer, frame_pointer, return_address] = REGISTERS;
    let saved_at = match rules.register(return_address) {
        Some(RegisterRule::Offset(offset)) => offset,
        None | Some(RegisterRule::SameValue) => return stack.link.as_ref(),
        _ => return None,
    };
    let above_stack_pointer = match *rules.cfa() {
        CfaRule::RegisterAndOffset { register, offset } if register == stack_pointer => {
            0u64.wrapping_add_signed(offset + saved_at)
        }
        CfaRule::RegisterAndOffset { register, offset } if register == frame_pointer => {
            stack.frame.wrapping_add_signed(offset + saved_at)
        }
        // GCC realigns the stack for wide vectors this way, and copies the return address to just
        // above the frame pointer.
        CfaRule::Expression(_) if cfg!(target_arch = "x86_64") => stack.frame.wrapping_add(8),
        _ => return None,
    };
    stack.words.iter().find(|(at, _)| *at == above_stack_pointer).map(|(_, place)| place)
}
