//! Samples a traced run by stopping its running threads for a moment, about 1,000 times a second.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};
use std::{io, mem};

use rustix::param::clock_ticks_per_second;
use rustix::process::RawPid;

use super::alarm::Alarm;
use super::glimpse::{Glimpse, Glimpses};
use super::ptrace::{self, Event};
use super::registers::{Origin, Registers};
use super::stack::{COPIED_BYTES, Snapshot};
use crate::machine::{field, read, stat_field, status};

/// Out of step with anything that repeats at a round interval.
pub(super) const INTERVAL: Duration = Duration::from_nanos(1_003_003);

/// With many threads, rounds are spaced at this many times what it takes to look at them all.
const SPACING: u32 = 4;

/// Where these are among the fields of `stat` that follow the name.
const STATE_FIELD: usize = 0;
const FAULTS_FIELD: usize = 7;
const SYSTEM_TIME_FIELD: usize = 12;

/// It belongs to the tracer's thread.
pub(super) struct Interrupter {
    alarm: Alarm,
    threads: HashMap<RawPid, Thread>,
    last_round: Instant,
    next_round: Instant,
}

#[derive(Default)]
struct Thread {
    process: RawPid,
    /// If it has been told to stop, the time between that round and the one before.
    interrupted: Option<Duration>,
    /// Where it was last found in user space.
    glimpse: Option<Glimpse>,
    /// Its CPU time when it last stopped, and the part of that which no sample stands for yet.
    cpu: Duration,
    owed: Duration,
    /// The kernel's coarse count of its time there, rounded up, and how much has been put down to that.
    system: Duration,
    excused: Duration,
    faults: u64,
    /// Whether it had page faults between the last two rounds.
    is_faulting: bool,
}

impl Interrupter {
    pub fn start() -> io::Result<Self> {
        let (alarm, now) = (Alarm::start(INTERVAL)?, Instant::now());
        Ok(Self { alarm, threads: HashMap::new(), last_round: now, next_round: now })
    }

    /// Waits for a tracee's event as [`ptrace::next_event`] does, but only until the next round.
    pub fn next_event(&mut self, glimpses: &mut Glimpses) -> io::Result<(RawPid, Event)> {
        if Instant::now() >= self.next_round {
            self.interrupt_running();
        }
        let (id, event) = self.alarm.may_interrupt(ptrace::next_event)?;
        if let Event::Ended { .. } = event {
            self.threads.remove(&id);
            return Ok((id, event));
        }
        let thread = self.threads.entry(id).or_insert_with(|| Thread::new(id));
        // A stop for any other reason takes the place of the one that was asked for.
        match (thread.interrupted.take(), event) {
            (Some(interval), Event::Ready) => thread.sample(id, interval, glimpses),
            // On a busy machine, much more than a moment may have passed since the last round.
            (_, Event::Exiting) => {
                thread.charge(id, Duration::ZERO);
                thread.excuse_kernel_time();
                thread.settle(glimpses);
            }
            _ => {}
        }
        Ok((id, event))
    }

    /// A sleeping thread is left alone, since a stop would cut some waits short.
    fn interrupt_running(&mut self) {
        let started = Instant::now();
        for (&id, thread) in self.threads.iter_mut().filter(|(_, it)| it.interrupted.is_none()) {
            let stat = read(format!("/proc/{id}/task/{id}/stat"));
            if stat_field(&stat, STATE_FIELD) == Some('R') {
                ptrace::interrupt(id);
                let faults = stat_field(&stat, FAULTS_FIELD).unwrap_or(0);
                (thread.is_faulting, thread.faults) = (faults > thread.faults, faults);
                let ticks: u64 = stat_field(&stat, SYSTEM_TIME_FIELD).unwrap_or(0);
                thread.system = Duration::from_secs(ticks + 1) / clock_ticks_per_second() as u32;
                thread.interrupted = Some(started - self.last_round);
            }
        }
        self.last_round = started;
        self.next_round = started + (SPACING * started.elapsed()).max(INTERVAL / 2);
    }
}

impl Thread {
    fn new(id: RawPid) -> Self {
        let process = field(&status(id), "Tgid").and_then(|it| it.parse().ok()).unwrap_or(id);
        Self { process, ..Self::default() }
    }

    /// Gives the time that the stopped thread has used to the place where it is.
    fn sample(&mut self, id: RawPid, interval: Duration, glimpses: &mut Glimpses) {
        let is_first = self.cpu.is_zero();
        self.charge(id, interval);
        if is_first {
            // This makes up for a thread's last moments, and for threads too brief to be seen.
            self.owed = self.owed.max(INTERVAL);
        }
        match self.look(id, glimpses.wants_stacks) {
            None => self.excuse_kernel_time(),
            glimpse => {
                self.glimpse = glimpse;
                self.settle(glimpses);
            }
        }
    }

    /// A thread that waits for a core counts as running too, so its own clock says what it has used.
    /// `guess` serves on a kernel that does not keep that.
    fn charge(&mut self, id: RawPid, guess: Duration) {
        let clock = read(format!("/proc/{id}/schedstat"));
        let nanoseconds = clock.split(' ').next().and_then(|it| it.parse().ok());
        let cpu = nanoseconds.filter(|&it| it > 0).map_or(self.cpu + guess, Duration::from_nanos);
        self.owed += cpu.saturating_sub(self.cpu);
        self.cpu = cpu;
    }

    /// On a busy machine a thread mostly waits for its core in a system call. So being found there
    /// accounts for its time only as far as the kernel's own count agrees.
    fn excuse_kernel_time(&mut self) {
        let time = self.system.saturating_sub(self.excused).min(self.owed);
        self.owed -= time;
        self.excused += time;
    }

    fn settle(&mut self, glimpses: &mut Glimpses) {
        let owed = mem::take(&mut self.owed);
        self.glimpse.iter().for_each(|glimpse| glimpses.add(glimpse, owed));
    }

    /// Where the stopped thread is, unless it was at work in the kernel.
    fn look(&self, id: RawPid, with_stack: bool) -> Option<Glimpse> {
        let memory = File::open(format!("/proc/{id}/mem")).ok()?;
        let registers = Registers::of(id, &memory)?;
        match registers.origin {
            Origin::SystemCall => return None,
            Origin::Unfinished if self.is_faulting => return None,
            Origin::Unfinished | Origin::UserSpace => {}
        }
        let snapshot = with_stack.then(|| {
            let mut bytes = vec![0; COPIED_BYTES as usize];
            let length = memory.read_at(&mut bytes, registers.stack).unwrap_or(0);
            bytes.truncate(length);
            Snapshot::new(registers.frame, registers.link, registers.stack, bytes)
        });
        Some(Glimpse { process: self.process, address: registers.address, snapshot })
    }
}
