//! Follows a run with ptrace, for the programs that it executes, the files that it uses and its
//! peak memory.
//!
//! The peak that `wait4` reports is of no use: exec folds the parent's memory into it. A process's
//! own peak can be read only while it lives, so each is stopped on its way out.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::panic;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, RawPid, Signal, getpid, kill_process};

use super::access::{self, Inspector};
use super::exec::{Exec, ExecFilter};
use super::ptrace::{self, Event};
use crate::exit::Exit;
use crate::machine::{field, kibibytes, status};
use crate::process::Probes;

/// A thread that traces one run.
pub(super) struct Tracer {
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
    pub fn start(probes: &Probes) -> io::Result<Self> {
        let (child_end, tracer_end) = UnixStream::pair()?;
        let socket = tracer_end.try_clone()?;
        let mut trace = Trace {
            keep: probes.trace_execs,
            inspector: probes.inspector.clone(),
            tasks: HashMap::new(),
            execs: Vec::new(),
            peak_memory: probes.peak_memory.then_some(0),
        };
        let (exit, announcer) = Exit::announced()?;
        let thread = thread::Builder::new().spawn(move || {
            let _announcer = announcer;
            let leader = receive(&socket)?;
            let seized = ptrace::seize(leader, trace.peak_memory.is_some());
            send(&socket, seized.as_ref().err().and_then(io::Error::raw_os_error).unwrap_or(0))?;
            seized?;
            trace.follow(leader)?;
            Ok(trace)
        })?;
        Ok(Self { gate: Gate { child_end, tracer_end }, exit, thread })
    }

    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// Waits for the leader's end.
    pub fn finish(self) -> io::Result<Trace> {
        drop(self.gate);
        self.thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

/// What has been seen of a run.
pub(super) struct Trace {
    keep: Option<ExecFilter>,
    inspector: Option<Arc<dyn Inspector>>,
    tasks: HashMap<RawPid, Task>,
    pub execs: Vec<Exec>,
    /// That of the largest process, if wanted.
    pub peak_memory: Option<u64>,
}

/// A live process or thread.
#[derive(Default)]
struct Task {
    /// The latest recorded exec by it or an ancestor.
    lineage: Option<usize>,
    /// Its own recorded execs.
    execs: Vec<usize>,
}

impl Trace {
    /// Returns when the leader ends, and leaves it for its parent thread to reap.
    fn follow(&mut self, leader: RawPid) -> io::Result<()> {
        loop {
            let (pid, event) = ptrace::next_event()?;
            match event {
                Event::Spawned => {
                    if let Ok(child) = ptrace::spawned_by(pid) {
                        self.adopt(child, Some(pid));
                    }
                }
                // A new task may report before the one that spawned it does.
                Event::Ready if !self.tasks.contains_key(&pid) => self.adopt(pid, spawner(pid)),
                Event::Executed => self.record_exec(pid),
                // The kernel skips the call of a tracee that has been killed.
                Event::Calling if !self.permits_call(pid) => {
                    for process in [pid, leader].into_iter().filter_map(Pid::from_raw) {
                        let _ = kill_process(process, Signal::KILL);
                    }
                }
                Event::Exiting => {
                    self.peak_memory = self.peak_memory.max(kibibytes(&status(pid), "VmHWM"));
                }
                Event::Ended { succeeded } => {
                    self.record_end(pid, succeeded);
                    if pid == leader {
                        let strays: Vec<_> = self.tasks.keys().copied().collect();
                        strays.into_iter().for_each(|stray| self.record_end(stray, false));
                        return Ok(());
                    }
                }
                Event::Calling | Event::Ready | Event::Signalled(_) | Event::Suspended => {}
            }
            ptrace::release(pid, event);
        }
    }

    fn permits_call(&self, pid: RawPid) -> bool {
        let Some(inspector) = &self.inspector else { return true };
        access::pending(pid).unwrap_or_default().iter().all(|access| inspector.permits(access))
    }

    fn adopt(&mut self, child: RawPid, spawner: Option<RawPid>) {
        let lineage = spawner.and_then(|spawner| self.tasks.get(&spawner)?.lineage);
        self.tasks.entry(child).or_insert(Task { lineage, execs: Vec::new() });
    }

    fn record_exec(&mut self, pid: RawPid) {
        let Some(keep) = self.keep else { return };
        let task = self.tasks.entry(pid).or_default();
        // A process cannot be read if it has just been killed, or if its program is execute-only.
        if let Ok(Some(exec)) = Exec::observe(pid, task.lineage, keep) {
            task.lineage = Some(self.execs.len());
            task.execs.push(self.execs.len());
            self.execs.push(exec);
        }
    }

    fn record_end(&mut self, pid: RawPid, succeeded: bool) {
        for index in self.tasks.remove(&pid).unwrap_or_default().execs {
            self.execs[index].succeeded = succeeded;
            self.execs[index].wall = self.execs[index].started.elapsed();
        }
    }
}

/// The process of a new thread, or the parent of a new process.
fn spawner(pid: RawPid) -> Option<RawPid> {
    let status = status(pid);
    let id = |name| field(&status, name)?.parse().ok();
    id("Tgid").filter(|&process| process != pid).or_else(|| id("PPid"))
}
