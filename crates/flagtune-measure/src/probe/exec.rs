//! Programs that a traced process executed.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, ResolveFlags, open, openat2};
use rustix::io::Errno;
use rustix::process::RawPid;

use crate::machine::{read, stat_field};
use crate::pause::Instant;
use crate::response::{READ_WITHOUT_WAITING, expand_with, regular};

/// Where `env_end` is among the fields of `/proc/PID/stat` that follow the name.
const ENV_END_FIELD: usize = 48;

/// Chooses which executed programs to record, by their [`Exec::program`].
pub type ExecFilter = fn(&Path) -> bool;

/// One execution of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exec {
    /// The path given to exec, made absolute, with no links resolved. For a script it is the
    /// script's, not the interpreter's.
    pub program: PathBuf,
    /// Whether the command gave a folder for it, so that it was not looked for on `PATH`.
    pub is_named_by_path: bool,
    /// The arguments after the program's name, with `@file` ones expanded as they were then.
    pub args: Vec<OsString>,
    /// The working folder, as the process saw it.
    pub cwd: PathBuf,
    /// The whole environment.
    pub env: Vec<(OsString, OsString)>,
    /// The index of the nearest recorded ancestor, or of what this process was before the exec.
    pub parent: Option<usize>,
    /// Whether the process went on to exit with status 0.
    pub succeeded: bool,
    /// When the exec was seen.
    pub started: Instant,
    /// From the exec to the end of the process.
    pub wall: Duration,
}

impl Exec {
    /// Describes a process that is held just after its exec of the path `given`, if `keep` wants it.
    pub(super) fn observe(
        pid: RawPid,
        given: &OsStr,
        parent: Option<usize>,
        keep: ExecFilter,
    ) -> io::Result<Option<Self>> {
        let process = PathBuf::from(format!("/proc/{pid}"));
        let cwd = fs::read_link(process.join("cwd"))?;
        let program: PathBuf = cwd.join(given).components().collect();
        if !keep(&program) {
            return Ok(None);
        }

        let open = |path: &Path| open_as_seen_by(pid, &cwd.join(path));
        let mut start = [0; 2];
        let has_start = open(&program).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        let command_line = fs::read(process.join("cmdline"))?;
        let mut words = strings(&command_line);
        let is_named_by_path = words.next().is_some_and(|name| name.as_bytes().contains(&b'/'));
        if has_start && start == *b"#!" {
            // The kernel has put the interpreter, and perhaps its option, before the script's path.
            words.find(|&word| word == given);
        }
        let args = expand_with(words.map(OsStr::to_owned).collect(), open);
        let env = strings(&fs::read(process.join("environ"))?).filter_map(variable).collect();
        Ok(Some(Self {
            program,
            is_named_by_path,
            args,
            cwd,
            env,
            parent,
            succeeded: false,
            started: Instant::now(),
            wall: Duration::ZERO,
        }))
    }
}

/// `exe` has its links resolved and `argv[0]` may be anything, but the kernel also leaves the path
/// itself on the new stack, right after the environment; `AT_EXECFN` points to it.
pub(super) fn path_given_to_exec(pid: RawPid) -> io::Result<OsString> {
    let stat = read(format!("/proc/{pid}/stat"));
    let address = stat_field(&stat, ENV_END_FIELD).ok_or(io::ErrorKind::NotFound)?;
    let mut bytes = [0; libc::PATH_MAX as usize];
    let length = File::open(format!("/proc/{pid}/mem"))?.read_at(&mut bytes, address)?;
    Ok(strings(&bytes[..length]).next().unwrap_or_default().to_owned())
}

/// Opens an absolute path, and follows its links, in the view that the process has.
pub(super) fn open_as_seen_by(pid: RawPid, path: &Path) -> io::Result<File> {
    let root = PathBuf::from(format!("/proc/{pid}/root"));
    let flags = READ_WITHOUT_WAITING;
    regular(match openat2(File::open(&root)?, path, flags, Mode::empty(), ResolveFlags::IN_ROOT) {
        // Before Linux 5.6, or in a container as old; absolute links then lead out of the view.
        Err(Errno::NOSYS | Errno::PERM) => {
            open(root.join(path.strip_prefix("/").unwrap_or(path)), flags, Mode::empty())
        }
        opened => opened,
    }?)
}

/// The strings in a block where each ends in NUL.
fn strings(block: &[u8]) -> impl Iterator<Item = &OsStr> {
    let terminated = block.split_inclusive(|&byte| byte == 0);
    terminated.map(|string| OsStr::from_bytes(string.strip_suffix(b"\0").unwrap_or(string)))
}

fn variable(assignment: &OsStr) -> Option<(OsString, OsString)> {
    let mut parts = assignment.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    Some((parts.next()?.into(), parts.next()?.into()))
}
