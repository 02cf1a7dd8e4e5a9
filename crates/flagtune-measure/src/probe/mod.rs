//! Observations of a run beyond its times and output.
//!
//! The kernel's perf events count and sample, and ptrace follows programs, files and memory. Where
//! perf events are forbidden, whatever follows the run samples it too. Where ptrace is, the agent
//! follows it. Callers get the same observations either way.

mod access;
mod agent;
mod alarm;
mod counter;
mod exec;
mod glimpse;
mod interrupter;
mod mapping;
mod ptrace;
mod registers;
mod sampler;
mod samples;
mod stack;
mod trace;
mod tracer;

use std::io;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::Pid;
use rustix::time::{ClockId, clock_getres};

pub(crate) use access::Filter;
pub use access::{Access, Action, Inspector};
pub(crate) use agent::SOURCE as AGENT_SOURCE;
pub use counter::{Counter, UnknownCounter};
pub use exec::{Exec, ExecFilter};
pub use samples::Samples;
pub use stack::{Place, Stack};
pub use tracer::can_trace;

use crate::exit::Exit;
use crate::finished::Finished;
use crate::listener::Listener;
use crate::process::Probes;
use agent::Agent;
use counter::Tally;
use glimpse::Glimpses;
use sampler::Sampler;
use trace::Trace;
use tracer::Tracer;

static HAS_PERF_EVENTS: LazyLock<bool> = LazyLock::new(|| Counter::TaskClock.is_available());

/// The probes of one run, waiting for the next child that this thread starts.
pub(crate) struct Instruments {
    /// The child must join it before its exec.
    pub follower: Option<Follower>,
    sampler: Option<Listener<Sampler>>,
    tallies: Vec<Tally>,
}

/// What sees each of a run's processes.
pub(crate) enum Follower {
    Tracer(Tracer),
    Agent(Agent),
}

impl Instruments {
    /// `agent_library` is called only where ptrace is forbidden.
    pub fn attach(
        probes: &Probes,
        agent_library: fn() -> io::Result<&'static Path>,
    ) -> io::Result<Self> {
        let is_sampled = probes.sample || probes.sample_every.is_some();
        let glimpses = (is_sampled && !*HAS_PERF_EVENTS).then(|| glimpses_for(probes)).flatten();
        let needs_sampler = is_sampled && glimpses.is_none();
        let is_followed = probes.peak_memory
            || probes.trace_execs.is_some()
            || probes.inspector.is_some()
            || glimpses.is_some();
        let follow = || match Trace::new(probes, glimpses) {
            trace if can_trace() => Tracer::start(trace).map(Follower::Tracer),
            trace => Agent::start(agent_library()?, trace).map(Follower::Agent),
        };
        Ok(Self {
            follower: is_followed.then(follow).transpose()?,
            sampler: needs_sampler
                .then(|| Listener::start(Sampler::open(probes.stacks, probes.sample_every)?))
                .transpose()?,
            tallies: probes.counters.iter().map(|&counter| Tally::open(counter)).collect(),
        })
    }

    /// Takes note of the child that has started, and gives the news of its exit.
    pub fn await_exit(&self, child: Pid) -> io::Result<Exit> {
        match &self.follower {
            Some(Follower::Tracer(tracer)) => Ok(tracer.exit.clone()),
            Some(Follower::Agent(agent)) => agent.lead(child).and_then(|()| Exit::of(child)),
            None => Exit::of(child),
        }
    }

    /// Adds the observations of a child that has been killed but not yet reaped.
    pub fn collect(self, finished: &mut Finished) -> io::Result<()> {
        let trace = self.follower.map(|follower| match follower {
            Follower::Tracer(tracer) => tracer.finish(),
            Follower::Agent(agent) => agent.finish(finished),
        });
        if let Some(trace) = trace.transpose()? {
            (finished.execs, finished.peak_memory) = (trace.execs, trace.peak_memory);
            finished.samples = trace.glimpses.map(|it| it.samples).unwrap_or_default();
        }
        if let Some(sampler) = self.sampler {
            finished.samples = sampler.finish()?.into_samples();
        }
        finished.counts = self.tallies.into_iter().map(Tally::read).collect();
        Ok(())
    }
}

/// Only time can be sampled without perf events.
fn glimpses_for(probes: &Probes) -> Option<Glimpses> {
    let period = match probes.sample_every {
        Some((Counter::TaskClock, nanoseconds)) => Duration::from_nanos(nanoseconds.max(1)),
        Some(_) => return None,
        None if can_trace() => interrupter::INTERVAL,
        // The agent's timers go off only at the kernel's ticks.
        None => clock_getres(ClockId::MonotonicCoarse).try_into().ok()?,
    };
    Some(Glimpses::new(period, probes.stacks))
}
