//! What an image must keep although none of its code refers to it.
//!
//! Hardware, loaders and linker scripts find a vector table or a boot header by where it is. Other
//! programs find an exported symbol by its name and version. To link-time optimisation and section
//! garbage collection, either can look merely unused.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SHT_PROGBITS, STB_GLOBAL, STT_NOTYPE};
use object::{
    Export, ExportFlags, ExportTarget, File, NameOrOrdinal, Object, ObjectSection, ObjectSymbol,
    ObjectSymbolTable, RelocationTarget, Section, SectionFlags, SymbolKind,
};

use super::elf::{Malformed, with_elf};

/// How the names start of sections that compilers and linkers fill by themselves.
const ORDINARY: [&str; 21] = [
    "text",
    "data",
    "rodata",
    "sdata",
    "srodata",
    "ldata",
    "lrodata",
    "tdata",
    "bss",
    "got",
    "plt",
    "iplt",
    "igot",
    "eh_frame",
    "gcc_except",
    "ARM.",
    "tm_clone",
    "ctors",
    "dtors",
    "sframe",
    "llvm",
];

/// The parts of a baseline that every other build of it must have.
#[derive(Clone, Debug, Default)]
pub struct Landmarks {
    sections: BTreeSet<String>,
    data: BTreeSet<String>,
    /// Link-time optimisation can let a start-up file's weak default replace one of these.
    strong_functions: BTreeSet<String>,
    has_reset_vector: bool,
    exports: BTreeSet<String>,
}

impl Landmarks {
    /// Finds those of an image. The `objects` that it was linked from tell what was given a section
    /// of its own, even if the linker merged that with others; those that are not ELF are ignored.
    ///
    /// # Errors
    ///
    /// `InvalidData` if the image is not an ELF file.
    pub fn of<'a>(image: &Path, objects: impl IntoIterator<Item = &'a Path>) -> io::Result<Self> {
        let mut placed = Self::default();
        for object in objects {
            let _ = with_elf(object, |file| {
                placed.sections.extend(section_names(file, is_special));
                placed.data.extend(data_names(file, |section, _| is_special(section)));
                Ok(())
            });
        }
        with_elf(image, |file| {
            let found = if is_bare(file) { Self::of_bare(file) } else { Self::default() };
            let sections = &placed.sections & &section_names(file, has_bytes);
            let data = &placed.data & &data_names(file, |_, _| true);
            Ok(Self {
                sections: &sections | &found.sections,
                data: &data | &found.data,
                exports: exports(file, is_promised)?,
                ..found
            })
        })
    }

    fn of_bare(file: &File) -> Self {
        let first_function = |section: &Section| {
            let own = functions(file).filter(|it| it.section_index() == Some(section.index()));
            own.map(|function| function.address()).min()
        };
        let code = file.sections().filter(|section| has_flag(section, SHF_EXECINSTR));
        let headers: Vec<_> =
            code.filter_map(|section| Some(section.address()..first_function(&section)?)).collect();
        let is_found_by_place = |section: &Section, address| {
            let is_constant = !has_flag(section, SHF_WRITE) && !has_flag(section, SHF_EXECINSTR);
            is_special(section) && is_constant || headers.iter().any(|it| it.contains(&address))
        };
        let strong = functions(file).filter(|function| function.is_global() && !function.is_weak());
        Self {
            sections: section_names(file, |it| is_special(it) || it.name() == Ok(".text")),
            data: data_names(file, is_found_by_place),
            strong_functions: strong.filter_map(|it| Some(it.name().ok()?.into())).collect(),
            has_reset_vector: has_reset_vector(file),
            exports: BTreeSet::new(),
        }
    }

    /// Names one that `image` lacks, if there is any.
    ///
    /// # Errors
    ///
    /// `InvalidData` if it is not an ELF file.
    pub fn missing_from(&self, image: &Path) -> io::Result<Option<String>> {
        if self.sections.is_empty() && self.data.is_empty() && self.exports.is_empty() {
            return Ok(None);
        }
        with_elf(image, |file| {
            let lost = |wanted: &BTreeSet<String>, kept| wanted.difference(&kept).next().cloned();
            let has_symbols = file.symbols().next().is_some();
            let data = lost(&self.data, data_names(file, |_, _| true)).filter(|_| has_symbols);
            let section = lost(&self.sections, section_names(file, has_bytes));
            let mut weak = functions(file).filter(ObjectSymbol::is_weak).flat_map(|it| it.name());
            let replaced = weak.find(|name| self.strong_functions.contains(*name));
            let lacks_reset = self.has_reset_vector && !has_reset_vector(file);
            let export = lost(&self.exports, exports(file, |_| true)?);
            Ok((data.map(|name| format!("`{name}`")))
                .or(export.map(|name| format!("the exported symbol `{name}`")))
                .or(section.map(|name| format!("the section {name}")))
                .or(replaced.map(|name| format!("the program's own `{name}`")))
                .or(lacks_reset.then(|| "the vector table".into())))
        })
    }
}

/// The wanted symbols that other images can link to, each as `name`, `name@old` or `name@@default`.
fn exports(file: &File, is_wanted: fn(&Export) -> bool) -> Result<BTreeSet<String>, Malformed> {
    let copied = copied_variables(file);
    let mut names = BTreeSet::new();
    for export in file.exports()? {
        let export = export?;
        if let (NameOrOrdinal::Name(name), ExportFlags::Elf { version, version_hidden, .. }) =
            (export.name(), export.flags())
            && is_wanted(&export)
            && !matches!(export.target(), ExportTarget::Address { address } if copied.contains(&address))
        {
            let version =
                version.map(|it| [if version_hidden { &b"@"[..] } else { b"@@" }, it].concat());
            names.insert(
                String::from_utf8_lossy(&[name, &version.unwrap_or_default()].concat()).into(),
            );
        }
    }
    Ok(names)
}

/// Whether an export is there by the source's choice, and not by the compiler's or the linker's.
fn is_promised(export: &Export) -> bool {
    let (NameOrOrdinal::Name(name), ExportFlags::Elf { st_info, .. }) =
        (export.name(), export.flags())
    else {
        return false;
    };
    // Each user of an inline function or a template has its own copy, so any one may be inlined away.
    let is_inline = name.starts_with(b"_Z") && st_info.st_bind() != STB_GLOBAL;
    // Linkers differ in such marks as `_end`, and in the symbols that only name a version.
    let is_mark = st_info.st_type() == STT_NOTYPE && (name.starts_with(b"_") || export.is_weak())
        || matches!(export.target(), ExportTarget::Absolute { .. });
    !is_inline && !is_mark
}

/// The addresses of the libraries' variables, such as `stderr`, that the loader copies into a
/// program. They are listed as its exports, but only for as long as its code uses them.
fn copied_variables(file: &File) -> BTreeSet<u64> {
    let symbols = file.dynamic_symbol_table();
    let copies = file.dynamic_relocations().into_iter().flatten().filter(|(place, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return false };
        let symbol = symbols.as_ref().and_then(|table| table.symbol_by_index(index).ok());
        symbol.is_some_and(|symbol| symbol.address() == *place)
    });
    copies.map(|(place, _)| place).collect()
}

/// Whether it runs with no dynamic loader and no glibc.
fn is_bare(file: &File) -> bool {
    [".dynamic", ".note.ABI-tag"].iter().all(|name| file.section_by_name(name).is_none())
}

/// A Cortex-M starts at the address in the second word of its vector table.
fn has_reset_vector(file: &File) -> bool {
    let entry = (file.entry() as u32).to_le_bytes();
    let mut loaded = file.sections().filter(has_bytes).flat_map(|section| section.data());
    file.entry() != 0 && loaded.any(|bytes| bytes.get(4..8) == Some(&entry))
}

fn has_flag(section: &Section, flag: object::elf::SectionFlags) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(flag))
}

fn has_bytes(section: &Section) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_type: SHT_PROGBITS, .. })
        && has_flag(section, SHF_ALLOC)
        && section.size() > 0
}

/// Whether a person chose the section's name.
fn is_special(section: &Section) -> bool {
    let name = section.name().unwrap_or_default().trim_start_matches(['.', '_']);
    has_bytes(section) && !ORDINARY.iter().any(|start| name.starts_with(start))
}

fn section_names(file: &File, is_wanted: impl Fn(&Section) -> bool) -> BTreeSet<String> {
    let wanted = file.sections().filter(|section| is_wanted(section));
    wanted.filter_map(|section| Some(section.name().ok()?.into())).collect()
}

/// The variables whose section and address are wanted, less such suffixes as `.lto_priv.0`.
fn data_names(file: &File, is_wanted: impl Fn(&Section, u64) -> bool) -> BTreeSet<String> {
    let variables = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data);
    let names = variables.filter_map(|symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let name = symbol.name().ok()?.split('.').next()?;
        (!name.is_empty() && is_wanted(&section, symbol.address())).then(|| name.into())
    });
    names.collect()
}

fn functions<'d, 'f>(file: &'f File<'d>) -> impl Iterator<Item = object::Symbol<'d, 'f>> {
    file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
}
