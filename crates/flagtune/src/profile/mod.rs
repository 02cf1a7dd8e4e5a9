//! Why a program is slow: its hot functions, and their loops against the machine's roofline.

mod examine;
mod kept;
mod lines;
mod loops;
mod machine;
mod matching;
mod next;
mod text;

use std::time::SystemTime;

use flagtune_measure::{Peaks, Roofline};
use serde::{Deserialize, Serialize};

pub(crate) use self::kept::Kept;
pub(crate) use self::lines::{LINE_TABLES, spots, with_line_tables};
pub(crate) use self::matching::stem;
use crate::config::Config;
use crate::error::{Result, refuse};
use crate::lab::{Depth, Lab};
use crate::observer::{Observer, Progress};
use crate::store::Lock;

/// What `flagtune profile` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// Those at or above the threshold, hottest first; or else the hottest alone.
    pub functions: Vec<HotFunction>,
    /// Where all of the time goes, largest first.
    #[serde(default)]
    pub accounts: Vec<TimeShare>,
    /// The share at which a function is hot.
    pub threshold: f64,
    /// How many samples the shares come from.
    pub samples: u64,
    /// The CPU time of one run of each workload.
    pub cpu_seconds: f64,
    /// About how many cores the workloads kept busy.
    pub cores: usize,
    /// `None` if loops were not examined.
    pub roofline: Option<Roofline>,
    /// What the reader should know of how far to trust it.
    pub notes: Vec<String>,
    /// What to do about the largest parts of the time, a sentence or two each.
    #[serde(default)]
    pub next: Vec<String>,
}

/// The time of a program, a library, the allocator, page faults, system calls or waiting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TimeShare {
    /// A file's name, or a few words.
    pub name: String,
    /// Of the CPU time and the waiting together, from 0 to 1.
    pub share: f64,
}

/// A function as it was linked: with what was inlined into it, and with its clones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HotFunction {
    /// Demangled; or a file's name in brackets, for the code there that has no symbols.
    pub name: String,
    /// Of the CPU time in user space, from 0 to 1, without the functions that it calls.
    pub share: f64,
    /// The source file or Cargo package that it was compiled in, if it is the program's own.
    pub unit: Option<String>,
    /// The name of its program or shared library.
    pub image: String,
    /// Largest first.
    pub callers: Vec<Caller>,
    /// Hottest first.
    pub loops: Vec<HotLoop>,
}

/// A function that called a hot one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Caller {
    /// Demangled.
    pub name: String,
    /// Of the hot function's time.
    pub share: f64,
    /// The file of its hottest call, as [`HotLoop::file`], if that is in the program's own code.
    #[serde(default)]
    pub file: Option<String>,
    /// The line of that call.
    #[serde(default)]
    pub line: Option<u32>,
}

/// A loop in the source. Counts are for one iteration, with nested loops weighted by their trips.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HotLoop {
    /// Relative to the user's folder, if it is in it.
    pub file: String,
    /// Where it starts.
    pub line: u32,
    /// Of the whole program's time, without nested loops.
    pub share: f64,
    /// Floating-point operations.
    pub flops: f64,
    /// Read and written.
    pub bytes: f64,
    /// Loaded from arrays and through pointers.
    pub bytes_read: f64,
    /// Stored there.
    pub bytes_written: f64,
    /// How many iterations it has, if the compiler knows.
    pub trips: Option<u64>,
    /// Flops for each byte; `None` if it moves no bytes.
    pub intensity: Option<f64>,
    /// What limits it when its data comes from memory.
    pub bound: Bound,
    /// The highest level of cache that is fast enough to make a memory-bound loop compute-bound.
    pub compute_bound_in: Option<u8>,
    /// What the counts leave out.
    pub uncounted: Vec<String>,
    /// What to change. Only an innermost loop has any.
    pub advice: Vec<Advice>,
}

/// What limits a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    /// Its intensity is below the machine's balance.
    Memory,
    /// Its intensity is above that.
    Compute,
    /// It has no floating-point data, so the roofline says nothing of it.
    Integer,
}

impl std::fmt::Display for Bound {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}

/// A change to the source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    /// One word for the kind of change, such as `interchange`.
    pub kind: String,
    /// As [`HotLoop::file`].
    pub file: String,
    /// The line to look at.
    pub line: u32,
    /// What to do, and why.
    pub text: String,
}

impl Profile {
    /// Builds the program in a private copy, runs its workloads, and keeps the result with the study.
    pub fn of(config: &Config, observer: &dyn Observer) -> Result<Self> {
        if config.subject.is_none() || config.workloads.is_empty() {
            refuse!(
                "a profile needs a program to build and run; give sources, or --build and --run"
            );
        }
        let stage = |stage: &str| observer.progress(&Progress::at(stage));
        let lock = Lock::take(&config.study_folder(), &config.root)?;
        let started = SystemTime::now();
        stage("building the program");
        let mut lab = Lab::new(config.clone(), config.supervisor()?, lock.folder())?;
        stage("sampling it");
        let sampled = lab.sample_baseline(Depth::Callers)?;
        let profile = examine::in_full(&lab, &sampled, &stage)?;
        Kept::new(profile.clone(), &lab, &sampled.opened, started).save(lock.folder())?;
        Ok(profile)
    }

    /// What the loops were judged against: one core, or all of them if the workloads use several.
    pub fn peaks(&self) -> Option<&Peaks> {
        let roofline = self.roofline.as_ref()?;
        Some(if self.cores > 1 { &roofline.all_cores } else { &roofline.one_core })
    }
}
