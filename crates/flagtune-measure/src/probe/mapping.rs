//! The code in a process's memory.

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::process::RawPid;

use super::stack::Place;

/// A stretch of executable memory.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Mapping {
    pub addresses: Range<u64>,
    offset: u64,
    pub file: Option<Arc<Path>>,
}

impl Mapping {
    /// `name` is the kernel's. Memory without a file has one such as `[vdso]` or `//anon`.
    pub fn new(addresses: Range<u64>, offset: u64, name: &[u8]) -> Self {
        let is_file = name.starts_with(b"/") && !name.starts_with(b"//");
        Self { addresses, offset, file: is_file.then(|| Path::new(OsStr::from_bytes(name)).into()) }
    }

    /// Those that a process has now.
    pub fn all_of(pid: RawPid) -> Vec<Self> {
        let table = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        table.split(|&byte| byte == b'\n').filter_map(Self::parse).collect()
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (range, _, offset) = (text()?, text().filter(|mode| mode.contains('x'))?, text()?);
        let number = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = range.split_once('-')?;
        let name = fields.nth(2).unwrap_or_default().trim_ascii_start();
        Some(Self::new(number(start)?..number(end)?, number(offset)?, name))
    }
}

/// The code at an address, by the latest mapping that has it.
pub(super) fn locate(mappings: &[Mapping], address: u64) -> Option<Place> {
    let Mapping { addresses, offset, file } =
        mappings.iter().rfind(|mapping| mapping.addresses.contains(&address))?;
    Some(Place { file: file.clone()?, offset: address - addresses.start + offset })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_executable_memory_is_read_and_a_name_keeps_its_spaces() {
        let lines = [
            "1000-2000 r--p 00000000 fe:01 77        /my app",
            "2000-3000 r-xp 00001000 fe:01 77        /my app",
            "3000-4000 rwxp 00000000 00:00 0 ",
        ];
        let mappings = Vec::from_iter(lines.iter().filter_map(|it| Mapping::parse(it.as_bytes())));
        let place = Place { file: Path::new("/my app").into(), offset: 0x1010 };
        assert_eq!(mappings.len(), 2);
        assert_eq!(
            [0x1010, 0x2010, 0x3010].map(|it| locate(&mappings, it)),
            [None, Some(place), None]
        );
    }
}
