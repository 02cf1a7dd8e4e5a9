//! What each function does when it runs: its loads, branches, cache misses and so on.
//!
//! The CPU's counters and a simulator see different events, and different amounts of the same
//! ones. So [`Features`] carry their [`Kind`], and a model of one kind must not be given the other.

mod counted;
mod features;
mod simulated;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub use features::{Event, Features, Kind};

use crate::binary::{Code, Function, Vector, functions, with_code};
use crate::{Finished, Process, Supervisor};

type Counts = BTreeMap<Event, u64>;

/// The events of a workload, by the instruction that caused them.
#[derive(Clone, Debug)]
pub struct Profile {
    kind: Kind,
    /// The events that were observed anywhere.
    events: Vec<Event>,
    /// Counters place an instruction by its offset in the file, and Valgrind by its address.
    files: BTreeMap<PathBuf, BTreeMap<u64, Counts>>,
}

impl Profile {
    /// Runs a workload: once under Valgrind, or once for each counter that works and once more.
    ///
    /// Simulation is some 100 times slower than a plain run. If it reaches the process's time limit
    /// the profile is of the part that ran.
    ///
    /// # Errors
    ///
    /// If the workload fails, or cannot be observed in this way.
    pub fn record(kind: Kind, supervisor: &Supervisor, workload: &Process) -> io::Result<Self> {
        match kind {
            Kind::Counted => counted::record(counted::COUNTERS, supervisor, workload),
            Kind::Simulated => simulated::record(supervisor, workload),
        }
    }

    /// The functions that ran in one image, which is at `file` and which the workload saw at
    /// `seen_as`. A function's events leave out those of the functions that it calls.
    ///
    /// # Errors
    ///
    /// If `file` is not an ELF file.
    pub fn functions(&self, seen_as: &Path, file: &Path) -> io::Result<Vec<(Function, Features)>> {
        let functions = functions(file)?;
        let Some(places) = self.files.get(seen_as) else { return Ok(Vec::new()) };
        with_code(file, |code| {
            let describe = |function: Function| {
                let features = self.features(&function, code, places)?;
                Some((function, features))
            };
            functions.into_iter().filter_map(describe).collect()
        })
    }

    fn features(
        &self,
        function: &Function,
        code: &Code<'_>,
        places: &BTreeMap<u64, Counts>,
    ) -> Option<Features> {
        let start = match self.kind {
            Kind::Counted => function.file_offset,
            Kind::Simulated => code.address(function.file_offset)?,
        };
        let vector_events = Event::VECTORS.iter().filter(|_| code.shows_vectors());
        let mut counts: Counts =
            self.events.iter().chain(vector_events).map(|&it| (it, 0)).collect();
        for (place, seen) in places.range(start..start.saturating_add(function.size)) {
            let executions = seen.get(&Event::Instructions).copied().unwrap_or(0);
            let vector = code.vector_at(function.file_offset + (place - start));
            let as_vector = vector.map_or(&[][..], events_of).iter().map(|it| (it, &executions));
            for (&event, count) in seen.iter().chain(as_vector) {
                *counts.entry(event).or_default() += count;
            }
        }
        (*counts.get(&Event::Instructions)? > 0).then_some(Features { kind: self.kind, counts })
    }

    fn add(&mut self, file: &Path, place: u64, counts: impl IntoIterator<Item = (Event, u64)>) {
        let sums = self.files.entry(file.into()).or_default().entry(place).or_default();
        for (event, count) in counts {
            *sums.entry(event).or_default() += count;
        }
    }
}

fn events_of(vector: Vector) -> &'static [Event] {
    match vector {
        Vector::Integer => &[Event::Vectors],
        Vector::Single => &[Event::Vectors, Event::SingleVectors],
        Vector::Double => &[Event::Vectors, Event::DoubleVectors],
    }
}

fn workload_failed(how: &str, finished: &Finished) -> io::Error {
    io::Error::other(format!("{how}, the workload {}\n{}", finished.ending, finished.message()))
}
