//! Opens ELF files.

use std::error::Error;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use memmap2::Mmap;
use object::{Object, ObjectSegment};

use crate::error::failed;

/// Why a file's contents are of no use.
pub(super) type Malformed = Box<dyn Error + Send + Sync>;

/// Parses a file and hands it to `inspect`. Faults in its contents are `InvalidData`.
pub(super) fn with_elf<T>(
    path: &Path,
    inspect: impl FnOnce(&object::File<'_>) -> Result<T, Malformed>,
) -> io::Result<T> {
    let invalid = |reason: Malformed| io::Error::new(io::ErrorKind::InvalidData, reason);
    let read = || {
        if !fs::metadata(path)?.is_file() {
            return Err(invalid("it is not a regular file".into()));
        }
        // SAFETY: these are finished build products, which nothing rewrites while they are read.
        // Mapping leaves debug information, often most of the file, untouched on disk.
        let bytes = unsafe { Mmap::map(&File::open(path)?) }?;
        let file = object::File::parse(&*bytes)
            .map_err(|error| invalid(format!("it is not an ELF file ({error})").into()))?;
        inspect(&file).map_err(invalid)
    };
    read().map_err(|error| failed(format!("cannot read {}", path.display()), error))
}

/// The address, before any relocation, at which the byte at a file offset is loaded.
pub(super) fn address_at(file: &object::File<'_>, offset: u64) -> Option<u64> {
    file.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        let within = offset.checked_sub(start).filter(|within| *within < size)?;
        Some(segment.address() + within)
    })
}
