//! Tells a process from every other, on any machine and at any time.

use std::os::unix::fs::MetadataExt;
use std::{fmt, fs, io};

use rustix::process::{RawPid, getpid};

use crate::machine::{read, stat_field};

/// Where these are among the fields of `stat` that follow the name.
const STATE_FIELD: usize = 0;
const START_FIELD: usize = 19;

/// A process. It displays as a file's name, from which it can be [parsed](Self::parse).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The name of its machine or container.
    pub host: String,
    /// Its id there.
    pub pid: RawPid,
    /// The kernel's random name for itself, until it is next started.
    boot: String,
    /// The namespace in which the id means this process.
    namespace: u64,
    /// When it started, since the id may be used again.
    started: u64,
}

impl Identity {
    /// This process's.
    ///
    /// # Errors
    ///
    /// If `/proc` cannot be read.
    pub fn own() -> io::Result<Self> {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c);
        let word = |path| read(path).chars().filter(is_plain).collect();
        Ok(Self {
            host: word("/proc/sys/kernel/hostname"),
            pid: getpid().as_raw_pid(),
            boot: word("/proc/sys/kernel/random/boot_id"),
            namespace: fs::metadata("/proc/self/ns/pid")?.ino(),
            started: stat_field(&read("/proc/self/stat"), START_FIELD).unwrap_or(0),
        })
    }

    /// It is `None` unless the text is how one displays.
    pub fn parse(text: &str) -> Option<Self> {
        let [host, pid, boot, namespace, started] = *Vec::from_iter(text.split('@')) else {
            return None;
        };
        Some(Self {
            host: host.into(),
            pid: pid.parse().ok()?,
            boot: boot.into(),
            namespace: namespace.parse().ok()?,
            started: started.parse().ok()?,
        })
    }

    /// Whether it started on this machine, perhaps in another container or before a reboot.
    pub fn shares_machine(&self) -> bool {
        // Many machines have no name of their own.
        let is_named = !self.host.is_empty() && !self.host.starts_with("localhost");
        self.shares_kernel() || is_named && Self::own().is_ok_and(|own| own.host == self.host)
    }

    fn shares_kernel(&self) -> bool {
        !self.boot.is_empty() && Self::own().is_ok_and(|own| own.boot == self.boot)
    }

    /// It is `None` if that cannot be seen from here.
    pub fn is_running(&self) -> Option<bool> {
        Self::own().ok().filter(|own| own.namespace == self.namespace && self.shares_kernel())?;
        let stat = read(format!("/proc/{}/stat", self.pid));
        let is_zombie = stat_field(&stat, STATE_FIELD) == Some('Z');
        Some(stat_field(&stat, START_FIELD) == Some(self.started) && !is_zombie)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, pid, boot, namespace, started } = self;
        write!(out, "{host}@{pid}@{boot}@{namespace}@{started}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_id_is_not_the_same_process_and_another_machine_cannot_be_seen() {
        let own = Identity::parse(&Identity::own().unwrap().to_string()).unwrap();
        let earlier = Identity { started: own.started - 1, ..own.clone() };
        let elsewhere = Identity { boot: "other".into(), ..own.clone() };
        let running = [own, earlier, elsewhere].map(|it| it.is_running());
        assert_eq!(running, [Some(true), Some(false), None]);
    }
}
