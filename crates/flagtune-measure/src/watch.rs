//! Finds which files in a folder a program uses.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::error::failed;
use crate::listener::{Listen, Listener};

/// Records the files that any process opens or executes below a folder, also through a
/// [`View`](crate::View). It follows no links, and covers the folders that existed at the start.
#[derive(Debug)]
pub struct Watch(Listener<Uses>);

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
        let uses = Uses { events, folders, opened: BTreeSet::new(), written: BTreeSet::new() };
        Listener::start(uses).map(Self)
    }

    /// The files that were opened or executed without being written, relative to the folder.
    ///
    /// # Errors
    ///
    /// If the kernel dropped events, so that the list would be incomplete.
    pub fn finish(self) -> io::Result<BTreeSet<PathBuf>> {
        self.0.finish().map(|uses| &uses.opened - &uses.written)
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

#[derive(Debug)]
struct Uses {
    events: OwnedFd,
    /// The relative path of each watch descriptor.
    folders: HashMap<i32, PathBuf>,
    opened: BTreeSet<PathBuf>,
    written: BTreeSet<PathBuf>,
}

impl Listen for Uses {
    fn sources(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.events.as_fd()]
    }

    fn drain(&mut self) -> io::Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 64 << 10];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        loop {
            let event = match reader.next() {
                Err(Errno::AGAIN) => return Ok(()),
                event => event?,
            };
            let kind = event.events();
            if kind.contains(ReadFlags::QUEUE_OVERFLOW) {
                return Err(io::Error::other(
                    "files were used too quickly to follow; raise fs.inotify.max_queued_events",
                ));
            }
            if let (Some(folder), Some(name)) = (self.folders.get(&event.wd()), event.file_name())
                && !kind.contains(ReadFlags::ISDIR)
            {
                let is_open = kind.contains(ReadFlags::OPEN);
                let files = if is_open { &mut self.opened } else { &mut self.written };
                files.insert(folder.join(OsStr::from_bytes(name.to_bytes())));
            }
        }
    }
}
