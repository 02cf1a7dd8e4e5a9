//! The signals of job control.
//!
//! SIGTSTP and SIGCONT are blocked rather than handled. A handler runs at some time on some thread,
//! but a blocked signal is pending from the moment that it is sent. So a thread that wakes from a
//! stop learns of it before it reads the clock, and a SIGCONT that follows close on a SIGTSTP
//! cancels it, as it would in any other program.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, OwnedFd};
use std::time::Duration;
use std::{io, ptr, thread};

use libc::{SIG_BLOCK, SIG_UNBLOCK, SIGCONT, SIGTSTP};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Instant, Pause, clock};

/// How often the clock is read, and so how closely the start of a SIGSTOP is known.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// The time that other threads get to send word of a pause to other machines.
const TIME_TO_PASS_IT_ON: Duration = Duration::from_millis(50);

/// Makes Ctrl-Z [pause](Pause) everything before it stops this program, and makes [`Instant`] leave
/// out a SIGSTOP too. Call it once, before any thread is started.
///
/// # Errors
///
/// If no thread or descriptor can be had.
pub fn handle_pauses() -> io::Result<()> {
    // SAFETY: the set is initialised.
    let requests = match unsafe { libc::signalfd(-1, &only(SIGTSTP), libc::SFD_CLOEXEC) } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and nothing else owns it.
        descriptor => unsafe { OwnedFd::from_raw_fd(descriptor) },
    };
    mask(SIG_BLOCK, SIGTSTP);
    mask(SIG_BLOCK, SIGCONT);
    thread::Builder::new().name("pauses".into()).spawn(move || {
        clock::watch_for_stops();
        loop {
            if poll(&mut [PollFd::new(&requests, PollFlags::IN)], Some(&TICK)) == Ok(1) {
                let _pause = Pause::begin();
                thread::sleep(TIME_TO_PASS_IT_ON);
                // The signal is still pending, so the program stops here until it is continued.
                mask(SIG_UNBLOCK, SIGTSTP);
                mask(SIG_BLOCK, SIGTSTP);
            }
            Instant::now();
        }
    })?;
    Ok(())
}

/// Whether this program ignores a signal, as it does SIGHUP under `nohup`.
pub fn ignores_signal(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only writes to `action`, for which zeros are valid too.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Whether the program has been continued since the last call.
pub(super) fn take_sigcont() -> bool {
    let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the set and the timeout are initialised, and no details are asked for.
    unsafe { libc::sigtimedwait(&only(SIGCONT), ptr::null_mut(), &at_once) == SIGCONT }
}

fn mask(how: c_int, signal: c_int) {
    // SAFETY: the set is initialised, and the old mask is not asked for.
    unsafe { libc::pthread_sigmask(how, &only(signal), ptr::null_mut()) };
}

fn only(signal: c_int) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), signal);
        set.assume_init()
    }
}
