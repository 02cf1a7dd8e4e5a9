//! The registers of a stopped tracee.

use std::fs::File;

use rustix::process::RawPid;

pub(super) struct Registers {
    pub address: u64,
    pub frame: u64,
    pub link: u64,
    pub stack: u64,
    pub origin: Origin,
}

/// What a thread was doing when it was told to stop.
pub(super) enum Origin {
    UserSpace,
    SystemCall,
    /// Its instruction had begun: it met a page fault, or it is a long one that copies memory.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    Unfinished,
}

impl Registers {
    #[cfg(target_arch = "x86_64")]
    pub fn of(thread: RawPid, _memory: &File) -> Option<Self> {
        const RESUME_FLAG: u64 = 1 << 16;

        let all = super::ptrace::registers(thread).ok()?;
        let origin = if all.orig_rax.cast_signed() >= 0 {
            Origin::SystemCall
        } else if all.eflags & RESUME_FLAG != 0 {
            Origin::Unfinished
        } else {
            Origin::UserSpace
        };
        Some(Self { address: all.rip, frame: all.rbp, link: 0, stack: all.rsp, origin })
    }

    #[cfg(target_arch = "aarch64")]
    pub fn of(thread: RawPid, memory: &File) -> Option<Self> {
        use std::os::unix::fs::FileExt;

        const SUPERVISOR_CALL: [u8; 4] = 0xd400_0001_u32.to_le_bytes();

        let all = super::ptrace::registers(thread).ok()?;
        // A call that will be made again is still ahead, and any other is just behind.
        let mut code = [0; 8];
        let is_at_call = memory.read_exact_at(&mut code, all.pc.wrapping_sub(4)).is_ok()
            && code.as_chunks().0.contains(&SUPERVISOR_CALL);
        let origin = if is_at_call { Origin::SystemCall } else { Origin::UserSpace };
        Some(Self {
            address: all.pc,
            frame: all.regs[29],
            link: all.regs[30],
            stack: all.sp,
            origin,
        })
    }

    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    pub fn of(_thread: RawPid, _memory: &File) -> Option<Self> {
        None
    }
}
