//! One worker: a thread here, or a process elsewhere.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use flagtune_measure::{Pausable, Pause, Supervisor};

use crate::cluster::{Launch, Link, News};
use crate::config::Config;
use crate::error::Result;
use crate::worker::{self, Mailbox, Request};

/// How many times a lost worker is started again on its machine.
pub(super) const RESTARTS: usize = 2;

pub(crate) struct Member {
    pub name: String,
    /// It has reported its baseline, been accepted, and not gone since.
    pub is_ready: bool,
    is_gone: bool,
    place: Place,
}

enum Place {
    Here { mailbox: Mailbox, supervisor: Supervisor, thread: JoinHandle<()> },
    Elsewhere { link: Arc<SharedLink>, launch: Launch, restarts: usize },
}

/// A link that the thread which handles Ctrl-Z can use too.
struct SharedLink(Mutex<Link>);

impl SharedLink {
    fn lock(&self) -> MutexGuard<'_, Link> {
        self.0.lock().expect("no holder panics")
    }
}

impl Pausable for SharedLink {
    fn set_paused(&self, is_paused: bool) {
        self.lock().send(&Request::SetPaused(is_paused));
    }
}

impl Member {
    pub fn local(
        config: &Config,
        home: &Path,
        deliver: impl Fn(News) + Send + Sync + 'static,
    ) -> Result<Self> {
        let supervisor = config.supervisor()?;
        let (mailbox, inbox) = Mailbox::new();
        let (config, home, theirs) = (config.clone(), home.to_owned(), supervisor.clone());
        let thread = thread::spawn(move || {
            let serve = || {
                worker::serve(config, &theirs, &home, inbox, &|reply| deliver(News::Reply(reply)))
            };
            if panic::catch_unwind(AssertUnwindSafe(serve)).is_err() {
                deliver(News::Ended("it crashed".into()));
            }
        });
        Ok(Self::at("local".into(), Place::Here { mailbox, supervisor, thread }))
    }

    pub fn remote(
        launch: Launch,
        restarts: usize,
        config: &Config,
        deliver: impl Fn(News) + Send + 'static,
    ) -> Result<Self> {
        let link = Link::open(&launch, config, deliver)?;
        if restarts < RESTARTS {
            link.expect_at_once();
        }
        let link = Arc::new(SharedLink(Mutex::new(link)));
        Pause::include(Arc::<SharedLink>::downgrade(&link));
        Ok(Self::at(launch.name.clone(), Place::Elsewhere { link, launch, restarts }))
    }

    fn at(name: String, place: Place) -> Self {
        Self { name, is_ready: false, is_gone: false, place }
    }

    pub fn is_starting(&self) -> bool {
        !self.is_ready && !self.is_gone
    }

    pub fn is_gone(&self) -> bool {
        self.is_gone
    }

    pub fn send(&self, request: Request) {
        match &self.place {
            Place::Here { mailbox, .. } => mailbox.send(request),
            Place::Elsewhere { link, .. } => link.lock().send(&request),
        }
    }

    pub fn silence(&self) -> Duration {
        match &self.place {
            Place::Elsewhere { link, .. } if !self.is_gone => link.lock().silence(),
            _ => Duration::ZERO,
        }
    }

    /// How to start its successor, and the restarts left to that, if it deserves one.
    pub fn restart(&self) -> Option<(Launch, usize)> {
        match &self.place {
            Place::Elsewhere { launch, restarts, .. } if self.is_ready => {
                Some((launch.clone(), restarts.checked_sub(1)?))
            }
            _ => None,
        }
    }

    /// Tells it to end, without waiting.
    pub fn dismiss(&mut self) {
        (self.is_ready, self.is_gone) = (false, true);
        match &mut self.place {
            Place::Here { supervisor, .. } => supervisor.cancel(),
            Place::Elsewhere { link, .. } => link.lock().close(),
        }
    }

    pub fn await_end(self, deadline: Instant) {
        match self.place {
            Place::Here { mailbox, thread, .. } => {
                drop(mailbox);
                thread.join().expect("panics are caught");
            }
            Place::Elsewhere { link, .. } => link.lock().await_end(deadline),
        }
    }
}
