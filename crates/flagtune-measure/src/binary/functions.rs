//! The functions in an object file or image.

use std::cmp::Reverse;
use std::io;
use std::path::Path;

use object::elf::{STT_FILE, STT_FUNC, STT_GNU_IFUNC};
use object::{Architecture, Object, ObjectSection, ObjectSymbol, SymbolFlags};

use super::elf::{Malformed, with_elf};

/// A defined function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Its symbol, still mangled.
    pub name: String,
    /// The bytes of its code.
    pub size: u64,
    /// Where its code starts in the file, as [`Samples`](crate::Samples) counts offsets.
    pub file_offset: u64,
    /// Whether the symbol is local to its file.
    pub local: bool,
    /// The source file of a local function. ELF records none for the others.
    pub source: Option<String>,
}

/// The defined functions, by offset. Of a stripped image, only those that it exports.
///
/// # Errors
///
/// `InvalidData` if it is not an ELF file.
pub fn functions(path: &Path) -> io::Result<Vec<Function>> {
    with_elf(path, list)
}

/// The index of the one among [`functions`] that holds a file offset.
pub fn function_at(linked: &[Function], offset: u64) -> Option<usize> {
    let last = linked.partition_point(|function| function.file_offset <= offset).checked_sub(1)?;
    (offset < linked[last].file_offset + linked[last].size).then_some(last)
}

pub(super) fn list(file: &object::File<'_>) -> Result<Vec<Function>, Malformed> {
    let is_stripped = file.symbols().next().is_none();
    // On Arm the lowest bit of an address only says that the code is Thumb.
    let address_bits = if file.architecture() == Architecture::Arm { !1 } else { !0 };
    let mut source = None;
    let mut functions = Vec::new();
    for symbol in if is_stripped { file.dynamic_symbols() } else { file.symbols() } {
        let SymbolFlags::Elf { st_info, .. } = symbol.flags() else { continue };
        let name = || symbol.name_bytes().map(|name| String::from_utf8_lossy(name).into_owned());
        match (st_info.st_type(), symbol.section_index()) {
            (STT_FILE, _) => source = Some(name()?).filter(|name| !name.is_empty()),
            (STT_FUNC | STT_GNU_IFUNC, Some(index)) => {
                let section = file.section_by_index(index)?;
                let Some((start, _)) = section.file_range() else { continue };
                let within = (symbol.address() & address_bits).wrapping_sub(section.address());
                functions.push(Function {
                    name: name()?,
                    size: symbol.size(),
                    file_offset: start.wrapping_add(within),
                    local: symbol.is_local(),
                    source: source.clone().filter(|_| symbol.is_local()),
                });
            }
            _ => {}
        }
    }
    // Of one function's names the shortest comes last, and so is found: `exp`, and not `expf64`.
    functions.sort_by_key(|function| (function.file_offset, Reverse(function.name.len())));
    Ok(functions)
}
