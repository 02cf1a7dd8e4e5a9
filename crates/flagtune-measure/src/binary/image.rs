//! What a linked program or shared library loads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, io};

use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SHT_NOBITS, SHT_NOTE};
use object::{
    Architecture, Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation, RelocationTarget,
    SectionFlags,
};

use super::census::unchecked_name;
use super::elf::{Malformed, with_elf};
use super::fma;
use super::hash::CodeHash;

/// A summary of a linked ELF file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The hash of the code and data that are loaded. Symbols, debug information and notes such as
    /// the build id do not count.
    pub code: CodeHash,
    /// Bytes of text and data, as `size` counts them.
    pub flash: u64,
    /// Bytes of data and bss.
    pub ram: u64,
    /// The size of each allocated section.
    pub sections: BTreeMap<String, u64>,
    /// Instructions that multiply and add with one rounding, on x86, AArch64 and 32-bit Arm.
    pub fused_multiply_adds: usize,
    /// The vector variants of functions that it names, such as `_ZGVdN4v_sin`.
    pub vector_math: BTreeSet<String>,
    /// In an object file, how many calls check a buffer's size, as `_FORTIFY_SOURCE` makes them.
    pub checked_calls: usize,
    /// Whether it is for this machine's CPU architecture.
    pub runs_here: bool,
    /// Whether it can be loaded at any address.
    pub is_position_independent: bool,
    /// Whether it has lost its table of symbols.
    pub is_stripped: bool,
}

impl Image {
    /// Reads a program or shared library.
    ///
    /// # Errors
    ///
    /// `InvalidData` if it is not a linked ELF file.
    pub fn read(path: &Path) -> io::Result<Self> {
        with_elf(path, |file| match file.kind() {
            ObjectKind::Executable | ObjectKind::Dynamic => summarise(file),
            _ => Err("it is not a linked program or shared library".into()),
        })
    }

    /// Reads what an object file would bring to an image. Its hash leaves out what the linker fills
    /// in.
    ///
    /// # Errors
    ///
    /// `InvalidData` if it is not an ELF file.
    pub fn read_object(path: &Path) -> io::Result<Self> {
        with_elf(path, summarise)
    }
}

fn summarise(file: &object::File<'_>) -> Result<Image, Malformed> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&file.entry().to_le_bytes());
    let mut sections = BTreeMap::<String, u64>::new();
    let (mut flash, mut ram, mut fused_multiply_adds) = (0u64, 0u64, 0);
    for section in file.sections() {
        let SectionFlags::Elf { sh_type, sh_flags } = section.flags() else { continue };
        if !sh_flags.contains(SHF_ALLOC) {
            continue;
        }
        let (size, bytes) = (section.size(), section.data()?);
        let total =
            sections.entry(String::from_utf8_lossy(section.name_bytes()?).into()).or_default();
        *total = total.saturating_add(size);

        let is_code = sh_flags.contains(SHF_EXECINSTR);
        if sh_type != SHT_NOBITS {
            flash = flash.saturating_add(size);
        }
        if sh_type == SHT_NOBITS || sh_flags.contains(SHF_WRITE) && !is_code {
            ram = ram.saturating_add(size);
        }
        if sh_type != SHT_NOTE {
            hasher
                .update(&section.address().to_le_bytes())
                .update(&size.to_le_bytes())
                .update(bytes);
        }
        if is_code {
            fused_multiply_adds += fma::find(file, &section, bytes).len();
        }
    }
    if sections.is_empty() {
        return Err("it has no section table; build it without packing or sstrip".into());
    }
    let names =
        file.dynamic_symbols().chain(file.symbols()).filter_map(|symbol| symbol.name().ok());
    Ok(Image {
        code: CodeHash(hasher.finalize().into()),
        flash,
        ram,
        sections,
        fused_multiply_adds,
        vector_math: names.filter_map(vector_variant).map(str::to_owned).collect(),
        checked_calls: checked_calls(file),
        runs_here: runs_here(file.architecture()),
        is_position_independent: file.kind() == ObjectKind::Dynamic,
        is_stripped: file.symbols().next().is_none(),
    })
}

fn checked_calls(file: &object::File<'_>) -> usize {
    let is_checked = |(_, relocation): &(u64, Relocation)| match relocation.target() {
        RelocationTarget::Symbol(index) => (file.symbol_by_index(index).and_then(|it| it.name()))
            .is_ok_and(|name| unchecked_name(name).is_some()),
        _ => false,
    };
    file.sections().map(|section| section.relocations().filter(is_checked).count()).sum()
}

/// The symbol without its version, if it follows the vector function ABI: `_ZGV`, a lower-case
/// letter for the instruction set, then `N` or `M`. C++ guard variables start with `_ZGV` too.
fn vector_variant(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_ZGV")?.as_bytes();
    matches!(rest, [b'a'..=b'z', b'N' | b'M', ..]).then(|| symbol.split('@').next())?
}

fn runs_here(architecture: Architecture) -> bool {
    matches!(
        (env::consts::ARCH, architecture),
        ("x86_64", Architecture::X86_64)
            | ("x86_64" | "x86", Architecture::I386)
            | ("aarch64", Architecture::Aarch64)
            | ("arm", Architecture::Arm)
            | ("riscv64", Architecture::Riscv64)
            | ("powerpc64", Architecture::PowerPc64)
            | ("s390x", Architecture::S390x)
            | ("loongarch64", Architecture::LoongArch64)
    )
}
