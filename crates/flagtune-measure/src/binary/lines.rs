//! The source lines of instructions, from debug information.

use std::io;
use std::path::{Path, PathBuf};

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, NativeEndian, SectionId};
use object::{Object, ObjectSection};

use super::elf::{Malformed, address_at, with_elf};

/// A line that an instruction came from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame {
    /// As the compiler named it, joined to the folder that it ran in.
    pub file: PathBuf,
    /// From 1.
    pub line: u32,
    /// From 1; 0 if it is not known.
    pub column: u32,
    /// The function that holds the line: its symbol, or else its name.
    pub function: Option<String>,
}

/// For each file offset, its line and then the lines of the calls that were inlined to put it
/// there, innermost first. Empty where there is no debug information.
///
/// # Errors
///
/// `InvalidData` if it is not an ELF file, or its debug information is damaged or compressed.
pub fn frames(path: &Path, offsets: &[u64]) -> io::Result<Vec<Vec<Frame>>> {
    with_elf(path, |file| {
        let section = |id: SectionId| {
            let bytes = file.section_by_name(id.name()).map_or(Ok(&[][..]), |it| it.data());
            bytes.map(|bytes| EndianSlice::new(bytes, NativeEndian))
        };
        let context = Context::from_dwarf(Dwarf::load(section)?)?;
        let at = |&offset: &u64| -> Result<Vec<Frame>, Malformed> {
            let Some(address) = address_at(file, offset) else { return Ok(Vec::new()) };
            let mut found = context.find_frames(address).skip_all_loads()?;
            let mut frames = Vec::new();
            while let Some(addr2line::Frame { function, location, .. }) = found.next()? {
                let column = location.as_ref().and_then(|it| it.column).unwrap_or(0);
                if let Some((file, line)) = location.and_then(|it| it.file.zip(it.line)) {
                    let function = function.map(|it| it.name.to_string_lossy().into_owned());
                    frames.push(Frame { file: file.into(), line, column, function });
                }
            }
            Ok(frames)
        };
        offsets.iter().map(at).collect()
    })
}
