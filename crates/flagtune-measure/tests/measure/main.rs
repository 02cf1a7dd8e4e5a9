//! Tests on real processes and a real C compiler.

mod binaries;
mod dynamic;
mod files;
mod limits;
mod probes;
mod roofline;
mod running;
mod scheduling;
mod support;
mod tracing;
