//! Runs processes under limits and inspects binaries for flagtune. Linux only.
//!
//! A tuner starts thousands of programs that it cannot trust to end, and times some of them while
//! others compile. So every child goes through one [`Supervisor`], which shares the cores between
//! background work and measured runs, applies [`Limits`] to a child and all its descendants, and
//! leaves nothing behind, even if the tuner is killed.
//!
//! ```
//! use flagtune_measure::{Process, Supervisor};
//!
//! let finished = Supervisor::new(2)?.run(&Process::shell("echo hello"))?;
//! assert!(finished.succeeded());
//! assert_eq!(finished.stdout, b"hello\n");
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! [`Probes`] ask for more than times and output, a [`View`] shows a process a copy of a folder at
//! the original's path, a [`Fence`] keeps it from writing elsewhere, and an [`Image`] says whether two builds gave the same code. A [`Roofline`]
//! holds the limits of the machine itself.

mod binary;
pub mod dynamic;
mod energy;
mod error;
mod exit;
mod fence;
mod finished;
mod handle;
mod identity;
mod listener;
mod machine;
mod pause;
mod private;
mod probe;
mod process;
mod response;
mod roofline;
mod run;
mod steal;
mod vfork;
mod view;
mod watch;

pub use binary::blocks;
pub use binary::{
    Census, Change, CodeHash, Fault, Frame, Function, Image, InvalidCodeHash, Landmarks, Records,
    Spot, Traced, are_numeric, callers, defined_functions, demangle, frames, function_at,
    functions, is_inexact_maths, may_read_errno, original_symbol, undefined_symbols,
};
pub use energy::EnergyMeter;
pub use fence::Fence;
pub use finished::{Ending, Finished, last_words};
pub use identity::Identity;
pub use machine::{
    cpu_model, glibc_version, huge_page_mode, own_usage, page_fault_time, total_memory,
};
pub use pause::{Instant, Pausable, Pause, handle_pauses, ignores_signal, without_pause};
pub use private::private_folder_in;
pub use probe::{
    Access, Action, Counter, Exec, ExecFilter, Inspector, Place, Samples, Stack, UnknownCounter,
    can_trace,
};
pub use process::{Limits, Probes, Process};
pub use response::expand_response_files;
pub use roofline::{Cache, Peaks, Roofline, cache_sizes};
pub use run::{Hold, Janitor, ProcessLog, Server, Supervisor};
pub use view::{Bind, View};
pub use watch::Watch;
