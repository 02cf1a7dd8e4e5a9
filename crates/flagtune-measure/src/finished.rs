//! What became of a process.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use crate::probe::{Exec, Samples};

const MESSAGE_LINES: usize = 20;
const MESSAGE_BYTES: usize = 8 << 10;

/// How a process ended. It displays as the rest of a sentence that starts with the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// By itself, with this status.
    Exited(i32),
    /// By this signal, which the supervisor did not send.
    Signalled(i32),
    /// At its time limit.
    TimedOut,
    /// At its memory limit.
    OutOfMemory,
    /// At its output limit.
    Flooded,
    /// At the supervisor's deadline or cancellation, perhaps before it started.
    Cancelled,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Signalled(signal) => match signal_hook::low_level::signal_name(signal) {
                Some(name) => write!(f, "was killed by {name}"),
                None => write!(f, "was killed by signal {signal}"),
            },
            Self::TimedOut => f.write_str("ran past its time limit"),
            Self::OutOfMemory => f.write_str("went over its memory limit"),
            Self::Flooded => f.write_str("printed more than its output limit"),
            Self::Cancelled => f.write_str("was cancelled"),
        }
    }
}

/// The results of a run.
#[derive(Clone, Debug)]
pub struct Finished {
    /// How it ended.
    pub ending: Ending,
    /// From exec to exit, less any time spent stopped.
    pub wall: Duration,
    /// User and system time of the process and of the descendants that it waited for.
    pub cpu: Duration,
    /// The part of that which was spent in the kernel.
    pub system: Duration,
    /// For a foreground process, about how much of its wall time a hypervisor took from it.
    pub stolen: Duration,
    /// How often the same processes touched a page that was not mapped yet.
    pub page_faults: u64,
    /// Standard output, up to the limit.
    pub stdout: Vec<u8>,
    /// Standard error, up to the limit.
    pub stderr: Vec<u8>,
    /// Peak resident bytes, if asked for: the exact peak of the largest process, or the largest
    /// sum over all of them seen at 50 ms intervals, whichever is more.
    pub peak_memory: Option<u64>,
    /// One for each counter asked for. `None` if it is missing, or is a hardware counter that read
    /// 0, as they do in some virtual machines.
    pub counts: Vec<Option<u64>>,
    /// Where the CPU time went, if asked for.
    pub samples: Samples,
    /// The programs executed, in order of start, if asked for.
    pub execs: Vec<Exec>,
}

impl Finished {
    /// A run with nothing observed.
    pub(crate) fn empty(ending: Ending, counters: usize) -> Self {
        Self {
            ending,
            wall: Duration::ZERO,
            cpu: Duration::ZERO,
            system: Duration::ZERO,
            stolen: Duration::ZERO,
            page_faults: 0,
            stdout: Vec::new(),
            stderr: Vec::new(),
            peak_memory: None,
            counts: vec![None; counters],
            samples: Samples::default(),
            execs: Vec::new(),
        }
    }

    /// The time in which it neither ran nor was kept from running by a hypervisor.
    pub fn waiting(&self) -> Duration {
        self.wall.saturating_sub(self.cpu + self.stolen)
    }

    /// Adds what another process used at the same time, as a server does for its client.
    pub fn add_usage(&mut self, other: Self) {
        self.cpu += other.cpu;
        self.system += other.system;
        self.page_faults += other.page_faults;
        self.peak_memory = self.peak_memory.max(other.peak_memory);
        for (count, more) in self.counts.iter_mut().zip(other.counts) {
            *count = count.zip(more).map(|(count, more)| count + more);
        }
        self.samples.merge(other.samples);
    }

    /// Whether it exited with status 0.
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    /// The last 20 lines of stderr, or of stdout if stderr is blank, for an error message.
    pub fn message(&self) -> String {
        let stream = if self.stderr.trim_ascii().is_empty() { &self.stdout } else { &self.stderr };
        let stream = stream.trim_ascii_end();
        let tail = last_words(stream, MESSAGE_BYTES);
        let start = tail.rmatch_indices('\n').nth(MESSAGE_LINES - 1).map_or(0, |(at, _)| at + 1);
        tail[start..].to_owned()
    }
}

/// The end of `text`, of at most `most` bytes. A word is never cut in two, since what was left of a
/// credential could not be recognised and hidden.
pub fn last_words(text: &[u8], most: usize) -> Cow<'_, str> {
    let Some(cut) = text.len().checked_sub(most + 1) else { return String::from_utf8_lossy(text) };
    // Its label may be in the same line, so a whole line goes if there is another.
    let tail = &text[cut..];
    let line_end = tail.trim_ascii_end().iter().position(|&byte| byte == b'\n');
    let end = line_end.or_else(|| tail.iter().position(u8::is_ascii_whitespace));
    String::from_utf8_lossy(end.map_or(&[], |end| &tail[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn last_words_start_at_a_line_or_else_at_a_word() {
        let cuts = [20, 13, 5, 2].map(|most| last_words(b"key: abc\nnot found", most));
        assert_eq!(cuts, ["key: abc\nnot found", "not found", "found", ""]);
    }
}
