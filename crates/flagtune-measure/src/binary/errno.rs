//! Whether anything can see the value that a program leaves in `errno`.

use std::io;
use std::path::Path;

use object::{Object, ObjectKind, ObjectSection, ObjectSymbol};

use super::elf::with_elf;

/// The ways to reach `errno` in glibc, musl and newlib, and the functions that print it.
const READERS: [&str; 9] = [
    "__errno",
    "__errno_location",
    "_gfortran_ierrno_i4",
    "err",
    "errno",
    "perror",
    "verr",
    "vwarn",
    "warn",
];

/// Whether an image may read `errno`. A library's callers may, and so may a program with no symbols.
///
/// # Errors
///
/// `InvalidData` if it is not an ELF file.
pub fn may_read_errno(path: &Path) -> io::Result<bool> {
    with_elf(path, |file| {
        let is_library =
            file.kind() == ObjectKind::Dynamic && file.section_by_name(".interp").is_none();
        let symbols = file.dynamic_symbols().chain(file.symbols());
        let names: Vec<_> = symbols.filter_map(|symbol| symbol.name().ok()).collect();
        let text = file.section_by_name(".rodata").map(|it| it.data()).transpose()?;
        // This format of `printf` and `syslog` stands for the message of `errno`.
        let prints_it = text.is_some_and(|text| text.windows(2).any(|pair| pair == b"%m"));
        Ok(is_library
            || names.is_empty()
            || names.iter().any(|name| READERS.contains(name))
            || prints_it)
    })
}
