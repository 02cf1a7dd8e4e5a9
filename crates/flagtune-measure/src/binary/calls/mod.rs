//! The calls that an image's code makes, read from its instructions.

mod aarch64;
mod x86;

use std::collections::HashMap;

use object::elf::SHF_EXECINSTR;
use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget,
    SectionFlags,
};

use super::elf::Malformed;
use super::functions::{Function, function_at};

/// The first integer arguments of a call, where they are constants.
pub(super) type Arguments = [Option<u64>; 6];

/// A call, or a jump from one function to another.
pub(super) struct Call {
    /// Where the instruction is in the file.
    pub offset: u64,
    pub callee: Callee,
    pub arguments: Arguments,
}

#[derive(Clone)]
pub(super) enum Callee {
    /// The index of one of the image's functions.
    Defined(usize),
    Imported(String),
}

/// Where an instruction sends control.
#[derive(Clone, Copy)]
enum Target {
    Address(u64),
    /// The address that the loader puts in this slot of the global offset table.
    Slot(u64),
    /// Nowhere: one instruction copies or fills memory, as `memcpy` would.
    BlockCopy,
}

/// One section of instructions.
pub(super) struct Text<'a> {
    pub name: &'a str,
    pub address: u64,
    pub offset: u64,
    pub bytes: &'a [u8],
    pub section: object::SectionIndex,
}

impl Text<'_> {
    fn offset_of(&self, address: u64) -> Option<u64> {
        let within = address.checked_sub(self.address)?;
        (within < self.bytes.len() as u64).then_some(self.offset + within)
    }

    /// Whether it holds the stubs through which imported functions are called.
    fn has_stubs(&self) -> bool {
        self.name.starts_with(".plt") || self.name == ".iplt"
    }
}

/// How one instruction set spells calls.
struct Decoder {
    /// Reports the address of each branch, its target and its arguments.
    branches: fn(&Text, &mut dyn FnMut(u64, Target, Arguments)),
    /// The slot that the stub with these bytes, at this address, jumps through.
    slot_of_stub: fn(&[u8], u64) -> Option<u64>,
}

pub(super) fn texts<'a>(file: &object::File<'a>) -> Result<Vec<Text<'a>>, Malformed> {
    let mut texts = Vec::new();
    for section in file.sections() {
        if let SectionFlags::Elf { sh_flags, .. } = section.flags()
            && sh_flags.contains(SHF_EXECINSTR)
            && let Some((offset, _)) = section.file_range()
        {
            let (name, bytes) = (section.name()?, section.data()?);
            let (address, section) = (section.address(), section.index());
            texts.push(Text { name, address, offset, bytes, section });
        }
    }
    Ok(texts)
}

/// Every call whose callee can be told. `None` for an instruction set that is not decoded.
pub(super) fn calls(
    file: &object::File<'_>,
    functions: &[Function],
) -> Result<Option<Vec<Call>>, Malformed> {
    let decoder = match file.architecture() {
        Architecture::X86_64 => x86::DECODER,
        Architecture::Aarch64 => aarch64::DECODER,
        _ => return Ok(None),
    };
    let texts = texts(file)?;
    let locate = |address| texts.iter().find_map(|text| Some((text, text.offset_of(address)?)));
    let defined = |address| function_at(functions, locate(address)?.1);
    let slots = slots(file, functions, defined);
    let mut calls = Vec::new();
    for text in texts.iter().filter(|text| !text.has_stubs()) {
        (decoder.branches)(text, &mut |address, target, arguments| {
            let callee = match target {
                Target::Slot(slot) => slots.get(&slot).cloned(),
                Target::BlockCopy => Some(Callee::Imported("memcpy".into())),
                Target::Address(to) => match locate(to) {
                    Some((stubs, offset)) if stubs.has_stubs() => {
                        let stub = &stubs.bytes[(offset - stubs.offset) as usize..];
                        (decoder.slot_of_stub)(stub, to).and_then(|it| slots.get(&it).cloned())
                    }
                    _ => {
                        defined(to).filter(|&it| Some(it) != defined(address)).map(Callee::Defined)
                    }
                },
            };
            let offset = text.offset + address.wrapping_sub(text.address);
            calls.extend(callee.map(|callee| Call { offset, callee, arguments }));
        });
    }
    Ok(Some(calls))
}

/// The function that each slot of the global offset table will lead to.
fn slots(
    file: &object::File<'_>,
    functions: &[Function],
    defined: impl Fn(u64) -> Option<usize>,
) -> HashMap<u64, Callee> {
    // A library calls its own exported functions through slots too.
    let exported = functions.iter().enumerate().filter(|(_, function)| !function.local);
    let exported: HashMap<&str, usize> = exported.map(|(index, it)| (&*it.name, index)).collect();
    let symbols = file.dynamic_symbol_table();
    let slots =
        file.dynamic_relocations().into_iter().flatten().filter_map(|(slot, relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else {
                return Some((
                    slot,
                    Callee::Defined(defined(relocation.addend().cast_unsigned())?),
                ));
            };
            let name = symbols.as_ref()?.symbol_by_index(index).ok()?.name().ok()?;
            let own = exported.get(name).copied().map(Callee::Defined);
            Some((slot, own.unwrap_or_else(|| Callee::Imported(name.into()))))
        });
    slots.collect()
}
