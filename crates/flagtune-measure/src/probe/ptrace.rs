//! The little of ptrace that following a tree of processes needs.
//!
//! The tracer is the thread that calls [`seize`]; the other functions are for that thread alone.

use std::ffi::{c_int, c_ulong, c_void};
use std::{io, mem, ptr};

use rustix::process::RawPid;

use crate::error::check;

/// Only this thread's tracees, threads included, and never another thread's children.
const OWN_TRACEES: c_int = libc::__WALL | libc::__WNOTHREAD;

/// Why a tracee needs attention.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// It started a process or a thread, which is traced too.
    Spawned,
    Executed,
    /// Its seccomp filter has stopped it just before a system call.
    Calling,
    /// It is about to exit, and still has its memory.
    Exiting,
    /// It is about to receive this signal.
    Signalled(c_int),
    /// Job control stopped it.
    Suspended,
    /// It is new, job control resumed it, or it was [interrupted](interrupt).
    Ready,
    Ended {
        succeeded: bool,
    },
}

/// Traces a process and its future descendants, which are killed when this thread ends.
pub(super) fn seize(pid: RawPid, report_exits: bool) -> io::Result<()> {
    let options = libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEVFORK
        | libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEEXEC
        | libc::PTRACE_O_TRACESECCOMP
        | libc::PTRACE_O_EXITKILL
        | if report_exits { libc::PTRACE_O_TRACEEXIT } else { 0 };
    // SAFETY: this request touches no memory of ours.
    check(unsafe {
        libc::ptrace(libc::PTRACE_SEIZE, pid, ptr::null::<c_void>(), options as usize)
    })?;
    Ok(())
}

/// Waits for an event. The same one is reported again until it is given to [`release`].
///
/// A signal to this thread ends the wait with `Interrupted`.
pub(super) fn next_event() -> io::Result<(RawPid, Event)> {
    let info = wait(libc::P_ALL, 0, libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT)?;
    // SAFETY: `waitid` fills in the variant for SIGCHLD, which has these fields.
    let (pid, status) = unsafe { (info.si_pid(), info.si_status()) };
    if info.si_code != libc::CLD_TRAPPED {
        return Ok((
            pid,
            Event::Ended { succeeded: info.si_code == libc::CLD_EXITED && status == 0 },
        ));
    }
    let event = match (status >> 8, status & 0xff) {
        (0, signal) => Event::Signalled(signal),
        (libc::PTRACE_EVENT_EXEC, _) => Event::Executed,
        (libc::PTRACE_EVENT_SECCOMP, _) => Event::Calling,
        (libc::PTRACE_EVENT_EXIT, _) => Event::Exiting,
        (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Event::Ready,
        (libc::PTRACE_EVENT_STOP, _) => Event::Suspended,
        _ => Event::Spawned,
    };
    Ok((pid, event))
}

/// The id of what a tracee has just [spawned](Event::Spawned).
pub(super) fn spawned_by(pid: RawPid) -> io::Result<RawPid> {
    let mut id: c_ulong = 0;
    // SAFETY: this request writes one unsigned long.
    check(unsafe {
        libc::ptrace(libc::PTRACE_GETEVENTMSG, pid, ptr::null::<c_void>(), &raw mut id)
    })?;
    Ok(id as RawPid)
}

/// Makes a tracee stop soon, with no signal that it could notice.
pub(super) fn interrupt(pid: RawPid) {
    // SAFETY: this request touches no memory of ours.
    unsafe { libc::ptrace(libc::PTRACE_INTERRUPT, pid, ptr::null::<c_void>(), 0usize) };
}

/// The general registers of a stopped tracee. A 32-bit program's have another form, and are refused.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) fn registers(pid: RawPid) -> io::Result<libc::user_regs_struct> {
    // SAFETY: it is plain data, for which zeroes are valid.
    let mut registers: libc::user_regs_struct = unsafe { mem::zeroed() };
    let size = size_of_val(&registers);
    let mut buffer = libc::iovec { iov_base: (&raw mut registers).cast(), iov_len: size };
    // SAFETY: this request writes no more than the buffer's length.
    check(unsafe {
        libc::ptrace(libc::PTRACE_GETREGSET, pid, libc::NT_PRSTATUS as usize, &raw mut buffer)
    })?;
    if buffer.iov_len == size { Ok(registers) } else { Err(io::ErrorKind::Unsupported.into()) }
}

/// Lets the tracee do what it would have done untraced.
///
/// This fails only if it was killed meanwhile, which the next event will say.
pub(super) fn release(pid: RawPid, event: Event) {
    let (request, signal) = match event {
        Event::Ended { .. } => return drop(wait(libc::P_PID, pid, libc::WEXITED)),
        Event::Suspended => (libc::PTRACE_LISTEN, 0),
        Event::Signalled(signal) => (libc::PTRACE_CONT, signal),
        _ => (libc::PTRACE_CONT, 0),
    };
    // SAFETY: these requests touch no memory of ours.
    unsafe { libc::ptrace(request, pid, ptr::null::<c_void>(), signal as usize) };
}

fn wait(kind: libc::idtype_t, id: RawPid, options: c_int) -> io::Result<libc::siginfo_t> {
    // SAFETY: it is plain data, for which zeroes are valid.
    let mut info = unsafe { mem::zeroed() };
    let options = options | OWN_TRACEES;
    // SAFETY: `info` is valid for writing.
    check(unsafe { libc::waitid(kind, id as libc::id_t, &mut info, options) })?;
    Ok(info)
}
