//! Kills a supervisor's processes if the program that owns it dies first.

use std::io;
use std::os::fd::OwnedFd;

use rustix::pipe::{PipeFlags, pipe_with};

use super::child::Child;
use super::launch::{Streams, launch};
use super::tree::Family;
use crate::error::failed;
use crate::process::Process;

/// Waits for the end of its input, which only the owner's death brings. It then kills the tagged
/// processes until none is left but those that it has already killed.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _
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
        let (input, lifeline) = pipe_with(PipeFlags::CLOEXEC)?;
        let shell = Process::shell(SCRIPT).args(["flagtune-watchdog", &family.pattern()]).cwd("/");
        // A tag from another family hides it from the watchdog of any enclosing supervisor, which
        // would otherwise kill it before it had done its own work.
        let tag = Family::random().tag(0);
        let shell =
            launch(&shell, Streams { input: Some(&input), ..Streams::default() }, tag, None)
                .map_err(|error| failed("cannot start the watchdog", error))?;
        Ok(Self { _shell: shell, _lifeline: lifeline })
    }
}
