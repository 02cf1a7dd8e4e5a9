//! Building, running, checking and comparing variants of the program on one machine.
//!
//! A [`Lab`] builds and runs, from any thread. A [`Bench`] adds what was learnt from the baseline,
//! so that a run is checked and scored; it belongs to one thread, so that no timed run disturbs
//! another.

mod accounts;
mod anchor;
mod baseline;
mod bench;
mod build;
mod by_function;
mod circumstances;
mod command_log;
mod compare;
pub(crate) mod compilers;
mod confine;
mod duet;
mod explore;
mod files;
mod guard;
mod hot_files;
mod hot_functions;
mod launch;
mod layout;
mod noise;
mod pair;
mod peak_memory;
mod pipe;
mod prove;
mod race;
mod reference;
mod run;
mod sampling;
mod series;
mod server;
mod setup;
mod stop;
mod untuned;

pub(crate) use self::accounts::{Account, Accounts, is_library, name_of};
pub(crate) use self::baseline::{Baseline, blame};
pub(crate) use self::bench::{Bench, Pass, Workloads};
pub(crate) use self::by_function::FunctionTimes;
pub(crate) use self::compare::{Comparison, Rounds};
pub(crate) use self::hot_files::{FileTimes, hottest};
pub(crate) use self::hot_functions::{SampledCaller, SampledFunction, hot};
use self::noise::Noise;
pub(crate) use self::prove::Evidence;
pub(crate) use self::race::Race;
pub(crate) use self::sampling::{Depth, Sampled};
pub(crate) use self::setup::{Candidate, Lab};
pub(crate) use self::stop::{Attempt, Stop};
pub(crate) use crate::rejection::{Cause, Rejection};
