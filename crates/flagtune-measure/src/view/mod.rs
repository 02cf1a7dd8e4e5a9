//! A private arrangement of the file system, which needs no privilege.

mod mounts;

use std::ffi::{CStr, CString, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags, open};
use rustix::mount::mount_bind_recursive;
use rustix::process::{getegid, geteuid};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::error::failed;
use crate::vfork::{discard, vfork};
use mounts::Mount;

/// A file or folder that appears in place of another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bind {
    /// What appears, with everything that is mounted below it.
    pub source: PathBuf,
    /// Where it appears. It must exist, and be of the same kind.
    pub target: PathBuf,
    /// Whether writes are refused, all the way down.
    pub read_only: bool,
}

/// A user and mount namespace that processes can join, in which the user keeps their own ids.
/// It lasts as long as any clone of it, with no process to hold it open.
#[derive(Clone, Debug)]
pub struct View(Arc<Namespaces>);

#[derive(Debug)]
struct Namespaces {
    user: OwnedFd,
    mount: OwnedFd,
    /// Its `mountinfo`.
    table: File,
}

impl View {
    /// Applies the binds in order: the paths of each mean what the earlier ones made of them.
    ///
    /// # Errors
    ///
    /// Where user namespaces are forbidden, or a path is missing.
    pub fn new(binds: &[Bind]) -> io::Result<Self> {
        let view =
            Self::unchanged().map_err(|error| failed("cannot create a user namespace", error))?;
        for bind in binds {
            view.apply(bind).map_err(|error| {
                let (source, target) = (bind.source.display(), bind.target.display());
                failed(format!("cannot mount {source} on {target}"), error)
            })?;
        }
        Ok(view)
    }

    /// The same, with everything read-only but the targets of the binds and the `writable` places,
    /// which are canonical. It does a [`Fence`](crate::Fence)'s work on a kernel that has none.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn fenced<'a>(
        binds: &[Bind],
        writable: impl Iterator<Item = &'a Path>,
    ) -> io::Result<Self> {
        // Only a whole mount can be read-only, so each place becomes one.
        let own_mount = |it: &Path| Bind { source: it.into(), target: it.into(), read_only: false };
        let mut all = Vec::from_iter(writable.filter(|place| place.exists()).map(own_mount));
        all.extend_from_slice(binds);
        let view = Self::new(&all)?;
        view.seal(|mount| all.iter().all(|bind| !mount.point().starts_with(&bind.target)))
            .map_err(|error| failed("cannot make the other files read-only", error))?;
        Ok(view)
    }

    /// A view with no binds yet.
    fn unchanged() -> io::Result<Self> {
        let uid_map = format!("{0} {0} 1", geteuid().as_raw());
        let gid_map = format!("{0} {0} 1", getegid().as_raw());
        let create = || {
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &uid_map)?;
            write(c"/proc/self/gid_map", &gid_map)?;
            let user = open_to_read(c"/proc/self/ns/user")?;
            let mount = open_to_read(c"/proc/self/ns/mnt")?;
            Ok(Namespaces { user, mount, table: open_to_read(c"/proc/self/mountinfo")?.into() })
        };
        // With a shared descriptor table, what the child opens stays open here.
        let flags = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_FILES;
        // SAFETY: the child only makes system calls, on strings that were prepared above.
        Ok(Self(Arc::new(unsafe { in_child(flags, create) }?)))
    }

    fn apply(&self, bind: &Bind) -> io::Result<()> {
        let c_path = |path| -> io::Result<_> {
            Ok(CString::new(path::absolute(path)?.as_os_str().as_bytes())?)
        };
        let (source, target) = (c_path(&bind.source)?, c_path(&bind.target)?);
        let before = bind.read_only.then(|| Mount::list(&self.0.table)).transpose()?;
        let mount = || {
            self.join()?;
            Ok(mount_bind_recursive(source.as_c_str(), target.as_c_str())?)
        };
        // SAFETY: the child only makes system calls, on strings that were prepared above.
        unsafe { in_child(0, mount) }?;

        // Before Linux 5.12 no call reaches the mounts below one, so each gets its own.
        let Some(before) = before else { return Ok(()) };
        self.seal(|mount| before.iter().all(|old| old.id != mount.id))
    }

    /// Makes the chosen mounts read-only.
    fn seal(&self, is_chosen: impl Fn(&Mount) -> bool) -> io::Result<()> {
        let chosen = Mount::topmost(Mount::list(&self.0.table)?.into_iter().filter(is_chosen));
        let seal = || {
            self.join()?;
            chosen.iter().try_for_each(Mount::make_read_only)
        };
        // SAFETY: the child only makes system calls, on strings that were prepared above.
        unsafe { in_child(0, seal) }
    }

    /// Moves the calling process, which must have one thread, to the root of the view.
    pub(crate) fn join(&self) -> rustix::io::Result<()> {
        move_into_link_name_space(self.0.user.as_fd(), Some(LinkNameSpaceType::User))?;
        move_into_link_name_space(self.0.mount.as_fd(), Some(LinkNameSpaceType::Mount))
    }
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    let file = open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes())?;
    Ok(())
}

fn open_to_read(path: &CStr) -> rustix::io::Result<OwnedFd> {
    open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
}

/// What `body` gives in a new process, since one with threads cannot change its namespaces.
///
/// # Safety
///
/// As for [`vfork`].
unsafe fn in_child<T>(flags: c_int, body: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let mut outcome = Err(io::ErrorKind::Interrupted.into());
    // SAFETY: the caller vouches for `body`.
    discard(unsafe { vfork(flags, &mut || outcome = body()) }?);
    outcome
}
