//! Pausing this program: its children stop, and so does its clock.

mod clock;
mod signals;

use std::sync::{Mutex, MutexGuard, PoisonError, Weak};

pub use self::clock::Instant;
pub(crate) use self::clock::Pauses;
pub use self::signals::{handle_pauses, ignores_signal};

/// Work that is paused this often is being throttled, and might never get through undisturbed.
const MOST_ATTEMPTS: usize = 10;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { pauses: 0, members: Vec::new() });

/// Work that goes on outside this process, and so must be told of a [`Pause`].
pub trait Pausable: Send + Sync {
    /// Stops the work, or lets it go on.
    fn set_paused(&self, is_paused: bool);
}

/// While one exists, [`Instant`] stands still and every supervisor's processes are stopped.
#[derive(Debug)]
#[must_use = "the pause ends when this is dropped"]
pub struct Pause(());

impl Pause {
    /// Returns once everything has been told to stop.
    pub fn begin() -> Self {
        let mut registry = registry();
        registry.pauses += 1;
        if registry.pauses == 1 {
            clock::set_running(false);
            registry.tell_all(true);
        }
        Self(())
    }

    /// Makes `member` part of every pause, for as long as it lives.
    pub fn include(member: Weak<dyn Pausable>) {
        let mut registry = registry();
        if let Some(member) = member.upgrade().filter(|_| registry.pauses > 0) {
            member.set_paused(true);
        }
        registry.members.retain(|member| member.strong_count() > 0);
        registry.members.push(member);
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        let mut registry = registry();
        registry.pauses -= 1;
        if registry.pauses == 0 {
            clock::set_running(true);
            registry.tell_all(false);
        }
    }
}

/// Repeats `measure` until no pause falls in it, up to ten times.
///
/// A program that was paused has lost its caches, and its own timers have run on. So neither its
/// figures nor its failure say anything about it.
pub fn without_pause<T>(mut measure: impl FnMut() -> T) -> T {
    for _ in 1..MOST_ATTEMPTS {
        let before = Pauses::so_far();
        let result = measure();
        if Pauses::so_far() == before {
            return result;
        }
    }
    measure()
}

struct Registry {
    pauses: usize,
    members: Vec<Weak<dyn Pausable>>,
}

impl Registry {
    fn tell_all(&self, is_paused: bool) {
        for member in self.members.iter().filter_map(Weak::upgrade) {
            member.set_paused(is_paused);
        }
    }
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}
