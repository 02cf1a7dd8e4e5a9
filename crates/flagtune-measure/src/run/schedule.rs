//! Decides which processes execute, which are stopped and which wait.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};

use super::tree::Tree;
use crate::pause::{Instant, Pausable};

#[derive(Debug)]
pub(super) struct Schedule {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    slots: usize,
    holds: usize,
    /// Unlike a hold, a pause stops measured runs too.
    is_paused: bool,
    deadline: Option<Instant>,
    cancelled: bool,
    /// Runs are numbered as they arrive; a lower number has the better claim to a slot.
    next_id: u64,
    /// Runs with lower numbers met a deadline, even if it has been moved since.
    expired_below: u64,
    waiting: BTreeMap<u64, Arc<Condvar>>,
    admitted: BTreeMap<u64, Job>,
}

#[derive(Debug)]
struct Job {
    foreground: bool,
    core: Option<usize>,
    /// `None` while it is being started.
    tree: Option<Tree>,
    stopped_since: Option<Instant>,
    stopped_for: Duration,
    bell: Arc<OwnedFd>,
}

/// What the schedule has to say to one run.
pub(super) struct Standing {
    pub is_expired: bool,
    pub deadline: Option<Instant>,
    pub is_stopped: bool,
    /// The time spent stopped so far.
    pub stopped_for: Duration,
}

impl Schedule {
    pub fn new(slots: usize) -> Self {
        Self { state: Mutex::new(State { slots, ..State::default() }), changed: Condvar::new() }
    }

    pub fn slots(&self) -> usize {
        self.lock().slots
    }

    pub fn is_cancelled(&self) -> bool {
        self.lock().cancelled
    }

    /// Waits for a slot. `None` if the deadline or a cancellation comes first.
    pub fn admit(&self, foreground: bool, core: Option<usize>) -> io::Result<Option<Slot<'_>>> {
        let turn = Arc::new(Condvar::new());
        let mut state = self.lock();
        let id = state.next_id;
        state.next_id += 1;
        state.waiting.insert(id, Arc::clone(&turn));
        while !(foreground && !state.is_paused || state.is_expired(id) || state.is_next(id)) {
            let left = state.deadline.map_or(Duration::MAX, |at| at - Instant::now());
            state = turn.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        state.waiting.remove(&id);
        state.call_next();
        if state.is_expired(id) {
            return Ok(None);
        }
        let bell = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let job = Job {
            foreground,
            core,
            tree: None,
            stopped_since: None,
            stopped_for: Duration::ZERO,
            bell: Arc::clone(&bell),
        };
        state.admitted.insert(id, job);
        state.share_slots();
        Ok(Some(Slot { schedule: self, id, bell }))
    }

    /// Returns once every background process has been told to stop, even one that was starting.
    pub fn hold(&self) {
        self.await_starts(self.update(|state| state.holds += 1), |job| !job.foreground);
    }

    pub fn release(&self) {
        drop(self.update(|state| state.holds -= 1));
    }

    pub fn set_deadline(&self, at: Option<Instant>) {
        let mut state = self.lock();
        if has_passed(state.deadline) || has_passed(at) {
            state.expired_below = state.next_id;
        }
        state.deadline = at;
        state.wake_all();
    }

    pub fn cancel(&self) {
        let mut state = self.lock();
        state.cancelled = true;
        state.wake_all();
    }

    /// Waits until none of the chosen jobs is still being started, and so out of a signal's reach.
    fn await_starts(&self, mut state: MutexGuard<'_, State>, is_chosen: impl Fn(&Job) -> bool) {
        while state.admitted.values().any(|job| is_chosen(job) && job.tree.is_none()) {
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn update(&self, change: impl FnOnce(&mut State)) -> MutexGuard<'_, State> {
        let mut state = self.lock();
        change(&mut state);
        state.share_slots();
        state.call_next();
        self.changed.notify_all();
        state
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pausable for Schedule {
    fn set_paused(&self, is_paused: bool) {
        let state = self.update(|state| state.is_paused = is_paused);
        state.wake_all();
        self.await_starts(state, |_| is_paused);
    }
}

impl State {
    fn is_expired(&self, id: u64) -> bool {
        self.cancelled || id < self.expired_below || has_passed(self.deadline)
    }

    fn is_next(&self, id: u64) -> bool {
        let is_first = self.waiting.keys().next() == Some(&id);
        is_first && self.holds == 0 && !self.is_paused && self.admitted.len() < self.slots
    }

    fn call_next(&self) {
        if let Some((&id, turn)) = self.waiting.first_key_value()
            && self.is_next(id)
        {
            turn.notify_one();
        }
    }

    fn wake_all(&self) {
        self.waiting.values().for_each(|turn| turn.notify_one());
        self.admitted.values().for_each(Job::ring);
    }

    /// Lets the oldest background processes run in the slots that measured runs leave.
    fn share_slots(&mut self) {
        let mut cores = BTreeSet::new();
        let measured = (self.admitted.values())
            .filter(|job| job.foreground && job.core.is_none_or(|core| cores.insert(core)))
            .count();
        let free = if self.holds == 0 { self.slots.saturating_sub(measured) } else { 0 };
        let mut free = 0..free;
        for job in self.admitted.values_mut() {
            job.set_running(!self.is_paused && (job.foreground || free.next().is_some()));
        }
    }
}

impl Job {
    fn set_running(&mut self, running: bool) {
        match (self.tree, self.stopped_since, running) {
            (Some(tree), None, false) => {
                self.stopped_since = Some(Instant::now());
                tree.stop();
            }
            (Some(tree), Some(since), true) => {
                self.stopped_since = None;
                self.stopped_for += since.elapsed();
                tree.resume();
                self.ring();
            }
            _ => {}
        }
    }

    fn ring(&self) {
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }
}

/// One run's place in the schedule. It must be dropped before the run's leader is reaped.
pub(super) struct Slot<'a> {
    schedule: &'a Schedule,
    pub id: u64,
    bell: Arc<OwnedFd>,
}

impl Slot<'_> {
    /// From now on the tree is stopped and resumed as the schedule needs.
    pub fn occupy(&self, tree: Tree) {
        drop(self.schedule.update(|state| {
            state.admitted.entry(self.id).and_modify(|job| job.tree = Some(tree));
        }));
    }

    /// Becomes readable when the standing should be read again.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    /// The standing at a time in the immediate past. Silences the bell.
    pub fn standing(&self, now: Instant) -> Standing {
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        let state = self.schedule.lock();
        let job = &state.admitted[&self.id];
        let this_stop = job.stopped_since.map(|since| now - since);
        Standing {
            is_expired: state.is_expired(self.id),
            deadline: state.deadline,
            is_stopped: this_stop.is_some(),
            stopped_for: job.stopped_for + this_stop.unwrap_or_default(),
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        drop(self.schedule.update(|state| drop(state.admitted.remove(&self.id))));
    }
}

fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|at| at <= Instant::now())
}
