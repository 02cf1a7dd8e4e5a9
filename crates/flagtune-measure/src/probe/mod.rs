//! Observations of a run beyond its times and output.

mod counter;
mod exec;
mod samples;

use std::io;

pub use counter::{Counter, UnknownCounter};
pub use exec::{Exec, ExecFilter};
pub use samples::Samples;

use crate::finished::Finished;
use crate::process::Probes;
use counter::Tally;

pub(crate) struct Gate;

impl Gate {
    pub fn pass(&self) -> io::Result<()> {
        Ok(())
    }
}

/// The probes of one run, waiting for the next child that this thread starts.
pub(crate) struct Instruments {
    tallies: Vec<Tally>,
}

impl Instruments {
    pub fn attach(probes: &Probes) -> io::Result<Self> {
        if probes.sample || probes.peak_memory || probes.trace_execs.is_some() {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "this probe is not built yet"));
        }
        Ok(Self { tallies: probes.counters.iter().map(|&counter| Tally::open(counter)).collect() })
    }

    pub fn gate(&self) -> Option<&Gate> {
        None
    }

    pub fn explain(self, error: io::Error) -> io::Error {
        error
    }

    pub fn collect(self, finished: &mut Finished) -> io::Result<()> {
        finished.counts = self.tallies.into_iter().map(Tally::read).collect();
        Ok(())
    }
}
