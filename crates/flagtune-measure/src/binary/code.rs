//! Looks up single instructions of a linked image.

use std::io;
use std::ops::Range;
use std::path::Path;

use iced_x86::{Decoder, DecoderOptions, Register};
use object::{Architecture, Object, ObjectSegment};

use super::elf::with_elf;

/// Scalar code also uses these on whole registers, to copy, clear or change a sign.
const ALSO_SCALAR: [&str; 5] = ["mov", "xor", "and", "or", "pxor"];

/// What a vector instruction works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vector {
    Integer,
    Single,
    Double,
}

/// The loaded parts of an image.
pub(crate) struct Code<'a> {
    is_x86_64: bool,
    segments: Vec<Segment<'a>>,
}

struct Segment<'a> {
    offset: u64,
    address: u64,
    bytes: &'a [u8],
}

pub(crate) fn with_code<T>(path: &Path, inspect: impl FnOnce(&Code<'_>) -> T) -> io::Result<T> {
    with_elf(path, |file| {
        let mut segments = Vec::new();
        for segment in file.segments() {
            let (offset, address) = (segment.file_range().0, segment.address());
            segments.push(Segment { offset, address, bytes: segment.data()? });
        }
        Ok(inspect(&Code { is_x86_64: file.architecture() == Architecture::X86_64, segments }))
    })
}

/// Whether the instruction at each of these offsets in a file computes on floats or on vectors. Every
/// one may, on a processor whose instructions are not known.
///
/// # Errors
///
/// `InvalidData` if it is not an ELF file.
pub fn are_numeric(path: &Path, offsets: impl Iterator<Item = u64>) -> io::Result<Vec<bool>> {
    with_code(path, |code| {
        let is_numeric = |offset| match code.find(offset).filter(|_| code.is_x86_64) {
            Some((segment, within)) => x86_arithmetic(&segment.bytes[within..]).is_some(),
            None => true,
        };
        offsets.map(is_numeric).collect()
    })
}

impl Code<'_> {
    /// The address that the linker gave to an offset in the file.
    pub fn address(&self, offset: u64) -> Option<u64> {
        self.find(offset).map(|(segment, within)| segment.address + within as u64)
    }

    /// Whether [`vector_at`](Self::vector_at) knows this instruction set.
    pub fn shows_vectors(&self) -> bool {
        self.is_x86_64
    }

    /// What the instruction at an offset in the file works on, if it is a vector instruction.
    pub fn vector_at(&self, offset: u64) -> Option<Vector> {
        let (segment, within) = self.find(offset).filter(|_| self.is_x86_64)?;
        x86_vector(&segment.bytes[within..])
    }

    /// The bytes at these offsets in the file, if they are x86-64 code.
    pub fn x86_at(&self, offsets: Range<u64>) -> Option<&[u8]> {
        let (segment, within) = self.find(offsets.start).filter(|_| self.is_x86_64)?;
        segment.bytes[within..].get(..usize::try_from(offsets.end - offsets.start).ok()?)
    }

    fn find(&self, offset: u64) -> Option<(&Segment<'_>, usize)> {
        self.segments.iter().find_map(|segment| {
            let within = usize::try_from(offset.checked_sub(segment.offset)?).ok()?;
            (within < segment.bytes.len()).then_some((segment, within))
        })
    }
}

/// The name of an instruction that computes in the registers for floats and vectors.
fn x86_arithmetic(code: &[u8]) -> Option<String> {
    let instruction = Decoder::new(64, code, DecoderOptions::NONE).decode();
    let registers = [instruction.op0_register(), instruction.op1_register()];
    if !registers.iter().any(|register| (Register::XMM0..=Register::ZMM31).contains(register)) {
        return None;
    }
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    let name = name.strip_prefix('v').unwrap_or(&name);
    ALSO_SCALAR.iter().all(|prefix| !name.starts_with(prefix)).then(|| name.into())
}

/// x86 names its instructions by their operands: `addps`, `addpd` and `paddd` are packed.
fn x86_vector(code: &[u8]) -> Option<Vector> {
    match x86_arithmetic(code)? {
        name if name.ends_with("ps") => Some(Vector::Single),
        name if name.ends_with("pd") => Some(Vector::Double),
        name => name.starts_with('p').then_some(Vector::Integer),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_arithmetic_is_told_from_scalar_code() {
        for (text, code, vector) in [
            ("addps", &b"\x0f\x58\xc1"[..], Some(Vector::Single)),
            ("vmulpd", b"\xc5\xfd\x59\xc1", Some(Vector::Double)),
            ("paddd", b"\x66\x0f\xfe\xc1", Some(Vector::Integer)),
            ("addsd", b"\xf2\x0f\x58\xc1", None),
            ("movapd", b"\x66\x0f\x28\xc1", None),
            ("pxor", b"\x66\x0f\xef\xc0", None),
            ("popcnt", b"\xf3\x0f\xb8\xc1", None),
            ("half an instruction", b"\x0f\x58", None),
        ] {
            assert_eq!(x86_vector(code), vector, "{text}");
        }
    }
}
