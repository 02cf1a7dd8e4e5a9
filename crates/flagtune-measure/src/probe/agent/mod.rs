//! Follows a run where ptrace is forbidden, through a library that is preloaded into its processes.
//!
//! That library, the *agent*, sees only calls of the C library. A statically linked program does not
//! load it, so the inspector is asked before one starts.

mod message;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::mem;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};

use object::read::elf::{FileHeader, ProgramHeader};
use object::{NativeEndian, ReadCache, ReadRef, elf};
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Pid, RawPid, Signal};
use tempfile::TempDir;

use super::access::{Access, Action, absolute};
use super::exec::open_as_seen_by;
use super::glimpse::Glimpse;
use super::mapping::Mapping;
use super::trace::Trace;
use crate::finished::Finished;
use crate::handle::Handle;
use crate::listener::{Listen, Listener};
use message::{Message, REFUSED, WANTS_READS, WANTS_SAMPLES, WANTS_WRITES};

/// The agent, in C.
pub(crate) const SOURCE: &str = include_str!("agent.c");

const PRELOAD_VARIABLE: &str = "LD_PRELOAD";

/// Answers the agent in the processes of one run.
pub(crate) struct Agent {
    /// The run's own name for the library, from which that finds the socket.
    library: PathBuf,
    leader: Sender<Handle>,
    listener: Listener<Server>,
    _folder: TempDir,
}

impl Agent {
    /// `compiled` is the library, in a private folder.
    pub(super) fn start(compiled: &Path, trace: Trace) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(compiled.parent().unwrap_or(compiled))?;
        let library = folder.path().join("flagtune-agent.so");
        fs::hard_link(compiled, &library)?;
        let socket = UnixListener::bind(library.with_added_extension("socket"))?;
        socket.set_nonblocking(true)?;
        let (leader, awaited_leader) = mpsc::channel();
        let server = Server { socket, trace, library: library.canonicalize()?, awaited_leader };
        Ok(Self { library, leader, listener: Listener::start(server)?, _folder: folder })
    }

    /// Makes a process with this environment load the agent, after any libraries of the user's.
    pub fn add_to(&self, env: &mut BTreeMap<OsString, OsString>) {
        let libraries = env.entry(PRELOAD_VARIABLE.into()).or_default();
        libraries.push(if libraries.is_empty() { "" } else { ":" });
        libraries.push(&self.library);
    }

    /// Names the process that is killed if an access is refused.
    pub(super) fn lead(&self, leader: Pid) -> io::Result<()> {
        // A server that has failed says so at the finish.
        let _ = self.leader.send(Handle::open(leader.as_raw_pid())?);
        Ok(())
    }

    /// Gives what was seen, and takes the agent's own traces out of that and of `finished`.
    pub(super) fn finish(self, finished: &mut Finished) -> io::Result<Trace> {
        let mut trace = self.listener.finish()?.trace;
        trace.close();
        let library = self.library.as_os_str().as_bytes();
        trace.execs.iter_mut().for_each(|exec| remove_preload(&mut exec.env, library));
        remove_complaints(&mut finished.stderr, library);
        Ok(trace)
    }
}

/// A recorded command may be run again, when this run's library has gone.
fn remove_preload(env: &mut Vec<(OsString, OsString)>, library: &[u8]) {
    let Some(index) = env.iter().position(|(name, _)| name == PRELOAD_VARIABLE) else { return };
    let (name, libraries) = env.remove(index);
    let libraries = libraries.as_bytes().split(|byte| b": ".contains(byte));
    let others = libraries.filter(|other| *other != library && !other.is_empty());
    let others = Vec::from_iter(others.map(OsStr::from_bytes)).join(OsStr::new(":"));
    env.extend((!others.is_empty()).then_some((name, others)));
}

/// The loader says that it cannot load the library on another node, or in an emulated program.
fn remove_complaints(stderr: &mut Vec<u8>, library: &[u8]) {
    let opening = [b"ERROR: ld.so: object '", library].concat();
    while let Some(start) = memchr::memmem::find(stderr, &opening) {
        let end = memchr::memchr(b'\n', &stderr[start..]).map_or(stderr.len(), |at| start + at + 1);
        stderr.drain(start..end);
    }
}

struct Server {
    socket: UnixListener,
    trace: Trace,
    /// Canonical.
    library: PathBuf,
    awaited_leader: Receiver<Handle>,
}

impl Listen for Server {
    fn sources(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.socket.as_fd()]
    }

    fn drain(&mut self) -> io::Result<()> {
        loop {
            match self.socket.accept() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                // This fails only if the process has been killed meanwhile.
                accepted => drop(self.answer(accepted?.0)),
            }
        }
    }
}

impl Server {
    fn answer(&mut self, mut line: UnixStream) -> io::Result<()> {
        let (pid, mut bytes) = (socket_peercred(&line)?.pid.as_raw_pid(), Vec::new());
        line.read_to_end(&mut bytes)?;
        if Message::parse(&bytes).is_none_or(|message| self.permits(pid, message)) {
            return line.write_all(&[self.wanted()]);
        }
        // The leader goes first, or it would see a child fail and carry on. Only one refusal gets it.
        if let Ok(leader) = mem::replace(&mut self.awaited_leader, mpsc::channel().1).recv() {
            leader.signal(Signal::KILL)?;
        }
        line.write_all(&[REFUSED])
    }

    fn wanted(&self) -> u8 {
        let Trace { inspector, glimpses, .. } = &self.trace;
        let bit = |bit, is_wanted: bool| bit * u8::from(is_wanted);
        bit(WANTS_WRITES, inspector.is_some())
            | bit(WANTS_READS, self.follows_reads())
            | bit(WANTS_SAMPLES, glimpses.is_some())
    }

    fn follows_reads(&self) -> bool {
        self.trace.inspector.as_ref().is_some_and(|inspector| inspector.follows_reads())
    }

    /// Takes in a message, and says whether its process may go on.
    fn permits(&mut self, pid: RawPid, message: Message) -> bool {
        match message {
            Message::Started(given) => {
                self.trace.meet(pid);
                self.trace.record_exec(pid, || Ok(given.into()));
            }
            Message::Launching(path) => {
                if let Some(program) = absolute(pid, libc::AT_FDCWD, path)
                    && open_as_seen_by(pid, &program)
                        .is_ok_and(|file| !would_load_agent(&program, file))
                {
                    self.trace.peak_memory = None;
                    let inspector = self.trace.inspector.as_ref();
                    return inspector.is_none_or(|it| it.permits_unfollowed(&program));
                }
            }
            Message::Exiting { succeeded } => {
                self.report_loaded_files(pid);
                self.trace.record_peak(pid);
                self.trace.record_end(pid, succeeded);
            }
            Message::Sampled { cpu, address, snapshot } => {
                if let Some(glimpses) = &mut self.trace.glimpses {
                    let snapshot = glimpses.wants_stacks.then_some(snapshot);
                    glimpses.add(&Glimpse { process: pid, address, snapshot }, cpu);
                }
            }
            Message::Using { action, folder, path } => {
                let path = absolute(pid, folder, path);
                return path.is_none_or(|path| self.trace.permits(&Access { path, action }));
            }
        }
        true
    }

    /// The loader opens libraries without the C library, so they are found in the process's memory.
    fn report_loaded_files(&self, pid: RawPid) {
        if self.follows_reads() {
            let files = Mapping::all_of(pid).into_iter().filter_map(|mapping| mapping.file);
            for file in files.filter(|file| **file != self.library) {
                self.trace.permits(&Access { path: file.to_path_buf(), action: Action::Read });
            }
        }
    }
}

/// A script's interpreter is taken to load it. So is the loader itself, which `ldd` runs.
fn would_load_agent(program: &Path, file: File) -> bool {
    let contents = &ReadCache::new(file);
    let has_loader = || {
        let header = elf::FileHeader64::<NativeEndian>::parse(contents).ok()?;
        let segments = header.program_headers(NativeEndian, contents).ok()?;
        Some(segments.iter().any(|segment| segment.p_type(NativeEndian) == elf::PT_INTERP))
    };
    contents.read_bytes_at(0, 4) != Ok(&elf::ELFMAG)
        || program.file_name().is_some_and(|name| name.as_bytes().starts_with(b"ld-linux"))
        || has_loader() == Some(true)
}
