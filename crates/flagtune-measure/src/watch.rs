//! Finds which files in a folder a program uses.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::{fs, io, panic};

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::{Errno, retry_on_intr};

use crate::error::failed;

/// Records the files that any process opens or executes below a folder, also through a
/// [`View`](crate::View). It follows no links, and covers the folders that existed at the start.
#[derive(Debug)]
pub struct Watch {
    stop: Stop,
    reader: JoinHandle<io::Result<BTreeSet<PathBuf>>>,
}

/// Ends the reading thread when dropped.
#[derive(Debug)]
struct Stop(OwnedFd);

impl Drop for Stop {
    fn drop(&mut self) {
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

impl Watch {
    /// Starts watching.
    ///
    /// # Errors
    ///
    /// If the folder cannot be read, or the user's inotify limits are reached.
    pub fn start(folder: &Path) -> io::Result<Self> {
        let events =
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(|error| {
                failed("cannot watch files (see fs.inotify.max_user_instances)", error)
            })?;
        let wanted =
            WatchFlags::OPEN | WatchFlags::MODIFY | WatchFlags::CREATE | WatchFlags::MOVED_TO;
        let mut folders = HashMap::new();
        // Listed in full first, since listing a watched folder is itself an event.
        for relative in folders_below(folder)? {
            let path = folder.join(&relative);
            let id = inotify::add_watch(&events, &path, wanted).map_err(|error| {
                let hint =
                    if error == Errno::NOSPC { " (raise fs.inotify.max_user_watches)" } else { "" };
                failed(format!("cannot watch {}{hint}", path.display()), error)
            })?;
            folders.insert(id, relative);
        }
        let stop = eventfd(0, EventfdFlags::CLOEXEC)?;
        let stopped = stop.try_clone()?;
        // The kernel's queue is short, so it is emptied as it fills.
        let reader = thread::Builder::new().spawn(move || read(&events, &stopped, &folders))?;
        Ok(Self { stop: Stop(stop), reader })
    }

    /// The files that were opened or executed without being written, relative to the folder.
    ///
    /// # Errors
    ///
    /// If the kernel dropped events, so that the list would be incomplete.
    pub fn finish(self) -> io::Result<BTreeSet<PathBuf>> {
        drop(self.stop);
        self.reader.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

fn folders_below(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut pending = vec![PathBuf::new()];
    while let Some(relative) = pending.pop() {
        let path = root.join(&relative);
        let entries = fs::read_dir(&path)
            .map_err(|error| failed(format!("cannot list {}", path.display()), error))?;
        for entry in entries {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                pending.push(relative.join(entry.file_name()));
            }
        }
        found.push(relative);
    }
    Ok(found)
}

fn read(
    events: &OwnedFd,
    stop: &OwnedFd,
    folders: &HashMap<i32, PathBuf>,
) -> io::Result<BTreeSet<PathBuf>> {
    let (mut opened, mut written) = (BTreeSet::new(), BTreeSet::new());
    let mut buffer = vec![MaybeUninit::uninit(); 64 << 10];
    let mut reader = inotify::Reader::new(events, &mut buffer);
    loop {
        let mut sources = [stop, events].map(|source| PollFd::new(source, PollFlags::IN));
        retry_on_intr(|| poll(&mut sources, None))?;
        loop {
            let event = match reader.next() {
                Err(Errno::AGAIN) => break,
                event => event?,
            };
            let kind = event.events();
            if kind.contains(ReadFlags::QUEUE_OVERFLOW) {
                return Err(io::Error::other(
                    "files were used too quickly to follow; raise fs.inotify.max_queued_events",
                ));
            }
            if let (Some(folder), Some(name)) = (folders.get(&event.wd()), event.file_name())
                && !kind.contains(ReadFlags::ISDIR)
            {
                let files = if kind.contains(ReadFlags::OPEN) { &mut opened } else { &mut written };
                files.insert(folder.join(OsStr::from_bytes(name.to_bytes())));
            }
        }
        if !sources[0].revents().is_empty() {
            return Ok(&opened - &written);
        }
    }
}
