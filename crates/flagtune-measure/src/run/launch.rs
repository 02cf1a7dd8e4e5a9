//! Turns a [`Process`] into a running child.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString, c_char, c_uint};
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};
use std::time::{Duration, Instant};
use std::{env, io, iter, ptr, thread};

use rustix::process::{Resource, Rlimit, chdir, getrlimit, setrlimit, setsid};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::thread::{CpuSet, sched_setaffinity, set_no_new_privs};

use super::child::Child;
use super::tree::{Tag, Tree};
use crate::error::failed;
use crate::fence::Fence;
use crate::probe::{Filter, Follower};
use crate::process::Process;
use crate::vfork::{discard, vfork};

/// Where programs are looked for if `PATH` is not set.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// A fork made outside this crate may briefly hold a new program open for writing.
const BUSY_RETRIES: u32 = 100;
const BUSY_PAUSE: Duration = Duration::from_millis(2);

/// The child's standard streams; `/dev/null` where there is none.
#[derive(Clone, Copy, Default)]
pub(super) struct Streams<'a> {
    pub input: Option<&'a OwnedFd>,
    pub output: Option<&'a OwnedFd>,
    pub error: Option<&'a OwnedFd>,
}

/// How far a child got.
#[derive(Clone, Copy)]
enum Step {
    SetUp,
    BeTraced,
    JoinView,
    EnterFolder,
    BeInspected,
}

/// Starts the process in a session of its own, and returns once it has exec'd.
pub(super) fn launch(
    process: &Process,
    streams: Streams<'_>,
    tag: Tag,
    follower: Option<&Follower>,
) -> io::Result<Child> {
    let program = process.program.display();
    let cannot_run = |error| failed(format!("cannot run {program}"), error);
    let command = Command::prepare(process, follower).map_err(cannot_run)?;
    let null = OwnedFd::from(File::options().read(true).write(true).open("/dev/null")?);

    let gate = match follower {
        Some(Follower::Tracer(tracer)) => Some(tracer.gate()),
        Some(Follower::Agent(_)) | None => None,
    };
    let inspector = process.probes.inspector.as_ref();
    let filter = gate.and(inspector).map(|inspector| Filter::new(inspector.follows_reads()));
    let cores = process.core.map(only_core).transpose().map_err(cannot_run)?;

    let mut step = Step::SetUp;
    let mut started = Instant::now();
    let mut start = || -> io::Result<Infallible> {
        tag.wear();
        setsid()?;
        forbid_core_dumps();
        cores.iter().try_for_each(|cores| sched_setaffinity(None, cores))?;
        dup2_stdin(streams.input.or(process.input.as_deref()).unwrap_or(&null).as_fd())?;
        dup2_stdout(streams.output.unwrap_or(&null).as_fd())?;
        dup2_stderr(streams.error.unwrap_or(&null).as_fd())?;
        if let Some(gate) = gate {
            step = Step::BeTraced;
            gate.pass()?;
        }
        if let Some(view) = &process.view {
            step = Step::JoinView;
            view.join()?;
        }
        if let Some(cwd) = &command.cwd {
            step = Step::EnterFolder;
            chdir(cwd.as_c_str())?;
        }
        if inspector.is_some() {
            step = Step::BeInspected;
            // A program that gained privileges could not be filtered, and would not load the agent.
            set_no_new_privs(true)?;
            filter.iter().try_for_each(Filter::install)?;
        }
        step = Step::SetUp;
        process.fence.iter().try_for_each(Fence::enter)?;
        close_other_descriptors();
        reset_signals();
        Err(command.exec(&mut started))
    };
    let mut failure = None;
    // SAFETY: the child only makes system calls, on data that was prepared above.
    let leader = unsafe { vfork(0, &mut || failure = start().err()) }.map_err(cannot_run)?;

    let Some(error) = failure else { return Ok(Child { tree: Tree { leader, tag, started } }) };
    discard(leader);
    Err(match (step, &command.cwd) {
        (Step::BeTraced, _) => {
            let needs =
                "needs ptrace, which a debugger, a sandbox or kernel.yama.ptrace_scope may forbid";
            failed(format!("cannot follow {program}: that {needs}"), error)
        }
        (Step::BeInspected, _) => failed(
            format!("cannot follow the files that {program} uses: that needs seccomp"),
            error,
        ),
        (Step::JoinView, _) => failed(format!("cannot run {program} in its private view"), error),
        (Step::EnterFolder, Some(cwd)) => {
            failed(format!("cannot run {program} in {}", cwd.to_string_lossy()), error)
        }
        _ => cannot_run(error),
    })
}

/// Everything that an exec needs, made in advance because the child cannot allocate.
struct Command {
    /// Where the program may be. Only the child can tell, from inside its view.
    paths: Vec<CString>,
    args: CStrings,
    env: CStrings,
    cwd: Option<CString>,
}

impl Command {
    fn prepare(process: &Process, follower: Option<&Follower>) -> io::Result<Self> {
        let mut env = environment(process);
        if let Some(Follower::Agent(agent)) = follower {
            agent.add_to(&mut env);
        }
        let paths = if process.program.is_empty() || process.program.as_bytes().contains(&b'/') {
            vec![PathBuf::from(&process.program)]
        } else {
            let search = env.get(OsStr::new("PATH")).map_or(OsStr::new(DEFAULT_PATH), |path| path);
            env::split_paths(search).map(|folder| folder.join(&process.program)).collect()
        };
        // Joining a view moves a process to the root, so there the folder is always named in full.
        let cwd = match (&process.cwd, &process.view) {
            (Some(cwd), _) => Some(path::absolute(cwd)?),
            (None, Some(_)) => Some(env::current_dir()?),
            (None, None) => None,
        };
        let assignments = env.into_iter().map(|(mut name, value)| {
            name.extend([OsStr::new("="), &value]);
            name
        });
        Ok(Self {
            paths: paths.iter().map(c_string).collect::<io::Result<_>>()?,
            args: CStrings::new(iter::once(&process.program).chain(&process.args))?,
            env: CStrings::new(assignments)?,
            cwd: cwd.map(c_string).transpose()?,
        })
    }

    /// Tries each path as `execvp` does, noting the time of each attempt. Returns only on failure.
    fn exec(&self, attempted: &mut Instant) -> io::Error {
        let mut reason = libc::ENOENT;
        for path in &self.paths {
            let mut retries = 0..BUSY_RETRIES;
            loop {
                *attempted = Instant::now();
                // SAFETY: the strings end in NUL and the lists in a null pointer.
                unsafe { libc::execve(path.as_ptr(), self.args.as_ptr(), self.env.as_ptr()) };
                let error = io::Error::last_os_error();
                match error.raw_os_error() {
                    Some(libc::ETXTBSY) if retries.next().is_some() => thread::sleep(BUSY_PAUSE),
                    Some(libc::ENOENT | libc::ENOTDIR) => break,
                    Some(libc::EACCES) => {
                        reason = libc::EACCES;
                        break;
                    }
                    _ => return error,
                }
            }
        }
        io::Error::from_raw_os_error(reason)
    }
}

/// A list of strings in the form that `execve` takes.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl CStrings {
    fn new(strings: impl Iterator<Item = impl AsRef<OsStr>>) -> io::Result<Self> {
        let owned = strings.map(c_string).collect::<io::Result<Vec<_>>>()?;
        let pointers = owned.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { pointers, _owned: owned })
    }

    fn as_ptr(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}

fn only_core(core: usize) -> io::Result<CpuSet> {
    if core >= CpuSet::MAX_CPU {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut cores = CpuSet::new();
    cores.set(core);
    Ok(cores)
}

fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}

fn environment(process: &Process) -> BTreeMap<OsString, OsString> {
    let mut env = if process.clear_env { BTreeMap::new() } else { env::vars_os().collect() };
    for (name, value) in &process.env {
        match value {
            Some(value) => env.insert(name.clone(), value.clone()),
            None => env.remove(name),
        };
    }
    env
}

/// A limit of 0 does not stop dumps that are piped to a crash reporter; 1 stops every kind.
fn forbid_core_dumps() {
    // This fails only if the hard limit is already 0.
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(1), ..getrlimit(Resource::Core) });
}

/// Close-on-exec acts only after the parent has been let go, too late to spare the next child
/// ETXTBSY. Before Linux 5.9 this call fails, and close-on-exec has to do.
fn close_other_descriptors() {
    // SAFETY: the child has its own descriptor table, and uses none of these again.
    unsafe { libc::syscall(libc::SYS_close_range, 3, c_uint::MAX, 0) };
}

/// Keeps our handlers from running in the child, and what we ignore (SIGPIPE) from being ignored.
fn reset_signals() {
    let mut none = MaybeUninit::uninit();
    // SAFETY: the child has its own table of handlers, and the set is written before it is read.
    unsafe {
        for signal in 1..=libc::SIGRTMAX() {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut());
    }
}
