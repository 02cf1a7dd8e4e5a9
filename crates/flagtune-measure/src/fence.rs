//! Has the kernel refuse a process's writes outside some folders, which needs no privilege.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    path_beneath_rules,
};
use rustix::thread::set_no_new_privs;

use crate::error::check;

/// A set of Landlock rules that a process and all its descendants cannot get out of.
///
/// It covers creating, changing, moving and removing files, but not their times or permissions.
#[derive(Clone, Debug)]
pub struct Fence(Arc<OwnedFd>);

impl Fence {
    /// Allows writes only at or below the paths in `writable` that exist.
    ///
    /// Gives `None` if the kernel has no Landlock, or has the first version (before Linux 5.19),
    /// which refuses to move any file to another folder.
    pub fn around(writable: impl IntoIterator<Item = impl AsRef<Path>>) -> Option<Self> {
        let writes = AccessFs::from_write(ABI::V3);
        let rules = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(ABI::V2))
            .and_then(|it| it.set_compatibility(CompatLevel::BestEffort).handle_access(writes))
            .and_then(Ruleset::create)
            .and_then(|rules| rules.add_rules(path_beneath_rules(writable, writes)));
        Option::<OwnedFd>::from(rules.ok()?).map(|rules| Self(Arc::new(rules)))
    }

    /// Puts the calling process inside for good. It does not allocate.
    pub(crate) fn enter(&self) -> io::Result<()> {
        set_no_new_privs(true)?;
        // SAFETY: this call touches no memory of ours.
        check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.0.as_raw_fd(), 0) })?;
        Ok(())
    }
}
