//! Observations of a run beyond its times and output.

mod access;
mod counter;
mod exec;
mod ptrace;
mod sampler;
mod samples;
mod stack;
mod tracer;

use std::io;

pub(crate) use access::Filter;
pub use access::{Access, Action, Inspector};
pub use counter::{Counter, UnknownCounter};
pub use exec::{Exec, ExecFilter};
pub use samples::Samples;
pub use stack::{Place, Stack};
pub(crate) use tracer::Gate;

use crate::exit::Exit;
use crate::finished::Finished;
use crate::listener::Listener;
use crate::process::Probes;
use counter::Tally;
use sampler::Sampler;
use tracer::Tracer;

/// The probes of one run, waiting for the next child that this thread starts.
pub(crate) struct Instruments {
    tracer: Option<Tracer>,
    sampler: Option<Listener<Sampler>>,
    tallies: Vec<Tally>,
}

impl Instruments {
    pub fn attach(probes: &Probes) -> io::Result<Self> {
        let is_traced =
            probes.peak_memory || probes.trace_execs.is_some() || probes.inspector.is_some();
        let is_sampled = probes.sample || probes.sample_every.is_some();
        Ok(Self {
            tracer: is_traced.then(|| Tracer::start(probes)).transpose()?,
            sampler: is_sampled
                .then(|| Listener::start(Sampler::open(probes.stacks, probes.sample_every)?))
                .transpose()?,
            tallies: probes.counters.iter().map(|&counter| Tally::open(counter)).collect(),
        })
    }

    /// What the child must pass before its exec, if anything.
    pub fn gate(&self) -> Option<&Gate> {
        self.tracer.as_ref().map(Tracer::gate)
    }

    /// The child's exit, if a probe waits for that anyway.
    pub fn exit(&self) -> Option<Exit> {
        self.tracer.as_ref().map(|tracer| tracer.exit.clone())
    }

    /// Adds the observations of a child that has been killed but not yet reaped.
    pub fn collect(self, finished: &mut Finished) -> io::Result<()> {
        if let Some(tracer) = self.tracer {
            let trace = tracer.finish()?;
            (finished.execs, finished.peak_memory) = (trace.execs, trace.peak_memory);
        }
        if let Some(sampler) = self.sampler {
            finished.samples = sampler.finish()?.into_samples();
        }
        finished.counts = self.tallies.into_iter().map(Tally::read).collect();
        Ok(())
    }
}
