//! Finds and signals all the descendants of a child.
//!
//! Process groups are not enough: ninja, `timeout`, `mpirun` and daemons leave them, and cgroups
//! need privileges. So each child is tagged with a unique soft value of `RLIMIT_LOCKS`, which Linux
//! has ignored since 2.4.25. Every descendant inherits it, whatever its group, parent or
//! environment, and one cheap system call reads it.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};
use std::{fs, io, ptr, thread};

use rustix::process::{
    Pid, RawPid, Resource, Rlimit, Signal, geteuid, getrlimit, kill_process_group, setrlimit,
};

use crate::handle::Handle;
use crate::machine::{field, kibibytes, read, status};

/// A tag is a family's nine digits, then nine of the run's.
const NINE_DIGITS: u64 = 1_000_000_000;
/// Past this many ids, listing `/proc` is cheaper than trying each.
const MOST_IDS_TO_TRY: RawPid = 2048;
/// Process ids cannot come full circle in this time.
const NO_WRAP: Duration = Duration::from_secs(1);
/// How long killed processes get to disappear. One that is stuck in a driver may never do so.
const DYING: Duration = Duration::from_secs(2);
/// How often they are looked for meanwhile.
const DYING_INTERVAL: Duration = Duration::from_micros(200);

/// What the tags of one supervisor have in common.
#[derive(Clone, Copy, Debug)]
pub(super) struct Family(u64);

impl Family {
    pub fn random() -> Self {
        let lowest = NINE_DIGITS / 10;
        Self(lowest + RandomState::new().hash_one(()) % (NINE_DIGITS - lowest))
    }

    pub fn tag(self, run: u64) -> Tag {
        Tag(self.0 * NINE_DIGITS + run % NINE_DIGITS)
    }

    /// A basic regular expression that matches `/proc/PID/limits` of the family's processes.
    pub fn pattern(self) -> String {
        format!(r"^Max file locks  *{}[0-9]\{{9\}} ", self.0)
    }
}

/// The mark on every process of one run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tag(u64);

impl Tag {
    /// Marks the calling process. Under a finite hard limit that fails, and signals then reach
    /// only the leader's process group.
    pub fn wear(self) {
        let limit = Rlimit { current: Some(self.0), ..getrlimit(Resource::Locks) };
        let _ = setrlimit(Resource::Locks, limit);
    }

    fn is_on(self, pid: RawPid) -> bool {
        let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: with no new limit, the call only writes to `limit`.
        let result = unsafe { libc::prlimit64(pid, libc::RLIMIT_LOCKS, ptr::null(), &mut limit) };
        if result == 0 {
            return limit.rlim_cur == self.0;
        }
        // Root in a container may not ask that of a server that has changed its user.
        let is_hidden = io::Error::last_os_error().raw_os_error() == Some(libc::EPERM);
        let is_listed = || {
            let limits = read(format!("/proc/{pid}/limits"));
            let locks = limits.lines().find_map(|line| line.strip_prefix("Max file locks"));
            locks.and_then(|it| it.split_whitespace().next()?.parse().ok()) == Some(self.0)
        };
        is_hidden && geteuid().is_root() && is_listed()
    }

    /// Whether it is on a process with this id. The ids of its further threads do not count.
    fn is_on_process(self, pid: RawPid) -> bool {
        // SAFETY: this call touches no memory, and with signal 0 it sends nothing.
        self.is_on(pid) && unsafe { libc::syscall(libc::SYS_tgkill, pid, pid, 0) } == 0
    }

    /// Signals a process if it is tagged, and says whether it was. The tag is read again once the
    /// handle is open, so the handle cannot be that of a stranger who had the id before or after.
    fn signal(self, pid: RawPid, signal: Signal) -> bool {
        self.is_on_process(pid)
            && Handle::open(pid)
                .is_ok_and(|handle| self.is_on(pid) && handle.signal(signal).is_ok())
    }
}

/// A child and its descendants. It may be signalled only until the leader is reaped, since after
/// that the id of its group could be a stranger's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tree {
    pub leader: Pid,
    pub tag: Tag,
    pub started: Instant,
}

impl Tree {
    pub fn stop(&self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        // One pass is enough, as stopped processes start no others.
        let _ = kill_process_group(self.leader, Signal::CONT);
        for pid in self.possible_descendants() {
            self.tag.signal(pid, Signal::CONT);
        }
    }

    /// Kills every process, and waits until they are dead.
    pub fn kill(&self) {
        let killed = self.signal(Signal::KILL);
        let (leader, give_up) = (self.leader.as_raw_pid(), Instant::now() + DYING);
        for pid in killed.into_iter().chain([leader]) {
            while (pid == leader || self.tag.is_on(pid))
                && is_alive(pid)
                && Instant::now() < give_up
            {
                thread::sleep(DYING_INTERVAL);
            }
        }
    }

    fn signal(&self, signal: Signal) -> BTreeSet<RawPid> {
        let _ = kill_process_group(self.leader, signal);
        self.signal_descendants(signal)
    }
}

/// These go by the tag alone, so they are safe even after the leader has been reaped.
impl Tree {
    /// Those that are alive.
    pub fn descendants(&self) -> impl Iterator<Item = RawPid> {
        self.possible_descendants().filter(|&pid| self.has_alive(pid))
    }

    pub fn terminate(&self, pid: RawPid) {
        self.tag.signal(pid, Signal::TERM);
    }

    pub fn kill_descendants(&self) {
        self.signal_descendants(Signal::KILL);
    }

    pub fn has_alive(&self, pid: RawPid) -> bool {
        self.tag.is_on_process(pid) && is_alive(pid)
    }

    /// Repeats until no new descendant turns up, as one may fork before the signal reaches it.
    fn signal_descendants(&self, signal: Signal) -> BTreeSet<RawPid> {
        let mut reached = BTreeSet::new();
        loop {
            let before = reached.len();
            for pid in self.possible_descendants() {
                if !reached.contains(&pid) && self.tag.signal(pid, signal) {
                    reached.insert(pid);
                }
            }
            if reached.len() == before {
                return reached;
            }
        }
    }

    fn possible_descendants(&self) -> impl Iterator<Item = RawPid> {
        let leader = self.leader.as_raw_pid();
        let newest = if self.started.elapsed() < NO_WRAP { newest_id() } else { None };
        ids_between(Some(leader), newest).into_iter().filter(move |&pid| pid != leader)
    }
}

/// Follows a tree's memory. Each count tries only the ids that were given out since the last but
/// one, so its cost does not grow with the number of other processes on the machine.
pub(super) struct Census {
    tag: Tag,
    members: BTreeSet<RawPid>,
    /// The newest id at each of the last two counts. A process has its id a moment before it can
    /// be seen, so each id is tried twice.
    newest: [Option<RawPid>; 2],
}

impl Census {
    pub fn new(tree: &Tree) -> Self {
        let leader = tree.leader.as_raw_pid();
        Self { tag: tree.tag, members: BTreeSet::from([leader]), newest: [Some(leader); 2] }
    }

    pub fn resident_bytes(&mut self) -> u64 {
        let newest = newest_id();
        let recent = ids_between(self.newest[0], newest);
        self.newest = [self.newest[1], newest];
        self.members.retain(|&pid| self.tag.is_on(pid));
        self.members.extend(recent.into_iter().filter(|&pid| self.tag.is_on_process(pid)));
        let resident = |&pid| kibibytes(&status(pid), "VmRSS");
        self.members.iter().filter_map(resident).sum()
    }
}

/// A process shows as a zombie once its first thread has ended, while others may still run.
fn is_alive(pid: RawPid) -> bool {
    let status = status(pid);
    let is_running = field(&status, "State").is_some_and(|state| !state.starts_with(['Z', 'X']));
    is_running || field(&status, "Threads").is_some_and(|count| !matches!(count, "0" | "1"))
}

fn newest_id() -> Option<RawPid> {
    read("/proc/sys/kernel/ns_last_pid").trim().parse().ok()
}

/// Ids that include those of all the processes that started after one id, up to another.
fn ids_between(after: Option<RawPid>, newest: Option<RawPid>) -> Vec<RawPid> {
    match after.zip(newest) {
        Some((after, newest)) if (0..MOST_IDS_TO_TRY).contains(&(newest - after)) => {
            (after + 1..=newest).collect()
        }
        _ => {
            let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
        }
    }
}
