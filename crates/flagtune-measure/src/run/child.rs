//! Ownership of a running child.

use std::io;
use std::mem::{self, MaybeUninit};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use super::tree::Tree;
use crate::error::{failed, retry_interrupted};
use crate::finished::{Ending, Finished};
use crate::vfork::discard;

/// A child that has not been reaped. Dropping it kills its whole tree.
#[derive(Debug)]
pub(super) struct Child {
    pub tree: Tree,
}

impl Child {
    /// Waits for the leader of a tree that has been killed, and records its ending and what it used.
    pub fn reap(self, finished: &mut Finished) -> io::Result<()> {
        let pid = self.tree.leader.as_raw_pid();
        mem::forget(self);
        let mut status = 0;
        let mut usage = MaybeUninit::<libc::rusage>::uninit();
        // SAFETY: both pointers are valid for writing.
        retry_interrupted(|| unsafe { libc::wait4(pid, &mut status, 0, usage.as_mut_ptr()) })
            .map_err(|error| failed("cannot wait for a child (is SIGCHLD ignored?)", error))?;
        // SAFETY: a `wait4` that succeeds fills it in.
        let usage = unsafe { usage.assume_init() };
        let status = ExitStatus::from_raw(status);
        finished.ending = match status.signal() {
            Some(signal) => Ending::Signalled(signal),
            None => Ending::Exited(status.code().expect("a reaped child exited or was killed")),
        };
        finished.system = duration(usage.ru_stime);
        finished.cpu = duration(usage.ru_utime) + finished.system;
        finished.page_faults = (usage.ru_minflt + usage.ru_majflt) as u64;
        Ok(())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.tree.kill();
        discard(self.tree.leader);
    }
}

fn duration(time: libc::timeval) -> Duration {
    Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
}
