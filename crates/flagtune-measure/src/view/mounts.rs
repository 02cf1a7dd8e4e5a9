//! The mounts of a view, as the kernel lists them.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::io::Errno;
use rustix::mount::{MountFlags, mount_remount};

/// A remount drops these unless it repeats them, and in a user namespace it may not drop them.
const KEPT_OPTIONS: [(&[u8], MountFlags); 4] = [
    (b"nosuid", MountFlags::NOSUID),
    (b"nodev", MountFlags::NODEV),
    (b"noexec", MountFlags::NOEXEC),
    (b"nosymfollow", MountFlags::NOSYMFOLLOW),
];

/// One line of `/proc/PID/mountinfo`.
#[derive(Debug, PartialEq)]
pub(super) struct Mount {
    pub id: u32,
    point: CString,
    flags: MountFlags,
}

impl Mount {
    /// What an open `mountinfo` lists now.
    pub fn list(mut table: &File) -> io::Result<Vec<Self>> {
        let mut text = Vec::new();
        table.rewind()?;
        table.read_to_end(&mut text)?;
        Ok(text.split(|&byte| byte == b'\n').filter_map(Self::parse).collect())
    }

    /// Of several at one point, only the last can be reached.
    pub fn topmost(mounts: impl Iterator<Item = Self>) -> Vec<Self> {
        let by_point: BTreeMap<_, _> = mounts.map(|mount| (mount.point.clone(), mount)).collect();
        by_point.into_values().collect()
    }

    pub fn point(&self) -> &Path {
        OsStr::from_bytes(self.point.as_bytes()).as_ref()
    }

    /// For a process in the view. It does not allocate.
    pub fn make_read_only(&self) -> io::Result<()> {
        let flags = self.flags | MountFlags::BIND | MountFlags::RDONLY;
        match mount_remount(self.point.as_c_str(), flags, c"") {
            // No path leads into it: it is under another mount, closed to the user, or broken.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::INVAL)
            | Err(Errno::ACCESS | Errno::STALE | Errno::NOTCONN) => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.split(|&byte| byte == b' ');
        let id = str::from_utf8(fields.next()?).ok()?.parse().ok()?;
        let point = CString::new(unescape(fields.nth(3)?)?).ok()?;
        let options: Vec<_> = fields.next()?.split(|&byte| byte == b',').collect();
        let kept = KEPT_OPTIONS.into_iter().filter(|(name, _)| options.contains(name));
        Some(Self { id, point, flags: kept.map(|(_, flag)| flag).collect() })
    }
}

/// White space and backslashes are written as a backslash and three octal digits.
fn unescape(field: &[u8]) -> Option<Vec<u8>> {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut path = pieces.next()?.to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(3)?;
        path.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?);
        path.extend(rest);
    }
    Some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_its_point_and_the_options_to_keep() {
        let line = br"36 35 98:0 /x /my\040data\1341 rw,nosuid,noexec,relatime master:1 - ext4 /dev/a nodev";
        let (point, flags) = (cr"/my data\1".into(), MountFlags::NOSUID | MountFlags::NOEXEC);
        assert_eq!(Mount::parse(line), Some(Mount { id: 36, point, flags }));
    }
}
