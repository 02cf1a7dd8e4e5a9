//! What has been seen of a run's processes, whether through ptrace or through the agent.
//!
//! The peak memory that `wait4` reports is of no use: exec folds the parent's memory into it. A
//! process's own peak can be read only while it lives, so each is held on its way out.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::Arc;
use std::{io, iter};

use rustix::process::RawPid;

use super::access::{Access, Inspector};
use super::exec::{Exec, ExecFilter};
use super::glimpse::Glimpses;
use crate::machine::{field, kibibytes, status};
use crate::process::Probes;

pub(super) struct Trace {
    keep: Option<ExecFilter>,
    pub inspector: Option<Arc<dyn Inspector>>,
    tasks: HashMap<RawPid, Task>,
    pub execs: Vec<Exec>,
    /// That of the largest process, if wanted.
    pub peak_memory: Option<u64>,
    /// If samples are wanted, and the kernel does not take them.
    pub glimpses: Option<Glimpses>,
}

/// A live process or thread.
#[derive(Default)]
struct Task {
    /// The latest recorded exec by it or an ancestor.
    lineage: Option<usize>,
    /// Its own recorded execs.
    execs: Vec<usize>,
}

impl Trace {
    pub fn new(probes: &Probes, glimpses: Option<Glimpses>) -> Self {
        Self {
            keep: probes.trace_execs,
            inspector: probes.inspector.clone(),
            tasks: HashMap::new(),
            execs: Vec::new(),
            peak_memory: probes.peak_memory.then_some(0),
            glimpses,
        }
    }

    pub fn permits(&self, access: &Access) -> bool {
        self.inspector.as_ref().is_none_or(|inspector| inspector.permits(access))
    }

    /// Takes in a task that `spawner` has started.
    pub fn adopt(&mut self, child: RawPid, spawner: Option<RawPid>) {
        let lineage = spawner.and_then(|spawner| self.tasks.get(&spawner)?.lineage);
        self.tasks.entry(child).or_insert(Task { lineage, execs: Vec::new() });
    }

    /// Takes in a task whose start has not been seen, unless it is known.
    pub fn meet(&mut self, pid: RawPid) {
        if self.keep.is_some() && !self.tasks.contains_key(&pid) {
            let mut ancestors = iter::successors(spawner(pid), |&ancestor| spawner(ancestor));
            self.adopt(pid, ancestors.find(|ancestor| self.tasks.contains_key(ancestor)));
        }
    }

    /// For a process that is held just after its exec. `given` finds the path that it gave to that.
    pub fn record_exec(&mut self, pid: RawPid, given: impl FnOnce() -> io::Result<OsString>) {
        self.glimpses.iter_mut().for_each(|glimpses| glimpses.forget(pid));
        let Some(keep) = self.keep else { return };
        let task = self.tasks.entry(pid).or_default();
        // A process cannot be read if it has just been killed, or if its program is execute-only.
        if let Ok(Some(exec)) = given().and_then(|it| Exec::observe(pid, &it, task.lineage, keep)) {
            task.lineage = Some(self.execs.len());
            task.execs.push(self.execs.len());
            self.execs.push(exec);
        }
    }

    /// For a process that is about to exit, and still has its memory.
    pub fn record_peak(&mut self, pid: RawPid) {
        if let Some(peak) = &mut self.peak_memory {
            *peak = kibibytes(&status(pid), "VmHWM").unwrap_or(0).max(*peak);
        }
    }

    pub fn record_end(&mut self, pid: RawPid, succeeded: bool) {
        self.glimpses.iter_mut().for_each(|glimpses| glimpses.forget(pid));
        for index in self.tasks.remove(&pid).unwrap_or_default().execs {
            self.execs[index].succeeded = succeeded;
            self.execs[index].wall = self.execs[index].started.elapsed();
        }
    }

    /// The run is over, so the tasks that were not seen to end have failed.
    pub fn close(&mut self) {
        let strays: Vec<_> = self.tasks.keys().copied().collect();
        strays.into_iter().for_each(|stray| self.record_end(stray, false));
    }
}

/// The process of a thread, or the parent of a process.
fn spawner(pid: RawPid) -> Option<RawPid> {
    let status = status(pid);
    let id = |name| field(&status, name)?.parse().ok();
    id("Tgid").filter(|&process| process != pid).or_else(|| id("PPid"))
}
