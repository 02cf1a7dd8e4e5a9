//! Finds fused multiply-add instructions, which round differently from a multiply and an add.

use std::sync::LazyLock;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use object::{Architecture, Object, ObjectSection, ObjectSymbol};

/// An instruction matches if its bits under the mask, which comes first, equal the value.
type Encoding = (u32, u32);

const AARCH64: &[Encoding] = &[
    (0xff00_0000, 0x1f00_0000), // FMADD, FMSUB, FNMADD, FNMSUB
    (0xbf20_fc00, 0x0e20_cc00), // FMLA, FMLS (vector)
    (0xbf60_fc00, 0x0e40_0c00), // FMLA, FMLS (vector, half precision)
    (0xbf00_b400, 0x0f00_1000), // FMLA, FMLS (vector, by element)
    (0xff00_b400, 0x5f00_1000), // FMLA, FMLS (scalar, by element)
    (0xbf20_e400, 0x2e00_c400), // FCMLA (vector)
    (0xbf00_9400, 0x2f00_1000), // FCMLA (by element)
    (0xff20_0000, 0x6520_0000), // SVE FMLA, FMLS, FMAD, FMSB and their negations
    (0xff20_f800, 0x6420_0000), // SVE FMLA, FMLS (indexed)
    (0xff20_8000, 0x6400_0000), // SVE FCMLA (vectors)
    (0xffa0_f000, 0x64a0_1000), // SVE FCMLA (indexed)
];

const ARM: &[Encoding] = &[
    (0x0fb0_0c10, 0x0ea0_0800), // VFMA, VFMS (VFP)
    (0x0fb0_0c10, 0x0e90_0800), // VFNMA, VFNMS
    (0xff80_0f10, 0xf200_0c10), // VFMA, VFMS (Neon)
];

const THUMB: &[Encoding] = &[
    (0xffb0_0c10, 0xeea0_0800), // VFMA, VFMS (VFP)
    (0xffb0_0c10, 0xee90_0800), // VFNMA, VFNMS
    (0xff80_0f10, 0xef00_0c10), // VFMA, VFMS (Neon, Helium)
];

/// Whether each x86 mnemonic is fused: FMA3, FMA4 and their AVX-512 relatives.
static X86_IS_FUSED: LazyLock<Vec<bool>> = LazyLock::new(|| {
    let prefixes = ["Vfmadd", "Vfmsub", "Vfnmadd", "Vfnmsub", "Vfcmadd", "V4f"];
    let is_fused = |name: String| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Mnemonic::values().map(|mnemonic| is_fused(format!("{mnemonic:?}"))).collect()
});

/// Where they are within one section of code. On other architectures there are none.
pub(super) fn find(
    file: &object::File<'_>,
    section: &object::Section<'_, '_>,
    code: &[u8],
) -> Vec<usize> {
    match file.architecture() {
        Architecture::X86_64 | Architecture::X86_64_X32 => in_x86(64, code),
        Architecture::I386 => in_x86(32, code),
        Architecture::Aarch64 => in_words(AARCH64, code),
        Architecture::Arm => in_arm(file, section, code),
        _ => Vec::new(),
    }
}

fn in_x86(bitness: u32, code: &[u8]) -> Vec<usize> {
    let is_fused = &*X86_IS_FUSED;
    let mut decoder = Decoder::new(bitness, code, DecoderOptions::NONE);
    let mut instruction = Instruction::default();
    let mut found = Vec::new();
    while decoder.can_decode() {
        let start = decoder.position();
        decoder.decode_out(&mut instruction);
        found.extend(is_fused[instruction.mnemonic() as usize].then_some(start));
    }
    found
}

/// Arm sections mix two instruction sets with constants; the symbols `$a`, `$t` and `$d` mark where
/// each starts. A stripped image is taken to be all in the set of its entry point.
fn in_arm(file: &object::File<'_>, section: &object::Section<'_, '_>, code: &[u8]) -> Vec<usize> {
    let mut marks = vec![(0, if file.entry() & 1 == 1 { b't' } else { b'a' })];
    for symbol in file.symbols().filter(|symbol| symbol.section_index() == Some(section.index())) {
        if let Ok(&[b'$', kind] | &[b'$', kind, b'.', ..]) = symbol.name_bytes() {
            marks.push((symbol.address().wrapping_sub(section.address()) as usize, kind));
        }
    }
    marks.sort_by_key(|&(start, _)| start);
    let ends = marks.iter().skip(1).map(|&(start, _)| start).chain([code.len()]);
    let in_stretch = |(&(start, kind), end)| {
        let found = match (kind, code.get(start..end)) {
            (b'a', Some(stretch)) => in_words(ARM, stretch),
            (b't', Some(stretch)) => in_thumb(stretch),
            _ => Vec::new(),
        };
        found.into_iter().map(move |within| start + within)
    };
    marks.iter().zip(ends).flat_map(in_stretch).collect()
}

fn in_words(encodings: &[Encoding], code: &[u8]) -> Vec<usize> {
    let words = (0..).step_by(4).zip(code.as_chunks().0);
    let fused = words.filter(|(_, word)| is_any(encodings, u32::from_le_bytes(**word)));
    fused.map(|(start, _)| start).collect()
}

fn in_thumb(code: &[u8]) -> Vec<usize> {
    const FIRST_OF_TWO: u32 = 0xe800;
    let halves = code.as_chunks().0.iter().map(|&half| u32::from(u16::from_le_bytes(half)));
    let mut halves = (0..).step_by(2).zip(halves);
    let mut found = Vec::new();
    while let Some((start, first)) = halves.next() {
        if first >= FIRST_OF_TWO
            && halves.next().is_some_and(|(_, second)| is_any(THUMB, first << 16 | second))
        {
            found.push(start);
        }
    }
    found
}

fn is_any(encodings: &[Encoding], instruction: u32) -> bool {
    encodings.iter().any(|&(mask, value)| instruction & mask == value)
}
