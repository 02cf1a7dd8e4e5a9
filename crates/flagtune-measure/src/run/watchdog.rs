//! Kills a supervisor's processes if the program that owns it dies first.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::pipe::{PipeFlags, pipe_with};

use super::child::Child;
use super::launch::{Streams, launch};
use super::tree::Family;
use crate::error::failed;
use crate::process::Process;

/// Waits for the end of its input, which only the owner's death brings.
const AWAIT_DEATH: &str = "trap '' HUP INT TERM; read -r _";

/// Kills the tagged processes until none is left but those that it has already killed.
const KILL_FAMILY: &str = r#"
killed=' '
while :; do
    before=$killed
    for file in $(grep -ls "$1" /proc/[0-9]*/limits); do
        pid=${file#/proc/}
        pid=${pid%/limits}
        case $killed in
            *" $pid "*) ;;
            *) kill -9 "$pid"; killed="$killed$pid " ;;
        esac
    done
    [ "$killed" = "$before" ] && exit
done
"#;

/// A shell in a session of its own, out of reach of the signals that end its owner.
#[derive(Debug)]
pub(super) struct Watchdog {
    // Dropped first, so that an orderly end does not set it off.
    _shell: Child,
    _lifeline: OwnedFd,
}

impl Watchdog {
    pub fn start(family: Family) -> io::Result<Self> {
        Self::with_script(KILL_FAMILY, family.pattern(), Path::new("/"), None)
    }

    /// Runs `script` in `folder` at the owner's death, and keeps `held` open until then.
    pub fn with_script(
        script: &str,
        argument: impl Into<OsString>,
        folder: &Path,
        held: Option<&OwnedFd>,
    ) -> io::Result<Self> {
        let (input, lifeline) = pipe_with(PipeFlags::CLOEXEC)?;
        let script = format!("{AWAIT_DEATH}{script}");
        let shell = Process::shell(&script).arg("flagtune-watchdog").arg(argument).cwd(folder);
        // A tag from another family hides it from the watchdog of any enclosing supervisor, which
        // would otherwise kill it before it had done its own work.
        let tag = Family::random().tag(0);
        let streams = Streams { input: Some(&input), output: held, error: None };
        let shell = launch(&shell, streams, tag, None)
            .map_err(|error| failed("cannot start the watchdog", error))?;
        Ok(Self { _shell: shell, _lifeline: lifeline })
    }
}
