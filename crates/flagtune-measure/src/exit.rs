//! News of a child's exit, as a descriptor that can be polled beside its output.
//!
//! A pidfd would be one, but needs Linux 5.3. So a thread waits for the child, and announces it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};
use std::thread;

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::pause::Instant;

/// Becomes readable when a child has exited. The child is left for its owner to reap.
#[derive(Clone)]
pub(crate) struct Exit(Arc<News>);

struct News {
    bell: OwnedFd,
    time: OnceLock<Instant>,
}

/// Announces an exit when it is dropped, so that a thread that fails leaves nobody waiting.
pub(crate) struct Announcer(Exit);

impl Exit {
    /// For a child that some thread waits for already. That thread is to keep the announcer.
    pub fn announced() -> io::Result<(Self, Announcer)> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC)?;
        let exit = Self(Arc::new(News { bell, time: OnceLock::new() }));
        Ok((exit.clone(), Announcer(exit)))
    }

    /// For a child that this process does not trace. A traced one's every stop would end the wait.
    pub fn of(child: Pid) -> io::Result<Self> {
        let (exit, announcer) = Self::announced()?;
        thread::Builder::new().spawn(move || {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            // Whoever reaps the child meets the same error, and reports it.
            let _ = retry_on_intr(|| waitid(WaitId::Pid(child), options));
            drop(announcer);
        })?;
        Ok(exit)
    }

    /// When it happened, if it has.
    pub fn time(&self) -> Option<Instant> {
        self.0.time.get().copied()
    }
}

impl AsFd for Exit {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.bell.as_fd()
    }
}

impl Drop for Announcer {
    fn drop(&mut self) {
        let News { bell, time } = &*self.0.0;
        time.get_or_init(Instant::now);
        let _ = rustix::io::write(bell, &1u64.to_ne_bytes());
    }
}
