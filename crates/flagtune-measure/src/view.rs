//! A private arrangement of the file system, which needs no privilege.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags, open};
use rustix::mount::mount_bind_recursive;
use rustix::process::{getegid, geteuid};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::error::{check, failed};
use crate::vfork::{discard, vfork};

/// A file or folder that appears in place of another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bind {
    /// What appears, with everything that is mounted below it.
    pub source: PathBuf,
    /// Where it appears. It must exist, and be of the same kind.
    pub target: PathBuf,
    /// Whether writes are refused, all the way down. Needs Linux 5.12.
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
}

impl View {
    /// Applies the binds in order: the paths of each mean what the earlier ones made of them.
    ///
    /// # Errors
    ///
    /// Where user namespaces are forbidden, or a path is missing.
    pub fn new(binds: &[Bind]) -> io::Result<Self> {
        let c_path = |path: &PathBuf| CString::new(path.as_os_str().as_bytes());
        let paths = binds
            .iter()
            .map(|bind| Ok((c_path(&bind.source)?, c_path(&bind.target)?)))
            .collect::<io::Result<Vec<_>>>()?;
        let uid_map = format!("{0} {0} 1", geteuid().as_raw());
        let gid_map = format!("{0} {0} 1", getegid().as_raw());

        let mut last_bind = None;
        let mut arrange = || {
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &uid_map)?;
            write(c"/proc/self/gid_map", &gid_map)?;
            let user = open_namespace(c"/proc/self/ns/user")?;
            let mount = open_namespace(c"/proc/self/ns/mnt")?;
            for (bind, (source, target)) in binds.iter().zip(&paths) {
                last_bind = Some(bind);
                mount_bind_recursive(source.as_c_str(), target.as_c_str())?;
                if bind.read_only {
                    make_read_only(target)?;
                }
            }
            Ok(Namespaces { user, mount })
        };
        let mut outcome: io::Result<_> = Err(io::ErrorKind::Interrupted.into());
        // With a shared descriptor table, the namespaces that the child opens stay open here.
        let flags = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_FILES;
        // SAFETY: the child only makes system calls, on strings that were prepared above.
        let child = unsafe { vfork(flags, &mut || outcome = arrange()) };

        match (child.map(discard).and(outcome), last_bind) {
            (Ok(namespaces), _) => Ok(Self(Arc::new(namespaces))),
            (Err(error), None) => Err(failed("cannot create a user namespace", error)),
            (Err(error), Some(Bind { source, target, .. })) => {
                let what = format!("cannot mount {} on {}", source.display(), target.display());
                Err(failed(what, error))
            }
        }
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

fn open_namespace(path: &CStr) -> rustix::io::Result<OwnedFd> {
    open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
}

/// Unlike a remount, this reaches the mounts below and leaves their other flags alone.
fn make_read_only(target: &CStr) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: both pointers are valid for the call, and the size is that of `change`.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            target.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const change,
            size_of_val(&change),
        )
    })?;
    Ok(())
}
