//! The files that a traced process is about to use.
//!
//! A seccomp filter stops the process only at the system calls that name a file, so all others run
//! at full speed.

use std::ffi::{CStr, OsStr, c_int, c_long};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use libc::{sock_filter, sock_fprog};
use rustix::process::RawPid;

use crate::error::check;
use crate::machine::read;

/// Is asked before a process, or any of its descendants, uses a file by its path.
pub trait Inspector: Send + Sync {
    /// Whether the process may go on. If not, the whole run is killed before the access happens.
    fn permits(&self, access: &Access) -> bool;

    /// Whether it is also asked about [reads](Action::Read), which are far more frequent.
    fn follows_reads(&self) -> bool;

    /// Whether a program may start although its files cannot be followed, as those of a statically
    /// linked one cannot [without ptrace](crate::can_trace). If not, the whole run is killed.
    fn permits_unfollowed(&self, program: &Path) -> bool;
}

impl fmt::Debug for dyn Inspector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Inspector")
    }
}

/// What a process is about to do to a file or folder. It may well fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// Absolute, as the process sees it, with its links not resolved.
    pub path: PathBuf,
    /// What is done.
    pub action: Action,
}

/// The ways to use a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Open it only for reading.
    Read,
    /// Open it for writing. The file at the end of a link is meant.
    Write {
        /// It is made if it is missing.
        creates: bool,
        /// What it holds can be read through the same descriptor.
        reads: bool,
        /// Text is only added at its end.
        appends: bool,
    },
    /// Make a folder, link or special file, which fails if the name is taken.
    Create,
    /// Give this name to another file.
    Replace,
    /// Remove or rename it.
    Remove,
    /// Change its times, owner, permissions or attributes.
    Alter {
        /// The file at the end of a link is meant.
        follows_link: bool,
    },
}

impl Action {
    /// Whether a path that ends in a link stands for the link's target.
    pub fn follows_link(self) -> bool {
        matches!(self, Self::Read | Self::Write { .. } | Self::Alter { follows_link: true })
    }

    /// `flags` may have `AT_SYMLINK_NOFOLLOW`.
    pub(super) fn of_alteration(flags: c_int) -> Self {
        Self::Alter { follows_link: flags & libc::AT_SYMLINK_NOFOLLOW == 0 }
    }

    pub(super) fn of_open(flags: c_int) -> Self {
        let has = |flag| flags & flag == flag;
        if flags & WRITING_FLAGS == 0 {
            return Self::Read;
        }
        Self::Write {
            creates: has(libc::O_CREAT),
            reads: !has(libc::O_WRONLY) && !has(libc::O_TRUNC),
            appends: has(libc::O_APPEND),
        }
    }
}

const WRITING_FLAGS: c_int = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

/// Where a system call has a path among its arguments.
#[derive(Clone, Copy)]
enum Name {
    /// At this index, relative to the working folder.
    Plain(usize),
    /// At this index, relative to the descriptor that comes just before it.
    At(usize),
}

/// What a system call does to that path.
#[derive(Clone, Copy)]
enum Use {
    Always(Action),
    /// The flags of `open` follow the path.
    Open,
    /// A pointer to them follows the path.
    OpenHow,
    /// It alters the file, and has `AT_SYMLINK_NOFOLLOW` or not in the argument at this index.
    AlterWithFlags(usize),
}

const CREATE: Use = Use::Always(Action::Create);
const REPLACE: Use = Use::Always(Action::Replace);
const REMOVE: Use = Use::Always(Action::Remove);
const ALTER: Use = Use::Always(Action::Alter { follows_link: true });
const ALTER_LINK: Use = Use::Always(Action::Alter { follows_link: false });
const TRUNCATE: Use = Use::Always(Action::Write { creates: false, reads: false, appends: false });

/// It has this number on every architecture, but `libc` does not know it on all.
const SYS_FCHMODAT2: c_long = 452;

/// Every path that a system call may write to. A new hard link counts as altering its source,
/// since the source could be written through it.
const CALLS: &[(c_long, Name, Use)] = &[
    (libc::SYS_openat, Name::At(1), Use::Open),
    (libc::SYS_openat2, Name::At(1), Use::OpenHow),
    (libc::SYS_mkdirat, Name::At(1), CREATE),
    (libc::SYS_mknodat, Name::At(1), CREATE),
    (libc::SYS_symlinkat, Name::At(2), CREATE),
    (libc::SYS_linkat, Name::At(1), ALTER_LINK),
    (libc::SYS_linkat, Name::At(3), CREATE),
    (libc::SYS_unlinkat, Name::At(1), REMOVE),
    (libc::SYS_renameat2, Name::At(1), REMOVE),
    (libc::SYS_renameat2, Name::At(3), REPLACE),
    (libc::SYS_truncate, Name::Plain(0), TRUNCATE),
    (libc::SYS_fchmodat, Name::At(1), ALTER),
    (SYS_FCHMODAT2, Name::At(1), Use::AlterWithFlags(3)),
    (libc::SYS_fchownat, Name::At(1), Use::AlterWithFlags(4)),
    (libc::SYS_utimensat, Name::At(1), Use::AlterWithFlags(3)),
    (libc::SYS_setxattr, Name::Plain(0), ALTER),
    (libc::SYS_lsetxattr, Name::Plain(0), ALTER_LINK),
    (libc::SYS_removexattr, Name::Plain(0), ALTER),
    (libc::SYS_lremovexattr, Name::Plain(0), ALTER_LINK),
];

#[cfg(target_arch = "x86_64")]
mod native {
    use super::*;

    /// `AUDIT_ARCH_X86_64`.
    pub const ARCHITECTURE: Option<u32> = Some(0xc000_003e);

    const CREAT: Use = Use::Always(Action::Write { creates: true, reads: false, appends: false });

    pub const OLDER_CALLS: &[(c_long, Name, Use)] = &[
        (libc::SYS_open, Name::Plain(0), Use::Open),
        (libc::SYS_creat, Name::Plain(0), CREAT),
        (libc::SYS_mkdir, Name::Plain(0), CREATE),
        (libc::SYS_mknod, Name::Plain(0), CREATE),
        (libc::SYS_symlink, Name::Plain(1), CREATE),
        (libc::SYS_link, Name::Plain(0), ALTER_LINK),
        (libc::SYS_link, Name::Plain(1), CREATE),
        (libc::SYS_unlink, Name::Plain(0), REMOVE),
        (libc::SYS_rmdir, Name::Plain(0), REMOVE),
        (libc::SYS_rename, Name::Plain(0), REMOVE),
        (libc::SYS_rename, Name::Plain(1), REPLACE),
        (libc::SYS_renameat, Name::At(1), REMOVE),
        (libc::SYS_renameat, Name::At(3), REPLACE),
        (libc::SYS_chmod, Name::Plain(0), ALTER),
        (libc::SYS_chown, Name::Plain(0), ALTER),
        (libc::SYS_lchown, Name::Plain(0), ALTER_LINK),
        (libc::SYS_utime, Name::Plain(0), ALTER),
        (libc::SYS_utimes, Name::Plain(0), ALTER),
        (libc::SYS_futimesat, Name::At(1), ALTER),
    ];
}

#[cfg(not(target_arch = "x86_64"))]
mod native {
    use super::*;

    /// `AUDIT_ARCH_AARCH64`. Elsewhere every process is taken to be native.
    pub const ARCHITECTURE: Option<u32> =
        if cfg!(target_arch = "aarch64") { Some(0xc000_00b7) } else { None };

    pub const OLDER_CALLS: &[(c_long, Name, Use)] = &[
        #[cfg(not(any(target_arch = "riscv64", target_arch = "loongarch64")))]
        (libc::SYS_renameat, Name::At(1), REMOVE),
        #[cfg(not(any(target_arch = "riscv64", target_arch = "loongarch64")))]
        (libc::SYS_renameat, Name::At(3), REPLACE),
    ];
}

fn calls() -> impl Iterator<Item = &'static (c_long, Name, Use)> {
    CALLS.iter().chain(native::OLDER_CALLS)
}

/// The seccomp program that stops a process for its tracer.
pub(crate) struct Filter(Vec<sock_filter>);

impl Filter {
    pub fn new(follows_reads: bool) -> Self {
        // The offsets of the fields of `seccomp_data`. Flags are the low half of their argument.
        const NUMBER: u32 = 0;
        const ARCHITECTURE: u32 = 4;
        let argument =
            |index: usize| 16 + 8 * index as u32 + if cfg!(target_endian = "big") { 4 } else { 0 };
        let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
        let load = |offset| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
        let skip = |test, k, yes, no| instruction(libc::BPF_JMP | libc::BPF_K | test, k, yes, no);
        let [allow, stop] = [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_TRACE]
            .map(|verdict| instruction(libc::BPF_RET | libc::BPF_K, verdict, 0, 0));

        let mut program = Vec::new();
        // A 32-bit program numbers its calls differently.
        if let Some(native) = native::ARCHITECTURE {
            program.extend([load(ARCHITECTURE), skip(libc::BPF_JEQ, native, 1, 0), allow]);
        }
        program.push(load(NUMBER));
        for &(number, Name::Plain(path) | Name::At(path), usage) in calls() {
            let verdict = match usage {
                Use::Open if !follows_reads => {
                    let writes = skip(libc::BPF_JSET, WRITING_FLAGS as u32, 0, 1);
                    vec![load(argument(path + 1)), writes, stop, allow]
                }
                _ => vec![stop],
            };
            program.push(skip(libc::BPF_JEQ, number as u32, 0, verdict.len() as u8));
            program.extend(verdict);
        }
        program.push(allow);
        Self(program)
    }

    /// Puts it on the calling process for good, which must have given up new privileges. It does
    /// not allocate.
    pub fn install(&self) -> io::Result<()> {
        let program = sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        // Without this flag, kernels before 5.16 slow down every filtered process.
        let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the kernel only reads the program, which outlives the call.
        check(unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            )
        })?;
        Ok(())
    }
}

/// What the system call at which a tracee has stopped would do.
///
/// It is `None` if the tracee has just been killed, or keeps others from reading its memory.
pub(super) fn pending(pid: RawPid) -> Option<Vec<Access>> {
    let call = read(format!("/proc/{pid}/syscall"));
    let mut words = call.split_whitespace();
    let number: c_long = words.next()?.parse().ok()?;
    let hexadecimal = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
    let arguments: [u64; 6] =
        words.take(6).map(hexadecimal).collect::<Option<Vec<_>>>()?.try_into().ok()?;
    let memory = File::open(format!("/proc/{pid}/mem")).ok()?;

    let access = |&(_, name, usage): &(c_long, Name, Use)| {
        let (index, folder) = match name {
            Name::Plain(index) => (index, libc::AT_FDCWD),
            Name::At(index) => (index, arguments[index - 1] as c_int),
        };
        let action = match usage {
            Use::Always(action) => action,
            Use::Open => Action::of_open(arguments[index + 1] as c_int),
            Use::OpenHow => {
                let mut flags = [0; 8];
                memory.read_exact_at(&mut flags, arguments[index + 1]).ok()?;
                Action::of_open(u64::from_ne_bytes(flags) as c_int)
            }
            Use::AlterWithFlags(flags) => Action::of_alteration(arguments[flags] as c_int),
        };
        Some(Access { path: absolute(pid, folder, string_at(&memory, arguments[index]))?, action })
    };
    Some(calls().filter(|(its, ..)| *its == number).filter_map(access).collect())
}

/// It is empty for a null pointer, with which some calls mean the descriptor's own file.
fn string_at(memory: &File, address: u64) -> PathBuf {
    let mut bytes = [0; libc::PATH_MAX as usize];
    let length = memory.read_at(&mut bytes, address).unwrap_or(0);
    let string = CStr::from_bytes_until_nul(&bytes[..length]).unwrap_or_default();
    OsStr::from_bytes(string.to_bytes()).into()
}

/// It is `None` if the descriptor is no file's, such as a pipe's.
pub(super) fn absolute(pid: RawPid, folder: c_int, path: PathBuf) -> Option<PathBuf> {
    if path.is_absolute() {
        return Some(path);
    }
    let start = match folder {
        libc::AT_FDCWD => format!("/proc/{pid}/cwd"),
        descriptor => format!("/proc/{pid}/fd/{descriptor}"),
    };
    Some(fs::read_link(start).ok().filter(|start| start.is_absolute())?.join(path))
}
