//! The functions in code that is yet to be linked.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol, SymbolKind};

use super::elf::with_elf;

/// The names of the functions that an object or a static library defines. What is not ELF has none.
///
/// # Errors
///
/// If the file cannot be read.
pub fn defined_functions(path: &Path) -> io::Result<BTreeSet<String>> {
    let bytes = fs::read(path)?;
    let objects: Vec<&[u8]> = match ArchiveFile::parse(&*bytes) {
        Ok(archive) => archive.members().flatten().flat_map(|it| it.data(&*bytes)).collect(),
        Err(_) => vec![&bytes],
    };
    let mut names = BTreeSet::new();
    for file in objects.into_iter().flat_map(object::File::parse) {
        let defined =
            file.symbols().filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined());
        names.extend(defined.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())));
    }
    Ok(names)
}

/// The names that an object uses and leaves for the linker to find.
///
/// # Errors
///
/// `InvalidData` if it is not an ELF file.
pub fn undefined_symbols(path: &Path) -> io::Result<BTreeSet<String>> {
    with_elf(path, |file| {
        let undefined = file.symbols().filter(ObjectSymbol::is_undefined);
        Ok(undefined.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect())
    })
}
