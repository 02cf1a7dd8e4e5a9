//! Attends one running child until it exits or meets a limit.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::capture::Capture;
use super::schedule::Slot;
use super::tree::{Census, Tree};
use crate::exit::Exit;
use crate::finished::Ending;
use crate::pause::Instant;
use crate::process::Process;

/// How often memory is counted when it is being measured.
const MEASURING_INTERVAL: Duration = Duration::from_millis(50);
/// And when it is only limited. Most compiles and runs end sooner, and so cost no count at all.
const LIMITING_INTERVAL: Duration = Duration::from_millis(250);

/// While a process stays far below its limit, the interval doubles up to this.
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);

/// What was seen of a child.
pub(super) struct Observed {
    /// Why it must be killed; `None` if it ended by itself.
    pub cut_short: Option<Ending>,
    pub wall: Duration,
    /// The most that its processes were seen to hold at one time.
    pub resident_bytes: u64,
}

/// Sleeps until there is output, an exit, word from the schedule or a limit to check.
pub(super) fn monitor(
    process: &Process,
    tree: &Tree,
    exit: &Exit,
    started: Instant,
    slot: &Slot<'_>,
    captures: &mut [Capture; 2],
) -> io::Result<Observed> {
    let limits = process.limits;
    let mut census = Census::new(tree);
    let mut resident_bytes = 0;
    let follows_memory = limits.memory.is_some() || process.probes.peak_memory;
    let mut interval =
        if process.probes.peak_memory { MEASURING_INTERVAL } else { LIMITING_INTERVAL };
    let mut next_census = follows_memory.then(|| started + interval);
    let mut alarm = Some(started);

    let (cut_short, ended) = loop {
        let [stdout, stderr] = captures.each_ref().map(|capture| capture.reader.as_fd());
        let mut sources = [exit.as_fd(), slot.bell(), stdout, stderr]
            .map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
        let timeout = alarm.and_then(|at| Timespec::try_from(at - Instant::now()).ok());
        match poll(&mut sources, timeout.as_ref()) {
            Err(Errno::INTR) => continue,
            result => result?,
        };
        let now = Instant::now();
        let [_, rang, readable @ ..] = sources.map(|source| !source.revents().is_empty());
        if let Some(exited) = exit.time() {
            break (None, exited);
        }

        for (capture, _) in captures.iter_mut().zip(readable).filter(|(_, readable)| *readable) {
            capture.read()?;
        }
        if captures.iter().any(Capture::is_flooded) {
            break (Some(Ending::Flooded), now);
        }
        // Output alone never takes the schedule's lock, which could delay seeing the exit.
        if !rang && alarm.is_none_or(|at| now < at) {
            continue;
        }

        if next_census.is_some_and(|at| at <= now) {
            resident_bytes = census.resident_bytes().max(resident_bytes);
            if !process.probes.peak_memory {
                let is_far_below = limits.memory.is_some_and(|limit| resident_bytes < limit / 16);
                interval = if is_far_below {
                    LONGEST_INTERVAL.min(2 * interval)
                } else {
                    LIMITING_INTERVAL
                };
            }
            next_census = Some(now + interval);
            if limits.memory.is_some_and(|limit| resident_bytes > limit) {
                break (Some(Ending::OutOfMemory), now);
            }
        }
        let standing = slot.standing(now);
        if standing.is_expired {
            break (Some(Ending::Cancelled), now);
        }
        let time_limit = limits.time.filter(|_| !standing.is_stopped);
        let time_up =
            time_limit.and_then(|time| (started + standing.stopped_for).checked_add(time));
        if time_up.is_some_and(|at| at <= now) {
            break (Some(Ending::TimedOut), now);
        }
        alarm = [time_up, standing.deadline, next_census].into_iter().flatten().min();
    };
    let wall = (ended - started).saturating_sub(slot.standing(ended).stopped_for);
    Ok(Observed { cut_short, wall, resident_bytes })
}
