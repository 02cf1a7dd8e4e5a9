//! Children that borrow the caller's memory until they exec or exit.
//!
//! `std::process::Command` falls back to `fork` as soon as a child needs any set-up of its own,
//! and `fork` takes time in proportion to the caller's memory. This takes constant time.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};
use std::{io, ptr};

use rustix::process::{Pid, WaitOptions, waitpid};

use crate::error::check;

const STACK_WORDS: usize = 8 << 10;

/// The children's stack. Its lock also prevents ETXTBSY: a child holds copies of all our
/// descriptors until it closes them, perhaps one that wrote the program that the next will run.
static STACK: Mutex<[u128; STACK_WORDS]> = Mutex::new([0; STACK_WORDS]);

/// Runs `body` in a new process with every signal blocked, and returns its id once it has exec'd
/// or ended. `flags` are added to those of `clone`.
///
/// # Safety
///
/// `body` shares this thread's memory and thread-locals, and may be killed at any point. It must
/// not allocate, take locks or panic.
pub(crate) unsafe fn vfork(flags: c_int, mut body: &mut dyn FnMut()) -> io::Result<Pid> {
    extern "C" fn enter(body: *mut c_void) -> c_int {
        // SAFETY: this is the pointer given to `clone`, whose caller is suspended meanwhile.
        unsafe { (*body.cast::<&mut dyn FnMut()>())() };
        0
    }

    let mut stack = STACK.lock().unwrap_or_else(PoisonError::into_inner);
    let flags = flags | libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    let (mut all, mut previous) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each signal set is written before it is read. The stack is aligned, and is ours
    // until the child has left it. No handler can run on it, since signals are blocked.
    let pid = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), previous.as_mut_ptr());
        let top = stack.as_mut_ptr_range().end.cast();
        let pid = check(libc::clone(enter, top, flags, (&raw mut body).cast()));
        libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), ptr::null_mut());
        pid
    }?;
    Ok(Pid::from_raw(pid).expect("clone returns a positive id"))
}

/// Collects a child that ended without an exec.
pub(crate) fn discard(child: Pid) {
    let _ = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
}
