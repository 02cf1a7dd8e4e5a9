//! What the agent says, and what it is told. The numbers are those of `agent.c`.

use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::probe::access::Action;
use crate::probe::stack::Snapshot;

/// The bits of an answer.
pub(super) const WANTS_WRITES: u8 = 1;
pub(super) const WANTS_READS: u8 = 2;
pub(super) const WANTS_SAMPLES: u8 = 4;
pub(super) const REFUSED: u8 = 8;

/// A kind and five values, before the bytes of a path or a stack.
const HEADER_WORDS: usize = 6;

pub(super) enum Message {
    /// The process has just become the program that was executed by this path.
    Started(PathBuf),
    /// It is about to execute this one.
    Launching(PathBuf),
    Exiting {
        succeeded: bool,
    },
    Sampled {
        cpu: Duration,
        address: u64,
        snapshot: Snapshot,
    },
    /// It is about to use a path, which is relative to the descriptor `folder`.
    Using {
        action: Action,
        folder: c_int,
        path: PathBuf,
    },
}

impl Message {
    /// It is `None` if the process was killed while it spoke.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (header, rest) = bytes.split_at_checked(8 * HEADER_WORDS)?;
        let words: [_; HEADER_WORDS] = header.as_chunks().0.try_into().ok()?;
        let [kind, values @ ..] = words.map(u64::from_ne_bytes);
        let (path, flags) = (|| PathBuf::from(OsStr::from_bytes(rest)), values[1] as c_int);
        let using = |action| Self::Using { action, folder: values[0] as c_int, path: path() };
        Some(match kind {
            0 => Self::Started(path()),
            1 => Self::Launching(path()),
            2 => Self::Exiting { succeeded: values[0] == 0 },
            3 => {
                let [nanoseconds, address, frame, link, stack] = values;
                let snapshot = Snapshot::new(frame, link, stack, rest.into());
                Self::Sampled { cpu: Duration::from_nanos(nanoseconds), address, snapshot }
            }
            4 => using(Action::of_open(flags)),
            5 => using(Action::Create),
            6 => using(Action::Replace),
            7 => using(Action::Remove),
            8 => using(Action::of_alteration(flags)),
            _ => return None,
        })
    }
}
