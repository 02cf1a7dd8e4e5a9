//! Children that borrow the caller's memory until they exec or exit.
//!
//! `std::process::Command` falls back to `fork` as soon as a child needs any set-up of its own,
//! and `fork` takes time in proportion to the caller's memory. This takes constant time.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};
use std::{io, ptr};

use rustix::process::{Pid, WaitOptions, waitpid};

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
        let pid = clone(enter, top, flags, (&raw mut body).cast());
        libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), ptr::null_mut());
        pid
    }?;
    Ok(Pid::from_raw(pid).expect("clone returns a positive id"))
}

type Entry = extern "C" fn(*mut c_void) -> c_int;

/// Does what glibc's `clone` does. Before glibc 2.25 that one has the child overwrite the thread id
/// in the memory that it shares with the caller, whose thread then cannot be joined.
///
/// # Safety
///
/// `stack` is the aligned top of memory that only the child uses, and `enter` can take `argument`.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
unsafe fn clone(
    enter: Entry,
    stack: *mut c_void,
    flags: c_int,
    argument: *mut c_void,
) -> io::Result<c_int> {
    let flags = i64::from(flags);
    let result: i64;
    // SAFETY: the child never leaves this block, and the caller only makes a system call in it.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "syscall",
            "test rax, rax",
            "jnz 2f",
            "mov rdi, r13",
            "call r12",
            "mov edi, eax",
            "mov eax, {exit}",
            "syscall",
            "2:",
            exit = const libc::SYS_exit,
            inout("rax") libc::SYS_clone => result,
            in("rdi") flags,
            in("rsi") stack,
            in("r12") enter,
            in("r13") argument,
            out("rcx") _,
            out("r11") _,
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "svc 0",
            "cbnz x0, 2f",
            "mov x0, x10",
            "blr x9",
            "mov x8, {exit}",
            "svc 0",
            "2:",
            exit = const libc::SYS_exit,
            in("x8") libc::SYS_clone,
            inout("x0") flags => result,
            in("x1") stack,
            in("x9") enter,
            in("x10") argument,
        );
    }
    let result = result as c_int;
    if result < 0 { Err(io::Error::from_raw_os_error(-result)) } else { Ok(result) }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
unsafe fn clone(
    enter: Entry,
    stack: *mut c_void,
    flags: c_int,
    argument: *mut c_void,
) -> io::Result<c_int> {
    // SAFETY: the caller vouches for the stack and the argument.
    crate::error::check(unsafe { libc::clone(enter, stack, flags, argument) })
}

/// Collects a child that ended without an exec.
pub(crate) fn discard(child: Pid) {
    let _ = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
}
