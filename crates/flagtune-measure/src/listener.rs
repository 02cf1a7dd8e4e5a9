//! A thread that empties the kernel's event queues while a process runs.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread::{self, JoinHandle};
use std::{io, iter, panic};

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::io::retry_on_intr;

/// Something that gathers events from descriptors.
pub(crate) trait Listen: Send + 'static {
    fn sources(&self) -> Vec<BorrowedFd<'_>>;
    /// Takes in what is waiting, without blocking.
    fn drain(&mut self) -> io::Result<()>;
}

/// Drains whenever a source is ready, and once more at the end. Dropping it ends the thread.
#[derive(Debug)]
pub(crate) struct Listener<T> {
    stop: Stop,
    thread: JoinHandle<io::Result<T>>,
}

#[derive(Debug)]
struct Stop(OwnedFd);

impl Drop for Stop {
    fn drop(&mut self) {
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

impl<T: Listen> Listener<T> {
    pub fn start(mut gatherer: T) -> io::Result<Self> {
        let stop = eventfd(0, EventfdFlags::CLOEXEC)?;
        let stopped = stop.try_clone()?;
        let thread = thread::Builder::new().spawn(move || {
            loop {
                let sources = iter::once(stopped.as_fd()).chain(gatherer.sources());
                let mut sources: Vec<_> =
                    sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
                retry_on_intr(|| poll(&mut sources, None))?;
                let is_last = !sources[0].revents().is_empty();
                gatherer.drain()?;
                if is_last {
                    return Ok(gatherer);
                }
            }
        })?;
        Ok(Self { stop: Stop(stop), thread })
    }

    pub fn finish(self) -> io::Result<T> {
        drop(self.stop);
        self.thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}
