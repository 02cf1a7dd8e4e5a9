//! Follows a run with ptrace.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::panic;
use std::sync::LazyLock;
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, RawPid, Signal, getpid, kill_process};
use rustix::thread::set_no_new_privs;

use super::access::{self, Filter};
use super::exec::path_given_to_exec;
use super::interrupter::Interrupter;
use super::ptrace::{self, Event};
use super::trace::Trace;
use crate::exit::Exit;
use crate::process::Probes;
use crate::vfork::{discard, vfork};

/// Whether this machine lets a run be followed with ptrace and seccomp. If not, a preloaded library
/// follows it, which sees only what dynamically linked programs ask of the C library.
pub fn can_trace() -> bool {
    static CAN_TRACE: LazyLock<bool> = LazyLock::new(|| {
        let Ok(tracer) = Tracer::start(Trace::new(&Probes::default(), None)) else { return false };
        let (filter, mut is_traced) = (Filter::new(false), false);
        let mut join = || {
            is_traced = tracer.gate.pass().is_ok()
                && set_no_new_privs(true).is_ok()
                && filter.install().is_ok();
        };
        // SAFETY: the child only makes system calls, on data that was prepared above.
        let child = unsafe { vfork(0, &mut join) };
        let has_followed = tracer.finish().is_ok();
        child.map(discard).is_ok() && is_traced && has_followed
    });
    *CAN_TRACE
}

/// A thread that traces one run.
pub(crate) struct Tracer {
    gate: Gate,
    /// That of the run's leader.
    pub exit: Exit,
    thread: JoinHandle<io::Result<Trace>>,
}

/// Holds a new child back until it is traced. The child sends its id, and gets an `errno` or 0.
pub(crate) struct Gate {
    child_end: UnixStream,
    tracer_end: UnixStream,
}

impl Gate {
    /// Called by the child, with its own copies of the descriptors. It does not allocate.
    pub fn pass(&self) -> io::Result<()> {
        // SAFETY: the child never uses or drops this copy. With it open, the child would wait for
        // ever if the tracer's process died.
        unsafe { libc::close(self.tracer_end.as_raw_fd()) };
        send(&self.child_end, getpid().as_raw_pid())?;
        match receive(&self.child_end)? {
            0 => Ok(()),
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    }
}

impl Drop for Gate {
    /// Ends a tracer whose child never came.
    fn drop(&mut self) {
        let _ = self.child_end.shutdown(Shutdown::Both);
    }
}

fn send(mut socket: &UnixStream, number: i32) -> io::Result<()> {
    socket.write_all(&number.to_ne_bytes())
}

fn receive(mut socket: &UnixStream) -> io::Result<i32> {
    let mut bytes = [0; 4];
    socket.read_exact(&mut bytes)?;
    Ok(i32::from_ne_bytes(bytes))
}

impl Tracer {
    pub(super) fn start(mut trace: Trace) -> io::Result<Self> {
        let (child_end, tracer_end) = UnixStream::pair()?;
        let socket = tracer_end.try_clone()?;
        let (exit, announcer) = Exit::announced()?;
        let thread = thread::Builder::new().spawn(move || {
            let _announcer = announcer;
            let leader = receive(&socket)?;
            let wants_exits = trace.peak_memory.is_some() || trace.glimpses.is_some();
            let seized = ptrace::seize(leader, wants_exits);
            send(&socket, seized.as_ref().err().and_then(io::Error::raw_os_error).unwrap_or(0))?;
            seized?;
            follow(leader, &mut trace)?;
            Ok(trace)
        })?;
        Ok(Self { gate: Gate { child_end, tracer_end }, exit, thread })
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// Waits for the leader's end.
    pub(super) fn finish(self) -> io::Result<Trace> {
        drop(self.gate);
        self.thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

/// Returns when the leader ends, and leaves it for its parent thread to reap.
fn follow(leader: RawPid, trace: &mut Trace) -> io::Result<()> {
    let mut interrupter = trace.glimpses.is_some().then(Interrupter::start).transpose()?;
    loop {
        let next = match interrupter.as_mut().zip(trace.glimpses.as_mut()) {
            Some((interrupter, glimpses)) => interrupter.next_event(glimpses),
            None => ptrace::next_event(),
        };
        let (pid, event) = match next {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            next => next?,
        };
        match event {
            Event::Spawned => {
                if let Ok(child) = ptrace::spawned_by(pid) {
                    trace.adopt(child, Some(pid));
                }
            }
            // A new task may report before the one that spawned it does.
            Event::Ready => trace.meet(pid),
            Event::Executed => trace.record_exec(pid, || path_given_to_exec(pid)),
            // The kernel skips the call of a tracee that has been killed.
            Event::Calling if !permits_call(trace, pid) => {
                for process in [pid, leader].into_iter().filter_map(Pid::from_raw) {
                    let _ = kill_process(process, Signal::KILL);
                }
            }
            Event::Exiting => trace.record_peak(pid),
            Event::Ended { succeeded } => {
                trace.record_end(pid, succeeded);
                if pid == leader {
                    trace.close();
                    return Ok(());
                }
            }
            Event::Calling | Event::Signalled(_) | Event::Suspended => {}
        }
        ptrace::release(pid, event);
    }
}

fn permits_call(trace: &Trace, pid: RawPid) -> bool {
    access::pending(pid).unwrap_or_default().iter().all(|access| trace.permits(access))
}
