//! Whole searches, run against simulated callers and problems.

mod auto;
mod compiler;
mod conformance;
mod explain;
mod functions;
mod papers;
mod parameters;
mod space;
mod study;
