//! Makes a command meet the limits of another machine, with seccomp filters.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::ffi::{c_int, c_long};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, apply_filter,
};

/// The user and group `nobody`.
const NOBODY: u32 = 65534;

/// Every call since Linux 5.1 has one of these numbers, on every architecture.
const NEW_CALLS: std::ops::Range<c_long> = 424..512;

/// Something that a machine may not have, or may forbid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denied {
    /// Every system call that Linux 4.18 lacks, which includes Landlock's.
    NewCalls,
    /// `perf_event_open`, as on Ubuntu and in Docker.
    PerfEvents,
    /// `ptrace`, as with `kernel.yama.ptrace_scope=3`.
    Ptrace,
    /// Landlock.
    Landlock,
    /// User namespaces, as in most containers.
    UserNamespaces,
    /// `flock` and the locks of `fcntl`, which fail with this error. Lustre's is `ENOSYS`.
    FileLocks(c_int),
}

/// A system call is refused if it meets any of its rules, or has none.
type Calls = BTreeMap<c_long, Vec<SeccompRule>>;

impl Denied {
    fn filter(self) -> BpfProgram {
        let always = |call| (call, Vec::new());
        let (calls, error): (Calls, _) = match self {
            Self::NewCalls => (NEW_CALLS.map(always).collect(), libc::ENOSYS),
            Self::PerfEvents => ([always(libc::SYS_perf_event_open)].into(), libc::EACCES),
            Self::Ptrace => ([always(libc::SYS_ptrace)].into(), libc::EPERM),
            Self::Landlock => ([always(libc::SYS_landlock_create_ruleset)].into(), libc::ENOSYS),
            Self::UserNamespaces => {
                let flag = libc::CLONE_NEWUSER;
                let with_flag =
                    |call| (call, vec![rule(0, SeccompCmpOp::MaskedEq(flag as u64), flag)]);
                ([libc::SYS_clone, libc::SYS_unshare].map(with_flag).into(), libc::EPERM)
            }
            Self::FileLocks(error) => {
                let classic = [libc::F_GETLK, libc::F_SETLK, libc::F_SETLKW];
                let newer = [libc::F_OFD_GETLK, libc::F_OFD_SETLK, libc::F_OFD_SETLKW];
                let commands = classic.into_iter().chain(newer);
                let rules = commands.map(|command| rule(1, SeccompCmpOp::Eq, command)).collect();
                ([always(libc::SYS_flock), (libc::SYS_fcntl, rules)].into(), error)
            }
        };
        let architecture = ARCH.try_into().expect("a supported processor");
        let refusal = SeccompAction::Errno(error as u32);
        let filter = SeccompFilter::new(calls, SeccompAction::Allow, refusal, architecture);
        filter.and_then(BpfProgram::try_from).expect("a valid filter")
    }
}

fn rule(argument: u8, test: SeccompCmpOp, value: c_int) -> SeccompRule {
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64)
        .and_then(|condition| SeccompRule::new(vec![condition]))
        .expect("a valid rule")
}

/// The user and group that [`deny`] changes to. There is none unless the tests run as root.
pub fn unprivileged_id() -> Option<u32> {
    // SAFETY: `geteuid` has no preconditions.
    (unsafe { libc::geteuid() } == 0).then_some(NOBODY)
}

/// Makes `command` and its descendants run without root's privileges, and without these things.
pub fn deny(command: &mut Command, denied: &[Denied]) {
    if let Some(id) = unprivileged_id() {
        command.uid(id).gid(id);
    }
    let filters: Vec<_> = denied.iter().map(|denied| denied.filter()).collect();
    let apply = move || {
        filters.iter().try_for_each(|it| apply_filter(it).map_err(|_| io::Error::last_os_error()))
    };
    // SAFETY: between fork and exec it only makes system calls, and allocates nothing.
    unsafe { command.pre_exec(apply) };
}
