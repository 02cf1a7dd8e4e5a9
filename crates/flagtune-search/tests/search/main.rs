//! Whole searches, run against simulated callers and problems.

mod auto;
mod compiler;
mod conformance;
mod parameters;
mod space;
mod study;
