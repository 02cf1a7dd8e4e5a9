//! Wakes a thread at a steady rate from a wait that has no timeout, as that for tracees has none.

use std::ffi::c_int;
use std::time::Duration;
use std::{io, mem, ptr};

use crate::error::check;

/// It is ignored by default, so giving it a handler that does nothing changes nothing else.
const SIGNAL: c_int = libc::SIGURG;

/// It belongs to the thread that started it.
pub(super) struct Alarm(libc::timer_t);

impl Alarm {
    /// `interval` is under a second.
    pub fn start(interval: Duration) -> io::Result<Self> {
        extern "C" fn wake(_: c_int) {}

        mask(libc::SIG_BLOCK);
        // SAFETY: the structures are plain data, for which zeroes are valid, and outlive the calls.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = wake as extern "C" fn(c_int) as usize;
            check(libc::sigaction(SIGNAL, &action, ptr::null_mut()))?;

            let mut event: libc::sigevent = mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
            event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_pid();
            let mut timer = ptr::null_mut();
            check(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer))?;
            let alarm = Self(timer);

            let mut times: libc::itimerspec = mem::zeroed();
            times.it_interval.tv_nsec = interval.subsec_nanos() as _;
            times.it_value = times.it_interval;
            check(libc::timer_settime(timer, 0, &times, ptr::null_mut()))?;
            Ok(alarm)
        }
    }

    /// Lets the alarm interrupt the system calls of `wait`, and no others.
    pub fn may_interrupt<T>(&self, wait: impl FnOnce() -> T) -> T {
        mask(libc::SIG_UNBLOCK);
        let outcome = wait();
        mask(libc::SIG_BLOCK);
        outcome
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // SAFETY: the timer exists, and is not used again.
        unsafe { libc::timer_delete(self.0) };
    }
}

fn mask(how: c_int) {
    // SAFETY: the set is plain data, and is emptied before it is used.
    unsafe {
        let mut signals = mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, SIGNAL);
        libc::pthread_sigmask(how, &signals, ptr::null_mut());
    }
}
