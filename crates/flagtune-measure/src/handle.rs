//! A way to signal one process that can never reach a later one with the same id.
//!
//! A pidfd is that, but needs Linux 5.3. The owner of a descriptor is held in the same way on every
//! kernel, and is sent a signal of our choice when the descriptor becomes readable.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{RawPid, Signal};

use crate::error::check;

/// It has this number on every architecture that Rust supports, but `libc` does not know it on all.
const F_SETSIG: c_int = 10;

/// Stands for the process that had an id when this was opened.
pub(crate) struct Handle {
    reader: OwnedFd,
    writer: OwnedFd,
}

impl Handle {
    pub fn open(pid: RawPid) -> io::Result<Self> {
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        let handle = Self { reader, writer };
        handle.set(libc::F_SETOWN, pid)?;
        Ok(handle)
    }

    /// Does nothing if the process is gone.
    pub fn signal(self, signal: Signal) -> io::Result<()> {
        self.set(F_SETSIG, signal.as_raw())?;
        self.set(libc::F_SETFL, libc::O_ASYNC)?;
        rustix::io::write(&self.writer, &[0])?;
        // Closing the pipe would send the signal again, perhaps late: a new child may have a copy.
        self.set(libc::F_SETFL, 0)
    }

    fn set(&self, command: c_int, value: c_int) -> io::Result<()> {
        // SAFETY: the descriptor is open, and these commands take a number.
        check(unsafe { libc::fcntl(self.reader.as_raw_fd(), command, value) }).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn only_a_handle_that_is_used_signals_its_process() {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let open = || Handle::open(child.id() as RawPid).unwrap();
        let (unused, used, late) = (open(), open(), open());
        drop(unused);
        used.signal(Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
        late.signal(Signal::KILL).unwrap();
    }
}
