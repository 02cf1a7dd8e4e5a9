//! The owner of every child process.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;
use std::{fmt, io};

use super::agent_library::agent_library;
use super::capture::Capture;
use super::launch::{Streams, launch};
use super::monitor::monitor;
use super::schedule::Schedule;
use super::tree::{Family, Tree};
use super::watchdog::Watchdog;
use crate::finished::{Ending, Finished};
use crate::pause::{Instant, Pause, Pauses};
use crate::probe::Instruments;
use crate::process::Process;
use crate::steal::Ticks;

/// Runs processes for any number of threads. Clones share the same slots.
///
/// A process ends with all its descendants, even those that left its group or session. If this
/// program is killed, a watchdog kills them.
#[derive(Clone, Debug)]
pub struct Supervisor(Arc<Shared>);

/// Hears of each process that a [`Supervisor`] was given, once it has ended and has been timed.
pub trait ProcessLog: fmt::Debug + Send + Sync {
    /// `outcome` is what [`Supervisor::run`] is about to return.
    fn record(&self, process: &Process, outcome: &io::Result<Finished>);
}

#[derive(Debug)]
struct Shared {
    log: RwLock<Option<Box<dyn ProcessLog>>>,
    schedule: Arc<Schedule>,
    family: Family,
    _watchdog: Watchdog,
}

impl Supervisor {
    /// A supervisor under which at most `slots` processes execute at once, each with its
    /// descendants.
    ///
    /// # Errors
    ///
    /// If `slots` is 0, or `/bin/sh` cannot be started.
    pub fn new(slots: usize) -> io::Result<Self> {
        if slots == 0 {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "at least one job is needed"));
        }
        let family = Family::random();
        let watchdog = Watchdog::start(family)?;
        let schedule = Arc::new(Schedule::new(slots));
        Pause::include(Arc::<Schedule>::downgrade(&schedule));
        Ok(Self(Arc::new(Shared { log: RwLock::default(), schedule, family, _watchdog: watchdog })))
    }

    /// How many processes may execute at once.
    pub fn slots(&self) -> usize {
        self.0.schedule.slots()
    }

    /// Tells `log` of every process from now on, in place of any earlier log.
    pub fn log_to(&self, log: impl ProcessLog + 'static) {
        *self.0.log.write().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(log));
    }

    /// Runs a process to its end. Background processes get slots in the order that they ask.
    ///
    /// # Errors
    ///
    /// Only if it cannot start, or a probe cannot be set up.
    pub fn run(&self, process: &Process) -> io::Result<Finished> {
        self.run_and_tell(process, drop)
    }

    /// The same, but `on_start` is given the process once it runs.
    pub(super) fn run_and_tell(
        &self,
        process: &Process,
        on_start: impl FnOnce(Tree),
    ) -> io::Result<Finished> {
        let outcome = self.run_unlogged(process, on_start);
        if let Some(log) = &*self.0.log.read().unwrap_or_else(PoisonError::into_inner) {
            log.record(process, &outcome);
        }
        outcome
    }

    fn run_unlogged(&self, process: &Process, on_start: impl FnOnce(Tree)) -> io::Result<Finished> {
        let counters = process.probes.counters.len();
        // Declared before the slot, so that on every path the slot is given up first.
        let child;
        let Some(slot) = self.0.schedule.admit(process.foreground, process.core)? else {
            return Ok(Finished::empty(Ending::Cancelled, counters));
        };
        let instruments = Instruments::attach(&process.probes, agent_library)?;
        let mut captures =
            [Capture::new(process.limits.output)?, Capture::new(process.limits.output)?];
        let [output, error] = captures.each_ref().map(|capture| Some(&capture.writer));
        let streams = Streams { input: None, output, error };
        let ticks = process.foreground.then(Ticks::so_far);
        let pauses = Pauses::so_far();
        child =
            launch(process, streams, self.0.family.tag(slot.id), instruments.follower.as_ref())?;
        let exit = instruments.await_exit(child.tree.leader)?;
        slot.occupy(child.tree);
        on_start(child.tree);

        let started = pauses.convert(child.tree.started);
        let observed = monitor(process, &child.tree, &exit, started, &slot, &mut captures)?;
        child.tree.kill();
        let ticks = ticks.map(|earlier| (Ticks::so_far(), earlier));
        drop(slot);
        for capture in &mut captures {
            while capture.read()? {}
        }
        let flooded = captures.iter().any(Capture::is_flooded).then_some(Ending::Flooded);
        let [stdout, stderr] = captures.map(Capture::into_bytes);
        let mut finished =
            Finished { stdout, stderr, ..Finished::empty(Ending::Cancelled, counters) };
        instruments.collect(&mut finished)?;
        child.reap(&mut finished)?;

        Ok(Finished {
            ending: observed.cut_short.or(flooded).unwrap_or(finished.ending),
            wall: observed.wall,
            stolen: ticks
                .map_or(Duration::ZERO, |(now, then)| now.stolen_from(finished.cpu, &then)),
            peak_memory: finished.peak_memory.map(|largest| largest.max(observed.resident_bytes)),
            ..finished
        })
    }

    /// Stops the background processes, and starts no more of them, until every guard is dropped.
    pub fn hold(&self) -> Hold {
        self.0.schedule.hold();
        Hold(self.clone())
    }

    /// At that time running and waiting processes end as [`Ending::Cancelled`], as do later ones
    /// until the deadline is moved.
    pub fn set_deadline(&self, at: Option<Instant>) {
        self.0.schedule.set_deadline(at);
    }

    /// Ends every process as [`Ending::Cancelled`], now and for good. It takes a lock, so call it
    /// from an ordinary thread, not a signal handler.
    pub fn cancel(&self) {
        self.0.schedule.cancel();
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.schedule.is_cancelled()
    }
}

/// Keeps background processes stopped; see [`Supervisor::hold`].
#[derive(Debug)]
#[must_use = "background processes resume when this is dropped"]
pub struct Hold(Supervisor);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.schedule.release();
    }
}
