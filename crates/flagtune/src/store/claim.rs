//! A mark in a study's folder which says that a process is using it, and needs no file locks.
//!
//! Lustre is often mounted without locks, or with ones that hold only on their own node. So each
//! process makes a claim under its own name, and then looks for the claims of others. Of two that
//! start together, at least one sees the other's.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use flagtune_measure::{Identity, Janitor, Pausable, Pause};

/// The folder of claims, in the study's.
pub(crate) const CLAIMS: &str = "flagtune-claims";

/// A process on another machine cannot be looked for, so each renews its claim's time this often.
const RENEWAL: Duration = Duration::from_secs(2);

/// One that is not renewed for this long has been abandoned.
const SILENCE: Duration = Duration::from_secs(30);

/// No two machines' clocks are further apart than this, so an older claim need not be watched.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

/// A paused process cannot renew its claim, so it dates that this far ahead.
const LONGEST_PAUSE: Duration = Duration::from_secs(7 * 24 * 3600);

/// This process's claim. It is withdrawn when it is dropped.
pub(super) struct Claim {
    path: PathBuf,
    is_paused: Mutex<bool>,
    /// Dropping it ends the thread that renews the claim.
    _renewing: Sender<()>,
    _janitor: Janitor,
}

impl Claim {
    /// Fails with `AlreadyExists` if this process has one already.
    pub fn make(study: &Path) -> io::Result<Arc<Self>> {
        fs::create_dir_all(study.join(CLAIMS))?;
        let path = study.join(CLAIMS).join(Identity::own()?.to_string());
        fs::create_dir(&path)?;
        let (renewing, ended) = mpsc::channel();
        let janitor = Janitor::start(&path, None)?;
        let claim = Arc::new(Self {
            path,
            is_paused: Mutex::new(false),
            _renewing: renewing,
            _janitor: janitor,
        });
        Pause::include(Arc::<Self>::downgrade(&claim));
        let held = Arc::downgrade(&claim);
        thread::Builder::new().spawn(move || {
            while ended.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                held.upgrade().inspect(|claim| claim.renew(None));
            }
        })?;
        Ok(claim)
    }

    /// Whether another process has taken it for abandoned, as after a long suspension.
    pub fn is_lost(&self) -> bool {
        self.path.try_exists().is_ok_and(|exists| !exists)
    }

    /// Removes the abandoned claims beside this one, and gives one that is not, if there is one.
    /// `has_lock` says that the kernel has shown no other process on this machine to use the study.
    pub fn rival(&self, has_lock: bool) -> io::Result<Option<Claimant>> {
        let all = Claimant::all_in(self.path.parent().unwrap_or(&self.path))?;
        for other in all.into_iter().filter(|other| other.path != self.path) {
            let is_abandoned = match other.identity.is_running() {
                Some(is_running) => !is_running,
                None => has_lock && other.identity.shares_machine() || other.falls_silent(),
            };
            if !is_abandoned {
                return Ok(Some(other));
            }
            // If it stays, it is only judged again.
            let _ = fs::remove_dir(other.path);
        }
        Ok(None)
    }

    fn renew(&self, is_now_paused: Option<bool>) {
        let mut is_paused = self.is_paused.lock().unwrap_or_else(PoisonError::into_inner);
        *is_paused = is_now_paused.unwrap_or(*is_paused);
        let time = SystemTime::now() + if *is_paused { LONGEST_PAUSE } else { Duration::ZERO };
        // The next renewal may succeed, and the store notices a claim that is lost.
        let _ = File::open(&self.path).and_then(|claim| claim.set_modified(time));
    }
}

impl Pausable for Claim {
    fn set_paused(&self, is_paused: bool) {
        self.renew(Some(is_paused));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.path);
    }
}

/// The maker of a claim.
pub(super) struct Claimant {
    pub identity: Identity,
    pub path: PathBuf,
}

impl Claimant {
    /// Whether a study has one that seems to be at work. This does not wait to make sure.
    pub fn is_any_active(study: &Path) -> bool {
        let is_active = |claimant: &Self| {
            let is_recent =
                || claimant.renewed().is_some_and(|at| at + SILENCE > SystemTime::now());
            claimant.identity.is_running().unwrap_or_else(is_recent)
        };
        Self::all_in(&study.join(CLAIMS)).is_ok_and(|all| all.iter().any(is_active))
    }

    fn all_in(claims: &Path) -> io::Result<Vec<Self>> {
        let claimant = |entry: fs::DirEntry| {
            Some(Self {
                identity: Identity::parse(entry.file_name().to_str()?)?,
                path: entry.path(),
            })
        };
        Ok(fs::read_dir(claims)?.flatten().filter_map(claimant).collect())
    }

    /// Opening the claim makes a network file system ask its server, rather than its cache.
    fn renewed(&self) -> Option<SystemTime> {
        File::open(&self.path).and_then(|claim| claim.metadata()?.modified()).ok()
    }

    /// Watches the claim until it is renewed, or is known to be abandoned.
    fn falls_silent(&self) -> bool {
        let (first, started) = (self.renewed(), Instant::now());
        while let Some(renewed) = self.renewed() {
            let now = SystemTime::now();
            if Some(renewed) != first || renewed > now + CLOCK_SKEW {
                return false;
            } else if renewed + CLOCK_SKEW < now || started.elapsed() > SILENCE {
                break;
            }
            thread::sleep(RENEWAL / 10);
        }
        true
    }
}
